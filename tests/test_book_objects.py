"""Whole networks of Deep Learning from Scratch, and files of their params."""

import pickle
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from helpers import named, random_layers
from scipy.special import expit, softmax

import mlp_eval

FEATURES = np.random.default_rng(0).normal(size=(30, 5))
LAYERS = random_layers(5, 7, 6, 3, dtype="f8")


class Layer:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Network(Layer): ...


class SoftmaxWithLoss(Layer): ...


class Affine(Layer):
    def run(self, x):
        return x @ self.W + self.b


class Relu(Layer):
    def run(self, x):
        return np.maximum(x, 0)


class Sigmoid(Layer):
    def run(self, x):
        return expit(x)


class Tanh(Layer):
    def run(self, x):
        return np.tanh(x)


class Dropout(Layer):
    def run(self, x):
        return x * (1 - self.dropout_ratio)


class BatchNormalization(Layer):
    def run(self, x):
        return self.gamma * (x - self.running_mean) / np.sqrt(self.running_var + 1e-6) + self.beta


def network(activation="relu", ratio=None, has_norms=False):
    params, layers, random = named(LAYERS), OrderedDict(), np.random.default_rng(1)
    for at, (weights, bias) in enumerate(LAYERS, 1):
        layers[f"Affine{at}"] = Affine(W=weights, b=bias, x=FEATURES, dW=weights + 1, db=bias + 1)
        if at == len(LAYERS):
            break
        if has_norms:
            gamma, beta, mean, variance = random.uniform(0.5, 1.5, (4, bias.size))
            params |= {f"gamma{at}": gamma, f"beta{at}": beta}
            idle = dict.fromkeys(["momentum", "input_shape", "batch_size", "xc", "std", "dgamma", "dbeta"])
            # A variance this small shows the epsilon.
            layers[f"BatchNorm{at}"] = BatchNormalization(
                gamma=gamma, beta=beta, running_mean=mean, running_var=variance * 1e-5, **idle
            )
            gamma *= 0.003
        layers[f"Function{at}"] = Relu(mask=None) if activation == "relu" else Sigmoid(out=FEATURES)
        if ratio:
            layers[f"Dropout{at}"] = Dropout(dropout_ratio=ratio, mask=FEATURES > 0)
    return Network(params=params, layers=layers, last_layer=SoftmaxWithLoss(loss=0.3, y=None, t=None))


def saved(tree, path="net.pkl"):
    Path(path).write_bytes(pickle.dumps(tree))
    return path


def loaded(tree, **options):
    return mlp_eval.load_model(saved(tree), scale="none", **options)


def assert_computes(model, net):
    values = FEATURES
    for layer in net.layers.values():
        values = layer.run(values)
    found = mlp_eval.predict(model, FEATURES).probabilities
    np.testing.assert_allclose(found, softmax(values, axis=1), atol=1e-9)
    mlp_eval.save_model(model, "net.json", force=True)
    assert np.array_equal(mlp_eval.predict(mlp_eval.load_model("net.json"), FEATURES).probabilities, found)


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
@pytest.mark.parametrize("ratio", [None, 0.2])
@pytest.mark.parametrize("has_norms", [False, True])
def test_an_object_records_all_that_it_does(activation, ratio, has_norms):
    net = network(activation, ratio, has_norms)
    assert_computes(loaded(net), net)
    agreeing = {"activation": activation, "dropout": ratio, "batchnorm": "before" if has_norms else None}
    assert_computes(loaded({"epoch": 3, "net": net, "params": net.params}, **agreeing), net)
    for option in {"activation": "tanh"}, {"dropout": 0.5}:
        with pytest.raises(mlp_eval.UsageError, match="record"):
            loaded(net, **option)


def test_params_that_were_replaced_are_asked_about():
    net, other = network(ratio=0.2), network(ratio=0.2)
    net.params = {name: values.copy() for name, values in net.params.items()}
    assert_computes(loaded(net), net)
    net.params["W2"] = other.layers["Affine2"].W = -net.params["W2"]
    with pytest.raises(mlp_eval.MissingFacts, match="W2"):
        loaded(net)
    assert_computes(loaded(net, part="layers"), net)
    assert_computes(loaded(net, part="params"), other)


def test_two_networks_are_asked_about():
    nets = {"first": network(), "second": network("sigmoid", 0.3)}
    with pytest.raises(mlp_eval.MissingFacts, match="first, second"):
        loaded(nets)
    assert_computes(loaded(nets, part="second"), nets["second"])


def test_a_class_with_more_attributes_needs_its_chain_stated():
    net = network(ratio=0.2)
    net.use_skip = True
    with pytest.raises(mlp_eval.MissingFacts, match="the file has relu"):
        loaded(net)
    assert_computes(loaded(net, activation="relu"), net)


def test_a_readers_own_activation_needs_its_chain_stated():
    net = network(ratio=0.2, has_norms=True)
    net.layers["Function2"] = Tanh(y=None)
    with pytest.raises(mlp_eval.MissingFacts, match="the file has relu,tanh"):
        loaded(net)
    assert_computes(loaded(net, activation="relu,tanh"), net)


@pytest.mark.parametrize(
    ("layer", "change", "cause"),
    [
        ("Dropout1", {"inverted": True}, "Dropout"),
        ("Dropout1", {"mask": FEATURES}, "Dropout"),
        ("Dropout1", {"dropout_ratio": 20}, "between 0 and 1"),
        ("BatchNorm1", {"eps": 0.1}, "BatchNormalization"),
        ("BatchNorm1", {"running_mean": None}, "never trained"),
    ],
)
def test_other_layers_of_the_same_name_stop_the_run(layer, change, cause):
    net = network(ratio=0.2, has_norms=True)
    vars(net.layers[layer]).update(change)
    with pytest.raises(mlp_eval.FileError, match=cause):
        loaded(net, activation="relu")


def test_dropout_is_stated_for_params():
    net = network(ratio=0.25)
    assert_computes(loaded(net.params, activation="relu", dropout=0.25), net)
    with pytest.raises(mlp_eval.UsageError, match="below 1"):
        loaded(net.params, activation="relu", dropout=1)
    state_dict = {f"fc{at}.weight": weights.T for at, (weights, _) in enumerate(LAYERS)}
    with pytest.raises(mlp_eval.UsageError, match="--dropout"):
        loaded(state_dict, activation="relu", dropout=0.25)


def test_params_without_running_statistics_call_for_the_object():
    with pytest.raises(mlp_eval.FileError, match="save the whole object"):
        loaded(network(has_norms=True).params, activation="relu")


@pytest.mark.parametrize("more", [{"norm.weight": np.ones(7)}, {"fc2.weight": np.ones((3, 12))}])
def test_a_state_dict_that_is_no_chain_calls_for_its_code(more):
    with pytest.raises(mlp_eval.FileError, match="--code"):
        loaded({"fc1.weight": LAYERS[0][0].T, "fc1.bias": LAYERS[0][1], **more}, activation="relu")


def test_compare_gives_the_dropout_to_params_alone(cli):
    net = network(ratio=0.25)
    np.savez("data.npz", x=FEATURES, y=np.arange(30) % 3)
    rest = "--data data.npz --activation relu --scale none --format json --dropout"
    result = cli("compare", saved(net), saved(net.params, "params.pkl"), rest, "0.25").json
    assert result["a"]["log_loss"] == pytest.approx(result["b"]["log_loss"])
    assert cli("compare net.pkl", saved(network(), "plain.pkl"), rest, "0.25").code == 0
    cli("compare net.pkl plain.pkl", rest, "0.5").fails(2, "--dropout")

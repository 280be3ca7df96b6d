"""Whole pickled modules. Stand-ins with the names and states of PyTorch's classes write the files."""

import argparse
import pickle
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import logits, probabilities, random_layers
from scipy.special import expit

import mlp_eval

LAYERS = random_layers(6, 5, 3)
FEATURES = np.random.default_rng(1).normal(size=(20, 6))
CLASSES = {}


def named(name):
    """A class or a function, as a pickle names it."""
    place, _, kind = name.rpartition(".")
    return CLASSES.setdefault(name, type(kind, (), {"__module__": place}))


def module(name, /, children=None, parameters=None, buffers=None, **attributes):
    made = named(name if "." in name else f"torch.nn.modules.layers.{name}")()
    state = {"_modules": children or {}, "_parameters": parameters or {}, "_buffers": buffers or {}}
    vars(made).update({"training": True, "_forward_hooks": {}, **state, **attributes})
    return made


def linear(weights, bias, **attributes):
    return module("Linear", parameters={"weight": weights.T, "bias": bias}, **attributes)


def sequential(*steps, **attributes):
    return module("Sequential", {str(at): step for at, step in enumerate(steps)}, **attributes)


def stack(*ending, layers=LAYERS, **attributes):
    return sequential(linear(*layers[0]), module("Tanh"), linear(*layers[1]), *ending, **attributes)


def own(layers=LAYERS, more=None, **attributes):
    children = {f"fc{at}": linear(*layer) for at, layer in enumerate(layers, 1)}
    return module("nets.Net", children | (more or {}), **attributes)


def saved(root):
    places = {}
    for name, kind in CLASSES.items():
        for place in (name[:at] for at, letter in enumerate(name) if letter == "."):
            places.setdefault(place, types.ModuleType(place))
        setattr(places[kind.__module__], kind.__name__, kind)
    with mock.patch.dict(sys.modules, places):
        Path("net.pt").write_bytes(pickle.dumps(root))
    return "net.pt"


def load(root, **options):
    return mlp_eval.load_model(saved(root), **options)


def assert_computes(model, expected=None):
    expected = probabilities(LAYERS, FEATURES) if expected is None else expected
    np.testing.assert_allclose(mlp_eval.predict(model, FEATURES).probabilities, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("wrapper", "child"),
    [
        ("torch.nn.parallel.data_parallel.DataParallel", "module"),
        ("torch.nn.parallel.distributed.DistributedDataParallel", "module"),
        ("torch._dynamo.eval_frame.OptimizedModule", "_orig_mod"),
    ],
)
def test_pytorchs_wrappers_leave_nothing_open(wrapper, child):
    assert_computes(load(module(wrapper, {child: stack()}, bucket_bytes_cap=26214400)))


def test_an_authors_class_records_no_structure_even_around_a_sequential():
    root = module("nets.Net", {"flatten": module("Flatten"), "stack": stack()})
    with pytest.raises(mlp_eval.MissingFacts, match="--activation"):
        load(root)
    with pytest.raises(mlp_eval.UsageError, match="records tanh"):
        load(root, activation="relu")
    assert_computes(load(root, activation="tanh"))


def test_a_layer_with_two_names_runs_once():
    layers = random_layers(6, 6, 6)
    inner = stack(layers=layers)
    root = module("nets.Net", {"first": inner._modules["0"], "stack": inner, "last": inner._modules["2"]})
    assert_computes(load(root, activation="tanh"), probabilities(layers, FEATURES))


def test_one_layer_asks_nothing_and_keeps_its_sigmoid():
    layers = random_layers(6, 1)
    positive = expit(logits(layers, FEATURES))
    root = module("nets.Net", {"stack": sequential(linear(*layers[0]), module("Sigmoid"))})
    assert_computes(load(root), np.hstack([1 - positive, positive]))


def test_an_activation_beside_a_single_layer_is_not_dropped(cli):
    cli("convert-weights", saved(own(LAYERS[:1], {"act": module("ReLU")}))).fails(1, "act (ReLU)")


def test_what_ends_the_last_sequential_is_applied():
    def with_head(ending):
        head = sequential(linear(*LAYERS[1]), module("Dropout", p=0.5), module(ending))
        return load(module("nets.Net", {"body": linear(*LAYERS[0]), "head": head}), activation="tanh")

    assert with_head("Sigmoid").output == "sigmoid"
    rectified = np.exp(np.maximum(logits(LAYERS, FEATURES), 0))
    assert_computes(with_head("ReLU"), rectified / rectified.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    "attributes",
    [
        {"input_size": 6, "hidden_dims": [5], "n_layers": 2, "D": 6, "numClasses": 3, "shape": (1, 2, 3)},
        {"p": 0.5, "dropout_rate": 0.2, "lr": 1e-3, "weight_decay": 1e-4, "epochs": 30, "best_val_acc": 0.9},
        {"name": "mlp", "use_bias": True, "residual": False, "temperature": 1.0, "cache": None, "outs": []},
        {"train_losses": [0.9, 0.4], "history": {"val": [0.5]}, "class_weights": np.ones(3)},
        {"device": named("torch.device"), "update": named("torch.optim.adam.Adam")},
        {"activation": named("torch.nn.functional.tanh"), "kind": "tanh"},
        {"args": argparse.Namespace(lr=0.1, gamma=0.7, temp_dir="out", log_interval=10)},
        {"buffers": {"pos_weight": np.ones(3), "step": np.array(7), "total_ops": np.zeros(1)}},
    ],
)
def test_idle_attributes_are_passed_over(attributes):
    assert_computes(load(own(**attributes), activation="tanh"))


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({"temperature": 2.5}, "temperature"),
        ({"T": 3}, "T"),
        ({"mean": np.ones(6), "std": np.ones(6)}, "mean"),
        ({"buffers": {"train_mean": np.ones(6)}}, "train_mean"),
        ({"output_scale": 5}, "output_scale"),
        ({"input_max": 255}, "input_max"),
        ({"spike_threshold": 2.0}, "spike_threshold"),
        ({"selected_features": [5, 4, 3, 2, 1, 0]}, "selected_features"),
        ({"use_residual": True}, "use_residual"),
        ({"normalize": True}, "normalize"),
        ({"config": {"lr": 0.1, "skip_connections": True}}, "config.skip_connections"),
        ({"unregistered": [linear(*LAYERS[0])]}, "unregistered"),
        ({"act": named("torch.nn.functional.celu")}, "celu"),
        ({"parameters": {"temperature": np.ones(1) * 2}}, "temperature"),
    ],
)
@pytest.mark.parametrize("is_around_a_sequential", [False, True])
def test_any_other_attribute_stops_the_run_whatever_is_stated(cli, attributes, name, is_around_a_sequential):
    root = module("nets.Net", {"net": stack()}, **attributes) if is_around_a_sequential else own(**attributes)
    cli("convert-weights --activation tanh --scale none", saved(root)).fails(1, name)


def test_a_number_of_unknown_use_is_asked_about(cli):
    command = ["convert-weights", "--activation", "tanh", saved(own(mystery=0.3))]
    cli(command).fails(2, "mystery", "--structure chain")
    assert cli(command, "--structure chain").code == 0


def test_names_and_a_threshold_are_used():
    root = own(random_layers(2, 4, 1), threshold=0.3, classes=["no", "yes"], feature_names=["age", "bmi"])
    model = load(root, activation="tanh")
    assert (model.threshold, model.class_names, model.feature_names) == (0.3, ("no", "yes"), ("age", "bmi"))
    assert load(stack(class_to_idx={"b": 1, "a": 0, "c": 2})).class_names == ("a", "b", "c")


@pytest.mark.parametrize(
    "root",
    [stack(mean=np.ones(6)), own(transform=named("torchvision.transforms.transforms.Compose")())],
)
def test_a_sign_of_how_the_data_were_prepared_is_asked_about(root):
    with pytest.raises(mlp_eval.MissingFacts, match="--scale"):
        mlp_eval.predict(load(root, activation="tanh"), FEATURES)


def test_a_kept_loss_shows_what_bare_outputs_are():
    assert (
        load(own(more={"loss": module("torch.nn.modules.loss.BCELoss")}), activation="tanh").output
        == "sigmoid"
    )


def test_a_loss_of_amounts_is_recorded_unless_a_sigmoid_may_end_the_network():
    more = {"loss": module("torch.nn.modules.loss.MSELoss")}
    model = load(own(more=more), activation="tanh")
    assert (model.task, model.questions) == ("least-squares", ())
    model = load(own(more=more | {"act": module("Tanh"), "end": module("Sigmoid")}), activation="tanh")
    assert model.task is None
    assert "--regression" in model.question("output-activation").values


@pytest.mark.parametrize(
    "more",
    [
        {"loss": module("torch.nn.modules.loss.PoissonNLLLoss")},
        {"act": module("Tanh"), "end": module("Sigmoid")},
    ],
)
def test_predict_asks_where_the_outputs_may_not_be_for_a_softmax(more):
    with pytest.raises(mlp_eval.MissingFacts, match="--output-activation"):
        mlp_eval.predict(load(own(more=more), activation="tanh"), FEATURES)
    assert_computes(load(own(more=more), activation="tanh", output_activation="softmax"))


@pytest.mark.parametrize(
    "step",
    [
        module("Dropout2d", p=0.5, inplace=False),
        module("Flatten", start_dim=1, end_dim=-1),
        module("Softmax", dim=None),
        module("LogSoftmax", dim=-1),
    ],
)
def test_what_changes_no_probability_is_read(step):
    assert_computes(load(stack(step)))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (module("Softplus", beta=1, threshold=1), "threshold=1"),
        (module("Softmax", dim=0), "dim=0"),
        (module("Flatten", start_dim=0, end_dim=-1), "start_dim=0"),
        (module("GELU", approximate="sigmoid"), "approximate=sigmoid"),
        (module("ReLU", ceiling=6), "ceiling=6"),
        (module("ReLU", forward=named("nets.other")), "forward()"),
        (module("Tanh", _forward_hooks={0: named("nets.doubled")}), "nets.doubled"),
        (module("BatchNorm1d", eps=1e-5, track_running_stats=False), "running statistics"),
        (module("torch.nn.utils.parametrize.ParametrizedLinear"), "ParametrizedLinear"),
        (module("AdaptiveLogSoftmaxWithLoss"), "AdaptiveLogSoftmaxWithLoss"),
    ],
)
def test_a_setting_that_is_not_understood_is_refused(cli, step, cause):
    cli("convert-weights", saved(stack(step))).fails(1, cause)


def test_the_eps_that_a_module_records_is_used():
    statistics = {"running_mean": np.zeros(6), "running_var": np.ones(6)}
    root = own(more={"norm": module("BatchNorm1d", buffers=statistics, eps=3.0)})
    assert_computes(load(root, activation="tanh"), probabilities(LAYERS, FEATURES / 2))
    with pytest.raises(mlp_eval.UsageError, match="records 3"):
        load(root, activation="tanh", batchnorm_eps=1e-5)

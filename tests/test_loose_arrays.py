"""Files that hold arrays and no description of the model."""

import pickle
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import named, probabilities, random_layers, write_json

import mlp_eval

FEATURES = np.random.default_rng(1).normal(size=(7, 4))
LAYERS = random_layers(4, 5, 5, 3)
(W1, B1), (W2, B2), (W3, B3) = LAYERS
WEIGHTS, BIASES = [W1, W2, W3], [B1, B2, B3]


def loaded(tree, **options):
    Path("net.pkl").write_bytes(pickle.dumps(tree))
    return mlp_eval.load_model("net.pkl", activation="tanh", **options)


def assert_computes(model, layers):
    found = mlp_eval.predict(model, FEATURES).probabilities
    np.testing.assert_allclose(found, probabilities(layers, FEATURES), atol=1e-6)


def moments(prefix, suffix=""):
    return {f"{prefix}{key}{suffix}": value * 0.1 for key, value in named(LAYERS).items()}


FORMS = {
    "upper case": named(LAYERS),
    "lower case, reversed": {key.lower(): value for key, value in reversed(named(LAYERS).items())},
    "columns": named([(weights.T, bias[:, None]) for weights, bias in LAYERS]),
    "row biases": named([(weights, bias[None]) for weights, bias in LAYERS]),
    "flat list": [W1, B1, W2, B2, W3, B3],
    "pairs": LAYERS,
    "get_weights": {"weights": [W1, B1, W2, B2, W3, B3]},
    "two lists": [WEIGHTS, BIASES],
    "nielsen": {
        "sizes": [4, 5, 5, 3],
        "weights": [w.T for w in WEIGHTS],
        "biases": [b[:, None] for b in BIASES],
    },
    "layer dicts": {"layers": [{"weights": weights, "biases": bias} for weights, bias in LAYERS]},
    "words": {
        "output_weights": W3,
        "input_weights": W1,
        "hidden_weights": W2,
        "output_bias": B3,
        "input_bias": B1,
        "hidden_bias": B2,
    },
    "nested": {
        "epoch": 3,
        "params": named(LAYERS),
        "optimizer": named(LAYERS) | {"t": 3},
        "losses": [0.5, 0.2],
    },
    "with a note": {"net": {"weights": WEIGHTS, "biases": BIASES}, "about": {"note": "first try"}},
    "best": {"epoch": 3, "best": named(LAYERS)},
    "notes beside": named(LAYERS) | {"num_classes": np.array(3), "classes": np.arange(3), "bias_lr": 0.1},
    "by number": {"weights": {"h1": W1, "h2": W2, "out": W3}, "biases": {"b2": B2, "b1": B1, "out": B3}},
    "layers named like training state": {
        f"{name}.{role}": part.T
        for name, layer in zip(["fc1", "opt_fc", "fc2"], LAYERS, strict=True)
        for role, part in zip(["weight", "bias"], layer, strict=True)
    },
    "moments beside": named(LAYERS) | moments("m") | moments("v_") | moments("d") | moments("", "_momentum"),
    "moments in dicts": {"params": named(LAYERS), "m": moments(""), "v": moments("")},
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_in_pickle_and_json(form):
    assert_computes(loaded(FORMS[form]), LAYERS)
    assert_computes(mlp_eval.load_model(write_json("net.json", FORMS[form]), activation="tanh"), LAYERS)


def test_npz_and_npy():
    np.savez("positions.npz", W1, B1, W2, B2, W3, B3)
    np.savez_compressed(
        "ragged.npz", weights=np.fromiter(WEIGHTS, object), biases=np.fromiter(BIASES, object)
    )
    np.save("dict.npy", named(LAYERS))
    for path in "positions.npz", "ragged.npz", "dict.npy":
        assert_computes(mlp_eval.load_model(path, activation="tanh"), LAYERS)


class Affine:
    def __init__(self, weights, bias):
        self.W, self.b, self.x, self.dW, self.db = weights, bias, FEATURES.copy(), weights * 2, bias * 2


def test_objects_that_hold_the_arrays():
    layers = {f"Affine{at}": Affine(*layer) for at, layer in enumerate(LAYERS, 1)}
    last = SimpleNamespace(y=np.ones((7, 3)), t=np.ones(7), loss=0.3)
    assert_computes(loaded(SimpleNamespace(params=named(LAYERS), layers=layers, lastLayer=last)), LAYERS)
    assert_computes(loaded(SimpleNamespace(layers=list(layers.values()), rate=0.1)), LAYERS)


@pytest.mark.parametrize("seed", range(20))
def test_any_depth_order_and_orientation(seed):
    choice = random.Random(seed)
    layers = random_layers(4, *(choice.choice([3, 4]) for _ in range(choice.randint(0, 12))), 3, seed=seed)
    stored = named([(weights.T if seed % 2 else weights, bias) for weights, bias in layers])
    assert_computes(loaded(dict(choice.sample(list(stored.items()), len(stored)))), layers)


def test_no_biases():
    expected = [(weights, 0) for weights in WEIGHTS]
    assert_computes(loaded({"W1": W1.T, "W2": W2.T, "W3": W3.T}), expected)
    assert_computes(loaded(WEIGHTS), expected)


@pytest.mark.parametrize(
    "tree",
    [
        {"W": W1.T, "b": B1, "V": W2[:, 0], "c": 0.25},
        [W1, B1, W2[:, :1], 0.25],
        {"weights": [W1, W2[:, :1]], "biases": [B1, 0.25]},
        {"hiddenWeights": W1, "hiddenBias": B1, "outputWeights": W2[:, :1], "outputBias": 0.25},
    ],
)
def test_a_single_unit_may_have_plain_numbers(tree):
    for model in loaded(tree), mlp_eval.load_model(write_json("net.json", tree), activation="tanh"):
        assert_computes(
            model._replace(output="sigmoid"), [LAYERS[0], (np.column_stack([0 * B1, W2[:, 0]]), [0, 0.25])]
        )


def test_one_dump_after_another():
    Path("dumps").write_bytes(pickle.dumps(WEIGHTS) + pickle.dumps(BIASES))
    with open("saves", "wb") as file:
        for array in named(LAYERS).values():
            np.save(file, array)
    for path in "dumps", "saves":
        assert_computes(mlp_eval.load_model(path, activation="tanh"), LAYERS)


def test_square_layers_alone_are_asked_about():
    layers = random_layers(4, 4, 4)
    with pytest.raises(mlp_eval.MissingFacts, match="--layout"):
        loaded(named(layers))
    assert_computes(loaded(named(layers), layout="in-out"), layers)
    stacked = {"weights": [weights.T for weights, _ in layers], "biases": [bias for _, bias in layers]}
    assert_computes(
        mlp_eval.load_model(write_json("a.json", stacked), activation="tanh", layout="out-in"), layers
    )


def test_an_order_that_names_and_shapes_leave_open_is_asked_about():
    layers = random_layers(4, 5, 5, 5, 3)
    names = ["alpha", "gamma_layer", "delta_layer", "omega"]
    tree = {f"{name}.weight": weights.T for name, (weights, _) in zip(names, layers, strict=True)}
    with pytest.raises(mlp_eval.MissingFacts, match="--layer-order"):
        loaded(tree)
    assert_computes(loaded(tree, layer_order=names), [(weights, 0) for weights, _ in layers])


def test_two_models_in_one_file_are_asked_about():
    tree = {"best": named(random_layers(2, 3, 4)), "critic": named(LAYERS)}
    with pytest.raises(mlp_eval.MissingFacts, match="best, critic"):
        loaded(tree)
    assert_computes(loaded(tree, part="critic"), LAYERS)


def test_nothing_in_a_state_dict_is_skipped():
    for stray in "fc.mask", "fc_v.weight":
        with pytest.raises(mlp_eval.FileError, match=r"fc\.mask|takes 4 inputs"):
            loaded({"fc.weight": W1.T, stray: W1.T})


def test_statistics_beside_the_model_make_the_scaling_a_question():
    model = loaded({"params": named(LAYERS), "mean": np.ones(4), "std": np.ones(4)})
    with pytest.raises(mlp_eval.MissingFacts, match=r"(?s)--scale.*beside the model"):
        mlp_eval.predict(model, FEATURES)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"W2": np.ones((5, 5, 3, 3))}, "W2.*convolution"),
        ({"W2": np.ones((6, 5))}, "W2 takes 6 inputs, but W1 gives 5"),
        ({"b3": np.ones(4)}, "b3 has 4 values"),
        ({"W3": W3 * np.nan}, "W3 holds NaN"),
        ({"b1": B1 * np.inf}, "b1 holds NaN or infinity"),
        ({"W2": W2.astype(np.int8)}, "W2.*quantised"),
        ({"w1": W1}, "W1 and w1"),
        ({"b4": B3}, "b4"),
        ({"gamma1": B1, "beta1": B1}, "gamma1"),
        ({"slopes": B1}, "slopes"),
        ({"W3": "gone", "b3": "gone"}, "W3"),
        ({"W3": None, "b3": None}, "W3"),
        ({"W3": SimpleNamespace(), "b3": SimpleNamespace()}, "W3"),
        ({"W3": [[1, 2, 3], [1, 2]]}, "W3"),
    ],
)
def test_faults_name_the_tensor(change, cause):
    with pytest.raises(mlp_eval.FileError, match=cause):
        loaded(named(LAYERS) | change)

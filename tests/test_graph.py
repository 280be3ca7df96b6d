"""The executor and the folding pass, against NumPy written out, and weights format 2."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import random_layers
from scipy.special import expit, softmax

import mlp_eval
from mlp_eval.graph.executor import run, run_in_batches
from mlp_eval.graph.folding import fold
from mlp_eval.graph.steps import Graph, Step
from mlp_eval.weights.builder import Builder

FEATURES = np.random.default_rng(0).normal(size=(50, 4))
FORMAT_2 = """{
"mlp_eval": {"format": 2, "output": "sigmoid", "threshold": 0.25, "structure": "chain",
  "classes": ["no", "yes"]},
"steps": [
{"operation": "scale", "name": "StandardScaler", "shift": [1.0,2.0], "divisor": [2.0,4.0]},
{"operation": "dense", "name": "first", "weights": [[1.0,0.0],[0.0,1.0]], "bias": [0.0,0.5]},
{"operation": "leaky-relu", "name": "act", "alpha": 0.5},
{"operation": "affine", "name": "norm", "factor": [2.0,1.0], "offset": [0.0,-1.0]},
{"operation": "dense", "name": "last", "weights": [[1.0],[1.0]], "bias": [0.0]}
]
}"""


def random_chain(seed):
    """A model of random steps, and the same in plain NumPy."""
    random, builder, values = np.random.default_rng(seed), Builder(), FEATURES
    for kind in [*random.choice(["dense", "scaler", "tanh", "softmax", "sigmoid"], 7), "dense"]:
        width = values.shape[1]
        if kind == "dense":
            ((weights, bias),) = random_layers(width, random.integers(2, 6), seed=seed, dtype="f8")
            builder.add_dense(kind, weights, bias)
            values = values @ weights + bias
        elif kind == "scaler":
            shift, divisor = random.uniform(0.5, 2, (2, random.choice([1, width])))
            builder.add_scaler(kind, shift, divisor)
            values = (values - shift) / divisor
        else:
            builder.add(str(kind), kind)
            values = {"tanh": np.tanh, "sigmoid": expit, "softmax": lambda x: softmax(x, axis=1)}[kind](
                values
            )
    return builder.finish(), values


@pytest.mark.parametrize("seed", range(40))
def test_folding_batches_and_json_change_no_output(seed):
    (model, expected), features = random_chain(seed), FEATURES.copy()
    mlp_eval.save_model(model, "net.json")
    for graph in model.graph, fold(model.graph), mlp_eval.load_model("net.json").graph:
        np.testing.assert_allclose(run(graph, features), expected, atol=1e-9)
        np.testing.assert_allclose(run_in_batches(graph, features, 7, 5), expected, atol=1e-9)
    np.testing.assert_array_equal(features, FEATURES)


def test_a_value_that_two_steps_read_is_neither_overwritten_nor_folded_away():
    ((weights, bias),) = random_layers(4, 4, dtype="f8")
    steps = [
        Step("dense", "", {"weights": weights, "bias": bias}, (0,), 1),
        Step("affine", "", {"factor": np.full(1, 3.0), "offset": np.ones(1)}, (1,), 2),
        Step("relu", "", {}, (2,), 3),
        Step("add", "", {}, (3, 1), 4),
    ]
    hidden = FEATURES @ weights + bias
    for graph in Graph(4, steps), fold(Graph(4, steps)):
        np.testing.assert_allclose(run(graph, FEATURES), np.maximum(3 * hidden + 1, 0) + hidden)


def test_a_literal_file_in_format_2_opens_whole(cli):
    Path("net.json").write_text(FORMAT_2)
    found = mlp_eval.predict(mlp_eval.load_model("net.json"), [[1, 2], [-3, 2]])
    np.testing.assert_allclose(found.probabilities[:, 1], expit([-0.5, -2.5]))
    assert found.names == ["yes", "no"]
    assert cli("convert-weights net.json -o again.json").code == 0
    assert json.loads(Path("again.json").read_text()) == json.loads(FORMAT_2)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"leaky-relu"', '"maxout"', "newer"),
        ('"alpha"', '"slope"', "slope"),
        ('"threshold": 0.25', '"cutoff": 0.25', "cutoff"),
        ('"threshold": 0.25', '"threshold": 25', "not a probability"),
        ("[2.0,1.0]", "[2.0,1.0,3.0]", "norm has 3 values"),
    ],
)
def test_what_format_2_does_not_know_is_refused_by_name(old, new, cause):
    Path("net.json").write_text(FORMAT_2.replace(old, new))
    with pytest.raises(mlp_eval.FileError, match=cause):
        mlp_eval.load_model("net.json")


def test_a_stored_threshold_is_used_shown_and_may_be_overruled(cli):
    Path("net.json").write_text(FORMAT_2)
    np.savez("data.npz", x=[[1, 2]], y=["yes"])
    for option, correct, fact in ("", 1, ["0.25", "file"]), ("--threshold 0.5", 0, ["0.5", "option"]):
        result = cli("evaluate --weights net.json --data data.npz --format json", option).json
        assert (result["correct"], list(result["model"]["threshold"].values())) == (correct, fact)

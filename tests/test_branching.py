"""Networks that branch and join, against a forward pass in float64 that shares no code with the product."""

import json
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import write_json
from scipy import special
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import mlp_eval
from mlp_eval.graph.executor import run
from mlp_eval.graph.folding import fold
from mlp_eval.weights.arithmetic import Value, combine
from mlp_eval.weights.builder import Affine, Builder

INPUTS, CLASSES = 6, 3
ACTIVATIONS = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": special.expit,
    "erf": special.erf,
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "softsign": lambda x: x / (1 + abs(x)),
    "relu6": lambda x: np.clip(x, 0, 6),
    "hard-tanh": lambda x: np.clip(x, -1, 1),
    "hard-sigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "hard-swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
}
PAIRS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
OTHERS = (
    "dense",
    "affine",
    "concat",
    "mean",
    "layer-norm",
    "rms-norm",
    "prelu",
    "power",
    "divide",
    "constant",
)
KINDS = (*ACTIVATIONS, *PAIRS, *OTHERS)
SKIP = """{
"mlp_eval": {"format": 2, "output": "softmax"},
"steps": [
{"operation": "dense", "name": "hidden", "weights": [[1.0, -1.0], [0.5, 2.0]], "bias": [0.0, 0.5]},
{"operation": "relu", "name": "activation"},
{"operation": "add", "name": "skip", "inputs": [2, 0]},
{"operation": "dense", "name": "last", "weights": [[1.0, 0.0], [0.0, -1.0]], "bias": [0.25, 0.0]}
]
}"""


class RandomGraph:
    """Builds a graph, and works out each of its values on the features as it goes."""

    def __init__(self, seed, features, dtype):
        self.random, self.dtype, self.builder = np.random.default_rng(seed), dtype, Builder()
        self.values = {0: features.astype(float)}
        for kind in self.random.permutation(KINDS):
            self.builder.current = self.pick()
            made = self.add(kind, self.values[self.builder.current])
            self.values[self.builder.current] = made
        # Every loose end leads to the output, which is a sum and no dense layer.
        read = {value for step in self.builder.steps for value in step.inputs}
        ends = [value for value in self.values if value not in read]
        self.builder.join("concat", "ends", ends)
        logits = self.dense(np.hstack([self.values[end] for end in ends]), CLASSES)
        main, self.builder.current = self.builder.current, 0
        self.logits = logits + self.dense(self.values[0], 1)
        self.builder.join("add", "sum", [self.builder.current, main])

    def pick(self, width=1):
        """The latest value as often as not, so that there are neighbours to fold."""
        fitting = [at for at, each in self.values.items() if width == 1 or each.shape[1] in (1, width)]
        return fitting[-1] if self.random.random() < 0.5 else int(self.random.choice(fitting))

    def numbers(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(self.dtype)

    def dense(self, x, units):
        weights, bias = self.numbers(x.shape[1], units) / x.shape[1], self.numbers(units)
        self.builder.add_dense("dense", weights, bias)
        return x @ weights + bias

    def add(self, kind, x):
        builder, width, own = self.builder, x.shape[1], Value(self.builder.current)
        first, second, other = self.numbers(width), self.numbers(width), self.pick(width)
        if kind in ACTIVATIONS:
            builder.add(kind, kind)
            return ACTIVATIONS[kind](x)
        if kind in PAIRS:
            combine(builder, kind, kind, own, Value(other))
            return PAIRS[kind](x, self.values[other])
        match kind:
            case "dense":
                return self.dense(x, INPUTS)
            case "affine":
                builder.add_affine(Affine(kind, first, second))
                return x * first + second
            case "concat":
                builder.join(kind, kind, [own.number, other])
                return np.hstack([x, self.values[other]])
            case "mean":
                builder.add(kind, kind)
                return x.mean(axis=1, keepdims=True)
            case "layer-norm" | "rms-norm":
                builder.add_norm(kind, kind, 0.1, first, second)
                x = x - x.mean(axis=1, keepdims=True) * (kind == "layer-norm")
                return x / np.sqrt((x**2).mean(axis=1, keepdims=True) + 0.1) * first + second
            case "prelu":
                builder.add_prelu(kind, first)
                return np.where(x > 0, x, x * first)
            case "power":
                combine(builder, kind, kind, combine(builder, "divide", "a tenth", own, 10), 3)
                return (x / 10) ** 3
            case "divide":
                divisor = combine(builder, "maximum", "floor", Value(other), 0.5)
                combine(builder, kind, kind, own, divisor)
                return x / np.maximum(self.values[other], 0.5)
        combine(builder, "subtract", kind, first, combine(builder, "multiply", kind, own, second))
        return first - x * second


def random_case(seed, feature_type="f8", weight_type="f4"):
    features = np.random.default_rng(seed).uniform(-3 * (feature_type != "u1"), 4, (37, INPUTS))
    features = features.astype(feature_type)
    made = RandomGraph(seed, features, weight_type)
    return made.builder.finish(INPUTS, output="softmax"), features, made.logits


def stored(model, **facts):
    mlp_eval.save_model(model, "net.json", force=True)
    return mlp_eval.load_model("net.json", **facts)


def write_steps(*steps, **facts):
    named = [{"name": step["operation"], **step} for step in steps]
    return write_json("net.json", {"mlp_eval": {"format": 2, **facts}, "steps": named})


def dense(width, outputs, **more):
    weights = np.random.default_rng(outputs).normal(size=(width, outputs))
    return {"operation": "dense", "weights": weights, "bias": np.zeros(outputs), **more}


def step(operation, *inputs, **parameters):
    return {"operation": operation, **({"inputs": inputs} if inputs else {}), **parameters}


@pytest.fixture
def rows():
    features = np.random.default_rng(0).normal(size=(20, 2))
    np.savez("rows.npz", x=features, y=np.arange(20) % 2)
    Path("skip.json").write_text(SKIP)
    return features


@pytest.mark.parametrize("weight_type", ["f4", "f8"])
@pytest.mark.parametrize("feature_type", ["u1", "f4", "f8"])
def test_random_graphs_give_the_oracles_logits_folded_or_not(feature_type, weight_type):
    for seed in range(25):
        model, features, logits = random_case(seed, feature_type, weight_type)
        features.flags.writeable = False
        for graph in model.graph, fold(model.graph):
            np.testing.assert_allclose(run(graph, features), logits, rtol=2e-5, atol=2e-5, err_msg=str(seed))


@pytest.mark.parametrize("feature_type", ["u1", "f4", "f8"])
def test_random_graphs_predict_alike_in_any_batches_and_from_json(feature_type):
    for seed in range(100, 112):
        model, features, logits = random_case(seed, feature_type, "f4" if seed % 2 else "f8")
        again = stored(model, scale="none")
        for batch_size in 1, 5, 37, None:
            found = mlp_eval.predict(model._replace(scaling=again.scaling), features, batch_size=batch_size)
            np.testing.assert_allclose(found.probabilities, special.softmax(logits, axis=1), atol=2e-5)
            loaded = mlp_eval.predict(again, features, batch_size=batch_size)
            np.testing.assert_array_equal(loaded.probabilities, found.probabilities)
        assert not mlp_eval.save_model(mlp_eval.load_model("net.json"), "net.json")


def test_a_stored_skip_keeps_its_meaning(rows):
    found = mlp_eval.predict(mlp_eval.load_model("skip.json", scale="none"), np.array([[1.0, 2.0], [-2, 0]]))
    np.testing.assert_allclose(
        found.probabilities, special.softmax([[3.25, -5.5], [-1.75, -2.5]], axis=1), 1e-6
    )


def test_a_graph_is_not_stored_or_reported_as_a_chain(cli, rows):
    model = stored(mlp_eval.load_model("skip.json"))
    assert "structure" not in json.loads(Path("net.json").read_text())["mlp_eval"]
    assert not model.is_chain_on_trust
    text = cli("evaluate --weights net.json --data rows.npz --scale none").out
    assert "2 in, 2 out, dense layers of 2/2 units" in text
    assert "1 skip connection" in text
    assert "leaves out the model's branches, skip," in cli("convert-weights net.json --plain -o p.json").err


def test_scalings_reach_both_readers_of_the_input(rows):
    raw = rows * 40 + 100
    scaler, bare = StandardScaler().fit(raw), mlp_eval.load_model("skip.json", scale="none")
    joblib.dump(scaler, "scaler.joblib")
    for facts, scaled in (
        ({"preprocess": "scaler.joblib"}, scaler.transform(raw)),
        ({"scale": "/64"}, raw / 64),
        ({"scale": "l2"}, raw / np.linalg.norm(raw, axis=1, keepdims=True)),
    ):
        model = mlp_eval.load_model("skip.json", **facts)
        found = mlp_eval.predict(model, raw).probabilities
        np.testing.assert_allclose(found, mlp_eval.predict(bare, scaled).probabilities, atol=1e-6)
        np.testing.assert_array_equal(mlp_eval.predict(stored(model), raw).probabilities, found)


def test_a_targets_scaler_behind_a_graph_keeps_its_digits_in_json(rows):
    joblib.dump(MinMaxScaler().fit(rows * 1000 + 7), "target.joblib")
    path = write_steps(dense(2, 2), step("add", 0, 1))
    model = mlp_eval.load_model(path, scale="none", preprocess_target="target.joblib")
    found = mlp_eval.predict(stored(model), rows).predicted
    np.testing.assert_array_equal(found, mlp_eval.predict(model, rows).predicted)


def test_a_side_branch_is_neither_preprocessing_nor_the_last_activation(cli, rows):
    main = step("mean"), dense(2, 1, inputs=[0]), step("add", 1, 2)
    write_steps(*main, dense(2, 4, inputs=[0]), step("relu"), step("mean"), step("add", 3, 6))
    result = cli("evaluate --weights net.json --data rows.npz --scale none --format json").json
    assert len(result["classes"]) == 2
    assert not {"preprocess", "last_activation"} & set(result["model"])


@pytest.mark.parametrize(("units", "function"), [(1, "sigmoid"), (2, "softmax"), (2, "sigmoid")])
def test_a_sum_of_probabilities_is_not_taken_for_logits(cli, rows, units, function):
    write_steps(
        dense(2, units), step(function), dense(2, units, inputs=[0]), step(function), step("add", 2, 4)
    )
    cli("evaluate --weights net.json --data rows.npz --scale none").fails(2, function, "--regression")


def test_batchnorm_is_placed_by_the_flow_of_values(cli, rows):
    norm = step("affine", factor=[2, 3], offset=[0, 1])
    command = "evaluate --weights net.json --data rows.npz --scale none --batchnorm"
    # The activation stands right behind the batch norm in the list, but on another branch.
    write_steps(dense(2, 2), step("relu"), norm, step("tanh", 0), step("add", 3, 4), dense(2, 2))
    assert cli(command, "after").code == 0
    cli(command, "before").fails(2, "batch norm after the activation")
    write_steps(dense(2, 2), step("layer-norm", eps=1e-5), norm, step("relu"), dense(2, 2))
    cli(command, "before").fails(2, "no batch norm")


def test_batches_shrink_where_joins_make_values_wide(cli, rows):
    doubling = [step("concat", at, at) for at in range(1, 18)]
    write_steps(dense(2, 2), *doubling, step("mean"), step("add", 1, 19))
    result = cli("evaluate --weights net.json --data rows.npz --scale none --format json").json
    assert result["batch_size"] < 100


def test_the_page_does_without_a_boundary_that_has_no_value(rows):
    model = mlp_eval.load_model(write_steps(step("sqrt"), step("add", 0, 1), dense(2, 2)), scale="none")
    result = mlp_eval.evaluate(model, (abs(rows), np.arange(20) % 2), exhibits=True)
    assert (result.samples, result.exhibits.boundary) == (20, None)

"""Preprocessing and linear models in ONNX, from skl2onnx (see make_onnx_fixtures.py) and built here."""

import gzip
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import FIXTURES, logits, probabilities
from onnx import TensorProto, helper
from scipy.special import expit, softmax
from test_onnx import FEATURES, LAYERS, Net, assert_computes, reference

import mlp_eval
from mlp_eval.graph.columns import ColumnBuilder
from mlp_eval.graph.executor import run
from mlp_eval.weights.onnx import reading, rounding

FOLDER = FIXTURES / "skl2onnx"
TABLE = FOLDER / "table.csv"
ORACLE = json.loads((FOLDER / "oracle.json").read_text())
WEIGHTS, BIAS = LAYERS[0][0].T[:3], LAYERS[0][1][:3]
SCORES = FEATURES @ WEIGHTS.T + BIAS


def unpacked(name):
    Path("net.onnx").write_bytes(gzip.decompress((FOLDER / f"{name}.onnx.gz").read_bytes()))
    return "net.onnx"


def outputs(cli, path, table=TABLE):
    rows = cli("predict --format json --weights", path, table).json
    return np.reshape([row.get("probabilities", row.get("prediction")) for row in rows], (len(rows), -1))


def edited_table(old, new):
    Path("rows.csv").write_text(TABLE.read_text("utf-8").replace(old, new), "utf-8")
    return "rows.csv"


@pytest.mark.parametrize("name", ORACLE)
def test_a_raw_table_gives_what_onnxruntime_gives(cli, name):
    np.testing.assert_allclose(outputs(cli, unpacked(name)), ORACLE[name], atol=2e-5)
    assert cli("convert-weights net.onnx --output net.json").code == 0
    np.testing.assert_allclose(outputs(cli, "net.json"), ORACLE[name], atol=2e-5)


def test_inputs_that_nothing_reads_need_not_be_in_the_table():
    model = mlp_eval.load_model(unpacked("projected"))
    assert model.feature_names == ("_2nd_score", "Income____", "größe")
    assert (model.task, model.sizes, model.has_scaling) == ("regression", [2, 1], True)


@pytest.mark.parametrize("name", ["one_hot", "ordinal"])
def test_any_gap_in_text_is_the_empty_text(cli, name):
    table = edited_table(",,a\n", ",NA,a\n")
    assert "NA" in Path(table).read_text("utf-8")
    np.testing.assert_allclose(outputs(cli, unpacked(name), table), ORACLE[name], atol=2e-5)


def test_an_unknown_category_stops_the_run_where_scikit_learn_would(cli):
    cli("predict --weights", unpacked("ordinal"), edited_table("Rome", "Oslo")).fails(1, "Oslo", "city")
    net = Net()
    codes = net.LabelEncoder("x", keys_floats=[1.0, 2.0], values_floats=[0.0, 1.0])
    with pytest.raises(mlp_eval.MlpEvalError, match="none of its categories"):
        mlp_eval.predict(net.load(net.logits(codes)), FEATURES)


@pytest.mark.parametrize(("name", "op"), [("powers", "Sub"), ("quantiles", "Neg")])
def test_a_transform_that_is_spelled_out_otherwise_is_refused(cli, name, op):
    file = onnx.load(unpacked(name))
    for node in file.graph.node:
        if node.op_type == op:
            node.op_type = {"Sub": "Add", "Neg": "Identity"}[op]
    onnx.save(file, "net.onnx")
    cli("convert-weights net.onnx").fails(1, "none of the supported transforms")


def test_rounding_is_that_of_the_types():
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 1)) * 10.0 ** random.integers(-8, 9, (2000, 1))
    for function, expected in (
        (rounding.as_float32, values.astype("f4")),
        (rounding.truncated, values.astype(int)),
    ):
        builder = ColumnBuilder()
        part = builder.finish("Cast", function(builder, builder.inputs(None, 1)))
        np.testing.assert_array_equal(run(part.graph, values), expected)


def halves(net):
    net.nodes.append(helper.make_node("Split", ["x"], ["left", "right"], axis=1))
    return net.Concat("right", net.Abs("left"), axis=-1)


def signs(net):
    whole = net.Cast(net.Slice("x", [0], [2], [1]), to=TensorProto.INT64)
    return net.Flatten(net.OneHotEncoder(whole, cats_int64s=[-1, 0, 1]))


@pytest.mark.parametrize(
    "columns",
    [
        halves,
        signs,
        lambda net: net.Gather("x", [5, 4, -1, 0, 0, 1], axis=1),
        lambda net: net.Clip("x", -0.5, 1.0),
        lambda net: net.Log(net.Add(net.Exp("x"), 1.0)),
        lambda net: net.Normalizer("x", norm="L1"),
        lambda net: net.Concat(net.ReduceSum("x", [1]), net.Slice("x", [1], [6], [1]), axis=1),
    ],
)
def test_operations_on_columns_give_what_the_reference_gives(columns):
    net = Net()
    assert_computes(net.load(net.Softmax(net.logits(columns(net)))), reference())


def test_a_marker_of_gaps_is_found_although_the_file_rounds_it():
    net, rows = Net(), FEATURES.astype(float)
    model = net.load(net.logits(net.Imputer("x", imputed_value_floats=[2.0], replaced_value_float=-99.9)))
    found = mlp_eval.predict(model, np.where(rows > 1, -99.9, rows)).probabilities
    np.testing.assert_allclose(found, probabilities(LAYERS, np.where(rows > 1, 2, rows)), atol=1e-5)


def test_blocks_of_columns_do_not_say_which_is_which():
    net = Net()
    path = net.save(net.logits(net.Concat("b", "a", axis=1)), inputs={"a": [None, 2], "b": [None, 4]})
    with pytest.raises(mlp_eval.MissingFacts, match=r"(?s)--feature-names.*a \(2\), b \(4\)"):
        mlp_eval.load_model(path, scale="none")
    model = reading.read(Path(path).read_bytes(), path)
    expected = logits(LAYERS, np.roll(FEATURES, -2, axis=1))
    np.testing.assert_allclose(run(model.graph, FEATURES), expected, atol=1e-5)


def classifier(net, function, weights=WEIGHTS, bias=BIAS):
    shares = net.LinearClassifier(
        "x",
        coefficients=weights.ravel().tolist(),
        intercepts=bias.tolist(),
        classlabels_strings=["ant", "bee", "cat"][: len(bias)],
        post_transform=function,
    )
    net.nodes[-1].output.insert(0, "label")
    return shares


@pytest.mark.parametrize("others", [[], ["label"]])
@pytest.mark.parametrize(
    ("function", "expected"),
    [("SOFTMAX", softmax(SCORES, 1)), ("LOGISTIC", expit(SCORES) / expit(SCORES).sum(1, keepdims=True))],
)
def test_a_linear_classifier_is_one_layer(function, expected, others):
    net = Net()
    model = net.load(*others, net.Normalizer(classifier(net, function), norm="L1"))
    assert (model.sizes, model.classes) == ([6, 3], ("ant", "bee", "cat") if others else None)
    assert_computes(model, expected)


@pytest.mark.parametrize(("function", "factor"), [("LOGISTIC", 1), ("SOFTMAX", 2)])
def test_two_opposite_scores_are_one_logit(function, factor):
    net, sides = Net(), np.array([-1, 1])
    model = net.load("label", classifier(net, function, np.outer(sides, WEIGHTS[0]), sides * BIAS[0]))
    assert model.sizes == [6, 1]
    assert_computes(model, expit(factor * np.outer(SCORES[:, 0], sides)))


def after(prepare):
    return lambda net: net.logits(prepare(net))


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (lambda net: classifier(net, "NONE"), "linear SVM"),
        (lambda net: classifier(net, "PROBIT"), "post_transform=PROBIT"),
        (lambda net: net.LinearRegressor("x", coefficients=[1.0] * 6, targets=4), "each of 4 outputs"),
        (after(lambda net: net.Normalizer("x", norm="MAX")), "norm=MAX"),
        (after(lambda net: net.Normalizer("x")), "norm=MAX"),
        (after(lambda net: net.Binarizer(net.Abs("x"))), "Binarizer"),
        (after(lambda net: net.Concat("x", "x", axis=0)), "axis 0"),
        (after(lambda net: net.Concat("x", np.ones((1, 1)), axis=1)), "stored tensor"),
        (after(lambda net: net.Gather("x", [0, 6], axis=1)), "not among its 6"),
        (after(lambda net: net.Gather("x", [0], axis=0)), "axis 0"),
        (after(lambda net: net.Where(net.Less("x", 1e6), net.Abs("x"), 0.0)), "rounding decides"),
        (after(lambda net: net.OneHotEncoder("x")), "exactly one of"),
        (after(lambda net: net.Imputer("x", imputed_value_floats=[1.0, 2.0])), "has 2 values"),
        (after(lambda net: net.OneHotEncoder("x", cats_int64s=range(200_000))), "limit"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(cli, output, cause):
    net = Net()
    cli("convert-weights", net.save(output(net))).fails(1, cause)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [([None, None], "how many columns"), ([None, 2, 3], "no table"), ([1, 10**9], "limit")],
)
def test_an_input_that_is_preprocessed_must_be_a_table(cli, shape, cause):
    net = Net(shape)
    cli("convert-weights", net.save(net.logits(net.Normalizer("x", norm="L1")))).fails(1, cause)

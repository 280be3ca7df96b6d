"""ONNX networks that branch, against their frameworks and the reference runtime in the onnx package."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper
from scipy.special import softmax
from test_onnx import FEATURES, LAYERS, Net, assert_computes, reference

import mlp_eval
from mlp_eval.graph.executor import run

FOLDER = Path(__file__).parent / "fixtures" / "onnx_graphs"
ORACLE = json.loads((FOLDER / "oracle.json").read_text())
SQUARE, UNITS = np.random.default_rng(2).normal(size=(6, 6)) / 2, np.linspace(0.3, 1.4, 6)


def operations(model):
    return {step.operation for step in model.graph.steps} - {"dense", "affine"}


def assert_survives_conversion(model, features):
    mlp_eval.save_model(model, "net.json")
    before, after = (mlp_eval.predict(each, features) for each in (model, mlp_eval.load_model("net.json")))
    np.testing.assert_array_equal(before.probabilities, after.probabilities)


@pytest.mark.parametrize("name", ORACLE["logits"])
def test_exported_networks_give_what_their_framework_gives(name):
    model, features = mlp_eval.load_model(FOLDER / f"{name}.onnx", scale="none"), np.array(ORACLE["features"])
    found = mlp_eval.predict(model, features).probabilities
    np.testing.assert_allclose(found, softmax(ORACLE["logits"][name], 1), atol=1e-5)
    gated = set() if name == "tf2onnx" else {"mish", "silu", "multiply", "select"}
    assert operations(model) == {"layer-norm", "gelu", "prelu", "add", "concat", *gated}
    assert_survives_conversion(model, features)


def mean(net, x):
    return net.ReduceMean(x, [-1])


def spelled_norm(net, x, deviation):
    centred = net.Sub(x, mean(net, x))
    return net.Div(centred, deviation(mean(net, net.Mul(centred, centred))))


def halves(net, x):
    left, right = (f"{side} of {x}" for side in ("left", "right"))
    net.nodes.append(helper.make_node("Split", [x], [left, right], axis=-1, num_outputs=2))
    return net.Concat(net.Mul(left, net.Sigmoid(right)), left, axis=1)


def stacked(net, x):
    return net.Concat(net.Unsqueeze(x, [1]), net.Unsqueeze(net.Tanh(x), [1]), axis=1)


def unit_length(net, x):
    return net.Div(x, net.Expand(net.Clip(net.ReduceL2(x, [1]), 1e-12), net.Shape(x)))


# Each keeps six units. With it is the step that it must become, if any.
BLOCKS = [
    (lambda net, x: net.LayerNormalization(x, UNITS, -UNITS, epsilon=0.1), "layer-norm"),
    (lambda net, x: spelled_norm(net, x, lambda v: net.Sqrt(net.Add(v, 1e-3))), "layer-norm"),
    (
        lambda net, x: net.Mul(net.Mul(x, UNITS), net.Pow(net.Add(mean(net, net.Pow(x, 2.0)), 0.1), -0.5)),
        "rms-norm",
    ),
    (lambda net, x: net.Mul(x, net.Tanh(net.Softplus(x))), "mish"),
    (lambda net, x: net.Div(x, net.Add(net.Exp(net.Neg(x)), 1.0)), "silu"),
    (lambda net, x: net.Where(net.Greater(x, 0.0), x, net.Mul(net.Sub(net.Exp(x), 1.0), 0.5)), "elu"),
    (lambda net, x: net.Sub(net.Relu(x), net.Mul(net.Relu(net.Neg(x)), UNITS)), "prelu"),
    (lambda net, x: net.Mul(x, net.HardSigmoid(x, alpha=1 / 6)), "hard-swish"),
    (lambda net, x: net.Max(net.Min(x, 6.0), 0.0), "relu6"),
    (lambda net, x: net.Div(net.Exp(x), net.ReduceSum(net.Exp(x), [1])), "softmax"),
    (lambda net, x: net.HardSigmoid(x, alpha=0.4, beta=0.3), "hard-sigmoid"),
    (lambda net, x: net.Celu(x, alpha=0.6), "elu"),
    (lambda net, x: net.Selu(x, alpha=2.0, gamma=3.0), "elu"),
    (lambda net, x: net.Softsign(x), "softsign"),
    (lambda net, x: net.PRelu(x, UNITS), "prelu"),
    # These only resemble one step.
    (lambda net, x: spelled_norm(net, x, lambda v: net.Add(net.Sqrt(v), 0.1)), None),
    (lambda net, x: net.Mul(x, net.Sigmoid(net.Mul(x, 1.01))), None),
    (lambda net, x: net.Mul(x, net.Add(net.Erf(net.Mul(x, 0.7)), 1.0)), None),
    (lambda net, x: net.Where(net.LessOrEqual(x, 0.4), 0.0, x), None),
    (lambda net, x: net.Mul(x, net.Cast(net.Not(net.Less(x, 0.4)), to=TensorProto.FLOAT)), None),
    (lambda net, x: net.Mul(mean(net, x), UNITS), None),
    (lambda net, x: net.Mean(x, net.Sin(x), "x"), None),
    (lambda net, x: net.Min(0.5, UNITS - 0.6, x), None),
    (lambda net, x: net.Gemm(x, SQUARE, "x", beta=0.5), None),
    (lambda net, x: net.MatMul(x, net.Div(SQUARE, net.ReduceL2(SQUARE, [0]))), None),
    (lambda net, x: net.Slice(x, [0, -1], [2**62, -(2**62)], [0, 1], [1, -1]), None),
    (lambda net, x: net.ReduceSum(stacked(net, x), [1], keepdims=0), None),
    (lambda net, x: net.Gather(stacked(net, x), 1, axis=1), None),
    (
        lambda net, x: net.Add(x, net.ReduceSum(net.Mul(mean(net, x), net.Expand(0.5, net.Shape(x))), [1])),
        None,
    ),
    (halves, None),
    (unit_length, None),
]


@pytest.mark.parametrize(("block", "step"), BLOCKS)
def test_a_block_gives_what_the_reference_gives(block, step):
    net = Net(opset=20)
    model = net.load(net.Softmax(net.Gemm(block(net, net.MatMul("x", SQUARE * 3)), SQUARE)))
    assert_computes(model, reference())
    assert step is None or operations(model) == {step}


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_of_blocks(seed):
    random, net, values = np.random.default_rng(seed), Net(opset=20), ["x"]
    for _ in range(4):
        block = BLOCKS[random.integers(len(BLOCKS))][0]
        made = block(net, net.Gemm(net.Tanh(values[-1]), random.normal(size=(6, 6)), UNITS))
        values.append(
            getattr(net, random.choice(["Add", "Sub", "Mul", "Max"]))(made, str(random.choice(values)))
        )
    model = net.load(
        net.Softmax(net.MatMul(net.Concat(values[-1], "x", axis=1), random.normal(size=(12, 3)) / 4))
    )
    assert_computes(model, reference())
    assert_survives_conversion(model, FEATURES)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (lambda net, x: net.Sub(x, net.ReduceMean(x, [0])), "axis 0"),
        (lambda net, x: net.Sub(x, net.ReduceMean(x)), "axis 0"),
        (lambda net, x: net.Sub(x, net.ReduceMean(x, [1], keepdims=0)), "not row by row"),
        (lambda net, x: net.Add(x, net.Unsqueeze(x, [1])), "not row by row"),
        (lambda net, x: net.Add(x, net.Slice(x, [0], [2], [1])), "not row by row"),
        (lambda net, x: net.Add(x, net.Slice(x, [0], [1], [0])), "axis 0"),
        (lambda net, x: net.Concat(x, x, axis=0), "axis 0"),
        (lambda net, x: net.LayerNormalization(x, UNITS, axis=0), "axis 0"),
        (lambda net, x: net.LayerNormalization(net.Reshape(x, [-1, 2, 3]), UNITS[:3]), "axis -1"),
        (lambda net, x: net.LayerNormalization(x, x), "stored tensor"),
        (lambda net, x: net.Div(x, net.Cast(net.Gather(net.Shape(x), 0), to=1)), "number of rows"),
        (lambda net, x: net.Pow(x, x), "exponent"),
    ],
)
def test_what_mixes_rows_is_refused(cli, output, cause):
    net = Net(opset=20)
    cli("convert-weights", net.save(output(net, net.MatMul("x", SQUARE)))).fails(1, cause)


@pytest.mark.parametrize(
    "other",
    [
        lambda net, z: net.Gemm(z, np.eye(4)),
        lambda net, z: net.Relu(z),
        lambda net, z: net.Sigmoid(z),
        lambda net, z: net.Multinomial(z),
        lambda net, z: net.Identity(np.ones(4)),
    ],
)
def test_part_picks_one_of_several_answers(cli, other):
    net = Net()
    z = net.logits()
    shares = net.Softmax(z)
    net.save(shares)
    expected, second = reference(), other(net, z)
    path = net.save(second, shares)
    cli("convert-weights", path).fails(2, "--part", second, shares)
    cli("convert-weights --part nothing", path).fails(2, "nothing", second, shares)
    model = mlp_eval.load_model(path, scale="none", part=shares)
    assert model.facts["part"].value == shares
    assert_computes(model, expected)


def test_part_keeps_what_the_other_forms_of_its_answer_record():
    net = Net()
    shares = net.Softmax(net.logits())
    path = net.save(shares, net.Gather(["ant", "bee", "cat", "dog"], net.ArgMax(shares, axis=1)))
    assert mlp_eval.load_model(path, part=shares).classes == ("ant", "bee", "cat", "dog")


def test_inputs_that_meet_inside_the_network(cli):
    net = Net()
    output = net.logits(net.Add(net.MatMul("b", SQUARE[:1]), net.Relu(net.MatMul("a", SQUARE[1:2]))))
    model = net.load(output, inputs={"a": [None, 1], "b": [None, 1]})
    a, b = FEATURES[:, :1], FEATURES[:, 1:2]
    hidden = np.tanh((b * SQUARE[0] + np.maximum(a * SQUARE[1], 0)) @ LAYERS[0][0] + LAYERS[0][1])
    assert model.feature_names == ("a", "b")
    np.testing.assert_allclose(
        run(model.graph, FEATURES[:, :2]), hidden @ LAYERS[1][0] + LAYERS[1][1], atol=1e-5
    )
    cli("convert-weights", net.save(output, inputs={"a": [None, 1], "b": [1, 1]})).fails(1, "left out")


def function(name, nodes, **fields):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    return helper.make_function("own", name, ["a"], ["b"], nodes, opsets, **fields)


def call(name, source, result, **attributes):
    return helper.make_node(name, [source], [result], domain="own", **attributes)


def test_functions_take_their_attributes_from_each_call():
    leaky = helper.make_node("LeakyRelu", ["a"], ["inner"])
    leaky.attribute.append(AttributeProto(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT))
    body = [leaky, helper.make_node("Add", ["inner", "a"], ["b"])]
    block = function("Block", body, attribute_protos=[helper.make_attribute("slope", 0.5)])
    twice = function("Twice", [call("Block", "a", "inner", slope=0.25), call("Block", "inner", "b")])
    net = Net()
    net.nodes.append(call("Twice", net.MatMul("x", SQUARE), "inner"))
    model, hidden = net.load(net.MatMul("inner", SQUARE), functions=[block, twice]), FEATURES @ SQUARE
    assert_computes(model, softmax(np.where(hidden > 0, 4, 1.25 * 1.5) * hidden @ SQUARE, 1))


@pytest.mark.parametrize(("depth", "cause"), [(1, "nesting"), (40, "entries")])
def test_functions_without_end_are_refused(cli, depth, cause):
    def calls(at):
        name = f"F{at + 1}" if depth > 1 else "F0"
        return [call(name, "a", "inner"), call(name, "inner", "b")]

    functions = [function(f"F{at}", calls(at)) for at in range(depth)]
    net = Net()
    net.nodes.append(call("F0", "x", "hidden"))
    cli("convert-weights", net.save(net.logits("hidden"), functions=functions)).fails(1, cause)


def test_a_condition_on_shapes_is_followed_and_one_on_data_is_refused(cli):
    def saved(condition):
        net = Net()
        z = net.logits()
        nodes = (
            helper.make_node("Cast", [z], ["a"], to=TensorProto.INT64),
            helper.make_node("Tanh", [z], ["b"]),
        )
        then, otherwise = (
            helper.make_graph([node], "branch", [], [helper.make_empty_tensor_value_info(node.output[0])])
            for node in nodes
        )
        return net.save(net.Softmax(net.If(condition(net, z), then_branch=then, else_branch=otherwise)))

    path = saved(lambda net, z: net.Equal(net.Size(net.Shape(z)), 0))
    assert_computes(mlp_eval.load_model(path, scale="none"), reference())
    cli("convert-weights", saved(lambda net, z: net.Greater(z, 0.0))).fails(1, "depends on the data")

"""ONNX graphs that are built here, against NumPy and the reference runtime in the onnx package."""

import numpy as np
import onnx
import pytest
from helpers import layers_of, logits, probabilities, random_layers
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from scipy.special import expit

import mlp_eval
from mlp_eval.graph.executor import run

LAYERS, BINARY = random_layers(6, 5, 4), random_layers(6, 5, 1)
FEATURES = np.random.default_rng(1).normal(size=(40, 6)).astype("f4")
MACHINE_LEARNING = {"ZipMap", "Binarizer", "ArrayFeatureExtractor", "Scaler", "LabelEncoder"}
MACHINE_LEARNING |= {"OneHotEncoder", "Imputer", "Normalizer", "LinearClassifier", "LinearRegressor"}


class Net:
    """`net.Relu(value)` adds that operation and gives its output's name. Any other operand is stored."""

    def __init__(self, shape=("rows", 6), opset=17):
        self.shape, self.opset, self.nodes, self.tensors = shape, opset, [], []

    def __getattr__(self, op):
        def add(*operands, **attributes):
            inputs = [each if isinstance(each, str) else self.store(each) for each in operands]
            domain = "ai.onnx.ml" if op in MACHINE_LEARNING else ""
            name = f"{op}{len(self.nodes)}"
            self.nodes.append(helper.make_node(op, inputs, [name], domain=domain, **attributes))
            return name

        return add

    def store(self, values, name=None):
        values = np.asarray(values)
        values = values.astype({"f": "f4", "U": object}.get(values.dtype.kind, values.dtype))
        self.tensors.append(numpy_helper.from_array(values, name or f"stored{len(self.tensors)}"))
        return self.tensors[-1].name

    def logits(self, source="x", layers=LAYERS):
        return self.Gemm(self.Tanh(self.Gemm(source, *layers[0])), *layers[1])

    def save(self, *outputs, metadata=None, inputs=None, **fields):
        shapes = inputs or {"x": self.shape}
        sources = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name]) for name in shapes]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", sources, results, self.tensors)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 3)]
        model = helper.make_model(graph, opset_imports=opsets, **fields)
        helper.set_model_props(model, metadata or {})
        onnx.save(model, "net.onnx")
        return "net.onnx"

    def load(self, *outputs, **fields):
        return mlp_eval.load_model(self.save(*outputs, **fields), scale="none")


def reference():
    """The last output of the file that was saved last."""
    return ReferenceEvaluator("net.onnx").run(None, {"x": FEATURES})[-1]


def assert_computes(model, expected):
    np.testing.assert_allclose(mlp_eval.predict(model, FEATURES).probabilities, expected, atol=1e-5)


def test_a_product_and_a_sum_are_one_dense_step():
    net = Net()
    model = net.load(net.Add(LAYERS[0][1], net.MatMul("x", LAYERS[0][0])))
    assert len(model.graph.steps) == 1
    np.testing.assert_array_equal(layers_of(model)[0][1], LAYERS[0][1])


def shape_of_rows(net, *row):
    rows = net.Unsqueeze(net.Gather(net.Shape("x"), 0), [0])
    return net.Concat(rows, list(row), axis=0)


@pytest.mark.parametrize(
    "hidden",
    [
        lambda net: net.Clip("x", 0.0),
        lambda net: net.Clip("x", 0.0, np.finfo("f4").max),
        lambda net: net.Max(0.0, "x"),
        lambda net: net.Gemm("x", np.eye(6), 0.5, alpha=2.0, beta=3.0),
        lambda net: net.Div("x", net.Sqrt(net.Add(np.arange(6.0), 0.1))),
        lambda net: net.Scaler("x", offset=[1.0], scale=[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
        lambda net: net.Flatten(net.Sub(net.Reshape("x", shape_of_rows(net, 2, 3)), [[1.0], [2.0]])),
        lambda net: net.Flatten(net.Mul(net.Reshape("x", [0, 2, 3]), [1.0, 2.0, 3.0])),
        lambda net: net.Flatten(net.BatchNormalization(net.Reshape("x", [-1, 2, 3]), *[[1.0, 2.0]] * 4)),
        lambda net: net.Squeeze(
            net.Softmax(net.Transpose(net.Unsqueeze("x", [1]), perm=[0, 2, 1]), axis=1), [2]
        ),
    ],
)
def test_operations_give_what_the_reference_gives(hidden):
    net = Net()
    assert_computes(net.load(net.Softmax(net.logits(hidden(net)))), reference())


def test_a_cast_of_the_weights_rounds_them():
    net = Net()
    rounded = net.Cast(net.Cast(LAYERS[0][0] * 3, to=TensorProto.INT32), to=TensorProto.FLOAT)
    assert_computes(net.load(net.Softmax(net.MatMul("x", rounded))), reference())


@pytest.mark.parametrize("shape", [None, [None, None], [1, 6], [7, 6], [6], ["rows", 1, 6]])
def test_any_way_to_state_the_input(shape):
    net = Net(shape)
    hidden = net.Tanh(net.Add(net.MatMul("x", LAYERS[0][0]), LAYERS[0][1]))
    model = net.load(net.Add(net.MatMul(hidden, LAYERS[1][0]), LAYERS[1][1]))
    assert_computes(model, probabilities(LAYERS, FEATURES))


def test_before_opset_13_a_softmax_joins_the_axes_after_its_own(cli):
    def heads(opset):
        net = Net(opset=opset)
        return net.save(net.Flatten(net.Softmax(net.Reshape(net.logits(), [-1, 2, 2]))))

    assert_computes(mlp_eval.load_model(heads(11)), probabilities(LAYERS, FEATURES))
    cli("convert-weights", heads(13)).fails(1, "Softmax", "(rows, 2, 2)")


def test_a_squeeze_under_a_condition_as_pytorch_1_wrote_it():
    def branch(op, **attributes):
        node = helper.make_node(op, [scores], [op], **attributes)
        return helper.make_graph([node], op, [], [helper.make_tensor_value_info(op, TensorProto.FLOAT, None)])

    net = Net(opset=11)
    scores = net.logits(layers=BINARY)
    is_single = net.Equal(net.Gather(net.Shape(scores), [1]), [1])
    squeezed = net.If(is_single, then_branch=branch("Squeeze", axes=[1]), else_branch=branch("Identity"))
    positive = expit(logits(BINARY, FEATURES))
    assert_computes(net.load(net.Sigmoid(squeezed)), np.hstack([1 - positive, positive]))


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (lambda net, z: [net.Gather(net.Softmax(z), 0, axis=1)], "only a part"),
        (lambda net, z: [net.Slice(net.Softmax(z), [0], [2], [1])], "some of the scores"),
        (lambda net, z: [net.Reshape(z, [-1, 2, 2])], "several sets of scores"),
        (lambda net, z: [net.Softmax(z, axis=0)], "axis 0"),
        (lambda net, z: [net.Softmax(net.Reshape(z, [-1]))], "not on each row"),
        (lambda net, z: [net.MatMul(net.Reshape(z, [-1, 2]), np.eye(2))], "not on each row"),
        (lambda net, z: [net.Transpose(z)], "order"),
        (lambda net, z: [net.Add(z, np.ones((4, 1)))], "(4, 1)"),
        (lambda net, z: [net.Mul(net.Softmax(z), 100.0)], "reworks"),
        (lambda net, z: [net.Greater(net.Mul(net.Sigmoid(z), 2.0), 0.0)], "no probabilities"),
        (lambda net, z: [net.ArgMax(z)], "axis 0"),
        (lambda net, z: [net.ArgMax(z, axis=1, select_last_index=1)], "select_last_index=1"),
        (lambda net, z: [net.Cast(z, to=TensorProto.FLOAT16)], "float16"),
        (lambda net, z: [net.Gemm(net.Cast(z, to=TensorProto.INT64), np.eye(4))], "int64"),
        (lambda net, z: [net.Cast(net.ArgMax(z, axis=1), to=TensorProto.BOOL)], "bool"),
        (lambda net, z: [net.Relu(z, ceiling=6.0)], "ceiling=6"),
        (lambda net, z: [net.Gelu(z, approximate="sigmoid")], "approximate=sigmoid"),
        (lambda net, z: [net.Gemm(z, np.eye(4), transA=1)], "transA=1"),
        (lambda net, z: [net.Dropout(z, 0.5, True)], "training mode"),
        (
            lambda net, z: [net.MatMul(z, net.DequantizeLinear(np.eye(4, dtype="i1"), 0.1))],
            "DequantizeLinear",
        ),
        (lambda net, z: [net.Greater(net.Softmax(z), 0.5)], "several answers"),
        (lambda net, z: [net.Greater(net.Sigmoid(z), [0.1, 0.2, 0.3, 0.4])], "for each label"),
        (lambda net, z: [net.Greater(z, 3.0)], "other than a class's probability"),
        (lambda net, z: [net.Less(net.Sigmoid(z), 0.5)], "only a part"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(cli, outputs, cause):
    net = Net()
    cli("convert-weights", net.save(*outputs(net, net.logits()))).fails(1, cause)


def test_outputs_that_are_forms_of_one_answer():
    net = Net()
    z = net.logits()
    shares = net.Softmax(z)
    best = net.ArgMax(z, axis=1, keepdims=0), net.ReduceMax(shares, axes=[1])
    model = net.load(z, net.LogSoftmax(z), *best, shares)
    assert model.output == "softmax"
    assert_computes(model, reference())


@pytest.mark.parametrize(
    "decision",
    [
        lambda net, z: net.Binarizer(net.Sigmoid(z), threshold=0.8),
        lambda net, z: net.Cast(net.Greater(net.Sigmoid(z), 0.3), to=TensorProto.INT64),
        lambda net, z: net.Less(0.7, net.Sigmoid(z)),
        lambda net, z: net.Not(net.Less(net.Sigmoid(z), 0.2)),
        lambda net, z: net.Round(net.Sigmoid(z)),
        lambda net, z: net.Greater(net.Gather(net.Softmax(net.MatMul(z, [[-1.0, 1.0]])), 1, axis=1), 0.9),
    ],
)
def test_a_comparison_is_a_stored_threshold(decision):
    net = Net()
    model = net.load(decision(net, net.logits(layers=BINARY)))
    labels = reference().ravel().astype(int)
    assert 0 < labels.mean() < 1
    assert mlp_eval.evaluate(model, (FEATURES, labels)).accuracy == 1


def test_a_threshold_on_several_sigmoids_marks_a_multi_label_model():
    net = Net()
    shares = net.Sigmoid(net.logits())
    labels = net.Cast(net.Binarizer(shares, threshold=0.5), to=TensorProto.INT64)
    model = net.load(labels, net.ZipMap(shares, classlabels_int64s=[0, 1, 2, 3]))
    assert (model.task, model.output, model.threshold) == ("multi-label", "sigmoid", 0.5)


def test_the_classes_come_from_any_output_that_names_them(cli):
    net = Net()
    shares, names = net.Softmax(net.logits()), ["ant", "bee", "cat", "dog"]
    zipped, index = net.ZipMap(shares, classlabels_strings=names), net.ArgMax(shares, axis=1)
    encoded = net.LabelEncoder(index, keys_int64s=[3, 2, 1, 0], values_strings=names[::-1])
    for output in zipped, net.Gather(names, index), encoded:
        assert net.load(output).classes == tuple(names)
    reordered = net.ArrayFeatureExtractor(names[::-1], index)
    cli("convert-weights", net.save(zipped, reordered)).fails(2, "--part", "dog, cat", "ant, bee")


def test_bare_outputs_are_amounts_only_if_scikit_learn_made_them():
    net = Net()
    amounts = net.Reshape(net.logits(), [-1, 1])
    assert net.load(amounts, producer_name="skl2onnx").task == "regression"
    assert net.load(net.logits(), producer_name="pytorch").task is None


@pytest.mark.parametrize(
    ("ending", "task", "has_target_units"),
    [
        (lambda net, z: net.Add(net.Mul(z, 9.0), 50.0), None, True),
        (lambda net, z: net.Mul(net.Sigmoid(z), 5.0), "regression", True),
        (lambda net, z: net.Sub(net.Exp(net.Squeeze(z, [1])), 1.0), "regression", False),
        (lambda net, z: net.Relu(z), None, False),
    ],
)
def test_what_follows_the_last_layer_is_run(ending, task, has_target_units):
    net = Net()
    model = net.load(ending(net, net.logits(layers=BINARY)))
    assert (model.task, model.output, model.has_target_units) == (task, None, has_target_units)
    np.testing.assert_allclose(run(model.graph, FEATURES).ravel(), reference().ravel(), atol=1e-4)


def test_a_function_is_not_taken_for_the_operation_of_its_name(cli):
    net = Net()
    body = [helper.make_node("Relu", ["a"], ["b"])]
    function = helper.make_function("", "Tanh", ["a"], ["b"], body, [helper.make_opsetid("", 17)])
    cli("convert-weights", net.save(net.logits(), functions=[function])).fails(1, "Tanh", "function")


def test_what_no_output_needs_is_idle():
    net = Net()
    net.Conv("x", np.ones((1, 1, 3)))
    net.store(np.ones(2, "c8"), "norm.spectrum")
    net.store(np.ones(3), "spare")
    metadata = {"author": "someone, somewhere", "pkg.exporter.inputs": "['a', 'b', 'c', 'd', 'e', 'f']"}
    model = mlp_eval.load_model(net.save(net.logits(), metadata=metadata))
    assert model.feature_names is None
    assert_computes(model, probabilities(LAYERS, FEATURES))


def test_metadata_give_names_and_a_threshold():
    net = Net()
    metadata = {"classes": "{0: 'no', 1: 'yes'}", "feature_names": "a, b, c, d, e, f", "threshold": "0.35"}
    model = net.load(net.Sigmoid(net.logits(layers=BINARY)), metadata=metadata)
    assert (model.class_names, model.feature_names, model.threshold) == (("no", "yes"), tuple("abcdef"), 0.35)


@pytest.mark.parametrize("is_metadata", [True, False])
def test_statistics_that_the_graph_does_not_use_are_asked_about(is_metadata):
    net = Net()
    if not is_metadata:
        net.store(np.ones(6), "mean")
    path = net.save(net.logits(), metadata={"mean": "[1, 2, 3, 4, 5, 6]"} if is_metadata else None)
    with pytest.raises(mlp_eval.MissingFacts, match="keeps mean"):
        mlp_eval.predict(mlp_eval.load_model(path), FEATURES)

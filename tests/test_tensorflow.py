"""TensorFlow Lite files against their interpreter, and TensorFlow.js graph models against NumPy."""

import json
import zipfile
from base64 import b64encode
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from helpers import FIXTURES, random_layers, write_json
from scipy.special import erf, expit, softmax

import mlp_eval
from mlp_eval.errors import FileError, MissingFacts, UsageError
from mlp_eval.graph import describing, executor, folding

FOLDER = FIXTURES / "tflite"
ORACLE = json.loads((FOLDER / "oracle.json").read_text())
(W1, B1), (W2, B2) = random_layers(4, 4, 3)
ROWS = np.random.default_rng(0).normal(0, 2, (6, 4)).astype("f4")
FULLY_CONNECTED, SOFTMAX = 9, 25


def outputs_of(model, rows):
    """They are also checked to survive weights JSON, bit for bit."""
    mlp_eval.save_model(model, "converted.json", force=True)
    scores, again = (
        executor.run(folding.fold(each.graph), np.array(rows, "f4"))
        for each in (model, mlp_eval.load_model("converted.json"))
    )
    assert np.array_equal(scores, again)
    return softmax(scores, axis=1) if model.output == "softmax" else expit(scores) if model.output else scores


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def fixture(name, **options):
    return mlp_eval.load_model(str(FOLDER / f"{name}.tflite"), **options)


@pytest.mark.parametrize("name", sorted(set(ORACLE) - {"forms", "heads"}))
def test_converted_models_give_what_the_interpreter_gives(name):
    (expected,) = ORACLE[name]["outputs"].values()
    assert_close(outputs_of(fixture(name), ORACLE[name]["rows"]), expected)


def test_spelled_out_activations_are_named_and_do_not_overflow():
    model = fixture("activations")
    names = "selu,mish,silu,softplus,gelu,softsign,relu6,hard-swish,elu,prelu"
    assert describing.hidden_activations(model.graph) == names
    assert np.isfinite(outputs_of(model, ROWS * 1e5)).all()


@pytest.mark.parametrize("name", ["keras2_branches", "keras3_branches", "fixed_batch"])
def test_a_model_keeps_its_shape_its_scaling_and_each_layer_once(name):
    model = fixture(name)
    assert (model.input_shape, model.scales_itself, model.sizes) == ((3, 2), True, [6, 4, 4, 1])
    assert "1 layer norm" in describing.structure(model.graph)


def test_forms_of_one_answer_are_one_output():
    assert_close(outputs_of(fixture("forms"), ORACLE["forms"]["rows"]), ORACLE["forms"]["outputs"]["scores"])


def test_part_picks_among_different_outputs():
    with pytest.raises(MissingFacts, match=r"(?s)--part.*price"):
        fixture("heads")
    with pytest.raises(UsageError, match="kind"):
        fixture("heads", part="colour")
    for part, expected in ORACLE["heads"]["outputs"].items():
        assert_close(outputs_of(fixture("heads", part=part), ORACLE["heads"]["rows"]), expected)
    assert fixture("heads", part="price").task == "regression"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("quantised", "is quantised"),
        ("flex", "FlexErf"),
        ("convolution", "CONV_2D"),
        ("across_rows", "each row"),
    ],
)
def test_what_is_no_float_mlp_is_refused_by_name(name, cause):
    with pytest.raises(FileError, match=cause):
        fixture(f"refused_{name}")


def flatbuffer(root, identifier):
    """A dict is a table by field number, a list holds tables, and a NumPy scalar is stored in place."""
    builder = flatbuffers.Builder(0)

    def write(value):
        if isinstance(value, (str, np.ndarray)):
            return builder.CreateString(value) if isinstance(value, str) else builder.CreateNumpyVector(value)
        if isinstance(value, list):
            places = list(map(write, value))
            builder.StartVector(4, len(places), 4)
            for place in reversed(places):
                builder.PrependUOffsetTRelative(place)
            return builder.EndVector()
        places = {at: write(each) for at, each in value.items() if not isinstance(each, np.generic)}
        builder.StartObject(1 + max(value, default=0))
        for at, each in value.items():
            if at in places:
                builder.PrependUOffsetTRelativeSlot(at, places[at], 0)
            else:
                getattr(builder, f"Prepend{each.dtype.name.title()}Slot")(at, each.item(), 0)
        return builder.EndObject()

    builder.Finish(write(root), identifier)
    return bytes(builder.Output())


def lite_file(*, dense=None, weights=None, beta=1, metadata=None, labels=None):
    """One layer and a softmax, with some fields of the layer's options or of its weights replaced."""

    def whole(*numbers):
        return np.array(numbers, "i4")

    def operator(code, inputs, output, options_type, options):
        return {
            0: np.uint32(code),
            1: whole(*inputs),
            2: whole(output),
            3: np.uint8(options_type),
            4: options,
        }

    tensors = [{0: whole(1, 4)}, {0: whole(3, 4), 2: np.uint32(1), **(weights or {})}, {}, {}]
    operators = [operator(0, [0, 1, -1], 2, 8, dense or {}), operator(1, [2], 3, 9, {0: np.float32(beta)})]
    stored = W2.T.tobytes(), flatbuffer({3: [metadata or {}]}, b"M001")
    root = {
        0: np.uint32(3),
        1: [{0: np.int8(FULLY_CONNECTED)}, {0: np.int8(SOFTMAX)}],
        2: [{0: tensors, 1: whole(0), 2: whole(3), 3: operators}],
        4: [{}, *({0: np.frombuffer(each, "u1")} for each in stored)],
        6: [{0: "TFLITE_METADATA", 1: np.uint32(2)}],
    }
    Path("net.tflite").write_bytes(flatbuffer(root, b"TFL3"))
    if labels:
        with zipfile.ZipFile("net.tflite", "a") as archive:
            archive.writestr("labels.txt", labels)
    return mlp_eval.load_model("net.tflite")


def test_a_fused_activation_and_a_softmax_with_a_beta():
    model = lite_file(dense={0: np.int8(2)}, beta=2.5)
    assert_close(outputs_of(model, ROWS), softmax(2.5 * np.clip(ROWS @ W2, -1, 1), axis=1))


LABELLED = {3: [{6: [{0: "labels.txt", 2: np.int8(2)}]}]}


def test_metadata_name_the_classes_and_leave_a_normalisation_to_be_stated():
    assert lite_file(metadata=LABELLED, labels="cat\r\ndog\r\nお\r\n").class_names == ("cat", "dog", "お")
    step = {0: np.uint8(1), 1: {0: np.array([127.5], "f4"), 1: np.array([64], "f4")}}
    assert "mean of 127.5 and a std of 64" in lite_file(metadata={2: [{4: [step]}]}).question("scale").hint


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dense": {0: np.int8(4)}}, "fused activation"),
        ({"dense": {1: np.int8(1)}}, "shuffled"),
        ({"dense": {7: np.int8(1)}}, "an option that is not understood"),
        ({"weights": {6: {}}}, "sparse"),
        ({"weights": {0: np.array([3, 5], "i4")}}, "48 bytes"),
        ({"weights": {0: np.array([4, 3], "i4")}}, "takes 3 inputs, but is given 4"),
        ({"weights": {2: np.uint32(0)}}, "no values"),
        ({"beta": 0}, "beta"),
        ({"metadata": LABELLED, "labels": "cat\ndog"}, "2 distinct labels"),
        ({"metadata": {3: [{4: [{0: np.uint8(2)}]}]}}, "calibration"),
    ],
)
def test_a_lite_file_is_understood_in_full_or_refused(changes, cause):
    with pytest.raises(FileError, match=cause):
        lite_file(**changes)


def attribute(value):
    if isinstance(value, list):
        return {"list": {"s": [b64encode(each.encode()).decode() for each in value]}}
    if isinstance(value, str):
        return {"type": value}
    return {{bool: "b", int: "i", float: "f"}[type(value)]: value}


def graph_model(*operations, shape=(-1, 4)):
    """An operation is its kind, its inputs, and perhaps a dict of attributes. The Nth is named N."""
    sizes = {"dim": [{"size": str(size)} for size in shape]}
    nodes, tensors = [{"name": "x", "op": "Placeholder", "attr": {"shape": {"shape": sizes}}}], {}
    for at, (op, *inputs) in enumerate(operations, 1):
        settings = inputs.pop() if isinstance(inputs[-1], dict) else {}
        for place, each in enumerate(inputs):
            if not isinstance(each, str):
                values, inputs[place] = np.array(each), f"stored_{len(tensors)}"
                tensors[inputs[place]] = values.astype("f4" if values.dtype.kind == "f" else "i4")
        attributes = {key: attribute(value) for key, value in settings.items()}
        nodes.append({"name": str(at), "op": op, "input": inputs, "attr": attributes})
    nodes += [{"name": name, "op": "Const"} for name in tensors]
    listed = [{"name": name, "shape": each.shape, "dtype": each.dtype.name} for name, each in tensors.items()]
    Path("shard.bin").write_bytes(b"".join(each.tobytes() for each in tensors.values()))
    manifest = [{"paths": ["shard.bin"], "weights": listed}]
    document = {"format": "graph-model", "modelTopology": {"node": nodes[::-1]}, "weightsManifest": manifest}
    return mlp_eval.load_model(write_json("model.json", document))


FIRST = "_FusedMatMul", "x", W1, B1, {"fused_ops": ["BiasAdd"]}
HIDDEN = ROWS @ W1 + B1
SLOPES = np.array([0.1, -0.2, 0.3, 2])


@pytest.mark.parametrize(
    ("operations", "expected", "name"),
    [
        (
            [("MatMul", "x", W1.T, {"transpose_b": True}), ("BiasAdd", "1", B1), ("Tanh", "2")],
            np.tanh(HIDDEN),
            "tanh",
        ),
        (
            [("_FusedMatMul", "x", W1, B1, SLOPES, {"fused_ops": ["BiasAdd", "Prelu"]})],
            np.where(HIDDEN > 0, HIDDEN, SLOPES * HIDDEN),
            "prelu",
        ),
        (
            [("_FusedMatMul", "x", W1, B1, {"fused_ops": ["BiasAdd", "LeakyRelu"], "leakyrelu_alpha": 0.5})],
            np.maximum(HIDDEN, HIDDEN / 2),
            "leaky-relu:0.5",
        ),
        (
            [FIRST, ("Relu", "1"), ("Neg", "1"), ("Relu", "3"), ("Mul", -SLOPES, "4"), ("AddV2", "2", "5")],
            np.where(HIDDEN > 0, HIDDEN, SLOPES * HIDDEN),
            "prelu",
        ),
        (
            [FIRST, ("Mul", "1", -(0.5**0.5)), ("Erfc", "2"), ("Mul", 0.5, "1"), ("Mul", "4", "3")],
            HIDDEN * (1 + erf(HIDDEN * 0.5**0.5)) / 2,
            "gelu",
        ),
        (
            [FIRST, ("Mul", "1", 1.702), ("Sigmoid", "2"), ("Mul", "1", "3")],
            HIDDEN * expit(1.702 * HIDDEN),
            "sigmoid",
        ),
        (
            [
                FIRST,
                ("Rsqrt", SLOPES**2),
                ("Mul", "1:0", "2"),
                ("ConcatV2", "3", "x", 1),
                ("Slice", "4", [0, 2], [-1, 4]),
            ],
            np.hstack([HIDDEN / abs(SLOPES), ROWS])[:, 2:6],
            "identity",
        ),
    ],
    ids=range(7),
)
def test_graph_models(operations, expected, name):
    last = len(operations)
    model = graph_model(
        *operations, ("MatMul", str(last), W2), ("AddV2", str(last + 1), B2), ("Softmax", str(last + 2))
    )
    assert_close(outputs_of(model, ROWS), softmax(expected @ W2 + B2, axis=1))
    assert (describing.hidden_activations(model.graph), model.output) == (name, "softmax")


def test_the_last_steps_tell_amounts_from_probabilities():
    stretched = graph_model(FIRST, ("Sigmoid", "1"), ("Mul", "2", 5.0))
    assert (stretched.task, stretched.has_target_units) == ("regression", True)
    assert_close(outputs_of(stretched, ROWS), 5 * expit(HIDDEN))
    assert graph_model(FIRST, ("Softmax", "1"), ("Log", "2")).output == "softmax"


@pytest.mark.parametrize(
    ("operations", "cause"),
    [
        ([("Softmax", "1"), ("Slice", "2", [0, 1], [-1, 1])], "neither those nor logits"),
        ([("Sigmoid", "1"), ("Greater", "2", 0.3)], "threshold"),
        ([("Relu", "1", {"ceiling": 3.0})], "ceiling=3.0"),
        ([("Cast", "1", {"DstT": "DT_HALF"})], "rounds the values to float16"),
        ([("Transpose", "1", [1, 0]), ("Softmax", "2")], "each row"),
        ([("Mul", "1", [[1.0], [2.0]])], "each row"),
        ([("Reshape", "1", [-1, 2]), ("MatMul", "2", np.eye(2))], "2 parts of each row"),
        ([("MatMul", "1", "x", {"transpose_b": True})], "should take stored ones"),
        ([("GatherV2", W2, "1", 0)], "embedding"),
        ([("RandomUniform", "1")], "RandomUniform"),
        ([("AddV2", "1", "3"), ("Relu", "2"), ("Tanh", "3")], "its own result"),
        ([("Fill", [1 << 20, 1 << 20], 1.0), ("Mul", "1", "2")], "past the limit"),
    ],
)
def test_a_graph_model_is_understood_in_full_or_refused(operations, cause):
    with pytest.raises(FileError, match=cause):
        graph_model(FIRST, *operations)


def test_a_vast_batch_size_is_refused_before_it_takes_memory():
    with pytest.raises(FileError, match="past the limit"):
        graph_model(FIRST, shape=(10**11, 4))

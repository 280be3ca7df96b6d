"""PyTorch's operations and exported programs, against what PyTorch gave (see make_pytorch_fixtures.py)."""

import json
import zipfile

import numpy as np
import pytest
from helpers import FIXTURES
from test_pytorch import load, module, own, stack

import mlp_eval
from mlp_eval.graph.executor import run
from mlp_eval.graph.steps import Graph, needed_steps
from mlp_eval.weights.pytorch import layers
from mlp_eval.weights.pytorch.functions import call
from mlp_eval.weights.pytorch.outputs import chosen_model
from mlp_eval.weights.pytorch.tracing import ROWS, Trace, Traced
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed, Unknown

FOLDER = FIXTURES / "pytorch"
ORACLE = json.loads((FOLDER / "oracle.json").read_text())
FEATURES = np.array(ORACLE["rows"])
WEIGHTS = np.arange(16.0).reshape(4, 4) / 8 - 1
ALL = slice(None)


def do(name, *arguments, **keywords):
    return call(name, arguments, keywords)


def fed(*shape):
    return Trace().input(shape or (4,))


def hidden():
    return do("linear", fed(), WEIGHTS)


def computed(tensor):
    if not isinstance(tensor, Traced):
        return tensor
    steps = needed_steps(tensor.trace.builder.steps, tensor.value)
    return run(Graph(4, steps), FEATURES).reshape(-1, *tensor.row)


@pytest.mark.parametrize(("name", "arguments", "keywords", "expected"), ORACLE["calls"])
def test_each_operation_computes_what_pytorch_does(name, arguments, keywords, expected):
    x = fed()
    tensors = {"X": x, "Y": do("sin", x), **{k: np.array(v, "f4") for k, v in ORACLE["constants"].items()}}

    def given(argument):
        return list(map(given, argument)) if isinstance(argument, list) else tensors.get(argument, argument)

    result = computed(call(name, given(arguments), keywords))
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ORACLE["loads"])
def test_pytorchs_output_directly_and_converted(name):
    case = ORACLE["loads"][name]
    model = mlp_eval.load_model(FOLDER / name, scale="none", **case["options"])
    mlp_eval.save_model(model, "net.json")
    direct, converted = (
        mlp_eval.predict(each, FEATURES) for each in (model, mlp_eval.load_model("net.json"))
    )
    np.testing.assert_allclose(direct.probabilities, case["probabilities"], atol=3e-6)
    np.testing.assert_array_equal(direct.probabilities, converted.probabilities)


@pytest.mark.parametrize("name", ORACLE["refused"])
def test_a_program_whose_answer_depends_on_chance_or_on_other_rows_is_refused(cli, name):
    cli("convert-weights", FOLDER / name).fails(1, ORACLE["refused"][name])


def test_two_heads_are_asked_about(cli):
    cli("convert-weights", FOLDER / "two_heads.pt2").fails(2, "--part", "kind, size")
    cli("convert-weights --part colour", FOLDER / "two_heads.pt2").fails(2, "colour", "kind, size")


def test_an_archive_of_compiled_code_is_not_called_damaged(cli):
    with zipfile.ZipFile("net.pt2", "w") as archive:
        archive.writestr("net/archive_format", "pt2")
    cli("convert-weights net.pt2").fails(1, "compiled code")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("dropout", (), "at random"),
        ("dropout", (Unknown("is open"),), "at random"),
        ("softmax", (0,), "mixes the rows"),
        ("mean", (), "mixes the rows"),
        ("flatten", (), "mixes the rows"),
        ("view", (-1, 2), "each row whole"),
        ("getitem", (0,), "among the rows"),
        ("transpose", (0, 1), "axes"),
        ("batch_norm", (np.zeros(4), np.ones(4), None, None, True), "training mode"),
        ("to", ("torch.int64",), "rounds"),
        ("native.to", (5, False, False), "rounds"),
        ("argmax", (1,), "picks"),
        ("min", (1,), "largest"),
        ("mul", (ROWS,), "size of the batch"),
        ("mul", (np.ones((3, 4)),), "shapes"),
        ("leaky_relu", (Unknown("is open"),), "is open"),
        ("relu", (True, "surplus"), "not understood"),
    ],
)
def test_what_cannot_be_followed_says_why(name, arguments, cause):
    with pytest.raises(Unfollowed, match=cause):
        do(name, hidden(), *arguments)


@pytest.mark.parametrize("sizes", [(ROWS, -1), (-1, 4), (-1, Unknown("is open")), (64, -1)])
def test_a_view_keeps_each_row_whole(sizes):
    assert do("view", fed(1, 2, 2), *sizes).shape == (ROWS, 4)


def test_work_along_the_input_before_it_is_flattened_is_ambiguous():
    with pytest.raises(Unfollowed, match="not recorded"):
        do("flatten", do("normalize", fed()), 1)
    assert do("flatten", do("normalize", do("flatten", fed(), 1)), 1).shape == (ROWS, 4)


def test_a_layer_on_a_part_of_each_row_does_not_fit():
    with pytest.raises(Misfit):
        do("linear", fed(4, 4), WEIGHTS)


def test_a_change_in_place_reaches_views_but_not_copies():
    x = hidden()
    view, copy, product = do("view", x, -1, 2, 2), do("clone", x), do("mul", x, 1)
    do("relu", do("dropout", x, training=False), inplace=True)
    np.testing.assert_allclose(computed(view).reshape(-1, 4), np.maximum(FEATURES @ WEIGHTS.T, 0))
    for unchanged in copy, product:
        np.testing.assert_allclose(computed(unchanged), FEATURES @ WEIGHTS.T)


def test_a_change_through_a_slice_stops_the_run_only_if_the_whole_is_used():
    x = hidden()
    part = do("tanh_", do("getitem", x, (ALL, slice(2))))
    np.testing.assert_allclose(computed(part), np.tanh(FEATURES @ WEIGHTS.T)[:, :2])
    with pytest.raises(Unfollowed, match="in place"):
        do("relu", x)


def test_a_constant_is_neither_changed_nor_made_huge():
    with pytest.raises(Unfollowed, match="in place"):
        do("mul_", WEIGHTS, 2)
    with pytest.raises(Unfollowed, match="more than"):
        do("mul", do("ones", 100_000, 1), do("ones", 100_000))


def test_hidden_values_do_not_stand_in_for_an_answer_that_was_not_followed():
    x = hidden()
    do("linear", x, WEIGHTS)
    with pytest.raises(Unfollowed, match="is open"):
        chosen_model(x.trace, {"0": x, "1": Unknown("is open")}, None)


@pytest.mark.parametrize(
    ("kind", "arguments", "keywords", "shapes"),
    [
        ("Linear", (4, 3), {"bias": False}, {"weight": (3, 4)}),
        ("BatchNorm1d", (4,), {"affine": False}, {"running_mean": (4,), "running_var": (4,)}),
        ("LayerNorm", (4,), {}, {"weight": (4,), "bias": (4,)}),
        ("PReLU", (), {}, {"weight": (1,)}),
        ("Dropout", (Unknown("is open"),), {}, {}),
    ],
)
def test_a_constructor_tells_which_tensors_are_saved(kind, arguments, keywords, shapes):
    assert layers.saved_shapes(kind, layers.settings(kind, arguments, keywords)) == shapes


@pytest.mark.parametrize(
    "root",
    [
        own(more={"norm": module("LayerNorm", normalized_shape=(5,))}),
        own(temperature=2.0),
        stack(module("nets.Block")),
    ],
)
def test_a_refusal_for_want_of_code_names_the_option(root):
    with pytest.raises(mlp_eval.FileError, match="--code"):
        load(root, activation="tanh")

"""Functional models that Keras wrote (see make_keras_graph_fixtures.py), and small ones in its layout."""

import gzip
import io
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import FIXTURES, logits, probabilities
from test_keras import (
    FIRST,
    LAYERS,
    ROWS,
    SECOND,
    dense_groups,
    layer,
    predicted,
    refusal,
    write_named,
    write_numbered,
    write_zip,
)

import mlp_eval
from mlp_eval.graph.executor import run

FOLDER = FIXTURES / "keras_graphs"
ORACLE = json.loads((FOLDER / "oracle.json").read_text())
WITH_TWO_OUTPUTS = [name for name in ORACLE["outputs"] if "outputs" in name]
EVERYTHING = {"class_name": "__slice__", "config": {"start": None, "stop": None, "step": None}}


def unpacked(name):
    Path(name).write_bytes(gzip.decompress((FOLDER / f"{name}.gz").read_bytes()))
    return name


def tensor(name, call=0):
    return {"class_name": "__keras_tensor__", "config": {"keras_history": [name, call, 0]}}


def called(kind, name, *arguments, **settings):
    return layer(kind, **settings) | {"name": name, "inbound_nodes": [{"args": arguments, "kwargs": {}}]}


def graph(entries, outputs, inputs=("x",)):
    sources = [layer("InputLayer", name=name, batch_shape=[None, 4]) for name in inputs]
    settings = {"layers": [*sources, *entries], "output_layers": [[name, 0, 0] for name in outputs]}
    settings["input_layers"] = [[name, 0, 0] for name in inputs]
    return {"class_name": "Functional", "config": settings}


def functional(*extra, outputs=("z",), inputs=("x",), loss=None):
    """The input x, the hidden layer h and the logits z, and then the extra calls."""
    entries = [
        called("Dense", "h", tensor("x"), activation="tanh"),
        called("Dense", "z", tensor("h")),
        *extra,
    ]
    config = graph(entries, outputs, inputs) | {"compile_config": {"loss": loss}}
    return write_zip(config, write_numbered(io.BytesIO(), dense_groups()).getvalue())


@pytest.mark.parametrize("name", sorted(ORACLE["outputs"].keys() - WITH_TWO_OUTPUTS))
def test_the_output_is_that_of_keras_directly_and_converted(name):
    rows = np.array(ORACLE["rows"])
    found = predicted(unpacked(name), rows)
    np.testing.assert_allclose(found, ORACLE["outputs"][name][""], atol=3e-6)
    mlp_eval.save_model(mlp_eval.load_model(name), "net.json")
    np.testing.assert_array_equal(predicted("net.json", rows), found)


@pytest.mark.parametrize("name", WITH_TWO_OUTPUTS)
def test_one_of_several_outputs_is_picked_with_its_own_loss(name):
    rows, expected = np.array(ORACLE["rows"]), ORACLE["outputs"][name]
    with pytest.raises(mlp_eval.MissingFacts, match=r"(?s)--part.*kind, price"):
        mlp_eval.load_model(unpacked(name))
    with pytest.raises(mlp_eval.UsageError, match="kind, price"):
        mlp_eval.load_model(name, part="other")
    np.testing.assert_allclose(predicted(name, rows, part="kind"), expected["kind"], atol=1e-6)
    model = mlp_eval.load_model(name, part="price")
    assert (model.task, model.facts["part"].value) == ("regression", "price")
    np.testing.assert_allclose(run(model.graph, rows), expected["price"], atol=1e-6)


def test_a_list_of_losses_goes_by_the_outputs_places():
    path = functional(outputs=("h", "z"), loss=["mse", "my_loss"])
    assert mlp_eval.load_model(path, part="h").task == "least-squares"
    assert "my_loss" in mlp_eval.load_model(path, part="z").question("output-activation").hint


def test_forms_of_one_answer_need_no_choice():
    forms = [called("Softmax", "p", tensor("z")), called("Argmax", "label", tensor("p"), axis=-1)]
    path = functional(*forms, outputs=("label", "z", "p"))
    np.testing.assert_allclose(predicted(path), probabilities(LAYERS, ROWS), atol=1e-6)
    assert mlp_eval.load_model(path).output == "softmax"
    assert "argmax" in refusal(path, part="label")
    with pytest.raises(mlp_eval.MissingFacts, match="--part"):
        mlp_eval.load_model(functional(forms[0], called("Sigmoid", "q", tensor("z")), outputs="pq"))


def test_a_last_hard_sigmoid_gives_probabilities():
    config = graph([called("Dense", "z", tensor("x"), activation="hard_sigmoid")], "z")
    with h5py.File(write_named({"z": FIRST["dense"]}, config), "r+") as file:
        file.attrs["keras_version"] = "2.15.0"
    expected = np.clip(0.2 * logits(LAYERS[:1], ROWS) + 0.5, 0, 1)
    np.testing.assert_allclose(predicted("net.h5"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (called("GetItem", "y", tensor("z"), 0), "part of the batch"),
        (called("GetItem", "y", tensor("z"), [EVERYTHING, [0, 1]]), "index other than"),
        (called("GetItem", "y", tensor("z"), [EVERYTHING, 3]), "does not fit"),
        (called("Mean", "y", tensor("z"), axis=None), "not within one sample"),
        (called("Concatenate", "y", [tensor("z"), tensor("z")], axis=0), "not within one sample"),
        (called("Reshape", "y", tensor("z"), newshape=[-1, 1]), "does not fit"),
        (called("Reshape", "y", tensor("z"), newshape=[1, -1]), "reshapes the batch"),
        (called("Multiply", "y", tensor("z"), [[1], [2]]), "across the batch"),
        (called("Add", "y", tensor("z"), tensor("h")), "does not fit"),
        (called("Add", "y", tensor("z"), tensor("y")), "in a circle"),
        (called("Add", "y", tensor("z"), tensor("other")), "reads other"),
        (called("Add", "y", tensor("z"), tensor("h", call=1)), "not called as often"),
        (called("Average", "y", tensor("z")), "arguments that are not understood"),
        (called("Clip", "y", tensor("z"), x_min=tensor("z"), x_max=1), "only constant numbers"),
        (called("Cast", "y", tensor("z"), dtype="int32"), "int32"),
        (called("Mish", "y", tensor("z"), trainable=True), "code is not in the file"),
        (called("Dot", "y", [tensor("z"), tensor("z")]), "(Dot)"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(entry, cause):
    assert cause in refusal(functional(entry, outputs="y"))


def test_a_column_without_its_axis_is_not_set_against_the_batch():
    column = called("GetItem", "c", tensor("z"), [EVERYTHING, 0])
    assert "across the batch" in refusal(
        functional(column, called("Add", "y", tensor("z"), tensor("c")), outputs="y")
    )


def test_clipped_probabilities_are_not_taken_for_logits():
    ending = called("Softmax", "p", tensor("z")), called("Clip", "y", tensor("p"), x_min=0.1, x_max=1)
    assert "reworks the probabilities of a softmax" in refusal(functional(*ending, outputs="y"))


def test_several_inputs_are_refused_by_name():
    assert "several inputs, x, wide" in refusal(functional(inputs=("x", "wide")))


def test_nested_calls_that_double_at_each_level_are_refused():
    inner = layer("Identity")
    for _ in range(30):
        calls = [{"args": [tensor(name)], "kwargs": {}} for name in ("x", "twice")]
        inner = graph([inner | {"name": "twice", "inbound_nodes": calls}], [])
        inner["config"]["output_layers"] = [
            ["twice", 1 + ("layers" in inner["config"]["layers"][1]["config"]), 0]
        ]
    assert "past the limit" in refusal(write_zip(inner, write_numbered(io.BytesIO(), {}).getvalue()))


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("p_re_lu", ["alpha"]),
        ("layer_normalization", ["gamma", "beta"]),
        ("layer_normalization", []),
        ("unit_normalization", []),
        ("add", []),
        ("concatenate", []),
    ],
)
def test_weights_alone_cannot_show_a_graph(name, roles):
    arrays = {f"{name}/{role}:0": np.ones(4) for role in roles}
    numbered = write_numbered("net.weights.h5", dense_groups() | {f"layers/{name}": arrays.values()})
    for path in numbered, write_named(FIRST | {name: arrays} | SECOND):
        assert "needs the config" in refusal(path, activation="tanh")

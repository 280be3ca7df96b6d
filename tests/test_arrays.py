"""idx, npy, npz and pickled data, and the forms that labels take."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IDX_CODES,
    idx_bytes,
    logits,
    passthrough,
    peak_megabytes,
    random_layers,
    saved_model,
    write_csv,
)
from sklearn.metrics import confusion_matrix

import mlp_eval

LAYERS = random_layers(64, 6, 4)
IMAGES = np.random.default_rng(0).integers(0, 128, (50, 8, 8)).astype(np.uint8)
LABELS = np.random.default_rng(1).integers(0, 4, 50).astype(np.uint8)
EXPECTED = confusion_matrix(LABELS, logits(LAYERS, IMAGES / 127.5 - 1).argmax(axis=1)).tolist()


@pytest.fixture
def run(cli):
    saved_model(LAYERS, scale="symmetric")
    return lambda *options: cli("evaluate --weights net.json --format json --batch-size 7 --data", *options)


def write_idx(name, values, packed=False):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes((gzip.compress if packed else bytes)(idx_bytes(values)))


@pytest.mark.parametrize("dtype", IDX_CODES)
def test_idx_of_any_type(run, dtype):
    write_idx("images", IMAGES.astype(dtype), packed=True)
    write_idx("labels.gz", LABELS.astype(dtype))
    assert run("images --labels labels.gz").json["confusion_matrix"] == EXPECTED


def test_an_idx_folder(run):
    write_idx("set/t10k-images.idx3-ubyte", IMAGES)
    write_idx("set/t10k-images-idx3-ubyte.gz", IMAGES, packed=True)
    write_idx("set/t10k-labels.idx1-ubyte", LABELS)
    write_idx("set/train-images", IMAGES[:9])
    write_idx("set/train-labels", LABELS[:9])
    Path("set/README").write_text("notes")
    assert run("set").json["confusion_matrix"] == EXPECTED
    assert run("set --split train").json["samples"] == 9
    assert run("set --limit 11").json["samples"] == 11


def test_emnist_is_never_fixed_silently(run):
    write_idx("images", IMAGES.transpose(0, 2, 1))
    write_idx("labels", LABELS + 1)
    run("images --labels labels").fails(1, "--label-offset 1")
    assert run("images --labels labels --label-offset 1").json["confusion_matrix"] != EXPECTED
    assert (
        run("images --labels labels --label-offset 1 --transpose-images").json["confusion_matrix"] == EXPECTED
    )


def test_containers(run):
    splits = {"x_train": IMAGES[:5], "y_train": LABELS[:5], "x_test": IMAGES, "y_test": LABELS}
    np.savez_compressed("keras.npz", **splits)
    np.savez("positions.npz", LABELS, np.asfortranarray(IMAGES))
    book = dict(zip(["train_img", "train_label", "test_img", "test_label"], splits.values(), strict=True))
    Path("mnist.pkl").write_bytes(pickle.dumps(book))
    Path("nielsen.pkl.gz").write_bytes(
        gzip.compress(pickle.dumps([(IMAGES[:5], LABELS[:5])] * 2 + [(IMAGES / 255, LABELS)]))
    )
    np.savez(
        "validation.npz",
        x_train=IMAGES[:5],
        y_train=LABELS[:5],
        x_val=IMAGES,
        y_val=LABELS,
        y_pred=LABELS * 0,
    )
    Path("cifar.pkl").write_bytes(pickle.dumps({"data": IMAGES, "labels": LABELS.tolist()}))
    Path("four.pkl").write_bytes(pickle.dumps(tuple(splits.values())))
    run("four.pkl").fails(1, "2 of its arrays could be the features")
    np.save("c.npy", IMAGES)
    np.save("fortran.npy", np.asfortranarray(IMAGES.astype(float)))
    np.save("labels.npy", LABELS)
    write_csv("labels.csv", [["id", "label"], *enumerate(LABELS)])
    write_csv("labels.txt", LABELS[:, None])
    write_csv("features.csv", IMAGES.reshape(50, -1))
    sources = [
        "validation.npz",
        "cifar.pkl",
        "keras.npz",
        "positions.npz",
        "mnist.pkl",
        "nielsen.pkl.gz",
        "c.npy --labels labels.txt",
    ]
    for source in *sources, "fortran.npy --labels labels.csv", "features.csv --labels labels.npy":
        assert run(source).json["confusion_matrix"] == EXPECTED, source


@pytest.mark.parametrize(
    ("images", "labels", "phrases"),
    [
        (idx_bytes(LABELS), idx_bytes(IMAGES), ["swapped"]),
        (idx_bytes(IMAGES), idx_bytes(LABELS[:49]), ["50", "49"]),
        (idx_bytes(IMAGES[:, :7]), idx_bytes(LABELS), ["56", "64"]),
        (idx_bytes(IMAGES[:0]), idx_bytes(LABELS[:0]), ["0 rows"]),
        (idx_bytes(IMAGES)[:-70], idx_bytes(LABELS), ["48 of the 50"]),
        (idx_bytes(IMAGES) + b"x", idx_bytes(LABELS), ["goes on"]),
        (gzip.compress(idx_bytes(IMAGES))[:-8] + bytes(8), idx_bytes(LABELS), ["damaged"]),
        (idx_bytes(IMAGES), idx_bytes(LABELS + 0.5), ["row 0", "whole number"]),
        (
            idx_bytes(np.where(np.arange(50)[:, None, None] == 33, np.nan, IMAGES)),
            idx_bytes(LABELS),
            ["row 33", "nan"],
        ),
    ],
    ids=range(9),
)
def test_faults(run, images, labels, phrases):
    Path("images").write_bytes(images)
    Path("labels").write_bytes(labels)
    run("images --labels labels").fails(1, *phrases)


@pytest.mark.parametrize(
    "labels",
    [
        [2, 0, 2],
        [[2], [0], [2]],
        [2.0, 0.0, 2.0],
        np.eye(3)[[2, 0, 2]],
        ["c", "a", "c"],
        [" C", "A", "c"],
        ["2", "0", "2.0"],
        [b"c", b"a", b"c"],
    ],
)
def test_labels_in_any_form(labels):
    result = mlp_eval.evaluate(passthrough(3, class_names="a,b,c"), (np.eye(3)[[2, 0, 1]], labels))
    assert result.confusion_matrix.tolist() == [[1, 0, 0], [0, 0, 0], [0, 1, 1]]


def test_numbers_that_name_classes_are_matched_by_name():
    assert mlp_eval.evaluate(passthrough(3, class_names="2,1,0"), (np.eye(3), [2, 1, 0])).correct == 3
    assert mlp_eval.evaluate(passthrough(2, class_names="-1,1"), (np.eye(2), [-1, 1])).correct == 2


def test_labels_that_need_an_option():
    with pytest.raises(mlp_eval.UsageError, match="--class-names"):
        mlp_eval.evaluate(passthrough(2), (np.eye(2), ["cat", "dog"]))
    with pytest.raises(mlp_eval.UsageError, match="--multilabel"):
        mlp_eval.evaluate(passthrough(2), (np.eye(2), [[1, 1], [0, 1]]))


def test_small_label_types_do_not_overflow():
    labels = np.arange(47, dtype=np.uint8)
    np.testing.assert_array_equal(
        mlp_eval.evaluate(passthrough(47), (np.eye(47), labels)).confusion_matrix, np.eye(47)
    )


def test_a_dataframes_columns_are_matched_by_name():
    model = passthrough(2)._replace(feature_names=("a", "b"))
    assert mlp_eval.predict(model, pd.DataFrame({"b": [5.0], "note": ["x"], "a": [1.0]})).names == ["1"]
    assert mlp_eval.predict(model, pd.Series({"b": 5.0, "a": 1.0})).names == ["1"]
    with pytest.raises(mlp_eval.FileError, match=r"row 1 \(from 0\), column a is empty"):
        mlp_eval.predict(model, pd.DataFrame({"a": [1, pd.NA], "b": [1, 2]}))


@pytest.mark.parametrize("kind", ["idx", "npy", "csv"])
def test_memory_does_not_grow_with_the_rows(kind):
    saved_model(random_layers(784, 4, 10), scale="unit")
    peaks = []
    for rows in 60_000, 180_000:
        images = np.full((rows, 784), 7, np.uint8)
        np.save("labels.npy", images[:, 0])
        with open("data", "wb") as file:
            if kind == "npy":
                np.save(file, images)
            else:
                file.write(idx_bytes(images) if kind == "idx" else (b"7," * 783 + b"7\n") * rows)
        code, _, peak = peak_megabytes("evaluate", "--weights=net.json", "--data=data", "--labels=labels.npy")
        assert code == 0
        peaks.append(peak)
    Path("data").unlink()
    assert peaks[1] - peaks[0] < 45  # the extra rows alone are 94 MB

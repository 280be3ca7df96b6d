"""`--split validation` and `--split all`, for each source that comes in splits."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import idx_bytes, random_layers, saved_model
from PIL import Image

import mlp_eval
from mlp_eval.data.source import Labels, Numbers

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 8, 8), "u1")
CLASSES = np.repeat([0, 1, 2, 0, 1, 0, 2], [2, 2, 1, 2, 1, 2, 2]).astype("u1")
PARTS = {"train": slice(0, 5), "val": slice(5, 8), "test": slice(8, 12)}


def npz(features="x_{}", labels="y_{}", spelling=str):
    arrays = {}
    for split, rows in reversed(PARTS.items()):
        arrays |= {
            features.format(spelling(split)): IMAGES[rows],
            labels.format(spelling(split)): CLASSES[rows],
        }
    np.savez("data.npz", **arrays, values=np.arange(3))
    return "data.npz"


def pairs():
    Path("data").write_bytes(pickle.dumps([(IMAGES[rows], CLASSES[rows]) for rows in PARTS.values()]))
    return "data"


def idx_folder():
    Path("data").mkdir()
    for split, rows in zip(("train", "dev", "t10k"), PARTS.values(), strict=True):
        Path(f"data/{split}-images-idx3-ubyte").write_bytes(idx_bytes(IMAGES[rows]))
        Path(f"data/{split}-labels-idx1-ubyte").write_bytes(idx_bytes(CLASSES[rows]))
    return "data"


def image_folder():
    for split, rows in zip(("Training", "valid", "test"), PARTS.values(), strict=True):
        for row in range(rows.start, rows.stop):
            Path(f"data/{split}/{CLASSES[row]}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(IMAGES[row]).save(f"data/{split}/{CLASSES[row]}/{row:02}.png")
    return "data"


SOURCES = {
    "npz": npz,
    "camel case": lambda: npz("X{}", "y{}", str.title),
    "suffixes": lambda: npz("{}X", "{}Y"),
    "run together": lambda: npz("x{}", "y{}"),
    "pickle": pairs,
    "idx": idx_folder,
    "images": image_folder,
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_split_has_its_rows_in_order(source):
    model, path = saved_model(random_layers(64, 3), scale="unit"), SOURCES[source]()
    options = {"prepare": "resize"} if source == "images" else {}
    for split, rows in ("validation", PARTS["val"]), ("all", slice(None)), (None, PARTS["test"]):
        data = mlp_eval.load_data(path, split=split, **options)
        expected = mlp_eval.predict(model, IMAGES[rows]).probabilities
        np.testing.assert_allclose(
            mlp_eval.predict(model, data, batch_size=2).probabilities, expected, atol=1e-6
        )
        assert mlp_eval.evaluate(model, data).correct == (expected.argmax(axis=1) == CLASSES[rows]).sum()
        assert data.open().source.split == (split or "test")


def test_all_leaves_out_no_array_that_could_be_a_split():
    x, y = IMAGES[:4], CLASSES[:4]
    for arrays, cause in (
        ({"x": x, "y": y, "x_test": x, "y_test": y}, "cannot place x, y"),
        ({"x_train": x, "y_train": y, "x_test": x}, "cannot place y_train"),
        ({"x_train": x, "y_train": y[:3], "x_test": x[:3], "y_test": y}, "differ in length"),
    ):
        np.savez("data.npz", **arrays)
        with pytest.raises(mlp_eval.MlpEvalError, match=cause):
            mlp_eval.load_data("data.npz", split="all").open()


def test_data_without_splits_are_left_whole():
    np.savez("data.npz", x=IMAGES, y=CLASSES)
    for options in {"split": "all"}, {"split": "train", "test_size": 0.5, "seed": 0}:
        assert mlp_eval.load_data("data.npz", **options).open().source.split is None
    with pytest.raises(mlp_eval.UsageError, match="--split validation is not in the data"):
        mlp_eval.load_data("data.npz", split="validation").open()


def test_a_named_dataset_has_all_but_no_validation(cli, fashion):
    cli("evaluate --split validation").fails(2, "mnist has no validation split")
    cache, requests = mlp_eval.Cache(mirror=fashion), [Numbers((0,)), Labels((1,))]
    whole, test = (mlp_eval.load_data("fashion-mnist", split=each, cache=cache) for each in ("all", "test"))
    *_, last = whole.open().blocks(requests, 10_000)
    (expected,) = test.open().blocks(requests, 10_000)
    assert last.rows == range(60_000, 70_000)
    for request in requests:
        np.testing.assert_array_equal(last.values[request], expected.values[request])

"""Pixels mapped to a range, unit lengths, their place in the ranking, and sigmoid outputs in predictions."""

import json
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import fitted, logits, probabilities, random_layers, saved_model, write_csv, write_json
from PIL import Image
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss

import mlp_eval
from mlp_eval.errors import MissingFacts, UsageError
from mlp_eval.scaling import scale_question


def keras_normalize(x):
    lengths = np.linalg.norm(x, 2, axis=1)
    return x / np.expand_dims(np.where(lengths == 0, 1, lengths), 1)


RECIPES = {
    "0.01..1": lambda x: x / 255 * 0.99 + 0.01,
    "-1..1": lambda x: x / 127.5 - 1,
    "-.5..-.25": lambda x: x / 255 / 4 - 0.5,
    "l2": lambda x: keras_normalize(x.reshape(len(x), -1)),
    "l2-columns": keras_normalize,
}


def pictures(*shape, rows=30):
    """With a dark border, and so with columns of no length."""
    images = np.zeros((rows, *shape), np.uint8)
    images[:, 1:-1, 1:-1] = np.random.default_rng(0).integers(0, 256, images[:, 1:-1, 1:-1].shape)
    return images


def with_facts(**facts):
    document = json.loads(Path("net.json").read_text())
    document["mlp_eval"] |= facts
    return write_json("net.json", document)


def first_suggestions(model, data):
    with pytest.raises(MissingFacts) as missing:
        mlp_eval.evaluate(model, data)
    return [candidate.answers["scale"] for candidate in missing.value.candidates]


@pytest.mark.parametrize("shape", [(8, 8), (6, 12), (5, 7, 3)])
@pytest.mark.parametrize("scale", RECIPES)
@pytest.mark.parametrize(("dtype", "error"), [("f4", 2e-6), ("f8", 1e-12)])
def test_each_scaling_follows_its_recipe_in_both_ranges_and_through_json(scale, shape, dtype, error):
    images, layers = pictures(*shape), random_layers(np.prod(shape), 5, 3, dtype=dtype)
    images[3] = 0
    stored = saved_model(layers, scale=scale)
    direct = mlp_eval.load_model("layers.npz", activation="tanh", scale=scale)
    for data in images, images / 255:
        found = mlp_eval.predict(direct, data).probabilities
        np.testing.assert_allclose(found, probabilities(layers, RECIPES[scale](images)), atol=error)
        np.testing.assert_array_equal(mlp_eval.predict(stored, data).probabilities, found)


@pytest.mark.parametrize("scale", RECIPES)
def test_commands_take_them_with_image_files(cli, scale):
    images, layers = pictures(8, 8, rows=6), random_layers(64, 5, 3)
    expected = probabilities(layers, RECIPES[scale](images))
    for at, (image, label) in enumerate(zip(images, expected.argmax(axis=1), strict=True)):
        Path(f"set/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"set/{label}/{at}.png")
    saved_model(layers)
    first = f"set/{expected[0].argmax()}/0.png"
    (row,) = cli("predict --weights net.json --format json --scale", scale, first).json
    np.testing.assert_allclose(row["probabilities"], expected[0], atol=2e-6)
    assert cli("evaluate --weights net.json --data set --format json --scale", scale).json["correct"] == 6
    saved_model(layers, "other.json", scale="unit")
    both = cli("compare net.json other.json --data set --format json --scale", scale).json
    assert (both["a"]["correct"], both["b"]["model"]["scale"]["value"]) == (6, "unit")


@pytest.mark.parametrize(
    "scale", ["1..0", "1..1", "0...1", "0..", "0..1..2", "0..inf", "nan..1", "0..1e-320"]
)
def test_a_range_that_is_none_is_refused(scale):
    with pytest.raises(UsageError, match="--scale"):
        saved_model(random_layers(4, 3, 2), scale=scale)


def test_a_range_is_not_taken_for_a_min_max_scaler():
    model = saved_model(random_layers(3, 4, 2), scale="0..1")
    with pytest.raises(MissingFacts, match="minmax"):
        mlp_eval.predict(model, np.array([[35, 71.5, 1], [61, 88.2, 0]]))


def test_columns_need_the_shape_of_the_image(cli):
    images, layers = pictures(6, 12), random_layers(72, 5, 3)
    saved_model(layers, scale="l2-columns")
    write_csv("flat.csv", images.reshape(-1, 72))
    command = "predict flat.csv --weights net.json --format json"
    cli(command).fails(2, "--image-shape")
    cli(command, "--image-shape 3,4,6").fails(2, "H,W or H,W,3")
    expected = probabilities(layers, keras_normalize(images))
    found = cli(command, "--image-shape 6,12").json
    np.testing.assert_allclose([row["probabilities"] for row in found], expected, atol=2e-6)
    with_facts(input_shape=[6, 12, 1])
    assert cli(command).json == found
    np.save("other.npy", images.reshape(-1, 8, 9))
    cli("predict other.npy --weights net.json").fails(2, "--image-shape")


def test_columns_are_those_of_the_image_once_it_is_transposed(cli):
    images, layers = pictures(8, 8), random_layers(64, 5, 3)
    saved_model(layers, scale="l2-columns")
    np.save("flat.npy", images.swapaxes(1, 2).reshape(-1, 64))
    outcome = cli("predict flat.npy --weights net.json --transpose-images --format json")
    found = [row["probabilities"] for row in outcome.json]
    np.testing.assert_allclose(found, probabilities(layers, keras_normalize(images)), atol=2e-6)
    assert "image shape 8,8" in " ".join(outcome.err.split())


def test_a_length_that_overflows_is_an_error():
    with pytest.raises(mlp_eval.FileError, match="overflows on row 1"):
        mlp_eval.predict(saved_model(random_layers(2, 3, 2), scale="l2"), np.array([[1, 2], [1e200, 1]]))


def test_a_unit_length_is_stored_apart_from_the_scale_and_options_overrule_it(cli):
    images, layers = pictures(8, 8), random_layers(64, 5, 3)
    saved_model(layers, scale="l2")
    facts = json.loads(Path("net.json").read_text())["mlp_eval"]
    assert (facts["format"], facts["unit_length"], "scale" in facts) == (2, "l2", False)
    found = mlp_eval.predict(mlp_eval.load_model("net.json", scale="unit"), images).probabilities
    np.testing.assert_allclose(found, probabilities(layers, images / 255), atol=2e-6)
    cli("convert-weights -o out.json", with_facts(unit_length="l1")).fails(1, "unit_length")


def trained_on(recipe):
    """A linear model of faint stripes, whose brightness varies and tells nothing."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 4, 2000)
    is_stripe = np.arange(8)[:, None] % 4 < labels[:, None, None]
    images = (random.uniform(0, 1, (2000, 8, 8)) + 0.3 * is_stripe) * random.uniform(30, 190, (2000, 1, 1))
    images = images.astype(np.uint8)
    linear = fitted(LogisticRegression(C=100), recipe(images).reshape(2000, -1), labels)
    return saved_model([(linear.coef_.T, linear.intercept_)]), (images, labels)


@pytest.mark.parametrize("scale", ["l2", "l2-columns"])
def test_the_ranking_finds_a_unit_length(scale):
    assert first_suggestions(*trained_on(RECIPES[scale]))[0] == scale


def test_a_near_twin_does_not_lead_by_a_hair():
    assert first_suggestions(*trained_on(RECIPES["0.01..1"]))[:2] == ["unit", "0.01..1"]


def test_hinted_scalings_are_tried_once_each():
    model, data = trained_on(lambda x: (x / 255 - 0.8) / 0.1)
    hint = scale_question("in its code")._replace(likely=("0.5,0.5", "0.8,0.1", "1,2,3"))
    found = first_suggestions(model.asking(hint), data)
    assert found[0] == "0.8,0.1"
    assert not {"symmetric", "1,2,3", "minmax"} & set(found)


def test_predictions_show_each_sigmoid_and_the_log_loss_their_shares(cli):
    layers, features = random_layers(4, 5, 3), np.random.default_rng(0).normal(size=(9, 4))
    model, labels = saved_model(layers, scale="none", output_activation="sigmoid"), np.arange(9) % 3
    sigmoids = expit(logits(layers, features))
    np.save("rows.npy", features)
    np.testing.assert_allclose(mlp_eval.predict(model, features).probabilities, sigmoids, atol=1e-6)
    command = "predict rows.npy --weights net.json --format"
    np.testing.assert_allclose(
        [row["probabilities"] for row in cli(command, "json").json], sigmoids, atol=1e-6
    )
    cells = [line.split(",")[2:] for line in cli(command, "csv").out.splitlines()[1:]]
    np.testing.assert_allclose(np.array(cells, float), sigmoids, atol=1e-6)
    assert f"({sigmoids[0].argmax()}: {sigmoids[0].max():.4f}," in cli(command, "text").out
    shares = sigmoids / sigmoids.sum(axis=1, keepdims=True)
    assert mlp_eval.evaluate(model, (features, labels)).log_loss == pytest.approx(log_loss(labels, shares))


def test_one_against_the_rest_keeps_the_probabilities_of_scikit_learn():
    features = np.random.default_rng(0).normal(size=(30, 4))
    estimator = fitted(SGDClassifier("log_loss", alpha=1, random_state=0), features, np.arange(30) % 3)
    joblib.dump(estimator, "linear.joblib")
    model = mlp_eval.load_model("linear.joblib", scale="none")
    mlp_eval.save_model(model, "linear.json")
    for each in model, mlp_eval.load_model("linear.json"):
        found = mlp_eval.predict(each, features).probabilities
        np.testing.assert_allclose(found, estimator.predict_proba(features), atol=1e-12)

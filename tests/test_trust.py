"""What is taken on trust, and the one check that stops a run when a rival reading is clearly better."""

import pickle
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from helpers import logits, named, random_layers, saved_model
from PIL import Image
from scipy.special import expit
from sklearn.preprocessing import StandardScaler

import mlp_eval

RANDOM = np.random.default_rng(0)
STANDARD = RANDOM.normal(size=(1500, 4))
SLOPES = np.array([[1.5], [-1.0], [0.5], [0.0]])
RARE = (RANDOM.random(1500) < expit(STANDARD @ SLOPES - 3.5)[:, 0]).astype(int)


def logistic(intercept, **facts):
    return saved_model([(SLOPES, np.array([intercept]))], output_activation="sigmoid", **facts)


@pytest.mark.parametrize("intercept", [-3.5, -0.9], ids=["plain", "class-weighted"])
def test_a_right_reading_passes_however_the_classes_were_weighted(intercept):
    result = mlp_eval.evaluate(logistic(intercept), (STANDARD, RARE))
    assert result.correct == (((STANDARD @ SLOPES)[:, 0] + intercept > 0) == RARE).sum()
    assert not result.notes


def test_never_naming_the_rare_class_gets_a_note():
    result = mlp_eval.evaluate(logistic(-30), (STANDARD, RARE))
    assert result.accuracy > 0.9
    assert "no better than chance" in result.notes[0]


def test_a_forgotten_scaler_is_noticed_though_the_columns_look_scaled_and_the_class_is_rare():
    with pytest.raises(mlp_eval.MissingFacts, match="clearly better") as caught:
        mlp_eval.evaluate(logistic(-3.5), (STANDARD * [0.1, 0.2, 1.5, 1] + 0.5, RARE))
    assert caught.value.candidates[0].answers == {"scale": "standard"}


@pytest.mark.parametrize("rows", [1, 12, 1500])
def test_raw_columns_ask_with_or_without_labels(rows):
    raw = STANDARD[:rows] * [1, 12, 1, 1] + [0, 45, 0, 0]
    for job, data in (mlp_eval.evaluate, (raw, RARE[:rows])), (mlp_eval.predict, raw):
        with pytest.raises(mlp_eval.MissingFacts, match="--scale"):
            job(logistic(0), data)
        assert job(logistic(0, scale="none"), data)


@pytest.mark.parametrize("name", ["sc.pkl", "feature_scaler.json"])
def test_a_scaler_beside_the_model_is_named_and_never_applied(name):
    Path("other.pkl").write_bytes(pickle.dumps({"notes": 1}))
    assert len(mlp_eval.predict(logistic(0), STANDARD).names) == 1500
    Path(name).write_bytes(pickle.dumps(StandardScaler().fit(STANDARD)) if name == "sc.pkl" else b"{}")
    with pytest.raises(mlp_eval.MissingFacts, match=f"{name} lies beside"):
        mlp_eval.predict(logistic(0), STANDARD)
    Path(name).unlink()  # the conversion remembers it
    with pytest.raises(mlp_eval.MissingFacts, match=f"{name} lies beside"):
        mlp_eval.predict(mlp_eval.load_model("net.json"), STANDARD)


def test_a_scaler_for_small_values_is_not_given_large_ones_unasked():
    model = logistic(0)
    model = model._replace(
        graph=model.graph.preceded_by("scale", "own", shift=np.full(4, 0.5), divisor=np.ones(4))
    )
    assert len(mlp_eval.predict(model, STANDARD).names) == 1500
    with pytest.raises(mlp_eval.MissingFacts, match="far larger"):
        mlp_eval.predict(model, STANDARD + 8)


def test_a_column_that_is_constant_up_to_rounding_is_scaled_as_scikit_learn_does():
    features = np.column_stack([STANDARD[:, :3], np.where(RARE, 0.1 + 0.2, 0.3)])
    model = logistic(0, scale="standard", fit_on=features)
    np.testing.assert_allclose(model.scaling.divisor, StandardScaler().fit(features).scale_)


def residual_logits(layers, features, is_before_activation):
    (w1, b1), (w2, b2), (w3, b3) = layers
    first = np.tanh(features @ w1 + b1)
    second = np.tanh(first @ w2 + b2 + first) if is_before_activation else np.tanh(first @ w2 + b2) + first
    return second @ w3 + b3


@pytest.mark.parametrize("is_before_activation", [False, True])
def test_a_skip_that_arrays_cannot_show_stops_the_run(cli, is_before_activation):
    layers = random_layers(4, 12, 12, 3, seed=2)
    np.savez("net.npz", **named(layers))
    np.savez("chain.npz", x=STANDARD, y=logits(layers, STANDARD).argmax(axis=1))
    np.savez("skip.npz", x=STANDARD, y=residual_logits(layers, STANDARD, is_before_activation).argmax(axis=1))
    command = "evaluate --weights net.npz --activation tanh --scale none --format json --data"
    result = cli(command, "chain.npz").json
    assert result["accuracy"] == 1
    assert result["model"]["structure"] == {"value": "plain chain", "origin": "as stated by --activation"}
    cli(command, "skip.npz").fails(2, "a skip around W2", "--structure chain")
    assert cli(command, "skip.npz --structure chain").json["accuracy"] < 1
    # Converting keeps the doubt, or its answer.
    for option, code in ("", 2), ("--structure chain", 0):
        assert cli("convert-weights net.npz --activation tanh --scale none --force", option).code == 0
        assert cli("evaluate --weights net.json --data skip.npz").code == code


def folders_of_dots(names):
    """The image of the Nth folder has its Nth inner pixel lit, and the model reads that off."""
    lit = [9 + at + 2 * (at // 6) for at in range(len(names))]
    for name, pixel in zip(names, lit, strict=True):
        Path("dots", name).mkdir(parents=True)
        for copy in range(3):
            picture = (np.arange(64) == pixel).reshape(8, 8) * (255 - copy)
            Image.fromarray(picture.astype(np.uint8)).save(f"dots/{name}/{copy}.png")
    return [(8 * np.eye(64)[:, lit], np.zeros(len(names)))]


@pytest.mark.parametrize("stored", [None, tuple(map(str, range(12)))])
def test_more_than_ten_numbered_folders_may_be_in_text_order(stored):
    names = sorted(map(str, range(12)))
    layers = folders_of_dots(names)
    with pytest.raises(mlp_eval.MissingFacts, match="text order") as caught:
        mlp_eval.evaluate(saved_model(layers, scale="unit")._replace(classes=stored), "dots")
    (answer,) = caught.value.candidates[0].answers.values()
    stated = saved_model(layers, scale="unit", class_names=answer)._replace(classes=stored)
    assert mlp_eval.evaluate(stated, "dots").accuracy == 1


def test_numbered_folders_in_numeric_order_pass():
    layers = folders_of_dots(list(map(str, range(12))))
    assert mlp_eval.evaluate(saved_model(layers, scale="unit"), "dots").accuracy == 1


def test_a_folders_name_may_be_decomposed():
    layers = folders_of_dots([unicodedata.normalize("NFD", name) for name in ("café", "が")])
    assert mlp_eval.evaluate(saved_model(layers, scale="unit", class_names="café,が"), "dots").accuracy == 1

"""Never guess: where each fact comes from, and what happens when none does."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, FIXTURES, logits, named, probabilities, random_layers, saved_model, write_csv
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import mlp_eval

LAYERS = random_layers(64, 8, 4)
PIXELS = np.random.default_rng(0).integers(0, 256, (1200, 64)).astype(np.uint8)


@pytest.fixture
def unexplained():
    np.savez("net.npz", **named(LAYERS))
    np.savez("data.npz", x=PIXELS, y=logits(LAYERS, PIXELS / 127.5 - 1).argmax(axis=1))
    return ["evaluate", "--weights", "net.npz", "--data", "data.npz"]


def test_all_missing_facts_are_named_with_a_ranking_and_a_command(cli, unexplained):
    refusal = cli(unexplained, "--mirror http://user:secret@127.0.0.1/")
    refusal.fails(
        2, "--activation:", "--scale:", "100.0%  --activation tanh --scale symmetric", "mlp-eval evaluate"
    )
    losses = [float(line.split()[0]) for line in refusal.err.splitlines() if "%  --" in line]
    assert len(losses) > 2
    assert losses == sorted(losses)
    assert "secret" not in refusal.err
    cli("predict data.npz --weights net.npz").fails(2, "--activation NAME --scale SCALING")


def test_a_terminal_is_asked_and_has_no_default(unexplained):
    ours, theirs = pty.openpty()
    os.write(ours, b"\ntanh\nsymmetric\n")
    done = subprocess.run(
        [*COMMAND, *unexplained], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=60
    )
    screen = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert b"1200/1200" in done.stdout
    assert screen.count(b"Likely settings") == 1


def test_scaling_may_stay_open_until_evaluation(cli, unexplained):
    cli("convert-weights net.npz").fails(2, "--activation:")
    assert cli("convert-weights net.npz --activation tanh").code == 0
    cli("evaluate --weights net.json --data data.npz").fails(2, "--scale:")
    facts = cli("evaluate --weights net.json --data data.npz --scale symmetric --format json").json["model"]
    origins = {name: facts[name]["origin"] for name in ("activation", "scale", "output_activation")}
    assert origins == {"activation": "file", "scale": "option", "output_activation": "default"}


@pytest.mark.parametrize(
    ("scale", "formula"),
    [
        ("unit", lambda x: x / 255),
        ("symmetric", lambda x: x / 127.5 - 1),
        ("0.1307,0.3081", lambda x: (x / 255 - 0.1307) / 0.3081),
        ("/256", lambda x: x / 256),
        ("/100", lambda x: x / 100),
    ],
)
def test_both_pixel_ranges_give_the_same(scale, formula):
    model = saved_model(LAYERS, scale=scale)
    for features in PIXELS, PIXELS.astype(float), PIXELS.astype(np.int32), PIXELS / np.float32(255):
        found = mlp_eval.predict(model, features.reshape(-1, 8, 8)).probabilities
        np.testing.assert_allclose(found, probabilities(LAYERS, formula(PIXELS * 1.0)), atol=1e-5)


@pytest.mark.parametrize("scale", [None, "none", "unit", "/255"])
def test_a_models_own_rescaling_is_applied_once(scale):
    oracle = json.loads((FIXTURES / "oracle.json").read_text())
    model = mlp_eval.load_model(FIXTURES / "keras3_functional.keras", scale=scale)
    for divisor in 1, 255:
        found = mlp_eval.predict(model, np.array(oracle["inputs"]["pixels"]) / divisor).probabilities
        np.testing.assert_allclose(
            found, oracle["loads"]["keras3_functional.keras"]["probabilities"], atol=1e-6
        )


def test_a_scale_that_contradicts_the_models_own_is_refused():
    with pytest.raises(mlp_eval.UsageError, match="scales its own input"):
        mlp_eval.predict(mlp_eval.load_model(FIXTURES / "keras3_functional.keras", scale="symmetric"), PIXELS)


@pytest.mark.parametrize(("first", "later"), [(1 / 255, 1), (1, 1 / 255), (1, 2), (1, -1)])
def test_later_rows_may_not_contradict_the_range(first, later):
    features = np.vstack([PIXELS[:1100] * float(first), PIXELS[1100:] * float(later)])
    with pytest.raises(mlp_eval.FileError, match="row 1100"):
        mlp_eval.predict(saved_model(LAYERS, scale="unit"), features)


def test_data_that_are_scaled_already_are_not_scaled_again():
    with pytest.raises(mlp_eval.MissingFacts, match="expects pixels"):
        mlp_eval.predict(saved_model(LAYERS, scale="symmetric"), PIXELS / 127.5 - 1)
    with pytest.raises(mlp_eval.UsageError, match="--scale none"):
        mlp_eval.predict(saved_model(LAYERS, scale="/16"), PIXELS.reshape(-1, 8, 8) // 16 / 16)
    with pytest.raises(mlp_eval.MissingFacts, match="already"):
        mlp_eval.predict(saved_model(LAYERS, scale="/16"), PIXELS // 16 / 16)


@pytest.mark.parametrize(("scale", "scaler"), [("standard", StandardScaler), ("minmax", MinMaxScaler)])
def test_column_scalings_are_scikit_learns(scale, scaler):
    layers = random_layers(3, 4, 3)
    train = np.random.default_rng(0).normal([1.7e9, 0, 5], [10, 1, 0], (40_000, 3))
    write_csv("train.csv", [["a", "b", "c", "label"], *([*row, 0] for row in train.tolist())])
    write_csv("test.csv", [["c", "a", "b"], *train[:50, [2, 0, 1]].tolist()])
    expected = probabilities(layers, scaler().fit(train).transform(train[:50]))
    for fit_on, data in ("train.csv", "test.csv"), (train, train[:50]):
        found = mlp_eval.predict(saved_model(layers, scale=scale, fit_on=fit_on), data).probabilities
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_statistics_come_from_the_training_split():
    train, test = np.arange(12.0).reshape(4, 3), np.ones((2, 3))
    np.savez("data.npz", x_train=train, y_train=[0] * 4, x_test=test, y_test=[0] * 2)
    assert (
        saved_model(random_layers(3, 2), scale="minmax", fit_on="data.npz").scaling.divisor.tolist()
        == [9] * 3
    )


def test_unscaled_columns_are_noticed_even_in_a_long_sorted_table():
    layers = random_layers(3, 8, 2, seed=3)
    standard = np.random.default_rng(0).normal(size=(30_000, 3))
    labels = logits(layers, standard).argmax(axis=1)
    model = saved_model(layers)
    assert mlp_eval.evaluate(model, (standard, labels)).accuracy > 0.999
    for order in np.argsort(labels), np.argsort(-labels):
        with pytest.raises(mlp_eval.MissingFacts) as caught:
            mlp_eval.evaluate(model, (standard[order] * 30 + 100, labels[order]))
        assert {"scale": "standard"} in [each.answers for each in caught.value.candidates]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--activation swoosh", "not an activation"),
        ("--activation relu,relu", "2 names"),
        ("--activation relu --scale 1,0", "above 0"),
        ("--activation relu --scale big", "not understood"),
        ("--activation relu --scale standard", "--fit-on"),
        ("--activation relu --scale unit --fit-on data.npz", "--fit-on goes with"),
        ("--activation relu --scale unit --class-names a,b", "4 different names"),
        ("--activation relu --scale unit --threshold 0.3", "two classes"),
        ("--activation relu --scale unit --top-k 5", "1 to 4"),
    ],
)
def test_wrong_options(cli, unexplained, options, cause):
    cli(unexplained, options).fails(2, cause)
    assert not Path("net.json").exists()

"""Regression through every job and format, against scikit-learn, SciPy and exact fractions."""

import csv
import io
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from helpers import AWKWARD_NAMES, logits, passthrough, random_layers, saved_model, write_csv
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import train_test_split

import mlp_eval
from mlp_eval.jobs import scoring
from mlp_eval.metrics import moments
from mlp_eval.metrics.student import t_test, two_tails
from mlp_eval.report.amounts import amount, resolved
from mlp_eval.report.charts import Axis

RUN = "--weights net.json --data data.csv --label-column"


def close(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=0)


def regressor(targets=1):
    """Its predictions are its features. A bias that is too small for float32 keeps it in float64."""
    layers = [(np.eye(targets), np.full(targets, 1e-300))]
    return saved_model(layers, scale="none", regression=True, preprocess_target="none")


def evaluated(predicted, labels, **how):
    predicted = np.asarray(predicted, float).reshape(len(predicted), -1)
    return mlp_eval.evaluate(regressor(predicted.shape[1]), (predicted, np.asarray(labels)), **how)


def noisy(rows, targets, seed=0):
    random = np.random.default_rng(seed)
    labels = random.normal(3, 1, (rows, targets)) * np.arange(1, targets + 1)
    return labels + random.normal(0.1, 0.4, labels.shape), labels


def table(names, rows=60):
    predicted, labels = noisy(rows, len(names))
    regressor(len(names))
    write_csv(
        "data.csv", [[*(f"x{at}" for at in range(len(names))), *names], *np.hstack([predicted, labels])]
    )
    return predicted, labels


def expected(predicted, labels):
    return {
        "rmse": np.sqrt(metrics.mean_squared_error(labels, predicted, multioutput="raw_values")).mean(),
        "mae": metrics.mean_absolute_error(labels, predicted),
        "r2": metrics.r2_score(labels, predicted),
        "mse": metrics.mean_squared_error(labels, predicted),
        "mean_error": (predicted - labels).mean(),
        "max_error": np.abs(predicted - labels).max(),
    }


@pytest.fixture
def small_blocks(monkeypatch):
    """A block is then one batch, and the labels wait on disk."""
    monkeypatch.setattr(scoring, "BLOCK_BYTES", 1)
    monkeypatch.setattr(moments, "MEMORY_BYTES", 100)
    monkeypatch.setattr(moments, "CHUNK_VALUES", 50)


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_the_figures_are_scikit_learns_at_any_block_size(small_blocks, targets, batch_size):
    predicted, labels = noisy(200, targets)
    result = evaluated(predicted, labels, batch_size=batch_size).to_dict()
    means = np.tile(labels.mean(axis=0), (200, 1))
    for at, figures in (slice(None), result), *enumerate(result["targets"]):
        own = expected(predicted[:, at], labels[:, at])
        assert {key: figures[key] for key in own} == close(own)
        assert figures["baseline"] == pytest.approx(expected(means[:, at], labels[:, at]))
    sizes = np.abs(predicted - labels)
    assert [each["worst_row"] for each in result["targets"]] == sizes.argmax(axis=0).tolist()
    assert [each["row"] for each in result["worst_rows"]] == np.argsort(-sizes.max(axis=1))[:5].tolist()
    assert (result["task"], result["samples"], result["notes"]) == ("regression", 200, [])


@pytest.mark.parametrize(("centre", "size"), [(1e9, 1e-3), (0, 1e-9), (1e-9, 1e-20), (0, 1e200), (0, 1e-200)])
def test_no_digits_are_lost_at_any_magnitude(small_blocks, centre, size):
    predicted, labels = (centre + size * each[:, 0] for each in noisy(100, 1))
    result = evaluated(predicted, labels, batch_size=9)
    truth = list(map(Fraction, labels))
    errors = [Fraction(value) - label for value, label in zip(predicted, truth, strict=True)]
    mean = sum(truth) / 100
    squares = sum(error**2 for error in errors)
    assert result.r2 == close(float(1 - squares / sum((label - mean) ** 2 for label in truth)))
    assert result.rmse == close(float(squares / 100 / Fraction(size) ** 2) ** 0.5 * size)
    assert result.baseline["mae"] == close(float(sum(abs(label - mean) for label in truth) / 100))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["mae"] == close(result.mae)


def test_r2_is_undefined_without_spread():
    assert evaluated([1.5], [2.0]).r2 is None
    assert evaluated([1.5], [2.0]).rmse == 0.5
    assert evaluated([0.1, 0.2, 0.3], [0.1] * 3).r2 is None
    predicted, labels = noisy(20, 3)
    labels[:, 1:], predicted[:, 2] = 2, 2
    result = evaluated(predicted, labels)
    assert [each.r2 is None for each in result.targets] == [False, True, True]
    assert result.r2 == close(metrics.r2_score(labels, predicted))


def test_a_model_that_is_no_better_than_the_mean_gets_a_note():
    predicted, labels = noisy(50, 2)
    (note,) = evaluated(predicted * [1, 0], labels).notes
    assert "the mean for target 1." in note
    assert "--preprocess-target" in note


@pytest.mark.parametrize(
    ("label", "phrase"),
    [("high", "'high'"), ("1_2", "'1_2'"), ("inf", "finite"), ("NA", "gap"), (np.nan, "gap")],
)
def test_a_label_that_is_no_amount_is_told_with_its_row(label, phrase):
    with pytest.raises(mlp_eval.FileError, match=f"row 2 .*{phrase}"):
        evaluated([1, 2, 3], ["1", "2.5", label] if isinstance(label, str) else [1, 2.5, label])


def test_each_key_is_an_attribute_and_is_documented(documented):
    result = evaluated(*noisy(20, 2))
    comparison = mlp_eval.compare(regressor(2), regressor(2), noisy(20, 2))
    classes = mlp_eval.evaluate(passthrough(2), (np.eye(2), np.arange(2)), curves=True, top_k=1)
    for each in result, comparison, classes:
        assert all(hasattr(each, key) for key in each.to_dict())
    result, comparison = result.to_dict(), comparison.to_dict()
    keys = {*result, *result["targets"][0], *result["worst_rows"][0], *comparison, *comparison["targets"][0]}
    assert keys <= documented


@pytest.fixture
def documented():
    text = (Path(__file__).parent.parent / "docs" / "metrics.md").read_text(encoding="utf-8")
    return set(text.split("`")[1::2])


def test_every_format_has_the_figures_and_keeps_names_as_text(cli):
    predicted, labels = table(AWKWARD_NAMES)
    command = f"evaluate {RUN} {','.join(AWKWARD_NAMES)}"
    rmse = expected(predicted, labels)["rmse"]
    text = cli(command).out
    assert f"RMSE      {rmse:.5f}" in text
    assert max(map(len, text.splitlines())) <= 80
    markdown = cli(command, "--format markdown").out
    assert "| &lt;b&gt; |" in markdown
    assert r"| a\|b |" in markdown
    *targets, overall = csv.DictReader(io.StringIO(cli(command, "--format csv --predictions out.csv").out))
    assert [row["name"] for row in targets] == ["accuracy", "<b>", "'=1+1", "a|b", "お"]
    assert float(overall["rmse"]) == close(rmse)
    written = np.loadtxt("out.csv", delimiter=",", skiprows=1, usecols=range(1, 16), encoding="utf-8")
    assert written == pytest.approx(np.hstack([labels, predicted, predicted - labels]), abs=1e-12)


def test_rows_keep_the_files_numbers_in_a_split(cli):
    predicted, labels = table(["y"])
    rows = np.sort(train_test_split(np.arange(60), test_size=0.25, random_state=3)[1])
    result = cli(f"evaluate {RUN} y --test-size 0.25 --seed 3 --predictions out.csv --format json").json
    worst = rows[np.abs(predicted - labels)[rows, 0].argmax()]
    assert (result["worst_rows"][0]["source"], result["targets"][0]["worst_row"]) == (
        f"data.csv:{worst}",
        worst,
    )
    header, *lines = csv.reader(io.StringIO(Path("out.csv").read_text()))
    assert header == ["source", "label", "prediction", "error"]
    assert [line[0] for line in lines] == [f"data.csv:{row}" for row in rows]
    data = mlp_eval.load_data("data.csv", label_column="y", test_size=0.25, seed=3)
    assert mlp_eval.predict(regressor(), data, batch_size=4).sources == [line[0] for line in lines]


@pytest.mark.parametrize("targets", [1, 2])
def test_a_prediction_is_a_number_or_a_list(cli, small_blocks, targets):
    layers, features = random_layers(3, 4, targets, dtype="f8"), np.random.default_rng(0).normal(size=(9, 3))
    model = saved_model(layers, scale="none", regression=True, preprocess_target="none")
    np.save("rows.npy", features)
    amounts = logits(layers, features).squeeze()
    command = "predict rows.npy --weights net.json --batch-size 4"
    printed = cli(command, "--format json").json
    assert np.array([row["prediction"] for row in printed]) == close(amounts)
    assert np.loadtxt(
        io.StringIO(cli(command, "--format csv").out),
        delimiter=",",
        skiprows=1,
        usecols=range(1, targets + 1),
    ) == close(amounts)
    assert float(cli(command).out.split()[-1]) == close(amounts.flat[-1], 1e-6)
    predictions = mlp_eval.predict(model, "rows.npy", batch_size=4)
    assert (predictions.to_list(), predictions.predicted.shape) == (printed, amounts.shape)


@pytest.mark.parametrize("option", ["--top-k 1", "--curves", "--min-accuracy 0", "--min-recall 0.5"])
def test_options_for_classes_are_refused(cli, option):
    table(["y"])
    cli(f"evaluate {RUN} y --predictions out.csv", option).fails(2, option.split()[0], "predicts amounts")
    assert not Path("out.csv").exists()


def two_regressors(targets, noise, rows=300):
    layers, random = random_layers(4, 6, targets, dtype="f8"), np.random.default_rng(1)
    other = [(weights + random.normal(0, noise, weights.shape), bias) for weights, bias in layers]
    for path, each in ("a.json", layers), ("b.json", other):
        saved_model(each, path, scale="none", regression=True, preprocess_target="none")
    features = random.normal(size=(rows, 4))
    labels = logits(layers, features) + random.normal(0, 0.3, (rows, targets))
    np.savez("data.npz", x=features, y=labels)
    return [np.square(logits(each, features) - labels) for each in (layers, other)]


@pytest.mark.parametrize(("targets", "noise", "rows"), [(1, 0.1, 300), (3, 0.01, 300), (2, 0.1, 2)])
def test_a_comparison_is_scipys_paired_t_test(cli, small_blocks, targets, noise, rows):
    a, b = two_regressors(targets, noise, rows)
    result = cli("compare a.json b.json --data data.npz --format json --batch-size 7").json
    pairs = [(a.mean(axis=1), b.mean(axis=1)), *zip(a.T, b.T, strict=True)]
    for figures, (ours, theirs) in zip([result, *result["targets"]], pairs, strict=True):
        test = stats.ttest_rel(theirs, ours)
        assert figures["difference"] == close((theirs - ours).mean())
        assert figures["p_value"] == close(test.pvalue, 1e-7)
        assert figures["difference_interval"] == close(list(test.confidence_interval()), 1e-7)


def test_students_distribution_is_scipys():
    for freedom in 1, 2, 5, 30, 1_000, 10**6, 10**8:
        for t in 0, 1e-9, 0.3, 1, 1.7, 1.75, 2, 6, 30, 1e200:
            assert two_tails(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), rel=1e-5, abs=1e-190)
        assert t_test(0, freedom**0.5, freedom + 1)[0][1] == close(stats.t.ppf(0.975, freedom), 1e-6)


def test_only_a_worse_regressor_fails_the_gate(cli):
    two_regressors(2, 0.1)
    command = "compare --data data.npz --fail-if-worse"
    worse = cli(command, "a.json b.json")
    assert (worse.code, cli(command, "b.json a.json --format markdown").code) == (3, 0)
    assert "B is worse" in worse.out
    assert cli(command, "a.json a.json --format json").json["p_value"] == 1
    assert cli(command, "a.json b.json --format json --limit 1").json["p_value"] is None


def test_rounding_does_not_make_a_model_worse():
    predicted, labels = noisy(5000, 1)
    shifted = saved_model([(np.eye(1), np.full(1, 1e-7))], "b.json", scale="none", regression=True)
    comparison = mlp_eval.compare(regressor(), shifted, (predicted, labels))
    assert comparison.p_value < 0.05
    assert not comparison.b_is_worse
    assert "rounding" in comparison.verdict


def test_targets_are_paired_by_their_columns():
    table(["u", "v"])
    swapped = saved_model([(np.eye(2)[::-1], np.full(2, 1e-300))], "b.json", scale="none", regression=True)
    a, b = regressor(2)._replace(label_names=("u", "v")), swapped._replace(label_names=("v", "u"))
    changes = mlp_eval.compare(a, b, "data.csv").targets
    assert [(each.name, each.difference, each.rmse_a - each.rmse_b) for each in changes] == [
        ("u", 0, 0),
        ("v", 0, 0),
    ]


def test_a_regressor_is_compared_only_with_its_like():
    data = np.array([[0.0], [1.0]]), np.array([0, 1])
    for other, phrase in (
        (passthrough(1, output_activation="sigmoid"), "predict classes"),
        (passthrough(1), "predict classes.*--regression"),
        (regressor(2), "same targets"),
    ):
        for pair in (regressor(), other), (other, regressor()):
            with pytest.raises(mlp_eval.UsageError, match=phrase):
                mlp_eval.compare(*pair, data)


def test_amounts_are_shown_with_their_significant_digits():
    values = 0, 8.80022, -0.00123456, 1234567.8, 1.23456e-9, 1.23456e15, None
    shown = ["0", "8.8002", "-0.0012346", "1234568", "1.2346e-09", "1.2346e+15", "n/a"]
    assert list(map(amount, values)) == shown
    assert resolved(1e9 + 0.0123, 0.05) == "1000000000.0123"


def test_an_axis_holds_its_values_and_says_what_its_ticks_mean():
    random = np.random.default_rng(0)
    for _ in range(300):
        size = 10.0 ** random.integers(-20, 20)
        values = size * (random.choice([0, 3, -40, 1e6, -1e9]) + random.normal(size=random.integers(1, 4)))
        axis = Axis.spanning(values)
        shift, _, scale = axis.unit.replace(" ", "").partition(",inunitsof")
        meant = np.array(axis.ticks, float) * float(scale or 1) - float(shift or 0)
        assert axis.place(meant) == pytest.approx([0, 50, 100], abs=0.1)
        assert (np.abs(axis.place(values) - 50) <= 50).all()
        assert max(map(len, axis.ticks)) <= 5

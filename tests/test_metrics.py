"""Seeded property tests against scikit-learn, SciPy and statsmodels."""

import numpy as np
import pytest
from helpers import logits, passthrough, random_layers, saved_model
from scipy import special, stats
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar
from statsmodels.stats.proportion import proportion_confint

import mlp_eval
from mlp_eval.graph.activations import Activation
from mlp_eval.jobs import scoring
from mlp_eval.metrics.curves import curve
from mlp_eval.metrics.paired import difference_interval, mcnemar

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")


def close(expected):
    return pytest.approx(expected, abs=1e-6, nan_ok=True)


def problem(seed):
    """Logits and labels, often with classes that are absent or never predicted."""
    random = np.random.default_rng(seed)
    classes, rows = int(random.integers(3, 9)), int(random.integers(3, 200))
    labels = random.choice(classes, rows, p=random.dirichlet(np.full(classes, 0.5)))
    values = (
        random.normal(size=(rows, classes)) * 2
        + random.normal(size=classes) * 3
        + np.eye(classes)[labels] * 2
    )
    return values.astype(np.float32).astype(float), labels, classes


@pytest.mark.parametrize("seed", range(30))
def test_every_figure(seed):
    values, labels, classes = problem(seed)
    result = mlp_eval.evaluate(
        passthrough(classes), (values, labels), top_k=2, curves=True, batch_size=seed + 1
    ).to_dict()
    shares, predicted, every = special.softmax(values, axis=1), values.argmax(axis=1), range(classes)
    matrix = metrics.confusion_matrix(labels, predicted, labels=every)
    assert result["confusion_matrix"] == matrix.tolist()
    assert result["accuracy"] == metrics.accuracy_score(labels, predicted)
    assert result["accuracy_interval"] == close(
        proportion_confint(matrix.trace(), len(labels), method="wilson")
    )
    assert result["log_loss"] == close(metrics.log_loss(labels, shares, labels=every))
    assert result["balanced_accuracy"] == close(metrics.balanced_accuracy_score(labels, predicted))
    assert (result["mcc"] or 0) == close(metrics.matthews_corrcoef(labels, predicted))
    assert result["top2_accuracy"] == close(metrics.top_k_accuracy_score(labels, values, k=2, labels=every))
    for average in "macro", "weighted":
        expected = metrics.precision_recall_fscore_support(
            labels, predicted, average=average, zero_division=0
        )
        assert list(result[average].values()) == close(expected[:3])
    by_class = metrics.precision_recall_fscore_support(
        labels, predicted, labels=every, average=None, zero_division=np.nan
    )
    for key, expected in zip(("precision", "recall", "f1", "support"), by_class, strict=True):
        assert np.array([each[key] for each in result["classes"]], float) == close(expected)
    for index, each in enumerate(result["classes"]):
        for key, total in (
            ("precision_interval", matrix[:, index].sum()),
            ("recall_interval", matrix[index].sum()),
        ):
            assert each[key] == (
                close(proportion_confint(each["tp"], total, method="wilson")) if total else None
            )
        if 0 < each["support"] < len(labels):
            assert each["roc_auc"] == close(metrics.roc_auc_score(labels == index, shares[:, index]))
    confidence, right = shares.max(axis=1), predicted == labels
    gaps, *_ = stats.binned_statistic(confidence, right - confidence, "sum", 15, (0, 1))
    assert result["ece"] == close(np.abs(gaps).sum() / len(labels))
    assert result["most_confident_mistakes"] == [row for row in np.argsort(-confidence) if not right[row]][:5]


@pytest.mark.parametrize("seed", range(20))
def test_curves_with_ties(seed):
    random = np.random.default_rng(seed)
    scores, truth = random.integers(0, 2 + seed, 40) / 10, np.arange(40) % 3 == 0
    found = curve(scores, truth)
    assert found.roc_auc == close(metrics.roc_auc_score(truth, scores))
    assert found.roc_auc == close(metrics.auc(*found.roc.T))
    assert set(map(tuple, found.roc)) <= set(
        zip(*metrics.roc_curve(truth, scores, drop_intermediate=False)[:2], strict=True)
    )
    recall, precision = found.precision_recall.T
    assert found.average_precision == close(metrics.average_precision_score(truth, scores))
    assert found.average_precision == close(np.diff(recall, prepend=0) @ precision)


@pytest.mark.parametrize("threshold", [None, 0.0, 0.3, 0.9, 1.0])
def test_one_sigmoid(threshold):
    random = np.random.default_rng(0)
    values, labels = np.append(random.normal(size=99), 0)[:, None] * 3, random.integers(0, 2, 100)
    shares = special.expit(values[:, 0])
    predicted = shares > (0.5 if threshold is None else threshold)
    result = mlp_eval.evaluate(passthrough(1), (values, labels), threshold=threshold, curves=True)
    tn, fp, fn, tp = metrics.confusion_matrix(labels, predicted).ravel()
    assert result.binary[-5:] == (tn / (tn + fp), tp, fp, fn, tn)
    assert result.log_loss == close(metrics.log_loss(labels, shares))
    assert result.areas["roc_auc"] == close(metrics.roc_auc_score(labels, shares))


@pytest.mark.parametrize("seed", range(5))
def test_several_sigmoids(seed):
    values, labels, classes = problem(seed)
    shares = special.expit(values)
    result = mlp_eval.evaluate(passthrough(classes, output_activation="sigmoid"), (values, labels))
    assert result.correct == (values.argmax(axis=1) == labels).sum()
    assert result.log_loss == close(
        metrics.log_loss(labels, shares / shares.sum(axis=1)[:, None], labels=range(classes))
    )
    truth, predicted = np.random.default_rng(seed).random(values.shape) < shares * 0.9, shares > 0.4
    result = mlp_eval.evaluate(
        passthrough(classes), (values, truth), multilabel=True, threshold=0.4
    ).to_dict()
    assert result["confusion_matrix"] == metrics.multilabel_confusion_matrix(truth, predicted).tolist()
    assert result["accuracy"] == result["exact_match_accuracy"] == metrics.accuracy_score(truth, predicted)
    assert result["elementwise_accuracy"] == close(1 - metrics.hamming_loss(truth, predicted))
    assert result["log_loss"] == close(metrics.log_loss(truth.ravel(), shares.ravel()))
    for average in "macro", "weighted":
        assert result[average]["f1"] == close(
            metrics.f1_score(truth, predicted, average=average, zero_division=0)
        )


def test_extreme_logits():
    assert mlp_eval.predict(passthrough(2), [[1000, 1001]]).probabilities[0] == pytest.approx(
        [0.2689, 0.7311], abs=1e-4
    )
    assert mlp_eval.predict(
        passthrough(1, output_activation="sigmoid"), [[-1000]]
    ).probabilities.tolist() == [[1, 0]]
    result = mlp_eval.evaluate(passthrough(2), ([[0, 30], [0, 1000], [0, 40]], [0, 0, 0]))
    assert result.log_loss == close(1070 / 3)
    assert result.most_confident_mistakes == [1, 2, 0]
    assert result.calibration[-1].samples == 3
    assert "no better than" in result.notes[0]
    with pytest.raises(mlp_eval.FileError, match="row 1"):
        mlp_eval.predict(passthrough(2), [[0, 1], [1e300, 0]])


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("sigmoid", special.expit),
        ("gelu", lambda x: x * special.ndtr(x)),
        ("silu", lambda x: x * special.expit(x)),
        ("leaky-relu", lambda x: np.where(x > 0, x, x / 100)),
    ],
)
def test_activations_over_a_wide_range(name, reference):
    values = np.sinh(np.linspace(-8, 8, 999))
    expected = reference(values)
    Activation.parse(name).apply(values)
    assert values == close(expected)


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("batch_size", [1, 7, 64, 1000, 5000])
def test_every_product_has_the_batch_size_and_no_row_is_lost(monkeypatch, batch_size, threads):
    layers, features = random_layers(5, 6, 3, dtype="f8"), np.random.default_rng(0).normal(size=(2500, 5))
    model, shapes, matmul = saved_model(layers, scale="none"), [], np.matmul
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", threads)
    monkeypatch.setattr(scoring, "BLOCK_BYTES", 9000)
    monkeypatch.setattr(np, "matmul", lambda a, b: shapes.append((1, *a.shape)[-3:]) or matmul(a, b))
    found = mlp_eval.predict(model, features, batch_size=batch_size)
    assert found.predicted.tolist() == logits(layers, features).argmax(axis=1).tolist()
    products = sorted(rows for count, rows, inputs in shapes if inputs == 5 for _ in range(count))
    assert products == sorted(map(len, np.split(features, range(batch_size, 2500, batch_size))))


@pytest.mark.parametrize(
    ("a", "b"), [(0, 0), (0, 1), (0, 6), (3, 3), (9, 2), (180, 82), (560, 640), (1200, 0), (50_000, 50_900)]
)
def test_mcnemar(a, b):
    assert mcnemar(a, b) == pytest.approx(reference_mcnemar([[0, a], [b, 0]], exact=True).pvalue, rel=1e-8)


@pytest.mark.parametrize("shares", [(0.02, 0.01, 0.97), (0.1, 0.25, 0.65)])
def test_the_paired_interval_covers_the_truth_95_times_in_100(shares):
    draws = np.random.default_rng(0).multinomial(1000, shares, 4000)
    intervals = np.array([difference_interval(a, b, 1000) for a, b, _ in draws])
    truth = shares[1] - shares[0]
    assert ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).mean() == pytest.approx(0.95, abs=0.012)

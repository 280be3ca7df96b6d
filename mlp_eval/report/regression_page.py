"""What the HTML page of a regression shows."""

from typing import Any

import numpy as np

from mlp_eval.metrics.samples import Samples
from mlp_eval.report import cards
from mlp_eval.report.amounts import resolved, signed
from mlp_eval.report.charts import Axis, dots
from mlp_eval.report.regression_outline import weakest
from mlp_eval.tasks.regression_tally import RegressionResult, worst_rows

CHARTED_TARGETS = 12
LARGEST_DRAWN = 1e300  # which leaves an axis room to subtract and to round up


def contents(result: RegressionResult) -> dict[str, Any]:
    gallery = _cards(result.gallery, result) if result.gallery else []
    charted = weakest(result, CHARTED_TARGETS) if result.points else []
    return {
        "result": result,
        "samples": {"gallery": gallery, "features": cards.feature_titles(result.setup)},
        "scatters": [_scatter(result, at) for at in charted],
    }


def _cards(samples: Samples, result: RegressionResult) -> list[dict[str, Any]]:
    names = [each.name for each in result.targets]
    captions = (
        cards.Caption(
            resolved(each.label, each.error),
            resolved(each.prediction, each.error),
            f"error {signed(each.error)}" + (f" in {each.target}" if len(names) > 1 else ""),
        )
        for each in worst_rows(samples, result.setup, names)
    )
    return cards.cards(samples, result.setup, captions, cards.GALLERY_CHARACTERS)


def _scatter(result: RegressionResult, target: int) -> dict[str, Any]:
    """The sampled rows, and the worst ones, which a sample would mostly miss."""
    assert result.points
    name = result.targets[target].name
    sampled = np.column_stack([result.points.labels[:, target], result.points.predicted[:, target]])
    worst = [(each.label, each.prediction) for each in result.worst_rows if each.target == name]
    if not worst and result.targets[target].max_error:  # other targets have larger errors
        worst.append(result.worst_points[target])
    labels, predicted = np.vstack([sampled, *worst]).clip(-LARGEST_DRAWN, LARGEST_DRAWN).T
    errors = predicted - labels
    shared, by_prediction = Axis.spanning(np.append(labels, predicted)), Axis.spanning(predicted)
    around_zero = Axis.spanning(np.append(errors, -errors))
    places = {
        "fit": (shared.place(labels), shared.place(predicted)),
        "residuals": (by_prediction.place(predicted), around_zero.place(errors)),
    }
    parts = slice(len(sampled)), slice(len(sampled), None)
    return {
        "target": result.targets[target],
        "axes": {"fit": (shared, shared), "residuals": (by_prediction, around_zero)},
        "dots": {chart: [dots(x[part], y[part]) for part in parts] for chart, (x, y) in places.items()},
    }

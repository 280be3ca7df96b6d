"""What is gathered about a regressor during a pass, and the figures that come of it."""

from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.errors import listing
from mlp_eval.metrics.moments import MeanDistance, Moments, finite
from mlp_eval.metrics.samples import MOST_VALUES, Samples, TopRows, row_numbers
from mlp_eval.tasks.result import GALLERY, LISTED, Result, Setup, plain
from mlp_eval.tasks.task import Extras, Scores, Tally

FIGURES = ("rmse", "mae", "r2", "mse", "mean_error", "max_error")
POINTS = 1_000  # in each of the page's charts


class TargetFigures(NamedTuple):
    name: str
    rmse: float | None
    mae: float | None
    r2: float | None
    mse: float | None
    mean_error: float | None
    max_error: float | None
    worst_row: int
    mean: float | None  # of the labels
    baseline: dict[str, float | None]  # the figures of always predicting that mean


class WorstRow(NamedTuple):
    """A row, and the target on which it is furthest off."""

    row: int
    source: str
    target: str
    label: float
    prediction: float
    error: float | None


class RegressionTally(Tally):
    def __init__(self, setup: Setup, names: list[str], extras: Extras) -> None:
        super().__init__(setup, names, extras)
        count = len(names)
        self.labels, self.errors, self.label_distance = Moments(count), Moments(count), MeanDistance(count)
        self.absolute_error = np.zeros(count)
        self.largest_error, self.largest_error_row = np.full(count, -1.0), np.zeros(count, np.int64)
        self.largest_error_point = np.zeros((count, 2))  # the label and the prediction
        self.worst = TopRows(GALLERY if extras.exhibits else LISTED)
        self.points = TopRows(min(POINTS, MOST_VALUES // count))

    def add(self, rows: Rows, features: Array, scores: Scores, targets: Array) -> Array:
        # NumPy sums a few long columns several times faster when each lies in one piece.
        numbers, targets = row_numbers(rows), np.asfortranarray(targets)
        with np.errstate(all="ignore"):  # a figure that overflows is undefined
            errors: Array = np.subtract(scores.predicted, targets, order="F")
            sizes = np.abs(errors)
            self.labels.add(targets)
            self.errors.add(errors)
            self.absolute_error += sizes.sum(axis=0)
        self.label_distance.add(targets)
        self._note_largest(numbers, targets, scores.predicted, sizes)
        block = Samples(numbers, targets, scores.predicted, sizes.max(axis=1), features)
        self.worst.add(block, block.priority > 0)
        if self.extras.exhibits:
            self.points.add(block._replace(priority=_lots(numbers), features=features[:, :0]))
        return errors

    def _note_largest(self, rows: Array, labels: Array, predicted: Array, sizes: Array) -> None:
        targets = np.flatnonzero(sizes.max(axis=0) > self.largest_error)
        cells = sizes[:, targets].argmax(axis=0), targets
        self.largest_error[targets], self.largest_error_row[targets] = sizes[cells], rows[cells[0]]
        self.largest_error_point[targets] = np.column_stack([labels[cells], predicted[cells]])

    def result(self, seconds: float) -> "RegressionResult":
        with np.errstate(all="ignore"):
            return RegressionResult(self, seconds)


class RegressionResult(Result):
    """Errors are predictions minus labels. Over several targets, `max_error` is the largest, others means."""

    task = "regression"

    def __init__(self, tally: RegressionTally, seconds: float) -> None:
        labels, errors = tally.labels, tally.errors
        super().__init__(tally.setup, labels.count, seconds)
        spread, rmse = labels.spread, np.hypot(errors.spread, errors.mean)
        own = _Errors(rmse, tally.absolute_error / self.samples, errors.mean, tally.largest_error, spread)
        reach = np.maximum(labels.deviations(labels.high), -labels.deviations(labels.low))
        distance = tally.label_distance.from_mean_of(labels)
        baseline = _Errors(spread, distance, np.zeros_like(spread), reach, spread)
        self.rmse, self.mae, self.r2, self.mse, self.mean_error, self.max_error = own.figures().values()
        self.baseline = baseline.figures()
        self.targets = [
            TargetFigures(
                name,
                **own.of_target(at).figures(),
                worst_row=int(tally.largest_error_row[at]),
                mean=finite(mean),
                baseline=baseline.of_target(at).figures(),
            )
            for at, (name, mean) in enumerate(zip(tally.names, labels.mean.tolist(), strict=True))
        ]
        worst = tally.worst.kept
        self.worst_rows = worst_rows(worst, self.setup, tally.names)[:LISTED] if worst else []
        # The HTML page shows these three.
        self.worst_points = tally.largest_error_point
        self.points, self.gallery = tally.points.kept, worst if tally.extras.exhibits else None
        self.notes = _notes(tally.names, rmse, spread)

    def _entries(self) -> dict[str, Any]:
        return {name: plain(getattr(self, name)) for name in (*FIGURES, "baseline", "targets", "worst_rows")}

    def __repr__(self) -> str:
        return f"Result(rmse={self.rmse}, mae={self.mae}, r2={self.r2}, samples={self.samples})"


class _Errors(NamedTuple):
    """Of one way to predict. Each field has an entry for each target."""

    rmse: Array
    mae: Array
    mean: Array
    largest: Array
    label_spread: Array

    def of_target(self, index: int) -> "_Errors":
        return _Errors(*(field[index : index + 1] for field in self))

    def figures(self) -> dict[str, float | None]:
        r2, mse = mean_r2(self.rmse, self.label_spread), np.square(self.rmse).mean()
        values = self.rmse.mean(), self.mae.mean(), r2, mse, self.mean.mean(), self.largest.max()
        return dict(zip(FIGURES, map(finite, values), strict=True))


def mean_r2(rmse: Array, spread: Array) -> float:
    """NaN if no target varies. Else, as in scikit-learn, a constant one counts 1 if it is hit, or 0."""
    each = np.where(spread, 1 - np.square(rmse / spread), rmse == 0)
    return float(each.mean()) if spread.any() else np.nan


def worst_rows(kept: Samples, setup: Setup, names: list[str]) -> list[WorstRow]:
    listed = []
    for row, labels, predicted in zip(*(column.tolist() for column in kept[:3]), strict=True):
        errors = [prediction - label for label, prediction in zip(labels, predicted, strict=True)]
        at = int(np.abs(errors).argmax())
        listed.append(
            WorstRow(row, setup.row_name(row), names[at], labels[at], predicted[at], finite(errors[at]))
        )
    return listed


def _notes(names: list[str], rmse: Array, spread: Array) -> list[str]:
    poor = [names[at] for at in np.flatnonzero((spread > 0) & ~(rmse < spread))]
    if not poor:
        return []
    which = "" if len(poor) == len(names) else f" for {listing(poor)}"
    return [
        f"The model does no better than always predicting the mean{which}. Usual causes: a wrong --scale or "
        "--activation, a scaler that belongs in --preprocess or --preprocess-target, the wrong label column, "
        "or a model that was trained on other data."
    ]


def _lots(rows: Array) -> Array:
    """A number for each row that looks random, so that a sample follows neither the order nor the blocks."""
    mixed = rows.astype(np.uint64)
    for factor in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9:  # from SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(factor)
    return mixed.astype(float)

"""Model and dataset to result, in one pass."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.dataset import as_dataset
from mlp_eval.data.labels import names_of
from mlp_eval.data.stream import Rows
from mlp_eval.errors import UsageError
from mlp_eval.metrics.counts import Counts
from mlp_eval.metrics.samples import CellSamples, Mistakes, Samples, Spread
from mlp_eval.metrics.scores import AnyScores
from mlp_eval.model import Model
from mlp_eval.result import LISTED, Boundary, Exhibits, Mistake, Result, Setup
from mlp_eval.scoring import Pass, Scorer, expect_models
from mlp_eval.settings.inputs import AS_THEY_STAND
from mlp_eval.store.cache import Progress

if TYPE_CHECKING:
    from mlp_eval.prediction import Predictions

GALLERY = 36
GRID = 200


class Tally:
    """All that is gathered about one model during a pass."""

    def __init__(
        self,
        run: Pass,
        scorer: Scorer,
        top_k: int | None = None,
        curves: bool = False,
        exhibits: bool = False,
    ) -> None:
        classes, inputs = len(run.classes.names), scorer.model.sizes[0]
        self.run, self.scorer, self.keeps_exhibits = run, scorer, exhibits
        self.counts = Counts(classes, run.multilabel, top_k)
        self.mistakes = Mistakes(GALLERY if exhibits else LISTED)
        self.cells = CellSamples(classes, inputs) if exhibits and not run.multilabel else None
        self.is_unchecked = scorer.inputs.fact == AS_THEY_STAND
        self.has_boundary = bool(self.cells) and inputs == 2
        self.spread = Spread(inputs) if self.is_unchecked or self.has_boundary else None
        self.scores: list[tuple[Array, Array]] | None = [] if curves else None

    def add(self, rows: Rows, scores: AnyScores) -> Array:
        """Returns which rows are right."""
        right = scores.is_right(rows.labels)
        numbers = np.arange(rows.start, rows.start + len(right))
        block = Samples(numbers, rows.labels, scores.predicted, scores.log_confidence, rows.features)
        self.counts.add(scores, rows.labels, right)
        self.mistakes.add(block, right)
        for collection in self.cells, self.spread:
            if collection:
                collection.add(block)
        if self.scores is not None:
            self.scores.append((scores.log_probabilities().T.copy(), rows.labels))
        return right

    def result(self) -> Result:
        run, stream, names = self.run, self.run.stream, self.run.classes.names
        seconds = time.perf_counter() - run.started
        points = self.spread.kept if self.spread else None
        if points and self.is_unchecked:
            from mlp_eval.settings.candidates import check_unscaled

            check_unscaled(self.scorer.model, points.features[:, self.scorer.columns], points.labels)
        result = Result(setup_of(run, self.scorer), names, self.counts, seconds)
        if kept := self.mistakes.kept:
            rows = kept.rows.tolist()
            answers = names_of(kept.labels, names), names_of(kept.predicted, names)
            confidences = np.exp(kept.log_confidence).tolist()
            result.mistakes = list(map(Mistake, rows, map(stream.row_name, rows), *answers, confidences))
        if self.scores:
            result.curves = _curves(self.scores)
        if self.keeps_exhibits:
            result.exhibits = Exhibits(
                kept,
                self.cells.kept if self.cells else None,
                _boundary(self.scorer, points) if points and self.has_boundary else None,
                stream.image_shape,
                stream.source.feature_names,
                stream.source.files,
            )
        return result


def setup_of(run: Pass, scorer: Scorer) -> Setup:
    model, stream = scorer.model, run.stream
    return Setup(
        model.source,
        model.sizes,
        scorer.facts,
        stream.name,
        stream.source.split,
        stream.facts,
        run.batch_size,
    )


def _curves(blocks: list[tuple[Array, Array]]) -> list[Any]:
    from mlp_eval.metrics.curves import curve

    labels = np.concatenate([labels for _, labels in blocks])
    return [
        curve(
            np.concatenate([scores[index] for scores, _ in blocks]),
            labels[:, index] if labels.ndim > 1 else labels == index,
        )
        for index in range(len(blocks[0][0]))
    ]


def _boundary(scorer: Scorer, points: Samples) -> Boundary:
    low, high = points.features.min(axis=0).astype(float), points.features.max(axis=0).astype(float)
    margin = np.where(high > low, 0.08 * (high - low), 1)
    low, high = low - margin, high + margin
    centres = low + (high - low) * (np.arange(GRID)[:, None] + 0.5) / GRID
    grid = np.stack(np.meshgrid(*centres.T), axis=-1).reshape(-1, 2)
    return Boundary(low, high, scorer(grid).predicted.reshape(GRID, GRID), points)


def evaluate(
    model: Model,
    data: Any,
    *,
    batch_size: int | None = None,
    threshold: float | None = None,
    multilabel: bool = False,
    top_k: int | None = None,
    curves: bool = False,
    exhibits: bool = False,
    on_predictions: Callable[["Predictions"], None] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Scores a model on data from `load_data`, or on a (features, labels) pair.

    `exhibits` keeps the samples and curves that `save_report` shows.
    `on_predictions` is handed every block of rows, in order.
    """
    expect_models(model)
    if top_k is not None and (multilabel or not 1 <= top_k <= model.class_count):
        raise UsageError(
            f"--top-k is 1 to {model.class_count} for this model, and does not go with --multilabel."
        )
    run = Pass([model], as_dataset(data, labelled=True), True, batch_size, threshold, multilabel, progress)
    tally = Tally(run, run.scorers[0], top_k, curves or exhibits, exhibits)
    for rows, (scores,) in run:
        tally.add(rows, scores)
        if on_predictions:
            from mlp_eval.prediction import predictions_of

            on_predictions(predictions_of(run, rows, scores))
    return tally.result()

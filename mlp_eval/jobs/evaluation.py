"""Model and dataset to result, in one pass."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mlp_eval.binding.plan import RunOptions
from mlp_eval.data.dataset import as_dataset
from mlp_eval.data.opened import OpenData
from mlp_eval.jobs.scorer import Scorer
from mlp_eval.jobs.scoring import Pass
from mlp_eval.metrics.samples import Samples
from mlp_eval.model import Model, expect_models
from mlp_eval.progress import Progress
from mlp_eval.tasks.exhibits import Boundary
from mlp_eval.tasks.result import Result
from mlp_eval.tasks.task import Extras

if TYPE_CHECKING:
    from mlp_eval.jobs.prediction import Predictions

GRID = 200
MANY_CLASSES = 100


def evaluate(
    model: Model,
    data: Any,
    *,
    batch_size: int | None = None,
    threshold: float | None = None,
    multilabel: bool | None = None,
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
    options = RunOptions(labelled=True, threshold=threshold, multilabel=multilabel)
    run = Pass([model], as_dataset(data, labelled=True), options, batch_size, progress)
    (scorer,) = run.scorers
    setup, extras = scorer.setup, Extras(top_k, curves or exhibits, exhibits)
    if extras.curves and setup.rows is None and model.class_count > MANY_CLASSES:
        # Counting costs little beside so many scores, and tells at once whether they will fit.
        blocks = run.data.blocks([scorer.plan.selection.features], run.batch_size)
        setup = setup._replace(rows=sum(len(block.rows) for block in blocks))
    tally = scorer.plan.task.tally(setup, extras)
    for (scored,) in run:
        tally.add(*scored)
        if on_predictions:
            from mlp_eval.jobs.prediction import predictions_of

            on_predictions(predictions_of(scorer, scored))
    result = tally.result(run.seconds)
    if (
        result.exhibits
        and result.exhibits.cells
        and setup.input_width == 2
        and not scorer.plan.model.preprocessing
    ):
        result.exhibits = result.exhibits._replace(boundary=_boundary(scorer, run.data))
    return result


def _boundary(scorer: Scorer, data: OpenData) -> Boundary:
    features, labels = data.sample(*scorer.plan.selection.requests)
    scores, targets = scorer.scores(features), scorer.plan.targets(labels, range(len(labels)))
    points = Samples(np.arange(len(targets)), targets, scores.predicted, scores.log_confidence, features)
    low, high = features.min(axis=0).astype(float), features.max(axis=0).astype(float)
    margin = np.where(high > low, 0.08 * (high - low), 1)
    low, high = low - margin, high + margin
    centres = low + (high - low) * (np.arange(GRID)[:, None] + 0.5) / GRID
    grid = np.stack(np.meshgrid(*centres.T), axis=-1).reshape(-1, 2)
    return Boundary(low, high, scorer.scores(grid).predicted.reshape(GRID, GRID), points)

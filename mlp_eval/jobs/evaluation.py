"""Model and dataset to result, in one pass."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlp_eval.binding.plan import RunOptions
from mlp_eval.data.dataset import as_dataset
from mlp_eval.jobs.scoring import Pass
from mlp_eval.model import Model, expect_models
from mlp_eval.progress import Progress
from mlp_eval.tasks.classification import ClassificationResult
from mlp_eval.tasks.result import Result
from mlp_eval.tasks.task import Classification, Extras

if TYPE_CHECKING:
    from mlp_eval.jobs.prediction import Predictions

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
    run = labelled_pass(
        [model], data, batch_size=batch_size, threshold=threshold, multilabel=multilabel, progress=progress
    )
    return result_of(run, Extras(top_k, curves, exhibits), on_predictions)


def labelled_pass(
    models: list[Model],
    data: Any,
    *,
    batch_size: int | None,
    threshold: float | None,
    multilabel: bool | None,
    progress: Progress | None,
) -> Pass:
    """Binds the models, which settles their tasks. No row is scored yet."""
    expect_models(*models)
    options = RunOptions(labelled=True, threshold=threshold, multilabel=multilabel)
    return Pass(models, as_dataset(data, labelled=True), options, batch_size, progress)


def result_of(run: Pass, extras: Extras, on_predictions: Callable[["Predictions"], None] | None) -> Result:
    (scorer,) = run.scorers
    setup, task = scorer.setup, scorer.plan.task
    has_curves = isinstance(task, Classification) and (extras.curves or extras.exhibits)
    if has_curves and setup.rows is None and len(task.names) > MANY_CLASSES:
        # Counting costs little beside so many scores, and tells at once whether they will fit.
        blocks = run.data.blocks([scorer.plan.selection.features], run.batch_size)
        setup = setup._replace(rows=sum(len(block.rows) for block in blocks))
    tally = task.tally(setup, extras)
    for (scored,) in run:
        tally.add(*scored)
        if on_predictions:
            from mlp_eval.jobs.prediction import predictions_of

            on_predictions(predictions_of(scorer, scored))
    result = tally.result(run.seconds)
    if isinstance(result, ClassificationResult) and result.exhibits and result.exhibits.cells:
        from mlp_eval.jobs.boundary import boundary

        result.exhibits = result.exhibits._replace(boundary=boundary(scorer, run.data))
    return result

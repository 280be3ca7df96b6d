"""Two models on the same rows, in one pass."""

from typing import Any

import numpy as np

from mlp_eval.errors import UsageError
from mlp_eval.jobs.differences import ClassificationComparison, Comparison, ErrorChanges, RegressionComparison
from mlp_eval.jobs.evaluation import labelled_pass
from mlp_eval.jobs.scoring import Pass
from mlp_eval.model import Model, expect_models
from mlp_eval.progress import Progress
from mlp_eval.tasks.classification import ClassTally
from mlp_eval.tasks.regression import Regression
from mlp_eval.tasks.regression_tally import RegressionTally
from mlp_eval.tasks.task import Extras


def compare(
    a: Model,
    b: Model,
    data: Any,
    *,
    batch_size: int | None = None,
    threshold: float | None = None,
    multilabel: bool | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """`data` is as for `evaluate`."""
    expect_models(a, b)
    if "regression" in (a.task, b.task):
        _expect_common_targets(a, b)
    models = _with_common_classes(a, b)
    run = labelled_pass(
        models, data, batch_size=batch_size, threshold=threshold, multilabel=multilabel, progress=progress
    )
    # Only the data settle the task of a model whose file does not.
    task_a, task_b = (scorer.plan.task for scorer in run.scorers)
    if isinstance(task_a, Regression) != isinstance(task_b, Regression):
        raise _mixed_tasks(*((a, b) if isinstance(task_a, Regression) else (b, a)))
    if type(task_a) is not type(task_b):
        raise UsageError("Only one of the two models is multi-label. Use --multilabel or --no-multilabel.")
    if isinstance(task_a, Regression):
        _expect_common_targets(a, b)
        return _compare_errors(run)
    return _compare_accuracy(run)


def _compare_accuracy(run: Pass) -> Comparison:
    tally_a, tally_b = (scorer.plan.task.tally(scorer.setup, Extras()) for scorer in run.scorers)
    assert isinstance(tally_a, ClassTally) and isinstance(tally_b, ClassTally)
    only_a = only_b = 0
    for scored_a, scored_b in run:
        right_a, right_b = tally_a.add(*scored_a), tally_b.add(*scored_b)
        only_a += int(np.count_nonzero(right_a & ~right_b))
        only_b += int(np.count_nonzero(right_b & ~right_a))
    return ClassificationComparison(tally_a.result(run.seconds), tally_b.result(run.seconds), only_a, only_b)


def _compare_errors(run: Pass) -> Comparison:
    tally_a, tally_b = (scorer.plan.task.tally(scorer.setup, Extras()) for scorer in run.scorers)
    assert isinstance(tally_a, RegressionTally) and isinstance(tally_b, RegressionTally)
    changes = ErrorChanges(_order_of_targets(run))
    for scored_a, scored_b in run:
        changes.add(tally_a.add(*scored_a), tally_b.add(*scored_b))
    return RegressionComparison(tally_a.result(run.seconds), tally_b.result(run.seconds), changes)


def _order_of_targets(run: Pass) -> list[int]:
    """For each of A's targets, its place among B's. Each model takes the label columns in its own order."""
    ours, theirs = (scorer.plan.selection.labels for scorer in run.scorers)
    if ours and theirs and ours.columns != theirs.columns:
        return list(map(theirs.columns.index, ours.columns))
    return list(range(len(run.scorers[0].plan.task.names)))


def _expect_common_targets(a: Model, b: Model) -> None:
    for regressor, other in (a, b), (b, a):
        if other.output or other.classes or other.task == "multi-label":
            raise _mixed_tasks(regressor, other)
    if a.output_width != b.output_width:
        raise UsageError(
            f"{a.source} has {a.output_width} output(s), but {b.source} has {b.output_width}. "
            "They cannot be scored on the same targets."
        )


def _mixed_tasks(regressor: Model, classifier: Model) -> UsageError:
    is_certain = classifier.output == "softmax" or classifier.classes
    advice = "" if is_certain else " If both predict amounts, use --regression."
    return UsageError(
        f"{regressor.source} predicts amounts, but {classifier.source} is taken to predict classes. "
        f"They cannot be compared.{advice}"
    )


def _with_common_classes(a: Model, b: Model) -> list[Model]:
    """Both models with their classes in one order, where both name them."""
    if a.class_count != b.class_count:
        raise UsageError(
            f"{a.source} has {a.class_count} classes, but {b.source} has {b.class_count}. "
            "They cannot be scored on the same labels."
        )
    labels_a, labels_b = _labels(a), _labels(b)
    if not (labels_a and labels_b) or labels_a == labels_b:
        return [a, b]
    if set(labels_a) == set(labels_b):
        return [a, _in_class_order(b, [labels_b.index(label) for label in labels_a], a)]
    if not a.class_names or a.class_names != b.class_names:
        odd = min(set(labels_a) ^ set(labels_b))
        raise UsageError(f"The two models name different classes, such as {odd}.")
    return [a, b]


def _in_class_order(model: Model, order: list[int], first: Model) -> Model:
    if model.output_width == 1:
        graph = model.graph.followed_by("affine", "the other class", factor=-np.ones(1), offset=np.zeros(1))
    else:
        graph = model.graph.followed_by("select", "the order of classes", columns=order)
    is_mirrored = model.threshold is not None and model.task is None
    threshold = 1 - (model.threshold or 0) if is_mirrored else model.threshold
    return model._replace(
        graph=graph, threshold=threshold, classes=first.classes, class_names=first.class_names
    )


def _labels(model: Model) -> tuple[str, ...] | None:
    return model.class_names if model.has_numbered_classes else model.classes

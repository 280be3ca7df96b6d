"""A model's answer for each row."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.binding.plan import RunOptions
from mlp_eval.data.dataset import as_dataset
from mlp_eval.jobs.scorer import Scored, Scorer
from mlp_eval.jobs.scoring import Pass
from mlp_eval.metrics.samples import row_numbers
from mlp_eval.model import Model, expect_models
from mlp_eval.progress import Progress
from mlp_eval.tasks.classes import names_of
from mlp_eval.tasks.task import ClassScores


@dataclass(eq=False)
class Predictions(ABC):
    source: str
    rows: Rows
    files: list[str] | None  # where each row is an image file
    predicted: Array
    labels: Array | None  # in the form of `predicted`

    @property
    def sources(self) -> list[str]:
        return self.files or [f"{self.source}:{row}" for row in self.rows]

    @abstractmethod
    def to_list(self) -> list[dict[str, Any]]:
        """Plain values, as `--format json` prints them."""


@dataclass(eq=False)
class ClassPredictions(Predictions):
    """`predicted` holds class numbers, or a row of truth values each for multi-label work."""

    class_names: list[str]
    probabilities: Array  # (rows, classes); a network's sigmoid outputs need not add up to 1

    @property
    def names(self) -> list[Any]:
        return names_of(self.predicted, self.class_names)

    def to_list(self) -> list[dict[str, Any]]:
        columns = zip(self.sources, self.names, self.probabilities.tolist(), strict=True)
        return [
            {"source": source, "prediction": name, "probabilities": values}
            for source, name, values in columns
        ]


@dataclass(eq=False)
class RegressionPredictions(Predictions):
    """As in scikit-learn, `predicted` is (rows,) for one target, and (rows, targets) for several."""

    target_names: list[str]

    def to_list(self) -> list[dict[str, Any]]:
        pairs = zip(self.sources, self.predicted.tolist(), strict=True)
        return [{"source": source, "prediction": amounts} for source, amounts in pairs]


def predictions_of(scorer: Scorer, scored: Scored) -> Predictions:
    rows, scores, names = scored.rows, scored.scores, scorer.plan.task.names
    files = scorer.setup.files and [scorer.setup.files[row] for row in rows]
    place = scorer.setup.data, rows, files
    predicted, labels = scores.predicted, scored.targets if len(scored.targets) else None
    if isinstance(scores, ClassScores):
        shown = scores.log_probabilities() if _is_one_vs_rest(scorer.plan.model) else scores.log_outputs()
        return ClassPredictions(*place, predicted, labels, names, np.exp(shown))
    if len(names) == 1:
        predicted, labels = predicted[:, 0], None if labels is None else labels[:, 0]
    return RegressionPredictions(*place, predicted, labels, names)


def _is_one_vs_rest(model: Model) -> bool:
    """A linear classifier that records its classes is scikit-learn's, which shares out several sigmoids."""
    return bool(model.classes) and model.task is None and len(model.graph.dense_steps) == 1


def predict(
    model: Model,
    data: Any,
    *,
    batch_size: int | None = None,
    threshold: float | None = None,
    multilabel: bool | None = None,
    progress: Progress | None = None,
) -> Predictions:
    """`data` comes from `load_data`, or is a path or an array of features."""
    expect_models(model)
    options = RunOptions(labelled=False, threshold=threshold, multilabel=multilabel)
    run = Pass([model], as_dataset(data, labelled=False), options, batch_size, progress)
    return _joined([predictions_of(run.scorers[0], scored) for (scored,) in run])


def _joined(blocks: Sequence[Predictions]) -> Predictions:
    first, last = blocks[0], blocks[-1]
    names = [name for name in ("predicted", "probabilities") if hasattr(first, name)]
    fields: dict[str, Any] = {
        name: np.concatenate([getattr(each, name) for each in blocks]) for name in names
    }
    if isinstance(last.rows, range):
        fields["rows"] = range(first.rows[0], last.rows.stop)
    else:
        fields["rows"] = np.concatenate([row_numbers(each.rows) for each in blocks])
    return replace(
        first, files=first.files and [file for each in blocks for file in each.files or ()], **fields
    )

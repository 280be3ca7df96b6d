"""A model's answer for each row."""

from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.binding.plan import RunOptions
from mlp_eval.data.dataset import as_dataset
from mlp_eval.jobs.scorer import Scored, Scorer
from mlp_eval.jobs.scoring import Pass
from mlp_eval.model import Model, expect_models
from mlp_eval.progress import Progress
from mlp_eval.tasks.classes import names_of


class Predictions(NamedTuple):
    """`predicted` and `labels` hold class numbers, or a row of truth values each for multi-label work."""

    class_names: list[str]
    source: str
    rows: Rows
    files: list[str] | None  # where each row is an image file
    predicted: Array
    probabilities: Array  # (rows, classes)
    labels: Array | None = None

    @property
    def sources(self) -> list[str]:
        return self.files or [f"{self.source}:{row}" for row in self.rows]

    @property
    def names(self) -> list[Any]:
        return names_of(self.predicted, self.class_names)

    def to_list(self) -> list[dict[str, Any]]:
        columns = zip(self.sources, self.names, self.probabilities.tolist(), strict=True)
        return [
            {"source": source, "prediction": name, "probabilities": values}
            for source, name, values in columns
        ]


def predictions_of(scorer: Scorer, scored: Scored) -> Predictions:
    rows, files = scored.rows, scorer.setup.files
    return Predictions(
        class_names=scorer.plan.task.classes.names,
        source=scorer.setup.data,
        rows=rows,
        files=files and [files[row] for row in rows],
        predicted=scored.scores.predicted,
        probabilities=np.exp(scored.scores.log_probabilities()),
        labels=scored.targets if len(scored.targets) else None,
    )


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
    blocks = [predictions_of(run.scorers[0], scored) for (scored,) in run]
    numbers = [block.rows for block in blocks]
    return blocks[0]._replace(
        rows=range(sum(map(len, numbers))) if run.data.chosen is None else np.concatenate(numbers),
        files=run.data.source.files,
        predicted=np.concatenate([block.predicted for block in blocks]),
        probabilities=np.concatenate([block.probabilities for block in blocks]),
    )

"""A model's answer for each row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.dataset import as_dataset
from mlp_eval.data.labels import names_of
from mlp_eval.data.stream import Rows
from mlp_eval.metrics.scores import AnyScores
from mlp_eval.model import Model
from mlp_eval.scoring import Pass, expect_models
from mlp_eval.store.cache import Progress


class Predictions(NamedTuple):
    """`predicted` and `labels` hold class numbers, or a row of truth values each for multi-label work."""

    class_names: list[str]
    source: str
    rows: range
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


def predictions_of(run: Pass, rows: Rows, scores: AnyScores) -> Predictions:
    numbers = range(rows.start, rows.start + len(rows.features))
    files = run.stream.source.files and run.stream.source.files[numbers.start : numbers.stop]
    probabilities = np.exp(scores.log_probabilities())
    labels = rows.labels if len(rows.labels) else None
    return Predictions(
        run.classes.names, run.data.name, numbers, files, scores.predicted, probabilities, labels
    )


def predict_blocks(run: Pass) -> Iterator[tuple[Predictions, Array]]:
    """Each block's predictions, with the features that they came from."""
    for rows, (scores,) in run:
        yield predictions_of(run, rows, scores), rows.features


def predict(
    model: Model,
    data: Any,
    *,
    batch_size: int | None = None,
    threshold: float | None = None,
    multilabel: bool = False,
    progress: Progress | None = None,
) -> Predictions:
    """`data` comes from `load_data`, or is a path or an array of features."""
    expect_models(model)
    run = Pass([model], as_dataset(data, labelled=False), False, batch_size, threshold, multilabel, progress)
    blocks = [block for block, _ in predict_blocks(run)]
    return blocks[0]._replace(
        rows=range(blocks[-1].rows.stop),
        files=run.stream.source.files,
        predicted=np.concatenate([block.predicted for block in blocks]),
        probabilities=np.concatenate([block.probabilities for block in blocks]),
    )

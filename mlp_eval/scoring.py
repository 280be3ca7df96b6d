"""The single pass that evaluation, prediction and comparison share: rows in, scores out."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.dataset import Dataset
from mlp_eval.data.source import columns_by_name
from mlp_eval.data.stream import Rows, Stream
from mlp_eval.errors import FileError, Question, UsageError
from mlp_eval.files.faults import reading
from mlp_eval.metrics.scores import AnyScores, MultilabelScores, Scores
from mlp_eval.model import STACK_VALUES, Fact, Forward, Model
from mlp_eval.parallel import cores, ordered_map
from mlp_eval.settings.inputs import classes_of, settle_inputs, wanted_by
from mlp_eval.store.cache import Progress

LONG_JOB_PRODUCTS = 1_000_000_000  # of weights and rows: about 20 ms


def expect_models(*models: object) -> None:
    for model in models:
        if not isinstance(model, Model):
            raise UsageError(f"The model is a {type(model).__name__}. Pass what load_model(path) returns.")


def fastest_batch_size(model: Model) -> int:
    """As many rows as stay in the cache, but enough to repay reading a large matrix for each product."""
    return 1 << max(8, min(12, round(math.log2(STACK_VALUES / max(model.sizes)))))


class Scorer:
    """One model, bound to the scaling and the order of columns that these data need."""

    def __init__(self, model: Model, stream: Stream, threshold: float | None) -> None:
        inputs = settle_inputs(model, stream)
        if isinstance(inputs, Question):
            from mlp_eval.settings.candidates import missing_facts

            raise missing_facts(model.source, [], [({}, model)], stream)
        self.model, self.inputs, self.multilabel = model, inputs, stream.wanted.classes.multilabel
        self.forward = Forward(model, inputs.scaling, stream.wanted.batch_size)
        self.threshold = 0.5 if threshold is None else threshold
        self.facts = {**model.facts, "scale": inputs.fact}
        if threshold is not None or self.multilabel or model.sizes[-1] == 1:
            self.facts["threshold"] = Fact(
                f"{self.threshold:g}", "default" if threshold is None else "option"
            )
        # Only the second of two models can find the columns in another order than its own.
        header = stream.source.feature_names or stream.wanted.feature_names
        with reading(stream.name):
            order = header and columns_by_name(header, wanted_by(model, stream.wanted.classes, True))
        self.columns = order if order and order != sorted(order) else slice(None)

    def __call__(self, features: Array, first_row: int = 0) -> AnyScores:
        logits = self.forward(features[:, self.columns])
        if not np.isfinite(logits).all():
            row = first_row + np.isfinite(logits).all(axis=1).argmin()
            raise FileError(
                f"{self.model.source} overflows on row {row} (counting from 0). Check that row and --scale."
            )
        if self.multilabel:
            return MultilabelScores(logits, self.threshold)
        return Scores(logits, self.model.output, self.threshold)


class Pass:
    """The first model decides how the data are read."""

    def __init__(
        self,
        models: Sequence[Model],
        data: Dataset,
        labelled: bool,
        batch_size: int | None,
        threshold: float | None,
        multilabel: bool,
        progress: Progress | None,
    ) -> None:
        self.started = time.perf_counter()
        lead = models[0]
        self.multilabel = multilabel = multilabel and lead.sizes[-1] > 1
        if batch_size is not None and (batch_size < 1 or batch_size % 1):
            raise UsageError("batch_size must be a whole number, and at least 1.")
        if threshold is not None and not (0 <= threshold <= 1 and (multilabel or lead.class_count == 2)):
            raise UsageError("--threshold is a probability, for two classes or for --multilabel.")
        self.batch_size = int(batch_size or min(map(fastest_batch_size, models)))
        self.data, self.progress = data, progress
        self.classes = classes_of(lead, data.class_names, data.options.label_offset, multilabel)
        models = [_with_sigmoids(model) if multilabel else model for model in models]
        wanted = wanted_by(lead, self.classes, labelled, self.batch_size)
        if any(not (model.feature_names or (model.scale and model.scale.columns)) for model in models):
            wanted = wanted._replace(feature_names=None, column_order=None)  # one goes by position
        self.stream = data.open(wanted)
        try:
            self.scorers = [Scorer(model, self.stream, threshold) for model in models]
        except BaseException:
            self.stream.close()
            raise
        self._pixel_range = max(scorer.inputs.pixel_range or 0 for scorer in self.scorers)

    def _score(self, rows: Rows) -> tuple[Rows, list[AnyScores]]:
        self.stream.check(rows, self._pixel_range)
        return rows, [scorer(rows.features, rows.start) for scorer in self.scorers]

    def __iter__(self) -> Iterator[tuple[Rows, list[AnyScores]]]:
        products = sum(layer.weights.size for scorer in self.scorers for layer in scorer.model.layers)
        is_long_job = (self.stream.count or 0) * products > LONG_JOB_PRODUCTS
        with (
            closing(self.stream),
            cores(is_long_job) as workers,
            closing(ordered_map(self._score, self.stream, workers)) as scored,
        ):
            for rows, scores in scored:
                yield rows, scores
                if self.progress:
                    self.progress("rows", rows.start + len(rows.features), self.stream.count)


def _with_sigmoids(model: Model) -> Model:
    fact = model.facts["output_activation"]
    if model.output == "sigmoid":
        return model
    if fact.origin != "default":
        raise UsageError(
            f"--multilabel needs sigmoid outputs, but {model.source} ends in a softmax ({fact.origin})."
        )
    return model._replace(
        output="sigmoid", facts={**model.facts, "output_activation": Fact("sigmoid", "option")}
    )

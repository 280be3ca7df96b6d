"""The single pass that evaluation, prediction and comparison share: rows in, scores out."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.binding.bind import bind
from mlp_eval.binding.plan import Plan, RunOptions
from mlp_eval.binding.values import expect_usable
from mlp_eval.data.dataset import Dataset
from mlp_eval.data.opened import Block, OpenData
from mlp_eval.errors import FileError, UsageError
from mlp_eval.files.faults import reading
from mlp_eval.graph.executor import STACK_VALUES, run_in_batches
from mlp_eval.graph.folding import fold
from mlp_eval.jobs.parallel import cores, ordered_map
from mlp_eval.model import Model
from mlp_eval.progress import Progress
from mlp_eval.tasks.result import Setup
from mlp_eval.tasks.task import Scores

LONG_JOB_PRODUCTS = 1_000_000_000  # of weights and rows: about 20 ms
BLOCK_BYTES = 4_000_000
MOST_BLOCK_ROWS = 16_384


class Scored(NamedTuple):
    """One model's view of a block of rows."""

    rows: Rows
    features: Array
    scores: Scores
    targets: Array  # empty where the run has no labels


class Scorer:
    """Carries out one plan."""

    def __init__(self, plan: Plan, data: OpenData, batch_size: int) -> None:
        self.plan = plan
        self.graph = fold(plan.graph)
        self.widest = max(plan.model.sizes)
        self.setup = Setup(
            model=plan.model.source,
            layers=plan.model.sizes,
            model_facts=plan.model_facts,
            data=data.name,
            split=data.source.split,
            data_facts=plan.data_facts,
            batch_size=batch_size,
            rows=data.count(plan.selection.features),
            image_shape=plan.selection.image_shape,
            feature_names=plan.selection.feature_names,
            files=data.source.files,
            input_width=plan.model.input_width,
            categories=plan.model.preprocessing.categories if plan.model.preprocessing else {},
            gaps=Counter(),
            unseen=Counter(),
        )

    def score_block(self, block: Block) -> Scored:
        plan, labels = self.plan, self.plan.selection.labels
        features = block.values[plan.selection.features]
        targets = plan.targets(block.values[labels], block.rows) if labels else np.empty(0)
        with reading(self.setup.data):
            expect_usable(features, block.rows, plan.pixel_range)
        return Scored(block.rows, features, self.scores(features, block.rows), targets)

    def scores(self, features: Array, rows: Rows | None = None) -> Scores:
        logits = run_in_batches(self.graph, features, self.setup.batch_size, self.widest)
        if not np.isfinite(logits).all():
            row = (range(len(logits)) if rows is None else rows)[np.isfinite(logits).all(axis=1).argmin()]
            raise FileError(
                f"{self.setup.model} overflows on row {row} (counting from 0). Check that row and --scale."
            )
        return self.plan.task.scores(logits)


class Pass:
    """Binds the models when it is made. Iterating reads the data once, and gives each model's view of it."""

    def __init__(
        self,
        models: Sequence[Model],
        dataset: Dataset,
        options: RunOptions,
        batch_size: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        if batch_size is not None and (batch_size < 1 or batch_size % 1):
            raise UsageError("batch_size must be a whole number, and at least 1.")
        self._started = time.perf_counter()
        self.data, self.progress = dataset.open(), progress
        self.batch_size = int(batch_size or min(map(_fastest_batch_size, models)))
        self.scorers = [Scorer(plan, self.data, self.batch_size) for plan in bind(models, self.data, options)]

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def __iter__(self) -> Iterator[list[Scored]]:
        requests = [request for scorer in self.scorers for request in scorer.plan.selection.requests]
        total = self.scorers[0].setup.rows
        products = sum(scorer.graph.weight_count for scorer in self.scorers)
        # glibc maps fresh pages for each large array until a larger one was freed, which is slow.
        np.empty(BLOCK_BYTES, np.uint8)
        with (
            cores(is_long_job=(total or 0) * products > LONG_JOB_PRODUCTS) as workers,
            closing(self.data.blocks(requests, self._block_rows(total, workers))) as blocks,
            closing(ordered_map(self._score, blocks, workers)) as scored,
        ):
            done = 0
            for views in scored:
                yield views
                done += len(views[0].rows)
                if self.progress:
                    self.progress("rows", done, total)

    def _score(self, block: Block) -> list[Scored]:
        return [scorer.score_block(block) for scorer in self.scorers]

    def _block_rows(self, total_rows: int | None, workers: int) -> int:
        """Whole batches: a few megabytes with their scores, or less if each thread would not get a block."""
        plans = [scorer.plan for scorer in self.scorers]
        widths = {plan.selection.features: plan.graph.input_width for plan in plans}
        row_bytes = sum(width * self.data.source.value_bytes(request) for request, width in widths.items())
        row_bytes += sum(4 * plan.model.class_count for plan in plans)
        batches = min(BLOCK_BYTES // row_bytes, MOST_BLOCK_ROWS) // self.batch_size
        if total_rows:
            batches = min(batches, math.ceil(total_rows / workers / self.batch_size))
        return max(1, batches) * self.batch_size


def _fastest_batch_size(model: Model) -> int:
    """As many rows as stay in the cache, but enough to repay reading a large matrix for each product."""
    return 1 << max(8, min(12, round(math.log2(STACK_VALUES / max(model.sizes)))))

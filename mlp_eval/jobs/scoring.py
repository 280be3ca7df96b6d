"""The single pass that evaluation, prediction and comparison share: rows in, scores out."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from mlp_eval.binding.bind import bind
from mlp_eval.binding.plan import RunOptions, rows_with_room
from mlp_eval.data.dataset import Dataset
from mlp_eval.data.opened import Block
from mlp_eval.errors import UsageError
from mlp_eval.graph.executor import STACK_VALUES
from mlp_eval.jobs.scorer import Scored, Scorer
from mlp_eval.model import Model
from mlp_eval.parallel import cores, ordered_map
from mlp_eval.progress import Progress

LONG_JOB_PRODUCTS = 1_000_000_000  # of weights and rows: about 20 ms
BLOCK_BYTES = 4_000_000
REUSED_BYTES = 30 << 20  # just under the largest size that glibc learns from
MOST_BLOCK_ROWS = 16_384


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
        self.progress = progress
        self.batch_size = int(batch_size or min(map(_fastest_batch_size, models)))
        self.data, plans = bind(models, dataset.open(), options)
        self.scorers = [Scorer(plan, self.data, self.batch_size) for plan in plans]

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def __iter__(self) -> Iterator[list[Scored]]:
        requests = [request for scorer in self.scorers for request in scorer.plan.selection.requests]
        total = self.scorers[0].setup.rows
        products = sum(scorer.graph.weight_count for scorer in self.scorers)
        # Rows that cannot be counted are text, and BLAS's idle threads would spin on the parser's cores.
        is_long_job = total is None or total * products > LONG_JOB_PRODUCTS
        # glibc maps fresh pages for each large array until a larger one was freed, which is slow.
        np.empty(REUSED_BYTES, np.uint8)
        with (
            cores(is_long_job=is_long_job) as workers,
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
        widths = {plan.selection.features: plan.model.input_width for plan in plans}
        row_bytes = sum(width * self.data.source.value_bytes(request) for request, width in widths.items())
        row_bytes += sum(4 * plan.model.class_count for plan in plans)
        row_bytes += sum(8 * scorer.prepared_width for scorer in self.scorers)
        batches = min(BLOCK_BYTES // row_bytes, MOST_BLOCK_ROWS) // self.batch_size
        if total_rows:
            batches = min(batches, math.ceil(total_rows / workers / self.batch_size))
        return max(1, batches) * self.batch_size


def _fastest_batch_size(model: Model) -> int:
    """As many rows as stay in the cache, but enough to repay reading a large matrix for each product."""
    widest = max(model.graph.widths().values())
    return rows_with_room(model.graph, 1 << max(8, min(12, round(math.log2(STACK_VALUES / widest)))))

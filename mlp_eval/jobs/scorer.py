"""Carries out one plan on a block of rows."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.binding.plan import Plan
from mlp_eval.binding.values import expect_usable
from mlp_eval.data.opened import Block, OpenData
from mlp_eval.errors import FileError
from mlp_eval.files.faults import reading
from mlp_eval.graph.executor import run_in_batches
from mlp_eval.graph.folding import fold
from mlp_eval.tasks.result import Setup
from mlp_eval.tasks.task import Scores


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

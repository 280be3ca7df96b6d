"""Carries out one plan on a block of rows."""

from collections import Counter
from threading import Lock
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.binding.features import prepared
from mlp_eval.binding.plan import Plan
from mlp_eval.data.opened import Block, OpenData
from mlp_eval.errors import FileError
from mlp_eval.files.faults import reading
from mlp_eval.graph.executor import run_in_batches
from mlp_eval.graph.folding import fold
from mlp_eval.graph.transforms import Unfit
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
        self.selection, self.graph = plan.selection, fold(plan.graph)
        self.prepared_width = 0  # the most columns that a row has during preprocessing
        if plan.selection.preprocessing:
            from mlp_eval.graph.lookups import with_lookups

            preprocessing, self.graph = with_lookups(plan.selection.preprocessing, self.graph)
            self.selection = plan.selection._replace(preprocessing=preprocessing)
            self.prepared_width = max(preprocessing.widths().values())
        self.widest = max(self.graph.widths().values())
        self._counting = Lock()  # blocks are scored on several threads
        model = plan.model
        self.setup = Setup(
            model=model.source,
            layers=model.sizes if model.graph.is_chain else [model.graph.input_width, *model.sizes[1:]],
            graph_outputs=None if model.graph.is_chain else model.output_width,
            model_facts=plan.model_facts,
            data=data.name,
            split=data.source.split or data.options.split or ("test" if data.options.test_size else None),
            data_facts=plan.data_facts,
            batch_size=batch_size,
            rows=data.count(plan.selection.features),
            image_shape=plan.selection.image_shape,
            feature_names=plan.selection.feature_names,
            files=data.source.files,
            input_width=model.input_width,
            categories=model.preprocessing.categories if model.preprocessing else {},
            gaps=Counter(),
            unseen=Counter(),
        )

    def score_block(self, block: Block) -> Scored:
        plan, labels = self.plan, self.plan.selection.labels
        features = block.values[plan.selection.features]
        targets = plan.targets(block.values[labels], block.rows) if labels else np.empty(0)
        with reading(self.setup.data):
            inputs = prepared(self.selection, features, block.rows, plan.pixel_range)
        if plan.selection.preprocessing:
            self._count_gaps_and_unseen(features)
        return Scored(block.rows, features, self.scores(inputs, block.rows), targets)

    def scores(self, inputs: Array, rows: Rows | None = None) -> Scores:
        rows = range(len(inputs)) if rows is None else rows
        try:
            logits = run_in_batches(self.graph, inputs, self.setup.batch_size, self.widest)
        except Unfit as unfit:
            raise FileError(f"{self.setup.data}: {unfit.among(rows)}") from None
        if not np.isfinite(logits).all():
            row = rows[np.isfinite(logits).all(axis=1).argmin()]
            raise FileError(
                f"{self.setup.model} overflows on row {row} (counting from 0). Check that row and --scale."
            )
        return self.plan.task.scores(logits)

    def _count_gaps_and_unseen(self, features: Array) -> None:
        from mlp_eval.categories import UNSEEN

        names, categories = self.setup.feature_names, self.setup.categories
        gaps = np.isnan(features).sum(axis=0)
        unseen = {at: int((features[:, at] == UNSEEN).sum()) for at, each in categories.items() if each.names}
        with self._counting:
            for at in gaps.nonzero()[0].tolist():
                if at in unseen or at not in categories:  # a column that is dropped has no gaps to fill
                    self.setup.gaps[names[at] if names else str(at)] += int(gaps[at])
            self.setup.unseen.update({names[at] if names else str(at): n for at, n in unseen.items() if n})

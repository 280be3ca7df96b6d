"""Runs a plan on a sample of the labelled rows."""

from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.binding.features import first_rows, sample
from mlp_eval.binding.plan import Plan, rows_with_room
from mlp_eval.binding.values import unscaled_column
from mlp_eval.data.opened import OpenData
from mlp_eval.data.parts import sample_rows, thinned
from mlp_eval.errors import MlpEvalError
from mlp_eval.graph.executor import run_in_batches
from mlp_eval.graph.folding import fold
from mlp_eval.graph.transforms import Unfit

PRODUCTS_PER_TRIAL = 1_000_000_000  # of weights and rows: a larger net is tried on fewer rows
FEWEST_ROWS = 200
BATCH_SIZE = 100  # a larger product wakes BLAS's own threads, which then spin beside the pass
SCALED_LEEWAY = 5  # a single row may lie ten standard deviations from the mean


class Trial(NamedTuple):
    logits: Array
    targets: Array

    @property
    def is_usable(self) -> bool:
        return bool(np.isfinite(self.logits).all())


def try_plan(plan: Plan, data: OpenData) -> Trial:
    most = max(FEWEST_ROWS, PRODUCTS_PER_TRIAL // plan.graph.weight_count)
    most = min(most, sample_rows(plan.model.class_count))
    features, labels = thinned([sample(data, plan.selection)], most)
    return Trial(_outputs(plan, features), _targets(plan, labels, data))


def has_scaled_outputs(plan: Plan, data: OpenData) -> bool:
    """Outputs such as 60,000 are in the target's own units, whatever lies beside the model."""
    outputs = _outputs(plan, first_rows(data, plan.selection))
    return unscaled_column(outputs / SCALED_LEEWAY) is None


def _outputs(plan: Plan, features: Array) -> Array:
    graph = fold(plan.graph)
    try:
        return run_in_batches(
            graph, features, rows_with_room(graph, BATCH_SIZE), max(graph.widths().values())
        )
    except Unfit:  # the pass names its row
        return np.full((len(features), 1), np.nan)


def _targets(plan: Plan, labels: Array, data: OpenData) -> Array:
    try:
        return plan.targets(labels, range(len(labels)))
    except MlpEvalError:
        # A sample's rows have no numbers, so a pass finds the first fault and names its row.
        for block in data.blocks(plan.selection.requests, sample_rows(plan.model.input_width)):
            plan.targets(block.values[plan.selection.requests[1]], block.rows)
        raise

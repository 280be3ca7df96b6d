"""Fits `standard` and `minmax` to training data, as scikit-learn's scalers do."""

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.binding import values
from mlp_eval.binding.applicable import expect_applicable
from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.selecting import select
from mlp_eval.binding.task_choice import choose_task
from mlp_eval.data.opened import OpenData
from mlp_eval.data.parts import sample_rows
from mlp_eval.errors import MissingFacts
from mlp_eval.files.faults import reading
from mlp_eval.model import Model
from mlp_eval.scaling import Scaling

EPSILON = np.finfo(float).eps


class ColumnStatistics:
    """Gathered a block at a time."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = self.squares = np.zeros(1)
        self.lowest, self.highest = np.array([np.inf]), np.array([-np.inf])

    def add(self, features: Array) -> None:
        # Chan's update: a sum of squares about zero would lose a column near 1.7e9.
        rows, total = len(features), self.count + len(features)
        with np.errstate(all="ignore"):
            gap = features.mean(axis=0, dtype=float) - self.mean
            within = rows * features.var(axis=0, dtype=float)
            self.squares = self.squares + within + gap**2 * self.count * rows / total
            self.mean, self.count = self.mean + gap * rows / total, total
        self.lowest = np.minimum(self.lowest, features.min(axis=0))
        self.highest = np.maximum(self.highest, features.max(axis=0))

    def scaling(self, name: str) -> Scaling:
        """A column that is constant, up to the rounding that scikit-learn allows for, is divided by 1."""
        with np.errstate(all="ignore"):
            if name == "standard":
                variance, error = self.squares / self.count, self.count * EPSILON
                is_constant = variance <= error * variance + (error * self.mean) ** 2
                return Scaling(name, self.mean, np.where(is_constant, 1, np.sqrt(variance)))
            span = self.highest - self.lowest
        return Scaling(name, self.lowest, np.where(span < 10 * EPSILON, 1, span))


def fit_to_sample(name: str, features: Array) -> Scaling:
    statistics = ColumnStatistics()
    statistics.add(features)
    return statistics.scaling(name)


def fit(name: str, model: Model, data: OpenData) -> Scaling:
    expect_applicable(data)
    task = choose_task(model, data, RunOptions(labelled=False, multilabel=model.task == "multi-label"))
    selection = select(model._replace(scaling=None, needs_header=False), data, task, labelled=False)
    if selection.questions:
        raise MissingFacts(data.name, selection.questions)
    statistics = ColumnStatistics()
    for block in data.blocks([selection.features], sample_rows(model.graph.input_width)):
        with reading(data.name):
            values.expect_usable(block.values[selection.features], block.rows)
        statistics.add(block.values[selection.features])
    lowest, highest = statistics.lowest.min(), statistics.highest.max()
    top = None
    if lowest >= 0 and (selection.is_image or values.has_image_width(model.graph.input_width)):
        top = 1 if highest <= values.UNIT_TOP else 255 if values.BRIGHT <= highest <= 255 else None
    return statistics.scaling(name)._replace(pixel_range=top, columns=selection.feature_names)

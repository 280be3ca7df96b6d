"""The decision boundary of a classifier that takes two numbers."""

import numpy as np

from mlp_eval.data.opened import OpenData
from mlp_eval.errors import FileError
from mlp_eval.jobs.scorer import Scorer
from mlp_eval.metrics.samples import Samples
from mlp_eval.tasks.exhibits import Boundary

GRID = 200


def boundary(scorer: Scorer, data: OpenData) -> Boundary | None:
    # Preprocessing may take codes of text, or refuse points of the grid.
    if scorer.setup.input_width != 2 or scorer.plan.selection.preprocessing:
        return None
    features, labels = data.sample(*scorer.plan.selection.requests)
    scores, targets = scorer.scores(features), scorer.plan.targets(labels, range(len(labels)))
    points = Samples(np.arange(len(targets)), targets, scores.predicted, np.zeros(len(targets)), features)
    low, high = features.min(axis=0).astype(float), features.max(axis=0).astype(float)
    margin = np.where(high > low, 0.08 * (high - low), 1)
    low, high = low - margin, high + margin
    centres = low + (high - low) * (np.arange(GRID)[:, None] + 0.5) / GRID
    grid = np.stack(np.meshgrid(*centres.T), axis=-1).reshape(-1, 2)
    try:
        return Boundary(low, high, scorer.scores(grid).predicted.reshape(GRID, GRID), points)
    except FileError:  # a root or a quotient in the network may have no value outside the data
        return None

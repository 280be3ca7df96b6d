"""Each output is an amount. A row's target is a number for each, and an error is prediction minus label."""

import math
from typing import Any

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.categories import GAP_SPELLINGS
from mlp_eval.errors import FileError, UsageError
from mlp_eval.metrics.moments import root_sum_of_squares
from mlp_eval.tasks.regression_tally import FIGURES, RegressionResult, RegressionTally, mean_r2
from mlp_eval.tasks.result import Setup
from mlp_eval.tasks.task import BalancedLosses, Extras, Scores, Tally, Task


class Regression(Task):
    name = RegressionResult.task

    def __init__(self, names: list[str]) -> None:
        self.names = list(names)

    @property
    def label_widths(self) -> tuple[int, ...]:
        return (len(self.names),)

    @property
    def figures(self) -> list[str]:
        return [*FIGURES, *(f"baseline.{key}" for key in FIGURES)]

    def targets(self, labels: Array, rows: Rows) -> Array:
        labels = labels.reshape(len(labels), -1)
        if labels.shape[1] != len(self.names):
            raise FileError(
                f"its labels have {labels.shape[1]} column(s), but the model predicts {len(self.names)} "
                "amount(s)."
            )
        if labels.dtype.kind in "cmM":
            raise FileError(f"its labels are of type {labels.dtype}, but the model predicts amounts.")
        if labels.dtype.kind in "biuf":
            amounts = labels.astype(float)
        else:
            amounts = np.array(list(map(_amount, labels.ravel().tolist()))).reshape(labels.shape)
        if not np.isfinite(amounts).all():
            row, column = np.argwhere(~np.isfinite(amounts))[0]
            raise self._fault(labels[row].tolist()[column], rows[row], self.names[column])
        return amounts

    @staticmethod
    def _fault(label: Any, row: int, name: str) -> FileError:
        text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
        if text.strip() in GAP_SPELLINGS:
            return FileError(f"row {row} has a gap for {name[:60]!r}. A row needs its label to be scored.")
        return FileError(
            f"row {row} has {text[:40]!r} for {name[:60]!r}, which is not a finite number. "
            "The model predicts amounts."
        )

    def scores(self, outputs: Array) -> Scores:
        return Scores(outputs.astype(float))

    def balanced_losses(self, outputs: Array, targets: Array) -> list[BalancedLosses]:
        spread = _spread(targets)
        errors = (outputs - targets) / np.where(spread, spread, 1)
        return [BalancedLosses(np.square(errors).mean(axis=1), np.abs(errors).mean(axis=1))]

    def trial_figures(self, outputs: Array, targets: Array) -> dict[str, float]:
        with np.errstate(all="ignore"):
            rmse = _root_mean_square(outputs - targets)
            return {"RMSE": float(rmse.mean()), "R2": mean_r2(rmse, _spread(targets))}

    def tally(self, setup: Setup, extras: Extras) -> Tally:
        for option, is_given in ("--top-k", extras.top_k is not None), ("--curves", extras.curves):
            if is_given:
                raise UsageError(f"{option} is for classes, but {setup.model} predicts amounts.")
        return RegressionTally(setup, self.names, extras)


def _amount(label: Any) -> float:
    """NaN for what is no number. Python would read 1_2 as twelve."""
    try:
        return math.nan if isinstance(label, str) and "_" in label else float(label)
    except (ValueError, TypeError, OverflowError):
        return math.nan


def _root_mean_square(values: Array) -> Array:
    return root_sum_of_squares(values) / math.sqrt(len(values))


def _spread(targets: Array) -> Array:
    shifted = targets - targets[0]  # so that a constant target has no spread at all
    return _root_mean_square(shifted - shifted.mean(axis=0))

"""What every task offers to the binding and to the pass, and what classification adds to that."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.tasks.classes import Classes
from mlp_eval.tasks.result import Result, Setup


class Extras(NamedTuple):
    """What a result holds only on request, since it costs time or memory."""

    top_k: int | None = None
    curves: bool = False
    exhibits: bool = False


class BalancedLosses(NamedTuple):
    """For each row, weighted so that every class or target counts equally in the mean.

    For amounts, they are the squared error and the absolute error.
    """

    log_loss: Array
    errors: Array


class Scores:
    """A model's answers for a block of rows."""

    def __init__(self, predicted: Array) -> None:
        self.predicted = predicted


class Tally(ABC):
    """All that is gathered about one model during a pass. It adds up, so block sizes do not matter."""

    def __init__(self, setup: Setup, names: list[str], extras: Extras) -> None:
        self.setup, self.names, self.extras = setup, names, extras

    @abstractmethod
    def add(self, rows: Rows, features: Array, scores: Scores, targets: Array) -> Array:
        """Returns what a comparison pairs for each row: whether it is right, or its errors."""

    @abstractmethod
    def result(self, seconds: float) -> Result: ...


class Task(ABC):
    name: str  # as results give it
    names: list[str]  # of its classes, or of its targets

    @property
    @abstractmethod
    def label_widths(self) -> tuple[int, ...]:
        """How many columns of a table its labels may fill, the more usual first."""

    @property
    @abstractmethod
    def figures(self) -> list[str]:
        """The numbers that its results can hold, such as `accuracy` or `macro.f1`."""

    @abstractmethod
    def targets(self, labels: Array, rows: Rows) -> Array:
        """Labels in any of their forms, in the one form that scores and tallies take."""

    @abstractmethod
    def scores(self, outputs: Array) -> Scores: ...

    @abstractmethod
    def balanced_losses(self, outputs: Array, targets: Array) -> list[BalancedLosses]:
        """One for each way in which the model may have been trained.

        For classes: once as the logits stand, and once with the classes' shares of the rows taken out of
        them. One of the two suits a model that was trained with class weights, and the other one without.
        """

    @abstractmethod
    def trial_figures(self, outputs: Array, targets: Array) -> dict[str, float]:
        """For ranking likely settings on a sample. The first is the loss to sort by."""

    @abstractmethod
    def tally(self, setup: Setup, extras: Extras) -> Tally: ...


class ClassScores(Scores, ABC):
    log_confidence: Array

    @abstractmethod
    def log_probability(self, targets: Array) -> Array: ...

    @abstractmethod
    def log_probabilities(self) -> Array:
        """(rows, classes)"""

    def log_outputs(self) -> Array:
        """As the network gives them, which need not add up to 1."""
        return self.log_probabilities()

    @abstractmethod
    def is_right(self, targets: Array) -> Array: ...


class Classification(Task):
    def __init__(self, classes: Classes, output: str, threshold: float) -> None:
        self.classes, self.output, self.threshold = classes, output, threshold
        self.names = classes.names

    @property
    def figures(self) -> list[str]:
        averages = [
            f"{mean}.{key}" for mean in ("macro", "weighted") for key in ("precision", "recall", "f1")
        ]
        return ["accuracy", "correct", "log_loss", *averages, "roc_auc_macro", "average_precision_macro"]

    @abstractmethod
    def scores(self, outputs: Array) -> ClassScores: ...

    def trial_figures(self, outputs: Array, targets: Array) -> dict[str, float]:
        scores = self.scores(outputs)
        with np.errstate(over="ignore"):
            log_loss = -float(scores.log_probability(targets).mean())
        return {"log-loss": log_loss, "right": float(scores.is_right(targets).mean())}

"""The tally and the figures that every kind of classification has."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.errors import UsageError
from mlp_eval.files import limits
from mlp_eval.metrics import ratios
from mlp_eval.metrics.samples import Samples, TopRows, row_numbers
from mlp_eval.tasks.classes import names_of
from mlp_eval.tasks.result import GALLERY, LISTED, Result, Setup, plain
from mlp_eval.tasks.task import ClassScores, Extras, Scores, Tally

if TYPE_CHECKING:
    from mlp_eval.metrics.curves import Curve
    from mlp_eval.tasks.exhibits import Exhibits

AREAS = ("roc_auc", "average_precision")


class Mistake(NamedTuple):
    row: int
    source: str
    label: str | list[str]
    prediction: str | list[str]
    confidence: float


class ClassificationResult(Result):
    confusion_matrix: Array
    log_loss: float | None
    macro: dict[str, float | None]

    def __init__(
        self, setup: Setup, samples: int, correct: int, classes: list[ratios.ClassFigures], seconds: float
    ) -> None:
        super().__init__(setup, samples, seconds)
        self.correct = correct
        self.accuracy = correct / samples
        self.accuracy_interval = ratios.wilson_interval(correct, samples) or (0.0, 1.0)
        self.classes = classes
        self.weighted = ratios.average(classes, [each.support for each in classes])
        self.binary: ratios.ClassFigures | None = None  # of two classes, the second: the positive one
        self.mistakes: list[Mistake] = []
        self.curves: list[Curve] | None = None
        self.exhibits: Exhibits | None = None

    @property
    def most_confident_mistakes(self) -> list[int]:
        return [mistake.row for mistake in self.mistakes[:LISTED]]

    @property
    def areas(self) -> dict[str, float | None]:
        """`roc_auc_macro` and `average_precision_macro`; with two classes, also both for the positive one."""
        areas: dict[str, float | None] = {}
        for key in AREAS if self.curves else ():
            values = [getattr(curve, key) for curve in self.curves or ()]
            areas |= {key: values[1]} if self.binary else {}
            areas[f"{key}_macro"] = ratios.mean_of_defined(values)
        return areas

    def add_curves(self, curves: "list[Curve]") -> None:
        self.curves = curves
        vars(self).update(self.areas)

    def to_dict(self) -> dict[str, Any]:
        document = super().to_dict()
        if self.curves:
            document["curves"] = [
                {
                    "name": each.name,
                    "roc": curve.roc.tolist(),
                    "precision_recall": curve.precision_recall.tolist(),
                }
                for each, curve in zip(self.classes, self.curves, strict=True)
            ]
        return document

    def _entries(self) -> dict[str, Any]:
        return {
            **self._attributes("correct", "accuracy", "accuracy_interval", "log_loss"),
            "classes": self._class_entries(),
            **self._attributes("macro", "weighted"),
            "confusion_matrix": self.confusion_matrix.tolist(),
            **self._task_entries(),
            **self.areas,
            **self._attributes("most_confident_mistakes"),
            "mistakes": plain(self.mistakes[:LISTED]),
        }

    @abstractmethod
    def _task_entries(self) -> dict[str, Any]: ...

    def _class_entries(self) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = plain(self.classes)
        for entry, curve in zip(entries, self.curves or (), strict=False):
            entry |= {"roc_auc": curve.roc_auc, "average_precision": curve.average_precision}
        return entries

    def __repr__(self) -> str:
        return f"Result(accuracy={self.accuracy:.4f}, correct={self.correct}, samples={self.samples})"


class ClassTally(Tally):
    def __init__(self, setup: Setup, names: list[str], extras: Extras) -> None:
        super().__init__(setup, names, extras._replace(curves=extras.curves or extras.exhibits))
        self.samples = self.correct = 0
        self._mistakes = TopRows(GALLERY if extras.exhibits else LISTED)
        self._scores: list[tuple[Array, Array]] = []
        self._expect_room_for_curves(setup.rows or 0)

    def add(self, rows: Rows, features: Array, scores: Scores, targets: Array) -> Array:
        assert isinstance(scores, ClassScores)
        right = scores.is_right(targets)
        self.samples += len(right)
        self.correct += int(np.count_nonzero(right))
        block = Samples(row_numbers(rows), targets, scores.predicted, scores.log_confidence, features)
        self._mistakes.add(block, ~right)
        with np.errstate(over="ignore"):
            self._count(block, scores, right)
        if self.extras.curves:
            self._expect_room_for_curves(self.samples)
            self._scores.append((scores.log_probabilities().T.copy(), targets))
        return right

    def result(self, seconds: float) -> ClassificationResult:
        result = self._figures(seconds)
        if kept := self._mistakes.kept:
            rows = kept.rows.tolist()
            answers = names_of(kept.labels, self.names), names_of(kept.predicted, self.names)
            confidences = np.exp(kept.priority).tolist()
            result.mistakes = list(map(Mistake, rows, map(self.setup.row_name, rows), *answers, confidences))
        if self.extras.curves:
            from mlp_eval.metrics.curves import curve

            targets = np.concatenate([targets for _, targets in self._scores])
            curves = [
                curve(
                    np.concatenate([scores[at] for scores, _ in self._scores]), self._has_class(targets, at)
                )
                for at in range(len(self.names))
            ]
            result.add_curves(curves)
        if self.extras.exhibits:
            from mlp_eval.tasks.exhibits import Exhibits

            result.exhibits = Exhibits(kept, self._cell_samples())
        return result

    def _expect_room_for_curves(self, rows: int) -> None:
        if self.extras.curves and rows * len(self.names) > limits.CURVE_SCORES:
            raise UsageError(
                f"Curves for {len(self.names):,} classes are past the limit of {limits.CURVE_SCORES:,} "
                f"scores. Use --limit {limits.CURVE_SCORES // len(self.names)}, or no --curves or --report."
            )

    @abstractmethod
    def _count(self, block: Samples, scores: ClassScores, right: Array) -> None: ...

    @abstractmethod
    def _figures(self, seconds: float) -> ClassificationResult: ...

    @abstractmethod
    def _has_class(self, targets: Array, index: int) -> Array: ...

    def _cell_samples(self) -> Samples | None:
        return None

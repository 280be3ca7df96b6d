"""The options of `evaluate` that turn a poor result into exit code 3."""

import math
import operator
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from mlp_eval.cli.console import Console
from mlp_eval.errors import UsageError, listing
from mlp_eval.tasks.classification import AREAS, ClassificationResult
from mlp_eval.tasks.result import COMMON_FIGURES, Result, plain
from mlp_eval.tasks.task import Classification, Extras, Task

RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
TOP_K = re.compile(r"top(\d+)_accuracy")


class Requirement(NamedTuple):
    text: str
    figure: str
    relation: str
    bound: float

    @classmethod
    def parse(cls, text: str, figures: list[str]) -> "Requirement":
        bound, match = math.nan, re.fullmatch(r"\s*([^<>=\s]+)\s*([<>]=?)(.*)", text)
        with suppress(ValueError):
            bound = float(match[3]) if match else bound
        if not match or not math.isfinite(bound):
            fault = (
                f"{text!r} is not a figure, then >=, <=, > or <, then a number. A shell needs it in quotes"
            )
        elif match[1].lower() not in figures:
            fault = f"{match[1]!r} is no figure of this model's result"
        else:
            return cls(text.strip(), match[1].lower(), match[2], bound)
        names = dict.fromkeys(TOP_K.sub("topK_accuracy", figure) for figure in figures)
        raise UsageError(f"--require: {fault}. The figures are {', '.join(names)}.")

    def failure(self, result: Result) -> str | None:
        key, _, part = self.figure.partition(".")
        value = plain(getattr(result, key))[part] if part else getattr(result, key)
        if value is not None and RELATIONS[self.relation](value, self.bound):
            return None
        return f"{self.figure} is {'undefined' if value is None else value}, but --require says {self.text}."


class Gates:
    """Made once the task is known, so that a gate that does not suit it is told before the pass."""

    def __init__(
        self, task: Task, required: Sequence[str], min_accuracy: float | None, min_recall: float | None
    ) -> None:
        for option, bound in ("--min-accuracy", min_accuracy), ("--min-recall", min_recall):
            if bound is not None and not isinstance(task, Classification):
                raise UsageError(
                    f"{option} is for classes, but the model predicts amounts. "
                    "Use a gate such as --require 'rmse<=9'."
                )
        self.requirements = [Requirement.parse(text, [*task.figures, *COMMON_FIGURES]) for text in required]
        self.min_accuracy, self.min_recall = min_accuracy, min_recall

    def with_needs(self, extras: Extras) -> Extras:
        """Turns on what the required figures come from."""
        figures = [each.figure for each in self.requirements]
        ks = {extras.top_k, *(int(match[1]) for match in map(TOP_K.fullmatch, figures) if match)} - {None}
        if len(ks) > 1:
            raise UsageError("A run has one top-K accuracy. Give --top-k and --require the same K.")
        curves = extras.curves or any(figure.startswith(AREAS) for figure in figures)
        return extras._replace(top_k=next(iter(ks), None), curves=curves)

    def failures(self, result: Result, console: Console) -> list[str]:
        failures = self._class_failures(result, console) if isinstance(result, ClassificationResult) else ()
        return [*failures, *filter(None, (each.failure(result) for each in self.requirements))]

    def _class_failures(self, result: ClassificationResult, console: Console) -> Iterator[str]:
        if self.min_accuracy is not None and result.accuracy < self.min_accuracy:
            yield f"accuracy {result.accuracy} is below --min-accuracy {self.min_accuracy}."
        if self.min_recall is None:
            return
        low = [each for each in result.classes if each.recall is not None and each.recall < self.min_recall]
        if low:
            names = listing([f"{each.name!r} ({each.recall})" for each in low])
            yield f"recall is below --min-recall {self.min_recall} for {names}."
        if absent := [repr(each.name) for each in result.classes if not each.support]:
            console.note(
                f"Note: --min-recall cannot judge classes that are not in the data: {listing(absent)}."
            )

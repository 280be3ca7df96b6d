"""Every fault that is reported to the user is one of these."""

from collections.abc import Sequence
from typing import NamedTuple


class MlpEvalError(Exception):
    """The base of all errors that mlp-eval raises on purpose."""


class FileError(MlpEvalError):
    """The weights or the data are at fault."""


class OtherModelsCode(FileError):
    """No definition in the code has a place for each of the saved tensors."""


class DownloadError(FileError):
    """A file is not in the cache and could not be fetched."""


class UsageError(MlpEvalError):
    """An option is wrong, or does not suit this model or this data."""


class Question(NamedTuple):
    """A missing fact: the option that states it, what it is, and the values that it may take."""

    option: str
    about: str
    values: str
    hint: str = ""  # what was seen that bears on the answer
    likely: tuple[str, ...] = ()  # answers that are worth ranking
    files: tuple[str, ...] = ()  # files beside the model that may answer it, in a likely order
    words: tuple[str, ...] = ()  # for the command that is offered, in place of the option


class Candidate(NamedTuple):
    """One way to answer the open questions, and how it does on a sample."""

    answers: dict[str, str]
    figures: dict[str, float]  # the first is the loss by which candidates are ranked
    samples: int


class MissingFacts(UsageError):
    """Only the user knows something that the result depends on.

    Where several models have open facts, `parts` holds one of these for each.
    """

    def __init__(
        self,
        source: str,
        questions: Sequence[Question],
        candidates: Sequence[Candidate] = (),
        parts: Sequence["MissingFacts"] = (),
    ) -> None:
        super().__init__(source, questions, candidates, parts)
        self.source = source
        self.questions = list(questions)
        self.candidates = list(candidates)
        self.parts = list(parts)

    @classmethod
    def together(cls, parts: Sequence["MissingFacts"]) -> "MissingFacts":
        if len(parts) == 1:
            return parts[0]
        questions = dict.fromkeys(question for part in parts for question in part.questions)
        return cls(" and ".join(part.source for part in parts), list(questions), parts=parts)

    def __str__(self) -> str:
        from textwrap import wrap

        if self.parts:
            return "\n".join(map(str, self.parts))
        lines = [f"{self.source} leaves this open, and a guess could be wrong:"]
        for question in self.questions:
            lines.append(f"  --{question.option}: {question.about}")
            for text in question.hint and f"({question.hint})", question.values:
                lines += [
                    f"      {line}" for line in wrap(text, 74, break_on_hyphens=False, break_long_words=False)
                ]
        return "\n".join(lines)


def listing(names: Sequence[object], most: int = 8) -> str:
    """Names for a message, cut short where there are many."""
    shown = ", ".join(str(name)[:60] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"

"""Offers the code that lies near a PyTorch file, if it fits."""

from typing import NamedTuple

from mlp_eval.errors import MissingFacts, MlpEvalError, Question
from mlp_eval.files.faults import reading
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.code import checkpoints
from mlp_eval.weights.code.readings import Reading
from mlp_eval.weights.code.verdicts import UnfollowedCode
from mlp_eval.weights.code_neighbours import code_question

MOST_TRIED = 20
OTHERWISE = "a .py or .ipynb file. Or, for a plain chain, leave it out and state --activation"


class Outcome(NamedTuple):
    """Of code that has a place for each tensor."""

    reading: Reading | None = None  # None if it stops or asks
    more_files: tuple[str, ...] = ()


def offer(root: object, path: str, choices: Choices, files: list[str]) -> Question | None:
    """One file, if it gives what all that fit give together. Otherwise all, so that the next run asks."""
    outcomes = {file: _outcome(root, path, choices, [file]) for file in files[:MOST_TRIED]}
    fitting = {file: outcome for file, outcome in outcomes.items() if outcome}
    offered = list(dict.fromkeys(each for file in fitting for each in (file, *fitting[file].more_files)))
    if len(offered) > 1 and (together := _outcome(root, path, choices, offered)) and together.reading:
        enough = [
            file for file, (alone, _) in fitting.items() if alone and alone.is_same_as(together.reading)
        ]
        # The script that saves the model also shows how it was trained.
        enough.sort(key=lambda file: not _saves_it(fitting[file]))
        offered = enough[:1] or offered
    verb = "lies" if len(offered) == 1 else "lie"
    return code_question(offered, f"{verb} near the model, and may fit it", OTHERWISE) if offered else None


def _outcome(root: object, path: str, choices: Choices, files: list[str]) -> Outcome | None:
    try:
        with reading(path):
            return Outcome(checkpoints.read_with_origin(root, path, choices._replace(code=files))[0])
    except MissingFacts as missing:
        return Outcome(more_files=missing.questions[0].files)
    except UnfollowedCode:
        return Outcome()
    except MlpEvalError:
        return None


def _saves_it(outcome: Outcome) -> bool:
    return bool(outcome.reading and outcome.reading.definition.files)

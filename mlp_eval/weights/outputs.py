"""Chooses among a network's several outputs."""

from collections.abc import Collection, Mapping
from typing import NoReturn

from mlp_eval.errors import MissingFacts, Question, UsageError, listing
from mlp_eval.weights.builder import OUTPUTS, Builder

MOST_LISTED = 40


def only_answer(builder: Builder, outputs: Mapping[str, int]) -> str | None:
    """Logits and their probabilities are one answer. Names its fullest form, which tells the output function.

    `outputs` holds the builder's values. A likeliest class stands as the value that it was picked from.
    """
    logits, forms = set(), dict[str | None, str]()
    for name, value in outputs.items():
        maker = builder.steps[value - 1] if value else None
        form = OUTPUTS.get(maker.operation) if maker else None
        logits.add(maker.inputs[0] if maker and form else value)
        forms.setdefault(form, name)
    if len(logits) != 1 or forms.keys() >= {"softmax", "sigmoid"}:
        return None
    return forms.get("softmax", forms.get("sigmoid", forms.get(None)))


def ask_for_output(names: Collection[str], part: str | None, hint: str = "") -> NoReturn:
    """Where the outputs are several answers, and `part` names none of them."""
    listed = listing(list(names), MOST_LISTED)
    if part is not None:
        raise UsageError(f"--part {part} is not among the model's outputs, which are {listed}.")
    raise MissingFacts("", [Question("part", "which of the model's outputs is meant", listed, hint)])

"""What a user can state about a file that does not explain its own arrays, and how a reader asks for it."""

from collections.abc import Sequence
from typing import NamedTuple

from mlp_eval.errors import Question
from mlp_eval.graph.activations import FUNCTIONS

# ReLU's rarer cousins are not tried: they often outrank it by a hair on a model that used ReLU.
COMMON_ACTIVATIONS = ("relu", "sigmoid", "tanh")
TOLD_BY_CODE = ("activation", "batchnorm", "structure")
BATCHNORM_QUESTION = Question(
    "batchnorm",
    "whether batch norm runs before or after the activation",
    "before or after",
    likely=("before", "after"),
)


class Choices(NamedTuple):
    """A reader that applies one of these notes a fact of the same name. Any other is a usage error."""

    part: str | None = None
    layout: str | None = None
    layer_order: list[str] | None = None
    batchnorm_eps: float | None = None
    dropout: float | None = None
    code: Sequence[str] | None = None


def activation_question(hint: str = "", likely: Sequence[str] = COMMON_ACTIVATIONS) -> Question:
    """Its answer also states that the layers form a plain chain."""
    return Question(
        "activation", "the activation of the hidden layers", ", ".join(FUNCTIONS), hint, tuple(likely)
    )


def structure_question(hint: str) -> Question:
    about = "whether each layer feeds the next and nothing more is done, which the file cannot show"
    return Question("structure", about, "chain, if its code says so; or name that code with --code", hint)

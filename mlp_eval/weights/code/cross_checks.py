"""What the weights file and the rest of the code say of a reading."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from mlp_eval.errors import OtherModelsCode
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.scaling import scale_question
from mlp_eval.weights.amounts import output_question
from mlp_eval.weights.code.fitting import unwrapped
from mlp_eval.weights.code.readings import Reading
from mlp_eval.weights.code.usages import Usages
from mlp_eval.weights.code_neighbours import texts_near
from mlp_eval.weights.loose.spellings import activation_name

if TYPE_CHECKING:
    from mlp_eval.weights.loose.entries import Entry

MOST_QUOTED = 3
LOSSES = {
    "a softmax": r"\b(CrossEntropyLoss|NLLLoss|cross_entropy|nll_loss)\b",
    "sigmoids": r"\b(BCE\w*Loss|binary_cross_entropy)",
    "amounts": r"\b((MSE|L1|SmoothL1|Huber)Loss|(mse|l1|smooth_l1|huber)_loss)\b",
}
ALWAYS_POSSIBLE = ("identity", "softmax", "log-softmax")  # these leave no step
# The steps by which an activation may show in a graph, where that is not its name alone.
FORMS = {
    "gelu": ("gelu", "gelu-tanh"),
    "relu": ("relu", "leaky-relu", "relu6"),
    "prelu": ("prelu", "leaky-relu"),
    "rrelu": ("leaky-relu",),
    "celu": ("elu",),
    "glu": ("sigmoid",),
    "logsigmoid": ("softplus",),
    "hard-tanh": ("hard-tanh", "clip", "relu6"),
    "silu": ("silu", "sigmoid"),
    "mish": ("mish", "tanh"),
}


def with_same_modules(readings: Sequence[Reading], metadata: object) -> Sequence[Reading]:
    """A state_dict lists its modules, even those without weights. That tells like definitions apart."""
    saved = _paths(metadata if isinstance(metadata, dict) else ())
    exact = [each for each in readings if not each.module or _paths(dict(each.module.walk())) == saved]
    return exact if any(each.model for each in exact) else readings


def _paths(names: Iterable[Any]) -> set[str]:
    return {unwrapped(f"{name}.").rstrip(".") for name in names}


def expect_named_activations(reading: Reading, metadata: object, entries: Sequence["Entry"]) -> None:
    """The code may have changed since the weights were saved with the name of their activation."""
    assert reading.model and reading.module
    signs = {
        f"{entry.value} as its {entry.name}": entry.value
        for entry in entries
        if entry.topic.name == "ACTIVATION" and not isinstance(entry.value, (dict, list))
    }
    if isinstance(metadata, dict):
        lacking = _paths(metadata) - _paths(dict(reading.module.walk()))
        signs |= {f"a module called {name}": name for name in sorted(lacking)}
    operations = {
        *ALWAYS_POSSIBLE,
        reading.model.output,
        *(step.operation for step in reading.model.graph.steps),
    }
    for sign, value in signs.items():
        if (name := activation_name(value)) and not operations.intersection(FORMS.get(name, [name])):
            advice = "Name the code that trained it."
            raise OtherModelsCode(f"it records {sign}, but the code that fits it has no {name}. {advice}")


def with_losses(model: Model, usages: Usages, near: Sequence[str]) -> Model:
    """Bare outputs are taken for a softmax's, unless the code trains only with other losses."""
    if model.output or model.task:
        return model
    called = " ".join(each.name for each in usages.mentions.calls)
    used = _losses_in([called.encode()])
    if not used and model.output_width > 1:  # model.py leaves the loss to the train.py nearby
        used = _losses_in(text for _, text in texts_near(near))
    if used == ["sigmoids"] and model.output_width == 1:
        return model._replace(output="sigmoid").noting(output_activation=Fact("sigmoid", "its code's loss"))
    if not used or "a softmax" in used:
        return model
    question = output_question(f"its code trains with a loss for {' or '.join(used)}")
    return model.asking(question._replace(words=("--regression",) if used == ["amounts"] else ()))


def _losses_in(texts: Iterable[bytes]) -> list[str]:
    found = {kind for text in texts for kind, pattern in LOSSES.items() if re.search(pattern.encode(), text)}
    return [kind for kind in LOSSES if kind in found]


def with_normalisations(model: Model, usages: Usages) -> Model:
    """The training script's `transforms.Normalize` is quoted, and ranked. It is never applied unasked."""
    hints = [earlier.hint] if (earlier := model.question("scale")) else []
    likely = {}
    found = list(usages.normalisations())[:MOST_QUOTED]
    for place, given in found:
        hints.append(f"{place} has `{place.expression}`")
        if len(numbers := list(filter(None, map(_number, given)))) == 2:
            likely[",".join(numbers)] = place
    return model.asking(scale_question("; ".join(hints))._replace(likely=tuple(likely))) if found else model


def _number(value: Any) -> str:
    """Empty unless all channels have the same."""
    values = list(value) if isinstance(value, (list, tuple)) else [value]
    is_known = values and all(isinstance(each, (int, float)) for each in values)
    return f"{values[0]:g}" if is_known and len(set(values)) == 1 else ""

"""What the weights file and the rest of the code say of a reading."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlp_eval.errors import FileError
from mlp_eval.model import Model
from mlp_eval.scaling import scale_question
from mlp_eval.weights.code.fitting import unwrapped
from mlp_eval.weights.code.readings import Reading
from mlp_eval.weights.code.usages import Usages
from mlp_eval.weights.loose.spellings import activation_name

if TYPE_CHECKING:
    from mlp_eval.weights.loose.entries import Entry

MOST_QUOTED = 3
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


def with_same_modules(readings: list[Reading], metadata: object) -> list[Reading]:
    """A state_dict lists its modules, even those without weights. That tells like definitions apart."""
    if not isinstance(metadata, dict):
        return readings
    saved = {unwrapped(f"{name}.").rstrip(".") for name in metadata}
    lacking = {}
    for at, reading in enumerate(readings):
        paths = (
            {unwrapped(f"{path}.").rstrip(".") for path, _ in reading.module.walk()}
            if reading.module
            else saved
        )
        unknown = {name for name in reading.module.attributes if name in saved} if reading.module else set()
        lacking[at] = saved - paths - unknown, paths - saved
    exact = [readings[at] for at, differences in lacking.items() if not any(differences)]
    if any(each.model for each in exact):
        return exact
    for at, reading in enumerate(readings):
        for name in sorted(lacking[at][0]) if reading.model and len(readings) == 1 else ():
            _expect_activation(reading.model, activation_name(name), f"a module called {name}")  # type: ignore[arg-type]
    return readings


def expect_named_activations(model: Model, entries: Sequence["Entry"]) -> None:
    """The code may have changed since the weights were saved with the name of their activation."""
    for entry in entries:
        if entry.topic.name == "ACTIVATION" and not isinstance(entry.value, (dict, list)):
            _expect_activation(model, activation_name(entry.value), f"{entry.value} as its {entry.name}")


def _expect_activation(model: Model, name: str | None, sign: str) -> None:
    operations = {step.operation for step in model.graph.steps} | {
        "identity",
        "softmax",
        "log-softmax",
        model.output,
    }
    if name and not operations.intersection(FORMS.get(name, [name])):
        raise FileError(
            f"it records {sign}, but the code that fits it has no {name}. Name the code that trained it."
        )


def with_normalisations(model: Model, usages: Usages) -> Model:
    """The training script's `transforms.Normalize` is quoted, and ranked. It is never applied unasked."""
    found = list(usages.normalisations())[:MOST_QUOTED]
    if not found:
        return model
    quotes = [f"{place} has `{place.expression}`" for place, _ in found]
    earlier = model.question("scale")
    question = scale_question("; ".join(filter(None, [earlier and earlier.hint, *quotes])))
    likely = (
        ",".join(numbers)
        for _, given in found
        if len(numbers := list(filter(None, map(_number, given)))) == 2
    )
    return model.asking(question._replace(likely=tuple(dict.fromkeys(likely))))


def _number(value: Any) -> str:
    """Empty unless all channels have the same."""
    values = list(value) if isinstance(value, (list, tuple)) else [value]
    is_known = values and all(isinstance(each, (int, float)) for each in values)
    return f"{values[0]:g}" if is_known and len(set(values)) == 1 else ""

"""Which of a Keras model's outputs is scored."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlp_eval.weights.builder import Builder
from mlp_eval.weights.keras.shapes import Tensor
from mlp_eval.weights.outputs import ask_for_output, only_answer
from mlp_eval.weights.tensors import refuse


class Output(NamedTuple):
    name: str
    layer: str  # the name of the one that gives it
    tensor: Tensor


def named(names: Sequence[tuple[str, str]], tensors: Sequence[Tensor]) -> list[Output]:
    """`names` has each output's own and its layer's. Like Keras, this numbers those that repeat."""
    outputs, counts = [], Counter[str]()
    for (name, layer), tensor in zip(names, tensors, strict=True):
        outputs.append(Output(f"{name}_{counts[name]}" if counts[name] else name, layer, tensor))
        counts[name] += 1
    return outputs


def chosen(builder: Builder, outputs: Sequence[Output], part: str | None) -> Output:
    """Makes it the builder's current value."""
    if not outputs:
        refuse("The model", "has no output")
    output = outputs[0] if len(outputs) == 1 else _one_of(builder, outputs, part)
    if output.tensor.is_label:
        refuse(f"The output {output.name}", "is an argmax, with no scores")
    builder.current = output.tensor.value
    if len(outputs) > 1:
        builder.leave_other_outputs()
    return output


def _one_of(builder: Builder, outputs: Sequence[Output], part: str | None) -> Output:
    """`part` is an output's own name, or its layer's."""
    scores_first = sorted(outputs, key=lambda each: each.tensor.is_label)
    name = part or only_answer(builder, {each.name: each.tensor.value for each in scores_first})
    fitting = [each for each in outputs if each.name == name]
    fitting = fitting or [each for each in outputs if each.layer == name]
    if len(fitting) != 1:
        ask_for_output([each.name for each in outputs if not each.tensor.is_label], part)
    return fitting[0]


def own_loss(output: Output, outputs: Sequence[Output], stored: Any) -> Any:
    """There is one loss for all the outputs, or a list, or a dict by name."""
    if len(outputs) == 1:
        return stored
    if isinstance(stored, list):
        losses = stored * len(outputs) if len(stored) == 1 else stored
        return losses[outputs.index(output)] if len(losses) == len(outputs) else None
    if isinstance(stored, dict) and "class_name" not in stored:
        return stored.get(output.name, stored.get(output.layer))
    return stored

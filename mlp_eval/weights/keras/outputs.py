"""Which of a Keras model's outputs is scored."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlp_eval.errors import MissingFacts, Question, UsageError, listing
from mlp_eval.weights.arithmetic import Value
from mlp_eval.weights.builder import OUTPUTS, Builder
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.keras.formulas import Formulas
from mlp_eval.weights.keras.shapes import Tensor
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


def chosen(builder: Builder, outputs: Sequence[Output], choices: Choices | None) -> Output:
    if not outputs:
        refuse("The model", "has no output")
    if len(outputs) == 1:
        return outputs[0]
    names = listing([each.name for each in outputs if not each.tensor.is_label], 40)
    if choices and choices.part:
        fitting = [each for each in outputs if each.name == choices.part]
        fitting = fitting or [each for each in outputs if each.layer == choices.part]
        if len(fitting) != 1:
            raise UsageError(f"--part must name one of the model's outputs: {names}.")
        return fitting[0]
    if only := _one_answer(builder, outputs):
        return only
    if not choices:
        refuse("The pickled model", f"has several outputs, {names} (save it as .keras, and use --part)")
    raise MissingFacts("", [Question("part", "which of the model's outputs is meant", names)])


def _one_answer(builder: Builder, outputs: Sequence[Output]) -> Output | None:
    """Of the logits, probabilities and label of one answer, the one that tells the most."""
    logits, by_form = set(), {}
    for output in outputs:
        builder.current = output.tensor.value
        form = builder.maker and OUTPUTS.get(builder.maker.operation)
        logits.add(builder.maker.inputs[0] if builder.maker and form else builder.current)
        if not output.tensor.is_label:
            by_form[form] = output
    if len(logits) > 1 or by_form.keys() >= {"softmax", "sigmoid"}:
        return None
    return by_form.get("softmax") or by_form.get("sigmoid") or by_form.get(None)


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


def end_at(builder: Builder, output: Output, has_others: bool) -> None:
    if output.tensor.is_label:
        refuse(f"The output {output.name}", "is an argmax, with no scores")
    builder.current = output.tensor.value
    if has_others:
        builder.leave_other_outputs()
    if builder.maker and builder.maker.operation == "hard-sigmoid":
        Formulas(builder, builder.maker.name).as_sigmoid(Value(builder.current))
    _expect_whole_probabilities(builder)


def _expect_whole_probabilities(builder: Builder) -> None:
    """Once they are sliced or clipped, they would be taken for logits."""
    last = step = builder.maker
    while step and step.operation in ("select", "clip") and step.inputs[0]:
        step = builder.steps[step.inputs[0] - 1]
        if last and step.operation in OUTPUTS:
            refuse(last.name, f"slices or clips what the last {step.operation} gives")

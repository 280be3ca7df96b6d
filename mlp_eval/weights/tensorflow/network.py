"""Makes a model of a program: its one input, the steps, and the one answer that its outputs give."""

from collections.abc import Mapping, Sequence

from mlp_eval.errors import FileError, MissingFacts, Question, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.steps import Step
from mlp_eval.model import Model
from mlp_eval.weights.amounts import with_signs_of_amounts
from mlp_eval.weights.builder import OUTPUTS, Builder
from mlp_eval.weights.tensorflow.nodes import ANY_BATCH, Input, Node, Program, leading_to
from mlp_eval.weights.tensorflow.rows import Batch, Rows, Tensor
from mlp_eval.weights.tensorflow.walker import UNDERSTOOD, Walker
from mlp_eval.weights.tensors import refuse


def model_of(program: Program, part: str | None) -> Model:
    outputs = chosen_outputs(program.outputs, part)
    nodes = leading_to(outputs.values(), program.nodes)
    for node in nodes:
        if node.op not in UNDERSTOOD:
            refuse(
                node.title, "is a convolution" if "conv" in node.op.lower() else "is not part of a plain MLP"
            )
    name, given = _only_input(program.inputs, nodes)
    size, shape, input_shape = _shapes(name, given)
    batch = Batch(builder := Builder(), size)
    rows = batch.of_input(shape)._replace(kind="whole" if given.is_whole else "real")
    walker = Walker(batch, {**program.constants, name: rows})
    for node in nodes:
        walker.follow(node)
    builder.current = _answer(batch, {label: walker[value] for label, value in outputs.items()})
    builder.leave_other_outputs()
    model = _with_ending(builder.finish(rows.width, input_shape=input_shape))
    return model.noting(part=Fact(part, "option")) if part else model


def chosen_outputs(outputs: Mapping[str, str], part: str | None) -> Mapping[str, str]:
    if not outputs:
        raise FileError("its graph has no output.")
    if part and part not in outputs:
        raise UsageError(
            f"--part {part} is not among the model's outputs, which are {listing(list(outputs))}."
        )
    return {part: outputs[part]} if part else outputs


def _only_input(inputs: Mapping[str, Input], nodes: Sequence[Node]) -> tuple[str, Input]:
    read = {name for node in nodes for name in node.inputs}
    names = [name for name in inputs if name in read]
    if not names:
        raise FileError("its output does not come from an input by way of any layer.")
    if len(names) > 1:
        refuse(f"A graph with several inputs ({listing(names)})", "does not say which columns each takes")
    return names[0], inputs[names[0]]


def _shapes(name: str, given: Input) -> tuple[int, tuple[int, ...], tuple[int, ...] | None]:
    """The number of rows, the shape of the input for those, and the shape of one if the file fixes it."""
    shape = given.shape
    if shape is None or 0 in shape or min(shape, default=0) < -1 or (len(shape) > 1 and shape[-1] < 0):
        refuse(f"The input {name}", "has no recorded size")
    if len(shape) < 2 and -1 not in shape:  # one row, without an axis for the batch
        return 1, shape, shape or None
    size, row = ANY_BATCH if shape[0] == -1 else shape[0], shape[1:]
    # Any other axis of open length is given one entry: the row at hand.
    return size, (size, *map(abs, row)), row if row and -1 not in row else None


def _answer(batch: Batch, outputs: Mapping[str, Tensor]) -> int:
    """Logits, their probabilities and their likeliest class are one answer. Gives its fullest form."""
    forms: dict[int, dict[str, int]] = {}
    for label, tensor in outputs.items():
        if (
            not isinstance(tensor, Rows)
            or tensor.kind == "sign"
            or (tensor.kind == "index" and tensor.marks.size != batch.size)
        ):
            refuse(f"The output {label}", "holds neither scores nor a class")
        value = batch.entered(f"The output {label}", tensor).number
        step = batch.builder.maker
        if step and step.operation in OUTPUTS:
            forms.setdefault(step.inputs[0], {})[OUTPUTS[step.operation]] = value
        else:
            forms.setdefault(value, {})
    (logits, probabilities), *others = forms.items()
    if others or len(probabilities) > 1:
        raise MissingFacts(
            "", [Question("part", "which of the model's outputs is meant", listing(list(outputs)))]
        )
    return next(iter(probabilities.values()), logits)


def _with_ending(model: Model) -> Model:
    """What the steps after the last layers show of the outputs."""
    model = with_signs_of_amounts(model)
    if model.output:
        return model
    makers = {step.output: step for step in model.graph.steps}
    last = makers[model.graph.output]
    for step in _after_layers(last, makers) if model.task != "regression" else ():
        if step.operation in OUTPUTS:
            refuse(
                last.name,
                f"reworks what a {step.operation} gives, which leaves neither logits nor probabilities",
            )
    # A last factor undoes the scaling of a target, if the outputs are amounts.
    return model._replace(has_target_units=_is_rescaled(last, makers))


def _after_layers(last: Step, makers: Mapping[int, Step]) -> list[Step]:
    """The steps that lead to the last one by no dense layer."""
    wanted, found = {last.output}, []
    for step in reversed(list(makers.values())):
        if step.output in wanted and step.operation != "dense":
            wanted.update(step.inputs)
            found.append(step)
    return found


def _is_rescaled(step: Step | None, makers: Mapping[int, Step]) -> bool:
    while step and step.operation == "affine":
        if (step.parameters["factor"] != 1).any():
            return True
        step = makers.get(step.inputs[0])
    return False

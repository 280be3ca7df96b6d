"""Makes a model of a program: its one input, the steps, and the one answer that its outputs give."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from mlp_eval.errors import FileError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.endings import finish
from mlp_eval.weights.outputs import ask_for_output, only_answer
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
    model = finish(builder, rows.width, input_shape=input_shape)
    # A last factor undoes the scaling of a target, if the outputs are amounts.
    model = model._replace(has_target_units=not model.output and _is_rescaled(model.graph))
    return model.noting(part=Fact(part, "option")) if part else model


def chosen_outputs(outputs: Mapping[str, str], part: str | None) -> Mapping[str, str]:
    if not outputs:
        raise FileError("its graph has no output.")
    if part and part not in outputs:
        ask_for_output(outputs, part)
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
    values = {}
    for label, tensor in outputs.items():
        if (
            not isinstance(tensor, Rows)
            or tensor.kind == "sign"
            or (tensor.kind == "index" and tensor.marks.size != batch.size)
        ):
            refuse(f"The output {label}", "holds neither scores nor a class")
        values[label] = batch.entered(f"The output {label}", tensor).number
    if (answer := only_answer(batch.builder, values)) is None:
        ask_for_output(outputs, None)
    return values[answer]


def _is_rescaled(graph: Graph) -> bool:
    ending = takewhile(lambda step: step.operation == "affine", reversed(graph.steps))
    return any((step.parameters["factor"] != 1).any() for step in ending)

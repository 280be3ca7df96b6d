"""What the last steps of an ONNX graph's network show of its outputs."""

from collections.abc import Sequence

from mlp_eval.graph.activations import FUNCTIONS
from mlp_eval.graph.steps import Step
from mlp_eval.model import Model
from mlp_eval.weights.amounts import as_regressor, with_signs_of_amounts
from mlp_eval.weights.builder import OUTPUTS
from mlp_eval.weights.tensors import refuse

BOUNDED = {"relu6", "hard-sigmoid"}  # these may stand in for a sigmoid
OF_LOGITS = {"dense", "add", "subtract", "multiply", "concat", "prelu", "layer-norm", "rms-norm", *FUNCTIONS}


def with_known_outputs(model: Model) -> Model:
    """Outputs may be taken for logits only where the steps that make them suit that."""
    model = with_signs_of_amounts(model)
    if model.output or model.task == "regression":
        return model
    last = _shaping_step(model.graph.steps)
    if not last.activation and (source := _made_of_probabilities(model.graph.steps).get(last.output)):
        refuse(last.name, f"makes something else of what the {source} before it gives")
    is_wide_clip = last.operation == "clip" and (last.parameters["low"] < 0).all()
    if is_wide_clip or last.operation in OF_LOGITS - BOUNDED:
        return model
    return as_regressor(model, f"a last {last.operation}")


def _shaping_step(steps: Sequence[Step]) -> Step:
    """The last that does more than to rescale or to pick."""
    makers, step = {step.output: step for step in steps}, steps[-1]
    while step.operation in ("affine", "select"):
        step = makers[step.inputs[0]]
    return step


def _made_of_probabilities(steps: Sequence[Step]) -> dict[int, str]:
    """Each such value, with the operation that gave them. A gate leaves what it multiplies as it was."""
    found: dict[int, str] = {}
    for step in steps:
        sources = [found[value] for value in step.inputs if value in found]
        has_no_other = len(sources) == len(step.inputs) and step.operation != "dense"
        if step.operation in OUTPUTS:
            found[step.output] = step.operation
        elif has_no_other or (sources and step.operation == "concat"):
            found[step.output] = sources[0]
    return found

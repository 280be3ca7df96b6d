"""Chooses among the outputs of a forward() that returns several."""

from collections.abc import Mapping

from mlp_eval.errors import MissingFacts, Question, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.steps import needed_steps
from mlp_eval.model import Model
from mlp_eval.weights.builder import OUTPUTS
from mlp_eval.weights.pytorch.tracing import Trace, Traced, known
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown


def chosen_model(trace: Trace, outputs: Mapping[str, Traced | Unknown], part: str | None) -> Model:
    """Logits and their probabilities are one answer. Hidden values beside an answer are not another.

    A `part` that names no output is left for the caller, who may have used it already.
    """
    if len(outputs) == 1:
        return trace.finish(known(*outputs.values()))
    if part is not None and part in outputs:
        output = known(outputs[part])
        output.at().leave_other_outputs()
        return trace.finish(output).noting(part=Fact(part, "option"))
    usable = {key: output for key, output in outputs.items() if _doubt(output) is None}
    tensors = [output for output in usable.values() if isinstance(output, Traced)]
    answers = _answers([output for output in tensors if _uses_all_layers(output)])
    if len(answers) == 1:
        return trace.finish(answers[0])
    if len(usable) < 2:
        doubts = [doubt for doubt in map(_doubt, outputs.values()) if doubt is not None]
        raise Unfollowed(doubts[0] if doubts else "returns no tensor")
    keys = listing(list(usable))
    if part is not None:
        raise UsageError(f"--part {part} is not among the model's outputs, which are {keys}.")
    raise MissingFacts("", [Question("part", "which of the model's outputs is meant", keys)])


def _doubt(output: Traced | Unknown) -> Unknown | None:
    try:
        known(output).at()
    except Unfollowed as fault:
        return fault.unknown
    return None


def _uses_all_layers(output: Traced) -> bool:
    builder = output.trace.builder
    needed = {step.output for step in needed_steps(builder.steps, output.value)}
    return all(step.output in needed for step in builder.dense_steps)


def _answers(outputs: list[Traced]) -> list[Traced]:
    """One of each. Probabilities stand for their logits, since they also tell the output activation."""
    forms: dict[tuple[int, str | None], Traced] = {}
    for output in outputs:
        maker = output.maker
        if maker and maker.operation in OUTPUTS:
            forms[maker.inputs[0], OUTPUTS[maker.operation]] = output
        else:
            forms[output.value, None] = output
    logits = {value for value, activation in forms if activation}
    return [output for (value, activation), output in forms.items() if activation or value not in logits]

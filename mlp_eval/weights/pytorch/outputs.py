"""Chooses among the outputs of a forward() that returns several."""

from collections.abc import Mapping

from mlp_eval.facts import Fact
from mlp_eval.graph.steps import needed_steps
from mlp_eval.model import Model
from mlp_eval.weights.outputs import ask_for_output, only_answer
from mlp_eval.weights.pytorch.tracing import Trace, Traced, known
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown


def chosen_model(trace: Trace, outputs: Mapping[str, Traced | Unknown], part: str | None) -> Model:
    """Hidden values beside an answer are not another.

    A `part` that names no output is left for the caller, who may have used it already.
    """
    if len(outputs) == 1:
        return trace.finish(known(*outputs.values()))
    if part is not None and part in outputs:
        output = known(outputs[part])
        output.at().leave_other_outputs()
        return trace.finish(output).noting(part=Fact(part, "option"))
    usable = {key: output for key, output in outputs.items() if _doubt(output) is None}
    answers = {
        key: each.value for key, each in usable.items() if isinstance(each, Traced) and _is_answer(each)
    }
    if (key := only_answer(trace.builder, answers)) is not None:
        return trace.finish(known(outputs[key]))
    if len(usable) < 2:
        doubts = [doubt for doubt in map(_doubt, outputs.values()) if doubt is not None]
        raise Unfollowed(doubts[0] if doubts else "returns no tensor")
    ask_for_output(usable, part)


def _doubt(output: Traced | Unknown) -> Unknown | None:
    try:
        known(output).at()
    except Unfollowed as fault:
        return fault.unknown
    return None


def _is_answer(output: Traced) -> bool:
    """As against hidden values, which leave out a layer, and the highest of the scores."""
    builder = output.at()
    needed = {step.output for step in needed_steps(builder.steps, output.value)}
    is_highest = builder.maker and builder.maker.operation == "row-maximum"
    return not is_highest and all(step.output in needed for step in builder.dense_steps)

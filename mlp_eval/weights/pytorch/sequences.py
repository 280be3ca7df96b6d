"""Runs pickled layers of PyTorch's own, which need no code."""

from collections.abc import Sequence

from mlp_eval.errors import FileError
from mlp_eval.graph.steps import Step
from mlp_eval.model import Model
from mlp_eval.weights.pytorch import layers
from mlp_eval.weights.pytorch.kinds import LAYERS
from mlp_eval.weights.pytorch.layers import KINDS, Module
from mlp_eval.weights.pytorch.tracing import Trace, Traced
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed
from mlp_eval.weights.tensors import refuse


def chain(modules: Sequence[Module]) -> Model:
    """The layers of a Sequential, in order."""
    sequence = [module for module in modules if module.kind in KINDS]
    first = next((each for each in sequence if LAYERS[str(each.kind)].function == "linear"), None)
    if first is None:
        raise FileError("it holds no dense layer.")
    weight = layers.held(first.record, first.path)["weight"]
    if weight is None or weight.ndim != 2:
        refuse(first.title, "has no matrix of weights")
    faults = []
    for row in (weight.shape[1],), (1, 1, weight.shape[1]):  # a Flatten may count on an image's axes
        trace = Trace()
        x = trace.input(row)
        try:
            for module in sequence:
                x = _run(module, x)
            return trace.finish(x)
        except Misfit as misfit:
            faults.append((trace.name, misfit.unknown.why))
    refuse(*faults[0])


def steps_of(module: Module) -> list[Step]:
    """What a layer without weights does to a row."""
    if module.kind not in KINDS or LAYERS[module.kind].tensors or module.kind in ("Flatten", "Unflatten"):
        return []
    trace = Trace()
    try:
        _run(module, trace.input((2,)))
    except Misfit as misfit:
        refuse(trace.name, misfit.unknown.why)
    return trace.builder.steps


def _run(module: Module, x: Traced) -> Traced:
    kind, attributes = str(module.kind), layers.held(module.record, module.path)
    x.trace.name = module.title
    try:
        return layers.run(kind, attributes, x)
    except Unfollowed as fault:
        unusual = ", ".join(
            f"{name}={str(value)[:40]}"
            for name, usual in LAYERS[kind].defaults.items()
            if isinstance(value := attributes.get(name), (int, float, str))
            and value != usual
            and name not in LAYERS[kind].idle
        )
        x.trace.name += f", with {unusual}," if unusual and unusual not in fault.unknown.why else ""
        if isinstance(fault, Misfit):
            raise
        refuse(x.trace.name, fault.unknown.why)

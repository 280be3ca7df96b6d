"""A graph's structure and activations in words, for the head of a report."""

from collections import Counter

from mlp_eval.graph.activations import IDENTITY, as_option
from mlp_eval.graph.steps import Graph, Step

JOINS = {"add": "skip connection", "concat": "concatenation", "multiply": "product"}
NORMS = {"layer-norm": "layer norm", "rms-norm": "RMS norm"}
OF_A_PLAIN_CHAIN = ("dense", "affine")


def is_plain_chain(graph: Graph) -> bool:
    """Whether `--activation` and `--batchnorm` could state all that lies between its layers."""
    return graph.is_chain and all(
        step.operation in OF_A_PLAIN_CHAIN or step.activation for step in _among_layers(graph)
    )


def structure(graph: Graph) -> str:
    if is_plain_chain(graph):
        return "plain chain"
    names = JOINS | NORMS
    counts = Counter(names[step.operation] for step in graph.steps if step.operation in names)
    parts = [f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items()]
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    return " with ".join(filter(None, ["chain" if graph.is_chain else "graph", listed]))


def hidden_activations(graph: Graph) -> str:
    """For a plain chain, as `--activation` would state them. For any other graph, each kind once."""
    if is_plain_chain(graph):
        return as_option(["+".join(map(str, found or [IDENTITY])) for found in graph.activations()[:-1]])
    idle = (*OF_A_PLAIN_CHAIN, *JOINS, *NORMS, "select", IDENTITY.name)
    steps = (step for step in _among_layers(graph) if step.operation not in idle)
    return ",".join(dict.fromkeys(str(step.activation or step.operation) for step in steps))


def _among_layers(graph: Graph) -> list[Step]:
    places = [at for at, step in enumerate(graph.steps) if step.operation == "dense"]
    return list(graph.steps[places[0] : places[-1]])

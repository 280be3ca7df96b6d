"""A graph's structure and activations in words, for the head of a report."""

from collections import Counter
from collections.abc import Sequence

from mlp_eval.graph.activations import IDENTITY, as_option
from mlp_eval.graph.operations import NUMPY_FUNCTIONS
from mlp_eval.graph.steps import Graph, Step

JOINS = {"add": "skip connection", "concat": "concatenation", "multiply": "product"}
NORMS = {"layer-norm": "layer norm", "rms-norm": "RMS norm"}
OF_A_PLAIN_CHAIN = ("dense", "affine")
SOFTMAXES = ("softmax", "log-softmax")
ARITHMETIC = ("add", "subtract", "multiply", "divide")


def is_plain_chain(graph: Graph) -> bool:
    """Whether `--activation` and `--batchnorm` could state all that lies between its layers."""
    return graph.is_chain and all(
        step.operation in OF_A_PLAIN_CHAIN or step.activation for step in _among_layers(graph)
    )


def structure(graph: Graph) -> str:
    if is_plain_chain(graph):
        return "plain chain"
    names, formulas = JOINS | NORMS, _within_formulas(graph)
    steps = (step for step in graph.steps if step.output not in formulas)
    counts = Counter(names[step.operation] for step in steps if step.operation in names)
    parts = [f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items()]
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    return " with ".join(filter(None, ["chain" if graph.is_chain else "graph", listed]))


def hidden_activations(graph: Graph) -> str:
    """For a plain chain, as `--activation` would state them. For any other graph, each kind once."""
    if is_plain_chain(graph):
        return as_option(["+".join(map(str, found or [IDENTITY])) for found in graph.activations()[:-1]])
    idle = (*OF_A_PLAIN_CHAIN, *JOINS, *NORMS, "select", IDENTITY.name)
    steps = (step for step in _among_layers(graph) if step.operation not in idle)
    return ",".join(dict.fromkeys(str(step.activation or step.operation) for step in steps)) or IDENTITY.name


def shaping_steps(graph: Graph) -> list[Step]:
    """The last functions, and all that follows them. Those of a skip or a gate on a logit shape nothing."""
    bare = {graph.input}  # the values that are as free as a dense layer's
    for step in graph.steps:
        are_enough = any if step.operation in ARITHMETIC else all
        is_function = is_activation(step) or step.operation in (*NUMPY_FUNCTIONS, "power")
        if step.operation == "dense" or (
            not is_function and are_enough(value in bare for value in step.inputs)
        ):
            bare.add(step.output)
    wanted, found = {graph.output}, []
    for step in reversed(graph.steps):
        if step.output in wanted and step.output not in bare:
            wanted.update(step.inputs)
            found.append(step)
    return found[::-1]


def is_activation(step: Step) -> bool:
    return step.operation in SOFTMAXES or step.activation not in (None, IDENTITY)


def _within_formulas(graph: Graph) -> set[int]:
    """The joins of two functions of one value, with no layer or slice between. They are no branches."""
    origins, found = {graph.input: graph.input}, set()
    for step in graph.steps:
        origin, *others = {origins[value] for value in step.inputs}
        is_new = bool(others) or step.operation in ("dense", "select", "concat")
        origins[step.output] = step.output if is_new else origin
        if len(step.inputs) > 1 and not is_new:
            found.add(step.output)
    return found


def sizes_in_words(layers: Sequence[int], graph_outputs: int | None) -> str:
    """`graph_outputs` is None for a chain. Dashes would say of any graph that each layer feeds the next."""
    if not graph_outputs:
        return "-".join(map(str, layers))
    return f"{layers[0]} in, {graph_outputs} out, dense layers of {'/'.join(map(str, layers[1:]))} units"


def _among_layers(graph: Graph) -> list[Step]:
    places = [at for at, step in enumerate(graph.steps) if step.operation == "dense"]
    return list(graph.steps[places[0] : places[-1]])

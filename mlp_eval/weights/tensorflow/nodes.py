"""A graph of TensorFlow's operations, in the one form to which both file formats are brought."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits

ANY_BATCH = 2  # the rows that stand for a batch of any size: enough to show an operation that mixes them


class Node(NamedTuple):
    op: str  # as TensorFlow calls it
    title: str  # for messages
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    settings: Mapping[str, Any] = {}


class Input(NamedTuple):
    shape: tuple[int, ...] | None  # with -1 for an axis of any length; None if the file has none
    is_whole: bool = False  # it takes integers


class Program(NamedTuple):
    nodes: Sequence[Node]
    constants: Mapping[str, Array]
    inputs: Mapping[str, Input]
    outputs: Mapping[str, str]  # from the name that a user knows to the value's


def title(op: str, name: str) -> str:
    """Converters join the names of all that they fuse, and put the names of functions in front."""
    short = "/".join(name.split(";")[0].split("/")[-2:])
    return f"The operation {short[-60:]} ({op})" if short else f"The operation {op}"


def followed_by(node: Node, op: str, *operands: str, **settings: Any) -> list[Node]:
    """An operation with another fused into it, as the two apart."""
    between = f"{node.outputs[0]} ahead of {op}"
    return [
        node._replace(outputs=(between,)),
        Node(op, node.title, (between, *operands), node.outputs, settings),
    ]


def leading_to(results: Iterable[str], nodes: Sequence[Node]) -> list[Node]:
    """The operations on which the results depend, each after those that it reads."""
    limits.check(len(nodes), limits.TENSORS, "entries")
    places = {name: at for at, node in enumerate(nodes) for name in node.outputs}
    pending = [(places[name], False) for name in results if name in places]
    entered: set[int] = set()
    ordered: dict[int, Node] = {}
    while pending:
        at, has_its_inputs = pending.pop()
        if has_its_inputs:
            ordered[at] = nodes[at]
        elif at not in entered:
            entered.add(at)
            pending.append((at, True))
            pending += [(places[name], False) for name in reversed(nodes[at].inputs) if name in places]
        elif at not in ordered:
            raise FileError(f"{nodes[at].title} depends on its own result.")
    return list(ordered.values())

"""Makes one flat list of a graph's operations, with its functions and conditions spelled out."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from mlp_eval.files import limits
from mlp_eval.weights.onnx.nodes import STANDARD_DOMAINS, UNDERSTOOD, Node
from mlp_eval.weights.tensors import refuse

ATTRIBUTE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings"}


class Scope(NamedTuple):
    """The graph itself, or one call of a function."""

    opset: int
    rename: Callable[[str], str]
    attributes: dict[str, Any]
    depth: int
    conditions: tuple[tuple[str, bool], ...] = ()


def needed_nodes(model: Any, results: Sequence[str]) -> list[Node]:
    """The operations that the results depend on, in the order in which they run."""
    limits.check(len(model.graph.node) + len(model.graph.initializer), limits.TENSORS, "entries")
    needed, nodes = set(results), []
    for node in reversed(list(_Inliner(model).nodes(model.graph.node, Scope(_opset(model, 1), str, {}, 0)))):
        if not needed.isdisjoint(filter(None, node.outputs)):
            needed.update(node.inputs)
            nodes.append(node)
    return nodes[::-1]


class _Inliner:
    def __init__(self, model: Any) -> None:
        self.functions = {_key(each, each.name): each for each in model.functions}
        self.numbers = count()

    def nodes(self, protos: Sequence[Any], scope: Scope) -> Iterator[Node]:
        limits.check(scope.depth, limits.NESTING, "levels of nesting")
        for proto in protos:
            limits.check(number := next(self.numbers), limits.TENSORS, "entries")
            node = _node(proto, scope)
            if function := self.functions.get(_key(proto, proto.op_type)):
                yield from self.nodes(function.node, _call(node, function, scope, number))
            elif node.op == "If":
                yield from self._branches(node, scope._replace(depth=scope.depth + 1), number)
            else:
                yield node

    def _branches(self, node: Node, scope: Scope, number: int) -> Iterator[Node]:
        """An If that stays takes its condition, then the results of both branches."""
        branches = {True: node.attributes["then_branch"], False: node.attributes["else_branch"]}
        if _is_squeeze(branches[True].node, branches[False].node):
            del branches[False]
        results = []
        for holds, branch in branches.items():
            inner = _branch(branch, scope, f"branch {number} {holds}")
            if len(branches) == 2:
                inner = inner._replace(conditions=(*scope.conditions, (node.inputs[0], holds)))
            for tensor in branch.initializer:
                yield node.part("Constant", [], inner.rename(tensor.name), value=tensor)
            yield from self.nodes(branch.node, inner)
            results.append([inner.rename(each.name) for each in branch.output])
        op, condition = ("If", node.inputs) if len(branches) == 2 else ("Identity", [])
        for output, *choices in zip(node.outputs, *results, strict=True):
            yield node.part(op, [*condition, *choices], output)


def _is_squeeze(then: Sequence[Any], otherwise: Sequence[Any]) -> bool:
    """PyTorch 1 wrote `x.squeeze(1)` as an If that squeezes the axis only where its size is 1."""
    ops = [[each.op_type for each in branch if each.op_type != "Constant"] for branch in (then, otherwise)]
    return ops == [["Squeeze"], ["Identity"]] and then[-1].input[:1] == otherwise[-1].input[:1]


def _call(node: Node, function: Any, caller: Scope, number: int) -> Scope:
    if node.op in UNDERSTOOD:
        refuse(node.title, "is also the name of a function of the file's own")
    names = {
        **dict.fromkeys(["", *function.input], ""),
        **dict(zip(function.input, node.inputs, strict=False)),
    }
    names |= {own: outer for own, outer in zip(function.output, node.outputs, strict=False) if outer}
    attributes = _attributes(function.attribute_proto, {}) | node.attributes

    def rename(name: str) -> str:
        return names.get(name, f"{name} in call {number}")

    return Scope(_opset(function, caller.opset), rename, attributes, caller.depth + 1, caller.conditions)


def _branch(graph: Any, outer: Scope, place: str) -> Scope:
    own = {name for each in graph.node for name in each.output if name}
    own.update(each.name for each in graph.initializer)
    return outer._replace(rename=lambda name: f"{name} in {place}" if name in own else outer.rename(name))


def _node(proto: Any, scope: Scope) -> Node:
    op = proto.op_type if proto.domain in STANDARD_DOMAINS else f"{proto.domain}.{proto.op_type}"
    title = f"The operation {op}" + (f" ({proto.name})" if proto.name else "")
    inputs, outputs = ([*map(scope.rename, names)] for names in (proto.input, proto.output))
    attributes = _attributes(proto.attribute, scope.attributes)
    return Node(op, title, inputs, outputs, attributes, scope.opset, scope.conditions)


def _attributes(protos: Sequence[Any], of_call: dict[str, Any]) -> dict[str, Any]:
    found = {}
    for each in protos:
        if not each.ref_attr_name:
            found[each.name] = getattr(each, ATTRIBUTE_FIELDS.get(each.type, ""), None)
        elif each.ref_attr_name in of_call:
            found[each.name] = of_call[each.ref_attr_name]
    return found


def _key(proto: Any, name: str) -> tuple[str, str, str]:
    return proto.domain, name, proto.overload


def _opset(owner: Any, default: int) -> int:
    return next((each.version for each in owner.opset_import if each.domain in ("", "ai.onnx")), default)

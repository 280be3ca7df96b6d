"""Follows expressions. One that cannot be followed gives an unknown value, which notes where it arose."""

import ast
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from mlp_eval.weights.code import calls, members, operators
from mlp_eval.weights.code.changes import MISSING, same
from mlp_eval.weights.code.operators import bounded, hashable, items, truth
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.signatures import UNKNOWN_REST, Signature
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Function
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

# What Python itself raises for plain values that do not go together.
FAULTS = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError, RecursionError)


def evaluate(scope: Scope, node: ast.expr) -> Any:
    return attempt(scope, node, partial(KINDS.get(type(node), _unsupported), scope, node))


def attempt(scope: Scope, node: ast.AST, action: Callable[[], Any]) -> Any:
    scope.run.charge()
    try:
        value = scope.run.changes.checked(action())
    except Unfollowed as stop:
        value = stop.unknown
    except FAULTS as fault:
        value = Unknown(f"cannot be followed ({type(fault).__name__})")
    if isinstance(value, Unknown) and value.place is None:
        value.place = Place(scope.source, node)
    return value


def decide(scope: Scope, node: ast.expr, value: Any = MISSING) -> Any:
    """True, False or an unknown value."""
    value = evaluate(scope, node) if value is MISSING else value
    return attempt(scope, node, partial(truth, scope.run, value))


def assign(scope: Scope, target: ast.expr, value: Any) -> None:
    scope.run.place = Place(scope.source, target)
    attempt(scope, target, partial(_assign, scope, target, value))


def _assign(scope: Scope, target: ast.expr, value: Any) -> None:
    match target:
        case ast.Name(name):
            scope.assign(name, value)
        case ast.Attribute(holder, name):
            members.assign(scope.run, evaluate(scope, holder), name, value)
        case ast.Subscript(holder, key):
            members.assign_item(scope.run, evaluate(scope, holder), evaluate(scope, key), value)
        case ast.Starred(inner):
            assign(scope, inner, value)
        case ast.Tuple(targets) | ast.List(targets):
            parts = attempt(scope, target, partial(_unpacked, scope, targets, value))
            for at, each in enumerate(targets):
                assign(scope, each, parts if isinstance(parts, Unknown) else parts[at])


def _unpacked(scope: Scope, targets: list[ast.expr], value: Any) -> list[Any]:
    parts = items(scope.run, value)
    for at, target in enumerate(targets):
        if isinstance(target, ast.Starred) and (count := len(parts) - len(targets) + 1) >= 0:
            parts[at : at + count] = [parts[at : at + count]]
    if len(parts) != len(targets):
        raise Unfollowed(f"is given {len(parts)} values")
    return parts


def _unsupported(scope: Scope, node: ast.expr) -> Any:
    raise Unfollowed("is not followed")


def _constant(scope: Scope, node: ast.Constant) -> Any:
    return _unsupported(scope, node) if isinstance(node.value, bytes) else bounded(scope.run, node.value)


def _spread(scope: Scope, nodes: list[ast.expr]) -> Iterator[Any]:
    for node in nodes:
        if isinstance(node, ast.Starred):
            yield from items(scope.run, evaluate(scope, node.value))
        else:
            yield evaluate(scope, node)


def _dict(scope: Scope, node: ast.Dict) -> Any:
    made: dict[Any, Any] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            made |= _keywords_in(scope, evaluate(scope, value))
        else:
            made[hashable(scope.run, evaluate(scope, key))] = evaluate(scope, value)
    return bounded(scope.run, made)


def _keywords_in(scope: Scope, mapping: Any) -> dict[Any, Any]:
    return {key: operators.item(scope.run, mapping, key) for key in items(scope.run, mapping)}


def _call(scope: Scope, node: ast.Call) -> Any:
    run, arguments, keywords = scope.run, [], {}
    run.calls.add(node)
    callee = evaluate(scope, node.func)
    try:
        for argument in _spread(scope, node.args):
            arguments.append(argument)
    except Unfollowed as stop:
        keywords[UNKNOWN_REST] = stop.unknown
    for each in node.keywords:
        value = evaluate(scope, each.value)
        is_rest = not each.arg and isinstance(value, Unknown)
        keywords |= {each.arg or UNKNOWN_REST: value} if each.arg or is_rest else _keywords_in(scope, value)
    run.place = Place(scope.source, node)
    return calls.follow(scope, callee, arguments, keywords)


def _binary(scope: Scope, node: ast.BinOp) -> Any:
    left, right = evaluate(scope, node.left), evaluate(scope, node.right)
    scope.run.place = Place(scope.source, node)
    return operators.binary(scope.run, type(node.op), left, right)


def _unary(scope: Scope, node: ast.UnaryOp) -> Any:
    value = evaluate(scope, node.operand)
    scope.run.place = Place(scope.source, node)
    if isinstance(node.op, ast.Not):
        return not truth(scope.run, value)
    if isinstance(node.op, ast.Invert):
        return _unsupported(scope, node)
    return operators.binary(scope.run, ast.Mult, value, -1 if isinstance(node.op, ast.USub) else 1)


def _boolean(scope: Scope, node: ast.BoolOp, start: int = 0) -> Any:
    value = evaluate(scope, node.values[start])
    if start + 1 == len(node.values):
        return value
    is_true = decide(scope, node.values[start], value)
    if not isinstance(is_true, Unknown):
        return value if is_true == isinstance(node.op, ast.Or) else _boolean(scope, node, start + 1)
    with scope.run.changes.doubting(is_true):
        rest = _boolean(scope, node, start + 1)
    return False if rest is False and isinstance(node.op, ast.And) else is_true


def _comparison(scope: Scope, node: ast.Compare) -> Any:
    pairs = pairwise(evaluate(scope, each) for each in (node.left, *node.comparators))
    scope.run.place = Place(scope.source, node)
    results = [
        attempt(scope, node, partial(operators.compare, scope.run, type(kind), *pair))
        for kind, pair in zip(node.ops, pairs, strict=True)
    ]
    return results[0] if len(results) == 1 else all(truth(scope.run, each) for each in results)


def _conditional(scope: Scope, node: ast.IfExp) -> Any:
    if not isinstance(is_true := decide(scope, node.test), Unknown):
        return evaluate(scope, node.body if is_true else node.orelse)
    values = []
    for branch in node.body, node.orelse:
        with scope.run.changes.doubting(is_true):
            values.append(evaluate(scope, branch))
    return values[0] if same(*values) else is_true


def _comprehension(scope: Scope, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Any:
    inner = Scope(scope.run, scope.source, scope)

    def results(loops: list[ast.comprehension]) -> Iterator[Any]:
        if not loops:
            parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            yield [evaluate(inner, part) for part in parts]
            return
        for each in operators.loop_items(scope.run, evaluate(inner, loops[0].iter)):
            assign(inner, loops[0].target, each)
            if all(truth(scope.run, evaluate(inner, test)) for test in loops[0].ifs):
                yield from results(loops[1:])

    if isinstance(node, ast.DictComp):
        return bounded(
            scope.run, {hashable(scope.run, key): value for key, value in results(node.generators)}
        )
    return bounded(scope.run, [value for (value,) in results(node.generators)])


def _formatted(scope: Scope, node: ast.FormattedValue) -> str:
    value = evaluate(scope, node.value)
    style = evaluate(scope, node.format_spec) if node.format_spec else ""
    operators.expect_text_of(scope.run, hashable(scope.run, style), value)
    return format(repr(value) if node.conversion == ord("r") else value, style)


def _text(scope: Scope, node: ast.JoinedStr) -> Any:
    return bounded(scope.run, "".join(hashable(scope.run, [evaluate(scope, each) for each in node.values])))


def _subscript(scope: Scope, node: ast.Subscript) -> Any:
    holder, key = evaluate(scope, node.value), evaluate(scope, node.slice)
    scope.run.place = Place(scope.source, node)
    return operators.item(scope.run, holder, key)


def _named(scope: Scope, node: ast.NamedExpr) -> Any:
    assign(scope, node.target, value := evaluate(scope, node.value))
    return value


def _lambda(scope: Scope, node: ast.Lambda) -> Function:
    signature = Signature.of(node.args, partial(evaluate, scope))
    return Function(node, scope, signature, lambda inner: evaluate(inner, node.body))


KINDS: dict[type, Callable[[Scope, Any], Any]] = {
    ast.Constant: _constant,
    ast.Name: lambda scope, node: calls.named(scope, node.id),
    ast.Attribute: lambda scope, node: members.get(scope.run, evaluate(scope, node.value), node.attr),
    ast.Subscript: _subscript,
    ast.Slice: lambda scope, node: slice(
        *(each and evaluate(scope, each) for each in (node.lower, node.upper, node.step))
    ),
    ast.Call: _call,
    **dict.fromkeys(
        (ast.List, ast.Set), lambda scope, node: bounded(scope.run, list(_spread(scope, node.elts)))
    ),
    ast.Tuple: lambda scope, node: bounded(scope.run, tuple(_spread(scope, node.elts))),
    ast.Dict: _dict,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.Compare: _comparison,
    ast.IfExp: _conditional,
    **dict.fromkeys((ast.ListComp, ast.GeneratorExp, ast.DictComp), _comprehension),
    ast.JoinedStr: _text,
    ast.FormattedValue: _formatted,
    ast.NamedExpr: _named,
    ast.Lambda: _lambda,
}

"""Follows statements. Each gives the ways in which it may end, so that a doubtful branch can be passed."""

import ast
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from mlp_eval.weights.code import (
    definitions,
    loops,
    methods,
    operators,
    tensors,
)
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.endings import BREAK, CONTINUE, NEXT, RAISE, RETURN, Endings
from mlp_eval.weights.code.expressions import assign, attempt, decide, evaluate
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Instance, call
from mlp_eval.weights.pytorch.unknown import Unknown


def execute(scope: Scope, statements: Sequence[ast.stmt]) -> Endings:
    early = RAISE
    with ExitStack() as doubts:
        for statement in statements:
            scope.run.charge()
            endings = KINDS.get(type(statement), _passed_over)(scope, statement)
            if not endings & NEXT:
                return early | endings
            if endings != NEXT and not early:  # the rest may not run
                doubts.enter_context(scope.run.changes.doubting(scope.doubt, keeps_new_names=True))
            early |= endings - NEXT
    return early | NEXT


def _passed_over(scope: Scope, node: ast.stmt) -> Endings:
    return NEXT


def _expression(scope: Scope, node: ast.Expr) -> Endings:
    if isinstance(node.value, ast.Yield) and node.value.value:
        scope.yielded = scope.yielded or []
        methods.call_method(scope.run, scope.yielded, "append", evaluate(scope, node.value.value))
    elif isinstance(node.value, ast.YieldFrom):
        scope.results.append(evaluate(scope, node.value))
    else:
        evaluate(scope, node.value)
    return NEXT


def _assign(scope: Scope, node: ast.Assign) -> Endings:
    value = evaluate(scope, node.value)
    for target in node.targets:
        assign(scope, target, value)
    return NEXT


def _annotated(scope: Scope, node: ast.AnnAssign) -> Endings:
    if node.value:
        assign(scope, node.target, evaluate(scope, node.value))
    return NEXT


def _augmented(scope: Scope, node: ast.AugAssign) -> Endings:
    run, kind = scope.run, type(node.op)
    old, other = evaluate(scope, node.target), evaluate(scope, node.value)
    run.place = Place(scope.source, node)

    def change() -> Any:
        if isinstance(old, tensors.TENSORS):
            return tensors.apply(run, f"{operators.BINARY[kind][1]}_", old, other)
        if isinstance(old, (list, dict)) and kind in (ast.Add, ast.BitOr):
            methods.call_method(run, old, "extend" if kind is ast.Add else "update", other)
            return old
        if isinstance(old, list):
            run.changes.touch(old)
            old[:] = operators.binary(run, kind, old, other)
            return old
        if isinstance(old, Instance) and kind is ast.Add:
            return call(run, old.find("__iadd__"), other)
        return operators.binary(run, kind, old, other)

    assign(scope, node.target, attempt(scope, node, change))
    return NEXT


def _delete(scope: Scope, node: ast.Delete) -> Endings:
    for target in node.targets:
        is_item = isinstance(target, ast.Subscript)
        assign(scope, target, MISSING if is_item else Unknown("is deleted", Place(scope.source, node)))
    return NEXT


def _return(scope: Scope, node: ast.Return) -> Endings:
    scope.results.append(evaluate(scope, node.value) if node.value else None)
    return RETURN


def _raise(scope: Scope, node: ast.Raise) -> Endings:
    scope.error = Unknown("is reached", Place(scope.source, node))
    return RAISE


def _either(scope: Scope, cause: Unknown, *branches: Sequence[ast.stmt]) -> Endings:
    """Follows each of the branches, of which it is not known which one runs."""
    endings = RAISE
    for branch in branches:
        with scope.run.changes.doubting(cause, keeps_new_names=True):
            endings |= execute(scope, branch)
    if endings - NEXT:
        scope.doubt = cause
    return endings


def _if(scope: Scope, node: ast.If) -> Endings:
    if isinstance(is_true := decide(scope, node.test), Unknown):
        return _either(scope, is_true, node.body, node.orelse)
    return execute(scope, node.body if is_true else node.orelse)


def _match(scope: Scope, node: ast.Match) -> Endings:
    """As the chain of conditions that it stands for."""
    rest: list[ast.stmt] = []
    for case in reversed(node.cases):
        patterns = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
        values = [each.value for each in patterns if isinstance(each, ast.MatchValue)]
        values += [ast.Constant(each.value) for each in patterns if isinstance(each, ast.MatchSingleton)]
        if case.guard is None and ast.unparse(case.pattern) == "_":
            rest = case.body
            continue
        test: ast.expr = ast.Compare(node.subject, [ast.In()], [ast.List(values, ast.Load())])
        if case.guard or len(values) < len(patterns):
            cause = Unknown("has a pattern that is not followed", Place(scope.source, node))
            return _either(scope, cause, [], *(each.body for each in node.cases))
        rest = [ast.If(ast.fix_missing_locations(ast.copy_location(test, node)), case.body, rest)]
    return execute(scope, rest)


def _with(scope: Scope, node: ast.With) -> Endings:
    for each in node.items:
        context = evaluate(scope, each.context_expr)
        if scope.run.is_tracing and not callable(context):  # as torch.no_grad() is
            scope.results.append(
                Unknown("is a context that is not followed", Place(scope.source, each.context_expr))
            )
            scope.doubt = scope.results[-1]
        if each.optional_vars:
            assign(
                scope, each.optional_vars, Unknown("is not followed", Place(scope.source, each.context_expr))
            )
    return execute(scope, node.body)


def _try(scope: Scope, node: ast.Try) -> Endings:
    endings = execute(scope, [*node.body, *node.orelse])
    # What stands in for a library that failed to import is not what the model was trained with.
    if not any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in node.body):
        cause = Unknown("may or may not fail", Place(scope.source, node))
        endings |= _either(scope, cause, *(handler.body for handler in node.handlers))
    last = execute(scope, node.finalbody)
    return last - NEXT | (endings if last & NEXT else RAISE)


def _outer_names(scope: Scope, node: ast.Global | ast.Nonlocal) -> Endings:
    _, *outer = scope.outwards()
    for name in node.names if outer else ():
        holders = (each for each in outer if name in each.variables and isinstance(node, ast.Nonlocal))
        scope.outer_names[name] = next(holders, outer[-1])
    return NEXT


def _import(scope: Scope, node: ast.Import | ast.ImportFrom) -> Endings:
    scope.run.import_into(scope, node)
    return NEXT


KINDS: dict[type, Callable[[Scope, Any], Endings]] = {
    ast.Expr: _expression,
    ast.Assign: _assign,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.Delete: _delete,
    ast.Return: _return,
    ast.Break: lambda scope, node: BREAK,
    ast.Continue: lambda scope, node: CONTINUE,
    ast.Raise: _raise,
    ast.If: _if,
    ast.Match: _match,
    **dict.fromkeys((ast.For, ast.While), partial(loops.loop, execute)),
    ast.With: _with,
    ast.Try: _try,
    ast.Global: _outer_names,
    ast.Nonlocal: _outer_names,
    ast.FunctionDef: partial(definitions.define_function, execute),
    ast.ClassDef: partial(definitions.define_class, execute),
    ast.Import: _import,
    ast.ImportFrom: _import,
}

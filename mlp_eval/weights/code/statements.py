"""Follows statements. Each gives the ways in which it may end, so that a doubtful branch can be passed."""

import ast
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from mlp_eval.weights.code import operators, python, tensors
from mlp_eval.weights.code.changes import MISSING, same
from mlp_eval.weights.code.expressions import assign, attempt, decide, evaluate
from mlp_eval.weights.code.module_classes import MODULE
from mlp_eval.weights.code.signatures import Signature
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Class, Function, Instance, Scope, call
from mlp_eval.weights.pytorch.unknown import Unknown

Endings = frozenset[str]  # of next, break, continue and return. An error is none of them.

NEXT, BREAK, CONTINUE, RETURN = (frozenset([each]) for each in ("next", "break", "continue", "return"))
RAISE: Endings = frozenset()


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
        python.method(scope.run, scope.yielded, "append", evaluate(scope, node.value.value))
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
            python.method(run, old, "extend" if kind is ast.Add else "update", other)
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
        if case.guard is None and ast.unparse(case.pattern) == "_":
            rest = case.body
            continue
        test: ast.expr = ast.Compare(node.subject, [ast.In()], [ast.List(values, ast.Load())])
        if case.guard or len(values) < len(patterns):
            test = ast.Await(node.subject)  # any expression that is not followed
        rest = [ast.If(ast.fix_missing_locations(ast.copy_location(test, node)), case.body, rest)]
    return execute(scope, rest)


def _loop(scope: Scope, node: ast.For | ast.While) -> Endings:
    run = scope.run
    values = attempt(scope, getattr(node, "iter", node), partial(_rounds, scope, node))
    if isinstance(values, Unknown):
        return _unknown_loop(scope, node, values)
    for value in values:
        if isinstance(node, ast.For):
            assign(scope, node.target, value)
        elif isinstance(goes_on := decide(scope, node.test), Unknown):
            return _unknown_loop(scope, node, goes_on)
        elif not goes_on:
            break
        unknown_calls, built = run.unknown_calls, len(run.modules)
        endings = execute(scope, node.body)
        if not endings & (NEXT | CONTINUE):
            return endings & RETURN | (NEXT if endings & BREAK else RAISE)
        if endings & (BREAK | RETURN):
            return endings & RETURN | _unknown_loop(scope, node, scope.doubt)
        # One round of a training loop tells as much as all of them.
        if run.is_in_script and run.unknown_calls > unknown_calls and len(run.modules) == built:
            return _unknown_loop(
                scope, node, Unknown("is a loop that is not followed", Place(scope.source, node))
            )
    else:
        if isinstance(node, ast.While):
            return _unknown_loop(scope, node, Unknown("runs for too long", Place(scope.source, node)))
    return execute(scope, node.orelse)


def _rounds(scope: Scope, node: ast.For | ast.While) -> Sequence[Any]:
    if isinstance(node, ast.While):
        return range(operators.most_rounds(scope.run))
    return operators.loop_items(scope.run, evaluate(scope, node.iter))


def _unknown_loop(scope: Scope, node: ast.For | ast.While, cause: Unknown) -> Endings:
    """It runs any number of times. What it builds in the first round may differ in the second."""
    endings, built = NEXT, len(scope.run.modules)
    for _ in range(2):
        with scope.run.changes.doubting(cause):
            if isinstance(node, ast.For):
                assign(scope, node.target, cause)
            endings |= (execute(scope, node.body) | execute(scope, node.orelse)) & RETURN
        if scope.run.is_in_script and len(scope.run.modules) == built:
            break
    if endings != NEXT:
        scope.doubt = cause
    return endings


def _with(scope: Scope, node: ast.With) -> Endings:
    for each in node.items:
        evaluate(scope, each.context_expr)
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


def _result(node: ast.FunctionDef, scope: Scope) -> Any:
    endings = execute(scope, node.body)
    if not endings:
        return scope.error
    if scope.yielded is not None and not any(isinstance(each, Unknown) for each in scope.results):
        return scope.yielded
    first, *others = scope.results + [None] * bool(endings & NEXT)
    return first if all(same(first, other) for other in others) else scope.doubt


def _define_function(scope: Scope, node: ast.FunctionDef) -> Endings:
    function = Function(
        node, scope, Signature.of(node.args, partial(evaluate, scope)), partial(_result, node)
    )
    scope.run.definitions.append(function)
    scope.assign(node.name, _decorated(scope, node, function))
    return NEXT


def _define_class(scope: Scope, node: ast.ClassDef) -> Endings:
    run, body = scope.run, Scope(scope.run, scope.source, scope)
    body.is_class = True
    first_definition = len(run.definitions)
    execute(body, node.body)
    bases = [evaluate(scope, each) for each in node.bases]
    known = [each for each in bases if isinstance(each, Class)]
    # A base from a file that was not named is taken for a module if the class has a forward().
    is_module = len(known) < len(bases) and "forward" in body.variables
    last = [MODULE] * is_module + [python.OBJECT]
    kind = Class(node.name, body.variables, *known, *last, place=Place(scope.source, node))
    kind.fields = [ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
    kind.made_at = run.changes.tick()
    for each in run.definitions[first_definition:]:
        if isinstance(each, Function) and not each.owner:
            each.owner = kind
    run.definitions.append(kind)
    decorated = _decorated(scope, node, kind)
    scope.assign(node.name, kind if isinstance(decorated, Unknown) else decorated)  # as a registry returns it
    return NEXT


def _decorated(scope: Scope, node: ast.FunctionDef | ast.ClassDef, value: Any) -> Any:
    for each in reversed(node.decorator_list):
        value = attempt(scope, each, partial(call, scope.run, evaluate(scope, each), value))
    return value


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
    ast.For: _loop,
    ast.While: _loop,
    ast.With: _with,
    ast.Try: _try,
    ast.Global: _outer_names,
    ast.Nonlocal: _outer_names,
    ast.FunctionDef: _define_function,
    ast.ClassDef: _define_class,
    ast.Import: _import,
    ast.ImportFrom: _import,
}

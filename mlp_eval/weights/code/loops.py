"""Follows loops: round by round where that is possible and worth it, and otherwise as a whole."""

import ast
from collections.abc import Sequence
from functools import partial
from typing import Any

from mlp_eval.weights.code import operators
from mlp_eval.weights.code.endings import BREAK, CONTINUE, NEXT, RAISE, RETURN, Endings, Execute
from mlp_eval.weights.code.expressions import assign, attempt, decide, evaluate
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.pytorch.unknown import Unknown


def loop(execute: Execute, scope: Scope, node: ast.For | ast.While) -> Endings:
    run = scope.run
    values = attempt(scope, getattr(node, "iter", node), partial(_rounds, scope, node))
    if isinstance(values, Unknown):
        return _unknown_loop(execute, scope, node, values)
    unfinished = Unknown("is a loop that is not followed to its end", Place(scope.source, node))
    for value in values:
        if isinstance(node, ast.For):
            assign(scope, node.target, value)
        elif isinstance(goes_on := decide(scope, node.test), Unknown):
            return _unknown_loop(execute, scope, node, goes_on)
        elif not goes_on:
            break
        unknown_calls, built = run.unknown_calls, len(run.modules)
        endings = execute(scope, node.body)
        if not endings & (NEXT | CONTINUE):
            return endings & RETURN | (NEXT if endings & BREAK else RAISE)
        if endings & (BREAK | RETURN):
            return endings & RETURN | _unknown_loop(execute, scope, node, scope.doubt)
        # One round of a training loop tells as much as all of them.
        if run.is_in_script and run.unknown_calls > unknown_calls and len(run.modules) == built:
            return _unknown_loop(execute, scope, node, unfinished)
    else:
        if isinstance(node, ast.While):
            return _unknown_loop(execute, scope, node, unfinished)
    return execute(scope, node.orelse)


def _rounds(scope: Scope, node: ast.For | ast.While) -> Sequence[Any]:
    if isinstance(node, ast.While):
        return range(operators.most_rounds(scope.run))
    return operators.loop_items(scope.run, evaluate(scope, node.iter))


def _unknown_loop(execute: Execute, scope: Scope, node: ast.For | ast.While, cause: Unknown) -> Endings:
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

"""Follows the statements that define functions and classes."""

import ast
from functools import partial
from typing import Any

from mlp_eval.weights.code import calls, plain_classes
from mlp_eval.weights.code.changes import same
from mlp_eval.weights.code.endings import NEXT, RETURN, Endings, Execute
from mlp_eval.weights.code.expressions import attempt, evaluate
from mlp_eval.weights.code.module_class import MODULE
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.signatures import Signature
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Class, Function
from mlp_eval.weights.pytorch.unknown import Unknown


def _result(execute: Execute, node: ast.FunctionDef, scope: Scope) -> Any:
    endings = execute(scope, node.body)
    if not endings:
        return scope.error
    if scope.yielded is not None and not any(isinstance(each, Unknown) for each in scope.results):
        return scope.yielded
    first, *others = scope.results + [None] * (endings != RETURN)
    return first if all(same(first, other) for other in others) else scope.doubt


def define_function(execute: Execute, scope: Scope, node: ast.FunctionDef) -> Endings:
    made = Function(
        node, scope, Signature.of(node.args, partial(evaluate, scope)), partial(_result, execute, node)
    )
    scope.run.definitions.append(made)
    scope.assign(node.name, _decorated(scope, node, made))
    return NEXT


def define_class(execute: Execute, scope: Scope, node: ast.ClassDef) -> Endings:
    run, body = scope.run, Scope(scope.run, scope.source, scope)
    body.is_class = body.variables.are_global = True
    first_definition = len(run.definitions)
    execute(body, node.body)
    bases = [evaluate(scope, each) for each in node.bases]
    known = [each for each in bases if isinstance(each, Class)]
    # A base from a file that was not named is taken for a module if the class has a forward().
    is_module = len(known) < len(bases) and "forward" in body.variables
    last = [MODULE] * is_module + [plain_classes.OBJECT]
    made = Class(node.name, body.variables, *known, *last, place=Place(scope.source, node))
    annotated = (each for each in node.body if isinstance(each, ast.AnnAssign))
    made.fields = [
        ast.unparse(each.target) for each in annotated if "ClassVar" not in ast.unparse(each.annotation)
    ]
    made.has_unknown_base |= len(known) < len(bases)
    made.made_at = run.changes.tick()
    for each in run.definitions[first_definition:]:
        if isinstance(each, Function) and not each.owner:
            each.owner = made
    run.definitions.append(made)
    decorated = _decorated(scope, node, made)
    scope.assign(node.name, made if isinstance(decorated, Unknown) else decorated)  # as a registry returns it
    return NEXT


def _decorated(scope: Scope, node: ast.FunctionDef | ast.ClassDef, value: Any) -> Any:
    for each in reversed(node.decorator_list):
        decorator, scope.run.place = evaluate(scope, each), Place(scope.source, each)
        value = attempt(scope, each, partial(calls.follow, scope, decorator, [value], {}))
    return value

"""Finds every call in the code that may build a model, even those that following the script does not reach.

Otherwise a default could stand in for an argument that the file overrides.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from mlp_eval.weights.code.expressions import attempt, evaluate
from mlp_eval.weights.code.project import Project
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Class, Function, Scope
from mlp_eval.weights.pytorch.unknown import Unknown

# These are handed a class without building one.
LOOKING = ("super", "isinstance", "issubclass", "print", "add_safe_globals", "safe_globals")


class Call(NamedTuple):
    name: str  # the last word of what it calls
    node: ast.Call
    scope: Scope  # of its file
    functions: tuple[ast.FunctionDef, ...]  # those around it, from the outside in


class Usages:
    def __init__(self, project: Project) -> None:
        self.run = project.run
        self.calls: list[Call] = []
        self.handed_on: dict[str, Place] = {}  # the names that are put into a table, or passed to a function
        for scope in list(project.scopes.values()):
            self._scan(scope)

    def _scan(self, scope: Scope) -> None:
        waiting: list[tuple[Any, tuple[ast.FunctionDef, ...]]] = [
            (each, ()) for each in scope.source.statements
        ]
        waiting.reverse()
        while waiting:
            node, functions = waiting.pop()
            handed: list[Any] = []
            if isinstance(node, ast.FunctionDef):
                functions = (*functions, node)
            elif isinstance(node, ast.Call):
                self.calls.append(Call(_last_word(node.func), node, scope, functions))
                if self.calls[-1].name not in LOOKING:
                    handed = [*node.args, *(each.value for each in node.keywords)]
            elif isinstance(node, ast.Dict):
                handed = node.values
            for each in handed:
                self.handed_on.setdefault(_last_word(each), Place(scope.source, node))
            waiting += ((child, functions) for child in reversed(list(ast.iter_child_nodes(node))))

    def follow_the_rest(self) -> None:
        """Follows the functions that nothing calls, and then single calls in code that is not reached."""
        definitions = list(self.run.definitions)
        names = {
            each.name for each in definitions if isinstance(each, Class) and each.descends_from("Module")
        }
        names |= {"Sequential", "Linear"}
        building = [call for call in self.calls if call.name in names]
        # A function that builds a model counts as the class does.
        while more := {call.functions[0].name for call in building if call.functions} - names - {"__init__"}:
            names |= more
            building = [call for call in self.calls if call.name in names]
        by_node = {each.place.node: each for each in definitions if isinstance(each, Function)}
        called = {call.name for call in self.calls}
        outermost = dict.fromkeys(call.functions[0] for call in building if call.functions)
        # A function that another one calls gets its arguments from there.
        for node in sorted(outermost, key=lambda node: node.name in called):
            function = by_node.get(node)
            if (
                function
                and not function.is_called
                and not (function.owner and function.owner.descends_from("Module"))
            ):
                self._follow(function.place, partial(self._enter, function, node.name in called))
        classes = {each.name for each in definitions if isinstance(each, Class)}
        for call in building:
            owner = call.functions and getattr(by_node.get(call.functions[0]), "owner", None)
            if (
                call.node not in self.run.calls
                and call.name in classes
                and not (owner and owner.descends_from("Module"))
            ):
                self._follow(Place(call.scope.source, call.node), partial(self._evaluate, call))

    def _follow(self, place: Place, action: Any) -> None:
        self.run.place = None
        with self.run.changes.doubting(Unknown("may not run", place)), suppress(RecursionError):
            attempt(Scope(self.run, place.source, None), place.node, action)

    def _enter(self, function: Function, is_called_somewhere: bool) -> None:
        signature, unknown = function.signature, Unknown("is not called in the code", function.place)
        if is_called_somewhere or function.name in self.handed_on:
            function(**{UNKNOWN_REST: unknown})
        else:
            function.enter(*signature.defaults_or(unknown))

    def _evaluate(self, call: Call) -> None:
        local = Scope(self.run, call.scope.source, call.scope)
        for name, node in _bound_names(
            call.functions[0] if call.functions else ast.Module(call.scope.source.statements, [])
        ):
            local.variables[name] = Unknown("is set in code that is not reached", Place(local.source, node))
        evaluate(local, call.node)

    def normalisations(self) -> Iterator[tuple[Place, list[Any]]]:
        """Each call of torchvision's Normalize, with its mean and deviation."""
        for call in self.calls:
            if call.name == "Normalize":
                given = [*call.node.args, *(each.value for each in call.node.keywords)][:2]
                yield Place(call.scope.source, call.node), [evaluate(call.scope, each) for each in given]


def _last_word(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _bound_names(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            yield node.arg, node
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, node

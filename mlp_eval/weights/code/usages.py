"""Finds every call that may build a model, even those that following the script does not reach.

Otherwise a default could stand in for an argument that the code overrides.
"""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.expressions import attempt, evaluate
from mlp_eval.weights.code.mentions import Call, Mentions
from mlp_eval.weights.code.project import Project
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Class, Function, call
from mlp_eval.weights.pytorch.unknown import Unknown

# These call any function of the script, or build any class, with arguments from outside it.
DISPATCHERS = {"Fire", "instantiate", "LightningCLI", "globals", "set_params"}


class Usages:
    def __init__(self, project: Project) -> None:
        self.run = project.run
        self.mentions = Mentions(list(project.scopes.values()))
        self.functions = {
            each.place.node: each for each in self.run.definitions if isinstance(each, Function)
        }
        self.classes = [
            each for each in self.run.definitions if isinstance(each, Class) and self.is_model(each)
        ]

    @staticmethod
    def is_model(kind: Class) -> bool:
        return kind.descends_from("Module") and kind.member("forward") is not MISSING

    def follow_the_rest(self) -> None:
        builders = self.mentions.leading_to(
            {"Sequential", "Linear", "cls", *(each.name for each in self.classes)}
        )
        dispatcher = next((each.place for each in self.mentions.calls if each.name in DISPATCHERS), None)
        self._follow_what_is_handed_on(builders)
        called = {each.name for each in self.mentions.calls}
        outermost = dict.fromkeys(each.function for each in self.mentions.calls if each.name in builders)
        # A function that another one calls gets its arguments from there.
        for node in sorted(filter(None, outermost), key=lambda node: node.name in called):
            function = self.functions.get(node)
            if function and not self._is_a_modules(node) and (dispatcher or not function.is_called):
                is_open = dispatcher or node.name in called or node.name in self.mentions.as_values
                self._follow(function.place, partial(self._enter, function, bool(is_open)))
        self._follow_what_is_handed_on(builders)
        own = builders & {each.name for each in self.run.definitions}
        for each in self.mentions.calls:
            if each.node not in self.run.calls and each.name in own and not self._is_a_modules(each.function):
                self._follow(each.place, partial(self._evaluate, each))
        for kind in self.classes:
            if place := dispatcher or (None if kind.is_called else self._sign_of_a_call(kind)):
                self._call_with_anything(kind, place)

    def _is_a_modules(self, node: ast.FunctionDef | None) -> bool:
        """A module's own methods are followed when it is built or run."""
        function = self.functions.get(node)
        is_plain = node is not None and not node.decorator_list
        return bool(function and is_plain and function.owner and function.owner.descends_from("Module"))

    def _sign_of_a_call(self, kind: Class) -> Place | None:
        """Where a class that is never seen to be built may have been."""
        start = kind.member("__init__")
        names = [*start.signature.defaults, UNKNOWN_REST] if isinstance(start, Function) else []
        by_keyword = next(filter(None, map(self.run.unknown_keywords.get, names)), None)
        return self.mentions.as_values.get(kind.name) or by_keyword or self.run.unknown_save

    def _follow_what_is_handed_on(self, builders: set[str]) -> None:
        while self.run.handed_on:
            callee, place = self.run.handed_on.popitem()
            is_lambda = callee.name == "lambda" and any(
                self.mentions.name_of(each) in builders for each in ast.walk(callee.place.node)
            )
            if (is_lambda or callee.name in builders) and callee.place.node not in self.run.calls:
                self.run.calls.add(callee.place.node)
                self._call_with_anything(callee, place)

    def _call_with_anything(self, callee: Class | Function, place: Place) -> None:
        rest = {UNKNOWN_REST: Unknown("may pass any arguments", place)}
        self._follow(place, lambda: call(self.run, callee, **rest), is_a_call=True)

    def _follow(self, place: Place, action: Callable[[], Any], is_a_call: bool = False) -> None:
        self.run.place = place if is_a_call else None
        with self.run.changes.doubting(Unknown("may not run", place)), suppress(RecursionError):
            attempt(Scope(self.run, place.source, None), place.node, action)

    def _enter(self, function: Function, has_any_arguments: bool) -> None:
        unknown = Unknown("is called with arguments that the code does not show", function.place)
        if has_any_arguments:
            function(**{UNKNOWN_REST: unknown})
        else:
            function.enter(*function.signature.defaults_or(unknown))

    def _evaluate(self, found: Call) -> None:
        """With all unknown that the code around it sets, but for what it imports."""
        local = Scope(self.run, found.scope.source, found.scope)
        for name, node in self.mentions.bound_in(found.function or found.scope):
            local.variables[name] = Unknown("is set in code that is not reached", Place(local.source, node))
        if isinstance(found.node.func, ast.Name) and local.find(found.node.func.id) is MISSING:
            named = (each for each in reversed(self.run.definitions) if each.name == found.name)
            local.variables[found.node.func.id] = next(named)
        evaluate(local, found.node)

    def normalisations(self) -> Iterator[tuple[Place, list[Any]]]:
        """Each call of torchvision's Normalize, with its mean and deviation."""
        for found in self.mentions.calls:
            if found.name == "Normalize":
                given = [*found.node.args, *(each.value for each in found.node.keywords)][:2]
                yield found.place, [evaluate(found.scope, each) for each in given]

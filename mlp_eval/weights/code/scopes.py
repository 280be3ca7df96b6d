"""The variables of a file, of a class body or of one call."""

from collections.abc import Iterator
from typing import Any

from mlp_eval.weights.code.changes import MISSING, Variables
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.sources import Source
from mlp_eval.weights.pytorch.unknown import Unknown


class Scope:
    """That of a file, a class body or one call."""

    def __init__(self, run: Run, source: Source, parent: "Scope | None", function: Any = None) -> None:
        self.run, self.source, self.parent, self.function = run, source, parent, function
        self.variables: Variables = run.changes.made(Variables())
        self.variables.are_global = parent is None
        self.outer_names: dict[str, Scope] = {}  # declared global or nonlocal
        self.is_class = False
        self.results: list[Any] = []  # what it may return
        self.yielded: list[Any] | None = None
        self.doubt = Unknown("is not followed")  # the last condition that could not be told
        self.error = self.doubt  # the last `raise`

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def find(self, name: str) -> Any:
        scope: Scope | None = self
        while scope:
            if name in scope.variables:
                return scope.variables[name]
            scope = scope.parent
        return MISSING

    def assign(self, name: str, value: Any) -> None:
        self.run.changes.write(self.outer_names.get(name, self).variables, name, value)

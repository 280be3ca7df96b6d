"""Follows the named files from top to bottom, with the author's own files that they import."""

import ast
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.weights.code import libraries, members
from mlp_eval.weights.code.calls import STARS
from mlp_eval.weights.code.expressions import attempt
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.sources import Source, read_source
from mlp_eval.weights.code.statements import execute
from mlp_eval.weights.pytorch.unknown import Unknown

# No file of the author's stands in for these.
LIBRARIES = ("torch", "numpy", "math", "os", "copy", "collections", "functools", "itertools", "dataclasses")


class Project:
    def __init__(self, paths: Sequence[str]) -> None:
        self.run = Run(self._import)
        self.named = {os.path.realpath(path): path for path in paths}
        self.scopes: dict[str, Scope] = {}  # by real path
        for path in paths:
            self.scope_of(path)

    def scope_of(self, path: str) -> Scope:
        real = os.path.realpath(path)
        if real not in self.scopes:
            limits.check(len(self.scopes) + 1, limits.CODE_FILES, "files of code")
            source = read_source(self.named.get(real, path))
            self.scopes[real] = scope = Scope(self.run, source, None)
            scope.assign("__name__", "__main__" if real in self.named else "imported")
            follow_file(scope)
        return self.scopes[real]

    def _import(self, scope: Scope, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                scope.assign(alias.asname or name, self._module(scope.source, name, 0))
                continue
            holder = self._module(scope.source, node.module or "", node.level)
            if alias.name != "*":
                value = attempt(scope, alias, partial(self._member, scope.source, node, holder, alias.name))
                scope.assign(alias.asname or alias.name, value)
            elif isinstance(holder, Scope):
                for name in [name for name in holder.variables if not name.startswith("_")]:
                    scope.assign(name, holder.variables[name])
            elif node.module and node.module.partition(".")[0] in LIBRARIES:
                scope.assign(STARS, (node.module, *scope.variables.get(STARS, ())))

    def _member(self, source: Source, node: ast.ImportFrom, holder: Any, name: str) -> Any:
        if isinstance(holder, Scope) and name in holder.variables:
            return holder.variables[name]
        return self._module(source, f"{node.module or ''}.{name}".lstrip("."), node.level)

    def _module(self, importer: Source, name: str, level: int) -> Any:
        """The scope of the author's file, or else a library's name."""
        if level or name.partition(".")[0] not in LIBRARIES:
            for path in self._places(importer, name, level):
                if os.path.isfile(path):
                    return self._imported(path)
            if any(os.path.isdir(path.removesuffix(".py")) for path in self._places(importer, name, level)):
                return members.Library(name, lambda inner: self._module(importer, inner, level))
        return libraries.resolve(self.run, name)

    def _imported(self, path: str) -> Any:
        try:
            with self.run.nested():
                return self.scope_of(path)
        except FileError as error:
            if not hasattr(error, "source"):  # a limit, and no fault of that file's
                raise
            return Unknown(f"is from {os.path.basename(path)}, which cannot be parsed")

    def _places(self, importer: Source, name: str, level: int) -> Iterator[str]:
        """Where Python would look if it were started in the importer's folder, or in one of two above it."""
        folder, relative = os.path.dirname(os.path.abspath(importer.path)), name.replace(".", os.sep)
        for up in [level - 1] if level else range(3):
            stem = os.path.normpath(os.path.join(folder, *[os.pardir] * up, relative))
            yield from (f"{stem}.py", os.path.join(stem, "__init__.py"))
        yield from (path for path in self.named if path.endswith(f"{os.sep}{os.path.basename(relative)}.py"))


def follow_file(scope: Scope) -> None:
    """An error in one statement, such as a check for a GPU, does not end the reading."""
    for statement in scope.source.statements:
        with suppress(RecursionError):
            execute(scope, [statement])

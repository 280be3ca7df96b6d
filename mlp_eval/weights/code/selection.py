"""What `--code FILE[:NAME]` names: files, and perhaps one definition with some of its arguments."""

import ast
import os
import re
from collections.abc import Sequence
from typing import Any

from mlp_eval.errors import UsageError, listing
from mlp_eval.weights.code.expressions import evaluate
from mlp_eval.weights.code.project import Project
from mlp_eval.weights.code.readings import Definition
from mlp_eval.weights.code.sources import without_warnings
from mlp_eval.weights.code.values import Instance
from mlp_eval.weights.pytorch.unknown import Unknown

WITH_NAME = r"(?is)(.+?\.(?:py|ipynb)):(.+)"


class Selection:
    """NAME is a class, a function, a variable or a line. It may be written as a call with keywords."""

    def __init__(self, options: Sequence[str]) -> None:
        parts = [_split(each) for each in options]
        self.paths = list(dict.fromkeys(path for path, _ in parts))
        self.files = listing(self.paths)
        named = [(path, name) for path, name in parts if name]
        self.path, self.text = named[-1] if named else ("", "")
        self.name = self.text.partition("(")[0].strip()
        if len({name.partition("(")[0] for _, name in named}) > 1:
            raise UsageError("--code names several definitions. Give a name after one file only.")
        self.project = Project(self.paths)

    def arguments(self) -> dict[str, Any]:
        if "(" not in self.text:
            return {}
        try:
            call = ast.parse(without_warnings("_(" + self.text.partition("(")[2]), mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            call = ast.Constant(None)
        if not isinstance(call, ast.Call) or call.args or not all(each.arg for each in call.keywords):
            raise UsageError(f"--code {self.path}:{self.text} is no call such as Net(activation='tanh').")
        stated = {
            str(each.arg): evaluate(self.project.scope_of(self.path), each.value) for each in call.keywords
        }
        for name, value in stated.items():
            if isinstance(value, Unknown):
                raise UsageError(f"In --code, the value of {name} {value.why}. Text needs quotes of its own.")
        return stated

    def admits(self, definition: Definition, module: Instance | None = None) -> bool:
        if not self.name:
            return True
        scope = self.project.scope_of(self.path)
        places = filter(None, [definition.place, definition.call])
        lines = [each.line for each in places if each.source is scope.source]
        variable = scope.variables.get(self.name)
        # Of two files that define one name, the named one is meant.
        is_named = (
            self.name == definition.name
            and (getattr(variable, "place", None) or definition.place).source is definition.place.source
        )
        inner = [each for _, each in module.walk() if isinstance(each, Instance)] if module else []
        is_named |= any(each.kind.place and each.kind.name == self.name for each in inner[1:])
        return self.name in lines or is_named or (module is not None and variable is module)

    def expect_found(self, is_found: object) -> None:
        if self.name and not is_found:
            advice = "Name a class, a function, a variable or a line."
            raise UsageError(f"{self.path} has no model called {self.name}. {advice}")


def _split(option: str) -> tuple[str, str]:
    match = None if os.path.exists(option) else re.fullmatch(WITH_NAME, option)
    return (match[1], match[2]) if match else (option, "")

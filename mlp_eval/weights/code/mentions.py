"""What the text of the code says of each name, without following it."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.sources import Place

# These are handed a class without building one.
LOOKING = ("super", "isinstance", "issubclass", "print", "add_safe_globals", "safe_globals")
# Nor is a class built by naming it in one of these fields of the syntax tree.
IDLE_FIELDS = ("bases", "annotation", "returns", "ctx")


class Call(NamedTuple):
    name: str  # the last word of what it calls
    node: ast.Call
    scope: Scope  # of its file
    function: ast.FunctionDef | None  # the outermost one around it

    @property
    def place(self) -> Place:
        return Place(self.scope.source, self.node)


class Mentions:
    def __init__(self, scopes: Sequence[Scope]) -> None:
        self.calls: list[Call] = []
        self.as_values: dict[str, Place] = {}  # the names that are used other than by calling them
        self._aliases: dict[str, str] = {}
        self._bound: dict[Any, list[tuple[str, ast.AST]]] = defaultdict(list)
        for scope in scopes:
            self._scan(scope)

    def name_of(self, node: ast.AST) -> str:
        name = node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
        return self._aliases.get(name, name)

    def bound_in(self, holder: ast.FunctionDef | Scope) -> list[tuple[str, ast.AST]]:
        """The variables that a function, or the top level of a file, assigns."""
        return self._bound[holder]

    def leading_to(self, names: set[str]) -> set[str]:
        """Those names, and that of each function that calls one of them, however indirectly."""
        callers = defaultdict(set)
        for each in self.calls:
            if each.function and each.function.name not in ("__init__", "forward"):
                callers[each.name].add(each.function.name)
        found, waiting = set(names), list(names)
        while waiting:
            more = callers[waiting.pop()] - found
            found |= more
            waiting += more
        return found

    def _scan(self, scope: Scope) -> None:
        waiting: list[tuple[Any, Any]] = [(each, None) for each in reversed(scope.source.statements)]
        while waiting:
            node, function = waiting.pop()
            if isinstance(node, ast.FunctionDef):
                function = function or node
            waiting += ((child, function) for child in reversed(self._note(node, scope, function)))

    def _note(self, node: ast.AST, scope: Scope, function: ast.FunctionDef | None) -> list[ast.AST]:
        """Returns the parts of it that are still to be looked at."""
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                self._bound[function or scope].append((name, node))
                return []
            case ast.Name() | ast.Attribute():
                self.as_values.setdefault(self.name_of(node), Place(scope.source, node))
                return _holder_of(node)
            case ast.Constant():
                return []
            case ast.alias(name, str(alias)):
                self._aliases[alias] = name
            case ast.Call(callee, arguments, keywords):
                self.calls.append(Call(name := self.name_of(callee), node, scope, function))
                is_named = isinstance(callee, (ast.Name, ast.Attribute))
                given = [
                    each
                    for each in (*arguments, *keywords)
                    if name not in LOOKING or isinstance(each, ast.Call)
                ]
                return [*(_holder_of(callee) if is_named else [callee]), *given]
        fields = (value for name, value in ast.iter_fields(node) if name not in IDLE_FIELDS)
        parts = (each for value in fields for each in (value if isinstance(value, list) else [value]))
        return [each for each in parts if isinstance(each, ast.AST)]


def _holder_of(node: ast.AST) -> list[ast.AST]:
    """`Net.load_from_checkpoint` makes no value of Net."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return [] if isinstance(node, ast.Name) else [node]

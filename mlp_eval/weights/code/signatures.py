"""Matches the arguments of a call with the parameters of a function."""

import ast
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlp_eval.weights.pytorch.unknown import Unfollowed

# Under this keyword lies what is unknown of a call such as `Net(**config)`. It may give any parameter.
UNKNOWN_REST = "**"


class Signature(NamedTuple):
    positional: list[str]
    by_keyword: list[str]
    defaults: dict[str, Any]
    more_positional: str | None  # the name of *args
    more_keywords: str | None

    @classmethod
    def of(cls, declared: ast.arguments, evaluate: Callable[[ast.expr], Any]) -> "Signature":
        positional = [each.arg for each in (*declared.posonlyargs, *declared.args)]
        by_keyword = [each.arg for each in declared.kwonlyargs]
        stated = [
            *zip(reversed(positional), reversed(declared.defaults), strict=False),
            *zip(by_keyword, declared.kw_defaults, strict=True),
        ]
        defaults = {name: evaluate(node) for name, node in stated if node}
        more = (each.arg if each else None for each in (declared.vararg, declared.kwarg))
        return cls(positional, by_keyword, defaults, *more)

    @property
    def names(self) -> list[str]:
        return [*self.positional, *self.by_keyword]

    def defaults_or(self, other: Any) -> tuple[dict[str, Any], frozenset[str]]:
        """As `bind` gives them, for a function that the code does not call."""
        required = {name: other for name in self.names if name not in self.defaults}
        return self.bind((), required)

    def bind(
        self, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> tuple[dict[str, Any], frozenset[str]]:
        """The value of each parameter, and the names of those that took their default."""
        bound, names = dict(zip(self.positional, arguments, strict=False)), self.names
        rest, spare = keywords.get(UNKNOWN_REST), tuple(arguments[len(self.positional) :])
        others = {name: value for name, value in keywords.items() if name not in (*names, UNKNOWN_REST)}
        if (
            (spare and not self.more_positional)
            or (others and not self.more_keywords)
            or bound.keys() & keywords
        ):
            raise Unfollowed("has arguments that the function does not take")
        bound |= {name: keywords[name] for name in names if name in keywords}
        missing = [name for name in names if name not in bound]
        if rest is None and not self.defaults.keys() >= set(missing):
            raise Unfollowed("lacks an argument")
        bound |= {name: self.defaults[name] if rest is None else rest for name in missing}
        if self.more_positional:
            bound[self.more_positional] = spare if rest is None else rest
        if self.more_keywords:
            bound[self.more_keywords] = others if rest is None else rest
        return bound, frozenset(missing if rest is None else ())

"""The methods of text, lists, tuples and dicts that are followed."""

from typing import Any

from mlp_eval.weights.code import operators
from mlp_eval.weights.code.operators import bounded, hashable, items
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.pytorch.unknown import Unfollowed

READING_METHODS: dict[type, tuple[str, ...]] = {
    str: (
        *("lower", "upper", "strip", "lstrip", "rstrip", "split", "startswith", "endswith", "capitalize"),
        *("title", "casefold", "find", "isdigit", "replace", "format", "join"),
    ),
    list: ("copy", "index", "count"),
    tuple: ("index", "count"),
    dict: ("copy", "get", "keys", "values", "items"),
}
CHANGING_METHODS: dict[type, tuple[str, ...]] = {
    list: ("append", "extend", "insert", "pop", "reverse", "clear"),
    dict: ("pop", "setdefault", "update", "clear"),
}


def call_method(run: Run, holder: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """One of a text, a list, a tuple or a dict."""
    kind = next(each for each in READING_METHODS if isinstance(holder, each))
    if name in READING_METHODS[kind]:
        return _reading_method(run, holder, name, arguments, keywords)
    try:
        if name not in CHANGING_METHODS.get(kind, ()):
            raise Unfollowed("is not followed")
        if name == "update":
            for key, value in dict_of(run, *arguments, **keywords).items():
                run.changes.write(holder, key, value)
            return None
        if kind is dict and arguments:
            hashable(run, arguments[0])
        result = getattr(holder, name)(*([items(run, *arguments)] if name == "extend" else arguments))
    except Unfollowed as stop:
        run.changes.spoil(holder, stop.unknown)
        raise
    run.changes.touch(holder)
    return result


def _reading_method(run: Run, holder: Any, name: str, arguments: Any, keywords: dict[str, Any]) -> Any:
    if isinstance(holder, str):
        arguments = [items(run, *arguments)] if name == "join" else arguments
        operators.expect_text_of(run, holder if name == "format" else "", [arguments, keywords])
        if name in ("replace", "join"):
            bounded(run, range(len(holder) * len(arguments[-1])))
    elif arguments:
        hashable(run, [arguments[0], holder] if name in ("index", "count") else arguments[0])
    result = getattr(holder, name)(*arguments, **keywords)
    if name in ("keys", "values", "items"):
        result = list(result)
    return result if name == "get" else bounded(run, result)


def dict_of(run: Run, pairs: Any = (), /, **keywords: Any) -> dict[Any, Any]:
    if UNKNOWN_REST in keywords:
        raise Unfollowed(keywords[UNKNOWN_REST])
    found = pairs.items() if isinstance(pairs, dict) else (items(run, each) for each in items(run, pairs))
    return dict(bounded(run, {hashable(run, key): value for key, value in found} | keywords))

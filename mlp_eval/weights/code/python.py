"""The part of Python's built-ins and standard library that models are described with.

Each function takes the run first. One that is missing here gives an unknown value.
"""

import ast
import math
from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import chain, pairwise
from typing import Any

from mlp_eval.weights.code import operators, tensors
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.operators import bounded, hashable, items, truth
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.values import Class, Decorated, Instance, Parameter, call
from mlp_eval.weights.pytorch.tracing import ROWS, Traced
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

Native = Callable[..., Any]

READING_METHODS: dict[type, tuple[str, ...]] = {
    str: ("lower", "upper", "strip", "lstrip", "rstrip", "split", "startswith", "endswith", "capitalize")
    + ("title", "casefold", "find", "isdigit", "replace", "format", "join"),
    list: ("copy", "index", "count"),
    tuple: ("index", "count"),
    dict: ("copy", "get", "keys", "values", "items"),
}
CHANGING_METHODS: dict[type, tuple[str, ...]] = {
    list: ("append", "extend", "insert", "pop", "reverse", "clear"),
    dict: ("pop", "setdefault", "update", "clear"),
}


def method(run: Run, holder: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """One of a text, a list, a tuple or a dict."""
    kind = next(each for each in READING_METHODS if isinstance(holder, each))
    if name in READING_METHODS[kind]:
        return _reading_method(run, holder, name, arguments, keywords)
    try:
        if name not in CHANGING_METHODS.get(kind, ()):
            raise Unfollowed("is not followed")
        if name == "update":
            for key, value in _dict(run, *arguments, **keywords).items():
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
    return (
        result
        if name == "get"
        else bounded(run, list(result) if name in ("keys", "values", "items") else result)
    )


def _on_numbers(function: Native) -> Native:
    def follow(run: Run, /, *arguments: Any, **keywords: Any) -> Any:
        given = tensors.plain(run, arguments)
        for part in run.parts([given, keywords]):
            if isinstance(part, Traced):
                raise Unfollowed(operators.ON_THE_DATA)
            if isinstance(part, range):
                items(run, part)
            if isinstance(part, Unknown) and function is not range:
                part.stop()
        return ROWS if function is int and given[0] is ROWS else bounded(run, function(*given, **keywords))

    return follow


def _on_lists(function: Native) -> Native:
    def follow(run: Run, /, *lists: Any, **keywords: Any) -> list[Any]:
        keywords.pop("strict", None)
        return list(bounded(run, list(function(*(items(run, each) for each in lists), **keywords))))

    return follow


def _dict(run: Run, pairs: Any = (), /, **keywords: Any) -> dict[Any, Any]:
    if UNKNOWN_REST in keywords:
        raise Unfollowed(keywords[UNKNOWN_REST])
    found = pairs.items() if isinstance(pairs, dict) else (items(run, each) for each in items(run, pairs))
    return dict(bounded(run, {hashable(run, key): value for key, value in found} | keywords))


def _len(run: Run, value: Any) -> Any:
    if isinstance(value, Instance):
        return call(run, value.find("__len__"))
    return (
        ROWS
        if isinstance(value, Traced)
        else len(tensors.plain(run, value) if isinstance(value, Parameter) else value)
    )


def _str(run: Run, value: Any) -> str:
    operators.expect_text_of(run, "", value)
    return str(value)


def _sum(run: Run, values: Any, start: Any = 0) -> Any:
    for each in items(run, values):
        start = operators.binary(run, ast.Add, start, each)
    return start


def _prod(run: Run, values: Any) -> Any:
    product = 1
    for each in [values] if isinstance(values, int) else items(run, values):
        product = operators.binary(run, ast.Mult, product, each)
    return product


def _deepcopy(run: Run, value: Any, copies: dict[int, Any] | None = None) -> Any:
    copies = {} if copies is None else copies
    run.charge()
    value = run.changes.checked(value)
    if id(value) in copies or not isinstance(value, (Instance, Parameter, list, dict)):
        return copies.get(id(value), value)
    made = copies[id(value)] = run.changes.made(copy(value))
    with run.nested():
        if isinstance(value, Instance):
            value.expect_intact()
            made.attributes, made.modules = (
                _deepcopy(run, each, copies) for each in (value.attributes, value.modules)
            )
            made.is_saved, made.files = False, set()
            run.modules += [made] if made.is_module else []
        elif not isinstance(value, Parameter):
            for key in list(value if isinstance(value, dict) else range(len(value))):
                made[key] = _deepcopy(run, value[key], copies)
    return made


def _fill_fields(made: Instance, /, *arguments: Any, **keywords: Any) -> Any:
    """The constructor of a dataclass, a namespace, or a class of a library that is not followed."""
    if UNKNOWN_REST in keywords:
        return None if made.is_module else keywords[UNKNOWN_REST]
    fields = list(dict.fromkeys(name for kind in reversed(made.kind.lineage) for name in kind.fields))
    for name, value in (*zip(fields, arguments, strict=False), *keywords.items()):
        made.set(name, value)
    finish = made.find("__post_init__")
    return None if finish is MISSING else call(made.run, finish)


OBJECT = Class("object", {"__init__": _fill_fields})
NAMESPACE = Class(
    "namespace",
    {
        "__getitem__": lambda made, key: made.attributes[key],
        "__iter__": lambda made: list(made.attributes),
        "get": lambda made, key, default=None: made.attributes.get(key, default),
    },
    OBJECT,
)


def _apply_function(kind: Class, /, *arguments: Any) -> Any:
    """The context, which forward() takes first, serves only the gradients."""
    return kind.member("forward")(Instance(kind.member("forward").scope.run, CONTEXT), *arguments)


CONTEXT = Class("context", {"save_for_backward": lambda context, *_: None})
AUTOGRAD_FUNCTION = Class("Function", {"apply": Decorated("classmethod", _apply_function)})


def namespace(run: Run, members: dict[str, Any]) -> Instance:
    made = Instance(run, NAMESPACE)
    made.attributes.update(members)
    return made


def _field(run: Run, default: Any = None, default_factory: Any = None, **_: Any) -> Any:
    return default if default_factory is None else call(run, default_factory)


MATH = ("sqrt", "log", "log2", "log10", "exp", "ceil", "floor", "pow")
FUNCTIONS: dict[str, Native] = {
    **{each.__name__: _on_numbers(each) for each in (int, float, range, min, max, round)},
    **{f"{module}.{name}": _on_numbers(getattr(math, name)) for module in ("math", "numpy") for name in MATH},
    **{each.__name__: _on_lists(each) for each in (zip, reversed)},
    **{
        kind: partial(lambda kind, run, function: Decorated(kind, function), kind)
        for kind in ("staticmethod", "classmethod", "property")
    },
    "itertools.chain": _on_lists(chain),
    "itertools.pairwise": _on_lists(pairwise),
    "itertools.chain.from_iterable": lambda run, lists: _on_lists(chain)(run, *items(run, lists)),
    "enumerate": lambda run, values, start=0: list(enumerate(items(run, values), start)),
    "map": lambda run, function, values: [call(run, function, each) for each in items(run, values)],
    "sorted": lambda run, values, reverse=False: sorted(hashable(run, items(run, values)), reverse=reverse),
    "list": lambda run, values=(): bounded(run, items(run, values)),
    "tuple": lambda run, values=(): tuple(items(run, values)),
    "dict": _dict,
    "collections.OrderedDict": _dict,
    "any": lambda run, values: any(truth(run, each) for each in items(run, values)),
    "all": lambda run, values: all(truth(run, each) for each in items(run, values)),
    "abs": lambda run, x: tensors.apply(run, "abs", x) if isinstance(x, tensors.TENSORS) else abs(x),
    "bool": truth,
    "len": _len,
    "str": _str,
    "sum": _sum,
    "math.prod": _prod,
    "numpy.prod": _prod,
    "print": lambda run, *_, **__: None,
    "callable": lambda run, value: (
        value.stop()
        if isinstance(value, Unknown)
        else callable(value)
        or isinstance(value, Class)
        or (isinstance(value, Instance) and value.find("__call__") is not MISSING)
    ),
    "copy.deepcopy": lambda run, value: _deepcopy(run, value),
    "functools.partial": lambda run, callee, /, *given, **named: partial(call, run, callee, *given, **named),
    "dataclasses.field": _field,
    "os.path.join": lambda run, *parts: _str(run, parts[-1]),  # of a path, only the file's name is used
}

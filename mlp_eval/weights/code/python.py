"""The part of Python's built-ins and standard library that models are described with.

Each function takes the run first. One that is missing here gives an unknown value.
"""

import ast
import math
from collections.abc import Callable
from copy import copy
from functools import partial, reduce
from itertools import chain, pairwise, zip_longest
from typing import Any

from mlp_eval.weights.code import operators, tensors
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.methods import dict_of
from mlp_eval.weights.code.operators import bounded, hashable, items, truth
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.values import Class, Decorated, Instance, Parameter, call
from mlp_eval.weights.pytorch.tracing import ROWS, Traced
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

Native = Callable[..., Any]

DIGITS = 400  # more than any number here has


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
            made.is_saved, made.files, made.late, made.set_at = False, set(), {}, dict(value.set_at)
            run.modules += [made] if made.is_module else []
        elif not isinstance(value, Parameter):
            for key in list(value if isinstance(value, dict) else range(len(value))):
                made[key] = _deepcopy(run, value[key], copies)
    return made


def _callable(run: Run, value: Any) -> bool:
    if isinstance(value, Unknown):
        value.stop("text")
    return (
        value.find("__call__") is not MISSING
        if isinstance(value, Instance)
        else callable(value) or isinstance(value, Class)
    )


def _round(number: Any, digits: Any = None) -> Any:
    return round(number, digits and max(-DIGITS, min(digits, DIGITS)))


def _field(run: Run, default: Any = None, default_factory: Any = None, **_: Any) -> Any:
    return default if default_factory is None else call(run, default_factory)


MATH = ("sqrt", "log", "log2", "log10", "exp", "ceil", "floor", "pow")
FUNCTIONS: dict[str, Native] = {
    **{each.__name__: _on_numbers(each) for each in (int, float, range, min, max)},
    "round": _on_numbers(_round),
    **{f"{module}.{name}": _on_numbers(getattr(math, name)) for module in ("math", "numpy") for name in MATH},
    **{each.__name__: _on_lists(each) for each in (zip, reversed)},
    "staticmethod": lambda run, function: Decorated("staticmethod", function),
    "classmethod": lambda run, function: Decorated("classmethod", function),
    **dict.fromkeys(
        ("property", "functools.cached_property"), lambda run, function: Decorated("property", function)
    ),
    "itertools.zip_longest": _on_lists(zip_longest),
    "itertools.chain": _on_lists(chain),
    "itertools.pairwise": _on_lists(pairwise),
    "itertools.chain.from_iterable": lambda run, lists: _on_lists(chain)(run, *items(run, lists)),
    "enumerate": lambda run, values, start=0: list(enumerate(items(run, values), start)),
    "map": lambda run, function, values: [call(run, function, each) for each in items(run, values)],
    "sorted": lambda run, values, reverse=False: sorted(hashable(run, items(run, values)), reverse=reverse),
    "list": lambda run, values=(): bounded(run, items(run, values)),
    "tuple": lambda run, values=(): tuple(items(run, values)),
    "dict": dict_of,
    "collections.OrderedDict": dict_of,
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
    "callable": _callable,
    "filter": lambda run, test, values: [
        each for each in items(run, values) if truth(run, each if test is None else call(run, test, each))
    ],
    "functools.reduce": lambda run, function, values, *start: reduce(
        partial(call, run, function), items(run, values), *start
    ),
    "dataclasses.asdict": lambda run, made: dict(made.attributes),
    "copy.copy": lambda run, value: _deepcopy(run, value) if isinstance(value, Instance) else copy(value),
    "copy.deepcopy": lambda run, value: _deepcopy(run, value),
    "functools.partial": lambda run, callee, /, *given, **named: partial(call, run, callee, *given, **named),
    "dataclasses.field": _field,
    "os.path.join": lambda run, *parts: _str(run, parts[-1]),  # of a path, only the file's name is used
}

"""Python's operators, truth and iteration, on the values that the code may have."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mlp_eval.files import limits
from mlp_eval.weights.code import tensors
from mlp_eval.weights.code.changes import MISSING, same
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.tensors import TENSORS
from mlp_eval.weights.code.values import Instance, call
from mlp_eval.weights.pytorch.tracing import ROWS, Traced
from mlp_eval.weights.pytorch.unknown import Argument, Unfollowed, Unknown

# For plain values, and the name of the operation on tensors.
BINARY: dict[type, tuple[Callable[[Any, Any], Any], str]] = {
    ast.Add: (operator.add, "add"),
    ast.Sub: (operator.sub, "sub"),
    ast.Mult: (operator.mul, "mul"),
    ast.Div: (operator.truediv, "div"),
    ast.FloorDiv: (operator.floordiv, "floor_divide"),
    ast.Mod: (operator.mod, "remainder"),
    ast.Pow: (operator.pow, "pow"),
    ast.MatMult: (operator.matmul, "matmul"),
    ast.LShift: (operator.lshift, "bitwise_left_shift"),
    ast.RShift: (operator.rshift, "bitwise_right_shift"),
    ast.BitOr: (operator.or_, "bitwise_or"),
    ast.BitAnd: (operator.and_, "bitwise_and"),
    ast.BitXor: (operator.xor, "bitwise_xor"),
}
COMPARISONS: dict[type, str] = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
SEQUENCES = (list, tuple, str)
LARGEST_EXPONENT = 256
ROUNDS_IN_A_SCRIPT = 100  # a longer loop outside a module is about data or training
ON_THE_DATA = "depends on the data"


def binary(run: Run, kind: type, left: Any, right: Any) -> Any:
    function, name = BINARY[kind]
    if isinstance(left, TENSORS) or isinstance(right, TENSORS):
        return tensors.apply(run, name, left, right)
    if isinstance(left, Instance):
        return call(run, left.find(f"__{function.__name__}__"), right)
    for one, other in (left, right), (right, left):
        if isinstance(one, Unknown):
            is_repeat = kind is ast.Mult and isinstance(other, SEQUENCES)
            one.stop("count" if is_repeat else "list" if isinstance(other, (list, tuple)) else None)
        if one is ROWS:
            raise Unfollowed("depends on the size of a batch")
        if kind is ast.Mult and isinstance(one, SEQUENCES):
            _expect_short(len(one) * other)
    if kind is ast.Mod and isinstance(left, str):
        expect_text_of(run, left, right)
    elif kind in (ast.Pow, ast.LShift) and abs(right) > LARGEST_EXPONENT:
        raise Unfollowed("has too large an exponent")
    return bounded(run, function(left, right))


def bounded(run: Run, value: Any) -> Any:
    """A result, if it is of a size that a model's description may have."""
    if isinstance(value, int) and value.bit_length() > LARGEST_EXPONENT:
        raise Unfollowed("gives too large a number")
    if isinstance(value, (*SEQUENCES, dict)):
        _expect_short(len(value))
        run.charge(len(value) // 100)
        run.changes.made(value)
    return value


def _expect_short(length: int) -> None:
    if length > limits.TENSORS:
        raise Unfollowed(f"has more than {limits.TENSORS:,} items")


def expect_text_of(run: Run, pattern: str, values: Any) -> None:
    """Only numbers and text are put into text, and no format may ask for a vast width or an attribute."""
    parts = list(run.parts(values))
    for part in parts:
        if isinstance(part, Unknown):
            part.stop()
    is_plain = all(isinstance(part, (int, float, str, type(None))) for part in parts)
    if not is_plain or re.search(r"\d{4}|\*|\{\w*[.\[]|\{[^}]*\{", pattern):
        raise Unfollowed("makes a text that is not followed")
    _expect_short((1 + pattern.count("{") + pattern.count("%")) * sum(len(str(part)) for part in parts))


def compare(run: Run, kind: type, left: Any, right: Any) -> Any:
    if kind in (ast.In, ast.NotIn):
        return _contains(run, right, left) == (kind is ast.In)
    for one, other in (left, right), (right, left):
        if isinstance(one, Unknown):
            is_plain = isinstance(other, (int, float)) or (
                isinstance(other, str) and isinstance(one, Argument)
            )
            if other is None or (is_plain and kind not in (ast.Is, ast.IsNot)):
                one.effect.rivals.add(other)
                one.stop()
            one.stop("size" if isinstance(other, Unknown) else "text")
    if kind in (ast.Is, ast.IsNot):
        return same(left, right) == (kind is ast.Is)
    if left is None or right is None:
        return getattr(operator, COMPARISONS[kind])(left is None, right is None)
    left, right = (tensors.plain(run, each) if isinstance(each, TENSORS) else each for each in (left, right))
    if isinstance(left, Traced) or isinstance(right, Traced):
        return tensors.apply(run, COMPARISONS[kind], left, right)  # which only torch.where can use
    parts = list(run.parts((left, right)))
    if any(isinstance(part, Traced) for part in parts):
        raise Unfollowed(ON_THE_DATA)
    if left is not right and any(isinstance(part, Instance) and not part.is_module for part in parts):
        raise Unfollowed("compares objects, which is not followed")
    # Two shapes may be compared, since both start with the rows.
    if sum(part is ROWS for part in parts) == 1:
        raise Unfollowed("depends on the size of a batch")
    return getattr(operator, COMPARISONS[kind])(left, right)


def _contains(run: Run, holder: Any, value: Any) -> bool:
    if isinstance(value, Unknown):
        value.stop("text")
    if isinstance(holder, Unknown):
        holder.stop("text")
    if isinstance(holder, str):
        return value in holder
    return any(each is value or truth(run, compare(run, ast.Eq, each, value)) for each in items(run, holder))


def truth(run: Run, value: Any) -> bool:
    if isinstance(value, Traced):
        raise Unfollowed(ON_THE_DATA)
    if isinstance(value, Instance) and (length := value.find("__len__")) is not MISSING:
        return bool(call(run, length))
    return bool(tensors.plain(run, value) if isinstance(value, TENSORS) else value)


def items(run: Run, value: Any) -> list[Any]:
    value = run.changes.checked(value)
    if isinstance(value, Instance):
        return items(run, call(run, value.find("__iter__")))
    if isinstance(value, Unknown):
        value.stop("list")
    if not isinstance(value, (*SEQUENCES, dict, range, np.ndarray)):
        raise Unfollowed("goes through the rows of a batch" if isinstance(value, Traced) else "is no list")
    _expect_short(len(value))
    run.charge(len(value) // 10)
    return [run.changes.checked(each) for each in value]


def most_rounds(run: Run) -> int:
    return ROUNDS_IN_A_SCRIPT if run.is_in_script else limits.LAYERS


def loop_items(run: Run, value: Any) -> list[Any]:
    if isinstance(value, (list, range)) and len(value) > most_rounds(run):
        raise Unfollowed("is too long a loop to follow")
    return items(run, value)


def item(run: Run, holder: Any, key: Any) -> Any:
    if isinstance(holder, TENSORS):
        return tensors.apply(run, "getitem", holder, key)
    if isinstance(holder, Instance):
        return call(run, holder.find("__getitem__"), hashable(run, key) if isinstance(key, tuple) else key)
    if isinstance(holder, Unknown):
        return unknown_member(run, holder, key) if isinstance(key, str) else holder.stop("list")
    if not isinstance(holder, (*SEQUENCES, dict, range)):
        raise Unfollowed("is not followed")
    if isinstance(key, Unknown) and isinstance(holder, dict) and run.is_in_script:
        for section in (each for each in holder.values() if isinstance(each, dict)):
            run.changes.spoil(section, key)  # any of them may be updated next
    found = operator.getitem(holder, hashable(run, key) if isinstance(holder, dict) else key)
    return bounded(run, found) if isinstance(key, slice) else found


def hashable(run: Run, key: Any) -> Any:
    """Hashing goes through all of a tuple."""
    for part in run.parts(key):
        if isinstance(part, Unknown):
            part.stop("text")
    return key


def unknown_member(run: Run, holder: Unknown, name: str) -> Any:
    """A member of an argument, as in `config.depth`, counts as an argument of its own."""
    return run.argument(f"{holder.argument}.{name}", holder.place) if isinstance(holder, Argument) else holder

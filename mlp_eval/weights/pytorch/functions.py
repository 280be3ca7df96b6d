"""PyTorch's functions and tensor methods by name, for every reader that follows a forward()."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.weights.pytorch import choosing, constants, literals, pointwise, rowwise, slices, views
from mlp_eval.weights.pytorch.tracing import MIXES_ROWS, Traced, known
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed, Unknown

NATIVE = "native."  # marks a function of `torch` or ATen, where torch.nn.functional has one of the same name
OF_DATA = choosing.FUNCTIONS | pointwise.FUNCTIONS | rowwise.FUNCTIONS | slices.FUNCTIONS | views.FUNCTIONS
OF_CONSTANTS = constants.FUNCTIONS | literals.FUNCTIONS
SYNONYMS = {
    name: usual
    for usual, names in {
        "abs": "absolute",
        "asinh": "arcsinh",
        "atan": "arctan",
        "cat": "concat concatenate",
        "clamp": "clip",
        "dim": "ndimension",
        "div": "divide true_divide",
        "logsigmoid": "log_sigmoid",
        "matmul": "mm mv dot vdot",
        "max": "maximum",
        "min": "minimum",
        "mul": "multiply",
        "neg": "negative",
        "norm": "vector_norm linalg_vector_norm linalg_norm",
        "sigmoid": "expit special_expit",
        "split": "split_with_sizes",
        "sub": "subtract",
        "t": "numpy_T",
        "view": "reshape _unsafe_view",
        "view_as": "reshape_as",
    }.items()
    for name in names.split()
}
KEYWORDS = {
    "axis": "dim",
    "keepdims": "keepdim",
    "train": "training",
    "ord": "p",
    "vec": "other",
    "tensor": "other",
    "split_sizes": "split_size",
    "mat2": "other",
    "split_size_or_sections": "split_size",
    "unflattened_size": "sizes",
}
DECISIONS = {"argmax", "argmin", "topk", "sort", "round", "where", "eq", "ne", *constants.COMPARISONS}
ROUNDING_CASTS = {"long", "int", "bool", "byte", "short", "half", "bfloat16"}
TAKE_A_LIST = ("view", "expand", "permute", "zeros", "ones")  # by name, or as any number of arguments
ONLY_OF_SHAPE = ("squeeze", "unsqueeze")
# What a function raises if it is given too many arguments, or those of a kind that it does not take.
WRONG_ARGUMENTS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


def knows(name: str) -> bool:
    usual = _usual(name)
    return any(usual in names for names in (OF_DATA, OF_CONSTANTS, DECISIONS, ROUNDING_CASTS))


def call(name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """The result: a traced tensor if any argument is one, and otherwise what NumPy computes."""
    usual = _usual(name)
    options = {
        key if usual == "addmm" else KEYWORDS.get(key, key): value
        for key, value in keywords.items()
        if key != "_stacklevel" and not (key in ("out", "dtype") and value is None)
    }
    if not arguments and "input" in options:
        arguments = [options.pop("input")]
    if usual in TAKE_A_LIST:
        arguments = [*arguments, *(options.pop(key) for key in ("size", "shape", "dims") if key in options)]
    is_in_place = name.endswith("_") and usual not in ("requires_grad", "detach")
    if name.removeprefix(NATIVE) == "where" and arguments and isinstance(arguments[0], choosing.Comparison):
        return choosing.where(*arguments, **options)
    first = known(arguments[0]) if arguments else None
    is_of_data = any(isinstance(part, Traced) for part in _parts(arguments, options))
    if not isinstance(first, Traced) and usual in ("type_as", "expand_as", "to"):
        is_of_data = False  # the data give only their type or their shape
    if not is_of_data and usual not in OF_CONSTANTS:
        _expect_known(arguments, options)  # what is not known is most likely the data
    function = _function(name, usual, is_of_data)
    try:
        with np.errstate(all="ignore"):
            result = function(*arguments, **options)
        inplace = is_in_place or _signature(function).bind(*arguments, **options).arguments.get("inplace")
    except WRONG_ARGUMENTS:
        _expect_known(arguments, options)
        raise Unfollowed("has arguments that are not understood") from None
    if isinstance(inplace, Unknown):
        if isinstance(first, Traced) and result.value != first.value:
            first.spoil(inplace)
    elif inplace:
        return _in_place(usual, first, result)
    return np.asarray(result) if isinstance(result, np.generic) else result


def attribute(tensor: Traced | Array, name: str) -> Any:
    """Raises AttributeError for any other name, such as a method's."""
    match name:
        case "shape":
            return tensor.shape
        case "ndim":
            return len(tensor.shape)
        case "data":
            return call("detach", [tensor], {})
        case "T" | "mT":
            if isinstance(tensor, Traced):
                raise Unfollowed(MIXES_ROWS)
            return tensor.T if name == "T" else call("transpose", [tensor, -1, -2], {})
        case "dtype":
            return "torch.float32" if isinstance(tensor, Traced) else f"torch.{tensor.dtype.name}"
        case "device" | "is_cuda" | "requires_grad" | "grad" | "grad_fn" | "is_leaf":
            return Unknown("depends on how the model is run")
    raise AttributeError(name)


def _usual(name: str) -> str:
    bare = name.removeprefix(NATIVE).removesuffix("_")
    return SYNONYMS.get(bare, bare)


def _parts(arguments: Sequence[Any], options: Mapping[str, Any]) -> Iterator[Any]:
    for argument in *arguments, *options.values():
        yield from argument if isinstance(argument, (list, tuple)) else [argument]


def _expect_known(arguments: Sequence[Any], options: Mapping[str, Any]) -> None:
    for part in _parts(arguments, options):
        if isinstance(part, Unknown):
            raise Unfollowed(part)


def _function(name: str, usual: str, is_of_data: bool) -> Callable[..., Any]:
    table = OF_DATA if is_of_data else OF_CONSTANTS
    if name.startswith(NATIVE) and NATIVE + usual in table:
        return table[NATIVE + usual]
    if is_of_data and name.removeprefix(NATIVE) in choosing.COMPARISONS:
        return choosing.COMPARISONS[usual]
    if usual in table:
        return table[usual]
    if is_of_data and usual in DECISIONS:
        raise Unfollowed("compares or picks among values of the data")
    if usual in ROUNDING_CASTS:
        raise Unfollowed("casts to a type that rounds the values")
    if usual in literals.RANDOM:
        return OF_CONSTANTS[usual]
    raise Unfollowed("is an operation that is not supported" + " on constants" * (usual in OF_DATA))


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


def _in_place(name: str, target: Any, result: Any) -> Any:
    if isinstance(target, np.ndarray):
        raise Unfollowed("changes a weight or a constant tensor in place")
    if not isinstance(target, Traced):
        return result  # as in `total = 0` and `total += x`
    if name in ONLY_OF_SHAPE:
        target.row = result.row
    elif result.row != target.row:
        raise Misfit(f"writes a result of shape {result.shape} into a tensor of shape {target.shape}")
    target.overwrite(result)
    return target

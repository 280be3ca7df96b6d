"""Hands the code's calls on tensors to the table of PyTorch's operations."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from mlp_eval.files import limits
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.values import Parameter
from mlp_eval.weights.pytorch import functions
from mlp_eval.weights.pytorch.tracing import Traced
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

TENSORS = (Traced, Parameter, np.ndarray)
MOVES = ("to", "cuda", "cpu", "float", "double", "requires_grad_")  # these leave a parameter a parameter
FILLED = ("zeros", "ones", "full", "eye", "arange", "linspace")
VALUES_IN_A_STEP = 10_000


def plain(run: Run, value: Any) -> Any:
    """With the saved values in place of each parameter, which then counts as used."""
    run.charge()
    value = run.changes.checked(value)
    if isinstance(value, partial) and value.func is apply:  # as in x.type(torch.FloatTensor)
        return f"torch.{value.args[1].removeprefix(functions.NATIVE)}"
    if isinstance(value, Parameter):
        value.is_used = True
        return run.changes.checked(value.values)
    return type(value)(plain(run, each) for each in value) if type(value) in (list, tuple) else value


def apply(run: Run, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """`name` is that of a function of torch, or of a tensor's method."""
    first = arguments[0] if arguments else keywords.get("input")
    if isinstance(first, Parameter) and name in MOVES and not run.is_tracing:
        return first
    is_in_place = name.endswith("_") and not name.endswith("__") and name not in MOVES
    with changing(run, first, is_in_place or keywords.get("inplace") is True, str(run.place)):
        if UNKNOWN_REST in keywords:
            raise Unfollowed(keywords[UNKNOWN_REST])
        if keywords.get("requires_grad") is True:
            raise Unfollowed("is trained, but is no parameter, and so is not among the saved weights")
        if "out" in keywords:
            spoil(run, keywords["out"], Unfollowed(Unknown("writes into a tensor", run.place)))
        if is_in_place and not isinstance(first, Traced):
            raise Unfollowed("changes a constant in place")
        _expect_small(run, name, arguments)
        result = functions.call(name, plain(run, arguments), {k: plain(run, v) for k, v in keywords.items()})
    if isinstance(result, np.ndarray):
        run.charge(result.size // VALUES_IN_A_STEP if result.base is None else 0)
    return result


@contextmanager
def changing(run: Run, tensor: Any, is_in_place: bool, step_name: str) -> Iterator[None]:
    """Around an operation on a tensor, which it may change in place."""
    before = None
    if isinstance(tensor, Traced):
        tensor.trace.name, before = step_name, tensor.value
    try:
        yield
    except Unfollowed as stop:
        if is_in_place:
            spoil(run, tensor, stop)
        raise
    if before is not None and tensor.value != before:
        run.changes.touch(tensor)


def spoil(run: Run, tensor: Any, stop: Unfollowed) -> None:
    """Whatever is done to a parameter before it is saved, its saved values count."""
    if run.is_tracing or not isinstance(tensor, Parameter):
        run.changes.spoil(tensor, stop.unknown)


def _expect_small(run: Run, name: str, arguments: tuple[Any, ...]) -> None:
    """A script may well make room for all its data."""
    if name.rpartition(".")[2] in FILLED:
        sizes = [abs(each) for each in run.parts(arguments) if isinstance(each, int) and each]
        if math.prod(sizes[:8]) > limits.FEATURES:
            raise Unfollowed("makes a tensor that is too large for a constant")


def member(run: Run, tensor: Any, name: str) -> Any:
    if isinstance(tensor, Parameter):
        if name == "data":
            return tensor
        if name == "shape" and tensor.shape and not run.is_tracing:
            return tensor.shape
    method: Callable[..., Any] = partial(apply, run, name, tensor)
    if isinstance(values := getattr(tensor, "values", tensor), (Traced, np.ndarray)):
        try:
            found = functions.attribute(values, name)
        except AttributeError:
            return method
        if isinstance(found, np.ndarray):
            plain(run, tensor)
        return found
    return method if name in MOVES else values

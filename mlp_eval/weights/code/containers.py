"""nn.Sequential and PyTorch's lists and dicts of modules."""

from collections.abc import Callable
from typing import Any

from mlp_eval.weights.code import methods, operators
from mlp_eval.weights.code.module_class import MODULE, children
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.values import Class, Instance, call
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown


def _changing(method: Callable[..., Any]) -> Callable[..., Instance]:
    """A container is spoilt by a change that cannot be followed."""

    def change(container: Instance, /, *arguments: Any, **keywords: Any) -> Instance:
        try:
            if UNKNOWN_REST in keywords:
                raise Unfollowed(keywords[UNKNOWN_REST])
            method(container, *arguments, **keywords)
        except Unfollowed as stop:
            container.run.changes.spoil(container.modules, stop.unknown)
        return container

    return change


def _extend(container: Instance, modules: Any = None) -> None:
    for each in [] if modules is None else operators.items(container.run, modules):
        container.set(str(len(container.modules)), each, is_child=True)


def _update(container: Instance, modules: Any = None) -> None:
    for name, each in methods.dict_of(container.run, () if modules is None else modules).items():
        container.set(name, each, is_child=True)


def _insert(container: Instance, index: int, module: Any) -> None:
    modules = children(container)
    modules.insert(index, module)
    for at, each in enumerate(modules):
        container.set(str(at), each, is_child=True)


def _item(container: Instance, index: Any) -> Any:
    if not isinstance(index, slice):
        return children(container)[index]
    named = dict(list(zip(container.modules, children(container), strict=True))[index])
    return call(container.run, SEQUENTIAL, named)


def _pop(container: Instance, index: int) -> Any:
    modules = children(container)
    taken = modules.pop(index)
    container.run.changes.touch(container.modules)
    container.modules.clear()
    _extend(container, modules)
    return taken


def _run_in_turn(sequence: Instance, x: Any) -> Any:
    for layer in children(sequence):
        x = call(sequence.run, layer, x)
    return x


def _start_sequence(sequence: Instance, *modules: Any) -> None:
    is_named = len(modules) == 1 and isinstance(modules[0], dict)
    if is_named:
        _update(sequence, *modules)
    else:
        _extend(sequence, modules)


def _unsupported(container: Instance, *_: Any) -> None:
    raise Unfollowed(Unknown("is not followed", container.run.place))


OF_LISTS = {
    "__init__": _changing(lambda container, modules=None: _extend(container, modules)),
    "__iter__": children,
    "__len__": lambda container: len(children(container)),
    "__getitem__": _item,
    "__setitem__": _changing(lambda held, at, each: held.set(list(held.modules)[at], each, is_child=True)),
    "__iadd__": _changing(_extend),
    "append": _changing(lambda container, module: _extend(container, [module])),
    "extend": _changing(_extend),
    "insert": _changing(_insert),
    "pop": _pop,
    "__add__": lambda first, second: call(first.run, SEQUENTIAL, *children(first), *children(second)),
}
OF_DICTS = {
    "__init__": _changing(_update),
    "__iter__": lambda container: list(container.modules),
    "__len__": OF_LISTS["__len__"],
    "__getitem__": lambda container, name: container.modules[name],
    "__setitem__": MODULE.members["add_module"],
    "keys": lambda container: list(container.modules),
    "values": children,
    "items": lambda container: list(zip(container.modules, children(container), strict=True)),
    "update": _changing(_update),
    "pop": _changing(_unsupported),
}
SEQUENTIAL: Class = Class(
    "Sequential", OF_LISTS | {"__init__": _changing(_start_sequence), "forward": _run_in_turn}, MODULE
)

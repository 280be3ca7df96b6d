"""Reads and sets the attributes and items of any value."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from mlp_eval.errors import FileError
from mlp_eval.weights.code import methods, operators, python, tensors
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.tensors import TENSORS
from mlp_eval.weights.code.values import Class, Function, Instance, Parameter, call
from mlp_eval.weights.pytorch import functions
from mlp_eval.weights.pytorch.unknown import Argument, Unfollowed, Unknown

OF_A_MODEL = r"(?i)(self\.)?\w*(model|net|mlp|clf|classifier)\b"
ABSTRACT = {"Sequence": (list, tuple, str), "Iterable": (list, tuple, str, dict), "Number": (int, float)}


class Library(Unknown):
    """A dotted name from a library. Only some of those under it are understood."""

    def __init__(self, name: str, resolve: Callable[[str], Any]) -> None:
        super().__init__("is not followed")
        self.name, self.resolve = name, resolve
        self.effect = Unknown(self.why)


class Super(NamedTuple):
    instance: Instance
    after: Class


def get(run: Run, holder: Any, name: str) -> Any:
    if (found := _find(run, holder, name)) is MISSING:
        raise Unfollowed("is not defined in the code")
    return found


def _find(run: Run, holder: Any, name: str) -> Any:
    match holder:
        case Library():
            return holder.resolve(f"{holder.name}.{name}")
        case Unknown() if name in methods.READING_METHODS[str]:
            holder.stop("text")
        case Argument() if name == "get":
            return lambda key, *_: operators.item(run, holder, key)
        case Unknown():
            return operators.unknown_member(run, holder, name)
        case Instance():
            own = {"__class__": holder.kind, "__dict__": holder.attributes, "_modules": holder.modules}
            if name in ("__dict__", "_modules") and run.is_in_script:
                run.changes.changed_at[id(holder)] = run.changes.tick()
            found = own[name] if name in own else holder.find(name)
            return _missing_member(holder, name) if found is MISSING else found
        case Super(instance, after):
            return instance.kind.member(name, instance, after)
        case Class() | Function() if name == "__name__":
            return holder.name
        case Class():
            return holder.member(name)
        case Scope():
            return holder.variables.get(name, MISSING)
        case tuple() if name in getattr(holder, "_fields", ()):  # as x.max(1) gives
            return getattr(holder, name)
        case str() | list() | tuple() | dict():
            return partial(methods.call_method, run, holder, name)
    if isinstance(holder, TENSORS):
        return tensors.member(run, holder, name)
    return (lambda: holder) if name == "item" and isinstance(holder, (int, float)) else MISSING


def _missing_member(holder: Instance, name: str) -> Any:
    if (fallback := holder.kind.member("__getattr__", holder)) is not MISSING:
        return call(holder.run, fallback, name)
    if holder.kind.has_unknown_base and not holder.is_module:
        return Unknown("may come from a base class that is not in the code")
    return MISSING


def assign(run: Run, holder: Any, name: Any, value: Any) -> None:
    if isinstance(name, Unknown):
        run.changes.spoil(holder, name)
    elif isinstance(holder, Instance):
        is_plain = holder.kind.member("__setattr__") is MISSING and not holder.kind.has_property(name)
        if is_plain and name != "__class__":
            holder.set(name, value)
        else:
            run.changes.spoil(holder, Unknown("is set in a way that is not followed", run.place))
    elif isinstance(holder, Scope):
        holder.assign(name, value)
    elif isinstance(holder, Class) and holder.place:
        run.changes.write(holder.members, name, value)
    elif isinstance(holder, Class) or (isinstance(holder, Library) and _is_torchs(holder, name)):
        raise FileError(
            f"its code replaces {holder.name}.{name}, so PyTorch's own layers cannot be relied on."
        )
    elif isinstance(holder, Unknown) and run.is_in_script and re.match(OF_A_MODEL, run.place.expression):
        run.unknown_changes[name] = Unknown("may change the model", run.place)
    elif isinstance(holder, TENSORS) and name != "requires_grad":
        tensors.spoil(run, holder, Unfollowed(Unknown("changes a tensor in place", run.place)))


def _is_torchs(library: Library, name: str) -> bool:
    return library.name.startswith("torch.nn") or (library.name == "torch" and functions.knows(name))


def assign_item(run: Run, holder: Any, key: Any, value: Any) -> None:
    """A value of MISSING deletes the item."""
    try:
        if isinstance(holder, dict) and value is not MISSING:
            run.changes.write(holder, operators.hashable(run, key), value)
        elif isinstance(holder, Instance) and value is not MISSING:
            call(run, holder.find("__setitem__"), key, value)
        elif isinstance(holder, (list, dict)) and isinstance(key, (int, str)):
            run.changes.touch(holder)
            _change_item(holder, key, value)
        else:
            raise Unfollowed(Unknown("is a change in place that is not followed", run.place))
    except Unfollowed as stop:
        tensors.spoil(run, holder, stop)


def _change_item(holder: Any, key: int | str, value: Any) -> None:
    if value is MISSING:
        del holder[key]
    else:
        holder[key] = value


def _getattr(run: Run, holder: Any, name: Any, default: Any = MISSING) -> Any:
    operators.hashable(run, name)
    return get(run, holder, name) if default is MISSING or _hasattr(run, holder, name) else default


def _hasattr(run: Run, holder: Any, name: Any) -> bool:
    found = _find(run, holder, operators.hashable(run, name))
    if isinstance(found, Unknown):
        found.stop()
    if not isinstance(holder, (Instance, Class, Scope, Library)):
        raise Unfollowed("is not followed")
    return found is not MISSING


def _isinstance(run: Run, value: Any, kinds: Any) -> bool:
    if isinstance(kinds, tuple):
        return any(_isinstance(run, value, each) for each in kinds)
    if isinstance(value, Unknown):
        is_guessed = any(kinds is run.names.get(name) for name in ("int", "list", "tuple"))
        value.stop("text" if isinstance(value, Argument) and not is_guessed else None)
    abstract = kinds.name.rpartition(".")[2] if isinstance(kinds, Library) else ""
    if abstract == "Callable":
        return bool(python.FUNCTIONS["callable"](run, value))
    if abstract in ABSTRACT:
        return isinstance(value, ABSTRACT[abstract])
    if isinstance(kinds, Class):
        return isinstance(value, Instance) and kinds in value.kind.lineage
    types: dict[str, Any] = {"type": Class, "torch.Tensor": TENSORS, "torch.nn.Parameter": Parameter}
    types |= {each.__name__: each for each in (int, float, str, bool, list, tuple, dict)}
    for name, kind in types.items():
        if run.names.get(name, MISSING) is kinds:
            return isinstance(value, kind)
    raise Unfollowed("is not followed")


def _type(run: Run, value: Any) -> Any:
    if isinstance(value, Instance):
        return value.kind
    if type(value) in (int, float, str, bool, list, tuple, dict) and type(value).__name__ in run.names:
        return run.names[type(value).__name__]
    raise Unfollowed(value if isinstance(value, Unknown) else "is not followed")


FUNCTIONS: dict[str, python.Native] = {
    "getattr": _getattr,
    "hasattr": _hasattr,
    "setattr": assign,
    "isinstance": _isinstance,
    "issubclass": lambda run, kind, base: base in kind.lineage,
    "type": _type,
    "vars": lambda run, value: get(run, value, "__dict__"),
}

"""Puts saved tensors into a module that the code built. Each must find its place, with its shape."""

import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from mlp_eval.arrays import Array
from mlp_eval.errors import listing
from mlp_eval.weights.code.layer_classes import SCORER
from mlp_eval.weights.code.readings import Mismatch
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Function, Instance, Parameter
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

# PyTorch's wrappers put these into each name.
WRAPPER_NAMES = r"(?<![^.])(module|_orig_mod)\."
COUNTERS = ("num_batches_tracked", "n_averaged", "total_ops", "total_params")


def unwrapped(name: str) -> str:
    return re.sub(WRAPPER_NAMES, "", name)


def fit(root: Instance, saved: Mapping[str, Array]) -> dict[str, Parameter] | Mismatch:
    """The parameters, now with their values. Raises `Unfollowed` if the fit rests on what is not known."""
    parameters: dict[str, Parameter] = {}
    covering: dict[str, Unknown | None] = {}  # what may hold any tensors under its name
    for name, value in _contents(root):
        (parameters if isinstance(value, Parameter) else covering)[unwrapped(name)] = value
    faults = [fault for name, each in parameters.items() if (fault := _fault(name, each, saved))]
    others = [name for name in saved if name not in parameters and not name.endswith(COUNTERS)]
    covers = {name: next((each for each in _prefixes(name) if each in covering), None) for name in others}
    if strays := [name for name, cover in covers.items() if cover is None]:
        faults.append(f"it has no place for {listing(strays, 3)}")
    if faults:
        return Mismatch(faults[0], len(parameters) - len(faults) - len(strays))
    for cover in covers.values():
        if (cause := covering[cover or ""]) is not None:
            raise Unfollowed(cause)
    for _, module in root.walk():
        if isinstance(module, Instance):
            _forget_what_training_sets(module)
    for name, parameter in parameters.items():
        parameter.values = saved.get(name)
    return {name: each for name, each in parameters.items() if name in saved}


def _forget_what_training_sets(module: Instance) -> None:
    """A state_dict lacks plain attributes, so one that a method or the script sets may have had any value."""
    for name in module.run.unknown_changes.keys() & (module.attributes | module.modules):
        if not isinstance(module.attributes.get(name), Parameter) and not _has_weights(
            module.modules.get(name)
        ):
            module.late[name] = module.run.unknown_changes[name]
    methods = (
        each for kind in module.kind.lineage for each in kind.members.values() if isinstance(each, Function)
    )
    for method in (each for each in methods if not each.is_called and each.name != "__init__"):
        for target in method.attributes_set:
            if not isinstance(module.attributes.get(target.attr, Parameter()), Parameter):
                place = Place(method.place.source, target)
                module.attributes[target.attr] = Unknown(
                    "may have been set there before the weights were saved", place
                )


def _has_weights(module: Any) -> bool:
    return isinstance(module, Instance) and any(isinstance(each, Parameter) for _, each in _contents(module))


def _contents(root: Instance) -> Iterator[tuple[str, Any]]:
    """Each parameter, each unknown value, and None for each loss or metric."""
    for path, module in root.walk():
        if not isinstance(module, Instance):
            yield from [(path, module)] if isinstance(module, (Parameter, Unknown)) else ()
            continue
        module.path = path
        try:
            module.expect_intact()
        except Unfollowed as stop:
            yield path, stop.unknown
        if SCORER in module.kind.lineage:
            yield path, None
            continue
        # A container that was filled in part may have numbered its layers wrongly.
        unknown = [each for each in module.modules.values() if isinstance(each, Unknown)]
        if unknown and "0" in module.modules:
            yield path, unknown[0]
        for name, value in module.attributes.items():
            if isinstance(value, (Parameter, Unknown)):
                yield f"{path}.{name}".lstrip("."), value


def _prefixes(name: str) -> Iterator[str]:
    parts = name.split(".")
    return (".".join(parts[:count]) for count in reversed(range(len(parts) + 1)))


def _fault(name: str, parameter: Parameter, saved: Mapping[str, Array]) -> str | None:
    if name not in saved:
        return None if parameter.is_optional else f"the weights lack its {name}"
    expected, shape = parameter.shape, saved[name].shape
    if expected is None:
        return None
    sizes = [size if isinstance(size, (int, float)) else "any" for size in expected]
    pairs = zip_longest(sizes, shape)
    if all(found is not None and size in ("any", found) for size, found in pairs):
        return None
    return f"its {name} has the shape ({', '.join(map(str, sizes))}), not {shape}"

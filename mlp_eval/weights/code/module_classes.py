"""nn.Module, its containers and its layers, as classes that the code can build and extend."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from mlp_eval.weights.code import operators, python, tensors
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.values import Class, Instance, Parameter, call, is_module
from mlp_eval.weights.pytorch import layers
from mlp_eval.weights.pytorch.kinds import AFFINE, STATISTICS
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

IDLE_METHODS = ("to", "cuda", "cpu", "float", "double", "requires_grad_", "zero_grad", "share_memory")
SWITCHES = ("bias", "affine", "elementwise_affine")


def _call(module: Instance, /, *arguments: Any, **keywords: Any) -> Any:
    run = module.run
    if not run.is_tracing:
        run.unknown_calls += 1
        raise Unfollowed("depends on the data")
    if (forward := module.find("forward")) is MISSING:
        raise Unfollowed(f"calls {module.kind.name}, for which the code has no forward()")
    with run.nested():
        return call(run, forward, *arguments, **keywords)


def _train(module: Instance, mode: Any = True) -> Instance:
    """A script may switch as it likes: the model is always traced after eval()."""
    if module.run.is_tracing:
        if mode is not False:
            module.run.changes.spoil(module, Unknown("switches to training", module.run.place))
        for child in _children(module):
            with module.run.nested():
                call(module.run, child.find("train"), mode) if isinstance(child, Instance) else None
    return module


def _children(module: Instance) -> list[Any]:
    module.expect_intact()
    return [child for child in module.modules.values() if child is not None]


def _apply(module: Instance, function: Any) -> Instance:
    for _, each in list(module.walk()):
        if isinstance(each, Instance):
            call(module.run, function, each)
    return module


def _register(module: Instance, name: Any, value: Any, is_child: bool = False) -> None:
    if isinstance(name, Unknown):
        module.run.changes.spoil(module, name)
    else:
        module.set(name, value, is_child)


def _register_buffer(module: Instance, name: Any, tensor: Any, persistent: Any = True) -> None:
    _register(module, name, Parameter(is_buffer=True) if persistent and tensor is not None else tensor)


def _register_hook(module: Instance, hook: Any, *_: Any, **__: Any) -> None:
    """A hook that returns nothing only looks on."""
    if not getattr(hook, "returns_nothing", False):
        module.run.changes.spoil(module, Unknown("sets a hook, which is not followed", module.run.place))


def mark_saved(module: Instance, path: Any = None) -> Instance:
    """The module stands for its own state_dict."""
    for _, each in module.walk():
        if isinstance(each, Instance):
            each.is_saved = True
    if isinstance(path, str):
        module.files.add(os.path.basename(path.replace("\\", "/")))
    return module


def _save_hyperparameters(module: Instance, *given: Any, **_: Any) -> None:
    """Lightning's. It keeps the constructor's arguments, or the one config that it is handed."""
    if len(given) == 1 and not isinstance(given[0], str):
        found = given[0]
    elif module.recipe:
        signature, found = module.recipe.function.signature, dict(module.recipe.arguments)
        more = found.pop(signature.more_keywords or "", {})
        found = found | more if isinstance(more, dict) else more
    else:
        found = {}
    module.set("hparams", python.namespace(module.run, found) if isinstance(found, dict) else found)


MODULE = Class(
    "Module",
    {
        "__init__": lambda module, *_, **__: None,
        "__call__": _call,
        "training": False,
        "train": _train,
        "eval": lambda module: call(module.run, module.find("train"), False),
        **dict.fromkeys(IDLE_METHODS, lambda module, *_, **__: module),
        "children": _children,
        "named_children": lambda module: list(zip(module.modules, _children(module), strict=True)),
        "modules": lambda module: [each for _, each in module.walk()],
        "named_modules": lambda module: list(module.walk()),
        "apply": _apply,
        "add_module": lambda holder, name, module: _register(holder, name, module, is_child=True),
        "register_module": lambda holder, name, module: _register(holder, name, module, is_child=True),
        "register_parameter": lambda module, name, param: _register(module, name, param),
        "register_buffer": _register_buffer,
        "register_forward_hook": _register_hook,
        "register_forward_pre_hook": _register_hook,
        "state_dict": lambda module, **_: mark_saved(module),
        "load_state_dict": lambda module, saved, *_, **__: mark_saved(module, getattr(saved, "path", None)),
        "save_hyperparameters": _save_hyperparameters,
    },
)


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
    for name, each in python.FUNCTIONS["dict"](container.run, () if modules is None else modules).items():
        container.set(name, each, is_child=True)


def _insert(container: Instance, index: int, module: Any) -> None:
    modules = _children(container)
    modules.insert(index, module)
    for at, each in enumerate(modules):
        container.set(str(at), each, is_child=True)


def _item(container: Instance, index: Any) -> Any:
    found = _children(container)[index]
    if not isinstance(index, slice):
        return found
    part = Instance(container.run, SEQUENTIAL)
    _extend(part, found)
    return part


def _run_in_turn(sequence: Instance, x: Any) -> Any:
    for layer in _children(sequence):
        x = call(sequence.run, layer, x)
    return x


def _start_sequence(sequence: Instance, *modules: Any) -> None:
    is_named = len(modules) == 1 and isinstance(modules[0], dict)
    _update(sequence, *modules) if is_named else _extend(sequence, modules)


def _unsupported(container: Instance, *_: Any) -> None:
    raise Unfollowed(Unknown("is not followed", container.run.place))


OF_LISTS = {
    "__init__": _changing(lambda container, modules=None: _extend(container, modules)),
    "__iter__": _children,
    "__len__": lambda container: len(_children(container)),
    "__getitem__": _item,
    "__setitem__": _changing(lambda held, at, each: held.set(list(held.modules)[at], each, is_child=True)),
    "__iadd__": _changing(_extend),
    "append": _changing(lambda container, module: _extend(container, [module])),
    "extend": _changing(_extend),
    "insert": _changing(_insert),
    "pop": _changing(_unsupported),
}
OF_DICTS = {
    "__init__": _changing(_update),
    "__iter__": lambda container: list(container.modules),
    "__len__": OF_LISTS["__len__"],
    "__getitem__": lambda container, name: container.modules[name],
    "__setitem__": MODULE.members["add_module"],
    "keys": lambda container: list(container.modules),
    "values": _children,
    "items": MODULE.members["named_children"],
    "update": _changing(_update),
    "pop": _changing(_unsupported),
}
SEQUENTIAL = Class(
    "Sequential", OF_LISTS | {"__init__": _changing(_start_sequence), "forward": _run_in_turn}, MODULE
)


def _start_layer(kind: str, layer: Instance, /, *arguments: Any, **keywords: Any) -> None:
    if UNKNOWN_REST in keywords:
        raise Unfollowed(keywords[UNKNOWN_REST])
    settings = layers.settings(kind, arguments, keywords)
    switches = (*arguments[2:], *(keywords.get(name) for name in SWITCHES))
    is_optional = any(isinstance(each, Unknown) for each in switches)
    shapes = layers.saved_shapes(kind, settings)
    layer.attributes |= settings | {
        name: Parameter(shape, is_optional=is_optional) for name, shape in shapes.items()
    }


def _run_layer(kind: str, layer: Instance, x: Any) -> Any:
    run = layer.run
    try:
        with tensors.changing(
            run, x, layer.attributes.get("inplace") is True, layer.path or str(layer.place)
        ):
            return layers.run(
                kind, {name: tensors.plain(run, each) for name, each in layer.attributes.items()}, x
            )
    except Unfollowed as stop:
        stop.unknown.place = stop.unknown.place or layer.place
        raise


def _refuse_layer(layer: Instance, *_: Any, **__: Any) -> None:
    raise Unfollowed(Unknown("is not a layer of an MLP", layer.place))


CLASSES = {
    "Module": MODULE,
    "Sequential": SEQUENTIAL,
    **{name: Class(name, OF_LISTS, MODULE) for name in ("ModuleList", "ParameterList")},
    **{name: Class(name, OF_DICTS, MODULE) for name in ("ModuleDict", "ParameterDict")},
    **{
        kind: Class(
            kind, {"__init__": partial(_start_layer, kind), "forward": partial(_run_layer, kind)}, MODULE
        )
        for kind in layers.KINDS
    },
}
# A loss or a metric. Its tensors are no part of the model.
SCORER = Class("Scorer", {}, MODULE)


def other_layer(name: str, has_weights: bool) -> Class:
    """One that is not supported. A class that has it fits only weights that have it too."""

    def start(layer: Instance, *_: Any, **__: Any) -> None:
        if has_weights:
            layer.attributes |= {
                name: Parameter(is_optional=name != "weight") for name in AFFINE + STATISTICS
            }

    return Class(name, {"__init__": start, "forward": _refuse_layer}, MODULE)


def saved_modules(value: Any) -> list[Instance]:
    """Those in what is handed to torch.save."""
    return [each for each in (value.values() if isinstance(value, dict) else [value]) if is_module(each)]

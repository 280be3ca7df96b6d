"""nn.Module, as a class that the code can extend."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from mlp_eval.weights.code import plain_classes
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.values import Class, Decorated, Instance, Parameter, call, is_module
from mlp_eval.weights.pytorch.tracing import Traced
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

HOOKS_BEFORE, HOOKS_AFTER = "hooks before", "hooks after"  # attributes that no code can name
IDLE_METHODS = ("to", "cuda", "cpu", "float", "double", "requires_grad_", "zero_grad", "share_memory")


class StateDict(Unknown):
    """Only whose it is is known."""

    def __init__(self, module: Instance) -> None:
        super().__init__("depends on trained weights")
        self.module, self.effect = module, Unknown(self.why)


def _call(module: Instance, /, *arguments: Any, **keywords: Any) -> Any:
    run = module.run
    if not run.is_tracing:
        run.unknown_calls += 1
        raise Unfollowed("depends on the data")
    if (forward := module.find("forward")) is MISSING:
        raise Unfollowed(f"calls {module.kind.name}, for which the code has no forward()")
    with run.nested():
        _run_hooks(module, HOOKS_BEFORE, arguments)
        result = call(run, forward, *arguments, **keywords)
        _run_hooks(module, HOOKS_AFTER, arguments, result)
        return result


def _train(module: Instance, mode: Any = True) -> Instance:
    """A script may switch as it likes: the model is always traced after eval()."""
    run = module.run
    if run.is_tracing:
        if mode is not False:
            run.changes.spoil(module, Unknown("switches to training", run.place))
        elif "training" in module.attributes:
            module.set("training", False)
        with run.nested():
            for child in filter(is_module, children(module)):
                call(run, child.find("train"), mode)
    return module


def children(module: Instance) -> list[Any]:
    module.expect_intact()
    late = module.late if module.run.is_tracing else {}
    return [late.get(name, child) for name, child in module.modules.items() if child is not None]


def _distinct(named: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """PyTorch lists a module once, under its first name."""
    first: dict[int, tuple[str, Any]] = {}
    for name, module in named:
        first.setdefault(id(module), (name, module))
    return list(first.values())


def _named_children(module: Instance) -> list[tuple[str, Any]]:
    return _distinct(zip(module.modules, children(module), strict=True))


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


def _register_hook(kind: str, module: Instance, hook: Any, *_: Any, **__: Any) -> None:
    module.set(kind, (*module.attributes.get(kind, ()), (hook, module.run.place)))


def _run_hooks(module: Instance, kind: str, *given: Any) -> None:
    """A hook may only look on. Whether one that changes a value was there in training, code cannot tell."""
    run = module.run
    for hook, place in module.attributes.get(kind, ()):
        traced = [each for each in run.parts(given) if isinstance(each, Traced)]
        before = [each.value for each in traced]
        if call(run, hook, module, *given) is not None or before != [each.value for each in traced]:
            raise Unfollowed(Unknown("sets a hook that changes what the model computes", place))


def _save_hyperparameters(module: Instance, *given: Any, **_: Any) -> None:
    """Lightning's. It keeps the constructor's arguments, or the one config that it is handed."""
    if len(given) == 1 and not isinstance(given[0], str):
        found = given[0]
    elif module.recipe:
        signature, given_to_it = module.recipe.function.signature, module.recipe.arguments
        # It reads them from the constructor's variables, as they are by then.
        variables = module.recipe.function.latest_variables
        found = {name: variables.get(name, value) for name, value in given_to_it.items()}
        more = found.pop(signature.more_keywords or "", {})
        found = found | more if isinstance(more, dict) else more
    else:
        found = {}
    module.set("hparams", plain_classes.namespace(module.run, found) if isinstance(found, dict) else found)


MODULE = Class(
    "Module",
    {
        "__init__": lambda module, *_, **__: None,
        "__call__": _call,
        "training": Decorated("property", lambda module: not module.run.is_tracing),
        "train": _train,
        "eval": lambda module: call(module.run, module.find("train"), False),
        **dict.fromkeys(IDLE_METHODS, lambda module, *_, **__: module),
        "children": lambda module: [each for _, each in _named_children(module)],
        "named_children": _named_children,
        "modules": lambda module: [each for _, each in _distinct(module.walk())],
        "named_modules": lambda module: _distinct(module.walk()),
        "apply": _apply,
        "add_module": lambda holder, name, module: _register(holder, name, module, is_child=True),
        "register_module": lambda holder, name, module: _register(holder, name, module, is_child=True),
        "register_parameter": lambda module, name, param: _register(module, name, param),
        "register_buffer": _register_buffer,
        "register_forward_hook": partial(_register_hook, HOOKS_AFTER),
        "register_forward_pre_hook": partial(_register_hook, HOOKS_BEFORE),
        "state_dict": lambda module, **_: StateDict(module),
        "save_hyperparameters": _save_hyperparameters,
    },
)

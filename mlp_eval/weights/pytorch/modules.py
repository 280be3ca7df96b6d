"""A whole pickled PyTorch module."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mlp_eval.errors import listing
from mlp_eval.files import limits
from mlp_eval.files.pickles import Record
from mlp_eval.graph.activations import Activation
from mlp_eval.model import Model
from mlp_eval.weights.builder import Builder, batch_norm
from mlp_eval.weights.choices import COMMON_ACTIVATIONS, Choices, activation_question
from mlp_eval.weights.loose.arrange import arrange
from mlp_eval.weights.tensors import refuse

ACTIVATIONS = {"ReLU": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh", "SELU": "selu", "SiLU": "silu"}
IDLE = {"Dropout", "Dropout1d", "AlphaDropout", "Identity", "Flatten"}
CONTAINERS = {"Sequential", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict", "Module"}
UNDERSTOOD = {*ACTIVATIONS, *IDLE, *CONTAINERS, "Linear", "BatchNorm1d", "Softmax", "LogSoftmax"}
UNDERSTOOD |= {"LeakyReLU", "ELU", "GELU", "Softplus"}


def read(model: Record, choices: Choices) -> Model:
    """A Sequential tells all. Any other class keeps its forward() in code, so only its arrays count."""
    modules = [(name, module) for name, module in _walk(model, "", [0]) if not _only_scores(module)]
    holders = [name for name, module in modules if _tensors(module)]
    for name, module in modules:
        if _is_builtin(module) and module.kind not in UNDERSTOOD:
            refuse(_title(name, module))
        is_wrapper = all(_is_within(holder, name) for holder in holders)
        if not _is_builtin(module) and not (is_wrapper and not _is_step(name, modules)):
            refuse(_title(name, module), "is a class whose code is not in the file")
        if module.state.get("_forward_hooks") or module.state.get("_forward_pre_hooks"):
            refuse(_title(name, module), "has a hook that changes what it computes")
    if _is_sequence(modules):
        builder = Builder()
        for name, module in modules:
            _add(builder, _title(name, module), module)
        chain = builder.finish()
        if _is_builtin(model):
            return chain
        if hidden := [str(each[0]) for each in chain.graph.activations()[:-1] if each]:
            hint = f"the forward() of {model.kind} is not in the file"
            question = activation_question(hint, [",".join(hidden[:1] if len(set(hidden)) == 1 else hidden)])
            return chain._replace(is_chain_on_trust=True).asking(question)
    arrays = {
        f"{name}.{key}".lstrip("."): _array(_title(name, module), value)
        for name, module in modules
        for key, value in _tensors(module).items()
        if value is not None
    }
    epsilons = {module.state["eps"] for _, module in modules if _kind(module) == "BatchNorm1d"}
    if len(epsilons) > 1:
        refuse("A module whose batch norms differ in eps", "is read only as an nn.Sequential")
    chain = arrange(arrays, choices, usual_eps=max(epsilons, default=1e-5))
    activations = (_activation(_kind(module), module.state) for _, module in modules)
    mentions = list(dict.fromkeys(str(each) for each in activations if each))
    if mentions and chain.question("activation"):
        likely = list(dict.fromkeys([*mentions, *COMMON_ACTIVATIONS]))
        return chain.asking(activation_question(f"the file mentions {listing(mentions)}", likely))
    return chain


def _only_scores(module: Record) -> bool:
    return module.kind.endswith("Loss") or module.name.startswith("torchmetrics.")


def _is_within(inner: str, outer: str) -> bool:
    return not outer or f"{inner}.".startswith(f"{outer}.")


def _is_step(name: str, modules: list[tuple[str, Record]]) -> bool:
    return bool(name) and _kind(dict(modules)[name.rpartition(".")[0]]) == "Sequential"


def _walk(module: Record, name: str, count: list[int]) -> Iterator[tuple[str, Record]]:
    count[0] += 1
    limits.check(count[0], limits.TENSORS, "entries")
    yield name, module
    for key, child in module.state["_modules"].items():
        if child is not None:
            yield from _walk(child, f"{name}.{key}".lstrip("."), count)


def _is_builtin(module: Record) -> bool:
    return module.name.startswith("torch.nn.modules.")


def _kind(module: Record) -> str | None:
    return module.kind if _is_builtin(module) else None


def _title(name: str, module: Record) -> str:
    return f"The layer {name} ({module.kind})" if name else f"The module {module.kind}"


def _tensors(module: Record) -> dict[str, Any]:
    return {**module.state["_parameters"], **module.state["_buffers"]}


def _array(title: str, value: Any) -> Any:
    if value is not None and not isinstance(value, np.ndarray):
        refuse(title, f"holds {value}, which is not a plain tensor")
    return value


def _is_sequence(modules: list[tuple[str, Record]]) -> bool:
    """Whether all that computes lies in one Sequential, perhaps inside a wrapper such as DataParallel."""
    for position, (name, module) in enumerate(modules):
        if _kind(module) in ("Sequential", "Linear"):
            inside = [(path, each) for path, each in modules[position:] if _is_within(path, name)]
            outside = modules[:position] + modules[position + len(inside) :]
            wrappers = (_kind(each) in (None, *IDLE) and not _tensors(each) for _, each in outside)
            steps = (_kind(each) not in (None, *CONTAINERS - {"Sequential"}) for _, each in inside)
            return all(wrappers) and all(steps)
    return False


def _add(builder: Builder, title: str, module: Record) -> None:
    kind, state = _kind(module), module.state
    tensors = {key: _array(title, value) for key, value in _tensors(module).items()}
    if kind == "Linear":
        builder.add_dense(title, tensors["weight"].T, tensors.get("bias"))
    elif kind == "BatchNorm1d":
        if tensors.get("running_mean") is None:
            refuse(title, "keeps no running statistics")
        parts = (tensors[key] for key in ("weight", "bias", "running_mean", "running_var"))
        gamma, beta, mean, variance = parts
        builder.add_affine(batch_norm(title, gamma, beta, mean, variance, state["eps"]))
    elif kind in ("Softmax", "LogSoftmax"):
        if state.get("dim") not in (None, 1, -1):
            refuse(title, "works across the batch")
        builder.add("softmax" if kind == "Softmax" else "log-softmax", title)
    elif kind == "Softplus" and state["beta"] != 1:
        refuse(title, "has a beta other than 1")
    elif activation := _activation(kind, state):
        builder.add_activation(title, activation)


def _activation(kind: str | None, state: dict[str, Any]) -> Activation | None:
    match kind:
        case "LeakyReLU":
            return Activation("leaky-relu", float(state["negative_slope"]))
        case "ELU":
            return Activation("elu", float(state["alpha"]))
        case "GELU":
            return Activation("gelu-tanh" if state.get("approximate") == "tanh" else "gelu")
        case "Softplus":
            return Activation("softplus")
    return Activation(ACTIVATIONS[kind]) if kind in ACTIVATIONS else None

"""PyTorch's own modules: the table of those that are understood, and the step that each one is."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.records import Record
from mlp_eval.graph.activations import Activation
from mlp_eval.weights.builder import Builder, batch_norm
from mlp_eval.weights.tensors import refuse

ACTIVATIONS = {
    "ReLU": "relu",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "SELU": "selu",
    "SiLU": "silu",
    "Softplus": "softplus",
}
SOFTMAXES = {"Softmax": "softmax", "LogSoftmax": "log-softmax"}
BATCH_NORMS = ("BatchNorm1d", "SyncBatchNorm")
DROPOUTS = ("Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "AlphaDropout", "FeatureAlphaDropout")
IDLE = (*DROPOUTS, "Identity", "Flatten")
COLLECTIONS = ("ModuleList", "ModuleDict", "ParameterList", "ParameterDict", "Module")  # these run nothing
ALIASES = {"torchvision.ops.misc.MLP": "Sequential"}
# Each of these only calls the one module that it holds.
WRAPPERS = {
    "torch.nn.parallel.data_parallel.DataParallel",
    "torch.nn.parallel.distributed.DistributedDataParallel",
    "torch.optim.swa_utils.AveragedModel",
    "torch._dynamo.eval_frame.OptimizedModule",
}
ANY = None  # the reader applies the attribute, or no value of it matters at inference
# Each layer's attributes and tensors, with the values that they may have.
UNDERSTOOD: dict[str, dict[str, tuple[Any, ...] | None]] = {
    "Linear": dict.fromkeys(("weight", "bias", "in_features", "out_features"), ANY),
    "ReLU": {"threshold": (0,), "value": (0,)},  # up to PyTorch 1.0, it was a kind of Threshold
    "LeakyReLU": {"negative_slope": ANY},
    "ELU": {"alpha": ANY},
    "GELU": {"approximate": ("none", "tanh")},
    "Softplus": {"beta": (1,), "threshold": ANY},
    "Flatten": {"start_dim": ANY, "end_dim": ANY},
    **{kind: {} for kind in ("Sigmoid", "Tanh", "SELU", "SiLU", "Identity")},
    **{kind: {"dim": (1, -1)} for kind in SOFTMAXES},
    **{kind: {"p": ANY} for kind in DROPOUTS},
    **{
        kind: dict.fromkeys(("weight", "bias", "running_mean", "running_var", "eps", "num_features"), ANY)
        | dict.fromkeys(("affine", "momentum", "track_running_stats", "num_batches_tracked"), ANY)
        | dict.fromkeys(("process_group", "ddp_gpu_size"), ANY)
        for kind in BATCH_NORMS
    },
}
# What nn.Module keeps for itself. `training` is among them: a model is always evaluated as after eval().
BOOKKEEPING = {
    *(
        "training",
        "inplace",
        "_modules",
        "_parameters",
        "_buffers",
        "_non_persistent_buffers_set",
        "_backend",
    ),
    *("_is_full_backward_hook", "_forward_hooks_always_called", "_compiled_call_impl", "_is_hf_initialized"),
    *("total_ops", "total_params"),  # left behind by the profiler thop
}
LOWEST_SOFTPLUS_THRESHOLD = 17  # from here on, softplus(x) is x in float32


class Module(NamedTuple):
    """A pickled module, with its dotted path from the root."""

    path: str
    record: Record

    @property
    def kind(self) -> str | None:
        """The name of its class, if that is one of torch.nn's."""
        name = self.record.name
        return self.record.kind if name.startswith("torch.nn.modules.") else ALIASES.get(name)

    @property
    def is_authors(self) -> bool:
        return not (self.kind or self.record.name.startswith("torch."))

    @property
    def title(self) -> str:
        return (
            f"The layer {self.path} ({self.record.kind})" if self.path else f"The module {self.record.kind}"
        )

    @property
    def tensors(self) -> dict[str, Any]:
        """Its weights. A buffer is among them only in a layer of PyTorch's."""
        state = self.record.state
        held = {
            **state.get("_parameters", {}),
            **(state.get("_buffers", {}) if self.kind in UNDERSTOOD else {}),
        }
        return {name: value for name, value in held.items() if value is not None and name not in BOOKKEEPING}

    @property
    def attributes(self) -> dict[str, Any]:
        state = self.record.state
        return {
            name: value
            for name, value in (state | state.get("_buffers", {})).items()
            if not (value is None or name in BOOKKEEPING or name.endswith(("_hooks", "_hooks_with_kwargs")))
        }

    @property
    def activation(self) -> Activation | None:
        state = self.record.state
        match self.kind:
            case "LeakyReLU":
                return Activation("leaky-relu", float(state["negative_slope"]))
            case "ELU":
                return Activation("elu", float(state["alpha"]))
            case "GELU":
                return Activation("gelu-tanh" if state.get("approximate") == "tanh" else "gelu")
        return Activation(ACTIVATIONS[self.kind]) if self.kind in ACTIVATIONS else None

    def holds(self, other: "Module") -> bool:
        return not self.path or f"{other.path}.".startswith(f"{self.path}.")

    def array(self, name: str) -> Array | None:
        value = self.tensors.get(name)
        if value is not None and not isinstance(value, np.ndarray):
            refuse(
                self.title,
                f"holds {name} as a {getattr(value, 'name', 'value')}, which is not a plain tensor",
            )
        return value


def expect_usual_call(module: Module) -> None:
    """Pruning and weight norm work through hooks, as an author's own changes may."""
    state = module.record.state
    for hook in *state.get("_forward_pre_hooks", {}).values(), *state.get("_forward_hooks", {}).values():
        refuse(module.title, f"has a hook, {getattr(hook, 'name', hook)}, that may change what it computes")
    for name in state.keys() & {"forward", "_call_impl", "_wrapped_call_impl"}:
        refuse(module.title, f"was given a {name}() of its own, whose code is not in the file")


def expect_understood(layer: Module) -> None:
    if layer.kind not in UNDERSTOOD:
        refuse(layer.title)
    for name, value in (layer.attributes | layer.tensors | layer.record.state.get("_modules", {})).items():
        allowed = UNDERSTOOD[layer.kind].get(name, ())
        is_number_or_text = isinstance(value, (int, float, str))
        if allowed is not ANY and not (is_number_or_text and value in allowed):
            setting = f"{name}={value}" if is_number_or_text else name
            refuse(layer.title, f"has the setting {setting[:80]}, which is not supported")
    if layer.kind == "Softplus" and (threshold := layer.attributes["threshold"]) < LOWEST_SOFTPLUS_THRESHOLD:
        refuse(layer.title, f"has the setting threshold={threshold}, which is not supported")
    if layer.kind in BATCH_NORMS and "running_mean" not in layer.tensors:
        refuse(layer.title, "keeps no running statistics")


def add_steps(builder: Builder, layers: Iterable[Module]) -> None:
    """The layers of a Sequential, in order."""
    for layer in layers:
        title, array = layer.title, layer.array
        if layer.kind == "Linear":
            builder.add_dense(title, _needed(layer, "weight").T, array("bias"))
        elif layer.kind in BATCH_NORMS:
            statistics = _needed(layer, "running_mean"), _needed(layer, "running_var")
            eps = layer.attributes["eps"]
            builder.add_affine(batch_norm(title, array("weight"), array("bias"), *statistics, eps))
        elif layer.kind in SOFTMAXES:
            if not builder.dense_steps:
                refuse(title, "works on the input, whose axes the file does not record")
            builder.add(SOFTMAXES[layer.kind], title)
        elif layer.kind == "Flatten":
            _expect_whole_rows(layer, builder)
        elif activation := layer.activation:
            builder.add_activation(title, activation)


def _needed(layer: Module, name: str) -> Array:
    values = layer.array(name)
    if values is None:
        refuse(layer.title, f"has no {name}")
    return values


def _expect_whole_rows(flatten: Module, builder: Builder) -> None:
    """Ahead of the first layer, that layer's width shows whether all of a row's axes were joined."""
    start = flatten.attributes.get("start_dim", 1)
    if not builder.dense_steps:
        is_whole = start in (1, -1, -2, -3)
    else:
        is_whole = start in (1, -1) or (start == 0 and builder.dense_steps[-1].parameters["bias"].size == 1)
    if not is_whole:
        refuse(flatten.title, f"has the setting start_dim={start}, which does not keep each row whole")

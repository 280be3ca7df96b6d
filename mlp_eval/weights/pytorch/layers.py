"""PyTorch's own layers, whether a constructor's call or a pickle describes them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.files.records import Record
from mlp_eval.weights.loose.state_dicts import plain_weights
from mlp_eval.weights.pytorch.functions import call
from mlp_eval.weights.pytorch.kinds import AFFINE, FIXED, LAYERS, NEEDED, PLACE, STATISTICS
from mlp_eval.weights.pytorch.tracing import Traced, listed
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown
from mlp_eval.weights.tensors import refuse

KINDS = frozenset(LAYERS)
ALIASES = {"torchvision.ops.misc.MLP": "Sequential"}
# Each of these only calls the one module that it holds.
WRAPPERS = {
    "torch.nn.parallel.data_parallel.DataParallel",
    "torch.nn.parallel.distributed.DistributedDataParallel",
    "torch.optim.swa_utils.AveragedModel",
    "torch._dynamo.eval_frame.OptimizedModule",
}
# Before each call, these make a tensor anew from its parts.
WEIGHT_HOOKS = ("torch.nn.utils.prune.", "torch.nn.utils.weight_norm.", "torch.nn.utils.spectral_norm.")
# What nn.Module keeps for itself. `training` is among them: a model is always evaluated as after eval().
BOOKKEEPING = {
    *("training", "_modules", "_parameters", "_buffers", "_non_persistent_buffers_set", "_backend"),
    *("_is_full_backward_hook", "_forward_hooks_always_called", "_compiled_call_impl", "_is_hf_initialized"),
    *("total_ops", "total_params"),  # left behind by the profiler thop
}
OLD_RELU = {"threshold": 0, "value": 0}  # up to PyTorch 1.0, it was a kind of Threshold


def settings(kind: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that the constructor keeps. A tensor that it leaves out is None."""
    layer = LAYERS[kind]
    if kind == "Identity":
        return {}
    given = dict(zip(layer.defaults, arguments, strict=False))
    found = {**layer.defaults, **given, **keywords, **FIXED.get(kind, {})}
    is_wrong = len(given) < len(arguments) or any(
        key in given or key not in layer.defaults for key in keywords
    )
    if is_wrong or any(value is NEEDED for value in found.values()):
        raise Unfollowed(f"has arguments that {kind} does not take")
    switches = {"bias": ("bias",), "affine": AFFINE, "elementwise_affine": AFFINE}
    absent = [
        name
        for switch, names in (switches | {"track_running_stats": STATISTICS}).items()
        # Where a switch is not known, the weights fit only if it was on.
        if not (isinstance(found.get(switch), Unknown) or found.get(switch, True))
        for name in names
        if name in layer.tensors
    ]
    if "normalized_shape" in found:
        found["normalized_shape"] = tuple(listed(found["normalized_shape"]))
    kept = {name: value for name, value in found.items() if name != "bias" and name not in PLACE}
    return kept | dict.fromkeys(absent)


def saved_shapes(kind: str, settings: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """The tensors that a layer has in a state_dict."""
    lazy = Unknown("is a size that is set by the first batch")
    counts = (
        settings[name] for name in ("out_features", "num_features", "num_parameters") if name in settings
    )
    shape = settings.get("normalized_shape", (next(counts, lazy),))
    shapes = {name: shape for name in LAYERS[kind].tensors if settings.get(name, NEEDED) is not None}
    if LAYERS[kind].function == "linear":
        shapes["weight"] = (*shape, settings.get("in_features", lazy))
    return shapes


def run(kind: str, attributes: Mapping[str, Any], x: Any) -> Traced:
    """The layer's forward(), in evaluation mode."""
    layer = LAYERS[kind]
    names = [name for name in (*layer.defaults, *FIXED.get(kind, ()), *layer.tensors) if name not in PLACE]
    if missing := [name for name in layer.tensors if name not in attributes]:
        raise Unfollowed(f"has no {missing[0]}")
    keywords = {name: attributes[name] for name in names if name in attributes and name not in layer.idle}
    result: Traced = call(layer.function, [x], keywords)
    return result


def kind_of(record: Record) -> str | None:
    """The name of a pickled module's class, if that is one of torch.nn's."""
    return record.kind if record.name.startswith("torch.nn.modules.") else ALIASES.get(record.name)


def held(record: Record, path: str = "") -> dict[str, Any]:
    """The attributes of a pickled layer, as `run` takes them. `path` is its name in a refusal."""
    module = Module(path, record)
    expect_usual_call(module)
    if module.kind not in LAYERS:
        refuse(module.title)
    layer = LAYERS[module.kind]
    defaults = {name: value for name, value in layer.defaults.items() if name not in (*PLACE, *AFFINE)}
    found = {name: value for name, value in defaults.items() if value is not NEEDED} | module.attributes
    found = {name: value for name, value in found.items() if name not in record.state.get("_buffers", {})}
    found |= dict.fromkeys(layer.tensors) | plain_tensors(module)
    understood = (*defaults, *layer.idle, *layer.tensors, *FIXED.get(module.kind, ()), "inplace")
    for name, value in (found | record.state.get("_modules", {})).items():
        is_plain = isinstance(value, (int, float, str))
        is_old = module.kind == "ReLU" and is_plain and OLD_RELU.get(name) == value
        if not is_old and name not in understood:
            setting = f"{name}={value}" if is_plain else name
            refuse(module.title, f"has the setting {setting[:80]}, which is not supported")
    return found


def plain_tensors(module: "Module") -> dict[str, Any]:
    """Those that it computes with. A hook's result is saved too, but may be older than its parts."""
    saved = {name: value for name, value in module.attributes.items() if name in AFFINE} | module.tensors
    for name, value in saved.items():
        if not isinstance(value, np.ndarray):
            kind = getattr(value, "name", "value")
            refuse(module.title, f"holds {name} as a {kind}, which is not a plain tensor")
    hooks = [hook.attributes for hook in module.record.state.get("_forward_pre_hooks", {}).values()]
    made = {hook.get("name") or hook.get("_tensor_name") for hook in hooks}
    parts = {name: value for name, value in saved.items() if name not in made}
    tensors = plain_weights(parts) if hooks else parts
    for name in made - tensors.keys():
        refuse(module.title, f"has a hook on its {name} that is not understood")
    return tensors


class Module(NamedTuple):
    """A pickled module, with its dotted path from the root."""

    path: str
    record: Record

    @property
    def kind(self) -> str | None:
        return kind_of(self.record)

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
        saved = {**state.get("_parameters", {}), **(state.get("_buffers", {}) if self.kind in KINDS else {})}
        return {name: value for name, value in saved.items() if value is not None and name not in BOOKKEEPING}

    @property
    def attributes(self) -> dict[str, Any]:
        state = self.record.state
        return {
            name: value
            for name, value in (state | state.get("_buffers", {})).items()
            if not (value is None or name in BOOKKEEPING or name.endswith(("_hooks", "_hooks_with_kwargs")))
        }

    def holds(self, other: "Module") -> bool:
        return not self.path or f"{other.path}.".startswith(f"{self.path}.")


def expect_usual_call(module: Module) -> None:
    """An author may change what a module computes by a hook. Those that `held` applies are let through."""
    state = module.record.state
    before = [hook for hook in state.get("_forward_pre_hooks", {}).values() if not _is_applied(module, hook)]
    for hook in *before, *state.get("_forward_hooks", {}).values():
        refuse(module.title, f"has a hook, {getattr(hook, 'name', hook)}, that may change what it computes")
    for name in state.keys() & {"forward", "_call_impl", "_wrapped_call_impl"}:
        refuse(module.title, f"was given a {name}() of its own, whose code is not in the file")


def _is_applied(module: Module, hook: Any) -> bool:
    if module.kind not in KINDS or not isinstance(hook, Record) or not hook.name.startswith(WEIGHT_HOOKS):
        return False
    return hook.kind != "SpectralNorm" or hook.attributes.get("dim") == 0

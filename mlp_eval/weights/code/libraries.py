"""What a built-in name, or a library's dotted name, stands for."""

import math
import os
import re
from functools import partial
from typing import Any

from mlp_eval.weights.code import members, plain_classes, python, tensors
from mlp_eval.weights.code.layer_classes import CLASSES, SCORER, other_layer
from mlp_eval.weights.code.members import Library
from mlp_eval.weights.code.module_class import MODULE, StateDict
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.values import Class, Parameter, call, is_module
from mlp_eval.weights.pytorch import functions
from mlp_eval.weights.pytorch.unknown import Unknown

# A notebook may take these from a library's `import *`.
USUAL_IMPORTS = {"nn": "torch.nn", "F": "torch.nn.functional", "np": "numpy"}
CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "newaxis": None}
TYPES = r"(torch|numpy)\.(b?float\d*|double|half|long|u?int\d*|bool)"
TYPE_NAMES = {"float": "float32", "double": "float64", "half": "float16", "long": "int64"}
MODULE_BASES = ("LightningModule", "ScriptModule")
WITH_WEIGHTS = r"Conv|Embedding|BatchNorm|GroupNorm|Bilinear|LSTM|GRU|RNN|Transformer|Attention"
# These decorate a function or wrap a module, and change nothing in what it computes from the saved weights.
IDLE_WRAPPERS = (
    r"torch\.(compile|jit\.(script|trace|script_method|export|ignore|unused)|no_grad|inference_mode"
    r"|autograd\.Variable|(cuda\.)?amp\.custom_fwd|nn\.utils\.(parametrizations\.)?(weight_norm|spectral_norm))"
    r"|abc\.abstractmethod|dataclasses\.dataclass|typing(_extensions)?\.(override|final)|tqdm(\.\w+)?\.tqdm(_notebook)?"
)
PARALLEL = r"torch\.nn\.(parallel\.)?(Distributed)?DataParallel"


def resolve(run: Run, name: str) -> Any:
    name = name.replace("torch._C._nn.", "torch.nn.functional.")  # as a pickle calls some functions
    if name not in run.names:
        found = _meaning(run, name)
        if isinstance(found, Library):
            return found  # it notes where it is used, so it is not shared
        run.names[name] = found
    return run.names[name]


def _meaning(run: Run, name: str) -> Any:
    module, _, last = name.rpartition(".")
    if function := python.FUNCTIONS.get(name) or members.FUNCTIONS.get(name) or FUNCTIONS.get(name):
        return partial(function, run)
    if name in OTHER_CLASSES:
        return OTHER_CLASSES[name]
    if module in ("math", "numpy", "torch") and last in CONSTANTS:
        return CONSTANTS[last]
    if re.fullmatch(TYPES, name):
        return f"torch.{TYPE_NAMES.get(last, last)}"
    if re.fullmatch(IDLE_WRAPPERS, name):
        return _wrapped
    if re.fullmatch(PARALLEL, name):
        return _in_parallel
    if last.endswith("QuantStub"):
        return CLASSES["Identity"]
    if last in MODULE_BASES:
        return MODULE
    if last[:1].isupper() and (last.endswith("Loss") or module.startswith("torchmetrics")):
        return SCORER
    if last == "Parameter" and module.startswith("torch.nn"):
        return resolve(run, "torch.nn.Parameter")
    if last[:1].isupper() and re.fullmatch(r"torch\.nn(\.modules(\.\w+)?)?", module):
        return CLASSES.get(last) or other_layer(last, bool(re.search(WITH_WEIGHTS, last)))
    if module in ("torch.nn.functional", "torch.Tensor") and last.islower():
        return partial(tensors.apply, run, last)
    if module in ("torch", "torch.special", "torch.linalg") and functions.knows(last):
        return partial(tensors.apply, run, functions.NATIVE + last)
    return Library(name, partial(resolve, run))


def _wrapped(wrapped: Any = None, /, *_: Any, **__: Any) -> Any:
    return _wrapped if wrapped is None or isinstance(wrapped, (str, bool)) else wrapped


def _in_parallel(module: Any, *_: Any, **__: Any) -> Any:
    """The wrapper only calls the module, so the module stands in for it."""
    module.attributes["module"] = module
    return module


def _save(run: Run, obj: Any, f: Any, *_: Any, **__: Any) -> None:
    saved = [run.changes.checked(each) for each in (obj.values() if isinstance(obj, dict) else [obj])]
    modules = list(
        filter(is_module, (each.module if isinstance(each, StateDict) else each for each in saved))
    )
    if not modules and any(isinstance(each, Unknown) for each in saved):
        run.unknown_save = run.place
    for module in modules:
        module.files.add(os.path.basename(f.replace("\\", "/")) if isinstance(f, str) else None)
        for part in filter(is_module, dict(module.walk()).values()):
            part.is_saved, part.late = True, {}


def _tensor_of(run: Run, values: Any, *_: Any, **__: Any) -> Any:
    return tensors.apply(run, "native.tensor", values)


FUNCTIONS: dict[str, python.Native] = {
    "torch.nn.Parameter": lambda run, *_, **__: Parameter(),
    "torch.nn.Buffer": lambda run, data, persistent=True: Parameter(is_buffer=True) if persistent else data,
    "torch.save": _save,
    "safetensors.torch.save_file": _save,
    "torch.Size": python.FUNCTIONS["tuple"],
    "functools.wraps": lambda run, wrapped: _wrapped,
    "torch.jit.is_scripting": lambda run: False,
    "torch.is_tensor": lambda run, x: x.stop() if isinstance(x, Unknown) else isinstance(x, tensors.TENSORS),
    "torch.utils.checkpoint.checkpoint": lambda run, function, *given, **_: call(run, function, *given),
    "numpy.array": _tensor_of,
    "numpy.asarray": _tensor_of,
}
OTHER_CLASSES: dict[str, Class] = {
    "object": plain_classes.OBJECT,
    "argparse.Namespace": plain_classes.NAMESPACE,
    "types.SimpleNamespace": plain_classes.NAMESPACE,
    "torch.autograd.Function": plain_classes.AUTOGRAD_FUNCTION,
}

"""The plain attributes and buffers of an author's own class, which its forward() may use in any way.

Each is known to be idle, or says something that can be used, or stops the run.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

import numpy as np

from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.weights.loose.naming import words
from mlp_eval.weights.loose.spellings import activation_name, expect_supported
from mlp_eval.weights.pytorch.layers import Module
from mlp_eval.weights.tensors import refuse

# Each pattern stands for whole words of a name, in the singular or the plural.
# Whatever is so named changes the result, unless it is switched off.
ACTIVE = "temp|temperature|tau|^t$|residual|skip$|skip_conn[a-z]*|shortcut|layer_?norm"
FACTOR = "temp|temperature|tau|^t$|scale|std|factor|gain"
OF_TRAINING = (
    "drop[a-z]*|keep_prob|lr|learning_?rate|decay|wd|momentum|betas|l_[12]|reg|regulari[sz]ation|smoothing"
    "|loss[a-z]*|criterion|cost|class_weight|pos_weight|optim(i[sz]er)?|sched[a-z]*|patience|warmup|grad|seed"
    "|epoch|iter(ation)?|history|acc|accuracy|accuracies|f_1|auc|metric|logger|writer|trainer|init|example"
    "|progress|counter"
)
# Whatever is so named describes a run, or is a size if it is a whole number...
OF_A_RUN = (
    "opt|step|score|error|best|time|train|training|val|valid|validation|test|[a-z]*loader|data_?set|split"
    "|version|device|gpu|random_state"
)
SIZE = (
    "[a-z]*size|[a-z]*dim[a-z]*|shape|n|nb|num[a-z]*|count|width|height|depth|len|length|feat[a-z]*|class"
    "|label|in|input|out|output|n?hid[a-z]*|h|layer|unit|neuron|node|channel|block|batch|worker|arch[a-z]*"
)
# ...unless its name has one of these too.
OF_ARITHMETIC = (
    "mean|std|mu|sigma|min$|max$|scal[a-z]*|norm[a-z]*|shift|offset|factor|gain|mult[a-z]*|divisor|clip|clamp"
    "|mask|alpha|beta|gamma|thresh[a-z]*|index|indices|idx|selected|order|perm[a-z]*"
)
NOTES = (
    "^((best|optimal|decision|classification|prediction)_)?(threshold|thresh|cut_?off)$"
    "|(class|label|name|column)(e?s)?$|class_to_idx|idx_to_class"
)
SETTINGS = "h?params|hyper_?parameters|config|cfg|conf|args|kwargs|opt|options|settings"
IDLE_TYPES = (
    r"torch\.(device|Size|Generator|b?float\d+|int\d+|(optim|amp|cuda\.amp|utils|nn\.init)\..*)|.*Loss"
    r"|torch\.nn\.functional\.\w*(loss|entropy\w*)|(torchmetrics|torchvision\.datasets|logging|pathlib)\..*"
)
# What a LightningModule keeps for itself, besides flags and texts.
LIGHTNING = {"_metric_attributes", "_param_requires_grad_state", "_results", "_hparams_initial", "precision"}


class Attributes:
    """Sorts out the attributes of a model, given all of its modules."""

    def __init__(self, modules: Collection[Module]) -> None:
        self.notes: dict[str, Any] = {}  # such as names of classes, a threshold, or a dict of settings
        self.mentions: list[str] = []  # activations, with no sign of where they run
        self.unexplained: list[str] = []  # plain numbers, which are often mere settings
        tensors = [tensor for module in modules for tensor in module.tensors.values()]
        self._registered = {id(module.record) for module in modules} | set(map(id, tensors))
        self._widths = {size for tensor in tensors for size in getattr(tensor, "shape", ())}
        self._seen = 0

    def add(self, module: Module) -> None:
        for name, value in module.attributes.items():
            if not module.is_authors:  # PyTorch's own containers read none of them
                self.notes[name] = value
            elif name not in LIGHTNING and not _is_neutral(name, value):
                self._sort(module, name, value)

    def _sort(self, module: Module, name: str, value: Any) -> None:
        parts = [part for part in self._parts(value) if id(part) not in self._registered]
        activations = [found for found in map(activation_name, parts) if found and found != "identity"]
        if not parts or all(map(_is_idle_type, parts)):
            return
        if len(activations) == len(parts) and not _says(name, "out|output|final|last|head"):
            for activation in activations:
                expect_supported(f"The attribute {name}", activation)
            self.mentions += activations
        elif _says(name, "slope|leak[a-z]*") and isinstance(value, float):
            self.mentions.append(f"a slope of {value:g}")
        elif _is_active(name, value) or (value is True and _says(name, "(normali|standardi)[sz]e")):
            _refuse(module, name)
        elif _says(name, SETTINGS) and (settings := _settings(value)):
            for key, setting in settings.items():
                if _is_active(str(key), setting):
                    _refuse(module, f"{name}.{key}")
            self.notes[name] = settings
        elif isinstance(value, Record) and value.name.startswith("torchvision.transforms."):
            self.notes["transform"] = value  # these prepare the data before the model sees them
        elif len(activations) == len(parts) or _is_note(name, parts):
            self.notes[name] = value
        elif not (_says(name, OF_TRAINING) or all(self._is_idle(name, part) for part in parts)):
            if _says(name, OF_ARITHMETIC) or not all(isinstance(part, (int, float, str)) for part in parts):
                _refuse(module, name)
            self.unexplained.append(name)

    def _is_idle(self, name: str, value: Any) -> bool:
        if value is None or isinstance(value, (bool, str)) or _is_idle_type(value):
            return True
        if name == "p":  # a dropout rate, as nn.Dropout calls it
            return isinstance(value, float)
        is_size = isinstance(value, int) and (value in self._widths or _says(name, SIZE))
        return (is_size or _says(name, OF_A_RUN)) and not _says(name, OF_ARITHMETIC)

    def _parts(self, value: Any) -> Iterator[Any]:
        """The value itself, or all that it holds if it is a list or a dict."""
        waiting = [value]
        while waiting:
            self._seen += 1
            limits.check(self._seen, 100 * limits.TENSORS, "entries")
            part = waiting.pop()
            if isinstance(part, (list, dict)):
                waiting += reversed(part.values() if isinstance(part, dict) else part)
            else:
                yield part


def _says(name: str, pattern: str) -> bool:
    return bool(re.search(rf"(^|_)({pattern})(e?s)?(_|$)", "_".join(map(str, words(name[:200])))))


def _is_neutral(name: str, value: Any) -> bool:
    """A switch that is off, a factor of 1, or nothing to add."""
    if value is None or value is False:
        return True
    return type(value) in (int, float) and value == (1 if _says(name, FACTOR) else 0)


def _is_active(name: str, value: Any) -> bool:
    return _says(name, ACTIVE) and not isinstance(value, str) and not _is_neutral(name, value)


def _is_note(name: str, parts: list[Any]) -> bool:
    """What may tell how to feed the model or to read its outputs."""
    first = parts[0]
    if isinstance(first, Record) and first.name.startswith("pandas."):
        return True
    is_text = isinstance(first, np.ndarray) and first.dtype.kind in "OUS"
    return is_text or _says(name, NOTES) or all(isinstance(part, (str, bool)) for part in parts)


def _is_idle_type(value: Any) -> bool:
    return isinstance(value, Record) and bool(re.fullmatch(IDLE_TYPES, value.name))


def _settings(value: Any) -> dict[Any, Any]:
    """Of a dict, a subclass of one, or a namespace."""
    if isinstance(value, Record):
        return value.entries or (value.state if isinstance(value.state, dict) else {})
    return value if isinstance(value, dict) else {}


def _refuse(module: Module, name: str) -> NoReturn:
    why = "for code that is not in the file (name that code with --code)"
    refuse(module.title, f"keeps the attribute {name[:60]} {why}")

"""Turns pickled objects into the values of the code that defines them. No constructor is followed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlp_eval.errors import OtherModelsCode
from mlp_eval.files.records import Record
from mlp_eval.weights.code import libraries, plain_classes
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.layer_classes import CLASSES, SCORER
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.values import Class, Instance, Parameter
from mlp_eval.weights.objects import is_module
from mlp_eval.weights.pytorch import layers
from mlp_eval.weights.pytorch.unknown import Unknown
from mlp_eval.weights.tensors import refuse

NAMESPACES = ("Namespace", "SimpleNamespace", "AttributeDict", "EasyDict")


class Revival:
    """`definition_of` gives the code's class or function of a name, or None."""

    def __init__(self, run: Run, definition_of: Callable[[str], Any]) -> None:
        self.run, self.definition_of = run, definition_of
        self.parameters: dict[str, Parameter] = {}
        self.authors: list[tuple[Instance, layers.Module]] = []  # the modules of the author's classes
        self._revived: dict[int, Any] = {}

    def value(self, saved: Any, path: str = "") -> Any:
        if id(saved) in self._revived or not isinstance(saved, (Record, list, dict)):
            return self._revived.get(id(saved), saved)
        with self.run.nested():
            if isinstance(saved, Record):
                return self._module(saved, path) if is_module(saved) else self._object(saved, path)
            # A long list of numbers, such as a history of losses, is taken as it is.
            if isinstance(saved, list) and isinstance(next(iter(saved), 0), (int, float)):
                return saved
            self.run.charge(len(saved))
            revived = self._revived[id(saved)] = saved.copy()
            for key in list(saved) if isinstance(saved, dict) else range(len(saved)):
                revived[key] = self.value(saved[key], path)
            return revived

    def _object(self, record: Record, path: str) -> Any:
        if record.kind == "getattr" and getattr(record.arguments[0], "name", "").startswith("torch._C."):
            return libraries.resolve(self.run, f"torch.{record.arguments[1]}")
        defined = self.definition_of(record.kind)
        if record.state is None and not (record.arguments or record.entries):  # a class or a function
            is_torchs = record.name.startswith("torch.")
            return libraries.resolve(self.run, record.name) if is_torchs or not defined else defined
        is_plain = (
            isinstance(defined, Class) and not record.arguments and defined.member("__setstate__") is MISSING
        )
        if not (is_plain or record.kind in NAMESPACES):
            return Unknown(f"is a saved {record.name}, which is not followed")
        made = self._revived[id(record)] = Instance(self.run, defined or plain_classes.NAMESPACE)
        made.attributes.update(self.value(record.attributes, path) | self.value(record.entries, path))
        return made

    def _module(self, record: Record, path: str) -> Any:
        module, state = layers.Module(path, record), record.attributes
        children = state["_modules"]
        if record.name in layers.WRAPPERS:
            layers.expect_usual_call(module)
            return self.value(children.get("module") or children["_orig_mod"], path)
        made = self._revived[id(record)] = Instance(self.run, self._class_of(module))
        made.path = path
        if module.kind in layers.KINDS:
            held = layers.held(record, path)
            made.attributes.update(
                {key: self._parameter(value, f"{path}.{key}") for key, value in held.items()}
            )
        elif made.kind is not SCORER:
            layers.expect_usual_call(module)
            tensors = state.get("_parameters", {}) | state.get("_buffers", {})
            made.attributes.update(
                {
                    key: self._parameter(value, f"{path}.{key}")
                    for key, value in tensors.items()
                    if key not in layers.BOOKKEEPING
                }
            )
            made.modules.update(
                {key: self.value(each, f"{path}.{key}".lstrip(".")) for key, each in children.items()}
            )
            if made.kind.member("__setstate__") is not MISSING:
                refuse(module.title, "has a __setstate__(), which is not followed")
            plain = state.keys() - layers.BOOKKEEPING
            made.attributes.update({key: self.value(state[key], path) for key in plain})
            made.attributes.update({"hparams": made.attributes["_hparams"]} if "_hparams" in plain else {})
            self.authors += [(made, module)] * module.is_authors
        return made

    def _class_of(self, module: layers.Module) -> Class:
        kind = module.record.kind
        if module.kind in CLASSES:
            return CLASSES[module.kind]
        if isinstance(defined := module.is_authors and self.definition_of(kind), Class) and not kind.endswith(
            "Loss"
        ):
            return defined
        if kind.endswith("Loss") or module.record.name.startswith("torchmetrics."):
            return SCORER
        if module.is_authors:
            raise OtherModelsCode(
                f"the code does not define its class {kind}. Name that file with --code too."
            )
        refuse(module.title)

    def _parameter(self, value: Any, name: str) -> Any:
        if not isinstance(value, np.ndarray):
            return self.value(value)
        parameter = self._revived.setdefault(id(value), Parameter(value.shape, values=value))
        self.parameters[name.lstrip(".")] = parameter
        return parameter

"""Reads TorchScript. Its archive holds the source of each class, which is followed as `--code` is."""

import ast
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.facts import Fact
from mlp_eval.files import limits
from mlp_eval.files.content import read_member
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.author_notes import with_notes
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.code import methods, operators, plain_classes, python, tensors
from mlp_eval.weights.code.forward import traced_model
from mlp_eval.weights.code.members import Library
from mlp_eval.weights.code.module_class import MODULE
from mlp_eval.weights.code.project import follow_file
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.sources import parse
from mlp_eval.weights.code.values import Class, Instance, Parameter
from mlp_eval.weights.code.verdicts import stop_at
from mlp_eval.weights.pytorch import files, functions
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown
from mlp_eval.weights.tensors import refuse

if TYPE_CHECKING:
    from zipfile import ZipFile

FLOAT32 = 6  # as TorchScript numbers the types
HOOKS = ("__forward_hooks__", "__forward_pre_hooks__")
ARITHMETIC = {name: kind for kind, (_, name) in operators.BINARY.items()} | {"floordiv": ast.FloorDiv}
COMPARISONS = {name: kind for kind, name in operators.COMPARISONS.items()}
COMPARISONS |= {"__is__": ast.Is, "__isnot__": ast.IsNot}
# TorchScript spells Python's operations on plain values as functions of torch.
OF_PLAIN_VALUES: dict[str, python.Native] = {
    **{
        name: partial(lambda kind, run, *pair: operators.binary(run, kind, *pair), kind)
        for name, kind in ARITHMETIC.items()
    },
    **{
        name: partial(lambda kind, run, *pair: operators.compare(run, kind, *pair), kind)
        for name, kind in COMPARISONS.items()
    },
    **{
        name: partial(lambda name, run, held, *more: methods.call_method(run, held, name, *more), name)
        for name in ("append", "extend", "insert", "lower")
    },
    "__and__": lambda run, *pair: operators.binary(run, ast.BitAnd, *pair),
    "__or__": lambda run, *pair: operators.binary(run, ast.BitOr, *pair),
    "__not__": lambda run, value: not operators.truth(run, value),
    "__contains__": lambda run, holder, value: operators.compare(run, ast.In, value, holder),
    "__derive_index": lambda run, index, start, step: start + index * step,
    "__range_length": lambda run, *bounds: len(range(*bounds)),
    "neg": lambda run, value: -value,
    "len": python.FUNCTIONS["len"],
    "list": python.FUNCTIONS["list"],
    "sqrt": python.FUNCTIONS["math.sqrt"],
    "slice": lambda run, values, *bounds: operators.item(run, values, slice(*bounds)),
}


def read(archive: "ZipFile", pickle_name: str, choices: Choices) -> Model:
    top = pickle_name.removesuffix("data.pkl")
    script = Script(archive, top)
    try:
        root = script.value(files.read_zip(archive, pickle_name), "")
        if not (isinstance(root, Instance) and root.is_module):
            refuse("Its TorchScript", "is no module")
        model = traced_model(root, script.parameters, choices.part)
    except Unfollowed as stop:
        stop_at(stop.unknown)
    if choices.code:
        model = model.noting(code=Fact("not needed, since TorchScript holds its own", "file"))
    extras = [name for name in archive.namelist() if name.startswith(f"{top}extra/")]
    notes = {name.rpartition("/")[2].partition(".")[0]: read_member(archive, name) for name in extras}
    return with_notes(model, {name: text.decode(errors="replace") for name, text in notes.items()})


class Script:
    def __init__(self, archive: "ZipFile", top: str) -> None:
        self.archive, self.top, self.run = archive, top, Run()
        self.members = set(archive.namelist())
        self.scopes: dict[str, Scope] = {}
        self.revived: dict[int, Any] = {}
        constants = files.read_zip(archive, f"{top}constants.pkl", "constants")
        # A frozen module keeps its weights among the constants.
        self.parameters = {
            f"c{at}": Parameter(values=each)
            for at, each in enumerate(constants)
            if isinstance(each, np.ndarray)
        }
        self.names = {
            "Module": MODULE,
            "__torch__": self._resolve("__torch__"),
            "torch": Library("", self._operation),
            "ops": Library("", lambda name: Library("", self._operation)),
            "CONSTANTS": plain_classes.namespace(
                self.run, {f"c{at}": each for at, each in enumerate(constants)}
            ),
            "unchecked_cast": lambda _, value: value,
            "annotate": lambda _, value: value,
        }
        for member in sorted(self.members):
            if member.startswith(f"{top}code/") and member.endswith(".py"):
                self._scope(member)

    def value(self, saved: Any, path: str) -> Any:
        self.run.charge()
        if isinstance(saved, np.ndarray):
            self.parameters[path] = Parameter(values=saved)
            return self.parameters[path]
        if id(saved) in self.revived or not isinstance(saved, (Record, list)):
            return self.revived.get(id(saved), saved)
        with self.run.nested():
            if isinstance(saved, list):
                return [self.value(each, f"{path}.{at}") for at, each in enumerate(saved)]
            if saved.name.startswith("torch.jit._pickle."):  # these only state the type of a list or a dict
                return self.value(saved.arguments[0], path)
            return self._object(saved, path)

    def _object(self, record: Record, path: str) -> Any:
        kind = self._resolve(record.name) if record.name.startswith("__torch__.") else None
        if "quantized" in record.name:
            refuse(f"The layer {path} ({record.kind})", "holds quantised weights")
        if not isinstance(kind, Class) or not isinstance(record.state, dict):
            return Unknown(f"is a saved {record.kind}, which is not followed")
        if any(kind.members.get(name) for name in HOOKS):
            refuse(f"The module {path or record.kind}", "has a hook that may change what it computes")
        made = self.revived[id(record)] = Instance(self.run, kind)
        for name, each in record.state.items():
            if name != "training":  # it is evaluated as after eval()
                made.attributes[name] = self.value(each, f"{path}.{name}".lstrip("."))
        return made

    def _resolve(self, name: str) -> Any:
        module, _, last = name.rpartition(".")
        member = f"{self.top}code/{module.replace('.', '/')}.py"
        if member in self.members and last in (variables := self._scope(member).variables):
            return variables[last]
        return Library(name, self._resolve)

    def _scope(self, member: str) -> Scope:
        if member not in self.scopes:
            text = read_member(self.archive, member).decode(errors="replace")
            self.run.charge(len(text) * limits.CODE_STEPS // (10 * limits.CODE_CHARACTERS))
            try:
                source = parse(member, text.replace("ops.prim.RaiseException(", "raise Error("))
            except FileError as error:
                raise FileError(f"in its {member.removeprefix(self.top)}, {error}") from None
            built_in = Scope(self.run, source, None)
            built_in.variables.update(self.names)
            self.scopes[member] = scope = Scope(self.run, source, built_in)
            follow_file(scope)
        return self.scopes[member]

    def _operation(self, dotted: str) -> Any:
        return partial(self._call, dotted.rpartition(".")[2])

    def _call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        if name in ("NumToTensor", "ScalarImplicit", "unchecked_unwrap_optional", "_unwrap_optional"):
            return arguments[0]
        if name == "dtype":
            return FLOAT32
        if name in ("device", "data", "is_cuda"):
            return tensors.member(self.run, arguments[0], name)
        has_tensors = any(isinstance(each, (*tensors.TENSORS, Unknown)) for each in arguments)
        if (
            name in ("__is__", "__isnot__", "len")
            or (name in OF_PLAIN_VALUES and not has_tensors)
            or name == "append"
        ):
            return OF_PLAIN_VALUES[name](self.run, *arguments)
        return tensors.apply(self.run, functions.NATIVE + name, *arguments, **keywords)

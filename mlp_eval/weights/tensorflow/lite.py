"""Reads a TensorFlow Lite file whose weights are floats."""

import math
from collections import Counter
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.files.faults import extra
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.tensorflow.lite_operations import OPERATORS, translated
from mlp_eval.weights.tensorflow.network import chosen_outputs, model_of
from mlp_eval.weights.tensorflow.nodes import Input, Node, Program, title
from mlp_eval.weights.tensors import refuse

TYPES = (
    "float32",
    "float16",
    "int32",
    "uint8",
    "int64",
    "string",
    "bool",
    "int16",
    "complex64",
    "int8",
    "float64",
)
READ_TYPES = ("float32", "float16", "float64", "int32", "int64", "bool", "uint8")
NO_TENSOR = -1  # in place of an optional input
LATER_FIELDS = 8  # how many are looked for past those of a table that are understood
QUANTISED = "is quantised (convert the model without `optimizations`, or to float16)"


def read(content: bytes, choices: Choices) -> Model:
    with extra("tflite", "Reading a TensorFlow Lite file"):
        import tflite
    file = _File(tflite, content)
    program = file.program()
    model = model_of(program, choices.part)
    for entry in _each(file.root, "Metadata"):
        if entry.Name() == b"TFLITE_METADATA":
            from mlp_eval.weights.tensorflow.lite_metadata import with_metadata

            chosen = chosen_outputs(program.outputs, choices.part).values()
            places = [
                at for at, place in enumerate(_each(file.graph, "Outputs")) if file.names[place] in chosen
            ]
            model = with_metadata(model, bytes(file.buffer(entry.Buffer())), places, content)
    return model


def _each(table: Any, field: str) -> list[Any]:
    count = getattr(table, f"{field}Length")()
    limits.check(count, limits.TENSORS, "entries")
    return list(map(getattr(table, field), range(count)))


def _text(stored: bytes | None) -> str:
    return (stored or b"")[:200].decode(errors="replace")


class _File:
    def __init__(self, schema: Any, content: bytes) -> None:
        self.schema, self.content = schema, content
        self.root = schema.Model.GetRootAs(content)
        self.signatures = _each(self.root, "SignatureDefs")
        if len(self.signatures) > 1:
            keys = listing([_text(each.SignatureKey()) for each in self.signatures])
            refuse(f"A file with several signatures ({keys})", "holds more than one graph")
        if not self.root.SubgraphsLength():
            raise FileError("it holds no graph.")
        self.graph = self.root.Subgraphs(0)
        self.tensors = _each(self.graph, "Tensors")
        # Names may be absent or repeated.
        names = [_text(tensor.Name()) for tensor in self.tensors]
        counts = Counter(names)
        self.names = [name if name and counts[name] == 1 else f"{name}#{at}" for at, name in enumerate(names)]

    def program(self) -> Program:
        codes = _each(self.root, "OperatorCodes")
        nodes, links = [], 0
        for operator in _each(self.graph, "Operators"):
            links += operator.InputsLength() + operator.OutputsLength()
            limits.check(links, limits.TENSORS, "entries")
            nodes += self._nodes(operator, codes[operator.OpcodeIndex()])
        stored = {name: self._values(name, each) for name, each in zip(self.names, self.tensors, strict=True)}
        constants = {name: values for name, values in stored.items() if values is not None}
        limits.check(sum(values.size for values in constants.values()), limits.PARAMETERS, "parameters")
        inputs = {
            self.names[place]: self._input(self.tensors[place]) for place in _each(self.graph, "Inputs")
        }
        # A signature has the names that the author gave.
        labels = {
            each.TensorIndex(): _text(each.Name())
            for signature in self.signatures
            for each in _each(signature, "Outputs")
        }
        outputs = {
            labels.get(place, self.names[place]): self.names[place] for place in _each(self.graph, "Outputs")
        }
        return Program(nodes, constants, inputs, outputs)

    def buffer(self, place: int) -> memoryview:
        """It lies inside the flatbuffer, or behind it."""
        if place >= self.root.BuffersLength():
            raise FileError("it refers to a buffer that it does not have.")
        buffer = self.root.Buffers(place)
        if buffer.DataLength():
            return memoryview(buffer.DataAsNumpy())
        start = buffer.Offset() if hasattr(buffer, "Offset") else 0
        return memoryview(self.content)[start : start + buffer.Size() if start > 1 else 0]

    def _nodes(self, operator: Any, code: Any) -> list[Node]:
        number = code.BuiltinCode()
        kind = self.schema.BUILTIN_OPCODE2NAME.get(number, f"operator number {number}")
        inputs, outputs = (_each(operator, field) for field in ("Inputs", "Outputs"))
        while inputs and inputs[-1] == NO_TENSOR:
            inputs.pop()
        if not outputs or not all(0 <= place < len(self.names) for place in inputs + outputs):
            refuse(title(kind, ""), "lacks a tensor or is not part of a plain MLP")
        read, made = (tuple(self.names[place] for place in places) for places in (inputs, outputs))
        node = Node(kind, title(_text(code.CustomCode()) or kind, made[0]), read, made)
        if kind == "CUSTOM":
            refuse(node.title, "is a custom or Flex operation, whose code is not in the file")
        if kind in ("QUANTIZE", "FAKE_QUANT"):
            refuse("The model", QUANTISED)
        if kind not in OPERATORS:
            return [node]
        return translated(
            node._replace(settings=self._settings(node, operator)), _type(self.tensors[outputs[0]])
        )

    def _settings(self, node: Node, operator: Any) -> dict[str, Any]:
        _, name, fields = OPERATORS[node.op]
        table = operator.BuiltinOptions()
        if (
            not name
            or not table
            or operator.BuiltinOptionsType() != getattr(self.schema.BuiltinOptions, name)
        ):
            return {}
        if any(table.Offset(4 + 2 * (len(fields) + later)) for later in range(LATER_FIELDS)):
            refuse(node.title, "has an option that is not understood")
        options = getattr(self.schema, name)()
        options.Init(table.Bytes, table.Pos)
        settings = {setting: getattr(options, field)() for field, setting in fields.items() if setting}
        # The schema gives 0 for a list that is absent.
        lists = {setting for field, setting in fields.items() if field.endswith("AsNumpy")}
        return settings | {key: np.asarray(settings[key]).tolist() or [] for key in lists}

    def _values(self, name: str, tensor: Any) -> Array | None:
        """What a tensor stores, if anything. Every tensor must be of a plain type."""
        what, kind, scaling = f"The tensor {name[-60:]}", _type(tensor), tensor.Quantization()
        if kind == "int8" or (scaling and scaling.ScaleLength() and not kind.startswith("float")):
            refuse(what, QUANTISED)
        if tensor.Sparsity():
            refuse(what, "is stored as a sparse tensor")
        shape, stored = _shape(tensor, "Shape"), self.buffer(tensor.Buffer())
        if not stored and 0 not in shape:
            return None
        if kind not in READ_TYPES:
            refuse(what, f"holds {kind} values")
        dtype = np.dtype(kind).newbyteorder("<")
        if math.prod(shape) * dtype.itemsize != len(stored) or min(shape, default=0) < 0:
            raise FileError(f"{what} has {len(stored)} bytes, which do not fit its shape {shape}.")
        return np.frombuffer(stored, dtype).reshape(shape)

    def _input(self, tensor: Any) -> Input:
        if (kind := _type(tensor)) not in READ_TYPES:
            refuse(f"The input {_text(tensor.Name())}", f"takes {kind} values")
        shape = _shape(tensor, "ShapeSignature") or _shape(tensor, "Shape")
        # A reshape may fix the batch at one row, whatever the input allows.
        results = [self.tensors[place] for place in _each(self.graph, "Outputs")]
        if shape[:1] == (-1,) and not any(-1 in _shape(each, "ShapeSignature") for each in results):
            shape = (1, *shape[1:])
        return Input(shape, is_whole=not kind.startswith("float"))


def _type(tensor: Any) -> str:
    return TYPES[number] if 0 <= (number := tensor.Type()) < len(TYPES) else f"type {number}"


def _shape(tensor: Any, field: str) -> tuple[int, ...]:
    limits.check(getattr(tensor, f"{field}Length")(), limits.NESTING, "axes")
    return tuple(_each(tensor, field))

"""Follows the graph of a program that torch.export made."""

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from mlp_eval.errors import listing
from mlp_eval.files import limits
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.pytorch import aten, programs
from mlp_eval.weights.pytorch.outputs import chosen_model
from mlp_eval.weights.pytorch.programs import TYPES, choice
from mlp_eval.weights.pytorch.tracing import MIXES_ROWS, Axes, Trace, Traced, known
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown
from mlp_eval.weights.tensors import refuse

if TYPE_CHECKING:
    from zipfile import ZipFile

ATEN = "torch.ops.aten."
WITHOUT_GRADIENTS = "torch.ops.higher_order.wrap_with_set_grad_enabled"
RESHAPES = ("view", "_unsafe_view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze")
CHECKS = ("_assert", "sym_constrain_range")  # they only raise
SAVED = ("parameter", "buffer", "tensor_constant")
NAMED = ("as_tensor", "as_name")
UNIONS = ("as_sym_int", "as_sym_float", "as_sym_bool", "as_optional_tensor")


def read(archive: "ZipFile", choices: Choices) -> Model:
    module, tensors = programs.read(archive)
    graph, signature = module["graph"], module["signature"]
    values, fed = _inputs(signature["input_specs"], tensors)
    run = Run(graph["tensor_values"][fed])
    results = run.results(graph, values | {fed: run.input})
    kinds = [choice(spec)[0] for spec in signature["output_specs"]]
    outputs = [
        result if isinstance(result, (Traced, Unknown)) else Unknown("is no row of numbers", "An output")
        for result, kind in zip(results, kinds, strict=True)
        if kind == "user_output"
    ]
    try:
        keys = _output_keys(module, len(outputs))
        model = chosen_model(run.trace, dict(zip(keys, outputs, strict=True)), choices.part)
        if run.unseen_change is not None:
            raise Unfollowed(run.unseen_change)
    except Unfollowed as fault:
        advice = " (export the model after eval())" * ("training" in fault.unknown.why)
        refuse(fault.unknown.place or "The program", fault.unknown.why + advice)
    if "buffer_mutation" in kinds or "parameter_mutation" in kinds:
        refuse("The program", "changes its own tensors with each call")
    return model._replace(input_shape=run.input.row if len(run.input.row) > 1 else None)


def _inputs(specs: list[Any], tensors: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The saved tensors by their names in the graph, and the name of the one that is fed."""
    values, fed = {}, []
    for kind, spec in map(choice, specs):
        if kind in SAVED:
            name = spec[f"{kind}_name"]
            if not isinstance(tensors[name], np.ndarray):
                refuse(name, "is not a plain tensor (quantised weights are not)")
            values[spec["arg"]["name"]] = tensors[name]
        elif kind == "user_input" and "as_tensor" in spec["arg"]:
            fed.append(spec["arg"]["as_tensor"]["name"])
    if len(fed) != 1:
        refuse("The program", f"takes {len(fed)} tensors ({listing(fed) or 'none'}) in place of one")
    return values, fed[0]


def _output_keys(module: dict[str, Any], count: int) -> list[str]:
    """Those of the dict that forward() returns, or else positions."""
    tree = json.loads(module["module_call_graph"][0]["signature"]["out_spec"])[1]
    if tree["type"] in ("builtins.dict", "collections.OrderedDict"):
        keys = json.loads(tree["context"]) if isinstance(tree["context"], str) else tree["context"]
        if all(child["type"] is None for child in tree["children_spec"]):
            return [str(key) for key in keys]
    return [str(at) for at in range(count)]


def _sizes(meta: dict[str, Any]) -> list[Any]:
    """A size that may vary is the text of its formula."""
    return [size if kind == "as_int" else size["expr_str"] for kind, size in map(choice, meta["sizes"])]


class Run:
    """One pass over the nodes. The program records each tensor's shape, so every result is checked."""

    def __init__(self, input_meta: dict[str, Any]) -> None:
        sizes = _sizes(input_meta)
        self.batch: int | str = sizes[0] if len(sizes) > 1 else 1
        row = sizes[1:] or sizes
        if not all(isinstance(size, int) and size > 0 for size in row):
            refuse("The program's input", "has rows of no fixed size")
        self.trace = Trace()
        self.input = self.trace.input(tuple(row), Axes.SURE)
        self.unseen_change: Unknown | None = None  # the first that was made in place and not followed
        self._nodes = 0

    def results(self, graph: dict[str, Any], values: dict[str, Any]) -> list[Any]:
        self._nodes += len(graph["nodes"])
        limits.check(self._nodes, limits.TENSORS, "entries")
        for node in graph["nodes"]:
            names = [name for output in node["outputs"] for name in _names(output)]
            operation = node["target"].removeprefix(ATEN).partition(".")[0]
            if operation.startswith(CHECKS):
                continue
            self.trace.name = str(names[0] if names else operation)[:60]
            place = f"The node {self.trace.name} ({node['target'].removeprefix('torch.ops.')[:60]})"
            try:
                metas = [graph["tensor_values"].get(name) for name in names]
                results = self._node(node, operation, values, graph["tensor_values"], metas)
                for result, meta in zip(results, metas, strict=False):
                    self._check(operation, result, meta)
            except Unfollowed as fault:
                unknown = fault.unknown if fault.unknown.place else Unknown(fault.unknown.why, place)
                results = [unknown] * len(names)
                is_pure = node["target"].startswith((ATEN, "_operator.")) and not operation.endswith("_")
                if self.unseen_change is None and (not is_pure or node["target"].endswith("out")):
                    self.unseen_change = unknown
            values |= dict.fromkeys(names, Unknown("has a further result that is not supported", place))
            values |= zip(names, results, strict=False)
        return [_argument(output, values) for output in graph["outputs"]]

    def _node(
        self, node: dict[str, Any], operation: str, values: dict[str, Any], shapes: Any, metas: list[Any]
    ) -> list[Any]:
        arguments = [_argument(each["arg"], values) for each in node["inputs"]]
        if node["target"] == WITHOUT_GRADIENTS:
            inner = arguments[1]["graph"]
            names = [name for each in inner["inputs"] for name in _names(each)]
            return self.results(inner, dict(zip(names, arguments[2:], strict=True)))
        if not node["target"].startswith(ATEN) or not arguments:
            raise Unfollowed("is not part of a plain MLP")
        first = arguments[0] if operation == "where" else known(arguments[0])
        if operation in RESHAPES and node["target"] != f"{ATEN}view.dtype":
            return [self._reshaped(first, _sizes(metas[0]))]
        options = {each["name"]: value for each, value in zip(node["inputs"][1:], arguments[1:], strict=True)}
        if isinstance(options.get("dim"), (int, list)) and options["dim"] in (0, [0]):
            source = shapes.get(next(iter(_names(node["inputs"][0]["arg"])), None))
            if source and self._is_one_sample(_sizes(source)) and operation != "stack":
                options["dim"] = -1
        result = aten.call(operation, first, options)
        return list(result) if isinstance(result, tuple) else [result]

    def _is_one_sample(self, sizes: list[Any]) -> bool:
        """Whether a tensor is the only row, with no axis for the batch."""
        return bool(self.batch == 1 and len(sizes) == 1 and sizes != [1])

    def _row(self, sizes: list[Any]) -> tuple[Any, ...]:
        if self._is_one_sample(sizes):
            return tuple(sizes)
        if (sizes or [1])[0] != self.batch or not all(isinstance(size, int) for size in sizes[1:]):
            raise Unfollowed(MIXES_ROWS)
        return tuple(sizes[1:])

    def _reshaped(self, x: Any, sizes: list[Any]) -> Any:
        if isinstance(x, np.ndarray):
            return aten.call("view", x, {"size": sizes})
        if not isinstance(x, Traced) or math.prod(self._row(sizes)) != x.width:
            raise Unfollowed(MIXES_ROWS)
        return x.viewed(self._row(sizes))

    def _check(self, operation: str, result: Any, meta: Any) -> None:
        if not isinstance(result, Traced):
            return
        row = self._row(_sizes(meta))
        if row != result.row and not (result.width == 1 == math.prod(row) and self.batch == 1):
            raise Unfollowed(MIXES_ROWS)
        if operation not in RESHAPES and "float" not in TYPES.get(meta["dtype"], [""])[0]:
            raise Unfollowed("computes in whole numbers, which round or wrap around")


def _names(argument: dict[str, Any]) -> list[str]:
    """Those of the values that an argument stands for."""
    kind, value = choice(argument)
    if kind == "as_tensors":
        return [each["name"] for each in value]
    if kind in UNIONS:
        return _names(value)
    return [value["name"] if isinstance(value, dict) else value] if kind in NAMED else [""]


def _argument(argument: dict[str, Any], values: dict[str, Any]) -> Any:
    kind, value = choice(argument)
    if kind in NAMED:
        return values[_names(argument)[0]]
    if kind in UNIONS:
        return _argument(value, values)
    if kind.removesuffix("s") in UNIONS:
        return [_argument(each, values) for each in value]
    match kind:
        case "as_tensors":
            return [values[name] for name in _names(argument)]
        case "as_float":
            return float(value)  # infinity is written as text
        case "as_scalar_type":
            return f"torch.{TYPES.get(value, [value])[0]}"
        case "as_none" | "as_device" | "as_layout" | "as_memory_format":
            return None
    return value

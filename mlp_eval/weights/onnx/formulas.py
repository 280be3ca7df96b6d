"""Transforms that skl2onnx spells out in many operations, which fork from one value and join again.

Their constants suggest what they are, and running them on a range of values confirms it.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph import transforms
from mlp_eval.weights.onnx import numerics
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.file import DOUBLE, FLOAT, INT64
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.tensors import refuse

LONGEST_FORMULA = 500  # in operations; a search among 1,000 quantiles takes about 200
MOST_TABLES = 4  # the quantiles and their ranks, in both directions
PROBE_ROWS = 64
FUNCTIONS = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Neg", "Log", "Identity"),
    *("Where", "Not", "Or", "IsNaN", "Equal", "Less", "LessOrEqual", "GreaterOrEqual"),
}
CANDIDATES: dict[str, Callable[..., Array]] = {
    "yeo-johnson": transforms.yeo_johnson,
    "box-cox": transforms.box_cox,
    "quantile": transforms.quantile,
}


class Formula(NamedTuple):
    source: str
    nodes: list[Node]  # the last gives the result


class Transform(NamedTuple):
    operation: str
    parameters: dict[str, Any]
    is_flat: bool = False  # its result has all rows in one


def with_formulas(nodes: Sequence[Node], result: str, flowing: Container[str]) -> list[Node | Formula]:
    """The operations that lead to the result. Those that fork and join again are gathered as one."""
    places = {name: at for at, node in enumerate(nodes) for name in node.outputs}
    needed = {result}
    parts: list[Node | Formula] = []
    for node in reversed(nodes):
        if needed.isdisjoint(node.outputs):
            continue
        sources = [name for name in node.operands if name in flowing]
        if node.op == "Concat" or len(sources) == 1:
            parts.append(node)
            needed.update(sources)
            continue
        pending, gathered = set(sources), [node]
        while len(pending) > 1:
            latest = max(places.get(name, -1) for name in pending)
            if latest < 0 or len(gathered) > LONGEST_FORMULA:
                refuse(node.title, "joins two branches")
            gathered.append(nodes[latest])
            pending.difference_update(nodes[latest].outputs)
            pending.update(name for name in nodes[latest].operands if name in flowing)
        parts.append(Formula(min(pending), gathered[::-1]))
        needed.update(pending)
    return parts[::-1]


def recognised(formula: Formula, width: int, constants: Constants) -> Transform:
    tables = _stored(formula, "Gather", 0, constants)
    if len(tables) > MOST_TABLES or any(table.size % width for table in tables):
        _refuse(formula)
    tables = [table.reshape(width, -1) for table in tables]
    probe = _probe(tables, width)
    with np.errstate(all="ignore"):
        found = _run(formula, probe, constants)
        if found.shape not in (probe.shape, (1, probe.size)):
            _refuse(formula)
        for candidate in _candidates(_stored(formula, "Pow", 1, constants), tables, width):
            expected = CANDIDATES[candidate.operation](probe, **candidate.parameters)
            is_close = np.isclose(found.reshape(probe.shape), expected, rtol=1e-5, atol=1e-6)
            # Box-Cox is defined above zero alone, and stops a run on any other value.
            if (is_close | ((candidate.operation == "box-cox") & (probe <= 0))).all():
                return candidate._replace(is_flat=found.shape != probe.shape)
    _refuse(formula)


def _stored(formula: Formula, op: str, position: int, constants: Constants) -> list[Array]:
    names = dict.fromkeys(node.inputs[position] for node in formula.nodes if node.op == op)
    flowing = {formula.source, *(node.outputs[0] for node in formula.nodes)}
    return [constants[name].astype(float).ravel() for name in names if name not in flowing]


def _probe(tables: list[Array], width: int) -> Array:
    """Values of both signs, and some of each table's own, with some that lie between them."""
    rows = [np.tile(np.sinh(np.linspace(-4, 4, PROBE_ROWS // 4))[:, None], width)]
    for table in tables:
        knots = table[:, np.linspace(0, table.shape[1] - 1, PROBE_ROWS // 10).astype(int)].T
        rows += [knots, knots[:-1] + 0.4 * np.diff(knots, axis=0)]
    return np.concatenate(rows)


def _candidates(exponents: list[Array], tables: list[Array], width: int) -> Iterator[Transform]:
    for operation, lambdas in product(("yeo-johnson", "box-cox"), exponents[:2]):
        if lambdas.size in (1, width):
            yield Transform(operation, {"lambdas": lambdas})
    for quantiles, ranks in product(tables, repeat=2):
        if ranks[0, 0] == 0 and ranks[0, -1] == 1:
            count = 1 + np.count_nonzero(ranks[0])  # each table is padded with its first value
            yield Transform("quantile", {"quantiles": quantiles[:, -count:], "is_normal": False})


def _run(formula: Formula, probe: Array, constants: Constants) -> Array:
    values = {formula.source: probe}
    for node in formula.nodes:
        operands = [values[name] if name in values else constants[name] for name in node.inputs]
        first, settings = operands[0], node.attributes
        match node.op:
            case "Cast" if settings["to"] in (FLOAT, DOUBLE, INT64):
                result = first.astype(np.int64 if settings["to"] == INT64 else float)
            case "Flatten":
                result = first.reshape(math.prod(first.shape[: settings.get("axis", 1)]), -1)
            case "Gather" if first.ndim == 1 and node.inputs[0] not in values:
                result = first[operands[1]].astype(float)
            case "Imputer" if len(settings.get("imputed_value_floats", ())) == 1:
                is_gap = np.isclose(first, settings.get("replaced_value_float", 0), 0, 0, equal_nan=True)
                result = np.where(is_gap, settings["imputed_value_floats"][0], first)
            case op if op in FUNCTIONS and np.broadcast(*operands).size == probe.size:
                result = numerics.apply(op, operands)
            case _:
                _refuse(formula)
        values[node.outputs[0]] = result
    return values[formula.nodes[-1].outputs[0]]


def _refuse(formula: Formula) -> NoReturn:
    refuse(formula.nodes[-1].title, "joins two branches that spell out none of the supported transforms")

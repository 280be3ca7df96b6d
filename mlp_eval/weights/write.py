"""Writes a model in the JSON that `native` reads: in format 1 if that can hold it, else in format 2."""

import json
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, MissingFacts
from mlp_eval.files.outputs import open_output
from mlp_eval.graph.activations import IDENTITY
from mlp_eval.graph.folding import fold_layers
from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model, expect_models, unplaced_question
from mlp_eval.scaling import Scaling
from mlp_eval.weights.known import recognise
from mlp_eval.weights.native import CHAIN_FORMAT, FACTS_KEY, GRAPH_FORMAT, NAME_LISTS

if TYPE_CHECKING:
    from mlp_eval.graph.preprocessing import Preprocessing


def save_model(
    model: Model, path: str | os.PathLike[str], *, force: bool = False, plain: bool = False
) -> bool:
    """Writes the model as JSON, and returns False if the file held exactly that already."""
    expect_models(model)
    # Of the open facts, only the scaling can be stored as open.
    if not plain and (questions := model.answered("scale").questions):
        raise MissingFacts(model.source, questions)
    if model.unplaced and not plain:
        raise MissingFacts(model.source, [unplaced_question(model)])
    path = os.fspath(path)
    if os.path.isfile(path) and not force:
        with open(path, "rb") as file:
            if all(file.read(len(chunk)) == chunk for chunk in _chunks(model, plain)) and not file.read(1):
                return False
        raise FileError(f"{path} exists and differs. Use --force to replace it, or -o to write elsewhere.")
    with open_output(path) as output:
        output.writelines(_chunks(model, plain))
    return True


def lost_in_plain(model: Model) -> list[str]:
    """What the dense layers alone, with one activation between each two, cannot give back."""
    folded = fold_layers(model.graph)
    others = [step.name for step in folded.steps if step.operation != "dense" and not step.activation]
    if folded.is_chain:
        *hidden, last = folded.activations()
        others += [f"second {found[1]}" for found in hidden if len(found) > 1]
        others += [f"last {each}" for each in last]
    else:
        others.insert(0, "branches")
    others += [part.name for part in (model.preprocessing, *model.unplaced, *model.lone_encoders) if part]
    return list(dict.fromkeys(others)) + ["threshold"] * (model.threshold is not None)


def _chunks(model: Model, plain: bool) -> Iterator[bytes]:
    folded = fold_layers(model.graph)
    yield b"{\n"
    if plain or _is_known_as_it_stands(model, folded):
        yield from _layers(folded)
    elif _fits_chain_format(model, folded):
        yield _heading({**_chain_facts(folded), **_facts(model)})
        yield from _layers(folded)
    else:
        yield _heading({"format": GRAPH_FORMAT, **_facts(model), **_graph_facts(model)})
        yield from _preprocessing(model.preprocessing) if model.preprocessing else ()
        yield from _steps(model.graph)
    yield b"\n}\n"


def _fits_chain_format(model: Model, folded: Graph) -> bool:
    """Format 1 is a scaler, then dense layers with one activation each. It has no threshold and no task."""
    first, *rest = folded.steps
    follows_dense = (earlier.operation == "dense" for earlier in folded.steps)
    return (
        first.operation in ("scale", "dense")
        and folded.is_chain
        and all(
            step.operation == "dense" or (step.activation and is_after_dense)
            for step, is_after_dense in zip(rest, follows_dense, strict=False)
        )
        and model.threshold is None
        and model.task is None
        and not model.preprocessing
        and not _graph_facts(model)
    )


def _is_known_as_it_stands(model: Model, folded: Graph) -> bool:
    """Whether the table of known models gives back every fact of this one."""
    known = recognise(model)
    if not known or not model.scaling or not _fits_chain_format(model, folded):
        return False
    operations = [step.operation for step in folded.steps]
    return (
        operations == ["dense", known.activation] * (len(known.sizes) - 2) + ["dense"]
        and (model.output, model.scaling.name, model.prepare) == (known.output, known.scale, known.prepare)
        and not any(getattr(model, key) for key in NAME_LISTS)
    )


def _chain_facts(folded: Graph) -> dict[str, Any]:
    activations = [str(found[0] if found else IDENTITY) for found in folded.activations()]
    facts = {"format": CHAIN_FORMAT, "activations": activations}
    if (first := folded.steps[0]).operation == "scale":
        return {**facts, "scaler": _linear(Scaling(first.name, **first.parameters))}
    return facts


def _facts(model: Model) -> dict[str, Any]:
    fields = ("output", "task", "threshold", *NAME_LISTS, "input_shape", "prepare")
    open_scale, batchnorm = model.question("scale"), model.facts.get("batchnorm")
    facts = {
        **{key: getattr(model, key) for key in fields},
        "structure": "chain" if model.graph.is_chain and not model.is_chain_on_trust else None,
        "batchnorm": batchnorm and batchnorm.value,
        "scale": model.scaling and _linear(model.scaling),
        "scale_hint": open_scale and open_scale.hint,
    }
    return {key: value for key, value in facts.items() if value is not None}


def _linear(scaling: Scaling) -> dict[str, Any] | None:
    """A unit length has a key of its own, since older releases pass over unknown keys within a scaling."""
    fields = scaling._asdict()
    return None if fields.pop("unit_length") else fields


def _graph_facts(model: Model) -> dict[str, Any]:
    """Those that only format 2 holds."""
    fields = ("fill", "fill_by_column", "fill_values", "label_names", "has_target_units", "takes_raw_columns")
    facts = {
        **{key: getattr(model, key) for key in fields},
        "unit_length": model.scaling and model.scaling.unit_length,
        "lone_encoders": [each._asdict() for each in model.lone_encoders],
        "target_hint": not model.has_target_units and model.target_doubt and model.target_doubt.hint,
        "needs_header": bool(model.preprocessing) and model.needs_header,
        "input_width": model.graph.input_width != model.sizes[0] and model.graph.input_width,
    }
    return {key: value for key, value in facts.items() if value}


def _preprocessing(part: "Preprocessing") -> Iterator[bytes]:
    described = {
        "name": part.name,
        "input_width": part.graph.input_width,
        "categories": {
            at: {"names": each.names, "is_closed": each.is_closed} for at, each in part.categories.items()
        },
        "outputs": part.outputs,
        "carried": part.carried,
        "numeric": sorted(part.numeric),
        "keeps_columns": part.keeps_columns,
    }
    yield f'"preprocessing": {json.dumps(described).removesuffix("}")},\n'.encode()
    yield from _steps(part.graph)
    yield b"},\n"


def _heading(facts: dict[str, Any]) -> bytes:
    return f'"{FACTS_KEY}": {json.dumps(facts, default=np.ndarray.tolist)},\n'.encode()


def _layers(folded: Graph) -> Iterator[bytes]:
    for number, step in enumerate(folded.dense_steps, 1):
        yield (b"" if number == 1 else b",\n") + b'"w%d": ' % number
        yield from _values(step.parameters["weights"])
        yield b',\n"b%d": ' % number
        yield from _values(step.parameters["bias"])


def _steps(graph: Graph) -> Iterator[bytes]:
    numbers = {graph.input: 0, **{step.output: number for number, step in enumerate(graph.steps, 1)}}
    yield b'"steps": ['
    for index, step in enumerate(graph.steps):
        yield b",\n" if index else b"\n"
        yield f'{{"operation": "{step.operation}", "name": {json.dumps(step.name)}'.encode()
        if (inputs := [numbers[value] for value in step.inputs]) != [index]:
            yield f', "inputs": {inputs}'.encode()
        for key, values in step.parameters.items():
            yield f', "{key}": '.encode()
            yield from _values(np.asarray(values, int if key in OPERATIONS[step.operation].whole else float))
        yield b"}"
    yield b"\n]"


def _values(values: Array) -> Iterator[bytes]:
    """One row to a line. `repr` of a float64 gives any float32 or float64 back bit for bit."""
    if values.ndim < 2:
        text = json.dumps(values.tolist(), separators=(",", ":"))
        yield (text if np.isfinite(values).all() else re.sub("NaN|-?Infinity", _spelt, text)).encode()
        return
    for index, row in enumerate(values):
        yield b",\n" if index else b"[\n"
        yield from _values(row)
    yield b"\n]"


def _spelt(number: re.Match[str]) -> str:
    """JSON has no NaN or infinity."""
    return {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}[number[0]]

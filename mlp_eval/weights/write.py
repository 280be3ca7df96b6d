"""Writes a model in the JSON format that `native` reads."""

import json
import os
from collections.abc import Iterator
from typing import Any

from mlp_eval.activations import Array
from mlp_eval.errors import FileError
from mlp_eval.files.atomic import atomic_write
from mlp_eval.model import Model
from mlp_eval.weights.known import is_known_as_it_stands
from mlp_eval.weights.native import FACTS_KEY, FORMAT, NAME_LISTS


def _facts(model: Model) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "format": FORMAT,
        "activations": [str(layer.activation) for layer in model.layers],
    }
    if model.facts["output_activation"].origin != "default":
        facts["output"] = model.output
    if "batchnorm" in model.facts:
        facts["batchnorm"] = model.facts["batchnorm"].value
    for key, scaling in ("scale", model.scale), ("scaler", model.scaler):
        if scaling:
            facts[key] = {
                **scaling._asdict(),
                "shift": scaling.shift.tolist(),
                "divisor": scaling.divisor.tolist(),
            }
    optional = (*NAME_LISTS, "input_shape", "prepare", "scale_hint")
    return facts | {key: getattr(model, key) for key in optional if getattr(model, key)}


def _chunks(model: Model, plain: bool) -> Iterator[bytes]:
    """One row of weights to a line. `repr` of a float64 gives any float32 or float64 back bit for bit."""
    yield b"{\n"
    if not plain and not is_known_as_it_stands(model):
        yield f'"{FACTS_KEY}": {json.dumps(_facts(model))},\n'.encode()
    for number, (weights, bias, _) in enumerate(model.layers, 1):
        yield (b"" if number == 1 else b",\n") + b'"w%d": [' % number
        for index, row in enumerate(weights):
            yield (b",\n" if index else b"\n") + _row(row)
        yield b'\n],\n"b%d": ' % number + _row(bias)
    yield b"\n}\n"


def _row(values: Array) -> bytes:
    return json.dumps(values.tolist(), separators=(",", ":")).encode()


def save_model(
    model: Model, path: str | os.PathLike[str], *, force: bool = False, plain: bool = False
) -> bool:
    """Writes the model as JSON, and returns False if the file held exactly that already."""
    path = os.fspath(path)
    if os.path.isfile(path) and not force:
        with open(path, "rb") as file:
            if all(file.read(len(chunk)) == chunk for chunk in _chunks(model, plain)) and not file.read(1):
                return False
        raise FileError(f"{path} exists and differs. Use --force to replace it, or -o to write elsewhere.")
    with atomic_write(path) as output:
        output.writelines(_chunks(model, plain))
    return True

"""The text that Octave's `save` writes unless it is told otherwise."""

import re
from typing import Any

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.matlab.values import SAVE_AGAIN

NUMBERS = r"(global )?((float|bool|u?int\d+) )?(matrix|scalar)|bool"


def read(text: str) -> dict[str, Any]:
    """Matrices, numbers and texts are read."""
    blocks = re.split(r"(?m)^# name: ", text)[1:]
    limits.check(len(blocks), limits.TENSORS, "entries")
    variables: dict[str, Any] = {}
    for block in blocks:
        name, *lines = (line for line in map(str.strip, block.splitlines()) if line)
        header = dict(line[2:].split(": ", 1) for line in lines if re.match(r"# \w+: ", line))
        rows, kind = [line for line in lines if not line.startswith("#")], header["type"]
        if kind.endswith("string"):
            variables[name] = rows[0] if len(rows) == 1 else rows
        elif not re.fullmatch(NUMBERS, kind):
            raise FileError(f"{name} is a {kind} in Octave's text format, which is not read. {SAVE_AGAIN}")
        elif "ndims" in header:  # the shape, and then the values by column
            shape = tuple(map(int, rows[0].split()))
            variables[name] = _numbers(rows[1:]).reshape(shape, order="F")
        else:
            variables[name] = _numbers(rows).reshape(
                int(header.get("rows", 1)), int(header.get("columns", 1))
            )
    return variables


def _numbers(rows: list[str]) -> Any:
    return np.loadtxt([row.replace("NA", "NaN") for row in rows]) if rows else np.empty(0)

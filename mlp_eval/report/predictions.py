"""Predictions as CSV, JSON or text, a block at a time."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.binding.values import without_ones
from mlp_eval.files.outputs import open_report
from mlp_eval.jobs.prediction import ClassPredictions, Predictions, RegressionPredictions
from mlp_eval.report import outline
from mlp_eval.report.amounts import amount
from mlp_eval.report.spreadsheet import cell
from mlp_eval.report.text import printable
from mlp_eval.tasks.classes import names_of

TEXT_DIGITS = 7  # of an amount: all that float32 has
SHADES = np.array([2 * shade for shade in " .:-=+*#%@"])  # two characters make a square


def csv_header(block: Predictions) -> str:
    return ",".join(["source", *map(cell, _writer(block).titles())]) + "\n"


def csv_rows(block: Predictions) -> str:
    return "\n".join(map(",".join, zip(_source_cells(block), *_writer(block).cells(), strict=True))) + "\n"


def json_rows(block: Predictions) -> str:
    """Items of a list, one to a line, without the brackets."""
    rows = zip(map(json.dumps, block.sources), _writer(block).json_entries(), strict=True)
    return ",\n".join(f'{{"source": {source}, {entries}}}' for source, entries in rows)


def text_rows(block: Predictions) -> list[str]:
    rows = zip(map(printable, block.sources), _writer(block).answers(), strict=True)
    return [f"{source}  ->  {answer}\n" for source, answer in rows]


@contextmanager
def predictions_csv(path: str | os.PathLike[str]) -> Iterator[Callable[[Predictions], None]]:
    """Gives a function for `evaluate(on_predictions=...)`. The file appears only if all goes well."""
    with open_report(os.fspath(path)) as file:
        is_first = True

        def write(block: Predictions) -> None:
            nonlocal is_first
            text, is_first = csv_header(block) * is_first + csv_rows(block), False
            file.write(text.encode(errors="backslashreplace"))

        yield write


class _ClassWriter:
    def __init__(self, block: ClassPredictions) -> None:
        self.block = block

    def titles(self) -> list[str]:
        leading = ["prediction"] if self.block.labels is None else ["label", "prediction", "correct"]
        return leading + [f"p_{name}" for name in self.block.class_names]

    def cells(self) -> list[list[str]]:
        block = self.block
        columns = [_class_cells(block.predicted, block.class_names)]
        if block.labels is not None:
            right = (block.labels == block.predicted).reshape(len(block.rows), -1).all(axis=1)
            columns.insert(0, _class_cells(block.labels, block.class_names))
            columns.append(np.where(right, "true", "false").tolist())
        return [*columns, _probability_cells(block.probabilities)]

    def json_entries(self) -> list[str]:
        rows = zip(
            map(json.dumps, self.block.names), _probability_cells(self.block.probabilities), strict=True
        )
        return [f'"prediction": {name}, "probabilities": [{values}]' for name, values in rows]

    def answers(self) -> list[str]:
        """The prediction, and the three likeliest classes."""
        block = self.block
        names = list(map(printable, block.class_names))
        best = np.argsort(-block.probabilities, axis=1, kind="stable")[:, :3]
        values = np.take_along_axis(block.probabilities, best, axis=1)
        template = "%s  (" + ", ".join(["%s: %.4f"] * best.shape[1]) + ")"
        columns = [
            column
            for rank in range(best.shape[1])
            for column in (names_of(best[:, rank], names), values[:, rank].tolist())
        ]
        answers = map(outline.names, names_of(block.predicted, names))
        return [template % row for row in zip(answers, *columns, strict=True)]


class _AmountWriter:
    """CSV and JSON get every digit, so that the report's figures can be worked out again from them."""

    def __init__(self, block: RegressionPredictions) -> None:
        self.names, self.predicted = block.target_names, block.predicted
        self.parts = {"prediction": block.predicted}
        if block.labels is not None:
            with np.errstate(over="ignore"):
                self.parts = {"label": block.labels, **self.parts, "error": block.predicted - block.labels}

    def titles(self) -> list[str]:
        if len(self.names) == 1:
            return list(self.parts)
        return [f"{part}_{name}" for part in self.parts for name in self.names]

    def cells(self) -> list[list[str]]:
        return [list(map(repr, column)) for column in np.column_stack(list(self.parts.values())).T.tolist()]

    def json_entries(self) -> list[str]:
        return [f'"prediction": {amounts}' for amounts in self.predicted.tolist()]

    def answers(self) -> list[str]:
        if len(self.names) == 1:
            return [amount(value, TEXT_DIGITS) for value in self.predicted.tolist()]
        names = list(map(printable, self.names))
        return [
            ", ".join(f"{name}: {amount(value, TEXT_DIGITS)}" for name, value in zip(names, row, strict=True))
            for row in self.predicted.tolist()
        ]


def _writer(block: Predictions) -> _ClassWriter | _AmountWriter:
    if isinstance(block, ClassPredictions):
        return _ClassWriter(block)
    assert isinstance(block, RegressionPredictions)
    return _AmountWriter(block)


def _source_cells(block: Predictions) -> list[str]:
    if block.files:
        return list(map(cell, block.files))
    start, _, end = cell(f"{block.source}:").rpartition(":")
    return [f"{start}:{row}{end}" for row in block.rows]


def _class_cells(classes: Array, names: list[str]) -> list[str]:
    if classes.ndim == 1:
        return names_of(classes, list(map(cell, names)))
    return [cell("+".join(row)) for row in names_of(classes, names)]


def _probability_cells(probabilities: Array) -> list[str]:
    """Each row as `d.dddddddd,...`. Making the digits in NumPy is several times quicker than `format`."""
    rows, classes = probabilities.shape
    text = np.empty((rows, classes, 11), np.uint8)
    rest = np.rint(probabilities * 1e8).astype(np.uint32)
    for position in range(9, 1, -1):
        higher = rest // 10
        text[..., position] = rest - higher * 10 + ord("0")
        rest = higher
    text[..., 0], text[..., 1], text[..., 10] = rest + ord("0"), ord("."), ord(",")
    text[:, -1, 10] = ord("\n")
    return text.tobytes().decode().splitlines()


def as_pictures(features: Array, shape: tuple[int, ...]) -> Array:
    """Rows as 8-bit pictures of (height, width) or (height, width, 3)."""
    low, high = min(0.0, float(features.min())), float(features.max())
    values = np.clip((features - np.float32(low)) * (255 / (high - low or 1)) + 0.5, 0, 255).astype(np.uint8)
    shape = without_ones(shape)
    if len(shape) == 3 and shape[2] == 3:
        return values.reshape(-1, *shape)
    if len(shape) == 3 and shape[0] == 3:
        return values.reshape(-1, *shape).transpose(0, 2, 3, 1)
    return values.reshape(len(values), -1, shape[-1])


def drawing(picture: Array) -> str:
    grey = picture.mean(axis=2) if picture.ndim == 3 else picture
    lines = ["|" + "".join(row) + "|" for row in SHADES[(grey / 256 * len(SHADES)).astype(int)]]
    edge = "+" + "--" * grey.shape[1] + "+"
    return "\n".join([edge, *lines, edge]) + "\n"

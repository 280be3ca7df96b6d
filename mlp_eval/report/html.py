"""One self-contained page for a result or a comparison."""

import os
from typing import Any

import numpy as np

from mlp_eval import __version__
from mlp_eval.files.faults import extra
from mlp_eval.files.outputs import open_report
from mlp_eval.jobs.comparison import Comparison
from mlp_eval.metrics.samples import Samples
from mlp_eval.report import cards, charts, outline
from mlp_eval.tasks.exhibits import Boundary
from mlp_eval.tasks.result import Result
from mlp_eval.tasks.single_label import SingleLabelResult

with extra("report", "Writing an HTML report"):
    import jinja2
    import PIL  # noqa: F401

HEAT_MAP_CLASSES = 100
CURVE_CLASSES = 10
CELL_CHARACTERS = 600_000  # which keeps a page for MNIST under 1 MB
GALLERY_CHARACTERS = 200_000


def save_report(result: Result | Comparison, path: str | os.PathLike[str]) -> None:
    """A result shows its samples and curves if it comes from `evaluate(..., exhibits=True)`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.join(os.path.dirname(__file__), "templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(outline=outline, version=__version__, basename=os.path.basename)
    environment.filters["points"] = outline.points
    if isinstance(result, Comparison):
        page = environment.get_template("comparison.html").render(comparison=result)
    else:
        page = environment.get_template("result.html").render(_result_page(result))
    with open_report(os.fspath(path)) as file:
        file.write(page.encode(errors="backslashreplace"))


def _result_page(result: Result) -> dict[str, Any]:
    names, exhibits = [each.name for each in result.classes], result.exhibits
    page: dict[str, Any] = {
        "result": result,
        "names": names,
        "heat": None,
        "boundary": None,
        "calibration": [],
    }
    samples: dict[str, Any] = {"gallery": [], "cells": {}, "features": []}
    if isinstance(result, SingleLabelResult):
        page["calibration"] = result.calibration
        shown = charts.most_confused(result.confusion_matrix, HEAT_MAP_CLASSES)
        counts = result.confusion_matrix[np.ix_(shown, shown)]
        page["heat"] = {
            "classes": shown.tolist(),
            "counts": counts.tolist(),
            "levels": charts.heat_levels(counts).tolist(),
        }
    if exhibits:
        samples["features"] = cards.feature_titles(result.setup)
        if exhibits.mistakes:
            samples["gallery"] = cards.cards(exhibits.mistakes, result.setup, names, GALLERY_CHARACTERS)
        if exhibits.cells:
            kept = _on_the_map(exhibits.cells, page["heat"]["classes"])
            cells: dict[str, list[Any]] = {}
            for at, card in enumerate(cards.cards(kept, result.setup, names, CELL_CHARACTERS)):
                cells.setdefault(f"{kept.labels[at]},{kept.predicted[at]}", []).append(card)
            samples["cells"] = cells
        if exhibits.boundary:
            page["boundary"] = _boundary(exhibits.boundary)
    return page | {"samples": samples, "curves": _curves(result)}


def _on_the_map(samples: Samples, classes: list[int]) -> Samples:
    return samples.take(np.isin(samples.labels, classes) & np.isin(samples.predicted, classes))


def _curves(result: Result) -> list[dict[str, Any]]:
    """The positive class's, or those of the classes with the smallest areas."""
    curves = result.curves or []
    indices = [index for index, curve in enumerate(curves) if len(curve.precision_recall)]
    indices = [index for index in indices if index == 1] if result.binary else indices
    weakest = sorted(indices, key=lambda index: curves[index].roc_auc or 0)[:CURVE_CLASSES]
    return [
        {
            "name": result.classes[index].name,
            "curve": curves[index],
            "roc": charts.line(curves[index].roc),
            "precision_recall": charts.line(curves[index].precision_recall, stepped=True),
        }
        for index in sorted(weakest)
    ]


def _boundary(boundary: Boundary) -> dict[str, Any]:
    low, high, classes, points = boundary
    x, y = (100 * (points.features - low) / (high - low)).T
    columns = x.round(2), (100 - y).round(2), points.labels, points.labels == points.predicted
    return {
        "regions": charts.regions(classes),
        "points": list(zip(*(column.tolist() for column in columns), strict=True)),
        "ticks": [[f"{value:.3g}" for value in axis] for axis in np.linspace(low, high, 3).T],
    }

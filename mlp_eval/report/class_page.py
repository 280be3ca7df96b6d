"""What the HTML page of a classification shows."""

import math
from typing import Any

import numpy as np

from mlp_eval.metrics.samples import Samples
from mlp_eval.report import cards, charts, outline
from mlp_eval.tasks.classes import names_of
from mlp_eval.tasks.classification import ClassificationResult
from mlp_eval.tasks.exhibits import Boundary
from mlp_eval.tasks.single_label import SingleLabelResult

HEAT_MAP_CLASSES = 100
CURVE_CLASSES = 10
CELL_CHARACTERS = 600_000  # which keeps a page for MNIST under 1 MB


def contents(result: ClassificationResult) -> dict[str, Any]:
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
            samples["gallery"] = _cards(exhibits.mistakes, result, cards.GALLERY_CHARACTERS)
        if exhibits.cells:
            kept = _on_the_map(exhibits.cells, page["heat"]["classes"])
            cells: dict[str, list[Any]] = {}
            for at, card in enumerate(_cards(kept, result, CELL_CHARACTERS)):
                cells.setdefault(f"{kept.labels[at]},{kept.predicted[at]}", []).append(card)
            samples["cells"] = cells
        if exhibits.boundary:
            page["boundary"] = _boundary(exhibits.boundary)
    return page | {"samples": samples, "curves": _curves(result)}


def _cards(samples: Samples, result: ClassificationResult, most_characters: int) -> list[dict[str, Any]]:
    names = [each.name for each in result.classes]
    answers = (map(outline.names, names_of(column, names)) for column in (samples.labels, samples.predicted))
    confidences = (outline.percent(math.exp(value)) for value in samples.priority.tolist())
    return cards.cards(samples, result.setup, map(cards.Caption, *answers, confidences), most_characters)


def _on_the_map(samples: Samples, classes: list[int]) -> Samples:
    return samples.take(np.isin(samples.labels, classes) & np.isin(samples.predicted, classes))


def _curves(result: ClassificationResult) -> list[dict[str, Any]]:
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

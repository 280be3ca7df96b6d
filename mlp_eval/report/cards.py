"""Kept rows as the HTML report shows them: a picture, or the features' values."""

import base64
import io
import math
from typing import Any

from mlp_eval.arrays import Array
from mlp_eval.metrics.samples import Samples
from mlp_eval.report import outline
from mlp_eval.report.predictions import as_pictures
from mlp_eval.tasks.classes import names_of
from mlp_eval.tasks.result import Setup

PICTURE_SIDE = 64
VALUES_SHOWN = 12


def cards(samples: Samples, setup: Setup, names: list[str], most_characters: int) -> list[dict[str, Any]]:
    """As many of the samples, in their order, as fit in that much of the page."""
    shape = setup.image_shape
    pictures = as_pictures(samples.features, shape) if shape else None
    answers = zip(names_of(samples.labels, names), names_of(samples.predicted, names), strict=True)
    made = []
    for at, (label, prediction) in enumerate(answers):
        row = int(samples.rows[at])
        card: dict[str, Any] = {
            "source": setup.files[row] if setup.files else f"row {row}",
            "label": outline.names(label),
            "prediction": outline.names(prediction),
            "confidence": outline.percent(math.exp(samples.priority[at])),
        }
        if pictures is None:
            card["values"] = [f"{value:.6g}" for value in samples.features[at, :VALUES_SHOWN].tolist()]
        else:
            card["png"] = _png(pictures[at])
        most_characters -= len(str(card))
        if most_characters < 0:
            break
        made.append(card)
    return made


def feature_titles(setup: Setup) -> list[str]:
    return list(
        setup.feature_names or (f"feature {at}" for at in range(min(setup.input_width, VALUES_SHOWN)))
    )[:VALUES_SHOWN]


def _png(picture: Array) -> str:
    from PIL import Image

    image, file = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()

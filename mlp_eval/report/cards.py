"""Kept rows as the HTML report shows them: a picture, or the features' values."""

import base64
import io
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.categories import UNSEEN, Categories
from mlp_eval.metrics.samples import Samples
from mlp_eval.report.predictions import as_pictures
from mlp_eval.report.text import clipped
from mlp_eval.tasks.result import Setup

PICTURE_SIDE = 64
VALUES_SHOWN = 12
CATEGORY_CHARACTERS = 60
GALLERY_CHARACTERS = 200_000


class Caption(NamedTuple):
    label: str
    prediction: str
    remark: str


def cards(
    samples: Samples, setup: Setup, captions: Iterable[Caption], most_characters: int
) -> list[dict[str, Any]]:
    """As many of the samples, in their order, as fit in that much of the page."""
    shape = setup.image_shape
    pictures = as_pictures(samples.features, shape) if shape else None
    made = []
    for at, caption in enumerate(captions):
        row = int(samples.rows[at])
        card: dict[str, Any] = {
            "source": setup.files[row] if setup.files else f"row {row}",
            **caption._asdict(),
        }
        if pictures is None:
            values = enumerate(samples.features[at, :VALUES_SHOWN].tolist())
            card["values"] = [_cell(value, setup.categories.get(place)) for place, value in values]
        else:
            card["png"] = _png(pictures[at])
        most_characters -= len(str(card))
        if most_characters < 0:
            break
        made.append(card)
    return made


def _cell(value: float, categories: Categories | None) -> str:
    if categories and not categories.names:  # a column that the model takes in, and drops
        return "(not used)"
    if math.isnan(value):
        return "(gap)"
    if categories is None:
        return f"{value:.6g}"
    return "(unseen)" if value == UNSEEN else clipped(categories.names[int(value)], CATEGORY_CHARACTERS)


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

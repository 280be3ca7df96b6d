"""Brings pixels to the range, 0..255 or 0..1, that a scaling was made for, so that none is divided twice."""

from typing import NamedTuple

import numpy as np

from mlp_eval.binding import features, values
from mlp_eval.binding.selection import Selection
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import Question, UsageError
from mlp_eval.scaling import NONE, Scaling, scale_question

DIM = 32  # fractions that all stay below this are standardised values, not 8-bit pixels
STATE_THE_RANGE = "if they are pixels, state their range with --pixel-range; `none` takes them as they stand"


class Adapted(NamedTuple):
    scaling: Scaling
    pixel_range: int | None = None  # of the data, where the scaling now rests on it


def adapt(
    scaling: Scaling, stated: Scaling | None, data: OpenData, selection: Selection
) -> Adapted | Question:
    """For features that are known to be pixels. `scaling` is the stated one with the model's own."""
    if stated and not scaling.pixel_range:
        return Adapted(scaling)
    top = data.options.pixel_range or (255 if data.source.files else _range_in_values(data, selection))
    if stated and stated.is_plain_division and top != 1:
        _expect_no_deep_images(stated, data)
        return Adapted(scaling)  # a plain division suits any range
    if top is None:
        if scaling.by_column or not scaling.pixel_range or (stated and stated.name == NONE.name):
            return Adapted(scaling)
        head = features.first_rows(data, selection)
        seen = f"the values run from {float(head.min()):g} to {float(head.max()):g}"
        return scale_question(f"the model expects pixels, but {seen}: {STATE_THE_RANGE}")
    if not stated and not _suits(scaling, top, data, selection):
        return scale_question(f"that is, before the model's own {scaling.name}")
    # Statistics by column may as well be a table's, whose rows need not keep to any range.
    is_kept = scaling.by_column and (top == scaling.pixel_range or not _is_certain(top, data, selection))
    if is_kept or not scaling.pixel_range:
        return Adapted(scaling)
    if stated and top == 1 and not data.options.pixel_range:
        _expect_eight_bits(stated, data, selection)
    return Adapted(scaling.for_pixels_up_to(top), top)


def _range_in_values(data: OpenData, selection: Selection) -> int | None:
    """255 or 1, or None if they are in neither range."""
    rows = features.first_rows(data, selection)
    if rows.max() <= 1 and values.are_whole(rows):  # blank rows fit either range
        rows = features.finite_sample(data, selection)
    lowest, highest = rows.min(), rows.max()
    if lowest < 0 or highest > 255 or (values.UNIT_TOP < highest < DIM and not values.are_whole(rows)):
        return None
    return 1 if highest <= values.UNIT_TOP else 255


def _suits(own: Scaling, top: int, data: OpenData, selection: Selection) -> bool:
    """Whether a model's own scaler shows all that was done to pixels of this range."""
    if own.pixel_range is None:
        return top == 255 and bool(own.shift.min() >= 0)
    return own.pixel_range == 255 or _is_certain(top, data, selection)


def _is_certain(top: int, data: OpenData, selection: Selection) -> bool:
    """Whether the pixels fill their range, and are not in a narrower one such as 0..16."""
    if top == 1 or data.options.pixel_range or data.source.files:
        return True
    return bool((features.first_rows(data, selection) >= values.BRIGHT).mean() > 0.01)


def _expect_no_deep_images(stated: Scaling, data: OpenData) -> None:
    if data.source.files and stated.reach > 2 * 255 and not data.options.pixel_range:
        raise UsageError(
            f"Image files are read as 0..255, whatever their depth, so {stated.name} leaves them "
            "nearly black. Use --scale unit, or --pixel-range 255 if that is meant."
        )


def _expect_eight_bits(stated: Scaling, data: OpenData, selection: Selection) -> None:
    """Pixels in 0..1 are taken for 8-bit ones over 255, which 0..16 over 16 are not."""
    if stated.is_plain_division:
        shades = features.first_rows(data, selection) * 255.0
        if np.abs(shades - shades.round()).max() > 0.01:
            raise UsageError(
                f"The data are in 0..1 already, and {stated.name} would divide them again. Use --scale none."
            )


def doubt_about_table(stated: Scaling, data: OpenData, selection: Selection) -> Question | None:
    """LOW..HIGH is easily mistaken for the range of a MinMaxScaler."""
    if ".." not in stated.name or selection.is_image or data.options.pixel_range:
        return None
    head = features.first_rows(data, selection)
    if values.has_image_width(head.shape[1]) or values.are_whole(head) or head.max() <= 1:
        return None
    seen = f"{stated.name} is for pixels, and these look like a table, whose columns `minmax` scales"
    return scale_question(f"{seen}: {STATE_THE_RANGE}")


def doubt_about_range(
    scaling: Scaling, stated: Scaling | None, data: OpenData, selection: Selection
) -> Question | None:
    """Features that are not known to be pixels are never converted. But they may have been divided."""
    if not scaling.pixel_range or (stated and stated.name == NONE.name):
        return None
    head = features.first_rows(data, selection)
    is_division = stated and stated.is_plain_division and stated.reach > 1
    if is_division and 0 <= head.min() <= head.max() <= 1 and not values.are_whole(head):
        seen = f"the values are in 0..1 already, and {scaling.name} would divide them"
    elif (top := values.apparent_pixel_range(head)) and top != scaling.pixel_range:
        seen = f"the values look like pixels in 0..{top}, but {scaling.name} suits 0..{scaling.pixel_range}"
    elif not stated and scaling.pixel_range == 1 and head.mean() > scaling.reach:
        return scale_question(f"{scaling.name} was fitted on values near 0..1, and these are far larger")
    else:
        return None
    return scale_question(f"{seen}: {STATE_THE_RANGE}")

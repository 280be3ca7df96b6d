"""What the features' values show: whether they are usable, look scaled, or look like pixels."""

import math

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.errors import FileError

LEAST_PIXELS = 64  # fewer values than in 8 by 8 are no picture
UNIT_TOP = 1.5  # resampling may take pixels in 0..1 a little past 1, but no 8-bit image peaks here
BRIGHT = 128  # only 8-bit pixels reach this; scikit-learn's digits, for one, stop at 16
MANY_SHADES = 16  # flags and ratings have fewer values
SCALED_CENTRE, SCALED_SPREAD = (
    2,
    4,
)  # the furthest mean, and the widest standard deviation, of a scaled column


def without_ones(shape: tuple[int, ...] | None) -> tuple[int, ...]:
    return tuple(size for size in shape or () if size > 1)


def is_picture_shape(shape: tuple[int, ...]) -> bool:
    """Whether it is (height, width), or that with 3 channels first or last."""
    return len(shape) == 2 or (len(shape) == 3 and 3 in shape[::2])


def is_square(features: int) -> bool:
    """Whether a grey square image could have this many values."""
    return features >= LEAST_PIXELS and math.isqrt(features) ** 2 == features


def has_image_width(features: int) -> bool:
    return is_square(features) or (features % 3 == 0 and is_square(features // 3))


def apparent_pixel_range(values: Array) -> int | None:
    """255 or 1, if flat rows have an image's width and many 8-bit shades in that range."""
    if not has_image_width(values.shape[1]) or values.min() < 0 or values.max() > 255:
        return None
    top = 1 if values.max() <= 1 else 255
    shades = values * (255 / top)
    rounded = shades.round()
    is_eight_bit = np.abs(shades - rounded).max() < 0.05 and rounded.max() >= BRIGHT
    return (
        top
        if is_eight_bit and np.count_nonzero(np.bincount(rounded.astype(int).ravel())) > MANY_SHADES
        else None
    )


def are_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or not (values % 1).any()


def unscaled_column(values: Array) -> int | None:
    """The column that looks least like a scaled one, unless all look so."""
    with np.errstate(all="ignore"):
        centres, spreads = np.abs(values.mean(axis=0, dtype=float)), values.std(axis=0, dtype=float)
        excess = np.nan_to_num(np.maximum(centres / SCALED_CENTRE, spreads / SCALED_SPREAD), nan=np.inf)
    return int(excess.argmax()) if excess.max() > 1 else None


def expect_usable(features: Array, rows: Rows, top: int | None = None) -> None:
    """Refuses values that are not finite, or that contradict the range of pixels that was found."""
    kind = features.dtype.kind
    if (kind != "f" and not top) or (features.dtype == np.uint8 and top == 255):
        return
    if not top:
        if not np.isfinite(features).all():
            raise _not_finite(features, rows)
        return
    highest, lowest = features.max(axis=1), features.min()
    if not (np.isfinite(highest).all() and np.isfinite(lowest)):
        raise _not_finite(features, rows)
    outside = highest > (UNIT_TOP if top == 1 else 255)
    if lowest < 0:
        outside |= features.min(axis=1) < 0
    if top == 255 and kind == "f" and (dim := highest <= 1).any():
        outside[dim] |= (features[dim] % 1 != 0).any(axis=1)
    if outside.any():
        row = features[outside.argmax()]
        raise FileError(
            f"its first rows are pixels in 0..{top}, but row {rows[outside.argmax()]} runs from "
            f"{float(row.min()):g} to {float(row.max()):g}. All rows need one range: if they have, state it "
            "with --pixel-range."
        )


def _not_finite(features: Array, rows: Rows) -> FileError:
    row, column = np.argwhere(~np.isfinite(features))[0]
    return FileError(f"row {rows[row]}, feature {column} is {features[row, column]} (counting from 0).")

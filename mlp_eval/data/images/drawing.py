"""Makes a drawing look as MNIST's digits do."""

import math

import numpy as np
from PIL import Image

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError

BOX = 20 / 28  # MNIST fitted each digit to 20 by 20, and centred it by mass in 28 by 28
PAPER = 0.2  # of the strongest ink: anything fainter is noise or shadow
CONTRAST = 16  # shades: a sheet with no stronger mark is blank
WORKING_SIDE = 1500
SPECK = 0.02  # of all the ink: less than this, lying apart at an edge, is no part of the digit
FULL_HEIGHT = 0.7  # of the tallest mark: digits of one number differ by less
WIDEST = 2.5  # times its height: MNIST's flattest digits stay below this
STRAY = 0.25  # of the heaviest mark's ink: a 1 beside an 8 has more


def borders(pictures: Array) -> Array:
    """The outermost pixels of each of several pictures, a row for each."""
    edges = pictures[:, 0], pictures[:, -1], pictures[:, :, 0], pictures[:, :, -1]
    return np.concatenate(edges, axis=1).reshape(len(pictures), -1)


def _ink(pixels: Array) -> Array:
    """0 for paper to 1 for the strongest ink. The paper may be lit from one side, as in a photo."""
    rows, columns = np.indices(pixels.shape, np.float32)
    planes = np.stack([np.ones_like(rows), rows, columns])
    edge, shades = borders(planes).T, borders(pixels[None])[0]
    is_paper = np.abs(shades - np.median(shades)) < 80  # and not a stroke that runs off the edge
    is_paper |= not is_paper.any()
    marks = pixels - np.tensordot(np.linalg.lstsq(edge[is_paper], shades[is_paper], None)[0], planes, 1)
    # The ink is on whichever side of the paper's shade reaches further.
    reach = max(marks.max(), marks.min(), key=abs)
    if abs(reach) < CONTRAST:
        raise FileError("the image is blank.")
    ink: Array = np.where(marks / reach < PAPER, 0, marks / reach)
    return ink


def _within_margin(pixels: Array) -> Array | None:
    """What an even margin surrounds, if there is one."""
    edge = borders(pixels[None])[0]
    marked = np.abs(pixels - np.median(edge)) > 2 * CONTRAST
    if not marked.any() or borders(marked[None]).mean() > 0.05:
        return None
    rows, columns = (np.flatnonzero(marked.any(axis=axis)) for axis in (1, 0))
    return pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _unframed(pixels: Array) -> Array:
    """The sheet inside a frame, or the panel inside a figure's margin."""
    sheet = _within_margin(pixels)
    if sheet is None or min(sheet.shape) < 16:
        return pixels
    sheet = sheet[2:-2, 2:-2]  # its edge may be blurred
    if abs(np.median(borders(sheet[None])) - np.median(borders(pixels[None]))) < 2 * CONTRAST:
        return pixels
    drawn = _within_margin(sheet)
    # A boxy zero is a frame too, but around nothing.
    return _unframed(sheet) if drawn is not None and np.ptp(drawn) > 2 * CONTRAST else pixels


def as_mnist(image: Image.Image, width: int, height: int) -> Image.Image:
    image = image.reduce(math.ceil(max(image.size) / WORKING_SIDE))
    ink = _ink(_unframed(np.asarray(image, np.float32)))
    _expect_one_digit(ink)
    image = Image.fromarray(ink.astype(np.float32))
    (left, right), (top, bottom) = _extent(ink.sum(axis=0)), _extent(ink.sum(axis=1))
    zoom = BOX * min(width / (right - left), height / (bottom - top))
    size = max(1, round((right - left) * zoom)), max(1, round((bottom - top) * zoom))
    digit = np.asarray(image.crop((left, top, right, bottom)).resize(size, Image.Resampling.LANCZOS))
    digit = np.clip(digit / digit.max(), 0, 1)  # a thin stroke fades as it shrinks
    row, column = (
        np.average(np.arange(len(mass)), weights=mass) for mass in (digit.sum(axis=1), digit.sum(axis=0))
    )
    canvas = Image.new("L", (width, height))
    corner = round(width / 2 - column), round(height / 2 - row)
    canvas.paste(Image.fromarray((digit * 255).round().astype(np.uint8)), corner)
    return canvas


def _expect_one_digit(ink: Array) -> None:
    """The strokes of one digit may have gaps, but do not stand side by side at nearly full height."""
    marks = [ink[:, run] for run in _runs(ink.sum(axis=0))]
    heaviest = max(mark.sum() for mark in marks)
    heights = [np.ptp(_extent(mark.sum(axis=1))) for mark in marks if mark.sum() > STRAY * heaviest]
    count = sum(height > FULL_HEIGHT * max(heights) for height in heights)
    left, right = _extent(ink.sum(axis=0))
    if count > 1 and right - left > FULL_HEIGHT * max(heights):
        raise FileError(f"it shows {count} marks side by side, not one digit. Crop it to one.")
    if right - left > WIDEST * np.ptp(_extent(ink.sum(axis=1))):
        raise FileError("its ink is too wide for one digit. Crop it to one.")


def _runs(mass: Array) -> list[Array]:
    """The stretches of ink along one axis, without specks."""
    inked = np.flatnonzero(mass)
    runs = np.split(inked, np.flatnonzero(np.diff(inked) > 1) + 1)
    return [run for run in runs if mass[run].sum() >= SPECK * mass.sum()] or runs


def _extent(mass: Array) -> tuple[int, int]:
    """Where the ink starts and ends along one axis."""
    runs = _runs(mass)
    return int(runs[0][0]), int(runs[-1][-1]) + 1

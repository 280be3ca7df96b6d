"""Makes a drawing look as MNIST's digits do."""

import numpy as np
from PIL import Image

from mlp_eval.activations import Array
from mlp_eval.errors import FileError

BOX = 20 / 28  # MNIST fitted each digit to 20 by 20, and centred it by mass in 28 by 28
PAPER = 0.2  # of the strongest ink: anything fainter is noise or shadow
SPECK = 0.02  # of all the ink: less than this, lying apart at an edge, is no part of the digit


def borders(pictures: Array) -> Array:
    """The outermost pixels of each of several pictures, a row for each."""
    edges = pictures[:, 0], pictures[:, -1], pictures[:, :, 0], pictures[:, :, -1]
    return np.concatenate(edges, axis=1).reshape(len(pictures), -1)


def as_mnist(image: Image.Image, width: int, height: int) -> Image.Image:
    pixels = np.asarray(image)
    paper = np.median(borders(pixels[None]))
    # The ink is on whichever side of the paper's shade reaches further.
    lightest, darkest = float(pixels.max()), float(pixels.min())
    shades = (np.arange(256) - paper) / (
        lightest - paper if lightest - paper > paper - darkest else darkest - paper
    )
    image = image.point(
        (255 * np.where(shades < PAPER, 0, np.minimum(shades, 1))).round().astype(int).tolist()
    )
    ink = np.asarray(image)
    if not ink.any():
        raise FileError("the image is blank.")
    (left, right), (top, bottom) = _extent(ink.sum(axis=0)), _extent(ink.sum(axis=1))
    zoom = BOX * min(width / (right - left), height / (bottom - top))
    size = max(1, round((right - left) * zoom)), max(1, round((bottom - top) * zoom))
    digit = np.asarray(
        image.crop((left, top, right, bottom)).convert("F").resize(size, Image.Resampling.LANCZOS)
    )
    digit = np.clip(digit / digit.max(), 0, 1)  # a thin stroke fades as it shrinks
    row, column = (
        np.average(np.arange(len(mass)), weights=mass) for mass in (digit.sum(axis=1), digit.sum(axis=0))
    )
    canvas = Image.new("L", (width, height))
    corner = round(width / 2 - column), round(height / 2 - row)
    canvas.paste(Image.fromarray((digit * 255).round().astype(np.uint8)), corner)
    return canvas


def _extent(mass: Array) -> tuple[int, int]:
    """Where the ink starts and ends along one axis, without specks."""
    inked = np.flatnonzero(mass)
    runs = np.split(inked, np.flatnonzero(np.diff(inked) > 1) + 1)
    kept = [run for run in runs if mass[run].sum() >= SPECK * mass.sum()] or runs
    return int(kept[0][0]), int(kept[-1][-1]) + 1

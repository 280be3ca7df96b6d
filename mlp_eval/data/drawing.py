"""Makes a drawing look as MNIST's digits do."""

import numpy as np
from PIL import Image

from mlp_eval.activations import Array
from mlp_eval.errors import FileError

BOX = 20 / 28  # MNIST fitted each digit to 20 by 20, and centred it by mass in 28 by 28
PAPER = 0.2  # of the strongest ink: anything fainter is noise or shadow
SPECK = 0.02  # of all the ink: less than this, lying apart at an edge, is no part of the digit


def _border(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def has_dark_border(pixels: Array) -> bool:
    border = _border(pixels)
    return bool(border.sum() < 128 * border.size)


def without_transparency(image: Image.Image, mode: str) -> Image.Image:
    """8-bit, on whichever of black and white sets off the ink."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, float))
        top = next((top for top in (1, 255) if values.max() <= top), 65535)
        image = Image.fromarray(np.clip(values * 255 / top + 0.5, 0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        opacity = np.asarray(image.getchannel("A"))
        if opacity.min() < 255:
            ink = np.asarray(image.convert("L"))[opacity > opacity.max() // 2]
            paper = "white" if ink.size and ink.mean() < 128 else "black"
            # An opaque sheet with clear corners is itself the paper.
            if ink.size > 0.75 * opacity.size:
                paper = "white" if paper == "black" else "black"
            image = Image.alpha_composite(Image.new("RGBA", image.size, paper), image)
    return image if image.mode == mode else image.convert(mode)


def as_mnist(image: Image.Image, width: int, height: int) -> Image.Image:
    pixels = np.asarray(image)
    paper = np.median(_border(pixels))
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

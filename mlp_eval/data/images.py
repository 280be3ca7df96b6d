"""Image files: one alone, or a folder with a sub-folder for each class."""

import math
import os
import warnings
from collections.abc import Generator

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.source import Block, DataOptions, Source, Wanted, is_square
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError
from mlp_eval.files import limits
from mlp_eval.files.faults import extra, reading
from mlp_eval.model import Fact

with extra("images", "reading images"):
    from PIL import Image, ImageOps, UnidentifiedImageError

    from mlp_eval.data.drawing import as_mnist, has_dark_border, without_transparency

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF")  # Pillow runs Ghostscript for some others
NOT_IMAGES = (".txt", ".md", ".csv", ".json", ".xml", ".db", ".ini")
BLOCK_FILES = 256


def folder_source(folder: str, wanted: Wanted, options: DataOptions) -> Source:
    splits = {name.lower().removesuffix("ing"): name for name in _entries(folder)}
    split = options.split or (options.usual_split if {"test", "train"} <= set(splits) else None)
    if split and split not in splits:
        raise UsageError(f"--split {split} is not a folder in {folder}.")
    folder = os.path.join(folder, splits[split]) if split else folder
    files, labels = [], []
    for name in _entries(folder):
        path = os.path.join(folder, name)
        if wanted.labelled and not os.path.isdir(path):
            raise FileError(f"{name} is in no class's folder. Images go in a sub-folder for each class.")
        inside = _files(path, 0)
        files += inside
        labels += [name] * len(inside)
    if not files:
        raise FileError("it holds neither idx files nor images.")
    for name in dict.fromkeys(labels) if wanted.labelled else ():
        if wanted.classes.index(name) < 0:  # told now, not after reading the images before it
            wanted.classes.encode(np.array([name], object), labels.index(name))
    source = image_source(files[: options.limit], labels if wanted.labelled else None, wanted, options)
    return source._replace(split=split)


def _entries(folder: str) -> list[str]:
    names = (name for name in os.listdir(folder) if not name.startswith((".", "__MACOSX")))
    return sorted(name for name in names if not name.lower().endswith(NOT_IMAGES))


def _files(path: str, depth: int) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    if depth and os.path.islink(path):
        raise FileError(f"{path} is a link to a folder inside a class, which could count images twice.")
    return [file for name in _entries(path) for file in _files(os.path.join(path, name), depth + 1)]


def image_source(files: list[str], labels: list[str] | None, wanted: Wanted, options: DataOptions) -> Source:
    shape = _shape(wanted, options)
    prepare = Fact(options.prepare, "option") if options.prepare else wanted.prepare

    def blocks() -> Generator[Block, None, None]:
        for start in range(0, len(files), BLOCK_FILES):
            paths = files[start : start + BLOCK_FILES]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about odd metadata, and sizes that are checked here
                pixels = np.array([_read(path, shape, prepare).ravel() for path in paths])
            yield Block(pixels, np.array(labels[start : start + len(paths)], object) if labels else None)

    facts = {"prepare": prepare} if prepare else {}
    return Source(blocks(), len(files), is_pixels=True, image_shape=shape, files=files, facts=facts)


def _shape(wanted: Wanted, options: DataOptions) -> tuple[int, ...]:
    """(height, width), or that with 3 channels first or last."""
    shape = tuple(size for size in options.image_shape or wanted.input_shape or () if size > 1)
    if math.prod(shape) == wanted.inputs and (len(shape) == 2 or (len(shape) == 3 and 3 in shape[::2])):
        return shape
    if options.image_shape:
        raise UsageError(f"--image-shape must be H,W or H,W,3 or 3,H,W, with {wanted.inputs} values in all.")
    if not is_square(wanted.inputs):
        about = f"how an image makes the model's {wanted.inputs} inputs"
        raise MissingFacts("", [Question("image-shape", about, "H,W (grey), H,W,3 or 3,H,W (RGB)")])
    return (math.isqrt(wanted.inputs),) * 2


def _read(path: str, shape: tuple[int, ...], prepare: Fact | None) -> Array:
    channels_first = len(shape) == 3 and shape[2] != 3
    height, width = shape[channels_first:][:2]
    with reading(path):
        image = _open(path, "L" if len(shape) == 2 else "RGB")
        pixels = np.asarray(image)
        if pixels.min() == pixels.max():
            raise FileError("the image is blank.")
        if image.size != (width, height) or not has_dark_border(pixels):
            if not prepare:
                about = f"how to prepare {path}, which is not {width}x{height} with a dark border"
                values = "digit (MNIST's recipe: light ink, fitted and centred) or resize (nothing else)"
                raise MissingFacts("", [Question("prepare", about, values)])
            if prepare.value == "digit":
                image = as_mnist(image.convert("L"), width, height).convert(image.mode)
            pixels = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
    return pixels.transpose(2, 0, 1) if channels_first else pixels


def _open(path: str, mode: str) -> Image.Image:
    if not os.path.isfile(path):
        raise FileError("it is not an ordinary file.")
    try:
        with Image.open(path, formats=FORMATS) as image:
            limits.check(image.width * image.height, limits.IMAGE_PIXELS, "pixels")
            image.load()
            if image.format == "JPEG" or "exif" in image.info:
                ImageOps.exif_transpose(image, in_place=True)
            return without_transparency(image, mode)
    except Image.DecompressionBombError:
        raise FileError(f"it is past the limit of {limits.IMAGE_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise FileError(f"it is not an image in one of the formats {', '.join(FORMATS)}.") from None

"""Decodes image files into a model's input."""

import struct
import zlib

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from mlp_eval.arrays import Array
from mlp_eval.data.images.drawing import as_mnist, borders
from mlp_eval.data.source import Pictures
from mlp_eval.errors import FileError, MissingFacts, Question
from mlp_eval.files import limits
from mlp_eval.files.content import open_stored
from mlp_eval.files.faults import reading

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF")  # Pillow runs Ghostscript for some others
PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
PNG_END = b"\0\0\0\0IEND\xaeB`\x82"


def read_pictures(paths: list[str], request: Pictures) -> Array:
    """A row for each file."""
    shape = request.shape
    channels_first = len(shape) == 3 and shape[2] != 3
    height, width = shape[channels_first:][:2]
    mode, size = "L" if len(shape) == 2 else "RGB", (width, height)
    content = b"".join(_bare_png(path, mode, size) or bytes(len(mode) * width * height) for path in paths)
    pictures = np.frombuffer(content, np.uint8).reshape(len(paths), height, width, len(mode)).copy()
    for at in np.flatnonzero(~_are_ready(pictures) | request.prepare_all):
        with reading(paths[at]):
            pictures[at] = _prepared(paths[at], mode, size, request).reshape(pictures.shape[1:])
    return (pictures.transpose(0, 3, 1, 2) if channels_first else pictures).reshape(len(paths), -1)


def _bare_png(path: str, mode: str, size: tuple[int, int]) -> bytes | None:
    """The pixels of a PNG that has the wanted size and mode, and no other chunk, as exported datasets do.

    For such small files `Image.open` costs several times as much as the decoding.
    """
    try:
        with open_stored(path, buffering=0) as file:
            content = file.read(1 << 16)
        header = PNG_START + struct.pack(">2I5B", *size, 8, 0 if mode == "L" else 2, 0, 0, 0)
        chunk = content[37:-16]
        ending = zlib.crc32(chunk).to_bytes(4, "big") + PNG_END
        if content.startswith(header) and chunk.startswith(b"IDAT") and content.endswith(ending):
            return Image.frombytes(mode, size, chunk[4:], "zip", mode).tobytes()
    except (OSError, ValueError):
        pass  # the full reader names the fault
    return None


def _are_ready(pictures: Array) -> Array:
    """Not blank, and with a dark border."""
    values = pictures.reshape(len(pictures), -1)
    ready: Array = (values.min(axis=1) < values.max(axis=1)) & (borders(pictures).mean(axis=1) < 128)
    return ready


def _prepared(path: str, mode: str, size: tuple[int, int], request: Pictures) -> Array:
    image = _open(path, mode)
    pixels = np.asarray(image)
    if image.size == size and _are_ready(pixels[None])[0] and not request.prepare_all:
        return pixels
    if pixels.min() == pixels.max():
        raise FileError("the image is blank.")
    if not request.prepare:
        about = f"how to prepare {path}, which is not {size[0]}x{size[1]} with a dark border"
        values = "digit (MNIST's recipe: light ink, fitted and centred) or resize (nothing else)"
        raise MissingFacts(path, [Question("prepare", about, values)])
    if request.prepare == "digit":
        image = as_mnist(image.convert("L"), *size).convert(mode)
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC))


def _open(path: str, mode: str) -> Image.Image:
    try:
        with open_stored(path) as file, Image.open(file, formats=FORMATS) as image:
            limits.check(image.width * image.height, limits.IMAGE_PIXELS, "pixels")
            image.load()
            if image.format == "JPEG" or "exif" in image.info:
                ImageOps.exif_transpose(image, in_place=True)
            return _without_transparency(image, mode)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise FileError(f"it is past the limit of {limits.IMAGE_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise FileError(f"it is not an image in one of the formats {', '.join(FORMATS)}.") from None


def _without_transparency(image: Image.Image, mode: str) -> Image.Image:
    """8-bit, on whichever of black and white sets off the ink."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, float))
        # Sixteen bits have a range, however dark the picture. TIFF's floats and 32-bit integers have none.
        has_sixteen_bits = image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF")
        top = 65535 if has_sixteen_bits else next((top for top in (1, 255) if values.max() <= top), 65535)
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

"""Image files: one alone, or a folder with a sub-folder for each class."""

import math
import os
from collections.abc import Generator

import numpy as np

from mlp_eval.data.source import Block, DataOptions, Source, Wanted, is_square
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError
from mlp_eval.files.faults import extra
from mlp_eval.model import Fact

with extra("images", "reading images"):
    from mlp_eval.data.pictures import read_pictures

NOT_IMAGES = (".txt", ".md", ".csv", ".json", ".xml", ".db", ".ini")
BLOCK_FILES = 256


def folder_source(folder: str, wanted: Wanted, options: DataOptions) -> Source:
    splits = {entry.name.lower().removesuffix("ing"): entry.path for entry in _entries(folder)}
    split = options.split or (options.usual_split if {"test", "train"} <= set(splits) else None)
    if split and split not in splits:
        raise UsageError(f"--split {split} is not a folder in {folder}.")
    folder = splits[split] if split else folder
    files, labels = [], []
    for entry in _entries(folder):
        if wanted.labelled and not entry.is_dir():
            raise FileError(
                f"{entry.name} is outside the folders, of which there must be one for each class."
            )
        inside = _files(entry, is_class=True)
        files += inside
        labels += [entry.name] * len(inside)
    if not files:
        raise FileError("it holds neither idx files nor images.")
    for name in dict.fromkeys(labels) if wanted.labelled else ():
        if wanted.classes.index(name) < 0:  # told now, not after reading the images before it
            if "train" in splits and not split:
                raise UsageError(f"{folder} holds splits, not classes. Name one of its folders as --data.")
            wanted.classes.encode(np.array([name], object), labels.index(name))
    source = image_source(files[: options.limit], labels if wanted.labelled else None, wanted, options)
    return source._replace(split=split)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = (each for each in entries if not each.name.startswith((".", "__MACOSX")))
        return sorted((each for each in visible if not each.name.lower().endswith(NOT_IMAGES)), key=os.fspath)


def _files(entry: os.DirEntry[str], is_class: bool) -> list[str]:
    if entry.is_file():
        return [entry.path]
    if not entry.is_dir() or (entry.is_symlink() and not is_class):
        raise FileError(f"{entry.path} is neither an ordinary file nor an ordinary folder.")
    return [file for inner in _entries(entry.path) for file in _files(inner, False)]


def image_source(files: list[str], labels: list[str] | None, wanted: Wanted, options: DataOptions) -> Source:
    shape = _shape(wanted, options)
    prepare = Fact(options.prepare, "option") if options.prepare else wanted.prepare

    def blocks() -> Generator[Block, None, None]:
        for start in range(0, len(files), BLOCK_FILES):
            paths = files[start : start + BLOCK_FILES]
            pixels = read_pictures(paths, shape, prepare.value if prepare else None)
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

"""A source whose rows are image files. A file's label is the name of the folder that it lies under."""

import os
from collections.abc import Sequence

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.options import DataOptions
from mlp_eval.data.parts import sample_spans, spans
from mlp_eval.data.source import Parts, Pictures, Request, Source
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.files.faults import extra

with extra("images", "reading images"):
    from mlp_eval.data.images.pictures import read_pictures

NOT_IMAGES = (".txt", ".md", ".csv", ".json", ".xml", ".db", ".ini", ".html")
SPLIT_FOLDERS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
BLOCK_FILES = 256
SAMPLE_FILES = 500  # decoding is slow, and the pass decodes these again


class ImageFiles(Source):
    files: list[str]

    def __init__(
        self, name: str, files: list[str], folders: list[str | None] | None = None, split: str | None = None
    ) -> None:
        self.name, self.files, self.split = name, files, split
        self.folders = folders or [None] * len(files)  # None for a file that is in no folder

    def count(self, requests: Sequence[Request]) -> int:
        return len(self.files)

    def value_bytes(self, request: Request) -> int:
        return 1

    def read(self, requests: Sequence[Request], rows: int) -> Parts:
        for span in spans(len(self.files), min(rows, BLOCK_FILES)):
            yield [self._read(request, span) for request in requests]

    def sample(self, requests: Sequence[Request], rows: int) -> list[Array]:
        chosen = [row for span in sample_spans(len(self.files), min(rows, SAMPLE_FILES)) for row in span]
        return [self._read(request, chosen) for request in requests]

    def _read(self, request: Request, rows: Sequence[int]) -> Array:
        if isinstance(request, Pictures):
            return read_pictures([self.files[row] for row in rows], request)
        return np.array([self.folders[row] for row in rows], object)


def open_folder(folder: str, options: DataOptions) -> ImageFiles:
    split, roots = _split_folders(folder, options)
    files: list[str] = []
    folders: list[str | None] = []
    for entry in (entry for root in roots for entry in _entries(root)):
        inside = _files(entry, is_class=True)
        files += inside
        folders += [entry.name if entry.is_dir() else None] * len(inside)
    if not files:
        raise FileError("it holds neither idx files nor images.")
    return ImageFiles(folder, files[: options.limit], folders[: options.limit], split)


def _split_folders(folder: str, options: DataOptions) -> tuple[str | None, list[str]]:
    """The split that is taken, if any, and the folders that hold its classes."""
    entries = _entries(folder)
    splits = {
        split: [entry.path for entry in entries if entry.name.lower() in names]
        for split, names in SPLIT_FOLDERS.items()
    }
    split = options.split or (options.usual_split if splits["train"] and splits["test"] else None)
    if split == "all":
        roots = [path for paths in splits.values() for path in paths]
        if len(roots) < min(2, len(entries)) or not roots:  # one among several is a class, such as `valid`
            return None, [folder]
        if strays := [entry.name for entry in entries if entry.path not in roots]:
            raise UsageError(f"--split all cannot place {listing(strays)}, beside the splits in {folder}.")
        return split, roots
    if split is None or (options.test_size and not any(splits.values())):
        return None, [folder]
    if len(splits[split]) != 1:
        cause = f"could be {listing(splits[split])}" if splits[split] else f"is not a folder in {folder}"
        raise UsageError(f"--split {split} {cause}.")
    return split, splits[split]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = (each for each in entries if not each.name.startswith((".", "__MACOSX")))
        kept = (each for each in visible if each.is_dir() or not each.name.lower().endswith(NOT_IMAGES))
        return sorted(kept, key=os.fspath)


def _files(entry: os.DirEntry[str], is_class: bool) -> list[str]:
    if entry.is_file():
        return [entry.path]
    if not entry.is_dir() or (entry.is_symlink() and not is_class):
        raise FileError(f"{entry.path} is neither an ordinary file nor an ordinary folder.")
    return [file for inner in _entries(entry.path) for file in _files(inner, False)]

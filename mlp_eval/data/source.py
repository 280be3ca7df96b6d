"""What a reader is asked for, and what it gives back."""

import math
from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple

from mlp_eval.activations import Array
from mlp_eval.data.labels import Classes
from mlp_eval.errors import FileError, listing
from mlp_eval.model import Fact

SAMPLE_ROWS = 1_000
BLOCK_BYTES = (2_000_000, 4_000_000)  # small blocks start sooner, and large ones cost less for each row
MOST_BLOCK_ROWS = 16_384


class DataOptions(NamedTuple):
    split: str | None = None
    labels: str | None = None
    label_column: Sequence[str] = ()
    ignore_column: Sequence[str] = ()
    label_offset: int = 0
    transpose_images: bool = False
    prepare: str | None = None
    image_shape: tuple[int, ...] | None = None
    limit: int | None = None
    usual_split: str = "test"  # taken where the data come in splits, and none is named


class Wanted(NamedTuple):
    """The model's side: it tells a label column from a feature, and gives images their size."""

    inputs: int
    classes: Classes
    labelled: bool
    batch_size: int = 1
    feature_names: tuple[str, ...] | None = None  # must all be in a header
    column_order: tuple[str, ...] | None = None  # followed only if the header has them all
    input_shape: tuple[int, ...] | None = None
    prepare: Fact | None = None

    def block_rows(self, value_bytes: int, total_rows: int) -> int:
        """How many rows to read at a time: whole batches, a few megabytes with their scores."""
        row_bytes = self.inputs * value_bytes + len(self.classes.names) * 4
        fewest, most = (size // row_bytes for size in BLOCK_BYTES)
        rows = min(max(fewest, total_rows // 16), most, MOST_BLOCK_ROWS)
        return max(1, rows // self.batch_size) * self.batch_size


class Block(NamedTuple):
    features: Array  # (rows, inputs)
    labels: Array | None


class Source(NamedTuple):
    blocks: Generator[Block, None, None]
    total_rows: int | None = None  # where it is known ahead
    split: str | None = None
    is_pixels: bool = False
    image_shape: tuple[int, ...] | None = None
    feature_names: tuple[str, ...] | None = None
    files: list[str] | None = None  # one for each row
    keys: list[str] | None = None  # the first cells of an index column
    facts: Mapping[str, Fact] = {}


def expect_features(count: int, wanted: Wanted, advice: str = "") -> None:
    if count != wanted.inputs:
        raise FileError(f"its rows have {count} features, but the model takes {wanted.inputs}.{advice}")


def find_column(header: Sequence[str], name: str) -> int | None:
    """By its exact name, or else in any letter case."""
    for form in str.strip, lambda text: text.strip().casefold():
        matches = [at for at, title in enumerate(header) if form(title) == form(name)]
        if len(matches) > 1:
            raise FileError(f"it has {len(matches)} columns named {name}.")
        if matches:
            return matches[0]
    return None


def columns_by_name(header: Sequence[str], wanted: Wanted) -> list[int] | None:
    """The model's features among the columns, if names tell."""
    names = wanted.feature_names or wanted.column_order
    if not names:
        return None
    unique = {title: at for at, title in enumerate(header)} if len(set(header)) == len(header) else {}
    found = {name: unique[name] if name in unique else find_column(header, name) for name in names}
    missing = [name for name in names if found[name] is None]
    if missing and wanted.feature_names:
        raise FileError(f"it has no column for the model's features {listing(missing)}.")
    return None if missing else [at for name in names if (at := found[name]) is not None]


def is_square(features: int) -> bool:
    """Whether this many features may be the pixels of a picture."""
    return features >= 64 and math.isqrt(features) ** 2 == features

"""What a user can state about data."""

from typing import NamedTuple


class DataOptions(NamedTuple):
    split: str | None = None
    labels: str | None = None
    label_column: tuple[str, ...] = ()
    ignore_column: tuple[str, ...] = ()
    label_offset: int = 0
    transpose_images: bool = False
    prepare: str | None = None
    image_shape: tuple[int, ...] | None = None
    pixel_range: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    test_size: float | None = None  # a share of the rows, or their number
    seed: int | None = None
    stratify: bool = False
    limit: int | None = None
    usual_split: str = "test"  # taken where the data come in splits, and none is named

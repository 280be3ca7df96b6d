"""What a user can state about data."""

from typing import NamedTuple

import numpy as np

from mlp_eval.errors import UsageError

SPLITS = ("test", "train", "validation", "all")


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
    test_size: float | None = None  # a share of the rows as a float, or their number as an int
    seed: int | None = None
    stratify: bool = False
    strata: str | None = None
    limit: int | None = None
    usual_split: str = "test"  # taken where the data come in splits, and none is named

    def checked(self) -> "DataOptions":
        """These options in their plain form, or an error if one has a value that it cannot have."""
        if self.split not in (None, *SPLITS):
            raise UsageError("split must be test, train, validation or all.")
        if self.prepare not in (None, "digit", "resize"):
            raise UsageError("prepare must be digit or resize.")
        if self.limit is not None and self.limit < 1:
            raise UsageError("limit must be at least 1.")
        if abs(self.label_offset) >= 1 << 31:
            raise UsageError("label_offset must be a 32-bit number.")
        if self.pixel_range not in (None, 1, 255):
            raise UsageError("pixel_range must be 1 or 255.")
        if self.strata not in (None, "labels", "classes", "one-hot"):
            raise UsageError("strata must be labels, classes or one-hot.")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.test_size is None:
            if self.seed is not None or self.stratify:
                given = "--stratify" if self.seed is None else "--seed"
                raise UsageError(f"{given} says how --test-size picks rows, so it needs --test-size.")
            return self
        return self._replace(test_size=_share_or_count(self.test_size), seed=_seed(self.seed))


def _check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise UsageError(
            f"--encoding {name} is not a known text encoding. Usual ones are cp1252, latin-1 and utf-16."
        ) from None


def _share_or_count(size: float) -> float:
    if isinstance(size, (int, float, np.number)) and not isinstance(size, bool):
        if 0 < size < 1:
            return float(size)
        # 1.0 could mean one row or all of them, and scikit-learn refuses it too.
        if 1 <= size < 1 << 63 and size % 1 == 0 and (size > 1 or isinstance(size, (int, np.integer))):
            return int(size)
    raise UsageError(f"--test-size {size} is neither a share between 0 and 1 nor a whole number of rows.")


def _seed(seed: int | None) -> int:
    if seed is None:
        raise UsageError("--test-size needs --seed, the random_state that train_test_split was given.")
    if isinstance(seed, bool) or not isinstance(seed, (int, np.integer)) or not 0 <= seed < 1 << 32:
        raise UsageError(f"--seed {seed} is not a whole number from 0 to {(1 << 32) - 1}.")
    return int(seed)

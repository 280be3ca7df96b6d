"""A source whose columns are whole arrays, such as `x_test` and `y_test`."""

import re
from collections.abc import Iterable, Sequence
from itertools import tee

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.arrays import LazyArray, Runs
from mlp_eval.data.parts import joined, sample_spans, spans
from mlp_eval.data.source import Numbers, Parts, Pictures, Request, Source
from mlp_eval.errors import UsageError, listing

LABEL_NAMES = (
    r"(?i)^(?!.*(pred|hat|prob))(.*(label|target)|(.*[\W_])?[yt]($|[\W_])|y(test|train|val|true|s$|\d))"
)
SPLITS = {"test": r"(?i)test|t10k", "train": r"(?i)train"}


class ArraySet(Source):
    def __init__(
        self,
        name: str,
        arrays: dict[str, LazyArray],
        split: str | None = None,
        is_idx: bool = False,
        roles: tuple[int, int | None] | None = None,
        name_lists: dict[str, LazyArray] | None = None,
    ) -> None:
        self.name, self.split = name, split
        self.keys, self.arrays = list(arrays), list(arrays.values())
        self.is_idx = is_idx  # the format of MNIST's images
        self.roles = roles  # which arrays are the features and the labels, where that is no question
        self.name_lists = name_lists or {}  # the arrays of text, of any split or none

    def _array(self, request: Request) -> LazyArray:
        assert not isinstance(request, Pictures)
        return self.arrays[request.columns[0]]

    def count(self, requests: Sequence[Request]) -> int:
        first = requests[0]
        return 1 if isinstance(first, Numbers) and first.as_one_row else self._array(first).shape[0]

    def value_bytes(self, request: Request) -> int:
        return self._array(request).dtype.itemsize

    def read(self, requests: Sequence[Request], rows: int) -> Parts:
        least = max(self._array(request).least_rows for request in requests)
        return self._read(requests, spans(self.count(requests), rows * max(1, least // rows)))

    def sample(self, requests: Sequence[Request], rows: int) -> list[Array] | None:
        total = self.count(requests)
        return joined(list(self._read(requests, sample_spans(total, rows)))) if total else None

    def _read(self, requests: Sequence[Request], wanted: Iterable[range]) -> Parts:
        runs = list(map(self._runs, requests, tee(wanted, len(requests))))
        try:
            # Strict, so that each array is read to its end and checks what follows.
            yield from map(list, zip(*runs, strict=True))
        finally:
            for each in runs:
                each.close()

    def _runs(self, request: Request, wanted: Iterable[range]) -> Runs:
        array = self._array(request)
        if not isinstance(request, Numbers):
            yield from array.read(wanted)
            return
        for run in array.read([range(array.shape[0])] if request.as_one_row else wanted):
            values = as_numbers(run) if run.dtype.hasobject else run
            yield values.reshape(1 if request.as_one_row else len(run), -1)


def as_numbers(objects: Array) -> Array:
    """Anything else becomes NaN, which is reported with its row and column."""
    try:
        return objects.astype(float)
    except (TypeError, ValueError):
        values = (value if isinstance(value, (int, float, np.number)) else np.nan for value in objects.flat)
        return np.fromiter(values, float).reshape(objects.shape)


def of_split(
    arrays: dict[str, LazyArray], stated: str | None, usual: str
) -> tuple[str | None, dict[str, LazyArray]]:
    """The split that is taken, if the names show any, and its arrays."""
    arrays = {key: array for key, array in arrays.items() if array.shape}
    splits = {
        name: {key: arrays[key] for key in arrays if re.search(pattern, key)}
        for name, pattern in SPLITS.items()
    }
    split = stated or usual
    if splits[split]:
        return split, splits[split]
    if stated:
        raise UsageError(f"--split {split} is not in the data, which has {listing(list(arrays))}.")
    # Validation arrays come before training ones, which would flatter the model.
    other = "train" if split == "test" else "test"
    rest = {key: arrays[key] for key in arrays if key not in splits[other]}
    sizes = {array.row_size for array in splits[other].values() if len(array.shape) > 1}
    has_features = any(array.row_size in sizes for array in rest.values())
    return (other, splits[other]) if splits[other] and not has_features else (None, rest)

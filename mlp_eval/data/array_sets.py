"""A source whose columns are whole arrays, such as `x_test` and `y_test`."""

from collections.abc import Iterable, Sequence
from itertools import tee

from mlp_eval.arrays import Array
from mlp_eval.data.arrays import LazyArray, Runs
from mlp_eval.data.parts import joined, sample_spans, spans
from mlp_eval.data.source import Numbers, Parts, Pictures, Request, Source
from mlp_eval.errors import FileError

LABEL_NAMES = (
    r"(?i)^(?!.*(pred|hat|prob))(.*(label|target)|(.*[\W_])?[yt]($|[\W_])|y(test|train|val|true|s$|\d))"
)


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
        to_read, to_name = tee([range(array.shape[0])] if request.as_one_row else wanted)
        for run, span in zip(array.read(to_read), to_name, strict=True):
            values = run.reshape(1 if request.as_one_row else len(run), -1)
            is_plain = values.dtype.kind in "biuf" and not request.categories
            yield values if is_plain else _converted(values, request, span.start)


def _converted(values: Array, request: Numbers, start: int) -> Array:
    from mlp_eval.data.held_columns import as_arrays
    from mlp_eval.data.tables.cells import BadCell

    width = values.shape[1]
    try:
        return as_arrays(
            [request._replace(columns=tuple(range(width)))], values.T.__getitem__, [True] * width
        )[0]
    except BadCell as bad:
        raise FileError(f"row {start + bad.row}, feature {bad.at} (counting from 0){bad.cause}") from None

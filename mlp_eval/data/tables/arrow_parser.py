"""pyarrow's parser for a tidy block. It is quick, and leaves the interpreter to other threads."""

from collections.abc import Sequence

import numpy as np
import pyarrow
from pyarrow import csv

from mlp_eval.arrays import Array
from mlp_eval.data.tables.arrow_arrays import as_matrix, as_texts, owned_by_arrow
from mlp_eval.data.tables.cells import Cells
from mlp_eval.data.tables.lines import count
from mlp_eval.data.tables.quick_parsers import NULLS, Columns

TEXT = pyarrow.dictionary(pyarrow.int32(), pyarrow.binary())


def parse_with_arrow(block: bytes, columns: Columns) -> Cells:
    """Raises ValueError for a block that it cannot take."""
    names = list(map(str, range(columns.width)))
    types = dict.fromkeys(map(str, columns.numbers), pyarrow.float64())
    types |= dict.fromkeys(map(str, columns.texts), TEXT)
    has_quotes = b'"' in block
    table = csv.read_csv(
        # The empty line keeps pyarrow from dropping what looks like a byte order mark.
        pyarrow.BufferReader(owned_by_arrow(block if block[:1].isascii() else b"\n" + block)),
        csv.ReadOptions(use_threads=False, block_size=len(block) + 2, column_names=names),
        csv.ParseOptions(delimiter=columns.separator, newlines_in_values=has_quotes),
        csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=NULLS if columns.may_have_gaps else [],
        ),
    )
    (batch,) = table.to_batches()
    if has_quotes and (
        len(batch) != count(block, "\n") or block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
    ):
        _expect_sound_quotes(block, columns.separator)
    parsed = dict(zip(map(int, types), batch.columns, strict=True))

    def numbers(some: Sequence[int]) -> Array:
        values = as_matrix([parsed[at] for at in some])
        if (
            columns.may_have_gaps
            and b"(" in block
            and np.isnan(values).sum() != sum(parsed[at].null_count for at in some)
        ):
            raise ValueError("pyarrow takes nan(1) for a number")
        return values

    return Cells(len(batch), {at: as_texts(parsed[at]) for at in columns.texts}, numbers)


def _expect_sound_quotes(block: bytes, separator: str) -> None:
    """A stray quote swallows rows in silence. In a sound block, each is at a cell's edge, or doubled."""
    codes = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    if len(quotes) % 2 or not np.isin(outside, list(f'\n"{separator}'.encode())).all():
        raise ValueError("a quote is stray")

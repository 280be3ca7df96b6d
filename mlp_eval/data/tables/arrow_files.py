"""Parquet and Arrow IPC files as batches of the columns that are wanted."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow

from mlp_eval.data.parts import spans
from mlp_eval.data.tables.arrow_arrays import is_text, owned_by_arrow
from mlp_eval.data.tables.table_file import TableFile
from mlp_eval.files import limits
from mlp_eval.files.content import read_whole

BUFFER_BYTES = 1 << 14  # without a buffer, a column of a row group is read whole
THREADED_ROWS = 1 << 15  # in smaller batches, a thread for each column costs more than it saves


class ArrowFile(ABC):
    schema: Any
    rows: int
    is_by_column = True  # whether one column can be read without the others

    def __init__(self, file: TableFile) -> None:
        self.file, self._held = file, None
        if not file.is_plain:
            limits.check(file.stored_bytes, limits.FILE_BYTES, "bytes")
            with file.open() as opened:
                self._held = owned_by_arrow(opened.read() if file.size else read_whole(file.name))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """Never mapped into memory, since a file that is then cut short would kill the process."""
        source = pyarrow.OSFile(self.file.name) if self._held is None else pyarrow.BufferReader(self._held)
        with source:
            yield source

    def _expect_no_bomb(self, unpacked_bytes: int) -> None:
        most = max(limits.UNPACKED_BYTES, limits.RATIO * self.file.stored_bytes)
        limits.check(unpacked_bytes, most, "bytes in a batch of rows after decompression")

    def recorded_range(self, field: int) -> tuple[Any, Any] | None:
        """A column's lowest and highest value, if the file states them."""
        return None

    @abstractmethod
    def batches(self, fields: Sequence[int], rows: int) -> Iterator[list[Any]]:
        """An array for each of these fields, which are in rising order, of at most `rows` rows."""


class ParquetFile(ArrowFile):
    def __init__(self, file: TableFile) -> None:
        from pyarrow.parquet import ParquetFile

        super().__init__(file)
        with self._opened() as source:
            parquet = ParquetFile(source)
            self.schema, self._metadata = parquet.schema_arrow, parquet.metadata
        self.rows, self._names = self._metadata.num_rows, self.schema.names
        self._texts = [field.name for field in self.schema if is_text(field.type)]
        for group in range(self._metadata.num_row_groups):
            self._expect_no_bomb(self._metadata.row_group(group).total_byte_size)

    def recorded_range(self, field: int) -> tuple[Any, Any] | None:
        if self._metadata.num_columns != len(self._names):  # a nested column has statistics for each leaf
            return None
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        stated = [group.column(field).statistics for group in groups]
        if not all(each and each.has_min_max for each in stated):
            return None
        return min(each.min for each in stated), max(each.max for each in stated)

    def batches(self, fields: Sequence[int], rows: int) -> Iterator[list[Any]]:
        from pyarrow.parquet import ParquetFile

        names = [self._names[field] for field in fields]
        with self._opened() as source:
            parquet = ParquetFile(
                source,
                metadata=self._metadata,
                read_dictionary=self._texts,
                buffer_size=BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            # A reader of several row groups keeps the buffers of those that it has finished.
            for group in range(self._metadata.num_row_groups):
                for batch in parquet.iter_batches(rows, [group], names, use_threads=rows >= THREADED_ROWS):
                    yield list(map(batch.column, names))


class IpcFile(ArrowFile):
    """An IPC file, which is also Feather 2, or an IPC stream."""

    def __init__(self, file: TableFile) -> None:
        from mlp_eval.data.tables.ipc_sizes import FILE_MAGIC, batch_sizes

        super().__init__(file)
        with self._opened() as source:
            self.is_by_column = source.read(len(FILE_MAGIC)) == FILE_MAGIC
            self.rows = 0
            for rows, unpacked_bytes in batch_sizes(source, self.is_by_column):
                self._expect_no_bomb(unpacked_bytes)
                self.rows += rows
            self.schema = self._reader(source, []).schema

    def _reader(self, source: Any, fields: Sequence[int]) -> Any:
        source.seek(0)
        options = pyarrow.ipc.IpcReadOptions(included_fields=list(fields), use_threads=False)
        return (pyarrow.ipc.open_file if self.is_by_column else pyarrow.ipc.open_stream)(
            source, options=options
        )

    def batches(self, fields: Sequence[int], rows: int) -> Iterator[list[Any]]:
        with self._opened() as source:
            reader = self._reader(source, fields)
            for batch in (
                map(reader.get_batch, range(reader.num_record_batches)) if self.is_by_column else reader
            ):
                batch.validate(full=True)  # Arrow trusts the offsets in a file, and crashes on bad ones
                for span in spans(len(batch), rows):
                    yield batch.slice(span.start, len(span)).columns

"""Opens a Parquet or Arrow file, if pyarrow is installed."""

from mlp_eval.data.tables.table import Table
from mlp_eval.data.tables.table_file import OpenBytes, TableFile
from mlp_eval.files.faults import extra


def open_arrow(name: str, kind: str, open_bytes: OpenBytes | None = None) -> Table:
    """`kind` is `parquet`, or `arrow` for an IPC file (Feather 2) or stream."""
    with extra("tables", f"reading {kind.title()}"):
        from mlp_eval.data.tables.arrow_files import IpcFile, ParquetFile
        from mlp_eval.data.tables.arrow_source import ArrowTable

    return ArrowTable((ParquetFile if kind == "parquet" else IpcFile)(TableFile(name, open_bytes)))

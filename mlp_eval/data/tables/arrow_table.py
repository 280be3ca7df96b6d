"""Opens a Parquet or Arrow file."""

from mlp_eval.data.tables.table import Table
from mlp_eval.data.tables.table_file import OpenBytes, TableFile
from mlp_eval.files.faults import extra


def open_arrow(name: str, kind: str, open_bytes: OpenBytes | None = None) -> Table:
    """`kind` is `parquet`, or `arrow` for an IPC file (Feather 2) or stream."""
    with extra("tables", f"reading {kind.title()}"):
        from pyarrow import feather, parquet

    from mlp_eval.data.tables.frame import Frame

    with TableFile(name, open_bytes).open() as file:
        return Frame((parquet if kind == "parquet" else feather).read_table(file).to_pandas())

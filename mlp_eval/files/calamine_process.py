"""A script that reads a workbook from stdin, and writes what `workbook.py` needs of it to stdout.

calamine fills in every cell between a sheet's corners, and aborts the process when it runs out of memory.
So it gets a process of its own, with a cap on memory. This file imports nothing of the package.
"""

import io
import marshal
import sys
from contextlib import suppress
from typing import Any

PLAIN_TYPES = (float, int, bool, str)


def read(content: bytes, wanted: str | None, most_cells: int) -> dict[str, Any]:
    """`rows` and `top` are there only if one sheet is `found`: the wanted one, else any that is on view."""
    import python_calamine as calamine

    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    named = [each.name for each in sheets if wanted and each.name.casefold() == wanted.casefold()]
    visible = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    found, rows, top = [], [], 0
    for name in named or visible:
        sheet = book.get_sheet_by_name(name)
        if sheet.width * sheet.height > most_cells:
            raise MemoryError
        cells = sheet.to_python() if sheet.start else []
        if sheet.start and any(cell != "" for row in cells for cell in row):
            found.append(name)
            rows, top = cells, sheet.start[0]
    return {
        "names": [each.name for each in sheets],
        "is_named": bool(named),
        "found": found,
        "top": top,
        "rows": [list(map(_plain, row)) for row in rows] if len(found) == 1 else [],
    }


def _plain(cell: Any) -> Any:
    """calamine gives an error such as #DIV/0! as an empty text. To pandas, too, it is a gap."""
    if cell == "":
        return None
    return cell if type(cell) in PLAIN_TYPES else str(cell)


def _cap_memory(most: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no such cap, and a lower one may be in force
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def main() -> None:
    content, wanted, most_cells, most_bytes = marshal.loads(sys.stdin.buffer.read())
    _cap_memory(most_bytes)
    sys.stdout.buffer.write(marshal.dumps(read(content, wanted, most_cells)))


if __name__ == "__main__":
    main()

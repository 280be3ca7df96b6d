"""Sections as plain text, 80 columns wide."""

from collections.abc import Callable, Iterator, Sequence

from mlp_eval.report.outline import Pairs, Section, Table

COLUMNS = 80
HEADING_COLUMNS = 10
MOST_CLASSES = 20

Style = Callable[[str], str]


def printable(text: str) -> str:
    """A name from a file must not move the cursor or break a line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(letter) else 1 + (east_asian_width(letter) in "WF") for letter in text)


def _prefix(text: str, columns: int) -> str:
    prefix = text[:columns]
    while width(prefix) > columns:
        prefix = prefix[:-1]
    return prefix


def clipped(text: str, columns: int) -> str:
    """Shortened in the middle, since names often differ only at their ends."""
    if width(text) <= columns:
        return text
    start = _prefix(text, (columns - 1) // 2)
    return f"{start}~{_prefix(text[::-1], columns - 1 - width(start))[::-1]}"


def render(sections: Sequence[Section], bold: Style = str) -> str:
    blocks = (_table(each, bold) if isinstance(each, Table) else _pairs(each, bold) for each in sections)
    return "\n\n".join("\n".join(line.rstrip() for line in lines) for lines in blocks) + "\n"


def _pairs(pairs: Pairs, bold: Style) -> Iterator[str]:
    room = COLUMNS - HEADING_COLUMNS
    for heading, phrases in pairs:
        lines: list[str] = []
        for position, phrase in enumerate(map(printable, phrases), 1):
            phrase += "," if position < len(phrases) else ""
            for piece in [phrase] if width(phrase) <= room else phrase.split(" "):
                if lines and width(lines[-1]) + 1 + width(piece) <= room:
                    lines[-1] += f" {piece}"
                else:
                    lines.append(clipped(piece, room))
        for position, line in enumerate(lines):
            yield (" " * HEADING_COLUMNS if position else bold(heading.ljust(HEADING_COLUMNS))) + line


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(width, column)) for column in zip(*rows, strict=True)]


def _table(table: Table, bold: Style) -> Iterator[str]:
    header, *rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = _widths([header, *rows])
    if (
        not header[0]
        and sum(widths) + 2 * len(widths) > COLUMNS
        and header[1:] != list(map(str, range(len(rows))))
    ):
        # The matrix is too wide with names over its columns, so they get numbers, and the rows both.
        header = ["", *map(str, range(len(rows)))]
        rows = [[f"{number} {row[0]}", *row[1:]] for number, row in enumerate(rows)]
        widths = _widths([header, *rows])
    least = min(widths[0], 10)
    gap = 2 if least + sum(widths[1:]) + 2 * len(widths[1:]) <= COLUMNS else 1
    widths[0] = min(widths[0], COLUMNS - sum(widths[1:]) - gap * len(widths[1:]))
    if widths[0] < least:
        yield "The confusion matrix is too wide for this screen: see --format json or --report."
        return
    if table.caption:
        yield bold(table.caption)
    for row in header, *rows:
        name = clipped(row[0], widths[0])
        figures = (
            " " * (gap + size - width(cell)) + cell for cell, size in zip(row[1:], widths[1:], strict=True)
        )
        line = name + " " * (widths[0] - width(name)) + "".join(figures)
        yield bold(line) if row is header else line

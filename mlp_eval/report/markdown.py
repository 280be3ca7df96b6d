"""Sections as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterator, Sequence

from mlp_eval.report.outline import Pairs, Section, Table
from mlp_eval.report.text import printable

ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def escaped(text: str) -> str:
    # The last three would make a link of an address, a mention or an issue's number.
    special = r"[\\`*_\[\]|<>&~$@#]|:(?=//)|(?<=www)\."
    return re.sub(special, lambda match: ENTITIES.get(match[0], "\\" + match[0]), printable(text))


def render(sections: Sequence[Section]) -> str:
    return (
        "\n\n".join("\n".join(_table(each) if isinstance(each, Table) else _pairs(each)) for each in sections)
        + "\n"
    )


def _pairs(pairs: Pairs) -> Iterator[str]:
    for heading, phrases in pairs:
        text = escaped(", ".join(phrases))
        yield f"- **{heading}:** {text}" if heading else f"  - {text}"


def _table(table: Table) -> Iterator[str]:
    if table.caption:
        yield f"{table.caption}\n"
    for row in table.header, *table.rows:
        yield f"| {' | '.join(cell if cell.isdecimal() else escaped(cell) for cell in row)} |"
        if row is table.header:
            yield "|:--|" + "--:|" * (len(row) - 1)

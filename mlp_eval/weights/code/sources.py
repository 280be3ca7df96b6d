"""Parses a script or a notebook, and tells where in it an expression stands."""

import ast
import os
import re
import sys
from bisect import bisect_right
from contextlib import suppress
from typing import Any, NamedTuple

from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.content import kind_of, read_whole
from mlp_eval.files.faults import reading

# The parser warns of any other escape, such as the \d of a pattern.
ESCAPE = r"""(\\[\n\\'"abfnrtv0-3xNuU])|\\"""
NUMBER_BEFORE_KEYWORD = r"\b(\d[\d_.]{0,30})(?=(and|else|for|if|in|is|not|or))"
# These magics run the Python that follows them.
RUNNING_MAGIC = r"(?m)^([ \t]*)%(time|timeit)[ \t]+"
# Other magics, shell commands, requests for help, and Python 2's print.
NOT_PYTHON = (
    r"(?m)^([ \t]*)(%%?[a-zA-Z].*|!(?!=).*|\?.*|[\w.]+\?\??|\w+ ?= ?[!%].*|print [^(=].*|pip install .*)$"
)
MOST_OPERATORS = 20_000  # in one statement
LONGEST_EXPRESSION = 70


class Source:
    def __init__(self, path: str, statements: list[ast.stmt]) -> None:
        self.path, self.statements = path, statements
        self.cells: dict[int, int] = {}  # of a notebook: the line on which each cell starts, and its number

    def line(self, number: int) -> str:
        if not self.cells:
            return str(number)
        starts = list(self.cells)
        start = starts[bisect_right(starts, number) - 1]
        return f"cell{self.cells[start]}:{number - start + 1}"


class Place(NamedTuple):
    source: Source
    node: Any

    @property
    def line(self) -> str:
        return self.source.line(self.node.lineno)

    @property
    def expression(self) -> str:
        text = ast.unparse(self.node).partition("\n")[0]
        return text if len(text) <= LONGEST_EXPRESSION else text[: LONGEST_EXPRESSION - 3] + "..."

    def __str__(self) -> str:
        return f"{os.path.basename(self.source.path)}:{self.line}"


def read_source(path: str) -> Source:
    with reading(path):
        content = read_whole(path)
        if (kind := kind_of(content or b"\n")) == "json":
            return _notebook(path, content)
        if kind != "text":
            raise FileError("it is neither Python source nor a notebook.")
        return parse(path, content.decode("utf-8-sig", "replace"))


def parse(path: str, text: str) -> Source:
    limits.check(len(text), limits.CODE_CHARACTERS, "characters of code")
    try:
        return Source(path, _statements(text))
    except SyntaxError as error:
        version = "{}.{}".format(*sys.version_info)
        raise FileError(f"line {error.lineno} is not valid in Python {version}: {error.msg}.") from None


def _notebook(path: str, content: bytes) -> Source:
    import json

    document = json.loads(content)
    if not isinstance(document, dict) or "cells" not in document:
        raise FileError("it is JSON, but not a notebook of Jupyter's format 4.")
    texts = {
        number: "".join(cell["source"])
        for number, cell in enumerate(document["cells"], 1)
        if cell["cell_type"] == "code"
    }
    limits.check(sum(map(len, texts.values())), limits.CODE_CHARACTERS, "characters of code")
    source, start = Source(path, []), 1
    for number, text in texts.items():
        source.cells[start] = number
        # Jupyter runs none of a cell that it cannot parse.
        with suppress(SyntaxError):
            for statement in _statements(text):
                source.statements.append(ast.increment_lineno(statement, start - 1))
        start += text.count("\n") + 1
    return source


def without_warnings(text: str) -> str:
    """The parser's warnings could be silenced only by changing the host's filters, for all its threads."""
    return re.sub(NUMBER_BEFORE_KEYWORD, r"\1 ", re.sub(ESCAPE, r"\1", text))


def _statements(text: str) -> list[ast.stmt]:
    text = without_warnings(text.replace("\r\n", "\n").replace("\0", ""))
    try:
        if sys.version_info < (3, 11) and len(text) > MOST_OPERATORS:
            _expect_short_statements(text)
        with suppress(SyntaxError):
            return ast.parse(text).body
        return ast.parse(re.sub(NOT_PYTHON, r"\1pass", re.sub(RUNNING_MAGIC, r"\1", text))).body
    except (RecursionError, MemoryError):
        raise FileError("it nests its expressions too deeply.") from None


def _expect_short_statements(text: str) -> None:
    """Where later releases raise this error, Python 3.10 crashes."""
    import io
    import tokenize

    operators = 0
    with suppress(tokenize.TokenError, SyntaxError):  # which the parser explains
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            is_operator = token.type == tokenize.OP and token.string != ","
            operators = 0 if token.type == tokenize.NEWLINE else operators + is_operator
            if operators > MOST_OPERATORS:
                raise RecursionError

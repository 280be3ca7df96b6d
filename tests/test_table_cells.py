"""Gaps and categories in text tables, and that every parser reads a table alike."""

import csv
import gzip
import io
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import random_layers, saved_model

from mlp_eval import FileError
from mlp_eval.categories import GAP_SPELLINGS, Categories
from mlp_eval.data.parts import joined
from mlp_eval.data.source import Labels, Numbers
from mlp_eval.data.tables import arrow_parser, short_numbers, text_table
from mlp_eval.data.tables.parser import Parser
from mlp_eval.data.tables.quick_parsers import Columns
from mlp_eval.data.tables.text_table import TextTable

WORDS = ("red", " red", "St. Paul", "a,b", "a;b", "1,5", 'a "b"', "two\nlines", "Zürich")
COLOURS = Categories(("red", "green"), is_closed=True)


def table_of(content):
    content = content if isinstance(content, bytes) else content.encode()
    return TextTable("table", (), lambda: io.BytesIO(content))


def read(table, *requests):
    return joined(list(table.read(requests, 100)))


def decline(*_):
    raise ValueError


@pytest.fixture
def by_each_parser(monkeypatch):
    """What NumPy's parser, pyarrow's, and the one that goes cell by cell make of a table."""
    monkeypatch.setattr(text_table, "BLOCK_BYTES", 600)
    monkeypatch.setattr(text_table, "FIRST_BLOCK_LINES", 3)

    def outcomes(open_table, *requests):
        for name in "numpy", "arrow", "cells":
            with monkeypatch.context() as patch:
                patch.setattr(text_table, "LARGE_BYTES", 0 if name == "arrow" else 1 << 40)
                if name == "cells":
                    patch.setattr(Parser, "_quickly", decline)
                try:
                    yield read(open_table(), *requests)
                except FileError as error:
                    yield str(error)

    return lambda *arguments: list(outcomes(*arguments))


def random_table(choice):
    """Rows of an id, a fraction, a count, a category, a note and a label, and the options that write them."""
    separator = choice.choice(",,;\t|")
    mark = choice.choice(".,") if separator in ";\t" else "."
    gaps = choice.sample(sorted(GAP_SPELLINGS), 2) * choice.randrange(2)

    def fraction():
        return choice.choice(["%r", "%.2f", "%.4e"]) % (choice.gauss(0, 1) * 10 ** choice.randrange(-4, 5))

    rows = [
        [
            f"r{row}",
            choice.choice([fraction().replace(".", mark) for _ in range(9)] + gaps),
            str(choice.randrange(400)),
            choice.choice([*WORDS, *gaps]),
            choice.choice(WORDS),
            choice.choice(["cat", "None", "a.b"]),
        ]
        for row in range(choice.randrange(40, 120))
    ]
    options = {
        "delimiter": separator,
        "quoting": choice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": choice.choice(["\n", "\r\n"]),
    }
    csv.writer(text := io.StringIO(), **options).writerows([["id", *"abcd", "label"], *rows])
    return text.getvalue(), rows, separator, mark


REQUESTS = (
    Numbers((2, 3, 1), gaps=frozenset({1, 2}), categories=((1, Categories(WORDS, is_closed=True)),)),
    Labels((5,)),
    Labels((0,), True, "ids"),
)


@pytest.mark.parametrize("seed", range(30))
def test_every_parser_reads_what_pandas_does(by_each_parser, seed):
    text, rows, separator, mark = random_table(random.Random(seed))
    Path("table").write_bytes(gzip.compress(text.encode()) if seed % 3 else text.encode())
    frame = pd.read_csv(io.StringIO(text), sep=separator, decimal=mark)
    codes = frame["c"].map({word: at for at, word in enumerate(WORDS)})
    assert_alike(outcomes := by_each_parser(lambda: TextTable("table", ()), *REQUESTS))
    features, labels, ids = outcomes[0]
    np.testing.assert_allclose(features, np.column_stack([frame["b"], codes, frame["a"]]), rtol=1e-11)
    assert [*zip(ids[:, 0], labels[:, 0], strict=True)] == [(row[0], row[5]) for row in rows]


SLIPS = (
    *(
        b'"',
        b'""',
        b' "',
        b" ",
        b"\t",
        b",",
        b";",
        b".",
        b"\n",
        b"\r",
        b"\n,,,,,\n",
        b"\n \n",
        b"\0",
        b"\x01",
    ),
    *(b"\xff", b"\xef\xbb\xbf", b"\xc2\xa0", b"e", b"e999", b"+", b"-", b"_", b"0x", b"0", b"", b"", b""),
)
ODD_CELLS = (
    b"inf",
    b"NAN",
    b"nan(1)",
    b" NA",
    b"True",
    b"0x1f",
    b"1_0",
    b"+5",
    b"1.",
    b"1.2.3",
    b"1-2",
    b"-.",
    b"256",
    b"1000",
    b" ",
    b"",
)


def damaged(choice, content, separator):
    for _ in range(choice.randrange(1, 3)):
        at = choice.randrange(len(content) // 2, len(content))
        slip, end = choice.choice(SLIPS), at + choice.randrange(2)
        if choice.random() < 0.4:
            at, end = content.rfind(separator, 0, at) + 1, max(at, content.find(separator, at))
            slip = choice.choice(ODD_CELLS)
        content = content[:at] + slip + content[end:]
    return content


def assert_alike(outcomes):
    *quick, expected = outcomes
    for found in quick:
        assert type(found) is type(expected), (found, expected)
        np.testing.assert_equal(found, expected)


@pytest.mark.parametrize("seed", range(6))
def test_the_parsers_agree_on_damaged_tables(by_each_parser, seed):
    choice = random.Random(seed)
    for _ in range(20):
        text, _, separator, _ = random_table(choice)
        content = damaged(choice, text.encode(), separator.encode())
        requests = choice.choice([REQUESTS, REQUESTS[:1], [Numbers((1,), gaps=frozenset({0}))]])
        assert_alike(by_each_parser(lambda content=content: table_of(content), *requests))


@pytest.mark.parametrize("seed", range(4))
def test_the_parsers_agree_on_pixels(by_each_parser, monkeypatch, seed):
    monkeypatch.setattr(short_numbers, "STRETCH_BYTES", 97)
    choice, requests = random.Random(seed), (Numbers((3, 1, 2)), Labels((4,)))
    pixels = np.random.default_rng(seed).choice([0, 7, 10, 99, 100, 255], (150, 5))
    separator = ",; \t"[seed]
    np.savetxt(file := io.BytesIO(), pixels, "%d", separator)
    features, labels = read(table_of(file.getvalue()), *requests)
    assert (features.dtype, features.tolist()) == (np.uint8, pixels[:, [3, 1, 2]].tolist())
    assert labels.tolist() == pixels[:, 4:].tolist()
    for _ in range(30):
        content = damaged(choice, file.getvalue(), separator.encode())
        assert_alike(by_each_parser(lambda content=content: table_of(content), *requests))


@pytest.mark.parametrize("seed", range(4))
def test_short_decimals_are_the_nearest_floats(by_each_parser, monkeypatch, seed):
    monkeypatch.setattr(short_numbers, "STRETCH_CELLS", 50)
    choice, requests = random.Random(seed), [Numbers((0, 2, 1), gaps=frozenset({0}))]

    def decimal():
        digits = "".join(choice.choices("0123456789990", k=choice.randrange(1, 14)))
        cut = choice.randrange(len(digits) + 1)
        return choice.choice(["", "-"]) + digits[:cut] + choice.choice([".", ".", ""]) + digits[cut:]

    rows = [[decimal() for _ in range(3)] for _ in range(200)]
    rows += [["1e-05", "999999999999999", "0.1234567890123456"], ["", "-0", ".99999999999999"]]
    block = "".join(",".join(row) + ",note\n" for row in rows).encode()
    found = short_numbers.parse_decimals(block, Columns(",", 4, [0, 1, 2], [], True)).numbers([0, 1, 2])
    assert found.tobytes() == np.array([[float(cell or "nan") for cell in row] for row in rows]).tobytes()
    for _ in range(20):
        content = damaged(choice, block, b",")
        assert_alike(by_each_parser(lambda content=content: table_of(content), *requests))


@pytest.mark.parametrize("seed", range(8))
def test_pyarrow_takes_every_block_of_a_sound_table(monkeypatch, seed):
    text = random_table(random.Random(seed))[0]
    table = table_of(text)
    parser = Parser(table.layout, table.numbers, REQUESTS, is_large=True)
    parser.parse(block := text.encode()[table.layout.start :])
    monkeypatch.setattr(Parser, "_cell_by_cell", decline)
    assert parser.parse(block)
    assert parser._quick_parser is arrow_parser.parse_with_arrow


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b",red,x,1", "line 202, column a is empty. .*--fill"),
        (b"NA,red,x,1", "line 202, column a: 'NA' marks a gap. .*--fill"),
        (b"big,red,x,1", "column a: 'big' is not a number. .*--preprocess"),
        (b"-inf,red,x,1", "column a: '-inf' is not a finite number"),
        (b"1\xe9,red,x,1", "column a is not UTF-8.*--encoding"),
        (b"1,blue,x,1", "line 202, column b: 'blue' is none of the model's categories"),
        (b"1,,x,1", r"column b is empty\.$"),
        (b"1,r\xe9d,x,1", "column b is not UTF-8.*--encoding"),
        (b"1,red,x,", r"column label is empty\.$"),
        (b"1,red,x,\xe9", "column label is not UTF-8"),
    ],
)
def test_a_fault_has_its_line_and_column(by_each_parser, row, cause):
    content = b"a,b,c,label\r\n" + b"0.5,green,\xe9,1\r\n" * 200 + row
    requests = Numbers((0, 1, 2), categories=((1, COLOURS), (2, Categories((), False)))), Labels((3,))
    outcomes = by_each_parser(lambda: table_of(content), *requests)
    assert_alike(outcomes)
    assert re.search(cause, outcomes[0])


def test_a_header_that_is_no_utf8_stops_only_a_search_for_its_name():
    table = table_of("Größe,b,label\n1,2,3\n".encode("windows-1252"))
    assert (table.find("b"), table.find("c")) == (1, None)
    with pytest.raises(FileError, match="--encoding"):
        table.find("Größe")


def test_one_column_in_several_roles(by_each_parser):
    requests = Numbers((0,)), Numbers((0,), categories=((0, Categories(("7", "5"), True)),)), Labels((0,))
    for outcome in by_each_parser(lambda: table_of("a,b\n" + "5,1\n7,1\n" * 200), *requests):
        assert np.hstack(outcome).tolist() == [[5, 1, 5], [7, 0, 7]] * 200


def test_a_label_follows_the_marks_of_its_table():
    (labels,) = read(table_of("a;y\n1.234,5;1.500\n0,5;2,5\n"), Labels((1,)))
    assert labels.tolist() == [[1500], [2.5]]


def test_a_column_of_many_gaps_is_numeric():
    table = table_of("a,b,c,d\n" + "NA,,None,x\n" * 200 + "1.5,2,low,y\n")
    assert (table.header, table.is_numeric) == (list("abcd"), [True, True, False, False])
    assert [dict(table.tally(at)) for at in range(3)] == [{1.5: 1}, {2: 1}, {"low": 1}]


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "columns",
    [
        [("e", "p"), ("x", "b", "s"), ("t", "f", "?")],
        [("low", "high"), ("5more", "2", "3", "4"), ("more", "2", "4"), ("acc", "unacc")],
        [("BMW 3 series", "Audi A 4"), ("red", "dark blue"), ("yes", "no")],
        [("a|b", "a|c"), ("0,5", "1,5"), ("yes", "no"), ("in", "out")],
        [("", "1", "2.5"), ("NA", "3", "4"), ("target", "decoy"), ("in", "out")],
    ],
)
def test_a_table_of_text_keeps_its_first_row(columns, separator, has_header):
    choice = random.Random(0)
    rows = [[cells[0] for cells in columns], *([*map(choice.choice, columns)] for _ in range(50))]
    header = ["first name", "second", "third", "fourth"][: len(columns)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([header] * has_header + rows)
    table = table_of(text.getvalue())
    assert table.header == (header if has_header else None)
    assert read(table, Labels(tuple(range(table.width)), True, "ids"))[0].tolist() == rows


@pytest.mark.parametrize(("rows", "imported"), [(10, "[]"), (100_000, "['pyarrow']")])
def test_only_a_large_table_imports_pyarrow_and_none_imports_pandas(rows, imported):
    saved_model(random_layers(2, 2), scale="none", class_names="cat,dog")
    Path("table").write_text("a,b,note,label\n" + f"0.5,1.5,{'x' * 80},cat\n" * rows)
    script = (
        "import sys, mlp_eval; mlp_eval.evaluate(mlp_eval.load_model('net.json'), "
        "mlp_eval.load_data('table', ignore_column='note')); print([*{'pyarrow', 'pandas'} & {*sys.modules}])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == imported

"""One table gives one result, in whichever format, encoding or pipe it comes."""

import datetime
import gzip
import io
import json
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from helpers import COMMAND, idx_bytes, probabilities, random_layers, saved_model
from PIL import Image

import mlp_eval
from mlp_eval.categories import Categories
from mlp_eval.data.source import Labels, Numbers
from mlp_eval.files import limits

LAYERS = random_layers(3, 4, 3, dtype="f8")
NAMES = ["été", "hiver", "öst"]
FEATURES = np.random.default_rng(0).normal(size=(40, 3)).round(3)
CLASSES = np.arange(40) % 3
TABLE = pd.DataFrame(FEATURES, columns=list("abc")).assign(label=np.array(NAMES)[CLASSES])
CSV = TABLE.to_csv(index=False)
LOSS = -np.log(probabilities(LAYERS, FEATURES)[np.arange(40), CLASSES]).mean()

needs_pipes = pytest.mark.skipif(os.name == "nt", reason="needs pipes that have a path")


@pytest.fixture
def model():
    return saved_model(LAYERS, scale="none", class_names=NAMES)


def assert_right(model, source, **options):
    result = mlp_eval.evaluate(model, mlp_eval.load_data(source, **options))
    assert (result.samples, result.log_loss) == (40, pytest.approx(LOSS))


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def arrow_stream(file):
    table = pa.Table.from_pandas(TABLE)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "csv": lambda file: file.write(CSV.encode()),
    "parquet": TABLE.to_parquet,
    "feather": TABLE.to_feather,
    "stream": arrow_stream,
    "xlsx": lambda file: TABLE.to_excel(file, engine="openpyxl"),
    "npz": lambda file: np.savez(file, x=FEATURES, y=CLASSES),
    "pickle": lambda file: pickle.dump((FEATURES, CLASSES), file),
}


def fifo(name, content):
    if not os.path.exists(name):
        os.mkfifo(name)
    threading.Thread(target=Path(name).write_bytes, args=[content], daemon=True).start()
    return name


def workbook(path="book", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def read(path, request, **options):
    return mlp_eval.load_data(path, **options).open().head(request).tolist()


@pytest.mark.parametrize("form", WRITERS)
def test_a_format_is_told_by_its_content(model, form):
    Path("data").write_bytes(written(WRITERS[form]))
    assert_right(model, "data")


@pytest.mark.parametrize("form", ["parquet", "stream", "xlsx"])
def test_a_table_serves_as_labels_but_not_as_weights(model, form):
    np.save("features.npy", FEATURES)
    Path("table").write_bytes(written(WRITERS[form]))
    assert_right(model, "features.npy", labels="table")
    with pytest.raises(mlp_eval.FileError, match="holds data, not weights"):
        mlp_eval.load_model("table")


def test_feather_1_is_named_and_a_header_is_not_parquet(model):
    Path("data").write_bytes(b"FEA1" + bytes(20) + b"FEA1")
    with pytest.raises(mlp_eval.FileError, match="Feather version 1"):
        assert_right(model, "data")
    Path("data").write_bytes(("PAR1" + CSV).encode())
    assert_right(model, "data")


def test_a_sheet_keeps_its_types_wherever_the_table_starts():
    rows = [
        ["id", "amount", "size", "flag", "day", "note"],
        [7, 1.234, 3, True, datetime.date(2020, 1, 2), "1,5"],
        [8, 0.1234567890123457, 4, False, datetime.date(2020, 1, 3), "a;b\nc"],
        [9, "#DIV/0!", "big", True, datetime.date(2020, 1, 4), "x"],
    ]
    workbook(only=[[], [None, "Figures for 2020"], [], *([None, *row] for row in rows)])
    assert mlp_eval.load_data("book").open().source.header == rows[0]
    sizes = Categories(["big", "4", "3"], is_closed=True)
    found = read("book", Numbers((1, 2, 3), gaps=frozenset([0]), categories=((1, sizes),)))
    np.testing.assert_array_equal(found, [[1.234, 2, 1], [0.1234567890123457, 1, 0], [np.nan, 0, 1]])
    assert read("book", Labels((0, 4, 5), True, "ids"))[1] == ["8", "2020-01-03", "a;b\nc"]
    with pytest.raises(mlp_eval.FileError, match=r"row 7 of the sheet, column amount is empty.*--fill"):
        read("book", Numbers((1,)))
    with pytest.raises(mlp_eval.FileError, match=r"row 5 of the sheet, column note: .*'1,5'"):
        read("book", Numbers((5,)))


def test_a_mark_in_a_text_cell_is_read_only_where_it_is_clear():
    rows = [["a", "b"], [1.234, "1,5"], [2.5, "1,234"], ["1.234,5", 1.234]]
    assert read(workbook(only=rows), Numbers((0, 1))) == [[1.234, 1.5], [2.5, 1.234], [1234.5, 1.234]]
    with pytest.raises(mlp_eval.FileError, match=r"row 2 of the sheet, column b.*decimals or thousands"):
        read(workbook(only=[rows[0], rows[2]]), Numbers((0, 1)))


def test_a_sheet_is_never_picked_by_guess(model):
    rows = [list(TABLE), *TABLE.to_numpy().tolist()]
    assert_right(model, workbook(hidden=rows[:5], empty=[], Data=rows))
    workbook(first=rows[:5], Data=rows)
    with pytest.raises(mlp_eval.MissingFacts, match=r"(?s)--sheet.*first, Data"):
        assert_right(model, "book")
    assert_right(model, "book", sheet="data")
    assert_right(
        model,
        "book",
        sheet="Data",
        labels=workbook("answers", one=[row[3:] for row in rows]),
        ignore_column="label",
    )
    with pytest.raises(mlp_eval.UsageError, match="--sheet other is not in book, which has first, Data"):
        assert_right(model, "book", sheet="other")


def test_a_stray_cell_or_damage_in_a_workbook_is_an_error(model):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("book")
    with pytest.raises(mlp_eval.FileError, match="past the limit"):
        assert_right(model, "book")
    Path("book").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    with pytest.raises(
        mlp_eval.FileError, match=r"book: it (cannot be read as a workbook|is past the limit)"
    ):
        assert_right(model, "book")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-32", "utf-8-sig"])
def test_a_stated_encoding_is_read(model, encoding):
    Path("data").write_bytes(gzip.compress(CSV.encode(encoding)))
    assert_right(model, "data", encoding=encoding)
    np.save("features.npy", FEATURES)
    assert_right(model, "features.npy", labels="data", encoding=encoding)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (CSV.encode("utf-16"), {}, "--encoding utf-16"),
        (CSV.encode("utf-16"), {"encoding": "cp1252"}, "zero bytes when read as cp1252"),
        (CSV.encode("utf-16")[:-1], {"encoding": "utf-16"}, "line 41 is not utf-16"),
        (CSV.encode("cp1252"), {"encoding": "utf-8"}, "line 2 is not utf-8"),
        (CSV.encode(), {"encoding": "rot13"}, "not a known text encoding"),
        (CSV.encode(), {"encoding": "klingon"}, "not a known text encoding"),
        (CSV.encode(), {"sheet": "one"}, "--sheet"),
        (written(WRITERS["npz"]), {"encoding": "cp1252"}, "--encoding"),
        (CSV.encode(), {"seed": 1}, "needs --test-size"),
        (CSV.encode(), {"test_size": 0.2}, "needs --seed"),
        (CSV.encode(), {"test_size": 1.0, "seed": 1}, "neither a share"),
        (CSV.encode(), {"test_size": 0.2, "seed": 1 << 32}, "from 0 to"),
    ],
    ids=range(12),
)
def test_a_wrong_option_is_named(model, content, options, cause):
    Path("data").write_bytes(content)
    with pytest.raises(mlp_eval.MlpEvalError, match=cause):
        assert_right(model, "data", **options)


@needs_pipes
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", WRITERS)
def test_any_format_may_come_through_a_pipe(model, form, pack):
    assert_right(model, fifo("pipe", pack(written(WRITERS[form]))))


@needs_pipes
def test_a_dataset_keeps_what_it_read_and_a_new_one_reads_afresh(model):
    features = written(lambda file: np.save(file, np.asfortranarray(FEATURES)))
    data = mlp_eval.load_data(fifo("x", features), labels=fifo("y", idx_bytes(CLASSES.astype("u1"))))
    assert [mlp_eval.evaluate(model, data).log_loss for _ in range(2)] == pytest.approx([LOSS, LOSS])
    assert len(mlp_eval.predict(model, fifo("x", b"1,2,3.5\n")).names) == 1


@needs_pipes
def test_an_image_may_come_through_a_pipe():
    model, image = (
        saved_model(random_layers(64, 3), scale="unit"),
        Image.fromarray(np.eye(8, dtype="u1") * 255),
    )
    image.save("image.png")
    piped, plain = (
        mlp_eval.predict(model, mlp_eval.load_data(path, prepare="resize"))
        for path in (fifo("pipe", Path("image.png").read_bytes()), "image.png")
    )
    np.testing.assert_array_equal(piped.probabilities, plain.probabilities)


def test_stdin_can_be_loaded_again(model, monkeypatch):
    Path("data").write_bytes(CSV.encode())
    with open("data") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert_right(model, "-")
        assert_right(model, "-")
        with pytest.raises(mlp_eval.UsageError, match="cannot both come from stdin"):
            assert_right(model, "-", labels="-")


def test_the_command_reads_stdin_and_leaves_no_file(model):
    os.mkdir("scratch")
    arguments = [*COMMAND, "evaluate", "--weights", "net.json", "--data", "-", "--format", "json"]
    how = {"capture_output": True, "env": {**os.environ, "TMPDIR": os.path.abspath("scratch")}}
    result = json.loads(subprocess.run(arguments, input=CSV.encode(), **how).stdout)
    assert (result["data"]["source"], result["log_loss"]) == ("stdin", pytest.approx(LOSS))
    assert b"stdin: it is empty" in subprocess.run(arguments, input=b"", **how).stderr
    assert os.listdir("scratch") == []


@needs_pipes
def test_a_terminal_or_an_endless_stream_is_refused(model, monkeypatch):
    with pytest.raises(mlp_eval.FileError, match="starts with zero bytes"):
        assert_right(model, "/dev/zero")
    monkeypatch.setattr(limits, "COPIED_BYTES", 100)
    with pytest.raises(mlp_eval.FileError, match="limit of 100 bytes from a pipe"):
        assert_right(model, fifo("pipe", CSV.encode()))
    ours, theirs = os.openpty()
    with (
        open(ours),
        open(theirs) as terminal,
        pytest.raises(mlp_eval.FileError, match="stdin: it is a terminal"),
    ):
        monkeypatch.setattr(sys, "stdin", terminal)
        assert_right(model, "-")

import io
import random
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import probabilities, random_layers, saved_model
from pyarrow import parquet

import mlp_eval
from mlp_eval.categories import Categories
from mlp_eval.data.parts import joined
from mlp_eval.data.source import Labels, Numbers
from mlp_eval.data.tables.arrow_table import open_arrow
from mlp_eval.files import limits
from mlp_eval.files.faults import reading

COLOURS = Categories(("red", "green"), is_closed=True)
LAYERS = random_layers(2, 3)


@pytest.fixture(params=["parquet", "file", "stream"])
def save(request):
    """Writes columns in groups of a few rows, and opens the file."""

    def write(columns, rows=3):
        table = columns if isinstance(columns, pa.Table) else pa.table(columns)
        if request.param == "parquet":
            parquet.write_table(table, "table", row_group_size=rows, compression="zstd")
        else:
            new = pa.ipc.new_file if request.param == "file" else pa.ipc.new_stream
            with new("table", table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
                writer.write_table(table, rows)
        return open_arrow("table", write.kind)

    write.kind = "parquet" if request.param == "parquet" else "arrow"
    return write


def read(table, *requests):
    with reading("table"):
        return joined(list(table.read(requests, 2)))


def test_every_type_of_number(save):
    values = {
        "int8": [-128, 1, None, 4],
        "uint8": [255, 0, 3, None],
        "int32": [2**31 - 1, None, 2**24 + 1, 0],
        "uint64": [2**63, 1, None, 0],
        "float": [0.5, np.nan, None, 2],
        "double": [0.1, 1e300, None, 2],
        "bool": [True, None, False, True],
        "null": [None] * 4,
    }
    columns = {name: pa.array(cells, pa.type_for_alias(name)) for name, cells in values.items()}
    expected = [*values.values(), *[[0.1, 1234.567, None, -2]] * 3, [0.5, 1, np.nan, 3]]
    columns["decimal"] = pa.array([Decimal("0.1"), Decimal("1234.567"), None, Decimal(-2)])
    columns["text"] = pa.array(["0.1", " 1234.567", "NA", "-2"])
    columns["dictionary"] = pa.array(expected[-2]).dictionary_encode()
    columns["half"] = pa.array(np.array(expected[-1], np.float16))
    table, everything = save(columns), tuple(range(len(columns)))
    assert all(table.is_numeric)
    (found,) = read(table, Numbers(everything, gaps=frozenset(everything)))
    np.testing.assert_array_equal(found, np.array(expected, float).T)
    for at in everything:
        assert table.tally(at).total() == np.isfinite(found[:, at]).sum()


@pytest.mark.parametrize("kind", ["string", "large_string", "binary", "string_view", "dictionary"])
def test_every_type_of_text(save, kind):
    if kind == "string_view" and save.kind == "parquet":
        kind = "string"  # only recent versions of pyarrow write a view to Parquet
    cells = ["green", None, "red", "NA", "red"]
    column = (
        pa.array(pd.Categorical(cells, ["unused", "red", "NA", "green"])) if kind == "dictionary" else None
    )
    table = save({"a": column or pa.array(cells, getattr(pa, kind)()), "b": [True, False, True, True, False]})
    coded = (0, COLOURS), (1, Categories(("True", "False"), True))
    (found,) = read(table, Numbers((0, 1), gaps=frozenset({0}), categories=coded))
    np.testing.assert_array_equal(found.T, [[1, np.nan, 0, np.nan, 0], [0, 1, 0, 0, 1]])
    assert (table.is_numeric[0], dict(table.tally(0))) == (False, {"green": 1, "red": 2})


@pytest.mark.parametrize(
    ("cells", "request_", "cause"),
    [
        ([1, 2, 3, None], Numbers((0,)), r"row 3 \(counting from 0\), column a is empty. .*--fill"),
        ([1, 2, 3, np.inf], Numbers((0,), gaps=frozenset({0})), "row 3.*not a finite number"),
        (["1", "2", "3", "x"], Numbers((0,)), "row 3.*'x' is not a number.*--preprocess"),
        (["red"] * 3 + ["blue"], Numbers((0,), categories=((0, COLOURS),)), "row 3.*'blue' is none of"),
        (["None", "NA", "x", None], Labels((0,)), r"row 3.*is empty\.$"),
        ([1, 2, 3, np.nan], Labels((0,)), r"row 3.*is empty\.$"),
        ([[1.5, 2]], Numbers((0,)), "column a holds list"),
        ([{"bytes": b"x", "path": "y"}], Numbers((0,)), "column a holds struct"),
        ([pd.Timestamp(0)], Labels((0,)), "column a holds timestamp"),
    ],
)
def test_a_fault_has_its_row_and_column(save, cells, request_, cause):
    table = save({"a": cells, "b": [7] * len(cells)})
    assert read(table, Numbers((1,)))[0].tolist() == [[7]] * len(cells)
    with pytest.raises(mlp_eval.FileError, match=cause):
        read(table, request_)


@pytest.mark.parametrize("index", [None, "person"])
def test_the_index_of_a_frame_is_no_feature(save, index):
    values = np.random.default_rng(0).normal(size=(9, 2))
    frame = pd.DataFrame(values, pd.Index([5, 1, 1, 2, 0, 2, 1, 0, 1], name=index), ["a", "b"])
    save(pa.Table.from_pandas(frame))
    found = mlp_eval.predict(saved_model(LAYERS, scale="none"), "table")
    np.testing.assert_allclose(found.probabilities, probabilities(LAYERS, values), atol=1e-6)


@pytest.mark.parametrize("rows", [30_000, 701])
def test_a_sample_is_from_all_over_a_sorted_table(save, rows):
    table = save({"a": np.arange(30_000) // 10_000}, rows)
    (sample,) = table.sample([Numbers((0,))], 2000)
    np.testing.assert_allclose(np.bincount(sample[:, 0]), len(sample) / 3, rtol=0.05)
    np.testing.assert_allclose(list(table.tally(0).values()), table.tally(0).total() / 3, rtol=0.05)


@pytest.mark.parametrize("sorted_by", [None, "feature", "label"])
def test_the_first_rows_stand_for_a_large_file_only_if_it_is_not_sorted(sorted_by):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"feature": random.normal(size=300_000), "label": random.integers(0, 3, 300_000)})
    table = table.sort_values(sorted_by) if sorted_by else table
    table.to_parquet("table", index=False)
    source = open_arrow("table", "parquet")
    np.testing.assert_array_equal(joined(list(source.read([Numbers((0, 1))], 5000)))[0], table)
    features, labels = source.sample([Numbers((0,)), Labels((1,))], 2000)
    assert (features.mean(), labels.mean()) == pytest.approx((0, 1), abs=0.1)
    assert np.isin(features, table.feature[:20_000]).all() == (sorted_by is None)


def test_a_reader_may_stand_in_for_the_file(save):
    save({"a": [1, 2, 3, 4]})
    content = Path("table").read_bytes()
    table = open_arrow("piped", save.kind, lambda: io.BytesIO(content))
    assert read(table, Numbers((0,)))[0].tolist() == [[1], [2], [3], [4]]


def test_a_bomb_is_refused_before_it_is_unpacked(save, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(mlp_eval.FileError, match="past the limit"):
        save({"a": ["x" * (4 << 20)]})


def test_a_file_that_is_rewritten_during_the_pass(save):
    parts = save({"a": np.arange(99)}).read([Numbers((0,))], 2)
    next(parts)
    save({"a": [1]})
    with pytest.raises(mlp_eval.FileError, match="changed while"):
        list(parts)


def test_a_file_that_is_cut_short(save):
    save({"a": [0.5] * 9, "b": [1.5] * 9, "label": [0, 1, 2] * 3})
    content, model = Path("table").read_bytes(), saved_model(LAYERS, scale="none")
    for length in random.Random(0).sample(range(20, len(content) - 9), 10):
        Path("table").write_bytes(content[:length])
        with pytest.raises(mlp_eval.FileError, match="table: "):
            mlp_eval.evaluate(model, "table")

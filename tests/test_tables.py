import gzip
from pathlib import Path

import numpy as np
import pytest
from helpers import passthrough, probabilities, random_layers, saved_model, write_csv

import mlp_eval
from mlp_eval.data.tables import text_table

ROWS = [
    ["0.5", "-1.25", "3", "1"],
    ["2", "0.75", "1e-2", "0"],
    ["-4.5", "1", "7", "2"],
    ["1.5", "2.5", "0", "1"],
]
HEADER = ["a", "b", "c", "label"]
LAYERS = random_layers(3, 4, 3)


def table(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def with_column(name, cells, rows=(HEADER, *ROWS)):
    return [[cell, *row] for cell, row in zip([name, *cells][-len(rows) :], rows, strict=True)]


CLEAN = table([HEADER, *ROWS])
FORMS = {
    "clean": CLEAN,
    "no header": table(ROWS),
    "no header, label first": table([row[3:] + row[:3] for row in ROWS]),
    "label in the middle": table([[a, label, b, c] for a, b, c, label in [["a", "b", "c", "Class"], *ROWS]]),
    "y": CLEAN.replace("label", "Y"),
    "label before y": CLEAN.replace("b,", "y,").replace("label", "TARGET"),
    "another name": CLEAN.replace("label", "outcome"),
    "numbered header": table([list("0123"), *ROWS]),
    "numbered features": table([[*"012", "label"], *ROWS]),
    "commented header": "# " + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": table(ROWS, ";").replace(".", ","),
    "quoted": table([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "quoted decimal commas": table([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]).replace(
        ".", ","
    ),
    "bom": "\ufeff" + table(ROWS),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n \n"),
    "title": "Results of run 3\n\n" + CLEAN,
    "padded title": "Results,,,\nYear,2024,,\n" + CLEAN,
    "title, no header": "Results\n" + table(ROWS),
    "title with commas": "Moons, test, split\n" + CLEAN.replace("label", "kind"),
    "title with commas, no header": "Moons, test, split\n" + table(ROWS),
    "title with a number": "Run,3,of,\n" + CLEAN,
    "saved twice": table(with_column("", "0123", with_column("Unnamed: 0", "7319"))),
    "joined by pandas": table(with_column("", "0123", [list("0120"), *ROWS])),
    "one-hot by name": table(
        [
            [*"abc", "is_owl", "is_cat", "is_dog"],
            *([*row[:3], *("01"[row[3] == k] for k in "201")] for row in ROWS),
        ]
    ),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": table([HEADER, *ROWS], end=",\n"),
    "trailing separator, no header": table(ROWS, end=",\n"),
    "pandas index": table(with_column("", "7319")),
    "id": table(with_column("Id", ["x1", "x2", "x3", "x4"])),
    "a column of notes": table([*row, note] for row, note in zip([HEADER, *ROWS], "nwxyz", strict=True)),
    "index, no header": table(with_column("", "0123", ROWS)),
    "r row names": table([HEADER, *with_column("", "1234", ROWS)]),
    "one-hot": table(
        [[*"abc", "y0", "y1", "y2"], *([*row[:3], *("01"[row[3] == k] for k in "012")] for row in ROWS)]
    ),
    "text labels": table([[*row[:3], ["cat", "dog", "owl"][int(row[3])]] for row in ROWS]),
    "unicode minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


def read(content, model=None, **options):
    Path("table").write_bytes(content if isinstance(content, bytes) else content.encode())
    blocks = []
    model = model or saved_model(LAYERS, class_names="cat,dog,owl", scale="none")
    mlp_eval.evaluate(model, mlp_eval.load_data("table", **options), on_predictions=blocks.append)
    return np.concatenate([each.probabilities for each in blocks]), np.concatenate(
        [each.labels for each in blocks]
    )


def assert_clean(found, times=1):
    values = np.array(ROWS * times, float)
    np.testing.assert_allclose(found[0], probabilities(LAYERS, values[:, :3]), atol=1e-6)
    assert found[1].tolist() == values[:, 3].tolist()


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(form):
    assert_clean(read(FORMS[form]))


def test_gzip():
    assert_clean(read(gzip.compress(CLEAN.encode())))


def test_blocks_end_anywhere(monkeypatch):
    monkeypatch.setattr(text_table, "BLOCK_BYTES", 200)
    rows = with_column("note", ['"two\nlines, and a ""quote"""'] * 400, [HEADER, *ROWS * 100])
    assert_clean(read(table(rows), ignore_column="note"), times=100)


def test_whole_numbers_may_give_way_to_others(monkeypatch):
    monkeypatch.setattr(text_table, "BLOCK_BYTES", 50)
    rows = [[1, 2, 0]] * 100 + [[300, 2, 0]] * 10 + [[1.5, 1.25, 0]] * 10 + [[-1, -2, 0]] * 10
    found, _ = read(table([["a", "b", "label"], *(map(str, row) for row in rows)]), passthrough(2))
    np.testing.assert_allclose(found, probabilities([(np.eye(2), 0)], np.array(rows)[:, :2]), atol=1e-6)


def test_stored_feature_names_are_matched_by_name():
    model = saved_model(LAYERS, scale="none")._replace(feature_names=("a", "b", "c"))
    shuffled = [[c, "x", a, b, label] for a, b, c, label in [["A", "b", "c", "kind"], *ROWS]]
    assert_clean(read(table(shuffled), model))
    with pytest.raises(mlp_eval.MissingFacts, match="features b"):
        read(CLEAN.replace("b,", "z,"), model)


@pytest.mark.parametrize("column", ["last", "-1", 3, "OUTCOME"])
def test_either_end_could_be_the_labels(column):
    content = "a,b,c,outcome\n0,0.5,3,1\n1,2.5,4,2\n2,1,1,0\n"
    with pytest.raises(mlp_eval.MissingFacts, match="--label-column"):
        read(content)
    assert read(content, label_column=column)[1].tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    "content",
    [
        "1,0.5,3,0\n0,2.5,4,0\n1,1,1,0\n",  # sorted by a label that has not changed yet
        "1,0.5,3,3\n0,2.5,4,1\n1,1,1,2\n",  # labels from 1
        "1,0.5,3,-1\n0,2.5,4,1\n" * 5,  # labels in another coding
        "a,class,c,kind\n0.5,1,3.5,1\n",
    ],
)
def test_a_feature_that_looks_like_labels_is_not_taken_for_them(content):
    with pytest.raises(mlp_eval.MissingFacts, match="--label-column"):
        read(content)


def test_classes_that_are_equal_as_numbers_stay_apart():
    model = saved_model(LAYERS, class_names=["1.1", "1.10", " 2"], scale="none")
    assert read("a,b,c,label\n1,2,3,1.10\n1,2,3,1.1\n1,2,3, 2\n", model)[1].tolist() == [1, 0, 2]


def test_a_labels_file_is_matched_by_its_index():
    content = table(with_column("", "7319", [HEADER[:3], *(row[:3] for row in ROWS)]))
    for labels in ",0\n7,1\n3,0\n1,2\n9,1\n", "species\ndog\ncat\nowl\ndog\n":
        Path("labels").write_text(labels)
        assert_clean(read(content, labels="labels"))
    Path("labels").write_text("id,label\n1,2\n3,0\n7,1\n9,1\n")
    assert_clean(read(content, labels="labels"))


def test_a_blank_corner_pixel_is_not_the_label(cli):
    saved_model(random_layers(64, 10), scale="unit")
    for place, rows in ("first", [[row, *[0] * 64] for row in range(10)]), ("last", [[*[0] * 64, 7]]):
        result = cli("evaluate --weights net.json --format json --data", write_csv("digits.csv", rows)).json
        assert result["data"]["label_column"] == {"value": place, "origin": "data"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("0.75", ""), "line 3, column b is empty"),
        (table(ROWS).replace("-1.25", ""), r"line 1, column 1 \(from 0\) is empty"),
        (table(ROWS).replace("-1.25", "?"), "line 1, column 1"),
        (CLEAN.replace("7,2", "7,"), "line 4, column label is empty"),
        (CLEAN.replace("0.75", "NaN"), "line 3, column b: 'NaN'"),
        (CLEAN.replace("0.75", "0,75"), "line 3 has 5 cells"),
        (table(ROWS).replace("0.5,", "", 1), "line 1 has 3 cells"),
        (CLEAN + CLEAN, "line 6, column a"),
        (CLEAN + "Total,1,2,3\n", "line 6, column a"),
        ("a;b;c;label\n1,234;5;6;1\n", "decimals or thousands"),
        ("a;b;c;label\n1.234;5;6;1\n", "decimals or thousands"),
        ("a;b;c;label\n1.234;5,5;6;1\n", "decimals or thousands"),
        ("0,1,2,3\n4,5,6,1\n", "may be a header"),
        (table(with_column("extra", "9371")), "4 features, but the model takes 3.*--ignore-column"),
        (table([list("0120"), *ROWS]), "may be a header"),
        ("NA,NA,NA,dog\n" + FORMS["text labels"], "line 1, column 0"),
        (FORMS["a column of notes"].replace("x", '"x'), "line 3 has a stray quote"),
        (FORMS["a column of notes"].replace("w", '"w').replace("y", '"y'), "line 2 has a stray quote"),
        ("x,z,colour,y\n1,2,1,0.5\n", "taken from column y"),
        (table([HEADER]), "0 rows"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
    ids=range(21),
)
def test_faults_name_their_place(content, cause):
    with pytest.raises(mlp_eval.FileError, match=cause):
        read(content)


@pytest.mark.parametrize(
    "content", [CLEAN, table(ROWS), table(row[:3] for row in ROWS), FORMS["pandas index"]]
)
def test_predict_takes_a_table_with_or_without_labels(content):
    Path("table").write_text(content)
    found = mlp_eval.predict(saved_model(LAYERS, scale="none"), "table")
    assert_clean((found.probabilities, np.array([1, 0, 2, 1])))
    assert found.sources[3] == "table:3"


@pytest.mark.parametrize(
    "rows",
    [
        ['"43,396.35",2,cat', '"1,500",0.5,dog'],
        ["43\N{NO-BREAK SPACE}396,35;2;cat", "1 500;0,5;dog"],
        ["43.396,35;2;cat", "1.500;0,5;dog"],
        ["43'396.35\t2\tcat", "1500\t0.5\tdog"],
        ['43396.35, 2, "cat"', '1500, 0.5, "dog"'],
        ['43396.35,   2,   "cat"', '1500,   0.5,   "dog"'],
    ],
)
def test_numbers_whose_marks_are_plain_to_see(rows):
    model = saved_model([(np.diag([1e-4, 1]), np.zeros(2))], scale="none", class_names="cat,dog")
    for order in 1, -1:
        found, labels = read("\n".join(rows[::order] * 3), model)
        np.testing.assert_allclose(np.log(found[:2, 0] / found[:2, 1])[::order], [2.339635, -0.35])
        assert labels[:2][::order].tolist() == [0, 1]


@pytest.mark.parametrize("note", ["two\nlines", "many\n" * 500, "x" * 200_000], ids=len)
@pytest.mark.parametrize("row", [0, 1, 4])
def test_a_quoted_cell_may_be_long_or_have_line_breaks(note, row):
    rows = with_column("note", "wxyz")
    rows[row][0] = f'"{note}"'
    assert_clean(read(table(rows), ignore_column=0))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2,5"], [2.5]),
        (["1,500", "0,5"], [1.5, 0.5]),
        (["1.500", "0.5"], [1.5, 0.5]),
        (["1.500"], None),
        (["1,500"], None),
    ],
)
def test_a_mark_that_shows_late_counts_as_if_it_came_first(monkeypatch, cells, expected):
    monkeypatch.setattr(text_table, "BLOCK_BYTES", 100)
    plain = "3;0;1\n" * 300
    content = "a;b;label\n" + "".join(f"{plain}{cell};0;1\n" for cell in cells)
    if expected is None:
        with pytest.raises(mlp_eval.FileError, match=r"line 302.*decimals or thousands"):
            read(content, passthrough(2))
    else:
        found, _ = read(content, passthrough(2))
        np.testing.assert_allclose(np.log(found[:, 0] / found[:, 1])[300::301], expected, rtol=1e-6)


def test_an_unused_column_does_not_set_the_decimal_mark():
    assert_clean(read(table(with_column("tags", ["1,5"] * 4), "\t"), ignore_column="tags"))
    with pytest.raises(mlp_eval.FileError, match="decimals or thousands"):
        read("a;b;c;label;note\n3.006;5;6;1;at 14.30 today\n", ignore_column="note")

import csv
import json
import pickle
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import AWKWARD_NAMES, passthrough, random_layers, saved_model, write_csv
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mlp_eval


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def awkward(cli):
    """Four of five rows are right. The last class is never predicted."""
    passthrough(5, class_names=AWKWARD_NAMES)
    features = np.eye(5)[[0, 1, 2, 3, 2]].tolist()
    write_csv(
        "table.csv",
        [[*"abcde", "label"], *([*row, name] for row, name in zip(features, AWKWARD_NAMES, strict=True))],
    )
    return lambda *options: cli("evaluate --weights net.json --data table.csv", *options)


def test_json(awkward):
    result = awkward("--format json").json
    assert [each["name"] for each in result["classes"]] == AWKWARD_NAMES
    assert (result["accuracy"], result["classes"][4]["precision"]) == (0.8, None)
    from_api = mlp_eval.evaluate(mlp_eval.load_model("net.json"), mlp_eval.load_data("table.csv")).to_dict()
    assert from_api | {"rows_per_second": 0} == result | {"rows_per_second": 0}


def test_text_columns_stay_aligned(awkward):
    blocks = awkward().out.split("\n\n")
    for lines in blocks[2].splitlines(), blocks[3].splitlines()[1:]:
        assert len({sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in lines}) == 1
    assert "n/a" in blocks[2].splitlines()[5]
    assert "rows: true class, columns: predicted class" in blocks[3]


def test_csv_holds_no_formula(awkward):
    rows = rows_of(awkward("--format csv --predictions out.csv").out)
    assert [row["name"] for row in rows if row["kind"] == "class"] == [
        "accuracy",
        "<b>",
        "'=1+1",
        "a|b",
        "お",
    ]
    assert (rows[4]["precision"], rows[-1]["accuracy"]) == ("", "0.8")
    last = rows_of(Path("out.csv").read_text(encoding="utf-8"))[-1]
    assert [last[key] for key in ("source", "label", "prediction", "correct")] == [
        "table.csv:4",
        "お",
        "'=1+1",
        "false",
    ]
    assert float(last["p_=1+1"]) == pytest.approx(np.e / (np.e + 4), abs=1e-7)


def test_markdown_holds_no_markup(awkward):
    text = awkward("--format markdown").out
    assert "<b>" not in text
    assert {line.replace("\\|", "").count("|") for line in text.split("\n\n")[2].splitlines()} == {8}


def test_names_cannot_steer_the_terminal(cli):
    passthrough(2, class_names=["\x1b[2Jwipe", "two\nlines"])
    np.savez("data.npz", x=np.eye(2), y=[0, 0])
    for command in "evaluate --data", "evaluate --format markdown --data", "predict":
        assert "x1b" in cli(command, "data.npz --weights net.json").out


@pytest.mark.parametrize("classes", [2, 10, 16, 20, 21, 300])
def test_text_fits_the_screen_with_any_classes(cli, classes):
    saved_model(
        random_layers(3, classes),
        scale="none",
        class_names=[f"a very long name {'お' * 20} {at}" for at in range(classes)],
    )
    random = np.random.default_rng(0)
    np.savez("data.npz", x=random.normal(size=(9000, 3)), y=random.integers(0, classes, 9000))
    lines = cli("evaluate --weights net.json --data data.npz").out.splitlines()
    assert max(len(line) + line.count("お") for line in lines) <= 80
    assert 15 < len(lines) < 80


def test_predict_in_each_format(cli):
    passthrough(3)
    np.save("rows.npy", [[0, 0, 30.0], [1, 0, 0]])
    expected = mlp_eval.predict(mlp_eval.load_model("net.json"), "rows.npy").to_list() * 2
    command = "predict rows.npy rows.npy --weights net.json"
    as_json, as_csv = cli(command, "--format json").json, rows_of(cli(command, "--format csv").out)
    for wanted, found, row in zip(expected, as_json, as_csv, strict=True):
        assert found == wanted | {"probabilities": pytest.approx(wanted["probabilities"], abs=1e-8)}
        assert [*row.values()][:2] == [found["source"], found["prediction"]]
        assert [float(row[f"p_{index}"]) for index in range(3)] == found["probabilities"]
    assert "rows.npy:1  ->  0  (0: 0.5761" in cli(command).out


def test_multilabel_from_a_table(cli):
    passthrough(2)
    write_csv("table.csv", [["a", "b", "red", "round"], [3, 2.5, 1, 1], [-1, 4, 0, 0], [-2, -2, 0, 0]])
    command = "evaluate --weights net.json --data table.csv"
    cli(command).fails(2, "--multilabel")
    text = cli(command, "--multilabel --predictions out.csv --report page.html").out
    assert "2/3" in text
    assert "element-wise accuracy 83.33%" in text
    assert [row["prediction"] for row in rows_of(Path("out.csv").read_text())] == ["0+1", "1", ""]
    cli(command, "--multilabel --output-activation softmax").fails(2, "sigmoid")


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ("--min-accuracy 0.8", 0),
        ("--min-accuracy 0.800001", 3),
        ("--min-recall 0", 0),
        ("--min-recall 0.01", 3),
    ],
)
def test_gates_print_the_result_and_compare_unrounded(awkward, gate, code):
    outcome = awkward(gate, "--format json")
    assert (outcome.code, json.loads(outcome.out)["correct"]) == (code, 4)


@pytest.mark.parametrize("value", ["93", "-0.1", "nan"])
def test_a_gate_is_a_fraction(awkward, value):
    awkward("--min-accuracy", value).fails(2, "between 0 and 1")


@pytest.mark.parametrize(
    "outputs", ["--predictions table.csv", "--report ./net.json", "--report a --predictions a"]
)
def test_an_output_never_replaces_an_input(awkward, outputs):
    awkward(outputs).fails(2, "in use")
    assert awkward().code == 0


def test_gaps_are_counted_briefly_by_column(cli):
    saved_model(random_layers(6, 2), scale="none", fill="0")
    rows = [["" if column >= row else 0.5 for column in range(6)] + [row % 2] for row in range(7)]
    write_csv("data.csv", [[*"abcdef", "label"], *rows])
    run, line = "--weights net.json --data data.csv", "6 in f, 5 in e, 4 in d, 6 in 3 other columns"
    data = cli("evaluate", run, "--format json").json["data"]
    assert data["gaps"] == dict(zip("abcdef", range(1, 7), strict=True))
    assert "unseen_categories" not in data
    assert line in cli("evaluate", run).out
    assert line in cli("evaluate", run, "--format csv").err
    assert cli("compare net.json net.json --data data.csv --format markdown").out.count(line) == 1
    predicted = cli("predict data.csv --weights net.json --batch-size 1")
    assert (line in predicted.err, "Gaps" in predicted.out) == (True, False)


def test_unseen_categories_are_counted_and_shown(cli):
    table = pd.DataFrame({"town": ["a", "b"] * 5, "name": list("qrstuvwxyz"), "label": np.arange(10.0)})
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]))
    model = make_pipeline(encoder, LinearRegression()).fit(table[["town", "name"]], table["label"])
    Path("net.pkl").write_bytes(pickle.dumps(model))
    table.loc[:2, "town"] = "c"
    table.to_csv("data.csv", index=False)
    run = "evaluate --weights net.pkl --data data.csv"
    assert cli(run, "--format json --report page.html").json["data"]["unseen_categories"] == {"town": 3}
    assert "3 in town" in cli(run).out
    assert Path("page.html").read_text(encoding="utf-8").count("(unseen)") == 3

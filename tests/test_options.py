"""Nothing that a user states is dropped unseen, and every open fact is named at once."""

import json
import os
import pty
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, FIXTURES, logits, named, random_layers, saved_model, write_csv

from mlp_eval.cli.asking import quoted

LAYERS = random_layers(6, 5, 3)
FEATURES = np.random.default_rng(0).normal(size=(200, 6)).round(3)
LABELS = logits(LAYERS, FEATURES).argmax(axis=1)
RECORDED = FIXTURES / "sklearn_standard.joblib"  # logistic layers, a softmax, and the classes cat, dog, owl


@pytest.fixture(autouse=True)
def files(isolated):
    saved_model(LAYERS, scale="none")
    np.savez("bare.npz", **named(LAYERS))
    np.savez("data.npz", x=FEATURES, y=LABELS)
    write_csv(
        "data.csv",
        [[*"abcdef", "kind"], *([*row, label] for row, label in zip(FEATURES, LABELS, strict=True))],
    )


@pytest.mark.parametrize(
    ("option", "recorded"),
    [
        ("--activation relu", "sigmoid"),
        ("--output-activation sigmoid", "softmax"),
        ("--class-names dog,cat,owl", "cat, dog, owl"),
        ("--feature-names b,a,c,d,e,f", "a, b, c"),
        ("--feature-names p,q,d,c,e,f", "a, b, c"),
        ("--batchnorm after", "no batch norm"),
    ],
)
def test_an_option_against_a_frameworks_file_names_both(cli, option, recorded):
    cli("predict data.npz --weights", RECORDED, option).fails(2, option.split()[0], "records", recorded)


def test_an_option_may_repeat_a_frameworks_file_and_overrules_our_own(cli):
    assert (
        cli("predict data.npz --activation sigmoid --output-activation softmax --weights", RECORDED).code == 0
    )
    result = cli("evaluate --weights net.json --data data.npz --activation relu --format json").json
    assert result["model"]["activation"] == {"value": "relu", "origin": "option"}
    assert result["accuracy"] < 1


@pytest.mark.parametrize(
    "option",
    [
        "--label-column kind",
        "--ignore-column a",
        "--prepare digit",
        "--split train",
        "--layout in-out",
        "--layer-order w1,w2",
        "--part model",
        "--batchnorm-eps 0.001",
        "--batchnorm before",
        "--image-shape 4,4",
        "--feature-names a,b,c,d,e,f",
        "--weights bare.npz",
        "--data data.csv",
    ],
)
def test_an_option_that_does_not_apply_is_a_usage_error(cli, option):
    cli("evaluate --weights net.json --data data.npz", option).fails(2, option.split()[0])


def test_a_column_must_be_in_one_of_the_commands_tables(cli):
    command = "predict data.npz --weights net.json --scale standard --fit-on data.csv --label-column"
    assert cli(command, "kind").code == 0
    cli(command, "sort").fails(2, "--label-column sort")
    cli("predict data.csv --weights net.json --ignore-column sort").fails(2, "--ignore-column sort")
    cli("convert-weights bare.npz --activation tanh --ignore-column kind").fails(2, "--fit-on")


def test_compare_refuses_an_option_that_fills_nothing(cli):
    command = "compare net.json net.json --data data.npz"
    cli(command, "--activation relu").fails(2, "--activation", "no model leaves that open")
    assert cli(command, "--activation tanh --scale none").code == 0


def test_figures_that_are_asked_for_are_in_the_csv(cli):
    command = (
        "evaluate --weights net.json --data data.npz --limit 50 --activation relu --curves --top-k 2 --format"
    )
    expected, lines = cli(command, "json").json, cli(command, "csv").out.splitlines()
    rows = [dict(zip(lines[0].split(","), line.split(","), strict=True)) for line in lines[1:]]
    assert float(rows[0]["roc_auc"]) == expected["classes"][0]["roc_auc"]
    assert float(rows[-1]["top2_accuracy"]) == expected["top2_accuracy"]


def test_facts_about_the_model_and_the_data_are_asked_at_once(cli):
    rows = [[row % 2, *(FEATURES[row, 1:] * 30 + 50), LABELS[row]] for row in range(200)]
    write_csv("raw.csv", [[*"abcdef", "kind"], *rows])
    cli("evaluate --weights bare.npz --data raw.csv").fails(2, "--activation:", "--label-column:", "--scale:")


def test_the_command_to_paste_runs(cli):
    np.savez("pixels.npz", x=FEATURES, y=LABELS)
    refusal = cli("evaluate --weights net.json --data pixels.npz --scale=unit")
    (command,) = [line for line in refusal.err.splitlines() if line.startswith("  mlp-eval ")]
    assert "200/200" in cli(shlex.split(command)[1:]).out


def test_one_bare_output_is_no_probability_until_something_says_so(cli):
    saved_model(random_layers(6, 1), "one.json", scale="none")
    cli("predict data.npz --weights one.json").fails(2, "--output-activation sigmoid")
    assert cli("predict data.npz --weights one.json --output-activation sigmoid").code == 0
    np.savez("two.npz", x=FEATURES, y=LABELS % 2)
    assert cli("evaluate --weights one.json --data two.npz").code == 0


def test_an_answer_at_the_prompt_is_for_the_model_that_was_asked_about():
    np.savez("second.npz", **named(LAYERS))
    ours, theirs = pty.openpty()
    os.write(ours, b"tanh\nrelu\n")
    arguments = "compare bare.npz second.npz --data data.npz --scale none --format json"
    done = subprocess.run(
        [*COMMAND, *arguments.split()], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=60
    )
    os.close(ours)
    os.close(theirs)
    assert [json.loads(done.stdout)[side]["model"]["activation"]["value"] for side in "ab"] == [
        "tanh",
        "relu",
    ]


def test_settings_that_all_rank_at_chance_point_to_the_default_data(cli, shared):
    np.savez("other.npz", **named(random_layers(784, 8, 10)))
    cli("evaluate --weights other.npz").fails(2, "the data were MNIST")
    assert "the data were MNIST" not in cli("evaluate --weights other.npz --data mnist").err


def test_predict_expands_a_pattern_that_the_shell_left(cli):
    for name in "ab":
        np.save(f"{name}.npy", FEATURES[:2])
    answers = cli("predict *.npy --weights net.json --format json").json
    assert [each["source"] for each in answers] == ["a.npy:0", "a.npy:1", "b.npy:0", "b.npy:1"]


def test_a_command_is_quoted_for_cmd_exe():
    words = ["mlp-eval", r"C:\nets\a.pt", r"C:\my data" + "\\", "a&b", "100%"]
    assert quoted(words, is_windows=True) == r'mlp-eval C:\nets\a.pt "C:\my data\\" "a&b" "100"^%""'


def test_a_file_address_may_hold_escapes(cli, shared):
    Path("my mirror").symlink_to(shared / "mirror")
    assert (
        cli("download --split test --cache-dir new --mirror", Path("my mirror").absolute().as_uri()).code == 0
    )

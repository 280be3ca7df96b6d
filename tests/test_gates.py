"""--require, for every task."""

from pathlib import Path

import numpy as np
import pytest
from helpers import passthrough

RUN = "evaluate --weights net.json --data data.npz"


def prepare(task):
    random = np.random.default_rng(0)
    outputs = random.normal(size=(80, {"two classes": 2}.get(task, 3)))
    blurred = outputs + random.normal(0, 0.5, outputs.shape)
    passthrough(outputs.shape[1], regression=task == "regression")
    labels = {"regression": blurred, "multi-label": blurred > 0}.get(task, blurred.argmax(axis=1))
    np.savez("data.npz", x=outputs, y=labels)
    return RUN + " --multilabel" * (task == "multi-label")


def numbers_in(result):
    nested = {
        f"{key}.{part}": item
        for key, value in result.items()
        if isinstance(value, dict) and key not in ("model", "data")
        for part, item in value.items()
    }
    figures = {key: value for key, value in (result | nested).items() if isinstance(value, (int, float))}
    return {key: value for key, value in figures.items() if key not in ("format", "rows_per_second")}


@pytest.mark.parametrize(
    ("task", "extras"),
    [
        ("two classes", "--curves"),
        ("three classes", "--curves --top-k 2"),
        ("multi-label", "--curves"),
        ("regression", ""),
    ],
)
def test_every_figure_is_a_gate_that_turns_on_what_it_needs(cli, task, extras):
    run = prepare(task)
    figures = numbers_in(cli(run, extras, "--format json").json)
    for relation, failures in (">=", 0), ("<=", 0), (">", len(figures)), ("<", len(figures)):
        outcome = cli(run, [f"--require={key} {relation} {value!r}" for key, value in figures.items()])
        assert (outcome.code, outcome.err.count("Gate failed")) == (3 if failures else 0, failures)
        assert "Speed" in outcome.out
    listed = cli(run, "--require nothing>0").err.partition("The figures are ")[2].strip().rstrip(".")
    assert set(listed.split(", ")) - {"topK_accuracy", "rows_per_second"} == set(figures) - {"top2_accuracy"}


def test_a_gate_looks_the_right_way(cli):
    run = prepare("regression")
    assert [cli(run, "--require", gate).code for gate in ("rmse<=9", "rmse>=9", "R2>-1e3")] == [0, 3, 0]


def test_an_undefined_figure_fails(cli):
    outcome = cli(prepare("regression"), "--limit 1 --require r2<=1")
    assert (outcome.code, "r2 is undefined" in outcome.err) == (3, True)


@pytest.mark.parametrize(
    "gate",
    ["accuracy", "accuracy=1", "accuracy>=nan", "accuracy>90%", "rmse<9", "roc_auc>0", "top4_accuracy>0"],
)
def test_a_faulty_gate_lists_the_figures_before_any_output(cli, gate):
    cli(prepare("three classes"), "--predictions out.csv --require", gate).fails(2, "macro.f1", "mcc")
    assert not Path("out.csv").exists()


def test_a_run_has_one_k(cli):
    cli(prepare("three classes"), "--top-k 1 --require top2_accuracy>0").fails(2, "same K")

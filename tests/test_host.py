"""Nothing of the user's is lost, and the host's process and memory are left alone."""

import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, idx_bytes, peak_megabytes, random_layers, saved_model, write_csv
from PIL import Image

import mlp_eval
from mlp_eval.files import limits

EVALUATE = ["evaluate", "--weights", "net.json", "--data"]
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX streams and signals")


@pytest.fixture
def model():
    np.savez("data.npz", x=np.ones((5, 64)), y=np.arange(5) % 2)
    return saved_model(random_layers(64, 2), scale="unit")


@needs_posix
@pytest.mark.parametrize(
    ("stream", "path"),
    [
        ("stdout", "/dev/stdout"),
        ("stderr", "/dev/stderr"),
        ("stdout", "/dev/fd/1"),
        ("stdout", "log"),
        ("stdout", "-"),
    ],
)
@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_log_keeps_its_lines(model, stream, path, mode):
    with open("log", mode) as log:
        print("earlier", file=log, flush=True)
        subprocess.run([*COMMAND, *EVALUATE, "data.npz", "--predictions", path], check=True, **{stream: log})
    lines = Path("log").read_text().splitlines()
    assert lines[:2] == ["earlier", "source,label,prediction,correct,p_0,p_1"]
    assert lines[6].startswith("data.npz:4,")
    assert any(line.startswith("Accuracy") for line in lines) == (stream == "stdout")


@pytest.mark.parametrize("option", ["--predictions", "--report"])
def test_no_file_of_the_data_is_replaced(cli, model, option):
    for name in "images/0", "images/1", "idx":
        Path(name).mkdir(parents=True)
    for name in "01":
        Image.fromarray(np.pad(np.eye(4, dtype=np.uint8) * 255, 2)).save(f"images/{name}/a.png")
    Path("idx/images").write_bytes(idx_bytes(np.full((2, 8, 8), 200, np.uint8)))
    Path("idx/labels").write_bytes(idx_bytes(np.zeros(2, np.uint8)))
    for folder, target in ("images", Path("images/1/a.png")), ("idx", Path("idx/labels")):
        before = target.read_bytes()
        cli(EVALUATE, folder, option, target).fails(2, str(target))
        assert target.read_bytes() == before
        for _ in range(2):  # a report may lie among the data, and be replaced
            assert (
                cli(EVALUATE, folder, option, f"{folder}/out.{'csv' if 'pred' in option else 'html'}").code
                == 0
            )


@pytest.mark.parametrize(
    "command",
    [
        "evaluate --weights net.json --data data.npz --predictions",
        "compare net.json net.json --data data.npz --report",
        "convert-weights net.json --force -o",
    ],
)
def test_a_read_only_file_is_not_replaced(cli, model, command):
    Path("kept").write_text("mine")
    Path("kept").chmod(0o444)
    cli(command, "kept").fails(1, "read-only")
    assert Path("kept").read_text() == "mine"


@pytest.mark.parametrize("rows", [10, 300_000], ids=["cut short", "as long"])
@pytest.mark.parametrize("limit", [None, 290_000])
def test_an_array_that_is_rewritten_during_the_pass_is_an_error(rows, limit):
    np.save("x.npy", np.zeros((300_000, 4)))
    np.save("y.npy", np.zeros(300_000))
    model, data = (
        saved_model(random_layers(4, 2), scale="none"),
        mlp_eval.load_data("x.npy", labels="y.npy", limit=limit),
    )
    with pytest.raises(mlp_eval.FileError, match="changed while it was being read"):
        mlp_eval.evaluate(model, data, on_predictions=lambda _: np.save("x.npy", np.ones((rows, 4))))


@needs_posix
def test_a_hang_up_leaves_no_temporary_file():
    saved_model(random_layers(4, 2), scale="none")
    np.savez_compressed("long.npz", x=np.zeros((5_000_000, 4), "u1"), y=np.zeros(5_000_000, "u1"))
    with subprocess.Popen(
        [*COMMAND, *EVALUATE, "long.npz", "--predictions", "out.csv"],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        while not list(Path().glob(".*.part")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 130
    assert not [*Path().glob(".*.part"), *Path().glob("out.csv")]


def test_threads_leave_the_warning_filters_and_floating_point_state_alone(monkeypatch):
    model = saved_model(random_layers(2, 2), scale="none")
    write_csv("table.csv", [["a", "b", "label"], *([row / 7, row % 5, row % 2] for row in range(20_000))])
    filters, loadtxt, seen = warnings.filters, np.loadtxt, []
    before = list(filters), np.geterr(), np.longdouble(1) / 3

    def watched(*arguments, **keywords):
        seen.append(warnings.filters is filters and (filters, np.geterr(), np.longdouble(1) / 3) == before)
        return loadtxt(*arguments, **keywords)

    monkeypatch.setattr(np, "loadtxt", watched)
    with ThreadPoolExecutor(4) as pool:
        counts = set(pool.map(lambda _: mlp_eval.evaluate(model, "table.csv").correct, range(8)))
    assert len(counts) == 1
    assert set(seen) == {True}
    assert (warnings.filters, np.geterr(), np.longdouble(1) / 3) == before


@needs_posix
def test_many_classes_take_as_much_memory_from_a_table_as_from_arrays():
    saved_model(random_layers(2, 10_000), scale="none")
    features, labels = np.arange(40_000).reshape(-1, 2) % 7, np.arange(20_000) % 50
    np.savez("data.npz", x=features, y=labels)
    write_csv("data.csv", [["a", "b", "label"], *np.column_stack([features, labels]).tolist()])
    (_, _, arrays), (code, errors, table) = (
        peak_megabytes(*EVALUATE, *data) for data in (["data.npz"], ["data.csv", "--format", "markdown"])
    )
    assert code == 0, errors
    assert table < arrays + 50


@needs_posix
def test_curves_for_too_many_scores_are_refused_before_they_are_kept():
    saved_model(random_layers(1, 10_000), scale="none")
    write_csv("data.csv", [["a", "label"], *[[0.5, 7]] * 30_000])
    code, errors, peak = peak_megabytes(*EVALUATE, "data.csv", "--curves")
    assert (code, "--limit 25000" in errors) == (2, True)
    assert peak < 150


@needs_posix
def test_a_text_file_of_labels_is_streamed():
    saved_model(random_layers(1, 2), scale="none", class_names="no,yes")
    np.save("x.npy", np.zeros((3_000_000, 1), "u1"))
    Path("y.txt").write_text("no\nyes\n" * 1_500_000)
    code, errors, peak = peak_megabytes(*EVALUATE, "x.npy", "--labels", "y.txt")
    assert code == 0, errors
    assert peak < 150


@pytest.mark.parametrize("data", ["data.npz", "data.csv"])
def test_curves_past_their_limit_are_refused(cli, monkeypatch, model, data):
    write_csv("data.csv", [[1] * 64 + [row % 2] for row in range(5)])
    monkeypatch.setattr(limits, "CURVE_SCORES", 8)
    cli(EVALUATE, data, "--curves", "--label-column last" * (data == "data.csv")).fails(2, "--limit 4")

"""The tool as a process: start-up, signals, pipes, disks and terminals."""

import fcntl
import os
import pty
import resource
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, PROJECT, outside, passthrough, process, random_layers, saved_model
from threadpoolctl import threadpool_info

import mlp_eval
from mlp_eval.cli import console
from mlp_eval.cli.main import COMMANDS


def python(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True)


def test_the_example_is_small_and_needs_no_network():
    assert sum(path.stat().st_size for path in (PROJECT / "mlp_eval/example").iterdir()) < 100_000
    done = process("evaluate", "--example")
    assert (done.returncode, done.stderr) == (0, "")
    assert "522/540" in done.stdout
    assert "\x1b" not in done.stdout


def test_version():
    assert mlp_eval.__version__ in process("--version").stdout


def test_help_has_examples_and_loads_no_numpy():
    calls = "".join(f"main([{name!r}, '--help']);" for name in COMMANDS)
    text = python(
        f"import sys; from mlp_eval.cli.main import main; main(['--help']); {calls} print(*sys.modules)"
    )
    assert all(f"  mlp-eval {name} " in text for name in COMMANDS)
    assert "numpy" not in text.split()


def test_shell_completion():
    words = {
        "_MLP_EVAL_COMPLETE": "bash_complete",
        "COMP_WORDS": "mlp-eval evaluate --batch-s",
        "COMP_CWORD": "2",
    }
    assert process(env=os.environ | words).stdout.strip() == "plain,--batch-size"


def test_the_library_leaves_its_hosts_threads_as_they_were():
    assert (
        python("import os; before = dict(os.environ); from mlp_eval import *; print(before == os.environ)")
        == "True\n"
    )
    before = threadpool_info()
    mlp_eval.predict(saved_model(random_layers(500, 500, 2), scale="none"), np.ones((5000, 500), "f"))
    assert threadpool_info() == before


@pytest.fixture
def long_job():
    passthrough(10)
    np.savez("data.npz", x=np.ones((600_000, 10), np.uint8), y=np.ones(600_000, np.uint8))
    Path("out.csv").write_text("old")
    return ["evaluate", "--weights", "net.json", "--data", "data.npz", "--predictions", "out.csv"]


def assert_nothing_lost(errors):
    assert "Traceback" not in errors
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt(long_job, number):
    def heed():  # a shell ignores Ctrl-C for its background jobs, and so for their children
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([*COMMAND, *long_job], stderr=subprocess.PIPE, text=True, preexec_fn=heed) as run:
        while run.poll() is None and not any(path.stat().st_size for path in Path().glob(".*.part")):
            time.sleep(0.002)
        run.send_signal(number)
        assert_nothing_lost(run.stderr.read())
    assert run.returncode == 130


def test_a_full_disk_under_a_file(long_job):
    done = process(
        *long_job, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    )
    assert_nothing_lost(done.stderr)
    assert (done.returncode, "out.csv could not be written" in done.stderr) == (1, True)


def test_a_full_disk_under_stdout():
    with outside("/dev/full", "/dev/full").open("w") as full:
        done = subprocess.run(
            [*COMMAND, "evaluate", "--example"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (1, "Error: The output: no space left on device.\n")


def test_a_closed_pipe(long_job):
    command = [*COMMAND, "predict", "data.npz", "--weights", "net.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.stderr.read() == b""
    assert run.returncode == 141


@pytest.mark.parametrize("form", ["text", "json", "csv", "markdown"])
def test_a_terminal_that_is_not_utf_8(form):
    passthrough(2, class_names="お,é")
    np.savez("data.npz", x=np.eye(2), y=[0, 1])
    done = process(
        "evaluate",
        "--weights=net.json",
        "--data=data.npz",
        "--format",
        form,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, "u304a" in done.stdout) == (0, True)


@pytest.mark.parametrize(("quiet", "shown"), [("", True), ("--quiet", False)])
def test_progress_appears_on_a_terminal(cli, monkeypatch, quiet, shown):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    monkeypatch.setattr(console, "BAR_DELAY_SECONDS", -1)
    with (
        open(theirs, "w") as terminal,
        open(ours, "rb", buffering=0) as screen,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stderr", terminal)
        assert cli("evaluate --example", quiet).code == 0
        print("end", file=terminal, flush=True)
        seen = b""
        while b"end" not in seen:
            seen += screen.read(10_000)
    assert (b"540/540" in seen) == shown

"""The kinds of fault in ../shared/cases, each with the command that a user would type."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("group", ["safe", "core", "tables", "models"])
def test_the_group_holds(shared, group):
    tool = Path(sys.executable).with_name("mlp-eval")
    done = subprocess.run(
        [sys.executable, shared / "cases/run", "--tool", tool, group], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

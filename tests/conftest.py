import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import PROJECT, outside

from mlp_eval.cli.main import main


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder and cache, and a mirror that keeps it off the network."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLP_EVAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MLP_EVAL_MIRROR", str(tmp_path / "no-mirror"))
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def shared(monkeypatch, tmp_path_factory):
    folder = outside(PROJECT.parent / "shared", "the real MNIST files and models in ../shared")
    monkeypatch.setenv("MLP_EVAL_MIRROR", str(folder / "mirror"))
    monkeypatch.setenv("MLP_EVAL_CACHE", str(tmp_path_factory.getbasetemp() / "shared-cache"))
    return folder


@pytest.fixture
def fashion():
    return outside(Path("/usr/share/datasets/fashion-mnist"), "Debian's dataset-fashion-mnist")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def fails(self, code, *phrases):
        assert (self.code, self.out) == (code, ""), self.err
        for phrase in phrases:
            assert phrase in self.err


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Text is split at spaces; paths and lists go as they are."""

    def run(*parts):
        words = [
            word
            for part in parts
            for word in (
                part.split() if isinstance(part, str) else part if isinstance(part, list) else [part]
            )
        ]
        capsys.readouterr()
        code = main(list(map(str, words)))
        return Outcome(code, *capsys.readouterr())

    return run

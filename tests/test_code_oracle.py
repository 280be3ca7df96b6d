"""`--code` and TorchScript against PyTorch's own outputs, on the programs of make_code_fixtures.py.

MLP_EVAL_CODE_SWEEP may name a folder with more of them.
"""

import json
import os
import re
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES
from scipy.special import expit, softmax

import mlp_eval

FOLDERS = [FIXTURES / "code", *map(Path, filter(None, [os.environ.get("MLP_EVAL_CODE_SWEEP")]))]
SOURCE_FILE = r"(train|network)\.(py|ipynb)"
TORCHSCRIPT = ("scripted.pt", "traced.pt")  # these hold their own code


def saved_models(are_refused):
    return [
        pytest.param(folder.resolve(), name, case, form, id=f"{folder.name}-{name}-{form}")
        for folder in FOLDERS
        for name, case in json.loads((folder / "cases.json").read_text()).items()
        for form in case["weights"]
        if (case["outputs_are"] == "refused") == are_refused
    ]


@cache
def weights_in(folder):
    with tarfile.open(folder / "weights.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def load(folder, name, case, form):
    Path(form).write_bytes(weights_in(folder)[f"{name}/{form}"])
    code = [] if form in TORCHSCRIPT else case["code"]
    for path, source in case["sources"].items() if code else ():
        Path(path).write_text(source)
    is_one_logit = case["outputs_are"] == "logits" and len(case["outputs"][0]) == 1
    output = "sigmoid" if is_one_logit else None
    return mlp_eval.load_model(form, code=code, scale="none", output_activation=output)


def expected_probabilities(case):
    outputs = np.array(case["outputs"])
    is_binary = outputs.shape[1] == 1
    if case["outputs_are"] == "log-probabilities":
        outputs = np.exp(outputs)
    if case["outputs_are"] == "logits":
        outputs = expit(outputs) if is_binary else softmax(outputs, axis=1)
    return np.hstack([1 - outputs, outputs]) if is_binary else outputs


@pytest.mark.parametrize(("folder", "name", "case", "form"), saved_models(are_refused=False))
def test_outputs_are_pytorchs_and_survive_conversion(folder, name, case, form):
    try:
        model = load(folder, name, case, form)
    except mlp_eval.MlpEvalError as error:
        # A setting from a file or from the command line may stop the run, but is never taken from a default.
        assert form in case["may_be_refused"] or "argparse.ArgumentParser" in str(error), error
        assert re.search(SOURCE_FILE, str(error))
        return
    rows = np.array(case["rows"], np.float32)
    probabilities = mlp_eval.predict(model, rows).probabilities
    np.testing.assert_allclose(probabilities, expected_probabilities(case), rtol=0, atol=1e-4)
    mlp_eval.save_model(model, "converted.json")
    converted = mlp_eval.predict(mlp_eval.load_model("converted.json"), rows).probabilities
    np.testing.assert_array_equal(converted, probabilities)


@pytest.mark.parametrize(("folder", "name", "case", "form"), saved_models(are_refused=True))
def test_what_depends_on_chance_or_on_the_batch_is_refused_with_its_file(folder, name, case, form):
    with pytest.raises(mlp_eval.MlpEvalError, match=SOURCE_FILE):
        load(folder, name, case, form)

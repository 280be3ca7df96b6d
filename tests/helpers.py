"""Small models and files for the tests, and a forward pass that shares no code with the product."""

import json
import os
import struct
import subprocess
import sys
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

import mlp_eval

PROJECT = Path(__file__).resolve().parent.parent
FIXTURES = PROJECT / "tests" / "fixtures"
COMMAND = [sys.executable, "-m", "mlp_eval"]
AWKWARD_NAMES = ["accuracy", "<b>", "=1+1", "a|b", "お"]
IDX_CODES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}


def outside(path, what):
    """Something that a fresh clone lacks. CI must have it."""
    if path and Path(path).exists():
        return Path(path)
    return (pytest.fail if os.environ.get("MLP_EVAL_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")


def random_layers(*sizes, seed=0, dtype="f4"):
    random = np.random.default_rng(seed)
    return [
        (
            random.normal(0, 2 / inputs**0.5, (inputs, outputs)).astype(dtype),
            random.normal(0, 0.2, outputs).astype(dtype),
        )
        for inputs, outputs in pairwise(sizes)
    ]


def layers_of(model):
    """The weights and bias of each dense layer, as the file has them."""
    return [(step.parameters["weights"], step.parameters["bias"]) for step in model.graph.dense_steps]


def named(layers):
    return {
        f"{role}{at}": part
        for at, layer in enumerate(layers, 1)
        for role, part in zip("Wb", layer, strict=True)
    }


def logits(layers, features):
    """With tanh between the layers, in float64."""
    values = np.asarray(features, float).reshape(len(features), -1)
    for weights, bias in layers[:-1]:
        values = np.tanh(values @ weights + bias)
    return values @ layers[-1][0] + layers[-1][1]


def probabilities(layers, features):
    return softmax(logits(layers, features), axis=1)


def saved_model(layers, path="net.json", **facts):
    np.savez("layers.npz", **named(layers))
    model = mlp_eval.load_model("layers.npz", activation="tanh", layout="in-out", **facts)
    mlp_eval.save_model(model, path, force=True)
    return mlp_eval.load_model(path)


def passthrough(units, **facts):
    """A model whose logits are its features."""
    return saved_model([(np.eye(units), np.zeros(units))], scale="none", **facts)


def write_json(path, tree):
    Path(path).write_text(json.dumps(tree, default=np.ndarray.tolist))
    return path


def idx_bytes(values):
    head = bytes([0, 0, IDX_CODES[values.dtype.str[1:]], values.ndim]) + struct.pack(
        f">{values.ndim}I", *values.shape
    )
    return head + values.astype(values.dtype.newbyteorder(">")).tobytes()


def write_csv(path, rows):
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def process(*arguments, **how):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **how
    )


def peak_megabytes(*arguments):
    """The exit code, stderr and peak memory of a command, measured from a small parent."""
    parent = (
        "import resource, subprocess, sys;"
        "code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode;"
        "print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-c", parent, *COMMAND, *arguments], capture_output=True, text=True
    )
    code, peak = map(int, done.stdout.split())
    return code, done.stderr, peak / (1e6 if sys.platform == "darwin" else 1e3)


def customers(rows=300, seed=0):
    """A raw table with an id, text, numbers of every size, a class and an amount."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "customer_id": random.permutation(90_000)[:rows],
            "city": random.choice(["Lyon", "Osaka", "Zürich"], rows),
            "sex": random.choice(["female", "male"], rows),
            "age": random.integers(18, 90, rows).astype(float),
            "income": random.lognormal(10.5, 0.4, rows).round(2),
            "floor": random.integers(1, 4, rows),
        }
    )
    merit = (
        (table.age - 54) / 20 + (table.sex == "male") - (table.city == "Lyon") + random.normal(0, 0.4, rows)
    )
    return table.assign(left=(merit > 0.4).astype(int), spend=(60 + 12 * merit).round(2))


def fitted(estimator, features, labels):
    """A few steps of training are enough for a test."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return estimator.fit(features, labels)

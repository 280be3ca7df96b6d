"""MATLAB's and Octave's files, as weights and as data."""

import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import named, probabilities, random_layers
from scipy.io import savemat
from scipy.io.matlab import MatlabObject

import mlp_eval

FEATURES = np.random.default_rng(0).normal(size=(30, 5))
LAYERS = random_layers(5, 7, 3, dtype="f8")
EXPECTED = probabilities(LAYERS, FEATURES)
LABELS = EXPECTED.argmax(axis=1)
THETAS = {f"Theta{at}": np.column_stack([bias, weights.T]) for at, (weights, bias) in enumerate(LAYERS, 1)}


def cell(arrays):
    return np.fromiter(arrays, object)


def save_hdf5(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            file.create_dataset(name, data=np.atleast_2d(values).T).attrs["MATLAB_class"] = np.bytes_(
                "double"
            )
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def save_octave(path, variables):
    with open(path, "w") as file:
        file.write("# Created by Octave 8.4.0\n")
        for name, values in variables.items():
            file.write(
                f"# name: {name}\n# type: matrix\n# rows: {len(values)}\n# columns: {values.shape[1]}\n"
            )
            np.savetxt(file, values, footer="\n", comments="")


def loaded(path="net.mat", **options):
    return mlp_eval.load_model(path, activation="tanh", scale="none", **options)


@pytest.mark.parametrize(
    ("save", "variables"),
    [
        (savemat, THETAS | {"lambda": 0.1, "X": FEATURES, "y": LABELS}),
        (
            savemat,
            {"net": {"W": cell(w.T for w, _ in LAYERS), "b": cell(b for _, b in LAYERS), "act": "tanh"}},
        ),
        (save_hdf5, named(LAYERS)),
        (save_octave, THETAS),
    ],
)
def test_weights(save, variables):
    save("net.mat", variables)
    mlp_eval.save_model(model := loaded(), "net.json")
    found = mlp_eval.predict(model, FEATURES).probabilities
    np.testing.assert_allclose(found, EXPECTED, atol=1e-9)
    assert np.array_equal(mlp_eval.predict(mlp_eval.load_model("net.json"), FEATURES).probabilities, found)


def test_a_bias_column_is_never_guessed():
    np.savez("net.npz", W1=THETAS["Theta1"], W2=THETAS["Theta2"])
    with pytest.raises(mlp_eval.FileError, match="first or last"):
        loaded("net.npz")
    # These chain as they stand too, the other way round.
    np.savez("net.npz", Theta1=FEATURES[:2, :3], Theta2=FEATURES[:3, :3])
    with pytest.raises(mlp_eval.MissingFacts, match="--layout"):
        loaded("net.npz")
    assert loaded("net.npz", layout="out-in").sizes == [2, 2, 3]


def test_a_network_object_is_refused_by_name():
    savemat("net.mat", {"net": MatlabObject(np.array([(np.eye(2),)], [("IW", object)]), "network")})
    with pytest.raises(mlp_eval.FileError, match="MATLAB network object"):
        loaded()


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"X": FEATURES, "y": LABELS[:, None] + 1.0, "m": 30}, "--label-offset 1"),
        ({"set": {"inputs": FEATURES.T, "targets": np.eye(3)[LABELS].T}}, ""),
        ({"X": FEATURES, "y": LABELS}, "--labels data.mat"),
    ],
)
def test_data(cli, variables, options):
    np.savez("net.npz", **named(LAYERS))
    savemat("data.mat", variables, do_compression=True)
    command = "evaluate --weights net.npz --activation tanh --scale none --data data.mat --format json"
    assert cli(command, options).json["correct"] == 30


def test_what_crashes_scipy_is_an_error():
    savemat("net.mat", {"W1": np.eye(2)})
    content = Path("net.mat").read_bytes()
    doubles = struct.pack("=II", 9, 32)
    Path("net.mat").write_bytes(content.replace(doubles, struct.pack("=II", 0, 32)))
    with pytest.raises(mlp_eval.FileError, match="cannot be read as a MAT file"):
        loaded()


def test_sizes_are_checked_before_unpacking():
    savemat("net.mat", {})
    packed = zlib.compress(struct.pack("=II", 14, 1 << 31))
    with open("net.mat", "ab") as file:
        file.write(struct.pack("=II", 15, len(packed)) + packed)
    with pytest.raises(mlp_eval.FileError, match="past the limit"):
        loaded()

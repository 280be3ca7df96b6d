"""MATLAB's and Octave's files, as weights and as data."""

import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import named, probabilities, random_layers
from scipy import sparse
from scipy.io import loadmat, savemat
from scipy.io.matlab import MatlabObject

import mlp_eval
from mlp_eval.files.matlab.variables import loads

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


def random_value(random, depth=0):
    """A value for `savemat`, and what it should be read as."""
    shape = tuple(random.integers(1, 4, random.integers(2, 5)))
    containers = ["cell", "structs"] if depth < 2 else []
    kind = random.choice(["numbers", "sparse", "text", "rows", "empty", *containers])
    if kind == "numbers":
        dtype = random.choice(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"])
        values = (random.normal(size=shape) if "f" in dtype else random.integers(-2, 3, shape)).astype(dtype)
        return values, values
    if kind == "sparse":
        values = random.normal(size=shape[:2]).clip(0).astype(random.choice(["f8", "?"]))
        return sparse.csc_matrix(values), values
    if kind in ("text", "rows"):
        texts = ["".join(random.choice(list("abéお"), random.integers(1, 9))) for _ in range(3)]
        return (texts[0], texts[0]) if kind == "text" else (np.array(texts), texts)
    if kind == "empty":
        return np.empty((0, shape[0])), None
    saved, expected = zip(*(random_value(random, depth + 1) for _ in range(6)), strict=True)
    if kind == "cell":
        return cell(saved).reshape((2, 3), order="F"), list(expected)
    structs = np.empty(3, [("a", object), ("longer", object)])
    structs["a"], structs["longer"] = cell(saved[:3]), cell(saved[3:])
    return structs, [{"a": expected[at], "longer": expected[at + 3]} for at in range(3)]


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(comparable, value))
    return (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("is_packed", [False, True])
def test_whatever_scipy_saves_is_read_back(is_packed):
    random = np.random.default_rng(0)
    pairs = {f"v{at}": random_value(random) for at in range(150)}
    savemat("all.mat", {name: saved for name, (saved, _) in pairs.items()}, do_compression=is_packed)
    found = loads(Path("all.mat").read_bytes())
    assert comparable(found) == comparable({name: expected for name, (_, expected) in pairs.items()})


class Writer:
    """Writes what MATLAB does and SciPy does not. Types and classes go by their numbers in the format."""

    def __init__(self, order="<"):
        self.order = order

    def element(self, kind, content):
        if 0 < len(content) <= 4:
            return struct.pack(f"{self.order}I4s", len(content) << 16 | kind, content)
        return struct.pack(f"{self.order}II", kind, len(content)) + content + bytes(-len(content) % 8)

    def numbers(self, kind, dtype, values):
        return self.element(kind, np.array(values, self.order + dtype).tobytes())

    def array(self, flags, shape, *parts, name=b"x"):
        sizes = self.numbers(5, "i4", shape) if shape else b""
        head = self.numbers(6, "u4", [flags, 0]) + sizes + self.element(1, name)
        return self.element(14, head + b"".join(parts))

    def packed(self, variable, end=None):
        stream = zlib.compress(variable)[:end]
        return struct.pack(f"{self.order}II", 15, len(stream)) + stream

    def file(self, *variables):
        head = b"MATLAB 5.0 MAT-file".ljust(124) + struct.pack(f"{self.order}HH", 0x100, 0x4D49)
        return head + b"".join(variables)


@pytest.mark.parametrize("order", "<>")
def test_narrow_numbers_and_wide_characters_in_both_byte_orders(order):
    write = Writer(order)
    content = write.file(
        write.array(6, [2, 3], write.numbers(3, "i2", [-300, 1, 2, 3, 4, 5]), name=b"doubles"),
        write.packed(write.array(7, [1, 2], write.numbers(2, "u1", [0, 255]), name=b"singles")),
        write.packed(write.array(9 | 512, [1, 2], write.numbers(2, "u1", [0, 1]), name=b"flags"), end=-4),
        write.array(4, [2, 2], write.numbers(4, "u2", list(b"acb ")), name=b"rows"),
    )
    Path("net.mat").write_bytes(content)
    found, expected = loads(content), loadmat("net.mat", mat_dtype=True)
    assert found.pop("rows") == [row.strip() for row in expected["rows"]] == ["ab", "c"]
    assert [each.dtype for each in found.values()] == ["f8", "f4", bool]
    assert all(np.array_equal(found[name], expected[name]) for name in found)


WRITE = Writer()
ONE = WRITE.array(6, [1, 1], WRITE.numbers(9, "f8", [1]))


def test_objects_are_named_and_their_insides_passed_over():
    text = WRITE.array(17, None, WRITE.element(1, b"MCOS"), WRITE.element(1, b"string"), ONE)
    insides = WRITE.array(9, [1, 2], WRITE.numbers(2, "u1", [0, 1]), name=b"")
    found = loads(WRITE.file(WRITE.array(1, [1, 3], text, WRITE.array(16, [1, 1], ONE), ONE), insides))
    assert list(found) == ["x"]
    assert list(map(str, found["x"])) == ["MATLAB string", "MATLAB function_handle", "[[1.]]"]


def test_a_character_may_take_two_columns():
    units = np.frombuffer("😀ab".encode("utf-16-le"), "<u2").reshape(2, 2).ravel("F")
    assert loads(WRITE.file(WRITE.array(4, [2, 2], WRITE.numbers(17, "u2", units)))) == {"x": ["😀", "ab"]}


def test_fields_of_one_name_are_both_kept():
    names = WRITE.numbers(5, "i4", [2]), WRITE.element(1, b"W\0W\0")
    assert list(loads(WRITE.file(WRITE.array(2, [1, 1], *names, ONE, ONE)))["x"]) == ["W", "_1_W"]


def nested(depth):
    return WRITE.array(1, [1, 1], nested(depth - 1)) if depth else ONE


def sparse_array(shape, rows, starts):
    indices = WRITE.numbers(5, "i4", rows), WRITE.numbers(5, "i4", starts)
    return WRITE.array(5, shape, *indices, WRITE.numbers(9, "f8", [1]))


REFUSED = {
    "cannot be read as a MAT file .numbers have the unknown type 0": WRITE.array(6, [1, 1], bytes(16)),
    "do not fill its shape": WRITE.array(6, [2, 2], WRITE.numbers(9, "f8", [1])),
    "holds fractions": WRITE.array(8, [1, 1], WRITE.numbers(9, "f8", [0.5])),
    "not a count": WRITE.array(6, [-1, 1], WRITE.numbers(9, "f8", [1])),
    "more than its shape": WRITE.array(1, [1, 1], ONE, ONE),
    "ends too early": WRITE.array(1, [1, 2], ONE),
    "out of place": sparse_array([2, 1], [2], [0, 1]),
    "out of order": sparse_array([2, 2], [0], [0, 1, 0]),
    "incorrect data check": WRITE.packed(ONE)[:-4] + bytes(4),
    "cut short": ONE[:-1],
    "complex numbers": WRITE.array(6 | 2048, [1, 1], *[WRITE.numbers(9, "f8", [1])] * 2),
    "100 levels": nested(100),
    "1,000,000 entries": WRITE.array(
        2, [1 << 20, 1 << 20], WRITE.numbers(5, "i4", [1]), WRITE.element(1, b"")
    ),
    "536,870,912 bytes": sparse_array([1 << 30, 1], [0], [0, 1]),
    "67,108,864 bytes": WRITE.packed(struct.pack("<II", 14, 1 << 31)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_faults_and_limits_are_named(cause):
    Path("net.mat").write_bytes(WRITE.file(REFUSED[cause]))
    with pytest.raises(mlp_eval.FileError, match=cause):
        loaded()


def test_a_variable_that_understates_its_size_is_stopped_as_it_unpacks(monkeypatch):
    monkeypatch.setattr("mlp_eval.files.limits.UNPACKED_BYTES", 1000)
    with pytest.raises(mlp_eval.FileError, match="1,000 bytes"):
        loads(WRITE.file(WRITE.packed(ONE + bytes(10_000))))


def test_version_7_3_never_follows_a_circle_or_a_link():
    save_hdf5("net.mat", named(LAYERS))
    with h5py.File("net.mat", "r+") as file:
        circle = file.create_dataset("circle", (1, 1), h5py.ref_dtype)
        circle[0, 0] = circle.ref
    with pytest.raises(mlp_eval.FileError, match="100 levels"):
        loaded()
    with h5py.File("net.mat", "r+") as file:
        file["W3"] = h5py.ExternalLink("other.mat", "W3")
    with pytest.raises(mlp_eval.FileError, match="never followed"):
        loaded()

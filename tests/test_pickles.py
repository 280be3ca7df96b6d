import gzip
import os
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import layers_of, named, random_layers

import mlp_eval
from mlp_eval.files import npy, pickles

LAYERS = random_layers(4, 5, 3)


def assert_loads(path):
    model = mlp_eval.load_model(path, activation="tanh")
    for found, expected in zip(layers_of(model), LAYERS, strict=True):
        np.testing.assert_array_equal(found[0], expected[0])
        np.testing.assert_array_equal(found[1], expected[1])


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_gives_what_pickle_gives(protocol):
    base = np.arange(24.0).reshape(2, 3, 4)
    arrays = [
        base,
        base.T,
        base.transpose(1, 0, 2),
        base[:, ::2],
        base.astype(">f4"),
        base > 3,
        np.zeros((0, 2)),
    ]
    arrays += [np.array(["a", "お"]), np.array([b"ab"]), np.array(["a", 1], object), base.astype("f2")]
    tree = OrderedDict(arrays=arrays, scalar=np.float32(1.5), again=base)
    found = pickles.loads(pickle.dumps(tree, protocol))
    assert found["scalar"] == 1.5
    assert found["again"] is found["arrays"][0]
    for ours, theirs in zip(found["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("module", [b"numpy.core", b"numpy._core"])
def test_either_numpy_wrote_it(module):
    content = (
        pickle.dumps(named(LAYERS), 2).replace(b"numpy._core", b"numpy.core").replace(b"numpy.core", module)
    )
    Path("net.pkl").write_bytes(content)
    assert_loads("net.pkl")


def test_python_2_wrote_it():
    """It kept an array's bytes in a str, which is Python 3's BINBYTES under another opcode."""
    content = bytearray(pickle.dumps(named(LAYERS), 3))
    for opcode, _, position in pickletools.genops(bytes(content)):
        content[position] = {"SHORT_BINBYTES": ord("U"), "BINBYTES": ord("T")}.get(
            opcode.name, content[position]
        )
    Path("net.pkl").write_bytes(content)
    assert_loads("net.pkl")


@pytest.mark.parametrize("compress", [0, 3, ("gzip", 1), ("bz2", 1), ("xz", 1), ("lzma", 1)])
def test_joblib_wrote_it(compress):
    joblib.dump(
        {key: np.asfortranarray(value) for key, value in named(LAYERS).items()}, "net", compress=compress
    )
    assert_loads("net")


class Call:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def hidden_call():
    return {**named(LAYERS[:1]), "W2": np.array([Call()], object), "b2": Call()}


@pytest.mark.parametrize(
    "write",
    [
        lambda file: pickle.dump(Call(), file),
        lambda file: pickle.dump(Call(), file, 0),
        lambda file: file.write(b"(S'ran'\nios\nmkdir\n(t."),
        lambda file: pickle.dump(hidden_call(), file),
        lambda file: file.write(gzip.compress(pickle.dumps(hidden_call()))),
        lambda file: joblib.dump(hidden_call(), file),
        lambda file: np.savez(file, **hidden_call()),
        lambda file: np.save(file, hidden_call()),
    ],
)
def test_nothing_runs(cli, write):
    with open("file", "wb") as file:
        write(file)
    cli("convert-weights file --activation relu").fails(1, "file")
    assert cli("predict file --weights", Path(mlp_eval.__file__).parent / "example/net.json").code in (1, 2)
    assert not Path("ran").exists()


def test_a_call_beside_the_weights_is_inert():
    Path("net.pkl").write_bytes(pickle.dumps({**named(LAYERS), "note": Call()}))
    assert_loads("net.pkl")
    assert not Path("ran").exists()


def test_a_key_of_deeply_nested_tuples_does_not_crash():
    assert len(pickles.loads(b"\x80\x02}N" + b"\x85" * 300_000 + b"Ns.")) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n\n\n\n<!DOCTYPE html>\n<html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"),
        (pickle.dumps({"train_img": np.zeros((1, 4)), "train_label": np.zeros(1)}), "--data"),
        (pickle.dumps(named(LAYERS), 0).replace(b"\n", b"\r\n"), "CRLF"),
        (pickle.dumps(named(LAYERS), 3).replace(b"\n", b"\r\n"), "CRLF"),
        (pickle.dumps(named(LAYERS))[:-40], "cut short"),
        (b"\x80\x05\x96" + (1 << 45).to_bytes(8, "little"), "cut short"),
        (b"", "empty"),
        (b"some notes", "none of the formats"),
        (b"\x08\x01\x12\xb0\x02\n", "TensorFlow SavedModel"),
        (b"\x1c\0\0\0TFL3", "cut short"),
        (b'{"modelTopology": {}}', "TensorFlow.js"),
        (b'{"class_name": "Sequential", "config": {"shape": [1, 4]}}', "describes a Keras model"),
        (b"MATLAB 5.0 MAT-file\0", "MATLAB"),
        (b"\x80\x02cskorch.net\nNeuralNet\n)\x81}U\x08_modules]sb.", "skorch"),
    ],
    ids=range(15),
)
def test_what_is_not_a_model_says_what_it_is(cli, content, cause):
    Path("net.pkl").write_bytes(content)
    cli("convert-weights net.pkl").fails(1, "net.pkl", cause)


def test_a_saved_model_folder_says_what_it_is(cli):
    Path("net").mkdir()
    Path("net/saved_model.pb").touch()
    cli("convert-weights net").fails(1, "TensorFlow SavedModel")


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
@pytest.mark.filterwarnings("ignore:Custom dtypes")
def test_a_string_dtype_array_is_read():
    labels = np.array(["cat", "お", "cat"], np.dtypes.StringDType())
    np.save("labels.npy", labels)
    joblib.dump(labels, "labels.joblib")
    found = [pickles.loads(pickle.dumps(labels)), pickles.loads(Path("labels.joblib").read_bytes())]
    for array in *found, npy.loads(Path("labels.npy").read_bytes()):
        assert array.tolist() == labels.tolist()
    np.savez("data.npz", x=np.eye(3, 4), y=labels)
    np.savez("net.npz", **named(LAYERS))
    model = mlp_eval.load_model("net.npz", activation="tanh", scale="none", class_names="cat,dog,お")
    expected = mlp_eval.evaluate(model, (np.eye(3, 4), np.array([0, 2, 0])))
    assert mlp_eval.evaluate(model, mlp_eval.load_data("data.npz")).log_loss == expected.log_loss


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_npz_past_the_limit_is_refused_from_its_headers(compression):
    """The values are left out, so any attempt to read them would end in another error."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (125_500, 1000)}
    with zipfile.ZipFile("net.npz", "w", compression) as archive:
        for name in "W1.npy", "W2.npy":
            with archive.open(name, "w") as member:
                np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(mlp_eval.FileError, match="limit of 250,000,000 parameters"):
        mlp_eval.load_model("net.npz", activation="relu")

"""Input past a stated limit is refused, without taking the memory that it claims."""

import bz2
import gzip
import json
import pickle
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import PROJECT, named, peak_megabytes, write_json

from mlp_eval.files import limits

ZEROS = bytes(1 << 20)


def zip_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("W1.npy", "w") as member,
    ):
        for _ in range(300):
            member.write(ZEROS)


def sparse_file(path):
    with open(path, "wb") as file:
        file.truncate(limits.FILE_BYTES + 1)


def huge_png(path):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">2I5B", 10_000, 9_000, 8, 0, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b""))


def shared_lists(path):
    values = [0.0, 0.0]
    for _ in range(40):
        values = [values, values]
    path.write_bytes(pickle.dumps({"W1": values}))


def shared_matrices(path):
    matrix = np.zeros((2000, 2000), "f2")
    path.write_bytes(pickle.dumps({f"fc{at}.weight": matrix for at in range(100)}))


def shared_bytes(path):
    rebuild, arguments, state = np.zeros(1_000_000).__reduce__()
    state = (*state[:-1], state[-1].decode("latin-1"))
    copy = type("Copy", (), {"__reduce__": lambda _: (rebuild, arguments, state)})
    path.write_bytes(pickle.dumps([copy() for _ in range(100)]))


WEIGHTS = {
    "shared bytes": shared_bytes,
    "gzip": lambda path: path.write_bytes(gzip.compress(ZEROS) * 2000),
    "bz2": lambda path: path.write_bytes(bz2.compress(ZEROS) * 2000),
    "zip": zip_bomb,
    "file size": sparse_file,
    "json nesting": lambda path: path.write_text("[" * 200_000),
    "json nesting that parses": lambda path: path.write_text('{"a":' * 200 + "1" + "}" * 200),
    "pickle nesting": lambda path: path.write_bytes(b"\x80\x02" + b"]" * 100_000 + b"a" * 99_999 + b"."),
    "shared lists": shared_lists,
    "shared matrices": shared_matrices,
    "layers": lambda path: write_json(path, named([([[1.0]], [0.0])] * (limits.LAYERS + 1))),
    "classes": lambda path: write_json(
        path, named([(np.ones((1, limits.CLASSES + 1)), np.ones(limits.CLASSES + 1))])
    ),
    "entries": lambda path: path.write_text(
        json.dumps({f"W{at}": [[1]] for at in range(limits.TENSORS + 1)})
    ),
}
DATA = {
    "image": huge_png,
    "line": lambda path: path.write_bytes(gzip.compress(b"1," * (1 << 19)) * 500),
    "columns": lambda path: path.write_bytes((b"10," * limits.FEATURES + b"1\n") * 4),
}


@pytest.mark.parametrize("name", [*WEIGHTS, *DATA])
def test_past_a_limit(name):
    (WEIGHTS | DATA)[name](Path("file"))
    example = str(PROJECT / "mlp_eval/example/net.json")
    command = (
        ["convert-weights", "file", "--activation=relu"]
        if name in WEIGHTS
        else ["predict", "file", "--weights", example]
    )
    code, errors, peak = peak_megabytes(*command)
    Path("file").unlink()
    assert (code, errors.count("\n")) == (1, 1), errors
    assert "past the limit" in errors
    assert peak < 200


def test_a_header_that_claims_rows_takes_no_memory():
    Path("file").write_bytes(struct.pack(">4I", 2051, 4_000_000_000, 8, 8) + bytes(640))
    code, errors, peak = peak_megabytes(
        "predict", "file", "--weights", str(PROJECT / "mlp_eval/example/net.json")
    )
    assert (code, "10 of the 4000000000 rows" in errors, peak < 200) == (1, True, True)

"""The variables of a MATLAB or Octave file: cells as lists, structs as dicts, and objects as records."""

import marshal
import os
import re
import struct
import subprocess
import sys
import zlib
from importlib.util import find_spec
from typing import Any

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.faults import extra
from mlp_eval.files.records import Record

SCRIPT = os.path.join(os.path.dirname(__file__), "matlab_process.py")
HEADER_BYTES, HDF5_START = 128, 512
COMPRESSED = 15  # the type of a variable that zlib has packed
MEMORY_OF_LIBRARIES = 1 << 30
MEMORY_PER_UNPACKED_BYTE = 5
SECONDS = 120  # a damaged file can also send compiled code round in circles
OCTAVE_NUMBERS = r"(global )?((float|bool|u?int\d+) )?(matrix|scalar)|bool"
SAVE_AGAIN = "Save its matrices again, as in: save -v7 net.mat W1 b1 W2 b2"


def loads(content: bytes) -> dict[str, Any]:
    """A single number comes back as a matrix of one row and one column, as MATLAB has it."""
    if content.startswith(b"#"):
        return _read_octave_text(content.decode(errors="replace"))
    is_hdf5 = content.startswith(b"\x89HDF", HDF5_START)
    library, extra_name = ("h5py", "keras") if is_hdf5 else ("scipy", "matlab")
    with extra(extra_name, "reading this MATLAB file"):
        if not find_spec(library):  # importing it here too would double the time
            raise ImportError(name=library)
    most = limits.unpacked_limit(len(content))
    if not is_hdf5:
        limits.check(_unpacked_size(content), most, "bytes after decompression")
    return dict(_rebuilt(_read_apart(content, is_hdf5, most)))


def _unpacked_size(content: bytes) -> int:
    """As the variables' headers state it."""
    tag = struct.Struct("<II" if content[HEADER_BYTES - 2 : HEADER_BYTES] == b"IM" else ">II")
    at, total, count = HEADER_BYTES, 0, 0
    while at < len(content):
        kind, size = tag.unpack_from(content, at)
        at += tag.size
        if kind == COMPRESSED:
            total += tag.unpack(zlib.decompressobj().decompress(content[at : at + 1000], tag.size))[1]
        else:
            total += size
        at, count = at + size, count + 1
        limits.check(count, limits.TENSORS, "entries")
    if at > len(content):
        raise FileError("it is a MATLAB file that is cut short. Save or download it again.")
    return total


def _read_apart(content: bytes, is_hdf5: bool, most: int) -> Any:
    most_doubles = max(most, limits.UNPACKED_BYTES)  # each may be stored as a single byte
    memory = MEMORY_OF_LIBRARIES + MEMORY_PER_UNPACKED_BYTE * most
    try:
        done = subprocess.run(
            [sys.executable, "-W", "ignore", SCRIPT],
            input=marshal.dumps((content, is_hdf5, most if is_hdf5 else most_doubles, memory)),
            capture_output=True,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": ""},
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise FileError(f"it could not be read within {SECONDS} seconds. {SAVE_AGAIN}") from None
    if not done.returncode:
        return marshal.loads(done.stdout)
    complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if "MemoryError" in complaint:
        raise FileError(f"it is past the limit of {most:,} bytes after decompression.")
    if "ComplexWarning" in complaint:
        raise FileError(f"it holds complex numbers, which are not read. {SAVE_AGAIN}")
    cause = complaint.rpartition("Error: ")[2][:160] or "the reader crashed"
    raise FileError(f"it cannot be read as a MAT file ({cause}). {SAVE_AGAIN}")


def _rebuilt(node: Any, depth: int = 0) -> Any:
    limits.check(depth, limits.NESTING, "levels of nesting")
    match node:
        case dict():
            return {key: _rebuilt(child, depth + 1) for key, child in node.items()}
        case list():
            return [_rebuilt(child, depth + 1) for child in node]
        case ("array", dtype, shape, content):
            return np.frombuffer(content, dtype).reshape(shape)
        case ("object", name):
            return Record(f"MATLAB {name}")
    return node


def _read_octave_text(text: str) -> dict[str, Any]:
    """What Octave's `save` writes unless it is told otherwise. Matrices, numbers and texts are read."""
    blocks = re.split(r"(?m)^# name: ", text)[1:]
    limits.check(len(blocks), limits.TENSORS, "entries")
    variables: dict[str, Any] = {}
    for block in blocks:
        name, *lines = (line for line in map(str.strip, block.splitlines()) if line)
        header = dict(line[2:].split(": ", 1) for line in lines if re.match(r"# \w+: ", line))
        rows, kind = [line for line in lines if not line.startswith("#")], header["type"]
        if kind.endswith("string"):
            variables[name] = rows[0] if len(rows) == 1 else rows
        elif not re.fullmatch(OCTAVE_NUMBERS, kind):
            raise FileError(f"{name} is a {kind} in Octave's text format, which is not read. {SAVE_AGAIN}")
        elif "ndims" in header:  # the shape, and then the values by column
            shape = tuple(map(int, rows[0].split()))
            variables[name] = _numbers(rows[1:]).reshape(shape, order="F")
        else:
            variables[name] = _numbers(rows).reshape(
                int(header.get("rows", 1)), int(header.get("columns", 1))
            )
    return variables


def _numbers(rows: list[str]) -> Any:
    return np.loadtxt([row.replace("NA", "NaN") for row in rows]) if rows else np.empty(0)

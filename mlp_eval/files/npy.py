"""NumPy's .npy format, alone or as a member of an .npz archive."""

import ast
import io
import math
import re
from typing import IO, Any, NamedTuple

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.files import limits

MAGIC = b"\x93NUMPY"
HEADER_BYTES = 10_000  # NumPy's own limit


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


def read_header(file: IO[bytes]) -> Header:
    formats: Any = np.lib.format
    major, _ = formats.read_magic(file)
    length = file.read(2 if major == 1 else 4)
    limits.check(int.from_bytes(length, "little"), HEADER_BYTES, "bytes in an array's header")
    # Python 2 wrote a shape as (3L, 4L), which NumPy reads only with a warning.
    text = re.sub(rb"(?<=\d)L", b" ", file.read(int.from_bytes(length, "little")))
    ast.literal_eval(text.decode("latin-1"))  # what fails here, NumPy might mend with the same warning
    parse = formats.read_array_header_1_0 if major == 1 else formats.read_array_header_2_0
    header = Header(*parse(io.BytesIO(length + text)))
    if header.dtype.kind not in "biufSUO" or not header.dtype.itemsize or min(header.shape, default=0) < 0:
        raise FileError(
            f"it holds an array of type {header.dtype} and shape {header.shape}, which is not read."
        )
    return header


def loads(content: bytes) -> Any:
    """A whole array, or a list of them if `np.save` wrote several. Objects go to the restricted unpickler."""
    file = io.BytesIO(content)
    arrays: list[Any] = []
    while file.tell() < len(content) or not arrays:
        limits.check(len(arrays), limits.TENSORS, "entries")
        shape, fortran_order, dtype = read_header(file)
        if dtype.hasobject:
            from mlp_eval.files import pickles

            arrays.append(pickles.build(pickles.parse(file)))
        else:
            values = np.frombuffer(content, dtype, math.prod(shape), file.tell())
            arrays.append(values.reshape(shape, order="F" if fortran_order else "C"))
            file.seek(values.nbytes, io.SEEK_CUR)
    return arrays if len(arrays) > 1 else arrays[0]

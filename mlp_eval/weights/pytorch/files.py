"""PyTorch's zip and legacy files, as trees of arrays."""

import io
import math
import struct
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import pickles
from mlp_eval.files.content import read_member
from mlp_eval.files.pickles import Builders, Record
from mlp_eval.weights.tensors import from_bfloat16, refuse

if TYPE_CHECKING:
    from zipfile import ZipFile

LEGACY_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
STORAGE_TYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "BFloat16Storage": "<u2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}


def read_zip(archive: "ZipFile", pickle_name: str) -> Any:
    folder = pickle_name.removesuffix("data.pkl")
    names = archive.namelist()
    if folder + "constants.pkl" in names:
        refuse("TorchScript", "is a program (save the model's state_dict() instead)")
    if folder + "byteorder" in names and read_member(archive, folder + "byteorder") != b"little":
        refuse("A big-endian PyTorch file", "is not read")
    builders = _builders(lambda key: read_member(archive, f"{folder}data/{key}"))
    return pickles.loads(read_member(archive, pickle_name), builders)


def is_legacy(content: bytes) -> bool:
    return LEGACY_MAGIC in content[:32]


def read_legacy(content: bytes) -> Any:
    """Five pickles (magic, version, system, the object, the storages' keys), then the storages."""
    file = io.BytesIO(content)
    *_, root, keys = (pickles.parse(file) for _ in range(5))
    types: dict[str, str] = {}

    def note_type(reference: Record) -> None:
        types[reference.arguments[2]] = reference.arguments[1].kind

    pickles.build(root, {"persistent_id": note_type})
    storages = {key: _read_storage(file, types[key]) for key in keys}
    return pickles.build(root, _builders(storages.__getitem__))


def _read_storage(file: IO[bytes], kind: str) -> bytes:
    (count,) = struct.unpack("<Q", file.read(8))
    return file.read(count * _dtype(kind).itemsize)


def _dtype(kind: str) -> np.dtype[Any]:
    if kind not in STORAGE_TYPES:
        refuse(f"The tensor type {kind}", "is not read")
    return np.dtype(STORAGE_TYPES[kind])


def _builders(read_storage: Callable[[str], bytes]) -> Builders:
    storages: dict[tuple[str, str], Array] = {}

    def storage(reference: Record) -> Any:
        _, storage_type, key, _, _, *view = reference.arguments
        if (key, storage_type.kind) not in storages:
            dtype, content = _dtype(storage_type.kind), read_storage(key)
            values = from_bfloat16(content) if dtype == "<u2" else np.frombuffer(content, dtype)
            storages[key, storage_type.kind] = values
        return storages[key, storage_type.kind][view[0][1] if view and view[0] else 0 :]

    return {**TENSOR_BUILDERS, "persistent_id": storage}


def _tensor(record: Record) -> Array:
    storage, offset, shape, strides = record.arguments[:4]
    end = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    count = math.prod(shape)
    if min(offset, *shape, *strides, 0) < 0 or count > storage.size or (count and end >= storage.size):
        raise FileError(f"a tensor of shape {tuple(shape)} does not fit its storage: the file is damaged.")
    steps = [stride * storage.itemsize for stride in strides]
    return np.ndarray(shape, storage.dtype, storage, offset * storage.itemsize, steps)


def _storage_from_bytes(record: Record) -> Any:
    """How a tensor is written by plain `pickle.dump`."""
    content = record.arguments[0]
    return read_legacy(content.encode("latin-1") if isinstance(content, str) else content)


TENSOR_BUILDERS: Builders = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda record: record.arguments[0],
    "torch._utils._rebuild_parameter_with_state": lambda record: record.arguments[0],
    "torch.nn.parameter.Parameter": lambda record: record.arguments[0],
    "torch.storage._load_from_bytes": _storage_from_bytes,
}

"""PyTorch's zip and legacy files, as trees of arrays."""

import io
import math
import struct
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any, NoReturn

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits, pickles
from mlp_eval.files.content import read_member
from mlp_eval.files.records import Builders, Record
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
    "UntypedStorage": "u1",  # bytes, whose type the tensor states
}
NEWER_TYPES = {"torch.uint16": "<u2", "torch.uint32": "<u4", "torch.uint64": "<u8"}
PLAIN_TENSORS = ("torch.Tensor", "torch.nn.parameter.Parameter", "torch.nn.parameter.Buffer")
LARGEST_EXPANSION = 1 << 20  # how many values a tensor may make by repeating those in its storage


def read_zip(archive: "ZipFile", pickle_name: str, folder: str = "data") -> Any:
    """`folder` is the one beside the pickle that holds its storages."""
    top = "".join(pickle_name.rpartition("/")[:2])
    expect_little_endian(archive, top)
    builders = _builders(lambda key: read_member(archive, f"{top}{folder}/{key}"))
    return pickles.loads(read_member(archive, pickle_name), builders)


def expect_little_endian(archive: "ZipFile", top: str) -> None:
    if top + "byteorder" in archive.namelist() and read_member(archive, top + "byteorder") != b"little":
        refuse("A big-endian PyTorch file", "is not read")


def _refuse_graph_module(*_: Any) -> NoReturn:
    refuse("A GraphModule of torch.fx", "is a program (save the model's state_dict(), or export it to ONNX)")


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
    if kind.startswith(("QInt", "QUInt")):
        refuse(f"The tensor type {kind}", "holds quantised weights")
    if kind not in STORAGE_TYPES:
        refuse(f"The tensor type {kind}", "is not read")
    return np.dtype(STORAGE_TYPES[kind])


def storage_values(kind: str, content: bytes) -> Array:
    dtype = _dtype(kind)
    return from_bfloat16(content) if dtype == "<u2" else np.frombuffer(content, dtype)


def _builders(read_storage: Callable[[str], bytes]) -> Builders:
    storages: dict[tuple[str, str], Array] = {}

    def storage(reference: Record) -> Any:
        _, storage_type, key, _, _, *view = reference.arguments
        if (key, storage_type.kind) not in storages:
            storages[key, storage_type.kind] = storage_values(storage_type.kind, read_storage(key))
        return storages[key, storage_type.kind][view[0][1] if view and view[0] else 0 :]

    return {**TENSOR_BUILDERS, "persistent_id": storage}


def tensor_in(storage: Array, offset: int, shape: Any, strides: Any, *more: Any) -> Array:
    """`more` is whether it needs gradients, its backward hooks, and flags that change its values."""
    end = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    count = math.prod(shape)
    if min(offset, *shape, *strides, 0) < 0 or (count and end >= storage.size):
        raise FileError(f"a tensor of shape {tuple(shape)} does not fit its storage: the file is damaged.")
    if count > storage.size:
        limits.check(count, LARGEST_EXPANSION, "values in an expanded tensor")
    steps = [stride * storage.itemsize for stride in strides]
    flags = {name for metadata in more[2:] for name, is_set in (metadata or {}).items() if is_set}
    for flag in flags - {"neg", "conj"}:  # a real number is its own conjugate
        refuse(f"A tensor with the flag {flag}", "is not read")
    values = np.ndarray(shape, storage.dtype, storage, offset * storage.itemsize, steps)
    return np.asarray(-values) if "neg" in flags else values


def _tensor_of_newer_type(storage: Array, *arguments: Any) -> Array:
    dtype = arguments[5].name
    if dtype not in NEWER_TYPES:
        refuse(f"The tensor type {dtype}", "is not read")
    return tensor_in(storage.view(NEWER_TYPES[dtype]), *arguments[:5], *arguments[6:])


def _tensor_with_attributes(function: Record, kind: Record, arguments: Any, _: Any) -> Any:
    """A subclass may compute anything, so it stays a record, which no reader takes for an array."""
    if kind.name not in PLAIN_TENSORS or function.name not in FUNCTIONS:
        return Record(kind.name, arguments)
    return FUNCTIONS[function.name](*arguments)


def _storage_from_bytes(content: Any) -> Any:
    """How a tensor is written by plain `pickle.dump`."""
    return read_legacy(content.encode("latin-1") if isinstance(content, str) else content)


def _first(value: Any, *_: Any) -> Any:
    return value


def _builder(function: Callable[..., Any]) -> Callable[[Record], Any]:
    """A record with no arguments is not a call. It is the function's name, or an object with a state."""
    return lambda record: function(*record.arguments) if record.arguments else record


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "torch._utils._rebuild_tensor": tensor_in,
    "torch._utils._rebuild_tensor_v2": tensor_in,
    "torch._utils._rebuild_tensor_v3": _tensor_of_newer_type,
    "torch._tensor._rebuild_from_type": _tensor_with_attributes,
    "torch._tensor._rebuild_from_type_v2": _tensor_with_attributes,
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": _first,
    "torch._utils._rebuild_device_tensor_from_numpy": _first,
    "torch._utils._rebuild_parameter": _first,
    "torch._utils._rebuild_parameter_with_state": _first,
    "torch.nn.parameter.Parameter": _first,
    "torch.storage._load_from_bytes": _storage_from_bytes,
    "torch._dynamo.eval_frame.OptimizedModule": _first,  # a module under torch.compile
    "torch.fx.graph_module.reduce_graph_module": _refuse_graph_module,
}
TENSOR_BUILDERS: Builders = {name: _builder(function) for name, function in FUNCTIONS.items()}

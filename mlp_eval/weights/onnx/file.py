"""An ONNX file, and the values of its tensors."""

import math
import os
from functools import cache
from importlib import util
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.faults import extra
from mlp_eval.weights.tensors import from_bfloat16, refuse

FLOAT, INT32, INT64, STRING, BOOL, FLOAT16, DOUBLE, BFLOAT16 = 1, 6, 7, 8, 9, 10, 11, 16
# TensorProto.DataType: the type of the raw bytes, and the field that holds the values otherwise.
TYPES = {
    FLOAT: ("<f4", "float_data"),
    2: ("u1", "int32_data"),
    3: ("i1", "int32_data"),
    4: ("<u2", "int32_data"),
    5: ("<i2", "int32_data"),
    INT32: ("<i4", "int32_data"),
    INT64: ("<i8", "int64_data"),
    BOOL: ("?", "int32_data"),
    DOUBLE: ("<f8", "double_data"),
    12: ("<u4", "uint64_data"),
    13: ("<u8", "uint64_data"),
    FLOAT16: ("<u2", "int32_data"),
    BFLOAT16: ("<u2", "int32_data"),
}


@cache
def _schema() -> Any:
    """onnx's generated protobuf module alone: `import onnx` takes several times as long as a whole run."""
    with extra("onnx", "reading ONNX files"):
        package = util.find_spec("onnx")
        if not (package and package.origin):
            raise ImportError(name="onnx")
        path = os.path.join(os.path.dirname(package.origin), "onnx_ml_pb2.py")
        spec: Any = util.spec_from_file_location("onnx.onnx_ml_pb2", path)
        module = util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


def parse_model(content: bytes) -> Any:
    return _schema().ModelProto.FromString(content)


def type_name(code: int) -> str:
    return str(_schema().TensorProto.DataType.Name(code)).lower()


def tensor_values(tensor: Any, model_path: str) -> Array:
    if tensor.data_type == STRING:
        return np.array(list(tensor.string_data), object)
    if tensor.data_type not in TYPES:
        refuse(f"The tensor {tensor.name}", f"holds {type_name(tensor.data_type)} values, which are not read")
    dtype, field = TYPES[tensor.data_type]
    count = math.prod(tensor.dims)
    limits.check(count, limits.PARAMETERS, "parameters")
    if tensor.data_location == tensor.EXTERNAL:
        content = _external_data(tensor, model_path, max(count, 0) * np.dtype(dtype).itemsize)
    else:
        content = tensor.raw_data or np.array(getattr(tensor, field)).astype(dtype).tobytes()
    if tensor.data_type == BFLOAT16:
        return from_bfloat16(content).reshape(tuple(tensor.dims))
    return np.frombuffer(content, "<f2" if tensor.data_type == FLOAT16 else dtype).reshape(tuple(tensor.dims))


def _external_data(tensor: Any, model_path: str, size: int) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, offset = entries["location"], int(entries.get("offset", 0))
    folder = os.path.realpath(os.path.dirname(model_path))
    path = os.path.realpath(os.path.join(folder, location))
    if not path.startswith(os.path.join(folder, "")):
        raise FileError(
            f"{tensor.name} is kept in {location}, outside the model's folder, which is never read."
        )
    if not os.path.isfile(path) or os.path.getsize(path) < offset + size:
        raise FileError(f"{tensor.name} is kept in {location}, which is missing or cut short.")
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)

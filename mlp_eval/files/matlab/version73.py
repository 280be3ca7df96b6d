"""MAT files of version 7.3, which are HDF5 files."""

import io
import math
from typing import Any

import numpy as np

from mlp_eval.files import limits
from mlp_eval.files.faults import extra
from mlp_eval.files.matlab.values import Allowance, characters_of, texts_of, unread

NUMBERS = {"double", "single", "logical"}
NUMBERS |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
DEFLATE_SHUFFLE_CHECKSUM = {1, 2, 3}  # any other filter of HDF5 may load a plug-in
BYTES_PER_NODE = 1000  # references may lead to one node many times over


def read(content: bytes) -> dict[str, Any]:
    with extra("keras", "reading this MATLAB file"):
        import h5py

    unpacked = Allowance(limits.unpacked_limit(len(content)))

    def members(group: Any, depth: int) -> dict[str, Any]:
        names = [name for name in group if not name.startswith("#")]
        if not all(isinstance(group.get(name, getlink=True), h5py.HardLink) for name in names):
            raise ValueError("it links to another place or file, which is never followed")
        return {name: value_of(group[name], depth + 1) for name in names}

    def value_of(node: Any, depth: int) -> Any:
        limits.check(depth, limits.NESTING, "levels of nesting")
        unpacked.spend(BYTES_PER_NODE)
        kind = node.attrs.get("MATLAB_class", b"cell")  # a field of a struct array has no class
        kind = kind if isinstance(kind, str) else kind.decode("latin-1")
        if isinstance(node, h5py.Group):
            return members(node, depth) if kind == "struct" else unread(kind)
        if node.attrs.get("MATLAB_empty"):
            return None
        values = _stored(node, unpacked)  # with its axes in reverse, since MATLAB stores by column
        if kind == "cell":
            return [value_of(file[reference], depth + 1) for reference in values.flat]
        if kind == "char":
            limits.check(height := math.prod(values.shape[1:]), limits.MATLAB_ENTRIES, "entries")
            return texts_of(characters_of(values), height)
        if kind not in NUMBERS:
            return unread(kind)
        return np.ascontiguousarray(values.T) if values.dtype.kind in "biuf" else unread("complex array")

    with h5py.File(io.BytesIO(content)) as file:
        return members(file, 0)


def _stored(dataset: Any, unpacked: Allowance) -> Any:
    storage = dataset.id.get_create_plist()
    filters = {storage.get_filter(at)[0] for at in range(storage.get_nfilters())}
    if dataset.is_virtual or dataset.external or not filters <= DEFLATE_SHUFFLE_CHECKSUM:
        raise ValueError("it needs another file or a plug-in, which is never opened")
    unpacked.spend(max(dataset.size, math.prod(dataset.chunks or ())) * dataset.dtype.itemsize)
    return dataset[...]

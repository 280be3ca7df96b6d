"""A script that reads a MAT file from stdin, and writes its variables to stdout as plain values.

SciPy's reader is compiled code, which a damaged file can crash. So it gets a process of its own, with a cap
on memory. Arrays leave as ("array", type, shape, bytes), and whatever is not read as ("object", its class).
"""

import io
import marshal
import sys
import warnings
from typing import Any

import numpy as np

HDF5_NUMBERS = {"double", "single", "logical"}
HDF5_NUMBERS |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
DEFLATE_SHUFFLE_CHECKSUM = {1, 2, 3}  # any other filter of HDF5 may load a plug-in


class Budget:
    """The bytes that may still be unpacked."""

    def __init__(self, left: int) -> None:
        self.left = left

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise MemoryError


def _array(values: Any) -> Any:
    if values.dtype.kind not in "biuf":
        return "object", "complex array"
    return "array", values.dtype.str, values.shape, values.tobytes()


def read_version_5(content: bytes, budget: Budget) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.io.matlab._mio5 import varmats_from_mat  # older releases have no public name for it

    warnings.simplefilter("error")  # SciPy only warns of a variable that it skips or makes real
    variables = {}
    # One at a time, since SciPy calls every object None, and would keep only the last.
    for _, file in varmats_from_mat(io.BytesIO(content)):
        # MATLAB stores whole numbers in the smallest type, whatever their class. A zero bias is no integer.
        for name, value in loadmat(file, mat_dtype=True).items():
            if name == "None" and value.dtype.names:
                name = value.flat[0][0].decode("latin-1")
            if not name.startswith("__"):
                variables[name] = _plain(value, budget)
    return variables


def _plain(value: Any, budget: Budget) -> Any:
    match type(value).__name__:
        case "MatlabObject":
            return "object", str(value.classname)
        case "MatlabFunction":
            return "object", "function_handle"
        case "MatlabOpaque":
            *_, name = (each for each in value.flat[0].tolist() if isinstance(each, (str, bytes)))
            return "object", name.decode("latin-1") if isinstance(name, bytes) else str(name)
        case "NoneType":
            return None
    if hasattr(value, "toarray"):
        budget.spend(8 * value.shape[0] * value.shape[1])
        value.tocsc().check_format()
        return _array(value.toarray())
    budget.spend(value.nbytes)
    if not value.size:
        return None
    if value.dtype.names:
        structs = [{key: _plain(each[key], budget) for key in value.dtype.names} for each in value.ravel("F")]
        return structs if len(structs) > 1 else structs[0]
    if value.dtype.hasobject:
        return [_plain(each, budget) for each in value.ravel("F")]
    if value.dtype.kind == "U":
        texts = [text.rstrip() for text in value.ravel().tolist()]  # the rows of a matrix are padded
        return texts if len(texts) > 1 else texts[0]
    return _array(value)


def read_version_7_3(content: bytes, budget: Budget) -> Any:
    import h5py

    file = h5py.File(io.BytesIO(content))

    def members(group: Any) -> dict[str, Any]:
        names = [name for name in group if not name.startswith("#")]
        if not all(isinstance(group.get(name, getlink=True), h5py.HardLink) for name in names):
            raise ValueError("it links to another place or file, which is never followed")
        return {name: plain(group[name]) for name in names}

    def plain(node: Any) -> Any:
        budget.spend(1000)  # references may lead to one node many times over
        kind = node.attrs.get("MATLAB_class", b"cell")  # a field of a struct array has no class
        kind = kind if isinstance(kind, str) else kind.decode("latin-1")
        if isinstance(node, h5py.Group):
            return members(node) if kind == "struct" else ("object", kind)
        if node.attrs.get("MATLAB_empty"):
            return None
        storage = node.id.get_create_plist()
        filters = {storage.get_filter(at)[0] for at in range(storage.get_nfilters())}
        if node.is_virtual or node.external or not filters <= DEFLATE_SHUFFLE_CHECKSUM:
            raise ValueError("it needs another file or a plug-in, which is never opened")
        budget.spend(node.size * node.dtype.itemsize)
        values = node[...]  # with its axes in reverse, since MATLAB stores by column
        if kind == "cell":
            return [plain(file[reference]) for reference in values.flat]
        if kind == "char":
            texts = ["".join(map(chr, row)).rstrip() for row in values.T.tolist()]
            return texts if len(texts) > 1 else texts[0]
        return _array(values.T) if kind in HDF5_NUMBERS else ("object", kind)

    return members(file)


def main() -> None:
    from calamine_process import cap_memory  # type: ignore[import-not-found]  # which lies beside this script

    content, is_hdf5, most_unpacked, most_memory = marshal.loads(sys.stdin.buffer.read())
    cap_memory(most_memory)
    read = read_version_7_3 if is_hdf5 else read_version_5
    with np.errstate(all="ignore"):
        sys.stdout.buffer.write(marshal.dumps(read(content, Budget(most_unpacked))))


if __name__ == "__main__":
    main()

"""An HDF5 file's arrays and attributes, read without following anything out of the file."""

import io
import math
from typing import Any

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.faults import extra
from mlp_eval.weights.tensors import from_bfloat16

BUILT_IN_FILTERS = {1, 2, 3, 32000}  # deflate, shuffle, checksum and LZF. Any other loads a plug-in.


class Hdf5:
    def __init__(self, content: bytes) -> None:
        with extra("keras", "reading Keras files"):
            import h5py

        self.file = h5py.File(io.BytesIO(content))
        self.bytes_left = self.most_bytes = limits.unpacked_limit(len(content))
        links: list[tuple[bytes, int]] = []
        self.file.id.links.visit(lambda name, link: links.append((name, link.type)), info=True)
        limits.check(len(links), limits.TENSORS, "entries")
        self.paths: dict[str, bytes] = {}
        for name, link_type in links:
            if link_type != h5py.h5l.TYPE_HARD:
                raise FileError(f"{text(name)} is a link to another place or file, which is never followed.")
            # Some Keras releases joined these paths with backslashes on Windows.
            self.paths[text(name).replace("\\", "/")] = name
        self.datasets = [
            path for path, name in self.paths.items() if self.file.get(name, getclass=True) is h5py.Dataset
        ]

    def attribute(self, path: str, name: str) -> Any:
        return self.file[self.paths[path] if path else "/"].attrs.get(name)

    def array(self, path: str) -> Array:
        dataset = self.file[self.paths[path]]
        storage = dataset.id.get_create_plist()
        filters = {storage.get_filter(index)[0] for index in range(storage.get_nfilters())}
        if dataset.is_virtual or dataset.external or filters - BUILT_IN_FILTERS:
            raise FileError(f"{path} needs another file or a plug-in, which is never opened.")
        self.bytes_left -= max(dataset.size, math.prod(dataset.chunks or ())) * dataset.dtype.itemsize
        limits.check(self.most_bytes - self.bytes_left, self.most_bytes, "bytes after decompression")
        # HDF5 has no bfloat16, so Keras writes each one as two opaque bytes.
        if dataset.dtype == "V2":
            return from_bfloat16(dataset[...].tobytes()).reshape(dataset.shape)
        if dataset.dtype.kind not in "fiu":
            raise FileError(f"{path} does not hold numbers.")
        values: Array = dataset[...]
        return values


def text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

"""The archives that torch.export.save writes: a program as JSON, and its tensors."""

import json
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.errors import listing
from mlp_eval.files import limits
from mlp_eval.files.content import open_archive, read_member
from mlp_eval.weights.pytorch import files
from mlp_eval.weights.tensors import refuse

if TYPE_CHECKING:
    from zipfile import ZipFile

OLD_PROGRAM = "serialized_exported_program.json"  # up to PyTorch 2.7
# By the number that the format gives each: PyTorch's name for the type, and the class of its storage.
TYPES = {
    1: ("uint8", "ByteStorage"),
    2: ("int8", "CharStorage"),
    3: ("int16", "ShortStorage"),
    4: ("int32", "IntStorage"),
    5: ("int64", "LongStorage"),
    6: ("float16", "HalfStorage"),
    7: ("float32", "FloatStorage"),
    8: ("float64", "DoubleStorage"),
    12: ("bool", "BoolStorage"),
    13: ("bfloat16", "BFloat16Storage"),
}


class Program(NamedTuple):
    module: dict[str, Any]  # the graph, and what its inputs and outputs are
    tensors: dict[str, Any]  # parameters, buffers and constants, by their names in the model


def read(archive: "ZipFile") -> Program:
    names = archive.namelist()
    if old := next((name for name in names if name.endswith(OLD_PROGRAM)), None):
        starts = tuple(
            old.replace(OLD_PROGRAM, f"serialized_{what}.") for what in ("state_dict", "constants")
        )
        return Program(_module(archive, old), _pickled(archive, [n for n in names if n.startswith(starts)]))
    top = next(name for name in names if name.endswith("/archive_format")).removesuffix("archive_format")
    models = [name for name in names if name.startswith(f"{top}models/") and name.endswith(".json")]
    if not models:
        refuse("This archive of torch.export", "holds no program (compiled code is not read)")
    titles = [name.rpartition("/")[2].removesuffix(".json") for name in models]
    if len(models) > 1:
        refuse("This archive of torch.export", f"holds the programs {listing(titles)} (save one by itself)")
    files.expect_little_endian(archive, top)
    tensors: dict[str, Any] = {}
    for kind in "weights", "constants":
        folder = f"{top}data/{kind}/"
        if (table := f"{folder}{titles[0]}_{kind}_config.json") in names:
            tensors |= _listed(archive, folder, json.loads(read_member(archive, table))["config"])
        else:  # as PyTorch 2.8 wrote them
            tensors |= _pickled(archive, [name for name in names if name == f"{folder}{titles[0]}.pt"])
    return Program(_module(archive, models[0]), tensors)


def choice(union: dict[str, Any]) -> tuple[str, Any]:
    """The name and the value of the one field that is set."""
    return next((name, value) for name, value in union.items() if value is not None)


def _module(archive: "ZipFile", name: str) -> dict[str, Any]:
    def as_today(entries: dict[str, Any]) -> dict[str, Any]:
        return {entries["$type"]: entries["$value"]} if "$type" in entries else entries

    module: dict[str, Any] = json.loads(read_member(archive, name), object_hook=as_today)["graph_module"]
    if "input_specs" not in module["signature"]:
        refuse("This archive of torch.export", "has the form of PyTorch 2.1 (export it with a later release)")
    return module


def _pickled(archive: "ZipFile", names: list[str]) -> dict[str, Any]:
    """Each of these members is empty, or is a dict as torch.save writes it."""
    tensors: dict[str, Any] = {}
    for content in filter(None, (read_member(archive, name) for name in names)):
        inner = open_archive(content)
        tensors |= files.read_zip(inner, next(n for n in inner.namelist() if n.endswith("/data.pkl")))
    return tensors


def _listed(archive: "ZipFile", folder: str, table: dict[str, Any]) -> dict[str, Array]:
    limits.check(len(table), limits.TENSORS, "entries")
    storage = cache(partial(_storage, archive))  # tensors may share one
    tensors = {}
    for name, entry in table.items():
        meta = entry["tensor_meta"]
        if entry["use_pickle"] or meta["dtype"] not in TYPES:
            refuse(name, "is not a plain tensor of a usual type (quantised weights are not)")
        sizes, strides = ([choice(each)[1] for each in meta[key]] for key in ("sizes", "strides"))
        values = storage(folder + entry["path_name"], TYPES[meta["dtype"]][1])
        tensors[name] = files.tensor_in(values, choice(meta["storage_offset"])[1], sizes, strides)
    return tensors


def _storage(archive: "ZipFile", name: str, kind: str) -> Array:
    return files.storage_values(kind, read_member(archive, name))

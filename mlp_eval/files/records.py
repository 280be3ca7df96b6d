"""What a pickle is parsed into, and the few kinds of record that are made into arrays and plain values."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from mlp_eval.arrays import Array


class Record:
    """A class or function that a pickle names, or the object that calling it would have made."""

    def __init__(self, name: str, arguments: Any = ()) -> None:
        self.name = name
        self.arguments = arguments
        self.state: Any = None
        self.entries: dict[Any, Any] = {}
        self.elements: list[Any] = []

    @property
    def kind(self) -> str:
        """The class's name without its module, which moves between a library's releases."""
        return self.name.rpartition(".")[2]

    @property
    def attributes(self) -> dict[str, Any]:
        """The object's attributes, if it was saved as most objects are."""
        return self.state if isinstance(self.state, dict) else {}

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def extend(self, elements: Iterable[Any]) -> None:
        self.elements.extend(elements)

    def append(self, element: Any) -> None:
        self.elements.append(element)

    def __repr__(self) -> str:
        return self.name


Builders = Mapping[str, Callable[[Record], Any]]


def as_bytes(value: Any) -> Any:
    """Python 2, and protocols 0 to 2, leave bytes as text."""
    return value.encode("latin-1") if isinstance(value, str) else value


def as_array(content: Any, dtype: Any, shape: Any, order: Any) -> Array:
    return np.frombuffer(as_bytes(content), dtype).reshape(shape, order=order)


def fields_of(array: Record) -> Array:
    """A structured array, such as a decision tree's nodes. It stays a record until asked for."""
    content, dtype = (array.state[-1], array.state[-3]) if array.state else array.arguments[:2]
    fields, item_bytes = dtype.state[4:6]
    formats, offsets = zip(*fields.values(), strict=True)
    layout: Any = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": item_bytes}
    return np.frombuffer(as_bytes(content), np.dtype(layout))


def _dtype(record: Record) -> Any:
    code = record.arguments[0]
    if not re.fullmatch(r"[biufSUO]\d{1,6}", code):
        return record
    return np.dtype("O" if code[0] == "O" else code).newbyteorder(record.state[1])


def _reconstructed(record: Record) -> Any:
    if len(record.state) > 5:
        return record  # a subclass with more to it than its values, such as a masked array
    shape, dtype, fortran, content = record.state[-4:]
    if isinstance(dtype, Record):
        return record
    if not dtype.hasobject:
        return as_array(content, dtype, shape, "F" if fortran else "C")
    return np.fromiter(content, object, len(content)).reshape(shape)


def _from_buffer(record: Record) -> Any:
    content, dtype, shape, order, *axes = record.arguments
    if isinstance(dtype, Record):
        return record
    if order == "K":
        return as_array(content, dtype, shape, "C").transpose(axes[0])
    return as_array(content, dtype, shape, order)


def _scalar(record: Record) -> Any:
    dtype, content = record.arguments
    return record if isinstance(dtype, Record) or not content else as_array(content, dtype, (), "C").item()


def _mapping(record: Record) -> dict[Any, Any]:
    pairs = record.arguments[0] if record.arguments else ()  # as Python 2 wrote an OrderedDict
    # The only attribute that is met with is a state_dict's `_metadata`.
    return {**dict(pairs), **record.entries, **record.attributes}


BUILDERS: Builders = {
    "numpy.dtype": _dtype,
    "numpy.core.multiarray._reconstruct": _reconstructed,
    "numpy._core.multiarray._reconstruct": _reconstructed,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy._core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "numpy._core.numeric._frombuffer": _from_buffer,
    # The values of a StringDType array are pickled as those of an object array are.
    "numpy._core._internal._convert_to_stringdtype_kwargs": lambda record: np.dtype(object),
    "joblib array": lambda record: record.state,
    "collections.OrderedDict": _mapping,
    "collections.defaultdict": lambda record: record.entries,
    # Protocols 0 to 2 spell bytes as a call. The text stands in for them until an array needs them.
    "_codecs.encode": lambda record: record.arguments[0],
    "__builtin__.bytes": lambda record: b"",
}

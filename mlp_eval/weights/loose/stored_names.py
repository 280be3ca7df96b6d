"""Reads a list of names from any of the forms in which it may be stored."""

from itertools import pairwise

import numpy as np

from mlp_eval.files.records import Record, as_bytes
from mlp_eval.weights.loose.walk import children
from mlp_eval.weights.tensors import label_text

Names = tuple[str, ...]


def names_in(node: object) -> Names:
    """The members of a list, an array, a pandas Index or a dict of places, as text. Empty for all else."""
    if isinstance(node, dict):
        return _by_position(node)
    if isinstance(node, np.ndarray):
        node = (node.astype(int) if node.dtype.kind == "b" else node).tolist() if node.ndim == 1 else None
    if isinstance(node, list):
        return (
            tuple(map(label_text, node))
            if all(isinstance(each, str | bytes | int | float) for each in node)
            else ()
        )
    if not isinstance(node, Record) or not node.name.startswith(("pandas.", "pyarrow.")):
        return ()
    if node.kind == "_new_Index":
        return names_in(node.arguments[1].get("data"))
    if node.kind == "_restore_array":
        return _arrow_texts(*node.arguments[0][:5])
    # An array of pandas wraps one of NumPy or of Arrow.
    wrapped = (
        (names_in(each) for _, each in children(node.state) if not isinstance(each, dict))
        if "Array" in node.kind
        else ()
    )
    return next(filter(None, wrapped), ())


def texts_in(node: object) -> Names:
    """The members of a list of different texts. Empty for anything else."""
    names = () if isinstance(node, dict) else names_in(node)
    return () if are_numbers(names) or len(set(names)) != len(names) else names


def are_numbers(names: Names) -> bool:
    return all(name.lstrip("-").replace(".", "", 1).isdecimal() for name in names)


def _by_position(mapping: dict[object, object]) -> Names:
    """From `{"cat": 0, "dog": 1}` or `{0: "cat", 1: "dog"}`."""
    if not all(isinstance(value, (str, int, float)) for value in mapping.values()):
        return ()
    pairs = [(label_text(key), label_text(value)) for key, value in mapping.items()]
    places = list(map(str, range(len(pairs))))
    readings = dict(pairs), {place: name for name, place in pairs}
    found = {tuple(each[place] for place in places) for each in readings if set(each) == set(places)}
    return found.pop() if len(found) == 1 else ()


def _arrow_texts(kind: Record, count: int, gaps: int, first: int, buffers: list[Record]) -> Names:
    if gaps or list(kind.arguments) not in (["string"], ["large_string"]):
        return ()
    offsets, text = (_content(buffer) for buffer in buffers[1:])
    ends = np.frombuffer(offsets, "<i8" if kind.arguments[0] == "large_string" else "<i4")
    return tuple(text[start:end].decode() for start, end in pairwise(ends[first : first + count + 1]))


def _content(buffer: Record | str | bytes) -> bytes:
    while isinstance(buffer, Record):
        buffer = buffer.arguments[0]
    return bytes(as_bytes(buffer))

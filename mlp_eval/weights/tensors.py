"""What every reader needs in taking values from a file."""

from typing import Any, NoReturn

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits


def refuse(what: str, why: str = "is not part of a plain MLP") -> NoReturn:
    raise FileError(f"{what} {why}, so this model cannot be evaluated.")


def checked(name: str, values: Array) -> Array:
    """The values, if they can be a model's."""
    limits.check(values.size, limits.PARAMETERS, "parameters")
    if values.dtype.kind != "f" and (values.dtype.kind != "i" or values.itemsize < 4):
        refuse(name, f"holds {values.dtype} values, as quantised weights do")
    if not values.size:
        raise FileError(f"{name} is empty.")
    if not np.isfinite(values).all():
        raise FileError(f"{name} holds NaN or infinity. Training may have diverged.")
    return values


def expect_only(entries: dict[str, Any], known: set[str], owner: str) -> None:
    if unknown := sorted(set(entries) - known):
        raise FileError(f"{owner} has {listing(unknown)}, which is not understood.")


def json_array(document: dict[str, Any], key: str) -> Array:
    """JSON has no NaN or infinity, so those are stored as null, "inf" and "-inf"."""
    try:
        return np.array(document[key], float)
    except (KeyError, ValueError, TypeError):
        raise FileError(f"{key} is missing, or is not an array of numbers with rows of one length.") from None


def from_bfloat16(content: bytes) -> Array:
    """A bfloat16 is the upper half of a float32."""
    return (np.frombuffer(content, "<u2").astype(np.uint32) << 16).view(np.float32)


def label_text(label: object) -> str:
    """A stored class label as its name."""
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)

"""The variables of a MATLAB or Octave file: cells as lists, structs as dicts, and objects as records."""

from typing import Any

from mlp_eval.errors import FileError
from mlp_eval.files.matlab import level5, octave, version73
from mlp_eval.files.matlab.values import SAVE_AGAIN

HDF5_START = 512


def loads(content: bytes) -> dict[str, Any]:
    """A single number comes back as a matrix of one row and one column, and an empty matrix as None."""
    if content.startswith(b"#"):
        return octave.read(content.decode(errors="replace"))
    read = version73.read if content.startswith(b"\x89HDF", HDF5_START) else level5.read
    try:
        return read(content)
    except (FileError, MemoryError):
        raise
    except Exception as error:  # h5py raises many types
        raise FileError(f"it cannot be read as a MAT file ({str(error)[:160]}). {SAVE_AGAIN}") from None

"""Turns whatever goes wrong in reading or writing a file into one error that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from mlp_eval.errors import DownloadError, FileError, MlpEvalError


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Inside this, readers raise FileError with the cause alone."""
    try:
        yield
    except FileError as error:
        if isinstance(error, DownloadError) or hasattr(error, "source"):
            raise
        raise _named(source, str(error), type(error)) from None
    except (MlpEvalError, MemoryError):
        raise
    except Exception as error:
        # Libraries tell of a damaged file through every type of exception that there is.
        if isinstance(error, OSError) and error.strerror:
            raise _named(source, f"{error.strerror.lower()}.") from error
        detail = f"{type(error).__name__}: {str(error)[:160]}".splitlines()[0]
        raise _named(source, f"it is damaged or cut short ({detail}). Save or download it again.") from error


@contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"{path} could not be written: {str(error.strerror).lower()}.") from error


def _named(source: str, cause: str, kind: type[FileError] = FileError) -> FileError:
    error = kind(f"{source}: {cause}")
    vars(error)["source"] = source
    return error


@contextmanager
def extra(name: str, purpose: str) -> Iterator[None]:
    """Wraps the import of an optional library."""
    try:
        yield
    except ImportError as error:
        raise FileError(
            f"{purpose} needs the {error.name or name} package. In mlp-eval's folder, "
            f'run: pip install ".[{name}]"'
        ) from None

"""Recognises a file by its first bytes, and opens it through any compression."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, TYPE_CHECKING, TypeGuard, cast

from mlp_eval.errors import FileError
from mlp_eval.files import limits

if TYPE_CHECKING:
    from zipfile import ZipFile

    from mlp_eval.files.copies import Copy

HEAD_BYTES = 4096

# In order: the loose patterns come last. They are compiled only as they are reached.
SIGNATURES = {
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]",
    "tflite": rb".{4}TFL3",
    "json": rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[\[{\]"]|[{\[]\s*$)|(\xff\xfe|\xfe\xff)[\s\0]*[{\[]',
    "safetensors": rb'.{4}\0\0\0\0\{\s*["}]',
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "matlab": rb"MATLAB \d\.\d MAT-file|# Created by Octave[^\n]*\n# name: ",
    "octave": rb"Octave-1-[LB]",
    "hdf5": rb"\x89HDF\r\n",
    "npy": rb"\x93NUMPY",
    "pickle": rb"\x80[\x02-\x05]|\(*([dl]p\d+\r?\n|[}\]]q[\0\x01])"
    rb"|\(*[ci][\w.]+\r?\n[\w.]+\r?\n(\(|p[01]\r?\n\(|q[\0\x01])",
    "onnx": rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]",
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II\*\0|MM\0\*|RIFF.{4}WEBP|P[1-6]\s+[\d#]",
    "parquet": rb"PAR1.*\0",  # with a byte that no header of a CSV file has
    "arrow": rb"ARROW1\0\0|\xff{4}.{3}\0",
    "feather 1": rb"FEA1.*\0",
    "workbook": rb"\xd0\xcf\x11\xe0",  # xls; the later formats are zip archives
    "utf-16": rb"\xff\xfe|\xfe\xff",
    "lfs": rb"version https://git-lfs",
    "html": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)",
    "lz4": rb"\x04\x22\x4d\x18",
}
IMPOSTORS = {
    "html": "it is a web page, not the file that the page shows. On GitHub, use 'Download raw file'.",
    "lfs": "it is a Git LFS pointer, not the file itself. Run `git lfs pull`, or download the raw file.",
    "feather 1": "it is Feather version 1, which is not read. Save it as Feather 2, Parquet or CSV.",
    "octave": "it is in Octave's binary format, which is not read. Save it with: save -v7",
    "lz4": "LZ4 compression is not read. Save it with another, such as joblib's compress=3.",
}
COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma", b"\x5d\0\0": "lzma"}
WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}  # of xlsx, xlsb and ods
ZLIB_HEADERS = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")


def signature_of(head: bytes) -> str:
    """A key of SIGNATURES, else `text` or `binary`."""
    for kind, pattern in SIGNATURES.items():
        if re.match(pattern, head[:HEAD_BYTES], re.DOTALL):
            return kind
    return "binary" if b"\0" in head[:HEAD_BYTES] else "text"


def kind_of(head: bytes) -> str:
    """The signature of a file that is worth reading."""
    if not head:
        raise FileError("it is empty.")
    if (kind := signature_of(head)) in IMPOSTORS:
        raise FileError(IMPOSTORS[kind])
    return kind


def kind_of_file(path: str) -> str:
    with open_unpacked(path) as file:
        return kind_of(file.read(HEAD_BYTES))


def is_copy(path: str) -> "TypeGuard[Copy]":
    """Told without importing the class, which most runs do not need."""
    return hasattr(path, "content")


def status_of(path: str) -> os.stat_result:
    return os.fstat(path.content().fileno()) if is_copy(path) else os.stat(path)


def open_stored(path: str, buffering: int = -1) -> IO[bytes]:
    """The bytes as they lie in a file or its copy."""
    return path.open() if is_copy(path) else open(path, "rb", buffering)


def open_unpacked(path: str) -> IO[bytes]:
    """Opens a file so that it reads the same whether it is compressed or not."""
    if not stat.S_ISREG(status_of(path).st_mode):
        raise FileError("it is a folder, a pipe or a device. Name an ordinary file.")
    match compression_of(path):
        case None:
            return open_stored(path)
        case "zlib":
            return io.BufferedReader(_ZlibReader(open_stored(path)))
        case module:
            return cast(IO[bytes], import_module(module).open(path.open() if is_copy(path) else path))


def compression_of(path: str) -> str | None:
    """The name of the module that undoes it."""
    with open_stored(path) as file:
        head = file.read(64)
    if head[4:9] == b"\0\0\0\0{":  # a safetensors file starts with a length, which may look like any of these
        return None
    if head.startswith(ZLIB_HEADERS) and not head.isascii():
        return "zlib"
    return next((module for magic, module in COMPRESSIONS.items() if head.startswith(magic)), None)


def member_names(path: str) -> list[str]:
    from zipfile import ZipFile

    with open_stored(path) as file, ZipFile(file) as archive:
        return archive.namelist()


def is_plain(file: IO[bytes]) -> bool:
    """Neither compressed nor inside an archive."""
    return isinstance(getattr(file, "raw", None), io.FileIO)


@contextmanager
def unchanged(path: str, opened: os.stat_result) -> Iterator[None]:
    """Rows from before and after a rewrite would give a result that belongs to neither file."""

    def check() -> None:
        now = status_of(path)
        if (now.st_ino, now.st_size, now.st_mtime_ns) != (opened.st_ino, opened.st_size, opened.st_mtime_ns):
            raise FileError("it was changed while it was being read. Run again.") from None

    try:
        yield
    except Exception:
        check()  # which is then the true cause
        raise
    check()


def read_whole(path: str) -> bytes:
    size = status_of(path).st_size
    limits.check(size, limits.FILE_BYTES, "bytes")
    most = limits.unpacked_limit(size)
    held = max(size, limits.ANY_RATIO_BYTES)
    with open_unpacked(path) as file:
        content = file.read(held)
        # What goes on past that is measured before any of it is kept.
        total = len(content)
        while chunk := file.read(1 << 20):
            total += len(chunk)
            limits.check(total, most, "bytes after decompression")
    if total == len(content):
        return content
    with open_unpacked(path) as file:
        return file.read(total)


def open_archive(content: bytes) -> "ZipFile":
    """A zip archive whose members may all be read whole."""
    from zipfile import ZipFile

    archive = ZipFile(io.BytesIO(content))
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check(unpacked, limits.unpacked_limit(len(content)), "bytes after decompression")
    return archive


def read_member(archive: "ZipFile", name: str) -> bytes:
    # ZipFile.read would unpack up to 1 GiB before it looks at the stated size.
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


class _ZlibReader(io.RawIOBase):
    """joblib's default compression, which the standard library has no file type for."""

    def __init__(self, file: IO[bytes]) -> None:
        import zlib

        self.file = file
        self.decompressor = zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while not self.decompressor.eof:
            packed = self.decompressor.unconsumed_tail or self.file.read(1 << 16)
            chunk = self.decompressor.decompress(packed, min(len(buffer), 1 << 20))
            if chunk:
                buffer[: len(chunk)] = chunk
                return len(chunk)
            if not packed:
                raise EOFError("the compressed data end early")
        return 0

    def close(self) -> None:
        self.file.close()
        super().close()

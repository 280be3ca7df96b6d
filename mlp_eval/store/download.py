"""Fetches one catalogued file from the first mirror that has it intact."""

import gzip
import hashlib
import io
import os
import re
import time
import zlib
from collections.abc import Sequence

from mlp_eval.errors import DownloadError
from mlp_eval.progress import Progress
from mlp_eval.store.catalogue import Entry

TIMEOUT_SECONDS = 10.0
RETRY_PAUSES = (0.3, 1.0)
SLOWEST_BYTES_PER_SECOND = 500
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class _Fault(Exception):
    """Why a mirror did not deliver."""


class _PassingFault(_Fault):
    """One that may be gone in a moment."""


class _NotFound(_Fault):
    pass


def fetch(entry: Entry, mirrors: Sequence[str], failed: set[str], progress: Progress | None) -> bytes:
    """The verified content. Mirrors in `failed` are tried last, and those that fail now are added to it."""
    reasons = []
    for mirror in sorted(mirrors, key=failed.__contains__):
        try:
            return _from_mirror(entry, mirror, progress)
        except _Fault as fault:
            failed.add(mirror)
            reasons.append(f"  {_without_credentials(mirror)}: {fault}\n")
    raise DownloadError(
        f"No mirror could supply {entry.name}{entry.suffix} ({entry.folder}):\n{''.join(reasons)}"
        "To supply it by hand, put it in a folder and run again with --mirror FOLDER."
    )


def _from_mirror(entry: Entry, mirror: str, progress: Progress | None) -> bytes:
    try:
        return _with_retries(entry, mirror, entry.name + entry.suffix, progress)
    except _NotFound:
        if not entry.suffix:
            raise
        return _with_retries(entry, mirror, entry.name, progress)  # browsers unzip what they save


def _with_retries(entry: Entry, mirror: str, name: str, progress: Progress | None) -> bytes:
    if not re.match(r"https?://", mirror, re.IGNORECASE):
        return _verified(entry, _read(os.path.join(_folder_of(mirror), name), entry))
    base, mark, query = mirror.partition("?")
    url = f"{base.rstrip('/')}/{name}{mark}{query}"
    for pause in RETRY_PAUSES:
        try:
            return _verified(entry, _download(url, entry, progress))
        except _PassingFault:
            time.sleep(pause)
    return _verified(entry, _download(url, entry, progress))


def _folder_of(mirror: str) -> str:
    if not mirror.lower().startswith("file://"):
        return mirror
    from urllib.request import url2pathname

    return url2pathname(re.sub(r"(?i)^file://(localhost(?=/))?", "", mirror))


def _most_bytes(entry: Entry) -> int:
    return entry.size + 4096  # gzip's own header and framing


def _read(path: str, entry: Entry) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read(_most_bytes(entry))
    except FileNotFoundError:
        raise _NotFound("no such file") from None
    except OSError as error:
        raise _Fault(str(error.strerror).lower()) from None


def _download(url: str, entry: Entry, progress: Progress | None) -> bytes:
    import requests
    from urllib3 import exceptions

    # The exceptions' own texts are never shown: they can quote a proxy's password.
    try:
        headers = {"Accept-Encoding": "identity"}
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
            if status != 200:
                fault = (
                    _NotFound if status == 404 else _PassingFault if status in PASSING_STATUSES else _Fault
                )
                raise fault(f"it answered {status}")
            length = response.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else None
            # read1 (urllib3 2.2) returns what has arrived, so that a trickle is noticed.
            read = getattr(response.raw, "read1", response.raw.read)
            body, started = bytearray(), time.monotonic()
            while len(body) < _most_bytes(entry) and (chunk := read(1 << 16)):
                body += chunk
                if progress:
                    progress(entry.name, len(body), total)
                if time.monotonic() - started > TIMEOUT_SECONDS + len(body) / SLOWEST_BYTES_PER_SECOND:
                    raise _Fault("it is too slow")
            return bytes(body)
    except (requests.Timeout, exceptions.ReadTimeoutError):
        raise _Fault(f"no answer in {TIMEOUT_SECONDS:g} seconds") from None
    except requests.exceptions.SSLError:
        raise _Fault("its TLS certificate could not be verified") from None
    except requests.exceptions.ProxyError:
        raise _Fault("the proxy could not be reached, or refused") from None
    except requests.ConnectionError as error:
        if error.args and isinstance(error.args[0], exceptions.ProtocolError):
            raise _PassingFault("it closed the connection early") from None
        raise _Fault("it could not be reached") from None
    except exceptions.ProtocolError:
        raise _PassingFault("it closed the connection early") from None
    except (OSError, ValueError, exceptions.HTTPError) as error:
        raise _Fault(f"the request failed ({type(error).__name__})") from None


def _verified(entry: Entry, content: bytes) -> bytes:
    for _ in range(2):  # once for .gz, and once more for Content-Encoding: gzip
        if content.startswith(b"\x1f\x8b"):
            try:
                content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_most_bytes(entry))
            except (OSError, EOFError, zlib.error):
                raise _PassingFault("its copy is cut short or damaged") from None
    digest = hashlib.sha256(content).hexdigest()
    if digest == entry.sha256:
        return content
    if content.lstrip().startswith(b"<"):
        raise _Fault("it sent a web page instead of the file")
    raise _Fault(f"its copy is damaged or another dataset's (SHA-256 {digest}, not {entry.sha256})")


def _without_credentials(mirror: str) -> str:
    return re.sub(r"^(\w+://)?.*@", r"\1", mirror).partition("?")[0] if ":" in mirror else mirror

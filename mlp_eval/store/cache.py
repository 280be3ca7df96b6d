"""The cache: every file in it is checked on use, and fetched if it is missing or altered."""

import hashlib
import os
from collections.abc import Sequence
from queue import SimpleQueue
from threading import Thread

from mlp_eval.errors import DownloadError, FileError
from mlp_eval.progress import Progress
from mlp_eval.store.catalogue import Entry

Path = str | os.PathLike[str]


class Cache:
    def __init__(
        self,
        folder: Path | None = None,
        mirror: Path | Sequence[Path] | None = None,
        offline: bool = False,
        progress: Progress | None = None,
    ) -> None:
        default = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "mlp-eval")
        self.folder = os.path.expanduser(folder or os.environ.get("MLP_EVAL_CACHE") or default)
        mirror = mirror or os.environ.get("MLP_EVAL_MIRROR") or ()
        mirrors = [mirror] if isinstance(mirror, (str, os.PathLike)) else mirror
        self.mirrors = [os.fspath(each) for each in mirrors]
        self.offline = offline
        self.progress = progress
        self.fetched: list[Entry] = []
        self._failed_mirrors: set[str] = set()
        self._ahead: dict[Entry, SimpleQueue[memoryview | None]] = {}

    def _path(self, entry: Entry) -> str:
        return os.path.join(self.folder, entry.folder, entry.name)

    def check_ahead(self, entry: Entry) -> None:
        """Reads and verifies a file on another core while the caller goes on, ready for `read`."""
        ahead = self._ahead[entry] = SimpleQueue()
        Thread(target=lambda: ahead.put(_intact_content(self._path(entry), entry)), daemon=True).start()

    def get(self, entry: Entry) -> str:
        """The path of a whole, verified copy."""
        self.read(entry)
        return self._path(entry)

    def read(self, entry: Entry) -> bytes | memoryview:
        """The very bytes that were verified."""
        path = self._path(entry)
        content = self._ahead.pop(entry).get() if entry in self._ahead else _intact_content(path, entry)
        return content or self._fetch(entry, path)

    def _fetch(self, entry: Entry, path: str) -> bytes:
        if self.offline:
            state = "is damaged" if os.path.exists(path) else "is not in the cache"
            raise DownloadError(f"{path} {state}, and --offline forbids fetching it. Run without --offline.")
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        except OSError as error:
            cause = str(error.strerror).lower()
            raise FileError(
                f"The cache {self.folder} cannot be written: {cause}. Use --cache-dir."
            ) from error
        from mlp_eval.files.atomic import atomic_write
        from mlp_eval.store.download import fetch

        content = fetch(entry, self.mirrors or entry.mirrors, self._failed_mirrors, self.progress)
        with atomic_write(path) as file:
            file.write(content)
        self.fetched.append(entry)
        return content


def _intact_content(path: str, entry: Entry) -> memoryview | None:
    import numpy as np

    try:
        if os.path.getsize(path) != entry.size:
            return None
        content = np.fromfile(path, np.uint8).data  # NumPy asks for huge pages, which are quicker to fill
    except OSError:
        return None
    return content if hashlib.sha256(content).hexdigest() == entry.sha256 else None

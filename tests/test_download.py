import gzip
import hashlib
import random
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import COMMAND, outside

from mlp_eval import Cache, DownloadError, FileError
from mlp_eval.store import catalogue, download

CONTENT = random.Random(0).randbytes(5000) + bytes(20_000)
PACKED = gzip.compress(CONTENT)
ENTRY = catalogue.Entry("set", "file", len(CONTENT), hashlib.sha256(CONTENT).hexdigest(), ())


class Handler(BaseHTTPRequestHandler):
    """The first part of the path says how to behave."""

    def do_GET(self):
        self.server.requests.append(self.path)
        *_, behaviour, name = self.path.partition("?")[0].split("/")
        is_first = self.server.requests.count(self.path) == 1
        with suppress(OSError):
            if behaviour.isdecimal() or (behaviour == "flaky" and is_first):
                self.send_error(int(behaviour) if behaviour.isdecimal() else 503)
            elif behaviour == "silent":
                time.sleep(3)
            elif behaviour in ("endless", "trickle"):
                self.reply(b"", length=False)
                for _ in range(100_000):
                    self.wfile.write(b"x" * (1 if behaviour == "trickle" else 4096))
                    time.sleep(0.05 * (behaviour == "trickle"))
            elif behaviour == "early":
                self.reply(PACKED, sent=100)
            elif behaviour == "folder":
                self.reply((self.server.folder / name).read_bytes())
            elif behaviour != "hangup":
                bodies = {"page": b"\n<html>", "other": gzip.compress(b"x"), "unzipped": CONTENT}
                body = (
                    gzip.compress(PACKED) if behaviour == "encoded-twice" else bodies.get(behaviour, PACKED)
                )
                self.reply(body, encoded=behaviour.startswith("encoded"))

    def reply(self, body, sent=None, length=True, encoded=False):
        self.send_response(200)
        if length:
            self.send_header("Content-Length", str(len(body)))
        if encoded:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 1.5)
    monkeypatch.setattr(download, "RETRY_PAUSES", (0, 0))
    with ExitStack() as stack:

        def start(tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.requests, server.url = [], f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


def fetched(*mirrors, **options):
    return Path(Cache(mirror=mirrors, **options).get(ENTRY)).read_bytes()


FAULTS = {
    "403": "403",
    "404": "404",
    "503": "503",
    "silent": "no answer",
    "hangup": "closed the connection",
    "early": "closed the connection",
    "page": "web page",
    "other": ENTRY.sha256,
    "endless": "damaged",
    "trickle": "too slow",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_mirror_is_named_and_the_next_is_tried(serve, fault):
    url = serve().url
    with pytest.raises(DownloadError, match=rf"(?s){fault}: .*{FAULTS[fault]}.*--mirror FOLDER"):
        fetched(f"{url}/{fault}")
    assert not any(Path("cache/set").iterdir())
    assert fetched(f"{url}/{fault}", f"{url}/good") == CONTENT


@pytest.mark.parametrize("behaviour", ["good", "flaky", "unzipped", "encoded", "encoded-twice"])
def test_the_digest_of_the_content_decides(serve, behaviour):
    assert fetched(f"{serve().url}/{behaviour}/") == CONTENT


def test_a_failed_mirror_goes_last_for_the_next_file(serve):
    server = serve()
    cache = Cache(mirror=[f"{server.url}/403", f"{server.url}/good"])
    cache.get(ENTRY)
    cache.get(ENTRY._replace(name="second"))
    assert server.requests == ["/403/file.gz", "/good/file.gz", "/good/second.gz"]


@pytest.mark.parametrize(
    "damage", [b"", CONTENT[:-1], CONTENT[:-1] + b"x"], ids=["empty", "short", "altered"]
)
def test_the_network_is_used_again_only_for_a_damaged_file(serve, damage):
    server = serve()
    assert fetched(f"{server.url}/good") == fetched(f"{server.url}/good") == fetched(offline=True)
    assert len(server.requests) == 1
    Path("cache/set/file").write_bytes(damage)
    with pytest.raises(DownloadError, match="damaged"):
        fetched(f"{server.url}/good", offline=True)
    assert fetched(f"{server.url}/good") == CONTENT


@pytest.mark.parametrize(
    ("name", "content"), [("file.gz", PACKED), ("file.gz", CONTENT), ("file", CONTENT)], ids="abc"
)
def test_a_folder_is_a_mirror(tmp_path, name, content):
    Path(name).write_bytes(content)
    assert fetched(tmp_path) == CONTENT


def test_credentials_are_never_printed():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(DownloadError, match="could not be reached") as caught:
            fetched(f"http://user:secret@127.0.0.1:{deaf.getsockname()[1]}/x?token=secret")
    assert "secret" not in str(caught.value)


def test_a_proxy_is_honoured(serve, monkeypatch):
    proxy, origin = serve(), serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    assert fetched(f"{origin.url}/good") == CONTENT
    assert (proxy.requests, origin.requests) == ([f"{origin.url}/good/file.gz"], [])


def test_a_bad_certificate_is_refused(serve):
    openssl = outside(shutil.which("openssl"), "openssl")
    arguments = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=127.0.0.1"
    subprocess.run([openssl, *arguments.split()], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with pytest.raises(DownloadError, match="certificate"):
        fetched(f"{serve(tls).url}/good")


def test_a_cache_that_cannot_be_written_is_named():
    Path("taken").touch()
    with pytest.raises(FileError, match="--cache-dir"):
        fetched(folder="taken")


def test_a_full_cache_is_only_read(tmp_path, monkeypatch):
    Path("file").write_bytes(CONTENT)
    fetched(tmp_path)
    before = {path: path.stat().st_mtime_ns for path in Path("cache").rglob("*")}
    monkeypatch.delattr("os.makedirs")
    assert fetched(tmp_path) == CONTENT
    assert before == {path: path.stat().st_mtime_ns for path in Path("cache").rglob("*")}


def test_the_cache_follows_xdg(monkeypatch):
    monkeypatch.delenv("MLP_EVAL_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "elsewhere")
    assert Path(Cache().folder) == Path("elsewhere/mlp-eval")


def test_four_processes_fill_one_cache_with_all_of_fashion_mnist(serve, fashion):
    server = serve()
    server.folder = fashion
    command = [*COMMAND, "download", "fashion-mnist", "--mirror", f"{server.url}/folder"]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    cached = {path.name: path.read_bytes() for path in Path("cache/fashion-mnist").iterdir()}
    assert cached == {path.stem: gzip.decompress(path.read_bytes()) for path in fashion.glob("*.gz")}
    assert len(cached) == 4


def test_fashion_mnist_is_not_taken_for_mnist(cli, fashion):
    cli(
        "evaluate --weights", Path(catalogue.__file__).parent.parent / "example/net.json", "--mirror", fashion
    ).fails(1, "SHA-256")

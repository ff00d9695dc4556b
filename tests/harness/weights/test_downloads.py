"""Downloads, from a server of the test's own."""

import hashlib
import io
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from bench import InputError
from bench.commands.cli import main
from bench.weights.downloads import WebFile

CONTENT = b"weights" * 1000


def tar(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def digest(data):
    return hashlib.sha256(data).hexdigest()


ARCHIVE = tar({"pack/deep/net.pt": CONTENT, "pack/huge.bin": b"unwanted", "../net.pt": b"outside"})


@pytest.fixture
def server(offline):
    state = SimpleNamespace(body=ARCHIVE, status=200, withheld=0, delay=0, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            time.sleep(state.delay)
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body) + state.withheld))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        state.file = WebFile("net.pt", digest(ARCHIVE), f"{state.url}/pack.tar?dl=1")
        yield state
        http.shutdown()


def cached(tmp_path):
    return sorted(path.name for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.suffix != ".lock")


def test_one_member_is_taken_from_an_archive_once(server, tmp_path):
    assert server.file.fetch().read_bytes() == server.file.fetch().read_bytes() == CONTENT
    assert (server.requests, cached(tmp_path)) == (1, ["net.pt", "sha256.json"])


def test_a_zip_serves_all_its_members_and_a_plain_file_is_kept_as_it_is(server):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.onnx", b"first")
        archive.writestr("b.onnx", b"second")
    server.body, names = buffer.getvalue(), ("a.onnx", "b.onnx")
    files = [WebFile(name, digest(server.body), f"{server.url}/all.zip", beside=names) for name in names]
    assert ([file.fetch().read_bytes() for file in files], server.requests) == ([b"first", b"second"], 1)

    server.body = CONTENT
    assert WebFile("net.pt", digest(CONTENT), f"{server.url}/net.pt").fetch().read_bytes() == CONTENT


@pytest.mark.parametrize("checked", [True, False])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"body": ARCHIVE[:3000], "withheld": len(ARCHIVE) - 3000}, "IncompleteRead"),
        ({"body": b"\n<!DOCTYPE html><p>Too much traffic"}, "a web page"),
        ({"status": 404}, "404"),
        ({"body": ARCHIVE[:3000]}, "SHA-256|unexpected end"),
    ],
    ids=["cut", "html", "404", "short"],
)
def test_a_bad_download_is_named_and_not_kept_and_the_next_one_works(fault, reason, checked, server, tmp_path):
    file, good = WebFile("net.pt", digest(ARCHIVE) * checked, server.file.url), dict(vars(server))
    vars(server).update(fault)
    with pytest.raises(InputError, match=rf"pack\.tar\?dl=1 and save it as net\.pt .*({reason})"):
        file.fetch()
    assert cached(tmp_path) == []

    vars(server).update(good)
    assert file.fetch().read_bytes() == CONTENT


def test_a_damaged_cache_is_downloaded_again_and_a_placed_file_comes_first(server, place):
    server.file.fetch().write_bytes(b"damaged")
    assert server.file.fetch().read_bytes() == CONTENT
    assert place("a/b/net.pt", 1) == server.file.fetch()
    assert server.requests == 2


def test_two_processes_download_once(server):
    server.delay = 2
    script = f"from bench.downloads import WebFile; print(len({server.file!r}.fetch().read_bytes()))"
    processes = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(2)]
    assert [int(process.communicate()[0]) for process in processes] == [len(CONTENT)] * 2
    assert server.requests == 1


def test_with_no_network_one_message_lists_every_missing_file(place, out, capsys):
    place("model_ir_se50.pth", {})
    assert main(["run", "--method", "warped-published", "--gan", "stylegan2", "--out", str(out)]) == 2
    (message,) = capsys.readouterr().err.split("bench: ")[1:]

    missing = [
        "stylegan2-ffhq-config-f.pt",
        "s3fd",
        "fairface",
        "hopenet",
        "eval_predictor",
        "weights-inc",
        "args.json",
    ]
    lines = [line for line in message.splitlines() if line.startswith("- ")]
    assert len(lines) == len(missing)
    for name, line in zip(missing, lines, strict=True):
        assert line.startswith(f"- {name}")
        assert "https://" in line
        assert "in the folder BENCH_WEIGHTS" in line
    assert "stylegan2-mobile" in message
    assert not out.exists()

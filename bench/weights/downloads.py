"""Weight files that come from a web address, alone or inside an archive."""

import hashlib
import json
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit

from filelock import FileLock

from ..files import sha256
from .lookup import WeightFile, cache_folder

MANIFEST = "sha256.json"
TIMEOUT = 20


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            yield from ((info.filename, zipped.open(info)) for info in zipped.infolist() if not info.is_dir())
    else:
        with tarfile.open(archive) as tar:
            yield from ((info.name, tar.extractfile(info)) for info in tar if info.isfile())


@dataclass(frozen=True)
class WebFile(WeightFile):
    """`checksum` is that of what `url` serves, or empty if its publisher gives none.

    Attributes:
        folder: The folder that the publisher keeps the file in.
        beside: Patterns of other members of the archive to keep.
        accepts: Tells the file from others of its name.
    """

    url: str
    folder: str = ""
    beside: tuple[str, ...] = ()
    accepts: Callable[[Path], bool] | None = None

    @property
    def _served_name(self) -> str:
        return PurePosixPath(urlsplit(self.url).path).name

    @property
    def _in_archive(self) -> bool:
        return self._served_name.endswith((".tar", ".zip"))

    @property
    def source(self) -> str:
        return f"the archive {self.url}" if self._in_archive else self.url

    @property
    def place(self) -> str:
        return str(PurePosixPath(self.folder, self.name))

    @property
    def _home(self) -> Path:
        key = hashlib.sha256(f"{self.url} {self.checksum} {sorted({self.name, *self.beside})}".encode()).hexdigest()
        return cache_folder() / f"{PurePosixPath(self._served_name).stem}-{key[:8]}"

    def _placed(self) -> list[Path]:
        return list(filter(self.accepts, super()._placed()))

    def _cached(self) -> Path | None:
        return next(filter(self.accepts, sorted(self._home.rglob(self.name))), None)

    def _fault(self, path: Path) -> str | None:
        """The download was checked, so what was taken from it must only have stayed the same."""
        try:
            digests = json.loads((self._home / MANIFEST).read_bytes())
            whole = all(sha256(self._home / name) == digest for name, digest in digests.items())
        except (OSError, ValueError):
            whole = False
        return None if whole else "it has changed in the cache"

    def _download(self) -> Path:
        home = self._home
        home.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{home}.lock"):
            if found := self.find():  # Another process held the lock to do the same.
                return found
            for stale in [home, *home.parent.glob(f"{home.name}.part*")]:
                shutil.rmtree(stale, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=f"{home.name}.part", dir=home.parent) as scratch:
                self._unpack(self._receive(Path(scratch)), Path(scratch, "kept"))
                Path(scratch, "kept").rename(home)
            if found := self._cached():
                return found
        raise OSError(f"the archive holds no such {self.name}")

    def _receive(self, folder: Path) -> Path:
        import pooch

        path = folder / self._served_name
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=2**20, timeout=TIMEOUT)(self.url, path, None)
        with path.open("rb") as file:
            if file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in {b"<", b""}:
                raise OSError("the server sent a web page, or nothing, in place of the file")
        if self.checksum and (digest := sha256(path)) != self.checksum:
            raise OSError(f"its SHA-256 is {digest}, not the published {self.checksum}")
        return path

    def _unpack(self, received: Path, kept: Path) -> None:
        kept.mkdir()
        if not self._in_archive:
            received.rename(kept / self.name)
        for name, content in _members(received) if self._in_archive else ():
            member = PurePosixPath(name)
            inside = (kept / member).resolve().is_relative_to(kept.resolve())
            if content and inside and any(map(member.match, (self.name, *self.beside))):
                (kept / member).parent.mkdir(parents=True, exist_ok=True)
                with (kept / member).open("wb") as file:
                    shutil.copyfileobj(content, file)
        digests = {path.relative_to(kept).as_posix(): sha256(path) for path in kept.rglob("*") if path.is_file()}
        (kept / MANIFEST).write_text(json.dumps(digests), encoding="utf-8")

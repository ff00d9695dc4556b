"""Weight files that come from a web address, alone or inside an archive."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from ..files import is_disk_full, sha256
from ..locks import file_lock
from .archives import extract
from .lookup import WeightFile, cache_folder

MANIFEST = "sha256.json"


@dataclass(frozen=True)
class WebFile(WeightFile):
    """A file that a web address serves, alone or in a tar or zip archive.

    `checksum` is that of what `url` serves, or empty if its publisher gives none.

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
        """The folder of the cache that holds what was kept of this download."""
        key = hashlib.sha256(f"{self.url} {self.checksum} {sorted({self.name, *self.beside})}".encode()).hexdigest()
        return cache_folder() / f"{PurePosixPath(self._served_name).stem}-{key[:8]}"

    def _placed(self) -> list[Path]:
        return list(filter(self.accepts, super()._placed()))

    def _cached(self) -> Path | None:
        return next(filter(self.accepts, sorted(self._home.rglob(self.name))), None)

    def _fault(self, path: Path) -> str | None:
        """Compare what was kept of the download with the hashes that were taken when it had just been checked."""
        try:
            digests = json.loads((self._home / MANIFEST).read_bytes())
            whole = all(sha256(self._home / name) == digest for name, digest in digests.items())
        except (OSError, ValueError):
            whole = False
        return None if whole else "it has changed in the cache"

    def _download(self) -> Path:
        from .transfer import Transfer  # Importing requests would slow every command that downloads nothing.

        home = self._home
        work = home.with_name(f"{home.name}.part")
        with file_lock(home.with_name(f"{home.name}.lock")):
            if found := self.find():  # Another process held the lock to do the same.
                return found
            transfer = Transfer(self.url, work / self._served_name, self.checksum)
            transfer.complete()
            kept = work / "kept"
            try:
                self._unpack(transfer.path, kept)
            except Exception as error:
                # After a full disk the archive is still good. Any other failure shows that it is not.
                shutil.rmtree(kept if isinstance(error, OSError) and is_disk_full(error) else work, ignore_errors=True)
                raise
            shutil.rmtree(home, ignore_errors=True)
            kept.rename(home)
            shutil.rmtree(work)
            if found := self._cached():
                return found
        raise OSError(f"the archive holds no such {self.name}")

    def _unpack(self, received: Path, kept: Path) -> None:
        """Fill the folder `kept` with the wanted files and a list of their hashes."""
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir()
        if self._in_archive:
            paths = extract(received, [self.name, *self.beside], kept)
        else:
            paths = [received.rename(kept / self.name)]
        digests = {path.relative_to(kept).as_posix(): sha256(path) for path in paths}
        (kept / MANIFEST).write_text(json.dumps(digests), encoding="utf-8")

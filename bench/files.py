"""Files that appear whole or not at all, and their hashes."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import InputError, describe

SCRATCH = ".*.[0-9]*.part"
LARGE_FILE = 2**24


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked_folder(path: Path, *own: str) -> Iterator[None]:
    """Make the folder `--out`, keep other commands out of it, and clear away what a killed one left half written.

    `own` names the subfolders that belong to it.
    """
    lock = FileLock(path / ".lock")
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another command is writing to {path}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to the folder {path} ({describe(error)}). Choose another --out.") from error
    try:
        for scratch in (found for folder in (path, *(path / name for name in own)) for found in folder.glob(SCRATCH)):
            scratch.unlink()
        yield
    finally:
        lock.release()


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _digest(path: Path, *_: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_remembered = cache(_digest)


def sha256(path: Path) -> str:
    """A large file is read once, unless it changes. A small one could change within a tick of the clock."""
    status = path.stat()
    if status.st_size < LARGE_FILE:
        return _digest(path)
    return _remembered(path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def files_under(root: Path) -> Iterator[Path]:
    """Yield the files at any depth and through links, visiting each folder once."""
    seen = set()
    for folder, below, names in os.walk(root, followlinks=True):
        below.sort()
        if os.path.realpath(folder) in seen:
            below.clear()
        else:
            yield from (Path(folder, name) for name in names)
        seen.add(os.path.realpath(folder))

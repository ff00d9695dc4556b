"""Take chosen files out of a tar or zip archive, and write nothing outside the folder that is meant for them."""

import tarfile
import zipfile
from collections.abc import Sequence
from os.path import normpath
from pathlib import Path, PurePosixPath, PureWindowsPath


def _listing(archive: Path) -> tuple[list[str], list[str]]:
    """Return the names of the archive's plain files, and those of its links and devices."""
    if archive.suffix != ".tar":
        with zipfile.ZipFile(archive) as zipped:
            return [info.filename for info in zipped.infolist() if not info.is_dir()], []
    with tarfile.open(archive) as tar:
        members = tar.getmembers()
    files = [member.name for member in members if member.isfile()]
    return files, [member.name for member in members if not (member.isfile() or member.isdir())]


def _leads_outside(name: str) -> bool:
    path = PureWindowsPath(name)  # It knows both kinds of slash, and drives.
    return bool(path.anchor) or ".." in path.parts


def extract(archive: Path, patterns: Sequence[str], folder: Path) -> list[Path]:
    """Extract the files whose paths end in one of the glob `patterns`, and return where they now lie."""
    import pooch

    files, links = _listing(archive)
    # pooch takes every member that starts with a chosen name, and before Python 3.12 it trusts them all.
    unsafe = [normpath(name) for name in [*links, *filter(_leads_outside, files)]]
    chosen = [name for name in files if any(map(PurePosixPath(name).match, patterns))]
    chosen = [name for name in chosen if not any(other.startswith(normpath(name)) for other in unsafe)]

    processor = pooch.Untar if archive.suffix == ".tar" else pooch.Unzip
    processor(members=chosen, extract_dir=str(folder.absolute()))(str(archive.absolute()), "download", None)
    return [folder / name for name in dict.fromkeys(chosen)]

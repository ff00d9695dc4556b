"""What was measured on each image, kept in the run folder under the hash of the image's latent."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError


@dataclass(frozen=True)
class ScoreCache:
    """Holds for one generator and one network per output; the run folder sees to that."""

    database: sqlite3.Connection

    def get(self, output: str, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        query = "SELECT value FROM measured WHERE output = ? AND latent = ?"
        return {key: value for key in keys for (value,) in self.database.execute(query, (output, key))}

    def put(self, outputs: Mapping[str, Mapping[bytes, bytes]]) -> None:
        with self.database:
            rows = ((output, key, value) for output, values in outputs.items() for key, value in values.items())
            self.database.executemany("INSERT OR REPLACE INTO measured VALUES (?, ?, ?)", rows)


@contextmanager
def open_cache(path: Path) -> Iterator[ScoreCache]:
    try:
        with closing(sqlite3.connect(path)) as database:
            # Exclusive locking lets the write-ahead log work without shared memory, so on network disks too.
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS measured (output, latent, value, PRIMARY KEY (output, latent))"
            )
            yield ScoreCache(database)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"Cannot use {path}: {error}. If the disk is full, make room. "
            "Otherwise delete the file, which only saves time, and run again."
        ) from error

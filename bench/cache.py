"""What was measured on each image, kept in the run folder under the hash of the image's latent."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path

from .errors import InputError


class ScoreCache:
    """Holds for one generator and one network per output; the run folder sees to that."""

    def __init__(self, path: Path) -> None:
        try:
            self._database = sqlite3.connect(path)
            # Exclusive locking lets the write-ahead log work without shared memory, so on network disks too.
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS measured (output, latent, value, PRIMARY KEY (output, latent))"
            )
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"Cannot open {path}: {error}. It only saves time: delete it and run again, and no result is lost."
            ) from error

    def get(self, output: str, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        query = "SELECT value FROM measured WHERE output = ? AND latent = ?"
        return {key: value for key in keys for (value,) in self._database.execute(query, (output, key))}

    def put(self, output: str, values: Mapping[bytes, bytes]) -> None:
        with self._database:
            rows = ((output, key, value) for key, value in values.items())
            self._database.executemany("INSERT OR REPLACE INTO measured VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()

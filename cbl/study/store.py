"""Finished jobs, in one SQLite file."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"cbl ")
_PATIENCE = 600  # seconds to wait for another command's write


class Store:
    """Every write is a transaction, so a kill, a full disk or a second writer damages nothing."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self.database = sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.database.close()

    def get(self, key: str) -> dict[str, Any] | None:
        with self._explained():
            row = self.database.execute("SELECT result FROM jobs WHERE key = ?", [key]).fetchone()
        return row and json.loads(row[0])

    def put(self, finished: Iterable[tuple[str, str, dict[str, Any]]]) -> None:
        """Keep these triples of key, description and result."""
        rows = [(key, job, json.dumps(result)) for key, job, result in finished]
        with self._explained(), self.database as database:
            database.execute("BEGIN IMMEDIATE")
            database.executemany("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?)", rows)

    def _prepare(self) -> None:
        with self._explained(), self.database as database:
            database.execute("BEGIN IMMEDIATE")
            owner, version, pages = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "schema_version")
            )
            if not (owner or pages):
                database.execute("CREATE TABLE jobs (key TEXT PRIMARY KEY, job TEXT, result TEXT)")
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            elif owner != _APPLICATION:
                raise ValueError(f"{self.path} is another program's database, not a store of runs")
            elif version > FORMAT_VERSION:
                raise ValueError(
                    f"{self.path} has format version {version}, and this release reads "
                    f"{FORMAT_VERSION}: upgrade compressed-beliefs"
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(
                f"cannot use the store {self.path}: {error}. Is the disk full or read-only? "
                "Finished runs are kept, and the same command resumes"
            ) from None
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self.path} is not a store of runs: {error}") from None

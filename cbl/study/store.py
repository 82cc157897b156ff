"""Finished jobs, in one SQLite file."""

import json
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import Any

from cbl.files.atomic import replacing
from cbl.identity import digest

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"cbl ")
# SQLite waits deaf to Ctrl-C, so it waits briefly, and a read is tried again.
_WAIT_SECONDS, _TRIES = 0.5, 40


class _Locked(OSError):
    """Another program holds the file."""


class Store:
    """Every write is a transaction, so a kill, a full disk or a second writer damages nothing.

    While another program holds the file, rows wait in files beside it. SQLite's own answer, the
    write-ahead log, does not work on the network disks of a cluster.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self.database = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
        self.database.text_factory = lambda data: data.decode(errors="replace")
        try:
            self._check_format()
            self._waiting = {key: result for key, _, result in self._waiting_rows()[1]}
            if self._waiting:
                with suppress(OSError):  # a store that is read-only can still be read
                    self.put([])
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.database.close()

    def get(self, key: str) -> dict[str, Any] | None:
        """The job's result, or None if it is missing or damaged."""
        stored = self._query("SELECT result FROM jobs WHERE key = ?", key)
        for text in (stored and stored[0], self._waiting.get(key, "")):
            with suppress(ValueError, TypeError, AttributeError):
                result = json.loads(text)
                if result.pop("checksum", None) and text == _sealed(key, result):
                    return result
        return None

    def put(self, finished: Iterable[tuple[str, str, dict[str, Any]]]) -> None:
        """Keep these triples of key, description and result."""
        rows = [[key, job, _sealed(key, result)] for key, job, result in finished]
        try:
            with self._explained(), self.database as database:
                database.execute("BEGIN EXCLUSIVE")
                files, waiting = self._waiting_rows()
                database.executemany("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?)", waiting + rows)
        except _Locked:
            if rows:
                with replacing(f"{self.path}-{secrets.token_hex(8)}.waiting") as draft:
                    draft.write_text(json.dumps(rows), encoding="utf-8")
        else:
            for file in files:
                file.unlink(missing_ok=True)

    def _waiting_rows(self) -> tuple[list[Path], list[list[str]]]:
        files, rows = [], []
        for file in self.path.parent.glob(f"{escape(self.path.name)}-{'[0-9a-f]' * 16}.waiting"):
            with suppress(OSError, ValueError, TypeError):  # taken by another command, or damaged
                rows += [[key, job, result] for key, job, result in json.loads(file.read_bytes())]
                files.append(file)
        return files, rows

    def _check_format(self) -> None:
        facts = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version"
        if not any(self._query(facts)):
            self._query("BEGIN EXCLUSIVE")
            if not any(self._query(facts)):  # still, now that no other command can be making it
                self._query("CREATE TABLE jobs (key TEXT PRIMARY KEY, job TEXT, result TEXT)")
                self._query(f"PRAGMA application_id = {_APPLICATION}")
                self._query(f"PRAGMA user_version = {FORMAT_VERSION}")
            self._query("COMMIT")
        owner, version, _ = self._query(facts)
        if owner != _APPLICATION:
            raise ValueError(f"{self.path} is another program's database, not a store of runs")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, and this release reads "
                f"{FORMAT_VERSION}: upgrade compressed-beliefs"
            )

    def _query(self, statement: str, *values: Any) -> Any:
        for _ in range(_TRIES):
            with suppress(_Locked), self._explained():
                return self.database.execute(statement, values).fetchone()
        raise OSError(f"another program has locked the store {self.path}: close it, and try again")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise _Locked from None
            raise OSError(
                f"cannot use the store {self.path}: {error}. Is the disk full or read-only? "
                "Finished runs are kept, and the same command resumes"
            ) from None
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self.path} is not a store of runs: {error}") from None


def _sealed(key: str, result: dict[str, Any]) -> str:
    checksum = digest(key + json.dumps(result))
    return json.dumps(result | {"checksum": checksum}, allow_nan=False)

"""SQLite, in WAL mode with every commit synced."""

import functools
import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from budgetd.clock import Clock
from budgetd.store.database import Database, StoreError
from budgetd.store.table import R, Table

LOCK_WAIT_S = 2.0
WAL_LIMIT_BYTES = 16 * 1024 * 1024

# Each is read back, since SQLite ignores a pragma that it cannot honour.
_PRAGMAS = {
    "journal_mode": "wal",
    "synchronous": 2,  # FULL
    "fullfsync": 1,  # macOS does not reach the disk without it.
    "journal_size_limit": WAL_LIMIT_BYTES,
    "temp_store": 2,  # MEMORY, so a read-only root file system works.
    "cache_size": -16_384,  # KiB
}
_MAX_ROWS_PER_STATEMENT = 256


class SqliteDatabase(Database):
    def __init__(self, path: Path, clock: Clock) -> None:
        self.path = path
        self._clock = clock
        self._connection: sqlite3.Connection | None = None

    @property
    def location(self) -> str:
        return str(self.path)

    def connection(self) -> sqlite3.Connection:
        if self._connection is None:
            # mode=rw: a ledger that has vanished is a failure, not a fresh start.
            self._connection = sqlite3.connect(
                f"{self.path.absolute().as_uri()}?mode=rw",
                uri=True,
                timeout=LOCK_WAIT_S,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=256,
            )
            try:
                for name, value in _PRAGMAS.items():
                    self.query(f"PRAGMA {name} = {value}")
                    if self.query(f"PRAGMA {name}") != [(value,)]:
                        raise StoreError(f"SQLite cannot set {name} to {value} on this file system")
            except StoreError:
                self.close()
                raise
        return self._connection

    def begin(self, role: str) -> int:
        self.begin_migration()
        return self._clock.wall_ms()

    def begin_migration(self) -> None:
        self.query("BEGIN IMMEDIATE")
        self.wrote = False

    def begin_snapshot(self) -> None:
        self.query("BEGIN")

    def commit(self) -> None:
        self.query("COMMIT")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        try:
            return self.connection().execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise StoreError(str(error)) from error

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> int:
        self.query(sql, parameters)
        changed: int = self.query("SELECT changes()")[0][0]
        self.wrote |= changed > 0
        return changed

    def run_script(self, script: str) -> None:
        # Not executescript(), which commits first. INTEGER makes a lone primary key the rowid.
        for statement in script.replace("BIGINT", "INTEGER").split(";\n"):
            self.query(statement)

    def fetch(self, table: Table[R], keys: Sequence[Any]) -> list[R]:
        records: list[R] = []
        for chunk in _chunks(keys):
            values = chunk if len(table.key) == 1 else list(itertools.chain.from_iterable(chunk))
            rows = self.query(_fetch_sql(table, len(chunk)), values)
            records += itertools.starmap(table.record, rows)
        return records

    def write(self, table: Table[R], records: Sequence[R]) -> None:
        self.wrote = True
        for chunk in _chunks(records):
            values = list(itertools.chain.from_iterable(map(msgspec.structs.astuple, chunk)))
            self.query(_write_sql(table, len(chunk)), values)


def _chunks(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Runs whose lengths are powers of two, so that few statements are ever prepared.

    Many rows go in one statement because Python gives up the GIL, and waits for it, on each.
    """
    start = 0
    while left := len(items) - start:
        size = min(_MAX_ROWS_PER_STATEMENT, 1 << (left.bit_length() - 1))
        yield items[start : start + size]
        start += size


def _values(width: int, count: int) -> str:
    return "VALUES " + ",".join([f"({','.join('?' * width)})"] * count)


@functools.cache
def _fetch_sql(table: Table[Any], count: int) -> str:
    match = " AND ".join(f"{name} = wanted.column{n}" for n, name in enumerate(table.key, 1))
    wanted = _values(len(table.key), count)
    return f"SELECT {table.columns} FROM ({wanted}) AS wanted CROSS JOIN {table.name} ON {match}"


@functools.cache
def _write_sql(table: Table[Any], count: int) -> str:
    # OR FAIL spares a statement journal. Any failure drops the whole transaction anyway.
    values = _values(len(table.fields), count)
    return f"INSERT OR FAIL INTO {table.name} ({table.columns}) {values} {table.on_conflict}"

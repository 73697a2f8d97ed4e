"""A SQLite connection that commits a transaction as one row, and updates the tables later.

A batch's changes are scattered over many pages, and most are changed again within moments. So they
are synced as one row of `backlog`, and kept in memory. Many transactions' changes then reach the
tables together, in the transaction that deletes their rows from `backlog`. The tables therefore
always hold the ledger as it was after some whole transaction.

Within a write, its user cannot tell: `fetch` looks in memory first, and any other SQL updates the
tables first. Any other connection applies the backlog when it begins a write, and in `catch_up`.
"""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from budgetd.clock import Clock
from budgetd.store.backlog import Write
from budgetd.store.sqlite import SqliteDatabase
from budgetd.store.table import R, Table

MAX_DEFERRED_ROWS = 6144
"""More would save a little more work, but hold up calls for longer while they are applied."""


class DeferringDatabase(SqliteDatabase):
    def __init__(self, path: Path, clock: Clock) -> None:
        super().__init__(path, clock)
        self._role: str | None = None  # Set during a transaction that may defer.
        self._writes: list[Write] = []
        """This transaction's, for its row in the backlog."""
        self._deferred: dict[Table[Any], dict[Any, Any]] = {}
        """By key, every record that is newer than its table's."""
        self._rows = 0
        self._mark = secrets.randbits(62)
        """That of the last row that this connection added. No other row, ever, has the same."""

    def begin(self, role: str) -> int:
        self.begin_migration()
        # Our last row is gone if another writer has applied it, or if the ledger went back in time.
        last = "SELECT mark FROM backlog ORDER BY number DESC LIMIT 1"
        if not (self._deferred and self._run(last) == [(self._mark,)]):
            self._forget()
            self._apply_backlog(role)
        self._role = role
        return self._clock.wall_ms()

    def write(self, table: Table[R], records: Sequence[R]) -> None:
        if self._role is None:
            super().write(table, records)
            return
        table.check(records)
        self.wrote = True
        target = table.name if table in self._deferred else table.statement
        self._writes.append(Write(target, list(map(msgspec.structs.astuple, records))))
        self._rows += len(records)
        table.merge(self._deferred.setdefault(table, {}), records)

    def fetch(self, table: Table[R], keys: Sequence[Any]) -> list[R]:
        deferred = self._deferred.get(table)
        if not deferred:
            return super().fetch(table, keys)
        records = super().fetch(table, [key for key in keys if key not in deferred])
        return records + [deferred[key] for key in keys if key in deferred]

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        self._write_through()
        return self._run(sql, parameters)

    def commit(self) -> None:
        if self._rows > MAX_DEFERRED_ROWS:
            self._write_through()
        if self._writes:
            self._mark += 1
            self._run(
                "INSERT INTO backlog (role, mark, writes) VALUES (?, ?, CAST(? AS TEXT))",
                [self._role, self._mark, msgspec.json.encode(self._writes)],
            )
        self._role, self._writes = None, []
        super().commit()

    def _write_through(self) -> None:
        """Brings the tables up to date, and keeps them so until the transaction ends."""
        if self._role is not None and self._deferred:
            for table, records in self._deferred.items():
                super().write(table, list(records.values()))
            self._run("DELETE FROM backlog")
            self._forget()
        self._role = None

    def _forget(self) -> None:
        self._writes, self._deferred, self._rows = [], {}, 0

    def _disconnect(self) -> None:
        self._role = None
        self._forget()
        super()._disconnect()

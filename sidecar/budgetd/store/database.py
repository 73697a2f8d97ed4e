"""What SQLite and PostgreSQL have in common."""

import abc
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from budgetd.store.table import R, Table


class StoreError(Exception):
    """The database failed. Whether the transaction took effect is unknown."""


class Database(abc.ABC):
    """One connection, opened when first needed. One thread uses it at a time.

    SQL is written once for both engines, with `?` for parameters. Every method raises
    `StoreError` when the engine fails. A transaction that has failed stays failed until `close`
    or the next `begin`: both engines would otherwise commit its later statements one by one.
    """

    wrote = False
    """Whether the current transaction has changed anything."""
    _in_transaction = False
    _failure: str | None = None

    @property
    @abc.abstractmethod
    def location(self) -> str:
        """Where it is, for messages. It holds no password."""

    @abc.abstractmethod
    def begin(self, role: str) -> int:
        """Starts a write, once `role` has no other. Returns the time after the wait, in ms."""

    @abc.abstractmethod
    def begin_migration(self) -> None:
        """Starts a write that may find no tables, once there is no other such."""

    @abc.abstractmethod
    def begin_snapshot(self) -> None:
        """Starts a read of one consistent state. It blocks no writer."""

    def catch_up(self) -> None:  # noqa: B027
        """Makes the tables show all that is committed, as `begin` does."""

    @abc.abstractmethod
    def commit(self) -> None:
        """Returns only when the transaction is on disk."""

    def close(self) -> None:
        """Drops the connection, and with it any transaction. The next use opens another."""
        self._in_transaction, self._failure = False, None
        self._disconnect()

    @abc.abstractmethod
    def _disconnect(self) -> None: ...

    def _fail(self, why: str) -> StoreError:
        """Drops the connection, and returns the error to raise."""
        self._disconnect()
        if self._in_transaction:
            self._failure = why
        return StoreError(why)

    @abc.abstractmethod
    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]: ...

    @abc.abstractmethod
    def execute(self, sql: str, parameters: Sequence[object] = ()) -> int:
        """Runs a statement that changes rows, and returns how many."""

    @abc.abstractmethod
    def run_script(self, script: str) -> None:
        """Runs a migration's statements inside the current transaction."""

    @abc.abstractmethod
    def fetch(self, table: Table[R], keys: Sequence[Any]) -> list[R]:
        """The records that have these keys."""

    @abc.abstractmethod
    def write(self, table: Table[R], records: Sequence[R]) -> None:
        """Inserts or updates records, whose keys must differ."""

    def select(
        self, table: Table[R], clause: str = "", parameters: Sequence[object] = ()
    ) -> list[R]:
        rows = self.query(f"SELECT {table.columns} FROM {table.name} {clause}", parameters)
        return [table.record(*row) for row in rows]

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """Keep it short on SQLite: the log cannot be reset while one is open."""
        self.begin_snapshot()
        try:
            yield
        except BaseException:
            self.close()
            raise
        self.commit()

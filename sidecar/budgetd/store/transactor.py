"""One batch of commands in one transaction, and what becomes of them if something fails."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from budgetd.errors import CallError, Reason, internal
from budgetd.observer import Observer
from budgetd.store.book import StoredBook
from budgetd.store.database import StoreError

B = TypeVar("B", bound=StoredBook)

log = logging.getLogger(__name__)


class Transactor(Generic[B]):
    def __init__(self, book: B, observer: Observer) -> None:
        self._book = book
        self._observer = observer
        self.failure: CallError | None = None
        """Why the last transaction failed, if it did."""
        self.commit_s = math.inf
        """How long the last write took to commit, if there has been one since a failure."""

    def run(self, commands: list[Callable[[B], Any]]) -> list[Any]:
        """Each command's result, or its `CallError`, once they are all on disk."""
        while True:
            try:
                results = self._attempt(commands)
            except _CommandBug as bug:
                # Its writes may be half made. Start over without it, to spare the others.
                log.exception("a command failed")
                self._book.abort()
                commands[bug.index] = _internal_error
            except Exception as error:
                self._book.abort()
                failure = self._fail(error)
                return [CallError(failure.reason, str(failure)) for _ in commands]
            else:
                if self.failure is not None:
                    log.info("the ledger works again")
                    self.failure = None
                return results

    def _attempt(self, commands: list[Callable[[B], Any]]) -> list[Any]:
        book = self._book
        book.begin()
        book.prepare(commands)
        results: list[Any] = []
        for command in commands:
            try:
                results.append(command(book))
            except CallError as error:
                results.append(error.with_traceback(None))
            except StoreError:
                raise
            except Exception as error:
                raise _CommandBug(len(results)) from error
        book.flush()
        started = time.perf_counter()
        book.commit()
        if book.database.wrote:
            self.commit_s = time.perf_counter() - started
            self._observer.batch(book.head.role, len(commands), self.commit_s)
        return results

    def _fail(self, error: Exception) -> CallError:
        if isinstance(error, CallError):
            failure = error
        else:
            failure = CallError(Reason.LEDGER_UNAVAILABLE, f"the ledger is unavailable: {error}")
        if self.failure is None or self.failure.reason != failure.reason:
            log.error("%s", failure, exc_info=not isinstance(error, CallError | StoreError))
        self.failure, self.commit_s = failure, math.inf
        return failure


class _CommandBug(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


def _internal_error(book: object) -> None:
    raise internal()

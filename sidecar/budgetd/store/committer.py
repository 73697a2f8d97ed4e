"""Group commit: whatever is queued runs in one transaction, and is answered after its sync."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar, overload

from budgetd.errors import CallError, Reason
from budgetd.observer import Observer
from budgetd.store.book import StoredBook
from budgetd.store.database import StoreError

B = TypeVar("B", bound=StoredBook)
T = TypeVar("T")
U = TypeVar("U")

MAX_BATCH = 2048
STUCK_AFTER_S = 10.0

log = logging.getLogger(__name__)


class Committer(Generic[B]):
    """Owns a book, which only commands may touch. They run in order, on a thread of its own."""

    def __init__(self, book: B, observer: Observer) -> None:
        self._book = book
        self._observer = observer
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=book.head.role)
        self._queue: list[tuple[Callable[[B], Any], Any, asyncio.Future[Any]]] = []
        self._worker: asyncio.Task[None] | None = None
        self._busy_since = 0.0
        self._failure: CallError | None = None
        self._closed = False
        self.backlog = 0
        """Commands that are not answered yet."""

    @property
    def problem(self) -> str | None:
        """Why the ledger cannot serve, if it cannot."""
        if self._worker is not None and time.monotonic() - self._busy_since > STUCK_AFTER_S:
            return "the ledger is not answering"
        return None if self._failure is None else str(self._failure)

    @overload
    def submit(self, command: Callable[[B], T]) -> asyncio.Future[T]: ...

    @overload
    def submit(self, command: Callable[[B], T], finish: Callable[[T], U]) -> asyncio.Future[U]: ...

    def submit(self, command: Callable[[B], Any], finish: Any = None) -> asyncio.Future[Any]:
        """The command's result, passed through `finish` on the event loop, or a `CallError`.

        Futures finish in the order submitted. Cancelling one does not stop its command.
        """
        future = self._loop.create_future()
        if self._closed:
            future.set_exception(CallError(Reason.LEDGER_UNAVAILABLE, "the ledger is closed"))
            return future
        self._queue.append((command, finish, future))
        self.backlog += 1
        if self._worker is None:
            self._busy_since = time.monotonic()
            self._worker = self._loop.create_task(self._work())
        return future

    async def close(self) -> None:
        """Answers what is queued, and refuses what comes later."""
        if self._closed:
            return
        self._closed = True
        if self._worker is not None:
            await self._worker
        await self._loop.run_in_executor(self._thread, self._book.database.close)
        self._thread.shutdown()

    async def _work(self) -> None:
        while self._queue:
            batch, self._queue = self._queue[:MAX_BATCH], self._queue[MAX_BATCH:]
            self._busy_since = time.monotonic()
            commands = [command for command, _, _ in batch]
            results = await self._loop.run_in_executor(self._thread, self._transact, commands)
            self.backlog -= len(batch)
            for (_, finish, future), result in zip(batch, results, strict=True):
                if future.done():
                    continue
                if isinstance(result, CallError):
                    future.set_exception(result)
                    continue
                try:
                    future.set_result(result if finish is None else finish(result))
                except Exception as error:
                    future.set_exception(error)
        self._worker = None

    def _transact(self, commands: list[Callable[[B], Any]]) -> list[Any]:
        commands = list(commands)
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
                if self._failure is not None:
                    log.info("the ledger works again")
                    self._failure = None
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
            self._observer.batch(book.head.role, len(commands), time.perf_counter() - started)
        return results

    def _fail(self, error: Exception) -> CallError:
        if isinstance(error, CallError):
            failure = error
        else:
            failure = CallError(Reason.LEDGER_UNAVAILABLE, f"the ledger is unavailable: {error}")
        if self._failure is None or self._failure.reason != failure.reason:
            log.error("%s", failure, exc_info=not isinstance(error, CallError | StoreError))
        self._failure = failure
        return failure


class _CommandBug(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


def _internal_error(book: object) -> None:
    raise CallError(Reason.INTERNAL, "the call failed on a bug in budgetd; see its log")

"""Group commit: whatever is queued runs in one transaction, and is answered after its sync."""

import asyncio
import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

from budgetd.errors import CallError, Reason, internal
from budgetd.observer import Observer
from budgetd.store.book import StoredBook
from budgetd.store.database import StoreError

B = TypeVar("B", bound=StoredBook)
T = TypeVar("T")
U = TypeVar("U")

MAX_BATCH = 2048
STUCK_AFTER_S = 10.0
QUICK_COMMIT_S = 0.0005

_Job = tuple[Callable[[B], Any], Any, asyncio.Future[Any]]

log = logging.getLogger(__name__)


class Committer(Generic[B]):
    """Owns a book, which only commands may touch. They run in order, on a thread of its own.

    On a fast disk, changing threads costs half as much as the sync. So a lone command of a
    `brief` kind runs on the event loop, if the last commit was quick. If the disk picks that moment
    to hang, the loop waits too.
    """

    def __init__(self, book: B, observer: Observer, brief: tuple[type, ...] = ()) -> None:
        self._book = book
        self._observer = observer
        self._loop = asyncio.get_running_loop()
        self._queue: list[_Job[B]] = []
        self._batches: queue.SimpleQueue[list[_Job[B]] | None] = queue.SimpleQueue()
        self._busy_since = 0.0
        self._brief = brief
        self._quick = False
        self._idle = asyncio.Event()
        self._idle.set()
        # Not an executor, whose futures would double what a lone call pays to change threads.
        self._thread = threading.Thread(target=self._work, name=book.head.role, daemon=True)
        self._thread.start()
        self._failure: CallError | None = None
        self._closed = False
        self.blocked_until = 0.0
        """When it last let the event loop go on, in monotonic time. Infinity while it does not."""
        self.backlog = 0
        """Commands that are not answered yet."""

    @property
    def problem(self) -> str | None:
        """Why the ledger cannot serve, if it cannot."""
        if not self._idle.is_set() and time.monotonic() - self._busy_since > STUCK_AFTER_S:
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
        self.enqueue(command, finish, future)
        return future

    def enqueue(
        self, command: Callable[[B], Any], finish: Any, future: asyncio.Future[Any]
    ) -> None:
        """As `submit`, for a future that the caller has handed out already."""
        if self._closed:
            if not future.done():
                future.set_exception(CallError(Reason.LEDGER_UNAVAILABLE, "the ledger is closed"))
            return
        self._queue.append((command, finish, future))
        self.backlog += 1
        if self._idle.is_set():
            self._idle.clear()
            self._busy_since = time.monotonic()
            self._loop.call_soon(self._start_batch)  # Soon, so that others can join it.

    async def close(self) -> None:
        """Answers what is queued, and refuses what comes later."""
        if self._closed:
            return
        self._closed = True
        await self._idle.wait()
        self._batches.put(None)
        await asyncio.to_thread(self._thread.join)

    def _runs_here(self) -> bool:
        return self._quick and len(self._queue) == 1 and isinstance(self._queue[0][0], self._brief)

    def _start_batch(self) -> None:
        if not self._queue:
            self._idle.set()
            return
        here, batch = self._runs_here(), self._queue[:MAX_BATCH]
        del self._queue[:MAX_BATCH]
        self._busy_since = time.monotonic()
        if here:
            self.blocked_until = math.inf
            results = self._transact([batch[0][0]])
            self.blocked_until = time.monotonic()
            self._answer(batch, results)
        else:
            self._batches.put(batch)

    def _work(self) -> None:
        while batch := self._batches.get():
            results = self._transact([command for command, _, _ in batch])
            self._loop.call_soon_threadsafe(self._answer, batch, results)
            del batch, results
        self._book.database.close()

    def _answer(self, batch: list[_Job[B]], results: list[Any]) -> None:
        if self._runs_here():
            self._loop.call_soon(self._start_batch)  # These answers go first.
        else:
            self._start_batch()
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

    def _transact(self, commands: list[Callable[[B], Any]]) -> list[Any]:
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
            seconds = time.perf_counter() - started
            self._observer.batch(book.head.role, len(commands), seconds)
            self._quick = seconds < QUICK_COMMIT_S
        return results

    def _fail(self, error: Exception) -> CallError:
        if isinstance(error, CallError):
            failure = error
        else:
            failure = CallError(Reason.LEDGER_UNAVAILABLE, f"the ledger is unavailable: {error}")
        if self._failure is None or self._failure.reason != failure.reason:
            log.error("%s", failure, exc_info=not isinstance(error, CallError | StoreError))
        self._failure, self._quick = failure, False
        return failure


class _CommandBug(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


def _internal_error(book: object) -> None:
    raise internal()

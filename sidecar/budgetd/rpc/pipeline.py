"""One Pipeline stream: batches of calls in, batches of results out."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import grpc

from budgetd.errors import CallError, invalid
from budgetd.rpc.meter_calls import MeterCalls
from budgetd.rpc.status import abort, report, status_code
from budgetd.v1 import errors_pb2
from budgetd.v1 import meter_pb2 as pb

MAX_CALLS = 1024

_MAX_UNANSWERED_BATCHES = 8  # Past this we stop reading, so a client that does not read stalls.
_CALLS_PER_TURN = 128  # Then other streams, and the ledger's answers, get a turn.
_RESULTS_PER_MESSAGE = 256  # The largest results still fit gRPC's default 4 MiB.

_Started = tuple[int, str, asyncio.Future[Any] | Exception]
_Context = grpc.aio.ServicerContext[pb.PipelineRequest, pb.PipelineResponse]


class Pipeline:
    def __init__(self, calls: MeterCalls, context: _Context) -> None:
        self._calls = calls
        self._context = context
        self._window = asyncio.Semaphore(_MAX_UNANSWERED_BATCHES)
        self._slow: set[asyncio.Task[Any]] = set()
        # (calls, whether they finish a batch), and None at the end.
        self._outbox: asyncio.Queue[tuple[list[_Started], bool] | None] = asyncio.Queue()

    async def run(self, batches: AsyncIterator[pb.PipelineRequest]) -> None:
        reader = asyncio.create_task(self._read(batches))
        try:
            while item := await self._outbox.get():
                await self._answer(*item)
            await reader
        except CallError as error:
            await abort(self._context, error)
        finally:
            reader.cancel()

    async def _read(self, batches: AsyncIterator[pb.PipelineRequest]) -> None:
        try:
            async for batch in batches:
                if len(batch.calls) > MAX_CALLS:
                    raise invalid(f"a batch has over {MAX_CALLS} calls")
                await self._window.acquire()
                self._outbox.put_nowait((await self._start_all(list(batch.calls)), True))
            if self._slow:
                await asyncio.wait(self._slow)
        finally:
            self._outbox.put_nowait(None)

    async def _start_all(self, calls: list[pb.Call]) -> list[_Started]:
        meter, table = self._calls.meter, self._calls.table
        started: list[_Started] = []
        waiting = len(calls)
        meter.arrived += waiting
        try:
            for index, call in enumerate(calls):
                if index and not index % _CALLS_PER_TURN:
                    await asyncio.sleep(0)
                meter.arrived -= 1
                waiting -= 1
                name = call.WhichOneof("call")
                try:
                    if name is None:
                        raise invalid("the call is empty, or of a kind that this budgetd lacks")
                    future = table[name].start(getattr(call, name))
                except Exception as error:
                    started.append((call.tag, name or "unknown", error))
                    continue
                if isinstance(future, asyncio.Task):
                    self._answer_apart(call.tag, name, future)
                else:
                    started.append((call.tag, name, future))
        finally:
            meter.arrived -= waiting
        return started

    def _answer_apart(self, tag: int, name: str, task: asyncio.Task[Any]) -> None:
        def done(_: object) -> None:
            self._slow.discard(task)
            self._outbox.put_nowait(([(tag, name, task)], False))

        self._slow.add(task)
        task.add_done_callback(done)

    async def _answer(self, started: list[_Started], batch_done: bool) -> None:
        response = pb.PipelineResponse()
        add = response.results.add
        for index, (tag, name, future) in enumerate(started):
            if index and not index % _RESULTS_PER_MESSAGE:
                await self._context.write(response)
                response = pb.PipelineResponse()
                add = response.results.add
            result = add(tag=tag)
            try:
                if isinstance(future, Exception):
                    raise future
                outcome = future.result() if future.done() else await future
                self._calls.fill(name, getattr(result, name), outcome)
            except Exception as error:
                self._fill_error(result.error, name, error)
        response.batch_done = batch_done
        await self._context.write(response)
        if batch_done:
            self._window.release()

    def _fill_error(self, out: errors_pb2.CallError, name: str, error: Exception) -> None:
        failure = report(self._calls.meter.observer, name, error)
        out.code = status_code(failure.reason)
        out.reason = getattr(errors_pb2, f"ERROR_REASON_{failure.reason.name}")
        out.message = str(failure)

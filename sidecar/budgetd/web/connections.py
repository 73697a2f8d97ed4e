"""Bounds on what strangers' connections can hold: file descriptors, and unread bytes.

aiohttp limits each header but not their sum, queues pipelined requests whole, and accepts
connections until the process has no descriptor left for its ledger or its backend. It has no
hook for any of these, so `_Connection` reads two private attributes of its request handler.
"""

import asyncio
import contextlib
import resource
from typing import Any, cast

from aiohttp import StreamReader, web
from aiohttp.streams import EMPTY_PAYLOAD

MAX_CONNECTIONS = 4096
MAX_HEAD_BYTES = 32 * 1024
HEAVY_BYTES = 8 * 1024
MAX_HEAVY = 1024
"""Connections that may keep us waiting with more than `HEAVY_BYTES` of a request."""

_SPARE_DESCRIPTORS = 256
_HEAD_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\n\r\n"


def connection_limit() -> int:
    """Raises the soft limit on open files if it must, and gives what that leaves room for."""
    wanted = 2 * MAX_CONNECTIONS + _SPARE_DESCRIPTORS  # The proxy opens a second one for each.
    soft, hard = (
        wanted if limit == resource.RLIM_INFINITY else min(wanted, limit)
        for limit in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    if soft < hard:
        with contextlib.suppress(ValueError, OSError):
            _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, ceiling))
            soft = hard
    return max(soft - _SPARE_DESCRIPTORS, soft // 2) // 2


class BoundedServer(web.Server):
    """When full, it drops whichever connection has kept it waiting longest."""

    def __init__(self, handler: Any, max_connections: int, **options: Any) -> None:
        # A handler is not cancelled when its client hangs up: it may have a hold to settle.
        super().__init__(handler, handler_cancellation=False)
        self._max_connections = max_connections
        self._options = options
        self.by_last_request: dict[_Connection, asyncio.Transport] = {}
        self._heavy: dict[_Connection, None] = {}

    def __call__(self) -> web.RequestHandler:
        return _Connection(self, **self._options)

    def admit(self, connection: "_Connection", transport: asyncio.Transport) -> None:
        known = self.by_last_request
        known[connection] = transport
        if len(known) > self._max_connections:
            # If all the others are being served, this finds the newcomer.
            self.drop(next(each for each in known if each.waits_for_client))

    def weigh(self, connection: "_Connection", held_bytes: int) -> None:
        if held_bytes <= HEAVY_BYTES:
            self._heavy.pop(connection, None)
        elif connection not in self._heavy:
            self._heavy[connection] = None
            if len(self._heavy) > MAX_HEAVY:
                waiting = [each for each in self._heavy if each.waits_for_client]
                for each in waiting[:-MAX_HEAVY]:
                    self.drop(each)

    def drop(self, connection: "_Connection") -> None:
        self._heavy.pop(connection, None)
        if transport := self.by_last_request.pop(connection, None):
            transport.abort()


class _Connection(web.RequestHandler):
    def __init__(self, server: BoundedServer, **options: Any) -> None:
        super().__init__(server, loop=asyncio.get_running_loop(), **options)
        self._server = server
        self._last_body: StreamReader = EMPTY_PAYLOAD
        self._held_bytes = 0
        """At most this much has come of a request that is not whole yet."""
        self._unread_bytes = 0
        """Of an unfinished head, and of pipelined requests that wait their turn."""

    @property
    def waits_for_client(self) -> bool:
        """For a request, for the rest of one, or for room to write."""
        is_idle = not (self._request_in_progress or self._messages)
        return is_idle or not self._last_body.is_eof() or self.writing_paused

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._server.admit(self, cast(asyncio.Transport, transport))

    def connection_lost(self, exc: BaseException | None) -> None:
        self._server.by_last_request.pop(self, None)
        self._server.weigh(self, 0)
        self._last_body = EMPTY_PAYLOAD  # It refers back to us.
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """In slices, since the parser does not say how much of one follows a request's end."""
        for start in range(0, len(data) or 1, MAX_HEAD_BYTES):
            if self in self._server.by_last_request:
                self._receive(data[start : start + MAX_HEAD_BYTES])

    def _receive(self, data: bytes) -> None:
        server, queue = self._server, self._messages
        queued, in_head = len(queue), self._last_body.is_eof()
        super().data_received(data)
        if head_ended := len(queue) > queued:
            if not self._last_body.is_eof():  # aiohttp queued a parse error, and told no reader.
                self._last_body.set_exception(web.RequestPayloadError())
                self._last_body.feed_eof()
            self._last_body = queue[-1][1]

        if head_ended and not queued:
            self._unread_bytes = 0
            server.by_last_request[self] = server.by_last_request.pop(self)
        elif in_head or queued > 1:  # aiohttp itself stops reading one body that is not consumed.
            self._unread_bytes += len(data)
            if self._unread_bytes > MAX_HEAD_BYTES:
                if not (self._request_in_progress or queue):
                    server.by_last_request[self].write(_HEAD_TOO_LARGE)
                server.drop(self)
                return

        if (head_ended or not in_head) and self._last_body.is_eof() and len(queue) <= 1:
            self._held_bytes = 0
        self._held_bytes += len(data)
        server.weigh(self, self._held_bytes)

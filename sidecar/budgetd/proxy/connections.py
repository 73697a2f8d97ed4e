"""HTTP/1.1 to one server, on aiohttp's parser and flow control but without its `ClientSession`.

The session's redirects, cookies and URL handling took a fifth of the proxy's time. And money
turns on whether a request was sent at all, which is plain here.
"""

import asyncio
import collections
import functools
import socket
import ssl

import aiohappyeyeballs
import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError, RawResponseMessage
from yarl import URL

CONNECT_TIMEOUT_S = 10.0
MAX_ANSWER_BYTES = 64 * 2**20
STREAM_BUFFER_BYTES = 2**13

_ANSWER_BUFFER_BYTES = 2**18
_IDLE_S = 2.0
"""llama-server and vLLM close a connection after 5 idle seconds. A request that crossed with
that could not be told from one that was served, so we give a connection up well before."""


class Unreached(Exception):
    """No part of the request was sent."""


class AnswerTooLarge(Exception):
    pass


BROKEN = (aiohttp.ClientError, aiohttp.EofStream, HttpProcessingError, OSError, AnswerTooLarge)
"""How an exchange fails once the server may have begun. A timeout is among them."""


class Answer:
    """Call `read` or `close`."""

    def __init__(
        self,
        head: RawResponseMessage,
        content: aiohttp.StreamReader,
        connection: ResponseHandler,
        pool: "Connections | None",
    ) -> None:
        self.status = head.code
        self.headers = head.headers
        self.content = content
        self._connection = connection
        self._pool = pool

    async def read(self) -> bytes:
        """The whole body. Raises one of `BROKEN`."""
        content, parts, size = self.content, [], 0
        try:
            while not content.at_eof():
                parts.append(await content.readany())
                size += len(parts[-1])
                if size > MAX_ANSWER_BYTES:
                    raise AnswerTooLarge
        except BaseException:
            self.close()
            raise
        if self._pool is not None and self.status < 300:  # An error can come before all is sent.
            self._pool.keep(self._connection)
        else:
            self.close()
        return b"".join(parts)

    def close(self) -> None:
        """This is also what cancels a generation."""
        self._connection.abort()


class Connections:
    def __init__(self, base: str, headers: dict[str, str], timeout_s: float) -> None:
        """`timeout_s` is the longest that the server may stay silent."""
        url = URL(base)
        self._loop = asyncio.get_running_loop()
        self._address = url.raw_host or "", url.port or 0
        self._tls = ssl.create_default_context() if url.scheme == "https" else None
        self._prefix = url.raw_path.rstrip("/")
        lines = {"host": url.host_port_subcomponent, **headers}
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
        self._timeout_s = timeout_s
        self._idle: collections.deque[tuple[float, ResponseHandler]] = collections.deque()

    async def send(
        self, method: str, target: str, content_type: str, body: bytes, stream: bool = False
    ) -> Answer:
        """Returns at the answer's head. Raises `Unreached`, or one of `BROKEN`.

        `target` and `content_type` must be printable ASCII. A stream gets a connection of its own,
        since llama-server drops it afterwards without saying so.
        """
        lines = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._headers}"
        if body or method != "GET":
            lines += f"content-type: {content_type}\r\ncontent-length: {len(body)}\r\n"
        connection = None if stream else self._reuse()
        if connection is None:
            connection = await self._connect(stream)
        if connection.transport is None or connection.transport.is_closing():
            raise Unreached("it closed the connection")
        try:
            connection.set_response_params(
                read_until_eof=True,
                auto_decompress=False,
                read_timeout=self._timeout_s,
                read_bufsize=STREAM_BUFFER_BYTES // 2 if stream else _ANSWER_BUFFER_BYTES,
            )
            connection.transport.writelines((f"{lines}\r\n".encode(), body))
            connection.start_timeout()
            head, content = await connection.read()
            while head.code < 200:
                head, content = await connection.read()
        except BaseException:
            connection.abort()
            raise
        return Answer(head, content, connection, None if stream else self)

    def keep(self, connection: ResponseHandler) -> None:
        self._idle.append((self._loop.time() + _IDLE_S, connection))

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].abort()

    def _reuse(self) -> ResponseHandler | None:
        idle, now = self._idle, self._loop.time()
        while idle and idle[0][0] <= now:
            idle.popleft()[1].abort()
        while idle:
            _, connection = idle.pop()
            if connection.is_connected() and not connection.should_close:
                return connection
            connection.abort()
        return None

    async def _connect(self, stream: bool) -> ResponseHandler:
        protocol = functools.partial(ResponseHandler, self._loop)
        host, port = self._address
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                addresses = await self._loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
                opened = await aiohappyeyeballs.start_connection(
                    addresses, socket_factory=_narrow_socket if stream else None
                )
                _, connection = await self._loop.create_connection(
                    protocol,
                    sock=opened,
                    ssl=self._tls,
                    server_hostname=host if self._tls else None,
                )
        except OSError as error:
            raise Unreached(error.strerror or str(error) or "it did not accept in time") from None
        return connection


def _narrow_socket(address: aiohappyeyeballs.AddrInfoType) -> socket.socket:
    """All that the kernel has buffered comes in one read, and stays while a client is slow."""
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * STREAM_BUFFER_BYTES)
    return opened

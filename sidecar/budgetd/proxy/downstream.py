"""A response that goes to the client piece by piece, at the client's pace."""

import asyncio
from typing import cast

from aiohttp import HttpVersion11, web
from aiohttp.http import StreamWriter

_PIECE_BYTES = 2**16
_UNSENT_BYTES = 2**13


class Downstream:
    """A client that hangs up or stops reading is `gone`, which is no error."""

    def __init__(
        self, request: web.BaseRequest, status: int, headers: dict[str, str], timeout_s: float
    ) -> None:
        self.gone = False
        self.lagged = False
        """Whether we ever had to wait for it."""
        self._response = web.StreamResponse(status=status, headers=headers)
        self._request = request
        self._timeout_s = timeout_s

    async def begin(self, trailer: str | None = None) -> None:
        """Sends the head, which announces `trailer` if this version of HTTP has them."""
        if trailer and self._request.version >= HttpVersion11:
            self._response.headers["trailer"] = trailer
        if transport := self._request.transport:
            transport.set_write_buffer_limits(_UNSENT_BYTES)
        try:
            await self._response.prepare(self._request)
        except OSError:
            self.cut()

    async def write(self, data: bytes) -> None:
        for start in range(0, len(data), _PIECE_BYTES):
            if self.gone:
                return
            try:
                await self._writer.write(data[start : start + _PIECE_BYTES], drain=False)
                if self._request.protocol.writing_paused:
                    self.lagged = True
                    async with asyncio.timeout(self._timeout_s):
                        await self._writer.drain()
            except OSError:
                self.cut()

    async def end(self, trailer_value: str | None = None) -> web.StreamResponse:
        last, name = b"", self._response.headers.get("trailer")
        if name and trailer_value and self._writer.chunked:
            # aiohttp has no call for trailers, so the last chunk is framed here (RFC 9112 §7.1).
            self._writer.chunked, last = False, f"0\r\n{name}: {trailer_value}\r\n\r\n".encode()
        try:
            if not self.gone:
                async with asyncio.timeout(self._timeout_s):
                    await self._response.write_eof(last)
        except OSError:
            self.cut()
        return self._response

    def cut(self) -> None:
        """Drops the connection, so that the client cannot take what it got for the whole."""
        self.gone = True
        if transport := self._request.transport:
            transport.abort()

    @property
    def _writer(self) -> StreamWriter:
        return cast(StreamWriter, self._request.writer)

"""The inference server: connections to it, and which program it is."""

import asyncio
import functools
import logging
import socket
from collections.abc import Mapping
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from budgetd.config.proxy import BackendKind, ProxySection

T = TypeVar("T")

MAX_ANSWER_BYTES = 64 * 2**20
STREAM_BUFFER_BYTES = 2**13
CONNECT_TIMEOUT_S = 10.0
QUESTION_TIMEOUT_S = 10.0

JSON = {"content-type": "application/json"}

_COMPLAINT_INTERVAL_S = 60.0
_IDLE_S = 2.0
"""llama-server and vLLM close a connection after 5 idle seconds. A request that crossed with
that could not be told from one that was served, so we give a connection up well before."""
_KINDS: dict[str, BackendKind] = {"llamacpp": "llama.cpp", "vllm": "vllm", "sglang": "sglang"}

log = logging.getLogger(__name__)


class Unreached(Exception):
    """No part of the request was sent."""


class AnswerTooLarge(aiohttp.ClientError):
    pass


BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
"""How an exchange fails once the backend may have begun. A timeout is among them."""


class _Meta(msgspec.Struct):
    n_ctx: int | None = None
    n_ctx_train: int | None = None


class ListedModel(msgspec.Struct):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None
    meta: _Meta | None = None

    @property
    def context(self) -> int | None:
        meta = self.meta or _Meta()
        return self.max_model_len or meta.n_ctx or meta.n_ctx_train


class ModelList(msgspec.Struct):
    data: list[ListedModel] | None

    @property
    def kind(self) -> BackendKind:
        return _KINDS.get(self.data[0].owned_by or "", "other") if self.data else "other"


class Backend:
    """It gets none of an agent's headers, so none of its credentials."""

    def __init__(self, upstream: str, api_key: str | None, timeout_s: float) -> None:
        self.kind: BackendKind | None = None
        self._upstream = str(URL(upstream)).rstrip("/")
        self._urls: dict[str, URL] = {}
        self._identifying: asyncio.Task[None] | None = None
        self._quiet_until: dict[str, float] = {}
        headers = {"accept-encoding": "identity", "user-agent": "budgetd"}
        if api_key:
            headers["authorization"] = f"Bearer {api_key}"
        session = functools.partial(
            aiohttp.ClientSession,
            headers=headers,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S, sock_read=timeout_s),
        )
        self._pooled = session(connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_S))
        # After a stream, llama-server drops the connection without saying so.
        single_use = aiohttp.TCPConnector(limit=0, force_close=True, socket_factory=_narrow_socket)
        self._streaming = session(connector=single_use, read_bufsize=STREAM_BUFFER_BYTES // 2)

    @classmethod
    def of(cls, config: ProxySection) -> "Backend":
        backend = cls(config.upstream, config.api_key, config.backend_timeout_seconds)
        backend.kind = config.backend
        return backend

    async def aclose(self) -> None:
        await self._pooled.close()
        await self._streaming.close()

    async def send(
        self,
        method: str,
        path: str,
        body: bytes,
        headers: Mapping[str, str] = JSON,
        query: str = "",
        stream: bool = False,
    ) -> aiohttp.ClientResponse:
        """Returns at the answer's head. Raises `Unreached`, or one of `BROKEN`."""
        url = self._urls.get(path) or self._urls.setdefault(path, URL(self._upstream + path))
        try:
            return await (self._streaming if stream else self._pooled).request(
                method,
                URL(f"{url}?{query}") if query else url,
                data=body or None,
                headers=headers,
                allow_redirects=False,
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unreached(str(error)) from None

    async def ask(self, path: str, question: object, shape: type[T]) -> T | None:
        """A short JSON exchange that costs nobody anything. None if it has no such answer.

        Raises `Unreached` if it may have one later.
        """
        method, body = ("GET", b"") if question is None else ("POST", msgspec.json.encode(question))
        try:
            async with asyncio.timeout(QUESTION_TIMEOUT_S):
                answer = await self.send(method, path, body)
                text = await read_whole(answer)
        except BROKEN as error:
            raise Unreached(str(error) or "it did not answer in time") from None
        if answer.status in (401, 403, 429, 502, 503, 504):
            raise Unreached(f"it answered {answer.status}")
        try:
            return msgspec.json.decode(text, type=shape) if answer.status == 200 else None
        except (ValueError, RecursionError):
            return None

    async def identify(self) -> None:
        """Sets `kind`, if the backend is up. Callers share one question."""
        if self._identifying is None:
            self._identifying = asyncio.create_task(self._identify())
        await asyncio.shield(self._identifying)

    async def _identify(self) -> None:
        try:
            models = await self.ask("/v1/models", None, ModelList)
            self.kind = "other" if models is None else models.kind
        except Unreached:
            pass  # The request that follows meets the same fault, and reports it.
        finally:
            self._identifying = None

    def complain(self, problem: str) -> None:
        """Logs each fault at most once a minute."""
        now = asyncio.get_running_loop().time()
        if now >= self._quiet_until.get(problem, 0):
            log.warning("the backend %s", problem)
            self._quiet_until[problem] = now + _COMPLAINT_INTERVAL_S


def _narrow_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Whatever the kernel has buffered arrives in one read, and stays while a client is slow."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * STREAM_BUFFER_BYTES)
    return connection


async def read_whole(answer: aiohttp.ClientResponse) -> bytes:
    """Raises one of `BROKEN`."""
    content, parts, size = answer.content, [], 0
    try:
        while not content.at_eof():
            parts.append(await content.readany())
            size += len(parts[-1])
            if size > MAX_ANSWER_BYTES:
                raise AnswerTooLarge(f"its answer is over {MAX_ANSWER_BYTES} bytes")
    except BaseException:
        answer.close()
        raise
    return b"".join(parts)

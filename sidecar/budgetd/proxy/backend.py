"""The inference server: which program it is, and what it can be asked."""

import asyncio
import logging
from typing import TypeVar

import msgspec

from budgetd.config.proxy import BackendKind, ProxySection
from budgetd.proxy.connections import BROKEN, Connections, Unreached

T = TypeVar("T")

JSON = "application/json"
QUESTION_TIMEOUT_S = 10.0

_COMPLAINT_INTERVAL_S = 60.0
_KINDS: dict[str, BackendKind] = {"llamacpp": "llama.cpp", "vllm": "vllm", "sglang": "sglang"}

log = logging.getLogger(__name__)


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
        self._identifying: asyncio.Task[None] | None = None
        self._quiet_until: dict[str, float] = {}
        headers = {"accept-encoding": "identity", "user-agent": "budgetd"}
        if api_key:
            headers["authorization"] = f"Bearer {api_key}"
        self.connections = Connections(upstream, headers, timeout_s)

    @classmethod
    def of(cls, config: ProxySection) -> "Backend":
        backend = cls(config.upstream, config.api_key, config.backend_timeout_seconds)
        backend.kind = config.backend
        return backend

    async def ask(self, path: str, question: object, shape: type[T]) -> T | None:
        """A short JSON exchange that costs nobody anything. None if it has no such answer.

        Raises `Unreached` if it may have one later.
        """
        method, body = ("GET", b"") if question is None else ("POST", msgspec.json.encode(question))
        try:
            async with asyncio.timeout(QUESTION_TIMEOUT_S):
                answer = await self.connections.send(method, path, JSON, body)
                text = await answer.read()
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

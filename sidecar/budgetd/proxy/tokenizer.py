"""Asks the backend how many tokens a prompt is, where it can say. Only for verified agents."""

import asyncio

import msgspec

from budgetd.proxy.backend import Backend
from budgetd.proxy.calls import CHAT, RESPONSES, Call
from budgetd.proxy.connections import Unreached
from budgetd.proxy.prices import Tariff
from budgetd.proxy.prompts import Fields

MAX_AT_ONCE = 4
MAX_WAITING = 64

_SLACK_TOKENS = 8
"""A template can print today's date, so two countings of one prompt can differ a little."""
_SMALLEST_TOOL = {
    "type": "function",
    "function": {
        "name": "a",
        "description": "a",
        "parameters": {"type": "object", "properties": {}},
    },
}


class _Rendered(msgspec.Struct):
    prompt: str


class _Tokens(msgspec.Struct):
    tokens: list[int]


class Tokenizer:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._turns = asyncio.Semaphore(MAX_AT_ONCE)
        self._waiting = 0
        self._measuring: dict[str, asyncio.Task[None]] = {}
        self.measured: set[str] = set()
        """Models whose templates were measured, or cannot be."""

    @property
    def absent(self) -> bool:
        return self._backend.kind in ("sglang", "other")

    async def count(self, call: Call) -> int | None:
        """An upper bound on the prompt's tokens. None if the backend cannot say, or is busy."""
        if self._waiting >= MAX_WAITING:
            return None
        self._waiting += 1
        try:
            async with self._turns:
                return await self._count(call)
        except Unreached:
            return None
        finally:
            self._waiting -= 1

    async def measure_template(self, tariff: Tariff) -> None:
        """Some templates add long instructions, so each is measured at its first use."""
        if tariff.name not in self._measuring:
            self._measuring[tariff.name] = asyncio.create_task(self._measure(tariff))
        await asyncio.shield(self._measuring[tariff.name])

    async def _measure(self, tariff: Tariff) -> None:
        smallest = {"model": tariff.name, "messages": [{"role": "user", "content": "a"}]}
        try:
            if await self._present():
                plain = await self._count_chat(smallest) or 0
                with_tool = await self._count_chat(smallest | {"tools": [_SMALLEST_TOOL]}) or 0
                tariff.template_tokens = max(tariff.template_tokens, plain)
                tariff.tool_tokens = max(tariff.tool_tokens, with_tool - plain)
            if self._backend.kind is not None:
                self.measured.add(tariff.name)
        except Unreached:
            pass  # The request that follows meets the same fault, and reports it.
        finally:
            del self._measuring[tariff.name]

    async def _present(self) -> bool:
        if self._backend.kind is None:
            await self._backend.identify()
        return self._backend.kind is not None and not self.absent

    async def _count(self, call: Call) -> int | None:
        if not await self._present():
            return None
        fields = call.fields()
        if call.api is CHAT:
            return await self._count_chat(fields)
        # There is no asking for these prompts whole. Their text is counted, and the rest bounded.
        texts = call.api.prompt(fields).texts
        tokens = await self._count_text(call.tariff.name, "\n".join(texts))
        if tokens is None:
            return None
        rest = call.size - sum(len(msgspec.json.encode(text)) for text in texts)
        return tokens + rest + (call.template_tokens if call.api is RESPONSES else 0)

    async def _count_chat(self, fields: Fields) -> int | None:
        if self._backend.kind == "llama.cpp":
            rendered = await self._backend.ask("/apply-template", fields, _Rendered)
            return await self._count_text(fields["model"], rendered.prompt) if rendered else None
        # vLLM's /tokenize leaves out the response's schema, which some models are shown.
        schema = len(msgspec.json.encode(fields.get("response_format", "")))
        tokens = await self._tokenize(fields)
        return tokens and tokens + schema

    async def _count_text(self, model: str, text: str) -> int | None:
        if self._backend.kind == "llama.cpp":
            return await self._tokenize({"model": model, "content": text, "add_special": True})
        return await self._tokenize({"model": model, "prompt": text})

    async def _tokenize(self, question: Fields) -> int | None:
        answer = await self._backend.ask("/tokenize", question, _Tokens)
        return len(answer.tokens) + _SLACK_TOKENS if answer and answer.tokens else None

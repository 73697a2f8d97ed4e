"""Reads a backend's token counts from its answers, streamed or not. No I/O."""

import re
from typing import Annotated, Any

import msgspec

from budgetd.proxy.prices import Counts

MAX_EVENT_BYTES = 16 * 2**20

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
_EVENT_END = re.compile(rb"\n\r?\n|\r\r")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FAULTS_BEFORE_WORK = (
    # llama-server
    "Failed to parse messages",
    "Failed to parse tools",
    "image input is not supported",
    "audio input is not supported",
    "tools param requires",
    # Ollama
    "model requires more system memory",
    "unable to load model",
)
_NULL = msgspec.Raw(b"null")


class _Details(msgspec.Struct, gc=False):
    cached_tokens: _Count | None = None


class _Usage(msgspec.Struct, gc=False):
    """In the words of Chat Completions, and then of Responses."""

    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None
    prompt_tokens_details: _Details | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    input_tokens_details: _Details | None = None

    def counts(self, generates: bool) -> Counts | None:
        """None unless they make sense. Ollama sends zeros until it knows."""
        if self.prompt_tokens is not None:
            prompt: int | None = self.prompt_tokens
            output, details = self.completion_tokens, self.prompt_tokens_details
        else:
            prompt = self.input_tokens
            output, details = self.output_tokens, self.input_tokens_details
        if not generates:
            output = 0
        cached = (details and details.cached_tokens) or 0
        if prompt is None or output is None or prompt + output == 0 or cached > prompt:
            return None
        return Counts(prompt, output, cached)


class _Timings(msgspec.Struct, gc=False):
    """llama-server's running counts. `prompt_n` leaves out the cached tokens."""

    cache_n: _Count | None = None
    prompt_n: _Count | None = None
    predicted_n: _Count | None = None

    def counts(self) -> Counts | None:
        if self.cache_n is None or self.prompt_n is None or not self.predicted_n:
            return None
        return Counts(self.cache_n + self.prompt_n, self.predicted_n, self.cache_n)


class _Answer(msgspec.Struct, gc=False):
    usage: _Usage | None = None


class _Event(_Answer, gc=False):
    type: str | None = None
    choices: list[msgspec.Raw] | None = None
    response: _Answer | None = None
    timings: _Timings | None = None
    error: msgspec.Raw = _NULL

    def counts(self) -> Counts | None:
        usage = (self.response or self).usage
        counts = usage.counts(generates=True) if usage else None
        return counts or (self.timings.counts() if self.timings else None)


class _Fault(msgspec.Struct, gc=False):
    message: str = ""
    code: int | str | None = None


class _Failure(msgspec.Struct, gc=False):
    error: _Fault = msgspec.field(default_factory=_Fault)


_decode_answer = msgspec.json.Decoder(_Answer).decode
_decode_event = msgspec.json.Decoder(_Event).decode
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def read_counts(body: bytes, generates: bool) -> Counts | None:
    try:
        usage = _decode_answer(body).usage
    except (ValueError, RecursionError):
        return None
    return usage.counts(generates) if usage else None


def is_refusal(status: int | None, body: bytes) -> bool:
    """Whether an error shows that the backend did no work. In a stream it has no `status`.

    A 500 does not: llama-server sends one for output that it cannot parse, and quotes that output.
    """
    try:
        fault = msgspec.json.decode(body, type=_Failure).error
    except (ValueError, RecursionError):
        fault = _Fault()
    code = status or fault.code
    if isinstance(code, int) and (400 <= code < 500 or code in (501, 502, 503)):
        return True
    return fault.message.startswith(_FAULTS_BEFORE_WORK)


class EventTooLarge(Exception):
    pass


class EventReader:
    """Follows a stream of server-sent events, and gives back what the client should get.

    That is every event as it came, but for usage that only we asked for. The closing event is
    kept in `last`, since a client that has seen it expects the charge to be settled.
    """

    def __init__(self, wants_usage: bool, strips_running_usage: bool) -> None:
        self._wants_usage = wants_usage
        self._strips_running_usage = strips_running_usage
        self._buffer = bytearray()
        self._served = self._refused = False
        self.counts: Counts | None = None
        """Set only while no output has followed them."""
        self.last: bytes | None = None

    @property
    def refused(self) -> bool:
        """Whether the backend refused the request, and sent nothing else."""
        return self._refused and not self._served

    def feed(self, chunk: bytes) -> bytes:
        """Raises `EventTooLarge`. Call it no more once `last` is set."""
        buffer, start, events = self._buffer, 0, []
        searched = max(0, len(buffer) - 2)
        buffer += chunk
        while self.last is None and (end := _EVENT_END.search(buffer, max(start, searched))):
            if end.end() - start > MAX_EVENT_BYTES:
                raise EventTooLarge
            events.append(self._read(bytes(buffer[start : end.end()])))
            start = end.end()
        del buffer[:start]
        if len(buffer) > MAX_EVENT_BYTES:
            raise EventTooLarge
        return b"".join(events)

    def finish(self) -> bytes:
        """At a clean end of the stream, whose final event may lack its blank line."""
        return self._read(bytes(self._buffer)) if self._buffer else b""

    def _read(self, text: bytes) -> bytes:
        lines = [line[5:] for line in text.splitlines() if line.startswith(b"data:")]
        data = b"\n".join(lines).strip()
        if data == b"[DONE]":
            self.last = text
            return b""
        if not data:
            return text
        try:
            event = _decode_event(data)
        except (ValueError, RecursionError):
            self._served, self.counts = True, None  # For all we know, it was output.
            return text
        if event.type == "error" or (event.error != _NULL and not event.choices):
            self._refused = is_refusal(None, data)
            self._served |= not self._refused
            self.counts = None  # It may have written more, and kept that back.
            return text
        self._served = True
        counts = event.counts()
        if counts or event.choices or event.type:
            self.counts = counts
        if event.type in _LAST_EVENTS:
            self.last = text
            return b""
        if event.usage is not None and event.type is None:
            if not event.choices:
                return text if self._wants_usage else b""
            if self._strips_running_usage:
                return _without_usage(data) or text
        return text


def _without_usage(data: bytes) -> bytes | None:
    """Some clients add up the usage of every chunk, so running totals would mislead them."""
    try:
        members: dict[str, Any] = _decode_members(data)
    except ValueError:
        return None
    del members["usage"]
    return b"data: %b\n\n" % msgspec.json.encode(members).replace(b"\n", b" ")

"""A system-call trace shows that no answer leaves before its transaction is synced.

Each call carries a unique number as its tag and as its amount or token id. So the trace shows
when that call's effect first went to the log, and when its answer first went to a socket.
"""

import contextlib
import random
import re
from dataclasses import dataclass

from budgetd.v1 import meter_pb2 as pb
from tests.harness.messages import to_proto
from tests.harness.sidecar import after_running
from tests.harness.tools import eventually, require_tool
from tests.proofs.form import LONG_FORM, sized
from tests.proofs.stream import Stream, commit_call, issuer_call, reserve_call

pytestmark = LONG_FORM

SYNCS, SENDS = ("fsync", "fdatasync"), ("sendmsg", "sendto", "write", "writev")
AMOUNT_BYTES = 6  # In a table these amounts take six bytes, high byte first. The backlog is JSON.
STORED = rb"(?=(\0\x02[^\0]...|(?<=jti-)\d{11}|(?<=,)\d{10,11}(?=,)))"
WITHOUT_SYNCS = """
from budgetd.store import sqlite
sqlite._PRAGMAS["synchronous"] = 1
"""


@dataclass
class Event:
    """`start` and `end` are line numbers in the trace."""

    name: str
    file: str
    data: bytes
    start: int
    end: int = 0
    succeeded: bool = False


def _unescape(text):
    return bytes.fromhex(text.replace("\\x", ""))


def read_trace(path):
    events, running = [], {}
    for number, line in enumerate(path.read_text().splitlines()):
        thread, line = line.split(None, 1)
        if call := re.match(r"(\w+)\(\d+<([^>]*)>", line):
            data = _unescape("".join(re.findall(r'"([^"]*)"', line)))
            running[thread] = Event(call[1], _unescape(call[2]).decode(), data, number)
            events.append(running[thread])
        if thread in running and not line.endswith("<unfinished ...>"):
            event = running.pop(thread)
            event.end, event.succeeded = number, bool(re.search(r"= \d+$", line))
    return events


def _first_seen(events, numbers, pattern, number_in):
    first = {}
    for event in events:
        for found in re.finditer(pattern, event.data, re.DOTALL):
            if (number := number_in(found[1])) in numbers:
                first.setdefault(number, event)
    assert first.keys() == numbers, "the trace lacks some calls"
    return first


def answered_early(events, numbers):
    """The calls with no whole sync of the log between their write and their answer."""
    log = [each for each in events if each.file.endswith("ledger.db-wal")]
    syncs = [each for each in log if each.name in SYNCS and each.succeeded]
    sends = [each for each in events if each.name in SENDS and each.file.startswith("socket:")]
    written = _first_seen(log, numbers, STORED, _stored_number)
    sent = _first_seen(sends, numbers, rb"(?=(\x08[\x80-\xff]{4}[\x20-\x2f]))", _tag)
    return [
        number
        for number in numbers
        if not any(written[number].end < s.start and s.end < sent[number].start for s in syncs)
    ]


def _stored_number(data):
    return int.from_bytes(data) if len(data) == AMOUNT_BYTES else int(data)


def _tag(data):
    return pb.Result.FromString(data).tag


def traced_load(sidecar, ps, rounds, program=()):
    """Three streams at once, so that one batch is answered while the next is written."""
    trace = sidecar.folder / "trace"
    calls = ",".join((*SYNCS, *SENDS, "pwrite64"))
    options = "-D", "-f", "-y", "-xx", "-s", "65536", "-e", f"trace={calls}", "-o", trace
    sidecar.wrapper = [require_tool("strace"), *options, *program]
    sidecar.start()
    rng, numbers = random.Random(2), set()
    signed = to_proto(ps.grant(10**15 - 1).request())

    def numbered(make):
        numbers.add(number := rng.randrange(0x2_01000000, 0x3_00000000))
        call = make(number)
        call.tag = number
        return call

    def revoke(number):
        return issuer_call(ps, "/aauth/revoke", jti=f"jti-{number:011}", exp=ps.clock.seconds())

    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(contextlib.closing(Stream(sidecar.meter))) for _ in range(3)]
        for _ in range(rounds):
            held = []
            for stream in streams:
                count = rng.randrange(1, 12)
                batch = [
                    numbered(lambda n: reserve_call(f"{n:x}", signed, n)) for _ in range(count)
                ]
                stream.send(batch)
                held.append([call.reserve.hold_id for call in batch])
            for stream, ids in zip(streams, held, strict=True):
                assert all(each.reserve.HasField("hold") for each in stream.collect(len(ids)))
                commits = [numbered(lambda n, id=id: commit_call(id, n)) for id in ids]
                stream.send([*commits, numbered(revoke)])
            for stream, ids in zip(streams, held, strict=True):
                for result in stream.collect(len(ids) + 1):
                    assert result.commit.cost or result.forward.response.status == 200, result
    assert sidecar.stop() == 0
    last_line = re.compile(rf"^{sidecar.process.pid} +\+\+\+ exited", re.MULTILINE)
    eventually(lambda: last_line.search(trace.read_text()))
    return read_trace(trace), numbers


def test_no_answer_precedes_its_sync(make_sidecar, ps, report):
    sidecar = make_sidecar(start=False, resource={"max": 10**15 - 1})
    events, numbers = traced_load(sidecar, ps, sized(8, 250))
    assert answered_early(events, numbers) == []
    report(calls=len(numbers), syncs=sum(each.name in SYNCS for each in events))


def test_the_trace_would_show_a_missing_sync(make_sidecar, ps):
    sidecar = make_sidecar(start=False, resource={"max": 10**15 - 1})
    events, numbers = traced_load(sidecar, ps, 1, after_running(WITHOUT_SYNCS))
    assert len(answered_early(events, numbers)) > len(numbers) / 2

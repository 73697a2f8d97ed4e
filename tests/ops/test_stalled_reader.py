"""A reader that stalls must not stop writes, or leave SQLite's log large."""

import contextlib
import sqlite3
import subprocess
import sys

from benchmarks.ledgers import fill_ledger
from budgetd.store.sqlite import WAL_LIMIT_BYTES
from budgetd.v1 import meter_pb2 as pb
from tests.harness.messages import to_proto
from tests.harness.tools import eventually
from tests.ops.desk import Desk, scrape

BATCH = 500


def commit_many(sidecar, agent, count):
    for first in range(0, count, BATCH):
        request, calls = to_proto(agent.request()), []
        for hold_id in map("{:036d}".format, range(first, first + BATCH)):
            reserve = pb.ReserveRequest(hold_id=hold_id, request=request, max_cost=1)
            calls += pb.Call(reserve=reserve), pb.Call(commit={"hold_id": hold_id, "cost": 1})
        answers = sidecar.meter.Pipeline(iter([pb.PipelineRequest(calls=calls)]))
        assert sum(len(answer.results) for answer in answers) == len(calls)


def test_writes_go_on_and_the_log_returns_to_its_size(make_sidecar, ps, clock):
    sidecar = make_sidecar(start=False)
    fill_ledger(sidecar.config, 10_000, days=0.5, clock=clock)
    agent = ps.grant(1_000_000)
    sidecar.start()

    command = [sys.executable, "-m", "budgetd", "export", "--config", sidecar.config_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as export:
        lines = [export.stdout.readline(), export.stdout.readline()]  # Then its pipe fills.
        with contextlib.closing(sqlite3.connect(sidecar.config.data_dir / "ledger.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT COUNT(*) FROM journal").fetchall()
            commit_many(sidecar, agent, 50_000)
            assert sidecar.balance(agent).spent == 50_000
            assert scrape(sidecar)["wal_bytes",] > WAL_LIMIT_BYTES

        # The export is still stalled, and holds nothing back.
        eventually(
            lambda: sidecar.spend(agent, 1) and scrape(sidecar)["wal_bytes",] <= WAL_LIMIT_BYTES
        )
        assert export.poll() is None
        lines += export.stdout
    assert (export.returncode, len(lines)) == (0, 10_001)
    assert Desk(sidecar).json("verify")["entries"] > 60_000

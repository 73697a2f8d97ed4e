"""The operator's tools on a large ledger, against a small one. It prints Markdown. Linux only."""

import argparse
import contextlib
import functools
import json
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.ledgers import fill_ledger
from benchmarks.rig import Load, Rig, build, memory_mb
from tests.harness.postgres import Postgres

SMALL = 10_000
LIVE_TOKENS = 100
COMMANDS = (["export"], ["export", "--format", "jsonl"], ["verify"])


def run_command(sidecar, arguments, stop=None):
    """Its seconds, and its peak memory in MB."""
    command = [sys.executable, "-m", "budgetd", *arguments, "--config", sidecar.config_file]
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if stop and stop.is_set():
                process.terminate()
                return None
            with contextlib.suppress(IndexError):  # It has just exited.
                peak = memory_mb(process.pid)
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"budgetd {' '.join(arguments)} failed")
    return time.perf_counter() - started, peak


def requests_to(rig, sidecar):
    page = json.loads(sidecar.run("status", "--json").stdout)["page"]
    return {
        "The status page": lambda: sidecar.admin(page.removeprefix(sidecar.admin_url)),
        "A usage query": lambda: sidecar.usage(rig.ps, sub="person-7"),
        "A scrape": lambda: sidecar.admin("/metrics"),
    }


def timed(request, stop=None):
    started, answer = time.perf_counter(), request()
    if answer.status != 200:
        raise SystemExit(f"a request failed: {answer.body}")
    return time.perf_counter() - started


def throughput(rig, sidecar, load, work=None):
    """Pairs a second while `work` runs back to back, and the largest that SQLite's log got."""
    stop, log, sizes = threading.Event(), Path(sidecar.config.data_dir, "ledger.db-wal"), [0]

    def repeat():
        while work and not stop.is_set():
            work(stop)

    def watch():
        while log.exists() and not stop.wait(0.05):
            sizes.append(log.stat().st_size)

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(repeat), pool.submit(watch)]
        try:
            rate = rig.load("pipeline", sidecar.address, load)["per_second"]
        finally:
            stop.set()
    for job in jobs:
        job.result()
    return rate, max(sizes)


def compare(rig, small, large, charges):
    print(f"\n| Measure | {SMALL:,} charges | {charges:,} charges | Ratio |\n{'|---' * 4}|")
    pairs = zip(requests_to(rig, small).items(), requests_to(rig, large).values(), strict=True)
    for (name, on_small), on_large in pairs:
        rounds = []
        for _ in range(40):
            rounds.append((timed(on_small), timed(on_large)))
            time.sleep(0.06)  # Any faster, and the admin listener would pace itself.
        low, high = (statistics.median(side) * 1000 for side in zip(*rounds, strict=True))
        print(f"| {name} | {low:.1f} ms | {high:.1f} ms | {high / low:.2f} |", flush=True)
    for arguments in COMMANDS:
        low, high = (run_command(sidecar, arguments) for sidecar in (small, large))
        cells = " | ".join(f"{mb:.0f} MB, {seconds:.1f} s" for seconds, mb in (low, high))
        print(f"| `{' '.join(arguments)}` | {cells} | {high[1] / low[1]:.2f} in memory |")


def under_load(rig, large, load, rounds):
    print(
        f"\n| While this repeats | Pairs a second | Of undisturbed | Largest log |\n{'|---' * 4}|"
    )
    works = {
        f"`{' '.join(each)}`": functools.partial(run_command, large, each) for each in COMMANDS
    }
    works |= {name: functools.partial(timed, ask) for name, ask in requests_to(rig, large).items()}
    for name, work in works.items():
        runs = [
            (throughput(rig, large, load)[0], *throughput(rig, large, load, work))
            for _ in range(rounds)
        ]
        rate = statistics.median(during for _, during, _ in runs)
        share = statistics.median(during / alone for alone, during, _ in runs)
        log = f"{size / 1e6:.0f} MB" if (size := max(size for *_, size in runs)) else ""
        print(f"| {name} | {rate:,.0f} | {share:.0%} | {log} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.operations", description=__doc__)
    parser.add_argument("--charges", type=int, default=1_000_000, help="in the large ledger")
    parser.add_argument("--seconds", type=float, default=2, help="the length of one run")
    parser.add_argument("--rounds", type=int, default=3, help="runs behind each throughput")
    parser.add_argument("--postgres", action="store_true", help="instead of SQLite")
    options = parser.parse_args()

    build()
    with Rig() as rig:
        postgres = options.postgres and rig.enter_context(contextlib.closing(Postgres()))
        sidecars = []
        for charges in (SMALL, options.charges):
            sidecar = rig.new_sidecar(ledger={"url": postgres.new_database()} if postgres else {})
            fill_ledger(sidecar.config, charges)
            sidecars.append(rig.enter_context(rig.running(sidecar)))
            for number in range(LIVE_TOKENS):
                sidecar.spend(rig.ps.grant(sub=f"person-{number}"), 30)
        compare(rig, *sidecars, options.charges)
        under_load(rig, sidecars[1], Load(seconds=options.seconds), options.rounds)


if __name__ == "__main__":
    main()

"""Metrics, alert rules and logs."""

import re
import subprocess
from types import SimpleNamespace

import pytest

from budgetd.web import pacing
from tests.harness.sidecar import fails_with
from tests.harness.tools import ROOT, eventually, require_tool
from tests.issuer.parties import new_key
from tests.ops.desk import Desk, scrape

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def promtool(*arguments, **options):
    command = [require_tool("promtool"), *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_metrics_and_logs_follow_the_money(make_sidecar, ledger_section, ps, clock):
    sidecar = make_sidecar(ledger=ledger_section)
    agent = ps.grant(5_000_000, sub="private-person")
    sidecar.spend(agent, 1_500_000)
    traced = agent.request(headers={"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"})
    lapsed = sidecar.hold(agent, 1_000_000, request=traced)
    clock.advance(901)
    eventually(lambda: scrape(sidecar)["presumed_amount_total", "USD"])
    sidecar.commit(lapsed, 250_000)
    sidecar.hold(agent, 500_000)
    overran = sidecar.hold(agent, 1)
    sidecar.commit(overran, 3_000_000)
    sidecar.refusal(agent, 1)
    with fails_with("HOLD_NOT_FOUND"):
        sidecar.commit("private-id", 1)
    clock.advance(100)

    eventually(lambda: scrape(sidecar)["held_amount", "USD"] == 0.5)  # It can lag by a second.
    metrics = scrape(sidecar)
    kinds = ("measured", "presumed", "corrected", "overrun")
    assert [metrics[f"{kind}_amount_total", "USD"] for kind in kinds] == [4.25, 1, 0.75, 0.25]
    assert (metrics["open_holds",], metrics["held_amount", "USD"]) == (1, 0.5)
    assert 100 <= metrics["as_of_lag_seconds",] < 200
    assert metrics["calls_total", "reserve", "ok"] == 4
    assert metrics["calls_total", "commit", "hold_not_found"] == 1
    assert metrics["refusals_total", "insufficient_budget"] == 1
    assert metrics["sync_seconds_count", "meter"] == metrics["batch_size_count", "meter"] >= 8
    assert (("wal_bytes",) in metrics) == (not ledger_section)

    logs = [line for line in sidecar.logs() if "hold_id" in line]
    assert [(each["level"], each["hold_id"], each.get("trace_id")) for each in logs] == [
        ("warning", lapsed, TRACE),
        ("info", lapsed, TRACE),
        ("warning", overran, None),
    ]
    assert b"private" not in sidecar.admin("/metrics").body
    assert "private" not in sidecar.log_file.read_text()


def test_debug_logs_each_charge_and_refusal_but_no_token(make_sidecar, ps):
    sidecar, agent = make_sidecar(log={"level": "debug"}), ps.grant(10)
    hold = sidecar.hold(agent, 10)
    sidecar.commit(hold, 10)
    sidecar.refusal(agent)
    lines = {line["message"]: line for line in sidecar.logs()}
    assert (lines["charged"]["hold_id"], lines["charged"]["amount"]) == (hold, 10)
    assert lines["refused"]["error"] == "budget_exhausted"
    assert agent.token not in sidecar.log_file.read_text()


def test_a_scrape_outlives_the_ledger(make_sidecar, ps):
    sidecar = make_sidecar()
    link = Desk(sidecar).json("status")["page"]
    (sidecar.config.data_dir / "ledger.db").unlink()
    with fails_with("LEDGER_UNAVAILABLE"):
        sidecar.reserve(ps.grant(), 1)
    metrics = scrape(sidecar)
    assert (metrics["ready",], metrics["ledger_readable",]) == (0, 0)
    assert metrics["faults_total", "ledger_unavailable"] == 1
    assert ("open_holds",) not in metrics
    assert sidecar.admin(link.removeprefix(sidecar.admin_url)).status == 503


def test_alert_rules_fire_when_they_should():
    promtool("check", "rules", "deploy/alerts.yml")
    promtool("test", "rules", "tests/ops/alerts_test.yml")
    rules = (ROOT / "deploy/alerts.yml").read_text()
    for page in ("tests/ops/alerts_test.yml", "docs/monitoring.md"):
        text = (ROOT / page).read_text()
        assert [name for name in re.findall(r"alert: (\w+)", rules) if name not in text] == []


def test_metrics_are_well_formed_and_match_the_rules_and_the_docs(make_sidecar, tmp_path):
    new_key(tmp_path / "ps.pem")
    issuer = {"id": "https://ps.test", "key_file": str(tmp_path / "ps.pem"), "kid": "k1"}
    sidecar = make_sidecar(issuer=issuer | {"resources": [{"issuer": "https://api.test"}]})
    body = sidecar.admin("/metrics").body
    promtool("check", "metrics", input=body)
    names = set(re.findall(r"^# TYPE (\w+)", body.decode(), re.MULTILINE))
    assert all(name.startswith("budgetd_") for name in names)

    def named_in(page):
        found = re.findall(r"\bbudgetd_\w*[a-z]\b", (ROOT / page).read_text())
        return {re.sub(r"_(bucket|sum|count)$", "", name) for name in found}

    assert named_in("deploy/alerts.yml") <= names
    assert named_in("docs/monitoring.md") == {name for name in names if "_process_" not in name}


def test_endless_scrapes_get_a_tenth_of_the_processor(monkeypatch):
    clock = SimpleNamespace(now=100.0, used=0.0)

    def sleep(seconds):
        clock.now += seconds

    def work():
        sleep(0.01)
        clock.used += 0.01

    fake = SimpleNamespace(monotonic=lambda: clock.now, thread_time=lambda: clock.used, sleep=sleep)
    monkeypatch.setattr(pacing, "time", fake)
    pacer = pacing.Pacer()
    for _ in range(20):
        pacer.run(work)
    assert clock.now == pytest.approx(100.2)  # A burst does not wait.
    for _ in range(2000):
        pacer.run(work)
    assert clock.used / (clock.now - 100) == pytest.approx(0.1, abs=0.005)

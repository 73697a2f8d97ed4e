"""A hold's life, through gRPC, on both stores."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from budgetd.v1 import meter_pb2 as pb
from tests.harness.messages import Answer, members, new_id
from tests.harness.sidecar import fails_with, reserve_request
from tests.harness.tools import eventually


@pytest.fixture
def sidecar(make_sidecar, ledger_section):
    return make_sidecar(ledger=ledger_section)


def figures(sidecar, agent):
    balance = sidecar.balance(agent)
    assert balance.granted == balance.spent + balance.held + balance.remaining
    return balance.spent, balance.held


def test_concurrent_reserves_stop_at_the_grant(sidecar, ps):
    agent = ps.grant(1000)
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda _: sidecar.reserve(agent, 100), range(50)))
    assert sum(answer.HasField("hold") for answer in answers) == 10
    assert figures(sidecar, agent) == (0, 1000)


def test_money_that_is_only_held_comes_back(sidecar, ps):
    agent = ps.grant(1000)
    holds = [sidecar.hold(agent, 500), sidecar.hold(agent, 500)]
    refusal = sidecar.refusal(agent, 100)
    assert refusal.requirement[1]["reason"] == "insufficient-budget"
    assert refusal.budget == {"remaining": 0, "required": 100, "unit": "USD", "decimals": 6}
    assert figures(sidecar, agent) == (0, 1000)
    for hold in holds:
        sidecar.commit(hold, 20)
    assert sidecar.reserve(agent, 100).hold.remaining == 860


def test_calls_count_once_across_a_crash(sidecar, ps, clock):
    agent = ps.grant(1000)
    hold = sidecar.hold(agent, 500)
    committed = sidecar.commit(hold, 300)
    reserve = reserve_request(agent, 100)
    held = sidecar.meter.Reserve(reserve)
    sidecar.spend(agent, 7)

    sidecar.restart()
    clock.advance(120)  # The signature is now too old.
    assert sidecar.commit(hold, 300) == committed
    assert sidecar.meter.Reserve(reserve) == held
    with fails_with("HOLD_CONFLICT"):
        sidecar.commit(hold, 350)
    with fails_with("HOLD_CONFLICT"):
        sidecar.reserve(agent, 101, reserve.hold_id)
    assert figures(sidecar, agent) == (307, 100)

    sidecar.commit(reserve.hold_id, 1)
    with fails_with("HOLD_SETTLED"):
        sidecar.meter.Reserve(reserve)


def test_spend_and_revocations_survive_a_crash(sidecar, ps):
    agent, other = ps.grant(1000), ps.grant(1000)
    sidecar.spend(agent, 700)
    assert sidecar.revoke(ps, other).status == 200
    sidecar.restart()
    assert sidecar.balance(agent).remaining == 300
    assert sidecar.refusal(other).error == "revoked_jwt"


def test_a_lapsed_hold_is_charged_then_corrected_once(sidecar, ps, clock):
    agent = ps.grant(1000)
    hold = sidecar.hold(agent, 800)
    clock.advance(901)
    assert sidecar.refusal(agent, 800).budget["remaining"] == 200
    assert figures(sidecar, agent) == (800, 0)
    assert sidecar.hold_status(hold).state == pb.HOLD_STATE_PRESUMED
    with fails_with("HOLD_LAPSED"):
        sidecar.extend(hold)
    assert sidecar.commit(hold, 700).cost == 700
    sidecar.release(hold)
    assert figures(sidecar, agent) == (700, 0)

    never_up = sidecar.hold(agent, 100)
    assert sidecar.commit(never_up, cost_unknown=True).cost == 100
    assert members(sidecar.release(never_up).budget_header)["cost"] == 100
    late = sidecar.commit(never_up, 150)
    assert (late.cost, late.overrun) == (100, 50)
    assert sidecar.usage(ps, sub="alice").json["usage"]["all_time"] == 800


def test_downtime_charges_nobody(sidecar, ps, clock):
    agent = ps.grant(1000)
    settled, abandoned = sidecar.hold(agent, 500), sidecar.hold(agent, 200)
    sidecar.kill()
    clock.advance(2000)
    sidecar.start()
    assert sidecar.commit(settled, 600).cost == 600
    assert sidecar.hold_status(abandoned).state == pb.HOLD_STATE_OPEN
    clock.advance(61)
    assert figures(sidecar, agent) == (800, 0)


def test_cost_above_the_hold(sidecar, ps):
    roomy, tight, revoked = ps.grant(1000), ps.grant(1000), ps.grant(1000)
    assert sidecar.commit(sidecar.hold(roomy, 100), 250).cost == 250

    over = sidecar.commit(sidecar.hold(tight, 900), 1200)
    assert (over.cost, over.overrun, over.remaining) == (1000, 200, 0)
    assert members(over.budget_header) == {
        "cost": 1000,
        "remaining": 0,
        "unit": "USD",
        "decimals": 6,
    }
    assert over.budget_trailer == "cost=1000"
    assert figures(sidecar, tight) == (1000, 0)
    assert sidecar.refusal(tight).requirement[1]["reason"] == "budget-exhausted"
    assert sidecar.reserve(tight, 0).HasField("hold")

    hold = sidecar.hold(revoked, 100)
    sidecar.revoke(ps, revoked)
    over = sidecar.commit(hold, 250)
    assert (over.cost, over.overrun) == (100, 150)


def test_release(sidecar, ps):
    agent = ps.grant(1000)
    hold = sidecar.hold(agent, 400)
    assert members(sidecar.release(hold).budget_header)["cost"] == 0
    with fails_with("HOLD_SETTLED"):
        sidecar.commit(hold, 1)

    hold = sidecar.hold(agent, 400)
    committed = sidecar.commit(hold, 30)
    assert sidecar.release(hold).budget_header == committed.budget_header

    late = new_id()
    assert not sidecar.release(late).HasField("remaining")
    with fails_with("HOLD_SETTLED"):
        sidecar.reserve(agent, 100, late)
    with fails_with("HOLD_NOT_FOUND"):
        sidecar.commit(new_id(), 1)
    assert figures(sidecar, agent) == (30, 0)


def test_a_refused_id_is_never_granted_later(sidecar, ps):
    agent = ps.grant(1000)
    hold = sidecar.hold(agent, 950)
    reserve = reserve_request(agent, 100)
    first = Answer.of(sidecar.meter.Reserve(reserve).refusal)
    sidecar.release(hold)
    assert Answer.of(sidecar.meter.Reserve(reserve).refusal).budget == first.budget
    assert figures(sidecar, agent) == (0, 0)


def test_fitting_and_extending(sidecar, ps, clock):
    agent = ps.grant(1000)
    hold = sidecar.hold(agent, 100, lease={"seconds": 10})
    assert sidecar.extend(hold, max_cost=300).hold.reserved == 300
    assert sidecar.extend(hold, max_cost=300).hold.remaining == 700
    assert sidecar.extend(hold, max_cost=50).hold.reserved == 300
    refusal = Answer.of(sidecar.extend(hold, max_cost=1001).refusal)
    assert (refusal.budget["remaining"], refusal.budget["required"]) == (700, 1001)

    assert sidecar.refusal(agent, 5000, min_cost=701).budget["required"] == 701
    assert sidecar.reserve(agent, 5000, min_cost=700).hold.reserved == 700

    sidecar.revoke(ps, agent)
    assert Answer.of(sidecar.extend(hold, max_cost=301).refusal).error == "revoked_jwt"
    assert sidecar.extend(hold, lease={"seconds": 100}).hold.lease.seconds == 100
    clock.advance(50)
    assert sidecar.hold_status(hold).state == pb.HOLD_STATE_OPEN


def test_a_lease_cannot_pass_the_maximum_age(make_sidecar, ps, clock):
    sidecar = make_sidecar(holds={"max_age_seconds": 1000})
    hold = sidecar.hold(ps.grant(), 100)
    clock.advance(800)
    assert 150 < sidecar.extend(hold).hold.lease.seconds <= 200
    clock.advance(201)
    assert sidecar.hold_status(hold).state == pb.HOLD_STATE_PRESUMED


def test_a_second_token_with_the_same_id_cannot_raise_the_grant(sidecar, ps):
    first = ps.grant(1000, jti="same")
    sidecar.spend(first, 900)
    assert sidecar.refusal(ps.grant(5000, jti="same"), 200).budget["remaining"] == 100
    assert sidecar.refusal(ps.grant(900, jti="same"), 1).budget["remaining"] == 0
    assert sidecar.refusal(ps.grant(jti="same", sub="bob")).error == "invalid_jwt"


def test_a_lost_ledger_ends_older_tokens(make_sidecar, ps, clock):
    sidecar = make_sidecar()
    agent = ps.grant(1000)
    sidecar.spend(agent, 1000)
    sidecar.kill()
    shutil.rmtree(sidecar.folder / "data")
    clock.advance(1)
    sidecar.start()
    refusal = sidecar.refusal(agent)
    assert refusal.error == "expired_jwt"
    assert "ledger began" in refusal.detail
    sidecar.spend(ps.grant(1000), 1000)


@pytest.mark.parametrize("seconds", [-3000, 3000])
def test_a_clock_jump_stops_service_until_it_is_undone(sidecar, ps, clock, seconds):
    agent = ps.grant(1000)
    hold = sidecar.hold(agent, 500)
    clock.jump(seconds)
    with fails_with("CLOCK_JUMPED"):
        sidecar.reserve(agent, 1)
    assert b"clock" in sidecar.admin("/readyz").body
    clock.jump(-seconds)
    eventually(sidecar.ready)
    assert sidecar.commit(hold, 600).cost == 600


def test_shutdown_waits_for_open_holds(sidecar, ps, clock):
    agent = ps.grant(1000)
    hold = sidecar.hold(agent, 500)
    sidecar.process.send_signal(signal.SIGTERM)
    eventually(lambda: not sidecar.ready())
    with fails_with("DRAINING"):
        sidecar.reserve(agent, 1)
    clock.advance(5)
    assert sidecar.commit(hold, 200).cost == 200
    assert sidecar.process.wait(20) == 0
    assert figures(sidecar.start(), agent) == (200, 0)

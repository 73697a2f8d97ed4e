"""Batching, lost answers, leases and limits, watched on the wire."""

import time

import grpc
import pytest

from budgetd.v1 import meter_pb2 as pb
from tests.harness.messages import new_id
from tests.harness.tools import eventually

SCRIPT = "/api/script"


@pytest.fixture
def tapped(launch, language, tap):
    backend = launch(language, tap.address, "mounted")
    assert backend.ask("/flood", [1]).answer().json == {"HOLD_NOT_FOUND": 1}
    return backend


def test_batches_are_bounded_and_a_bad_call_fails_alone(tapped, tap):
    sizes = [1] * 3000 + [500_000] * 12 + [5_000_000] + [1] * 100
    reasons = tapped.ask("/flood", sizes).answer().json
    assert reasons == {"HOLD_NOT_FOUND": 3100, "INVALID_ARGUMENT": 13}
    assert len(tap.calls("query")) == len(sizes)  # all but the largest, and the fixture's
    assert 1 < max(len(batch.calls) for batch in tap.batches) <= 1024
    assert max(batch.ByteSize() for batch in tap.batches) < 2 << 20
    assert tap.most_unfinished <= 2


def test_lost_answers_are_asked_for_again_and_count_once(world, tapped, tap, agent):
    tap.lose = {"reserve", "extend", "commit"}
    answer = tapped.script(agent, ("extend", 400), ("report", 300), target=SCRIPT).answer()
    assert (answer.budget["cost"], answer.budget["remaining"]) == (300, 700)
    for kind in ("reserve", "extend", "commit"):
        first, second = tap.calls(kind)
        assert first == second
    assert world.money(agent) == (300, 0)


def test_a_late_copy_of_a_refused_reserve_holds_nothing(world, tapped, tap):
    binding = pb.BindAccountRequest(ps=world.ps.identifier, sub=new_id(), account="team")
    agent = world.ps.grant(1000, binding.sub, account="team")
    assert tapped.script(agent, target=SCRIPT).answer().error == "invalid_account"
    tap.lose = {"reserve"}
    assert tapped.script(agent, target=SCRIPT).answer().error == "invalid_account"
    late = tap.calls("reserve")[-1]
    assert [each.hold_id for each in eventually(lambda: tap.calls("release"))] == [late.hold_id]
    tapped.ask("/flood", [1]).answer()  # It is answered after the Release.

    world.sidecar.meter.BindAccount(binding)
    with pytest.raises(grpc.RpcError, match="already released"):
        world.sidecar.meter.Reserve(late)
    assert world.money(agent) == (0, 0)


def test_requests_cancelled_before_their_handler_cost_nothing(world, tapped, tap, tmp_path):
    agent, ran = world.ps.grant(100_000), tmp_path / "ran"
    world.sidecar.spend(agent, 0)
    tap.flowing.clear()
    exchanges = [tapped.script(agent, ("touch", ran), target=SCRIPT) for _ in range(100)]
    eventually(lambda: world.money(agent)[1] > 0)
    for exchange in exchanges:
        exchange.hang_up()
    for _ in range(20):  # By the end of these, the backend has seen every hang-up.
        tapped.send("POST", "/api/free").answer()
    tap.flowing.set()
    assert tapped.script(agent, ("report", 0), target=SCRIPT).answer().status == 200
    eventually(lambda: world.money(agent) == (0, 0))
    assert not ran.exists()


def test_lease_is_renewed_until_the_hold_settles(world, tapped, tap, agent, tmp_path):
    steps = ("await", tmp_path / "go"), ("report", 30)
    exchange = tapped.script(agent, *steps, target=SCRIPT, lease=1.5)
    eventually(lambda: len(tap.calls("extend")) >= 2)
    (tmp_path / "go").touch()
    assert exchange.answer().budget["cost"] == 30
    assert tap.calls("reserve")[0].lease.ToMilliseconds() == 1500
    renewals = len(tap.calls("extend"))
    time.sleep(0.6)
    assert len(tap.calls("extend")) == renewals


def test_silent_sidecar(world, launch_all, tap, tmp_path):
    """A full queue sheds new calls but no Commit, and an unanswered Reserve is released."""
    backends, go = launch_all(tap.address, "mounted"), tmp_path / "go"
    agent = world.ps.grant()
    steps = ("stream", "text"), ("await", go), ("report", 30)
    streams = [each.script(agent, *steps, target=SCRIPT) for each in backends.values()]
    for stream in streams:
        stream.read_to("text")

    tap.flowing.clear()
    unanswered = [each.script(agent, target=SCRIPT) for each in backends.values()]
    eventually(lambda: world.money(agent) == (0, 600))
    floods = {name: each.ask("/flood", [1] * 9000) for name, each in backends.items()}
    eventually(lambda: len(tap.calls("query")) >= 3)
    go.touch()

    for name, flood in floods.items():
        reasons = flood.answer().json
        assert set(reasons) == {"OVERLOADED", "UNAVAILABLE"}, name
    assert [each.answer().status for each in unanswered] == [503] * 3
    assert [each.answer().budget["reserved"] for each in streams] == [100] * 3
    tap.flowing.set()
    eventually(lambda: world.money(agent) == (90, 0))

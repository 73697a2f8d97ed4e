"""What a request pays, and what AAuth-Budget says of it."""

import signal
import uuid

import h11
import pytest

from budgetd.v1.meter_pb2 import HOLD_STATE_PRESUMED
from tests.harness.tools import eventually

PANIC, HANG_UP, DESCRIBE = ("panic", None), ("hang-up", None), ("describe", None)
STREAM = ("stream", "text")


@pytest.mark.parametrize(
    ("steps", "status", "cost"),
    [
        ([("report", 10), ("report", 30)], 200, 30),
        ([("report", 0)], 200, 0),
        ([("status", 201), ("report", 30)], 201, 30),
        ([], 200, 100),
        ([("commit", 30), ("report", 50), ("release", None)], 200, 30),
        ([("commit", 30), STREAM], 200, 30),
        ([("release", None)], 200, 0),
        ([("report", 250)], 200, 250),
        ([("status", 404)], 404, 0),
        ([("status", 307)], 307, 0),
        ([("report", 30), ("status", 502)], 502, 30),
        ([PANIC], 500, 0),
        ([("report", 30), PANIC], 500, 30),
    ],
    ids=str,
)
def test_cost_known_in_time_is_in_the_header(world, backend, agent, steps, status, cost):
    exchange = backend.script(agent, *steps)
    answer = exchange.answer()
    assert answer.status == status
    assert (answer.budget["cost"], answer.budget["remaining"]) == (cost, 1000 - cost)
    assert "trailer" not in answer.headers
    assert exchange.trailers == {}
    assert world.money(agent) == (cost, 0)


@pytest.mark.parametrize(("steps", "cost"), [([("report", 30)], 30), ([], 100)], ids=str)
def test_stream_flows_at_once_and_ends_with_its_cost(world, backend, agent, tmp_path, steps, cost):
    exchange = backend.script(agent, STREAM, ("await", tmp_path / "go"), *steps).read_to("text")
    assert world.money(agent) == (0, 100)
    (tmp_path / "go").touch()
    answer = exchange.answer()
    assert (answer.budget["reserved"], answer.budget["remaining"]) == (100, 900)
    assert answer.headers.get("trailer") == ("AAuth-Budget" if backend.has_trailers else None)
    assert exchange.budget_trailer == ({"cost": cost} if backend.has_trailers else None)
    assert world.money(agent) == (cost, 0)


def test_stream_extends_its_hold_while_that_fits(world, backend, agent):
    extends = [("extend", amount) for amount in (50, 600, 1001)]
    answer = backend.script(agent, STREAM, *extends, DESCRIBE, ("report", 550)).answer()
    words = answer.body.decode().removeprefix("text").split()
    assert (words[:3], words[-1]) == (["true", "true", "false"], "600")
    assert world.money(agent) == (550, 0)


@pytest.mark.parametrize(("steps", "cost"), [([("report", 30)], 30), ([], 100)], ids=str)
def test_panic_mid_stream_cuts_the_response_and_pays(world, backend, agent, steps, cost):
    with pytest.raises((ConnectionError, h11.RemoteProtocolError)):
        backend.script(agent, STREAM, *steps, PANIC).answer()
    eventually(lambda: world.money(agent) == (cost, 0))


@pytest.mark.parametrize(
    ("before", "after", "cost"),
    [
        ([STREAM, ("report", 30)], [], 30),
        ([STREAM, ("report", 30)], [("report", 40)], 40),
        ([STREAM], [], 100),
        ([], [("status", 502)], 100),
        ([], [PANIC], 100),
    ],
    ids=str,
)
def test_hang_up_does_not_make_work_free(world, backend, agent, tmp_path, before, after, cost):
    running = tmp_path / "running"
    exchange = backend.script(agent, *before, ("touch", running), HANG_UP, *after)
    eventually(running.exists)
    exchange.hang_up()
    eventually(lambda: world.money(agent) == (cost, 0))


def test_node_handler_that_outlasts_a_hang_up_pays_its_last_report(world, agent, tmp_path):
    running, go = tmp_path / "running", tmp_path / "go"
    steps = ("report", 10), ("touch", running), ("await", go), ("report", 60)
    exchange = world.backend("typescript", "example").script(agent, *steps)
    eventually(running.exists)
    exchange.hang_up()
    eventually(lambda: world.money(agent) == (100, 0))
    go.touch()
    eventually(lambda: world.money(agent) == (60, 0))


@pytest.mark.parametrize("mode", ["example", "plain"])
def test_node_status_set_mid_stream_does_not_make_the_stream_free(world, agent, mode):
    answer = world.backend("typescript", mode).script(agent, STREAM, ("late-status", 500)).answer()
    assert (answer.status, answer.body) == (200, b"text")
    assert world.money(agent) == (100, 0)


@pytest.mark.parametrize(
    ("mode", "work"),
    [
        ("example", [step for n in range(11, 41) for step in (("pause", 50), ("report", n))]),
        ("plain", [("pause", 1500), ("report", 40)]),
    ],
    ids=["it keeps reporting", "its promise is pending"],
)
def test_node_stream_at_work_after_a_hang_up_pays_its_last_report(world, agent, mode, work):
    steps = STREAM, ("report", 10), HANG_UP, *work
    world.backend("typescript", mode).script(agent, *steps).read_to("text").hang_up()
    eventually(lambda: world.money(agent)[1] == 0)
    assert world.money(agent) == (40, 0)


def test_node_shuts_down_only_after_a_handler_whose_agent_has_gone(world, launch, agent):
    backend = launch("typescript", world.sidecar.address)
    steps = STREAM, ("report", 10), HANG_UP, ("pause", 200), ("report", 20)
    exchange = backend.script(agent, *steps).read_to("text")
    backend.process.send_signal(signal.SIGTERM)
    exchange.hang_up()
    assert backend.process.wait(30) == 0
    assert world.money(agent) == (20, 0)


def test_handler_knows_its_caller_and_silence_is_presumed(world, backend):
    answer = backend.script(world.ps.grant(sub="bob"), DESCRIBE).answer()
    hold_id, sub, reserved = answer.body.decode().split()
    assert (uuid.UUID(hold_id).version, sub, reserved) == (7, "bob", "100")
    assert world.sidecar.hold_status(hold_id).state == HOLD_STATE_PRESUMED


def test_concurrent_requests_stop_at_the_cap(world, backend, agent):
    exchanges = [backend.script(agent, ("report", 100)) for _ in range(50)]
    assert sorted(each.answer().status for each in exchanges) == [200] * 10 + [401] * 40
    assert world.money(agent) == (1000, 0)


def test_price_can_take_what_is_left_and_carry_a_reference(world, mounted, agent):
    price = {"max_cost": 5000, "min_cost": 10, "reference": "order-7"}
    answer = mounted.script(agent, DESCRIBE, ("report", 5), target="/api/script", **price).answer()
    hold_id, _, reserved = answer.body.decode().split()
    assert reserved == "1000"
    assert world.sidecar.hold_status(hold_id).reference == "order-7"

"""The examples' own route, as an agent meets it."""

import json
import signal

from tests.harness.issuers import RESOURCE
from tests.harness.tools import eventually


def test_stream_pays_for_what_it_wrote(world, example, agent, language):
    exchange = example.generate(agent, "one two three", max_tokens=10)
    answer = exchange.answer()
    assert answer.body == b"data: one\n\ndata: two\n\ndata: three\n\n"
    assert (answer.budget["reserved"], answer.budget["remaining"]) == (100, 900)
    assert "cost" not in answer.budget
    assert exchange.budget_trailer == (None if language == "python" else {"cost": 30})
    assert world.money(agent) == (30, 0)


def test_refusal_is_relayed_and_a_smaller_request_fits(world, example, agent):
    refusal = example.generate(agent, max_tokens=101).answer()
    assert refusal.status == 401
    assert refusal.requirement[1]["reason"] == "insufficient-budget"
    assert (refusal.budget["required"], refusal.budget["remaining"]) == (1010, 1000)
    assert example.generate(agent, max_tokens=2).answer().body.count(b"data:") == 2
    assert world.money(agent) == (20, 0)


def test_scope_is_enforced(world, example):
    answer = example.generate(world.ps.grant(scope="admin")).answer()
    assert answer.status in (401, 403)
    assert b"data:" not in answer.body


def test_hang_up_stops_the_stream_and_pays_for_its_part(world, example):
    agent = world.ps.grant(100_000)
    example.generate(agent, "word " * 5000, max_tokens=5000).read_to("data: word").hang_up()
    eventually(lambda: world.money(agent)[1] == 0)
    assert 10 <= world.money(agent)[0] < 10_000


def test_public_endpoints_are_served(world, example):
    metadata = example.send("GET", "/.well-known/aauth-resource.json").answer()
    assert metadata.json["issuer"] == RESOURCE

    agent = world.ps.grant(sub=f"reader-{example.port}")
    example.generate(agent).answer()
    caller = world.ps.calling(RESOURCE)
    usage = example.send_signed(*caller.post_json("/aauth/usage", {"sub": agent.claims["sub"]}))
    assert usage.answer().json["usage"]["all_time"] == 30
    assert "signature" in usage.headers

    revocation = {"jti": agent.claims["jti"], "exp": agent.claims["exp"]}
    revoked = example.send_signed(*caller.post_json("/aauth/revoke", revocation)).answer()
    assert revoked.status == 200
    assert example.generate(agent).answer().status == 401


def test_oversized_public_request_is_refused(example):
    body = json.dumps({"sub": "x" * 70_000}).encode()
    assert example.send("POST", "/aauth/usage", body=body).answer().status == 413


def test_default_address_and_clean_shutdown(make_sidecar, ps, launch, language, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    sidecar = make_sidecar(listen={"grpc": f"unix:{folder}/run/budgetd.sock"})
    example, agent = launch(language, address="", folder=folder), ps.grant()
    exchange = example.generate(agent, "word " * 10).read_to("data: word")
    example.process.terminate()
    assert exchange.answer().body.count(b"data:") == 10
    assert example.process.wait(30) in (0, -signal.SIGTERM)  # uvicorn raises the signal again
    assert sidecar.balance(agent).spent == 100

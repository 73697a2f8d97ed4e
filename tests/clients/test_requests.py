"""The sidecar sees the request that the agent signed, however odd, and bad ones change nothing."""

import base64
import hashlib
import json

import pytest

from tests.harness.sidecar import fails_with
from tests.harness.tools import eventually

REPORT = ("report", 30)
BODY = json.dumps({"max_tokens": 10, "steps": [REPORT]}).encode()


def assert_nothing_held(world, agent):
    with fails_with("TOKEN_NOT_FOUND"):
        world.money(agent)


@pytest.mark.parametrize("target", ["/a%20b%2Fc", "/%7euser/%41;v=1", "/a?b=%2F+c&d=?"])
def test_path_and_query_stay_raw(backend, agent, target):
    request = agent.request("POST", target, BODY, also=["@query"])
    assert backend.send_signed(request, BODY).answer().budget["cost"] == 30


def test_router_under_a_prefix(mounted, agent):
    assert mounted.script(agent, REPORT, target="/api/a%20b%2Fc").answer().budget["cost"] == 30
    assert mounted.send("GET", "/.well-known/aauth-resource.json").answer().status == 200


def test_skipped_route_needs_no_signature(mounted):
    answer = mounted.send("POST", "/api/free").answer()
    assert (answer.body, "aauth-budget" in answer.headers) == (b"free", False)


@pytest.mark.parametrize("body", [BODY, b"not json", b""])
def test_unsigned_request_is_challenged_before_anything_else(backend, body):
    assert backend.send("POST", "/script", body=body).answer().status == 401


def test_changed_body_is_refused(world, backend, agent):
    request = agent.request("POST", "/script", BODY)
    assert backend.send_signed(request, BODY.replace(b"30", b"10")).answer().status == 401
    assert_nothing_held(world, agent)


@pytest.mark.parametrize("padding", [0, 90_000])
def test_chunked_body_reaches_the_handler(backend, agent, padding):
    body = BODY + b" " * padding
    request = agent.request("POST", "/script", body)
    exchange = backend.send_signed(request, body, [("transfer-encoding", "chunked")])
    assert exchange.answer().budget["cost"] == 30


def test_sha_512_digest(backend, agent):
    digest = f"sha-512=:{base64.b64encode(hashlib.sha512(BODY).digest()).decode()}:"
    headers = {"content-type": "application/json", "content-digest": digest}
    request = agent.request("POST", "/script", headers=headers, also=headers)
    assert request.headers["content-digest"] == digest
    assert backend.send_signed(request, BODY).answer().budget["cost"] == 30


def test_header_that_is_not_utf_8(backend, agent):
    request = agent.request("POST", "/script", BODY)
    exchange = backend.send_signed(request, BODY, [("x-name", b"caf\xe9 \xed\xa0\x80")])
    assert exchange.answer().budget["cost"] == 30


def test_too_many_headers(world, backend, agent):
    extra = [(f"x-{number}", "1") for number in range(300)]
    answer = backend.send_signed(agent.request("POST", "/script", BODY), BODY, extra).answer()
    assert (answer.status, "256" in answer.detail) == (400, True)
    assert_nothing_held(world, agent)


def test_body_limit(world, mounted, agent):
    body = json.dumps({"price": {"max_cost": 100}, "steps": [REPORT]}).encode().ljust(200_001)
    answer = mounted.send_signed(agent.request("POST", "/api/script", body), body).answer()
    assert (answer.status, "200000 bytes" in answer.detail) == (413, True)
    assert_nothing_held(world, agent)
    body = body[:-1]
    answer = mounted.send_signed(agent.request("POST", "/api/script", body), body).answer()
    assert answer.budget["cost"] == 30


@pytest.mark.parametrize("max_cost", [-1, 1.5, 10**15, 2**53 + 1, 10**30, "5", True], ids=repr)
def test_bad_amount_is_400_with_the_balance(mounted, agent, max_cost):
    answer = mounted.post(agent, "/api/script", price={"max_cost": max_cost}, steps=[]).answer()
    assert (answer.status, answer.error) == (400, "invalid_request")
    assert (answer.budget["cost"], answer.budget["remaining"]) == (0, 1000)


def test_only_invalid_request_shows_its_text(mounted, agent):
    assert (
        mounted.post(agent, "/api/script", invalid="No such model.").answer().detail
        == "No such model."
    )
    answer = mounted.send_signed(agent.request("POST", "/api/script", b"{"), b"{").answer()
    assert answer.detail == "The request could not be priced. Check its body."


def test_backends_own_mistake_fails_closed_and_is_logged(mounted, agent):
    answer = mounted.script(agent, target="/api/script", scopes=["misspelt"]).answer()
    assert answer.status == 503
    eventually(lambda: "misspelt" in mounted.log)


def test_express_body_parser_in_front_fails_closed_and_is_logged(world, agent):
    backend = world.backend("typescript", "mounted")
    assert backend.script(agent, target="/parsed-first").answer().status == 503
    eventually(lambda: "put parsers after it" in backend.log)

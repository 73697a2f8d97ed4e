"""Settling against a resource built on regent-httpsig, which reads the real clock."""

import pytest

from budgetd.aauth.keys import b64url
from tests.harness.clocks import SharedClock
from tests.harness.issuers import RESOURCE
from tests.harness.peers import Network
from tests.harness.sidecar import fetch
from tests.harness.tools import eventually
from tests.issuer.parties import state_of

regent = pytest.importorskip("regent_httpsig")


@pytest.fixture
def clock(tmp_path):
    return SharedClock(tmp_path / "clock")


@pytest.fixture
def resource_url(clock, ps):
    from fastapi import APIRouter, FastAPI
    from regent_httpsig import usage
    from regent_httpsig.budget import InMemoryMeter
    from regent_httpsig.fastapi import BudgetMiddleware

    meter, signer = (
        InMemoryMeter(),
        usage.ResponseSigner(seed=b64url(bytes(32)), server_id=RESOURCE),
    )
    config = regent.HttpsigConfig(
        resource_url=RESOURCE,
        trusted_ps={ps.identifier: f"{ps.url}/jwks.json"},
        insecure_hosts=frozenset({"127.0.0.1"}),
    )
    verifier = regent.HttpsigVerifier(config, is_revoked=meter.is_revoked)

    async def caller(request):
        url, body = RESOURCE + request.url.path, await request.body()
        return await verifier.verify_server(request.method, url, request.headers, body)

    read = usage.make_usage_endpoint(
        meter, authenticate_ps=caller, unit="USD", decimals=6, signer=signer
    )
    revoke = usage.make_revocation_endpoint(meter, authenticate_ps=caller)
    metadata = {"issuer": RESOURCE, "jwks_uri": f"{RESOURCE}/jwks"}
    metadata |= {f"{name}_endpoint": f"{RESOURCE}/{name}" for name in ("usage", "revocation")}

    app = FastAPI()
    app.add_middleware(
        BudgetMiddleware,
        verifier=verifier,
        meter=meter,
        price_fn=lambda request: 300 if request.url.path == "/work" else None,
    )
    app.get("/.well-known/aauth-resource.json")(lambda: metadata)
    app.get("/jwks")(signer.jwks)
    app.post("/work")(lambda: "done")
    app.add_route("/usage", read, ["POST"])
    app.add_route("/revocation", revoke, ["POST"])
    router = APIRouter()
    router.add_route("/{path:path}", app, ["GET", "POST"])

    network = Network(clock)
    network.serve(RESOURCE, router)
    yield network.urls[RESOURCE]
    network.close()


def test_spend_is_settled_and_tokens_are_revoked(resource_url, make_office):
    def work(agent):
        request = agent.request()
        headers = {"host": request.authority, **request.headers}
        return fetch(resource_url, request.method, request.path, headers).status

    office = make_office(resource_url)
    office.set_ceiling(1000)
    agent = office.grant(400)
    assert [work(agent), work(agent)] == [200, 401]
    office.grant(600, life=3)  # Its agent vanishes.
    eventually(lambda: office.figures() == (300, 400, 300))
    fresh = office.grant(300)
    assert state_of(office.revoke(fresh)) == "revoked"
    assert work(fresh) == 401
    assert (
        office.sidecar.run("ceiling", "readings").stdout == ""
    )  # Its signature covers too little.

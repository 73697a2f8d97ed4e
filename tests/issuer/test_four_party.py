"""A resource with an access server of its own, and accounts that pay."""

import asyncio
import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from budgetd.aauth.identifiers import ACCESS_DWK
from budgetd.aauth.keys import SigningKey
from budgetd.v1 import meter_pb2
from tests.harness.issuers import RESOURCE, usd
from tests.harness.messages import claims_of, new_id
from tests.harness.peers import PROVIDER, MissionAgent, Network, protocol
from tests.issuer.parties import budget, state_of, write_pem

AS, PS, OTHER_PS = "https://as.test", "https://ps.test", "https://other-ps.test"


@pytest.fixture
def access_server(make_issuer, tmp_path):
    secret = ec.generate_private_key(ec.SECP256R1())
    write_pem(tmp_path / "as.pem", secret)
    return make_issuer(AS, ACCESS_DWK, SigningKey(secret, "k1"))


def test_an_access_server_keeps_each_person_servers_people_apart(
    make_sidecar, make_office, access_server, ps, clock
):
    meter = make_sidecar(trust=[ps, access_server])
    office = make_office(meter.http_url, access_server, "as.pem")
    first, second = office.about(ps=PS), office.about(ps=OTHER_PS)
    first.set_ceiling(1000), second.set_ceiling(10)
    agents = first.grant(1000), second.grant(1000)
    meter.spend(agents[0], 100), meter.spend(agents[1], 7)

    assert len(office.call("Revoke", sub="alice", ps=PS).allocations) == 1
    assert meter.refusal(agents[0]).error == "revoked_jwt"
    clock.advance(63)
    assert first.settled_figures() == (100, 0, 900)
    assert second.settled_figures() == (7, 3, 0)
    meter.spend(agents[1], 3)
    assert meter.usage(ps, sub="alice").json["usage"]["all_time"] == 100


def test_only_a_bound_account_pays(make_sidecar, access_server, ps):
    meter = make_sidecar(trust=[ps, access_server])

    def authorize():
        asked = {"scope": "inference", "account": "team"}
        return meter.http(*ps.person().post_json("/aauth/authorize", asked))

    agent = access_server.grant(ps=PS, account="team")
    assert authorize().error == meter.refusal(agent).error == "invalid_account"
    binding = {"ps": PS, "sub": "alice", "account": "team"}
    meter.meter.BindAccount(meter_pb2.BindAccountRequest(**binding))
    offer = claims_of(authorize().json["resource_token"])
    assert (offer["aud"], offer["ps"], offer["account"]) == (AS, PS, "team")
    assert meter.refusal(access_server.grant(ps=OTHER_PS, account="team")).status == 403

    running = meter.hold(agent, 900)
    assert meter.refusal(agent, 200).offer["account"] == "team"
    meter.meter.UnbindAccount(meter_pb2.UnbindAccountRequest(**binding))
    assert meter.refusal(agent).error == "invalid_account"
    meter.commit(running, 40)
    rows = map(json.loads, meter.run("export", "--json").stdout.splitlines())
    assert [(row["account"], row["amount"]) for row in rows if row["amount"]] == [("team", 40)]


@pytest.fixture
def network(clock):
    network = Network(clock)
    yield network
    network.close()


def test_with_introspection_aauths_two_servers(network, make_sidecar, make_office, tmp_path, clock):
    """Each server has an issuer sidecar. The person's ceiling is 800, and the resource's 600."""
    from introspection_aauth.access_server import AccessServer, Verdict
    from introspection_aauth.fastapi import access_server_router

    async def policy(request):
        # On a thread: the first reading makes the meter fetch this server's keys.
        person = at_as.about(ps=request.ps, sub=request.sub)
        answer = await asyncio.to_thread(
            person.allocate, request.budget.amount, allocation_id="at-as"
        )
        return Verdict.allow(budget=protocol.Budget(**usd(answer.granted.budget.amount)))

    person_server = network.person_server(usd(10_000))
    access_server = AccessServer(
        AS,
        protocol.SigningKey.generate(),
        policy,
        resources=[RESOURCE],
        person_servers=[PS],
        agent_providers=[PROVIDER],
        http=network.client(),
        clock=clock.seconds,
    )
    network.serve(AS, access_server_router(access_server))
    meter = make_sidecar(trust=[network.trust(person_server), network.trust(access_server)])
    network.urls[RESOURCE] = meter.http_url
    agent = MissionAgent(network)

    def beside(server, **person):
        key = server.identity.key
        section = {"id": server.issuer, "kid": key.kid}
        key_file = write_pem(tmp_path / f"{key.kid}.pem", key._private)
        office = make_office(meter.http_url, key_file=key_file, issuer=section)
        return office.about(sub=agent.person.claims["sub"], **person)

    at_ps, at_as = beside(person_server), beside(access_server, ps=PS)
    at_ps.set_ceiling(800), at_as.set_ceiling(600)
    challenge = meter.refusal(agent.person, 400, scopes=["inference"])
    assert (challenge.offer["aud"], challenge.offer["ps"]) == (AS, PS)
    relay = {"allocation_id": new_id()}
    assert at_ps.allocate(1000, **relay, relayed=True).granted.budget == budget(800)
    holder = agent.exchange(challenge.requirement[1]["resource-token"], agent.person)
    token = {name: holder.claims[name] for name in ("iss", "jti", "exp", "budget")}
    assert (token["iss"], token["budget"]) == (AS, usd(600))
    at_as.call("Bind", allocation_id="at-as", **token)
    at_ps.call("Bind", **relay, **token)

    meter.spend(holder, 250, scopes=["inference"])
    assert at_ps.settled_figures() == (250, 350, 200)
    assert at_as.settled_figures() == (250, 350, 0)
    assert state_of(at_as.call("Revoke", allocation_id="at-as").allocations[0]) == "revoked"
    assert meter.refusal(holder).error == "revoked_jwt"
    at_ps.call("Revoke", **relay, downstream="REVOCATION_OUTCOME_RECORDED")
    clock.advance(63)
    assert at_ps.settled_figures() == (250, 0, 550)
    assert at_as.settled_figures() == (250, 0, 350)

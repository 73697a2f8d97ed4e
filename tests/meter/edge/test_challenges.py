"""Refusals of a verified agent, and the resource tokens in them."""

import pytest

from budgetd.aauth.jwt import split_jwt
from budgetd.aauth.keys import parse_jwk
from budgetd.v1 import meter_pb2 as pb
from tests.harness.issuers import RESOURCE, usd
from tests.harness.messages import Answer, members, new_id, to_proto
from tests.harness.resigning import edited
from tests.harness.sidecar import METER

USD = {"unit": "USD", "decimals": 6}


def test_a_person_token_gets_a_resource_token_that_our_keys_verify(sidecar, ps):
    person = ps.person(tenant="acme", mission_s256="m1")
    answer = sidecar.refusal(person, scopes=["inference"])
    assert (answer.status, answer.requirement[0]) == (401, "auth-token")
    assert answer.headers.keys().isdisjoint(["signature-error", "aauth-budget"])
    claims = answer.offer
    assert claims.pop("exp") - claims.pop("iat") == 300
    assert claims.pop("jti") != sidecar.refusal(person).offer["jti"]
    assert claims == {
        "iss": RESOURCE,
        "dwk": "aauth-resource.json",
        "aud": ps.identifier,
        "ps": ps.identifier,
        "sub": "alice",
        "presented_jti": person.claims["jti"],
        "agent_jkt": person.jkt,
        "scope": "inference",
        "tenant": "acme",
        "mission_s256": "m1",
        "budget": usd(1000),
    }
    jwt = split_jwt(answer.requirement[1]["resource-token"])
    [jwk] = sidecar.http(person.request("GET", "/aauth/jwks.json")).json["keys"]
    assert (jwt.header.typ, jwt.header.kid) == ("aa-resource+jwt", jwk["kid"])
    assert jwt.signed_by(parse_jwk(jwk, "Our key"))


def test_too_little_left_then_nothing_left(sidecar, ps):
    agent = ps.grant(1000)
    sidecar.spend(agent, 700)
    short = sidecar.refusal(agent, 800)
    assert (short.status, short.requirement[1]["reason"]) == (401, "insufficient-budget")
    assert short.budget == {"remaining": 300, "required": 800, **USD}
    assert short.offer["budget_consumed"] == {"jti": agent.claims["jti"], "consumed": 700}
    assert short.offer["budget"]["amount"] > 800
    assert "$0.0008" in short.detail
    assert "signature-error" not in short.headers

    sidecar.spend(agent, 300)
    spent = sidecar.refusal(agent)
    token = spent.requirement[1]["resource-token"]
    assert spent.headers["aauth-requirement"] == (
        f'requirement=auth-token;resource-token="{token}";reason=budget-exhausted'
    )
    assert spent.budget == {"remaining": 0, **USD}
    assert spent.offer["budget_consumed"]["consumed"] == 1000
    assert sidecar.spend(agent, 0).cost == 0


def test_offers_stop_at_the_maximum_and_so_do_challenges(sidecar, ps):
    most = METER["max"]
    for agent in (ps.grant(), ps.person()):
        assert sidecar.refusal(agent, most).offer["budget"] == usd(most)
        final = sidecar.refusal(agent, most + 1)
        assert (final.status, final.error) == (403, "cost_above_max")
        assert final.headers.keys().isdisjoint(["aauth-requirement", "signature-error"])


def test_a_missing_scope_is_stepped_up_and_the_rest_kept(sidecar, ps):
    answer = sidecar.refusal(ps.grant(scope="inference retired"), scopes=["admin"])
    assert (answer.error, answer.offer["scope"]) == ("insufficient_scope", "inference admin")
    assert answer.budget == {"remaining": 1000, **USD}
    assert "reason" not in answer.requirement[1]
    for scope in (None, "Inference", "inference2"):
        answer = sidecar.refusal(ps.grant(scope=scope), scopes=["inference"])
        assert answer.error == "insufficient_scope"


@pytest.mark.parametrize(("unit", "decimals"), [("JPY", 0), ("USD", 2), ("usd", 6)])
def test_another_denomination_is_challenged_afresh(sidecar, ps, unit, decimals):
    answer = sidecar.refusal(ps.grant(budget={"amount": 9999, "unit": unit, "decimals": decimals}))
    assert (answer.status, answer.error) == (401, "wrong_denomination")
    assert f"'{unit}' with {decimals} decimals" in answer.detail
    assert answer.offer["budget"] == usd(1000)
    assert "budget_consumed" not in answer.offer


def test_other_unusable_requests_each_name_their_cause(sidecar, ps):
    assert "budget.amount" in sidecar.refusal(ps.grant(10**15)).detail
    unsigned = edited(ps.grant().request(), dict.fromkeys(["signature", "signature-input"]))
    assert "not signed" in sidecar.refusal(None, request=unsigned).detail
    no_budget = sidecar.refusal(ps.grant(budget=None))
    assert (no_budget.status, no_budget.error) == (403, "budget_required")
    assert sidecar.refusal(ps.grant(0)).error == "budget_exhausted"


def test_a_second_token_under_one_jti_adds_nothing(sidecar, ps):
    jti = new_id()
    sidecar.spend(ps.grant(100, jti=jti), 60)
    assert sidecar.refusal(ps.grant(9999, jti=jti), 41).budget["remaining"] == 40
    assert sidecar.refusal(ps.grant(100, sub="bob", jti=jti)).error == "invalid_jwt"


def test_verify_names_the_caller_and_holds_nothing(sidecar, ps):
    agent = ps.grant(tenant="acme")
    answer = sidecar.meter.Verify(pb.VerifyRequest(request=to_proto(agent.request())))
    caller = answer.caller
    assert (caller.ps, caller.sub, caller.tenant) == (ps.identifier, "alice", "acme")
    assert (caller.agent_jkt, caller.scopes) == (agent.jkt, ["inference"])
    assert members(answer.budget_header) == {"cost": 0, "remaining": 1000, **USD}
    assert sidecar.balance(agent).held == 0
    call = pb.VerifyRequest(request=to_proto(agent.request()), scopes=["admin"])
    assert Answer.of(sidecar.meter.Verify(call).refusal).error == "insufficient_scope"


def test_an_account_pays_only_while_it_is_bound_to_the_person(sidecar, ps):
    binding = {"ps": ps.identifier, "sub": "alice", "account": "team"}
    agent, asked = ps.grant(account="team"), {"scope": "inference", "account": "team"}

    def authorize(sub):
        return sidecar.http(*ps.person(sub).post_json("/aauth/authorize", asked))

    refused = sidecar.refusal(agent)
    assert (refused.status, refused.error) == (403, "invalid_account")
    assert (authorize("alice").status, authorize("alice").error) == (400, "invalid_account")

    sidecar.meter.BindAccount(pb.BindAccountRequest(**binding))
    hold = new_id()
    assert sidecar.reserve(agent, 600, hold).hold.caller.account == "team"
    assert sidecar.refusal(agent, 600).offer["account"] == "team"
    assert b'"account":"team"' in split_jwt(authorize("alice").json["resource_token"]).payload
    assert authorize("bob").error == "invalid_account"
    assert sidecar.refusal(ps.grant(sub="bob", account="team")).error == "invalid_account"

    sidecar.meter.UnbindAccount(pb.UnbindAccountRequest(**binding))
    assert sidecar.refusal(agent).error == "invalid_account"
    assert sidecar.commit(hold, 5).cost == 5

"""`budgetd keys`: a rotation reaches running sidecars, and breaks no signature."""

import base64
import json

import pytest

from budgetd.aauth.tokens import RESOURCE_TOKEN_LIFETIME_S
from budgetd.meter.endpoints import JWKS_MAX_AGE_S
from budgetd.ops.keys import LEAD_S, OVERLAP_S
from tests.deploy.ledgers import fails, query, succeeds
from tests.harness.sidecar import fetch
from tests.harness.tools import eventually


@pytest.fixture
def sidecar(make_sidecar, ledger_section):
    return make_sidecar(ledger=ledger_section)


def published(sidecar):
    return {key["kid"] for key in fetch(sidecar.http_url, "GET", "/aauth/jwks.json").json["keys"]}


def signers(sidecar, ps):
    """The kids on a resource token and on a usage answer."""
    token = sidecar.refusal(ps.person()).requirement[1]["resource-token"]
    kid = json.loads(base64.urlsafe_b64decode(token.partition(".")[0] + "=="))["kid"]
    return {kid, sidecar.usage(ps, sub="alice").headers["signature-key"].split('kid="')[1][:-1]}


def test_a_new_key_is_published_first_and_the_old_one_last(sidecar, ps, clock):
    [old] = published(sidecar)
    listed = succeeds(sidecar, "keys", "rotate")
    assert [key["state"] for key in listed] == ["signing", "next"]
    assert listed == succeeds(sidecar, "keys", "list")
    new = listed[1]["kid"]
    assert "under way" in fails(sidecar, "keys", "rotate")
    eventually(lambda: published(sidecar) == {old, new})

    clock.advance(JWKS_MAX_AGE_S)
    assert signers(sidecar, ps) == {old}
    clock.advance(LEAD_S - JWKS_MAX_AGE_S)
    assert signers(sidecar, ps) == {new}
    clock.advance(RESOURCE_TOKEN_LIFETIME_S)
    assert published(sidecar) == {old, new}
    clock.advance(OVERLAP_S - RESOURCE_TOKEN_LIFETIME_S)
    assert published(sidecar) == {new}


def test_a_leaked_key_goes_at_once(sidecar, ps):
    agent = ps.grant(1000)
    succeeds(sidecar, "keys", "rotate")
    printed = sidecar.run("keys", "rotate", "--now").stdout
    [(kid, seed)] = query(sidecar, "SELECT kid, seed FROM signing_keys")
    assert kid in printed and seed not in printed
    eventually(lambda: published(sidecar) == {kid})
    assert signers(sidecar, ps) == {kid}
    assert sidecar.spend(agent, 1).remaining == 999

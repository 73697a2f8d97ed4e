"""Request signatures: what is served, and the code and cause of each refusal."""

import base64
import hashlib

import pytest

from budgetd.aauth.keys import SigningKey
from budgetd.aauth.signature_base import (
    MAX_COMPONENTS,
    MAX_FIELD_PARTS,
    MAX_FIELD_SIZE,
    MAX_QUERY_PARAMETERS,
)
from tests.harness.messages import members
from tests.harness.resigning import USUAL, edited, resigned

WITH_BODY = (*USUAL, "content-type", "content-digest")
BODY = b'{"prompt": "hi"}'


def assert_refused(answer, error, cause):
    assert answer is not None, "it was accepted"
    assert (answer.status, answer.error) == (401, error), answer.detail
    assert cause in answer.detail
    assert str(members(answer.headers["signature-error"])["error"]) == error
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json["type"] == f"urn:ietf:params:sig-error:{error}"
    assert "resource-token" not in answer.headers.get("aauth-requirement", "")


def digest(name, body):
    value = hashlib.new(name.replace("-", ""), body).digest()
    return f"{name}=:{base64.b64encode(value).decode()}:"


@pytest.mark.parametrize("alg", ["Ed25519", "ES256"])
async def test_each_signed_part_changed_alone_is_refused(local, ps, alg):
    agent = ps.grant(key=SigningKey.generate(alg))
    other = ps.grant(key=agent.key).request().headers["signature-key"]
    good = agent.request("POST", "/a%2Fb?x=1", BODY, {"x-note": "a"}, ["@query", "x-note"])
    field, now = good.headers["signature-input"], agent.clock.seconds()
    assert await local.verify(good) is None
    changes = [
        edited(good, method="PUT"),
        edited(good, method="post"),
        edited(good, authority="api.test:8443"),
        edited(good, path="/a/b"),
        edited(good, path="/a%2fb"),
        edited(good, path="/a%2Fb/"),
        edited(good, query="x=2"),
        edited(good, query=""),
        good.with_body(b'{"prompt": "ho"}'),
        good.with_body(b""),
        edited(good.with_body(b"{}"), {"content-digest": digest("sha-256", b"{}")}),
        edited(good, {"content-type": "text/plain"}),
        edited(good, {"x-note": "a, a"}),
        edited(good, {"x-note": None}),
        edited(good, {"signature-key": other}),
        edited(good, {"signature-input": field.replace(str(now), str(now - 1))}),
        edited(good, {"signature-input": field.replace(' "x-note"', "")}),
        edited(good, {"signature-input": field + ';tag="t"'}),
        edited(good, {"signature": agent.request().headers["signature"]}),
    ]
    for request in changes:
        assert_refused(await local.verify(request), "invalid_signature", "")


async def test_a_stolen_token_is_useless_without_its_key(local, ps):
    agent, thief = ps.grant(), ps.grant()
    assert await local.verify(agent.request()) is None
    stolen = resigned(thief, agent.request())
    assert_refused(await local.verify(stolen), "invalid_signature", "another key made it")


@pytest.mark.parametrize("missing", ["signature", "signature-input", "signature-key"])
async def test_an_unsigned_request_is_told_how_to_start(local, ps, missing):
    answer = await local.verify(edited(ps.grant().request(), {missing: None}))
    assert_refused(answer, "invalid_signature", f"it has no {missing.title()}.")
    assert answer.requirement == ("person-token", {})


@pytest.mark.parametrize("left_out", WITH_BODY)
async def test_required_components_are_listed(local, ps, left_out):
    agent = ps.grant()
    covered = [name for name in WITH_BODY if name != left_out]
    answer = await local.verify(resigned(agent, agent.request(body=BODY), covered))
    assert_refused(answer, "invalid_input", f"must also cover {left_out}.")
    required = members(answer.headers["signature-error"])["required_input"]
    assert tuple(name for name, _ in required) == WITH_BODY


async def test_the_operator_chooses_whether_queries_and_bodies_are_signed(make_local, ps):
    local = await make_local(resource={"sign_query": True, "sign_bodies": False})
    agent = ps.grant()
    assert_refused(await local.verify(agent.request()), "invalid_input", "@query")
    assert await local.verify(agent.request(also=["@query"]).with_body(BODY)) is None


async def test_the_window_is_exact(local, ps, clock):
    agent, now = ps.grant(), clock.seconds()

    async def verify(parameters):
        return await local.verify(resigned(agent, parameters=parameters))

    for parameters in (f";created={now - 60}", f";created={now + 60};expires={now + 61}"):
        assert await verify(parameters) is None
    assert_refused(await verify(f";created={now - 61}"), "invalid_signature", "61 seconds old")
    assert_refused(await verify(f";created={now + 61}"), "clock_skew", "61 seconds ahead")
    assert_refused(
        await verify(f";created={now};expires={now - 1}"), "invalid_signature", "expired"
    )
    assert_refused(await verify(""), "invalid_signature", "no created")
    for created in (f'="{now}"', f"={now}.5", f"=@{now}", ""):
        assert_refused(await verify(f";created{created}"), "invalid_signature", "an integer")


async def test_what_the_rfc_allows_is_served(local, ps, clock):
    agent = ps.grant()
    key = f'jwt;jwt="{agent.token}"'
    derived = (*USUAL, "@query", "@scheme", "@request-target", "@target-uri")
    two = resigned(agent, label="b", headers={"signature-key": f'a=hwk;x="y", b={key}'})
    allowed = [
        resigned(agent, covered=USUAL[::-1]),
        resigned(agent, agent.request("GET", "/a?b=c%20d"), derived),
        resigned(agent, parameters=f';keyid="k";alg="rsa";nonce="n";created={clock.seconds()}'),
        resigned(agent, label="a.1", headers={"signature-key": f"a.1={key}"}),
        resigned(agent, headers={"signature-key": f'sig=jwt; jwt="{agent.token}"'}),
        resigned(agent, headers={"signature-key": f'sig={key};cache="c"'}),
        edited(two, {"signature": "a=:AAAA:, " + two.headers["signature"]}),
        edited(agent.request(), authority="API.test:443"),
    ]
    assert [await local.verify(request) for request in allowed] == [None] * len(allowed)


async def test_respelling_a_token_does_not_grow_the_cache(local, ps):
    agent = ps.grant()
    for n in range(20):
        field = f'sig=jwt;jwt="{agent.token}";n={n}'
        assert await local.verify(resigned(agent, headers={"signature-key": field})) is None
    assert len(local.meter.verifier._tokens) == 1


async def test_a_request_signed_for_another_host_is_refused(make_local, ps):
    local = await make_local(resource={"other_hosts": ["localhost:8080"]})
    agent = ps.grant()
    here, there = (
        resigned(agent, edited(agent.request(), authority=host))
        for host in ("localhost:8080", "other.test")
    )
    assert await local.verify(here) is None
    assert_refused(await local.verify(there), "invalid_signature", "not this resource")


async def test_every_digest_that_can_be_checked_must_match(local, ps):
    agent = ps.grant()

    async def verify(*digests):
        headers = {"content-digest": ", ".join(digests)}
        request = resigned(agent, agent.request(body=BODY), WITH_BODY, headers=headers)
        return await local.verify(request.with_body(BODY))

    assert await verify(digest("sha-512", BODY)) is None
    assert await verify(digest("md5", b""), digest("sha-256", BODY)) is None
    answer = await verify(digest("sha-256", BODY), digest("sha-512", b""))
    assert_refused(answer, "invalid_signature", "does not match its sha-512")
    assert_refused(await verify(digest("md5", BODY)), "invalid_signature", "Send sha-256")


@pytest.mark.parametrize(
    ("header", "value", "error", "cause"),
    [
        ("signature-key", 'sig=hwk;kty="OKP"', "unsupported_scheme", "here it must be jwt"),
        ("signature-key", 'sig=jwks_uri;id="https://ps.test"', "unsupported_scheme", "jwks_uri"),
        ("signature-key", "sig=jwt", "invalid_key", "no string for jwt"),
        ("signature-key", 'sig="jwt"', "invalid_signature", "names no scheme"),
        ("signature-key", 'other=jwt;jwt="x"', "invalid_signature", "no component list"),
        ("signature-key", 'sig=jwt;jwt="a.b"', "invalid_jwt", "three parts"),
        ("signature", "sig=:a-b_:", "invalid_signature", "not base64url"),
        ("signature", 'sig="abcd"', "invalid_signature", "no byte sequence"),
        ("signature", "sig=:AAAA:", "invalid_signature", "3 bytes long"),
        ("signature-input", "sig=(", "invalid_signature", "not a structured dictionary"),
        ("signature-input", "sig=(date)", "invalid_signature", "quoted strings"),
        ("signature-input", 'sig=("date" "date")', "invalid_signature", "twice"),
        ("signature-input", 'sig=("date";bs)', "invalid_signature", "'bs' is not supported"),
    ],
)
async def test_malformed_headers_name_their_fault(local, ps, header, value, error, cause):
    answer = await local.verify(edited(ps.grant().request(), {header: value}))
    assert_refused(answer, error, cause)
    if error == "unsupported_scheme":
        assert answer.headers["accept-signature-scheme"] == "jwt"


async def test_limits_on_signature_headers(local, ps):
    agent = ps.grant()
    key = agent.request().headers["signature-key"]

    def of_size(size):
        return resigned(agent, headers={"signature-key": f"{key};p=".ljust(size, "a")})

    def of_parts(count):
        return resigned(agent, headers={"signature-key": key + ";p" * (count - 1)})

    def of_components(count):
        extra = {f"x-{n}": "v" for n in range(count - len(USUAL))}
        return resigned(agent, covered=[*USUAL, *extra], headers=extra)

    for make, limit in [
        (of_size, MAX_FIELD_SIZE),
        (of_parts, MAX_FIELD_PARTS),
        (of_components, MAX_COMPONENTS),
    ]:
        assert await local.verify(make(limit)) is None
        assert_refused(await local.verify(make(limit + 1)), "invalid_signature", f"than {limit} ")


async def test_a_query_parameter_can_be_signed_alone(local, ps, clock):
    agent = ps.grant()
    request = agent.request()
    field = '("@method" "@authority" "@path" "signature-key" "@query-param";name="q")'
    field += f";created={clock.seconds()}"
    base = (
        '"@method": POST\n"@authority": api.test\n"@path": /work\n'
        f'"signature-key": {request.headers["signature-key"]}\n'
        f'"@query-param";name="q": a%20b\n"@signature-params": {field}'
    )
    signature = base64.b64encode(agent.key.sign(base.encode())).decode()
    request = edited(
        request, {"signature-input": f"sig={field}", "signature": f"sig=:{signature}:"}
    )
    longest = "q=a+b" + "&x=1" * (MAX_QUERY_PARAMETERS - 1)
    assert await local.verify(edited(request, query=longest)) is None
    for query, cause in [
        ("q=a+c", "does not verify"),
        ("q=a+b&q=c", "not there"),
        (longest + "&x=1", "too long"),
        ("q=a+b&".ljust(MAX_FIELD_SIZE + 1, "x"), "too long"),
    ]:
        assert_refused(await local.verify(edited(request, query=query)), "invalid_signature", cause)

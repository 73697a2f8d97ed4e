"""The bound on a prompt: never too low, and tightened by a tokenizer where there is one."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.proxy.agents import CHAT, MODEL, budget, chat, post, problem, settled

PROSE = "extraordinarily " * 300
TOOL = {"type": "function", "function": {"name": "f", "description": PROSE}}


def targets(backend):
    return [each.target for each in backend.seen]


@pytest.mark.parametrize("owner", ["llamacpp", "vllm"])
def test_the_tokenizer_is_asked_only_when_bytes_do_not_fit(make_proxy, backend, grant, owner):
    backend.owner = owner
    proxy = make_proxy()
    assert post(proxy, grant(), chat(max_tokens=1)).status == 200
    backend.seen.clear()
    assert post(proxy, grant(10_000), chat(PROSE, max_tokens=1)).status == 200
    assert targets(backend) == [CHAT]

    for path, body in [
        (CHAT, chat(PROSE, max_tokens=1)),
        (CHAT, chat(tools=[TOOL], max_tokens=1)),
        ("/v1/completions", {"prompt": PROSE, "max_tokens": 1}),
        ("/v1/responses", {"instructions": PROSE, "input": "Hi", "max_output_tokens": 1}),
        ("/v1/embeddings", {"input": [PROSE, "Hi"]}),
    ]:
        backend.seen.clear()
        answer = post(proxy, grant(1200 if "tools" in body else 600), body, path)
        assert (answer.status, targets(backend)[-2:]) == (200, ["/tokenize", path])
        assert budget(answer).cost > 300

    backend.seen.clear()
    refused = post(proxy, grant(300), chat(PROSE, max_tokens=1))
    assert problem(refused) == (401, "insufficient_budget")
    assert 305 < budget(refused).required < 320
    assert backend.served == []

    # With no limit, what the tokenizer saves goes to the output.
    assert post(proxy, grant(1000), chat(PROSE)).status == 200
    assert backend.served[0].json["max_tokens"] > 330


def test_only_refusals_that_the_agent_gets_are_counted(make_proxy, backend, grant):
    backend.owner = "llamacpp"
    proxy = make_proxy(sections={"resource": {"max": 1000}})

    def refusals():
        lines = proxy.admin("/metrics").body.decode().splitlines()
        return [line for line in lines if line.startswith("budgetd_refusals_total{")]

    for text in (PROSE, "word " * 100):  # By bytes, above max and above the grant.
        assert post(proxy, grant(600), chat(text, max_tokens=1)).status == 200
    assert refusals() == []
    assert post(proxy, grant(50), chat("word " * 100, max_tokens=1)).status == 401
    assert refusals() == ['budgetd_refusals_total{reason="insufficient_budget"} 1.0']


def test_only_an_agent_with_a_budget_can_use_the_tokenizer(make_proxy, backend, site, grant):
    backend.owner = "llamacpp"
    proxy = make_proxy(sections={"resource": {"max": 1000}})
    body = chat(PROSE, max_tokens=1)
    for _ in ("before", "after the template is measured"):
        backend.seen.clear()
        for agent in (
            site.ps.person(),
            grant(scope="admin"),
            grant(exp=1),
            grant(aud="https://x.test"),
        ):
            assert post(proxy, agent, body).status == 401
        assert backend.seen == []
        assert post(proxy, grant(1000), body).status == 200  # Though its bytes are above max.


def test_a_long_template_is_measured_before_the_first_hold(make_proxy, backend, grant):
    backend.owner, backend.preamble = "llamacpp", "rule " * 900
    proxy = make_proxy()
    agent = grant(1000)
    assert post(proxy, agent, chat()).status == 200
    assert 904 + 2 * backend.served[0].json["max_tokens"] == settled(proxy, agent) <= 1000
    assert post(proxy, grant(2000), chat(tools=[{"type": "function"}])).status == 200
    assert 1506 + 2 * backend.served[1].json["max_tokens"] <= 2000


def test_a_prompt_above_its_bound_tells_the_operator_what_to_raise(make_proxy, backend, grant):
    backend.preamble = "rule " * 900
    proxy = make_proxy(models={"m": MODEL, "long": MODEL | {"template_tokens": 900}})
    assert post(proxy, grant(2000), chat(model="long", max_tokens=1)).status == 200
    assert "template_tokens" not in proxy.log_file.read_text()
    assert budget(post(proxy, grant(2000), chat(max_tokens=1))).cost == 906
    assert "raise its template_tokens" in proxy.log_file.read_text()


@pytest.mark.parametrize(
    "value",
    [
        {"description": "<>&'" * 100},
        {"description": "é" * 100 + "\U0001f600" * 100},
        {"enum": [0] * 300},
        {"a": [[[[[[[[[[[[1, 2, 3]]]]]]]]]]]]},
        {"enum": [1e15] * 100},
    ],
)
def test_json_is_bounded_however_a_template_writes_it(proxy, grant, value):
    written = json.dumps(value, indent="\t")
    for mark in "<>&'":
        written = written.replace(mark, f"\\u{ord(mark):04x}")

    def required(schema):
        compact = json.dumps(schema, separators=",:", ensure_ascii=False)
        arguments = compact.replace("1000000000000000.0", "1e15")
        call = {"role": "assistant", "tool_calls": [{"function": {"arguments": arguments}}]}
        bodies = chat(tools=[{"function": schema}]), chat(messages=[call])
        return [budget(post(proxy, grant(1), body | {"max_tokens": 1})).required for body in bodies]

    for full, empty in zip(required(value), required({}), strict=True):
        assert full - empty >= len(written) - len("{}")


def test_parallel_requests_never_pass_the_grant(proxy, backend, grant):
    agent = grant(3000)
    with ThreadPoolExecutor(30) as pool:
        answers = list(pool.map(lambda _: post(proxy, agent, chat(max_tokens=200)), range(30)))
    served = [answer for answer in answers if answer.status == 200]
    assert {answer.status for answer in answers} == {200, 401}
    assert len(served) == len(backend.served)
    assert settled(proxy, agent) == 404 * len(served) <= 3000

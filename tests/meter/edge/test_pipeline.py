"""Pipeline: order, acknowledgements and limits."""

import threading

import grpc
import pytest

from budgetd.aauth.bodies import MAX_JKTS
from budgetd.rpc.pipeline import MAX_CALLS
from budgetd.rpc.server import MAX_MESSAGE_BYTES
from budgetd.v1 import errors_pb2
from budgetd.v1 import meter_pb2 as pb
from tests.harness.messages import new_id, to_proto
from tests.harness.pipelines import Stream, commit_call
from tests.harness.sidecar import fails_with, reserve_request


def reserve_call(tag, agent, amount, hold_id=None):
    return pb.Call(tag=tag, reserve=reserve_request(agent, amount, hold_id))


def test_every_call_in_one_batch_runs_in_order(sidecar, ps):
    agent, hold = ps.grant(), new_id()
    keys = pb.ForwardRequest(request=to_proto(agent.request("GET", "/aauth/jwks.json")))
    with Stream(sidecar) as stream:
        stream.send(
            reserve_call(1, agent, 100, hold),
            pb.Call(tag=2, extend=pb.ExtendRequest(hold_id=hold, max_cost=300)),
            commit_call(3, hold, 250),
            pb.Call(tag=4, release=pb.ReleaseRequest(hold_id=hold)),
            pb.Call(tag=5, query=pb.QueryRequest(hold=pb.HoldQuery(hold_id=hold))),
            pb.Call(tag=6, verify=pb.VerifyRequest(request=to_proto(agent.request()))),
            pb.Call(tag=2**64 - 1, forward=keys),
        )
        results = stream.results(7)
    assert results[1].reserve.hold.remaining == 900
    assert results[2].extend.hold.remaining == 700
    assert results[3].commit.remaining == results[4].release.remaining == 750
    assert results[5].query.hold.state == pb.HOLD_STATE_COMMITTED
    assert results[6].verify.caller.sub == "alice"
    assert results[2**64 - 1].forward.response.status == 200


def test_one_calls_error_spares_the_rest(sidecar, ps):
    agent = ps.grant()
    with Stream(sidecar) as stream:
        stream.send(pb.Call(tag=1), commit_call(2, new_id(), 1), reserve_call(3, agent, -1))
        errors = [result.error for result in stream.results(3).values()]
        stream.send(reserve_call(4, agent, 5000), reserve_call(5, agent, 1))
        results = stream.results(2)
    assert [(each.code, errors_pb2.ErrorReason.Name(each.reason)) for each in errors] == [
        (3, "ERROR_REASON_INVALID_ARGUMENT"),
        (5, "ERROR_REASON_HOLD_NOT_FOUND"),
        (3, "ERROR_REASON_INVALID_ARGUMENT"),
    ]
    assert (results[4].reserve.refusal.status, results[5].reserve.hold.reserved) == (401, 1)


def test_each_batch_is_acknowledged_once_and_closing_loses_nothing(sidecar, ps):
    agent, sizes = ps.grant(10**6), [0, 1, MAX_CALLS, 0, 257, *[2] * 20]
    request, tags = agent.request(), iter(range(10**6))
    with Stream(sidecar) as stream:
        for size in sizes:
            calls = (reserve_request(None, 1, request=request) for _ in range(size))
            stream.send(*(pb.Call(tag=next(tags), reserve=call) for call in calls))
        stream.finish()
        responses = list(stream.responses)
    assert sum(response.batch_done for response in responses) == len(sizes)
    assert sorted(r.tag for each in responses for r in each.results) == list(range(sum(sizes)))
    assert sidecar.balance(agent).held == sum(sizes)


def test_a_batch_past_either_limit_ends_the_stream_and_does_nothing(sidecar, ps):
    agent = ps.grant()
    hold = sidecar.hold(agent, 10)
    commit = commit_call(1, hold, 1)
    with Stream(sidecar) as stream, fails_with("INVALID_ARGUMENT"):
        stream.send(*[commit] * (MAX_CALLS + 1))
        stream.results(1)
    with Stream(sidecar) as stream, pytest.raises(grpc.RpcError) as caught:
        stream.send(commit, pb.Call(forward=pb.ForwardRequest(body=bytes(MAX_MESSAGE_BYTES))))
        stream.results(1)
    assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert sidecar.balance(agent).spent == 0


def test_large_answers_fit_a_stock_clients_message_limit(sidecar, ps):
    agents, sub = [ps.grant() for _ in range(MAX_JKTS)], new_id()
    with Stream(sidecar) as stream:
        stream.send(*(reserve_call(n, agent, 0) for n, agent in enumerate(agents)))
        stream.results(len(agents))
        usage = pb.UsageQuery(ps=ps.identifier, sub=sub, jkts=[agent.jkt for agent in agents])
        count = MAX_MESSAGE_BYTES // (usage.ByteSize() + 20)
        stream.send(*(pb.Call(tag=n, query=pb.QueryRequest(usage=usage)) for n in range(count)))
        assert sum(each.ByteSize() for each in stream.results(count).values()) > MAX_MESSAGE_BYTES


def test_a_slow_issuer_holds_up_only_its_own_hold(make_sidecar, ps, make_issuer):
    slow, gate = make_issuer("https://slow.test"), threading.Event()
    sidecar, usual = make_sidecar(trust=[ps, slow]), slow.respond
    slow.respond = lambda path: gate.wait(60) and usual(path)
    hold = new_id()
    with Stream(sidecar) as stream:
        stream.send(reserve_call(1, slow.grant(), 100, hold), reserve_call(2, ps.grant(), 1))
        stream.send(commit_call(3, hold, 40))
        acknowledged, early = 0, []
        while acknowledged < 2 or not early:
            response = next(stream.responses)
            acknowledged += response.batch_done
            early += [result.tag for result in response.results]
        assert early == [2]
        stream.finish()
        gate.set()
        late = stream.results(2)
        assert list(stream.responses) == []
    assert (late[1].reserve.hold.reserved, late[3].commit.remaining) == (100, 960)

"""The gRPC listener: bad arguments, health, and what we rely on grpcio for."""

import os
import signal
import tempfile
import threading

import grpc
import pytest
from google.protobuf.duration_pb2 import Duration
from grpc_health.v1 import health_pb2, health_pb2_grpc

from budgetd.aauth.bodies import MAX_JKTS
from budgetd.rpc.meter_calls import MAX_HEADERS
from budgetd.rpc.server import MAX_MESSAGE_BYTES
from budgetd.v1 import meter_pb2 as pb
from tests.harness.messages import new_id, to_proto
from tests.harness.resigning import edited
from tests.harness.sidecar import fails_with, reserve_request
from tests.harness.tools import eventually


def test_a_bad_reserve_names_its_field_and_changes_nothing(sidecar, ps):
    agent = ps.grant()
    good = agent.request()
    padding = {f"x-{n}": "" for n in range(MAX_HEADERS - len(good.headers))}
    for fields, named in [
        ({"hold_id": "x" * 129}, "hold_id"),
        ({"hold_id": "é"}, "hold_id"),
        ({"max_cost": None}, "max_cost is required"),
        ({"max_cost": -1}, "max_cost"),
        ({"max_cost": 10**15}, "max_cost"),
        ({"min_cost": 2}, "min_cost"),
        ({"min_cost": -1}, "min_cost"),
        ({"lease": Duration()}, "lease"),
        ({"lease": Duration(seconds=-5)}, "lease"),
        ({"lease": Duration(seconds=2**63 - 1)}, "lease"),
        ({"reference": "r" * 257}, "reference"),
        ({"reference": "a\0"}, "reference"),
        ({"request": edited(good, method="")}, "method"),
        ({"request": edited(good, path="/work?a=1")}, "request.query"),
        ({"request": edited(good, body_sha256=b"")}, "body_sha256"),
        ({"request": edited(good, body_sha256=good.body_sha256.hex().encode())}, "raw bytes"),
        ({"request": edited(good, body_sha512=b"1")}, "body_sha512"),
        ({"request": edited(good, padding | {"x": ""})}, "over 256 headers"),
    ]:
        with fails_with("INVALID_ARGUMENT") as caught:
            sidecar.reserve(agent, **{"max_cost": 1, **fields})
        assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert named in caught.value.details()
    with fails_with("UNKNOWN_SCOPE"):
        sidecar.reserve(agent, 1, scopes=["other"])
    with fails_with("TOKEN_NOT_FOUND"):
        sidecar.balance(agent)

    largest = {"hold_id": "x" * 128, "request": edited(good, padding), "reference": "r" * 256}
    hold = sidecar.reserve(agent, 1, lease=Duration(seconds=10**11), **largest).hold
    assert hold.lease.seconds == 6 * 3600


def test_other_bad_calls_change_nothing(sidecar, ps):
    agent = ps.grant()
    hold, meter = sidecar.hold(agent, 10), sidecar.meter
    too_many = pb.UsageQuery(ps="p", jkts=["j"] * (MAX_JKTS + 1))
    for method, call in [
        (meter.Commit, pb.CommitRequest(hold_id=hold)),
        (meter.Commit, pb.CommitRequest(hold_id=hold, cost=-1)),
        (meter.Commit, pb.CommitRequest(hold_id=hold, cost=1, cost_unknown=True)),
        (meter.Commit, pb.CommitRequest(cost=1)),
        (meter.Extend, pb.ExtendRequest(hold_id=hold, max_cost=10**15)),
        (meter.Release, pb.ReleaseRequest()),
        (meter.Verify, pb.VerifyRequest()),
        (meter.Forward, pb.ForwardRequest()),
        (meter.Query, pb.QueryRequest()),
        (meter.Query, pb.QueryRequest(token=pb.TokenQuery(iss="i"))),
        (meter.Query, pb.QueryRequest(usage=pb.UsageQuery(sub="s"))),
        (meter.Query, pb.QueryRequest(usage=too_many)),
        (meter.BindAccount, pb.BindAccountRequest(ps="p", sub="s")),
    ]:
        with fails_with("INVALID_ARGUMENT"):
            method(call)
    balance = sidecar.balance(agent)
    assert (balance.spent, balance.held) == (0, 10)


def test_the_message_limit(sidecar, ps):
    call = pb.ForwardRequest(request=to_proto(ps.grant().request("POST", "/aauth/usage")))
    call.body = bytes(MAX_MESSAGE_BYTES - call.ByteSize() - 5)
    assert call.ByteSize() == MAX_MESSAGE_BYTES
    assert sidecar.meter.Forward(call).response.status == 413
    call.body += b"\0"
    with pytest.raises(grpc.RpcError) as caught:
        sidecar.meter.Forward(call)
    assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_bytes_that_are_no_message_fail_that_call_alone(make_sidecar, ps):
    sidecar = make_sidecar()
    with pytest.raises(grpc.RpcError, match="bad UTF-8"):
        sidecar.channel.unary_unary("/budgetd.v1.MeterService/Release")(b"\x0a\x01\xff")
    with pytest.raises(grpc.RpcError, match="PipelineRequest"):
        list(sidecar.channel.stream_stream("/budgetd.v1.MeterService/Pipeline")(iter([b"\xff"])))
    assert sidecar.spend(ps.grant(), 1).cost == 1


def test_a_burst_of_unary_calls_loses_no_commit(sidecar, ps):
    """By default, gRPC cancels calls at random once 1,000 wait for the server."""
    hold = sidecar.hold(ps.grant(), 10)
    call = pb.CommitRequest(hold_id=hold, cost=3)
    sidecar.process.send_signal(signal.SIGSTOP)
    futures = [sidecar.meter.Commit.future(call) for _ in range(3000)]
    sidecar.process.send_signal(signal.SIGCONT)
    assert {future.details() for future in futures if future.exception()} == set()


def test_a_caller_that_hangs_up_keeps_its_place_in_the_order(make_sidecar, make_issuer):
    slow, gate = make_issuer("https://slow.test"), threading.Event()
    sidecar, usual = make_sidecar(trust=[slow]), slow.respond
    slow.respond = lambda path: gate.wait(60) and usual(path)
    agent, hold = slow.grant(), new_id()
    abandoned = sidecar.meter.Reserve.future(reserve_request(agent, 100, hold))
    eventually(lambda: slow.fetches)
    abandoned.cancel()
    release = sidecar.meter.Release.future(pb.ReleaseRequest(hold_id=hold))
    gate.set()
    assert release.result().remaining == 1000


def test_health_turns_while_draining(make_sidecar, ps):
    sidecar = make_sidecar()
    health, status = health_pb2_grpc.HealthStub(sidecar.channel), health_pb2.HealthCheckResponse
    assert health.Check(health_pb2.HealthCheckRequest()).status == status.SERVING
    watch = health.Watch(health_pb2.HealthCheckRequest(service="budgetd.v1.MeterService"))
    assert next(watch).status == status.SERVING
    hold = sidecar.hold(ps.grant(), 10)
    sidecar.process.terminate()
    assert next(watch).status == status.NOT_SERVING
    assert sidecar.commit(hold, 3).cost == 3
    assert sidecar.process.wait(30) == 0


def test_a_port_is_never_shared_with_another_sidecar(sidecar, make_sidecar):
    with pytest.raises(RuntimeError, match="it may be in use"):
        make_sidecar(listen={"grpc": sidecar.address})


def test_a_socket_is_closed_to_other_users_and_never_taken_over(make_sidecar, ps):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket.
        listen = {"grpc": f"unix:{folder}/run/budgetd.sock"}
        first = make_sidecar(listen=listen)
        assert os.stat(f"{folder}/run/budgetd.sock").st_mode & 0o777 == 0o660
        with pytest.raises(RuntimeError, match="another process is listening"):
            make_sidecar(listen=listen)
        assert first.restart().spend(ps.grant(), 1).cost == 1

"""A caller with no .proto files and no client."""

import json
import subprocess

from google.protobuf.json_format import MessageToDict

from tests.harness.sidecar import reserve_request
from tests.harness.tools import require_tool


def test_grpcurl_drives_a_hold_through_reflection(sidecar, ps):
    def grpcurl(target, value=None):
        data = [] if value is None else ["-d", json.dumps(value)]
        command = [require_tool("grpcurl"), "-plaintext", *data, sidecar.address, target]
        return subprocess.run(command, capture_output=True, text=True)

    def call(method, value):
        return json.loads(grpcurl(f"budgetd.v1.MeterService/{method}", value).stdout)

    assert {"budgetd.v1.MeterService", "grpc.health.v1.Health"} <= set(
        grpcurl("list").stdout.split()
    )
    reserve = MessageToDict(reserve_request(ps.grant(), 400, "h1"))
    assert call("Reserve", reserve)["hold"]["remaining"] == "600"
    assert call("Commit", {"hold_id": "h1", "cost": 150})["remaining"] == "850"
    conflict = grpcurl("budgetd.v1.MeterService/Commit", {"hold_id": "h1", "cost": 151}).stderr
    assert "AlreadyExists" in conflict
    assert '"reason": "HOLD_CONFLICT"' in conflict

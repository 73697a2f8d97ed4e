"""The demo's backend: it sells words, and knows nothing of AAuth. It uses bare gRPC stubs.

python -m budgetd.dev.backend SIDECAR_ADDRESS LISTENING_FD
"""

import hashlib
import socket
import sys
import uuid

import grpc
from aiohttp import web

from budgetd.v1 import http_pb2, meter_pb2
from budgetd.v1.meter_pb2_grpc import MeterServiceStub

PRICE_PER_WORD = 10_000


async def make_app(address: str) -> web.Application:
    options = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 100)]
    meter = MeterServiceStub(grpc.aio.insecure_channel(address, options))

    async def write(request: web.Request) -> web.Response:
        order, hold_id = await request.json(), str(uuid.uuid4())
        answer = await meter.Reserve(
            meter_pb2.ReserveRequest(
                hold_id=hold_id,
                request=await _as_arrived(request),
                max_cost=order["max_words"] * PRICE_PER_WORD,
                scopes=["write"],
            )
        )
        if answer.HasField("refusal"):
            return _relay(answer.refusal)
        words = ["word"] * min(order["words"], order["max_words"])
        cost = len(words) * PRICE_PER_WORD
        paid = await meter.Commit(meter_pb2.CommitRequest(hold_id=hold_id, cost=cost))
        return web.json_response(words, headers={"AAuth-Budget": paid.budget_header})

    async def forward(request: web.Request) -> web.Response:
        call = meter_pb2.ForwardRequest(
            request=await _as_arrived(request), body=await request.read()
        )
        return _relay((await meter.Forward(call, wait_for_ready=True)).response)

    app = web.Application()
    app.add_routes(
        [
            web.post("/write", write),
            web.get("/.well-known/aauth-resource.json", forward),
            web.route("*", "/aauth/{rest:.*}", forward),
        ]
    )
    return app


async def _as_arrived(request: web.Request) -> http_pb2.HttpRequest:
    path, _, query = request.raw_path.partition("?")
    return http_pb2.HttpRequest(
        method=request.method,
        authority=request.host,
        path=path,
        query=query,
        headers=[http_pb2.Header(name=k, value=v) for k, v in request.headers.items()],
        body_sha256=hashlib.sha256(await request.read()).digest(),
    )


def _relay(response: http_pb2.HttpResponse) -> web.Response:
    headers = {header.name: header.value for header in response.headers}
    return web.Response(status=response.status, headers=headers, body=response.body or None)


if __name__ == "__main__":
    web.run_app(make_app(sys.argv[1]), sock=socket.socket(fileno=int(sys.argv[2])), print=None)

"""The public listener: AAuth's endpoints and, for every other path, the proxy if there is one."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from budgetd.aauth.refusal import Refusal
from budgetd.aauth.signature_base import MAX_FIELD_SIZE
from budgetd.meter.endpoints import MAX_BODY_BYTES, Endpoints, is_public_path
from budgetd.web.listener import SHUTDOWN_S
from budgetd.web.messages import read_body, read_head, write_response

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


def public_runner(endpoints: Endpoints, proxy: Handler | None) -> web.ServerRunner:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if proxy is not None and not is_public_path(request.raw_path.partition("?")[0]):
            return await proxy(request)
        try:
            body = await read_body(request, MAX_BODY_BYTES)
        except Refusal as refusal:
            return write_response(refusal.response())
        return write_response(await endpoints.handle(read_head(request), body))

    # A handler is not cancelled when its client hangs up: it may have a hold to settle.
    server = web.Server(
        handle,
        handler_cancellation=False,
        access_log=None,
        auto_decompress=False,
        max_field_size=MAX_FIELD_SIZE,
        keepalive_timeout=75,
    )
    return web.ServerRunner(server, shutdown_timeout=SHUTDOWN_S)

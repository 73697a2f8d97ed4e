"""The operator's listener."""

from collections.abc import Callable

from aiohttp import web

from budgetd.clock import Clock
from budgetd.config.schema import Config
from budgetd.ops.telemetry import Telemetry
from budgetd.web.listener import SHUTDOWN_S


def admin_runner(
    problem: Callable[[], str | None], config: Config, clock: Clock, telemetry: Telemetry
) -> web.AppRunner:
    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        why = problem()
        return web.Response(status=503 if why else 200, text=f"{why or 'ready'}\n")

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    return web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_S)

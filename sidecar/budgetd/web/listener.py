"""Binding an HTTP listener."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

from budgetd.config.values import split_address
from budgetd.errors import SetupError

SHUTDOWN_S = 1.0


@contextlib.asynccontextmanager
async def listening(runner: web.BaseRunner, key: str, address: str) -> AsyncIterator[str]:
    """Yields the address with its real port. `key` names the setting, for an error."""
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *split_address(address), backlog=2048).start()
        except OSError as error:
            raise SetupError(f"{key}: cannot listen on {address}: {error.strerror}") from None
        yield f"{address.rpartition(':')[0]}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()

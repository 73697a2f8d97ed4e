"""`budgetd health`. A container runs it all day, so it imports little."""

import contextlib
import http.client

import click

from budgetd.cli.options import config_option
from budgetd.cli.output import json_option, print_json, say
from budgetd.config.schema import Config
from budgetd.config.values import split_address

TIMEOUT_S = 3

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@click.command()
@config_option
@json_option
def health(config: Config, as_json: bool) -> None:
    """Ask the running sidecar whether it is ready.

    If it is not, this says why and exits with 1.
    """
    host, port = split_address(config.listen.admin)
    connection = http.client.HTTPConnection(_LOOPBACK_FOR.get(host, host), port, timeout=TIMEOUT_S)
    try:
        with contextlib.closing(connection):
            connection.request("GET", "/readyz")
            response = connection.getresponse()
            ready, detail = response.status == 200, response.read(4096).decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        ready, detail = False, f"no sidecar answers at {config.listen.admin}: {error}"
    if as_json:
        print_json({"ready": ready, "detail": detail.strip()})
    else:
        say(detail.strip(), "green" if ready else "red")
    if not ready:
        raise SystemExit(1)

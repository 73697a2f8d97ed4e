"""`budgetd health`. A container runs it all day, so it imports little."""

import click

from budgetd.cli.options import config_option
from budgetd.cli.output import json_option, print_json, say
from budgetd.config.schema import Config
from budgetd.ops.probe import probe


@click.command()
@config_option
@json_option
def health(config: Config, as_json: bool) -> None:
    """Ask the running sidecar whether it is ready.

    If it is not, this says why and exits with 1.
    """
    answer = probe(config)
    if as_json:
        print_json(answer._asdict())
    else:
        say(answer.detail, "green" if answer.ready else "red")
    if not answer.ready:
        raise SystemExit(1)

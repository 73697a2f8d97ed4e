"""`budgetd demo`."""

import asyncio

import click

from budgetd.dev.demo import Demo
from budgetd.dev.stage import staged


@click.command()
def demo() -> None:
    """Watch a budget being enforced, with real processes on loopback.

    It needs no config and no network, leaves nothing behind, and exits 0 only if the figures
    add up.
    """
    asyncio.run(_run())
    click.secho("\nThe figures add up.", fg="green")


async def _run() -> None:
    click.echo("Starting a backend, a person server, and a sidecar beside each.")
    async with staged() as stage:
        await Demo(stage, lambda text: click.secho(f"\n{text}", bold=True), _say).run()


def _say(who: str, what: str) -> None:
    click.echo(f"  {click.style(who.ljust(13), fg='cyan')}  {what}")

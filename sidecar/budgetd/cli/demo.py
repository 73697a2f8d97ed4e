"""`budgetd demo`."""

import asyncio
import signal

import click

from budgetd.dev.demo import Demo
from budgetd.dev.stage import staged


@click.command()
def demo() -> None:
    """Watch a budget being enforced, with real processes.

    They stay on loopback. It needs no config, leaves nothing behind, and exits 0 only if the
    figures add up.
    """
    try:
        asyncio.run(_run())
    except asyncio.CancelledError:
        raise click.Abort from None
    click.secho("\nThe figures add up.", fg="green")


async def _run() -> None:
    if task := asyncio.current_task():
        for number in (signal.SIGTERM, signal.SIGHUP):  # Its processes must end with it.
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    click.echo("Starting a backend, a person server, and a sidecar beside each.")
    async with staged() as stage:
        await Demo(stage, lambda text: click.secho(f"\n{text}", bold=True), _say).run()


def _say(who: str, what: str) -> None:
    click.echo(f"  {click.style(who.ljust(13), fg='cyan')}  {what}")

"""`budgetd init`."""

import json
import tomllib
from importlib import resources
from pathlib import Path
from string import Template

import click

from budgetd.config.load import DEFAULT_FILE, parse_config
from budgetd.errors import SetupError

DEV_ISSUER = "https://ps.test"
DEV_ADDRESS = "127.0.0.1:7410"


@click.command()
@click.option(
    "--config",
    "-c",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    default=DEFAULT_FILE,
    show_default=True,
    help="The file to write.",
)
@click.option("--issuer", default="https://api.test", show_default=True, help="Your API's origin.")
@click.option("--trust", multiple=True, metavar="URL", help="A person server to trust. Repeatable.")
@click.option("--dev", is_flag=True, help="Trust the person server that `budgetd dev` runs.")
def init(file: Path, issuer: str, trust: tuple[str, ...], dev: bool) -> None:
    """Write a commented config."""
    entries = [_trust(server) for server in trust]
    if dev:
        note = "# `budgetd dev` grants to anyone who asks. Remove this before real use.\n"
        entries.append(note + _trust(DEV_ISSUER) + f'connect_to = "http://{DEV_ADDRESS}"\n')
    example = "".join(f"# {line}\n" for line in _trust("https://ps.example.com").splitlines())
    template = Template((resources.files("budgetd.cli") / "budgetd.toml.in").read_text("utf-8"))
    text = template.substitute(issuer=json.dumps(issuer), trust="\n".join(entries) or example)
    try:
        parse_config(tomllib.loads(text), file.parent)
        with file.open("x", encoding="utf-8") as out:
            out.write(text)
    except ValueError as error:
        raise SetupError(str(error)) from None
    except FileExistsError:
        raise SetupError(
            f"{file} is already there; edit it, or name another with --config"
        ) from None
    except OSError as error:
        raise SetupError(f"cannot write {file}: {error.strerror}") from None
    option = "" if file == DEFAULT_FILE else f" --config {file}"
    click.echo(f"Wrote {file}. Start the sidecar with: budgetd serve{option}")
    if not entries:
        click.echo("It trusts nobody yet. Add a [[trust]] entry, or start over with --dev.")


def _trust(server: str) -> str:
    return f'[[trust]]\nissuer = {json.dumps(server)}\nrole = "person-server"\n'

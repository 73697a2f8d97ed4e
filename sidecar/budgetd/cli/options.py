"""Options that many commands share."""

import os
from pathlib import Path

import click

from budgetd.config.load import load_config
from budgetd.config.schema import Config


def _load(context: click.Context, parameter: click.Parameter, file: Path | None) -> Config:
    return load_config(file, os.environ)


config_option = click.option(
    "--config",
    "-c",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="BUDGETD_CONFIG",
    callback=_load,
    metavar="FILE",
    help="The config file.  [default: budgetd.toml]",
)
"""Passes the loaded `Config`."""

"""The `cbl` command. Each subcommand is a file: it parses, calls and prints.

They import the engine inside their functions, so that `cbl --help` is quick.
"""

import sys
import warnings
from importlib import import_module

import typer

COMMANDS = ("reproduce", "verify", "bounds", "check", "run", "figures", "sweep")

app = typer.Typer(
    help="Distributed learning with compressed beliefs (Toghani and Uribe, arXiv 2102.07767).",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command(name)(import_module(f"cbl.cli.{name}").command)


def main() -> None:
    """A mistake in the input exits with 2 and a run that fails with 1, each with one line."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app()
    except (ValueError, OSError, ArithmeticError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, ValueError | FileNotFoundError) else 1)

"""The `cbl` command. Each subcommand is a file: it parses, calls and prints.

They import the engine inside their functions, so that `cbl --help` is quick.
"""

import io
import sys
import warnings
from importlib import import_module

import typer

COMMANDS = ("reproduce", "verify", "bounds", "check", "plan", "run", "figures", "sweep")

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
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe on Windows would have no γ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except MemoryError as error:
        typer.echo(f"error: there is not enough memory. {error}".strip(), err=True)
        sys.exit(1)
    except (ValueError, OSError, ArithmeticError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, ValueError | FileNotFoundError) else 1)

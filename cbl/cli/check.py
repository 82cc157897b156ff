"""cbl check"""

import pkgutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cbl.cli import options
from cbl.cli.bounds import Rho, Rounds
from cbl.cli.output import print_json, print_table

if TYPE_CHECKING:
    from cbl import Operator


def command(
    context: typer.Context,
    network: options.NetworkName = "torus:100",
    hypotheses: options.Hypotheses = 400,
    compress: options.Compress = None,
    operator: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:NAME",
            help="Your own operator, in place of --compress. This imports, and so runs, MODULE.",
        ),
    ] = None,
    gamma: options.Gamma = None,
    rounds: Rounds = 200,
    rho: Rho = 0.05,
    problem: options.ProblemFile = None,
    rescale: options.Rescale = False,
    signals: options.Signals = 20,
    family: options.Family = "close",
    gap: options.Gap = None,
    seed: options.Seed = 0,
    rule: options.RuleName = "compressed",
    period: options.Period = None,
    centre: options.Centre = False,
    normalise: options.Normalise = False,
    radius: options.Radius = None,
    largest: options.Largest = False,
    two_way: options.TwoWay = False,
    format: options.Format = None,
    columns: options.Columns = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Check your own network, problem and operator. Exits with 1 if a check is violated."""
    from cbl import check

    update: Any = options.rule_from(rule, compress, gamma, period, centre, normalise)
    if operator is not None:
        if compress is not None:
            raise ValueError("give --operator or --compress, not both")
        if not hasattr(update, "operator"):
            raise ValueError(f"the rule {rule} takes no operator")
        update = replace(update, operator=_imported(operator))
    graph, task = options.setting_from(context.params)
    checks = check(task, graph, update, rounds=rounds, rho=rho, seed=seed)

    if as_json:
        print_json([each.as_dict() for each in checks])
    else:
        rows = [(each.title, each.status, each.detail) for each in checks]
        print_table(("check", "status", "detail"), rows, f"{graph.label}, {update.label}")
        typer.echo(checks.summary())
    if checks.violated:
        raise typer.Exit(1)


def _imported(name: str) -> "Operator":
    """An operator, or a class of them that takes no arguments, as Python here would import it."""
    from cbl import Operator

    sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(name)
        if isinstance(found, type) and issubclass(found, Operator):
            found = found()
    except (ImportError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise ValueError(f"cannot load the operator {name!r} as MODULE:NAME: {error}") from None
    if not isinstance(found, Operator):
        raise ValueError(f"{name} is not a cbl.Operator, nor a subclass of it")
    return found

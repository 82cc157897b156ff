"""cbl check"""

import pkgutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from cbl.cli.bounds import Rho, Rounds
from cbl.cli.output import AsJson, print_json, print_table
from cbl.cli.setting import SETTING, rule_from, setting_from, taking
from cbl.options import RUN, among
lazy from cbl import Operator, check


@taking(SETTING | among(["stubborn"], RUN))
def command(
    given: dict[str, Any],
    operator: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:NAME",
            help="Your own operator, in place of --compress. This imports, and so runs, MODULE.",
        ),
    ] = None,
    rounds: Rounds = 200,
    rho: Rho = 0.05,
    as_json: AsJson = False,
) -> None:
    """Check your own network, problem and operator. Exits with 1 if a check is violated."""
    rule: Any = rule_from(given)
    if operator is not None:
        if "compress" in given:
            raise ValueError("give --operator or --compress, not both")
        if "operator" not in vars(rule):
            raise ValueError(f"the rule {given['rule']} takes no operator")
        rule = replace(rule, operator=_imported(operator))
    problem, network = setting_from(given)
    report = check(
        problem, network, rule, rounds=rounds, rho=rho, **among(["seed", "stubborn"], given)
    )

    if as_json:
        print_json([each.as_dict() for each in report])
    else:
        rows = [(each.title, each.status, each.detail) for each in report]
        print_table(("check", "status", "detail"), rows, f"{network.label}, {rule.label}")
        typer.echo(report.summary())
    if report.violated:
        raise typer.Exit(1)


def _imported(name: str) -> Operator:
    """An operator, or a class of them that takes no arguments, as Python here would import it."""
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

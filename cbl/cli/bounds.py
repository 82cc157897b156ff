"""cbl bounds"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from cbl.cli.output import PICTURES, AsJson, print_json, print_table, save_picture, shown
from cbl.cli.setting import SETTING, rule_from, setting_from, taking
lazy from cbl import bounds
lazy from cbl.analysis.bounds import Bounds
lazy from cbl.analysis.overview import overview
lazy from cbl.files.atomic import check_target

Rounds = Annotated[int, typer.Option(help="Rounds to measure.")]
Rho = Annotated[float, typer.Option(help="ρ, the probability with which a theorem may fail.")]
_CONSTANTS = {
    "gamma": "γ",
    "gamma_crit": "γ_crit",
    "R": "R",
    "G1": "G₁",
    "G2": "G₂",
    "C2": "C₂",
    "T": "T(ρ)",
}


@taking(SETTING)
def command(
    given: dict[str, Any],
    rounds: Rounds = 200,
    rho: Rho = 0.05,
    until: Annotated[float, typer.Option(help="ε, for the table of rounds.")] = 1e-8,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the bounds over ω and δ: a .png, .pdf or .svg.")
    ] = None,
    plot_rounds: Annotated[
        Path | None, typer.Option(help="Draw Lemmas 1 to 3 and their measurement by round.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how many rounds a setting needs, and each bound beside a run at its own step size."""
    for file in filter(None, (plot, plot_rounds)):
        check_target(file, PICTURES)
    if plot and plot_rounds and plot.resolve() == plot_rounds.resolve():
        raise ValueError(f"--plot and --plot-rounds both name {plot}")
    rule: Any = rule_from(given)
    setting, seed = setting_from(given), given.get("seed", 0)
    found = bounds(*setting, rule, rounds=rounds, rho=rho, seed=seed)
    answers = overview(found, *setting, rule, until, seed)

    if as_json:
        print_json(found.as_dict() | {"until": until, "overview": [a._asdict() for a in answers]})
    elif found.applies:
        typer.echo(found.label)
        if answers:
            print_table(["", "γ", f"rounds to {until:g}", ""], answers)
        _print(found)
    else:
        typer.echo(f"{found.label}: the paper's analysis does not apply: {found.sharper.reason}")
    for path, draw in ((plot, found.plot), (plot_rounds, found.plot_rounds)):
        if path:
            save_picture(draw(), path)


def _print(found: Bounds) -> None:
    data, sides = found.as_dict(), found.sides
    symbols = {"n": "n", "delta": "δ", "beta": "β", "omega": "ω", "alpha": "α", "c1": "C₁"}
    known = [f"{symbols[key]} = {shown(x)}" for key, x in found.setting.items() if key in symbols]
    typer.echo(", ".join(known))

    steps = [f"{name} at γ = {side.gamma:.3g}" for name, side in sides.items() if side.gamma]
    typer.echo(f"Each bound beside its own run: {', and '.join(steps)}.")
    columns = [column for name in sides for column in (name, "measured", "slack")]
    statements = data["statements"]
    lines = [[s["statement"], *_columns(s["printed"]), *_columns(s["sharper"])] for s in statements]
    print_table(["", *columns], lines)
    typer.echo("* vacuous within the rounds run\n")
    for each in statements:
        typer.echo(f"{each['statement']}: {each['quantity']}.")
        if remarks := [f"{name} {each[name]['note']}" for name in sides if each[name]["note"]]:
            typer.echo(f"    ({'; '.join(remarks)})")
    rows = [
        [symbol, *(side.constants.get(key) for side in sides.values())]
        for key, symbol in _CONSTANTS.items()
        if key in found.sharper.constants
    ]
    print_table(["constant", *sides], rows)
    typer.echo("\n".join(found.notes))


def _columns(side: dict[str, Any]) -> list[str]:
    """Short enough for two sides to fit 80 columns."""
    values = (side[key] for key in ("bound", "measured", "slack"))
    texts = ["-" if x is None else re.sub(r"e\+?(-?)0?", r"e\1", f"{x:.3g}") for x in values]
    return [f"{texts[0]}*", *texts[1:]] if side["vacuous"] else texts

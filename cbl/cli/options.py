"""The options that several commands share, and the objects that they describe."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from cbl import Network, Problem, Rule

NetworkName = Annotated[
    str,
    Option(
        "--network",
        help="path:N, ring:N, torus:N, complete:N, er:N:P, er-log:N, er-sqrt:N, or a file.",
    ),
]
Radius = Annotated[
    float | None, Option(help="Link the positions in the file within this distance.")
]
Largest = Annotated[bool, Option("--largest", help="Keep the file's largest connected component.")]
TwoWay = Annotated[bool, Option("--two-way", help="Take a directed file's links as two-way.")]
Format = Annotated[
    str | None,
    Option(
        help="What the network's file holds, if that is unclear: edges, matrix, plane, degrees, "
        "graphml, gexf, gml, pajek, adjlist, sif, mtx or mat."
    ),
]
Columns = Annotated[
    str | None,
    Option(metavar="A,B", help="The ends or the coordinates, by name or by number from 0."),
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the network's table has a header.")
]
Sheet = Annotated[str | None, Option(help="The sheet of the network's workbook.")]
Encoding = Annotated[str | None, Option(help="That of the text files. [default: utf-8]")]
ProblemFile = Annotated[
    Path | None, Option("--problem", help="Likelihoods from a file, in place of random ones.")
]
Rescale = Annotated[bool, Option("--rescale", help="Scale the file's distributions to sum to 1.")]
Hypotheses = Annotated[int, Option(help="m, for a random problem.")]
Signals = Annotated[int, Option(help="Signals an agent, for a random problem.")]
Family = Annotated[str, Option(help="close or planted, for a random problem.")]
Gap = Annotated[float | None, Option(help="C₁, for a close problem. [default: 0.025]")]
Seed = Annotated[int, Option(help="Seeds the random problem, observations and compression.")]
RuleName = Annotated[
    str, Option("--rule", help="compressed (the paper's), batched, or a rival: see docs/rules.md.")
]
Compress = Annotated[
    str | None,
    Option(
        help="top:K, top:P%, rand:K, qsgd:BITS, nqsgd:BITS, dqsgd:BITS, sign, rms or full. "
        "[default: top:5%]"
    ),
]
Gamma = Annotated[
    str | None,
    Option(help="A number in (0, 1], paper, repaired or dagger. [default: min(1, 0.9 γ_crit)]"),
]
Period = Annotated[int | None, Option(help="Send one message for this many rounds.")]
Centre = Annotated[bool, Option("--centre", help="Centre each row of log-likelihoods.")]
Normalise = Annotated[bool, Option("--normalise", help="Normalise beliefs in place every round.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def setting_from(given: Mapping[str, Any]) -> tuple["Network", "Problem"]:
    """The network and the problem, from a command's options."""
    from cbl import Network, Problem
    from cbl.problem.drawn import RandomProblem

    how = {
        name: given[name] for name in ("radius", "largest", "two_way", "format", "header", "sheet")
    }
    if given["columns"] is not None:
        names = [name.strip() for name in given["columns"].split(",")]
        how["columns"] = [
            int(name) if name.removeprefix("-").isdecimal() else name for name in names
        ]
    if Path(given["network"]).expanduser().is_file():
        how["encoding"] = given["encoding"]
    network = Network.parse(given["network"], **how)
    if given["problem"] is None:
        drawn = (given[name] for name in ("hypotheses", "signals", "gap", "seed", "family"))
        return network, RandomProblem(*drawn).drawn(network.agents)
    problem = Problem.read(given["problem"], rescale=given["rescale"], encoding=given["encoding"])
    return network, problem.without(network.dropped)


def rule_from(
    name: str,
    compress: str | None,
    gamma: str | None,
    period: int | None = None,
    centre: bool = False,
    normalise: bool = False,
) -> "Rule":
    from cbl.rules.names import named

    try:
        step = gamma if gamma is None or gamma.isalpha() else float(gamma)
    except ValueError:
        raise ValueError(f"gamma (γ) must be a number in (0, 1] or a name, got {gamma!r}") from None
    return named(
        name, compress=compress, gamma=step, period=period, centre=centre, normalise=normalise
    )

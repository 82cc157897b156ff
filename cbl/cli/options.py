"""The options that several commands share, and the objects that they describe."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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


def network_from(
    name: str, radius: float | None = None, largest: bool = False, two_way: bool = False
) -> "Network":
    from cbl import Network

    return Network.parse(name, radius, largest, two_way)


def problem_from(
    file: Path | None,
    network: "Network",
    family: str,
    hypotheses: int,
    signals: int,
    gap: float | None,
    seed: int,
    rescale: bool = False,
) -> "Problem":
    from cbl import Problem
    from cbl.problem.drawn import RandomProblem

    if file is None:
        return RandomProblem(hypotheses, signals, gap, seed, family).drawn(network.agents)
    return Problem.read(file, rescale=rescale).without(network.dropped)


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

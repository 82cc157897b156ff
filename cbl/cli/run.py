"""`cbl run`: one run, from built-in settings or from files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cbl.cli import options
from cbl.cli.output import print_json, print_table

if TYPE_CHECKING:
    from cbl import Result


def command(
    network: options.NetworkName = "torus:100",
    hypotheses: options.Hypotheses = 400,
    compress: options.Compress = None,
    rounds: Annotated[int | None, Option(help="Stop after this many rounds.")] = None,
    until: Annotated[float | None, Option(help="Stop at this error.")] = None,
    seed: options.Seed = 0,
    rule: options.RuleName = "compressed",
    gamma: options.Gamma = None,
    period: options.Period = None,
    centre: options.Centre = False,
    normalise: options.Normalise = False,
    signals: options.Signals = 20,
    gap: options.Gap = 0.025,
    out: Annotated[Path | None, Option(help="Save the result.")] = None,
    as_json: options.AsJson = False,
    mpi: Annotated[bool, Option("--mpi", help="Split the agents over mpiexec's ranks.")] = False,
) -> None:
    """Run a rule once, and say what the agents believe and what it cost."""
    import numpy as np

    import cbl

    def setup() -> tuple[Any, ...]:
        graph = options.network_from(network)
        problem = options.problem_from(None, graph, hypotheses, signals, gap, seed)
        return (
            problem,
            graph,
            options.rule_from(rule, compress, gamma, period, centre, normalise),
            None,
        )

    if rounds is None and until is None:
        until = 1e-8
    result: Result | None
    if mpi:
        from cbl.deploy.mpi import run

        result = run(setup, rounds=rounds, until=until, seed=seed)
    else:
        result = cbl.run(*setup()[:3], rounds=rounds, until=until, seed=seed)
    if result is None:
        return
    if out is not None:
        np.savez(out, log_beliefs=result.log_beliefs)
    summary = {"rounds": result.rounds, "bits": result.bits, "bits_per_link": result.bits_per_link}
    summary |= {"converged": result.converged, **result.settings}
    if as_json:
        print_json(summary)
    else:
        print_table(["", ""], summary.items())

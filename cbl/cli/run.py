"""`cbl run`: one run, from built-in settings or from files."""

import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from cbl.cli import options
from cbl.cli.output import print_json, print_table, shown

if TYPE_CHECKING:
    from cbl import Result

DEFAULT_UNTIL = 1e-8
PICTURES = (".png", ".pdf", ".svg")
_MOST_LISTED, _DOUBTERS = 20, 5  # of more agents, list only those who doubt the decision most

Rounds = Annotated[int | None, Option(help="Stop after this many rounds.")]
Until = Annotated[
    float | None,
    Option(
        help="Stop when every belief in every wrong hypothesis is below this. "
        f"[default: {DEFAULT_UNTIL:g}, without --rounds or --observations]"
    ),
]
Observations = Annotated[
    Path | None, Option(help="A recorded table: a row for each round, a column for each agent.")
]
Settle = Annotated[int, Option(help="Follow the recording with this many rounds of nothing seen.")]
EmptyRows = Annotated[
    str | None, Option(help="What the recording's rows of bare separators are: rounds or skip.")
]
Gamma = Annotated[
    str | None,
    Option(help="A number in (0, 1], tune, paper, repaired or dagger. [default: 0.9 γ_crit, or 1]"),
]
Out = Annotated[Path | None, Option(help="Save the result, as .npz, .json or .csv.")]
Plot = Annotated[Path | None, Option(help="Draw the run, as .png, .pdf or .svg.")]
Mpi = Annotated[bool, Option("--mpi", help="Split the agents over mpiexec's ranks.")]


def command(
    context: Context,
    network: options.NetworkName = "torus:100",
    radius: options.Radius = None,
    largest: options.Largest = False,
    two_way: options.TwoWay = False,
    hypotheses: options.Hypotheses = 400,
    signals: options.Signals = 20,
    gap: options.Gap = 0.025,
    problem: options.ProblemFile = None,
    rescale: options.Rescale = False,
    rule: options.RuleName = "compressed",
    compress: options.Compress = None,
    gamma: Gamma = None,
    period: options.Period = None,
    centre: options.Centre = False,
    normalise: options.Normalise = False,
    rounds: Rounds = None,
    until: Until = None,
    observations: Observations = None,
    settle: Settle = 0,
    empty_rows: EmptyRows = None,
    seed: options.Seed = 0,
    out: Out = None,
    plot: Plot = None,
    as_json: options.AsJson = False,
    mpi: Mpi = False,
) -> None:
    """Run a rule once, and say what the agents believe and what it cost."""
    import cbl

    if rounds is None and until is None and observations is None:
        until = DEFAULT_UNTIL
    optimal: list[Any] = []

    def setup() -> tuple[Any, Any, Any, Any]:
        """All checking and reading. Under MPI only rank 0 does it, so an error appears once."""
        _check_combination(context)
        _check_outputs(out, plot, inputs=(Path(network), problem, observations))
        _check_length(rounds, until)
        step = None if gamma == "tune" else gamma
        chosen = options.rule_from(rule, compress, step, period, centre, normalise)
        graph = options.network_from(network, radius, largest, two_way)
        task = options.problem_from(problem, graph, hypotheses, signals, gap, seed, rescale)
        recording = None
        if observations is not None:
            recording = cbl.read_observations(
                observations, task, agents=graph.names, empty_rows=empty_rows, settle=settle
            )
        elif not task.has_truth:
            raise ValueError(f"{problem} has no truth to sample from: pass --observations")
        if task.has_truth and observations is None:
            optimal.extend(
                (task.hypothesis_names or range(task.hypotheses))[v] for v in task.optimal
            )
        if gamma == "tune":
            options.rule_from(rule, compress, "1", period, centre, normalise)  # it must take a γ
            step = repr(float(cbl.tune(task, graph, chosen, seed=seed)))
            chosen = options.rule_from(rule, compress, step, period, centre, normalise)
        return task, graph, chosen, recording

    length: dict[str, Any] = {"rounds": rounds, "until": until, "seed": seed}
    if mpi:
        from cbl.deploy.mpi import run

        result = run(setup, **length)
    else:
        task, graph, chosen, recording = setup()
        result = cbl.run(task, graph, chosen, observations=recording, **length)
    if result is None:
        return
    result.settings["command"] = shlex.join(["cbl", *sys.argv[1:]])
    if observations is not None:
        result.settings["recording"] = {"path": str(observations), "settle": settle}
        result.settings["recording"]["empty_rows"] = empty_rows
    _save(result, out, plot)
    (_print_json if as_json else _print_tables)(result, optimal)


def _check_combination(context: Context) -> None:
    """An option that would have no effect is a mistake."""
    sources: dict[str, Any] = {name: context.get_parameter_source(name) for name in context.params}
    given = {name for name, source in sources.items() if source.name != "DEFAULT"}
    if "problem" in given and (extra := given & {"hypotheses", "signals", "gap"}):
        raise ValueError(f"--{min(extra)} is for a random problem, and --problem gives its own")
    needs = {"settle": "observations", "empty_rows": "observations", "rescale": "problem"}
    for name, needed in needs.items():
        if name in given and needed not in given:
            raise ValueError(f"--{name.replace('_', '-')} needs --{needed}")


def _check_length(rounds: int | None, until: float | None) -> None:
    from cbl.checks import fraction, whole

    if rounds is not None:
        whole("rounds", rounds, least=0)
    if until is not None:
        fraction("until", until, include_one=False)


def _check_outputs(out: Path | None, plot: Path | None, inputs: tuple[Path | None, ...]) -> None:
    from cbl.files.atomic import check_target
    from cbl.files.results import SUFFIXES

    for target, suffixes in ((out, SUFFIXES), (plot, PICTURES)):
        if target is not None:
            check_target(target, suffixes)
            if target.exists() and any(p and p.exists() and p.samefile(target) for p in inputs):
                raise ValueError(f"cannot write {target}: it is an input of this run")


def _save(result: "Result", out: Path | None, plot: Path | None) -> None:
    from cbl.files.atomic import replacing

    if out is not None:
        result.save(out)
    if plot is not None:
        picture: Any = result.plot()
        with replacing(plot) as draft:
            draft.write_bytes(picture.to_bytes(plot.suffix[1:].lower()))


def _print_json(result: "Result", optimal: list[Any]) -> None:
    agents = result.agent_names or range(len(result.decisions))
    outcome = {
        name: getattr(result, name)
        for name in ("rounds", "converged", "bits", "bits_per_link", "gamma", "decision")
    }
    print_json(
        outcome
        | {
            "optimal": optimal or None,
            "error": result.curves["error"][-1] if optimal and "error" in result.curves else None,
            "decisions": dict(zip(map(str, agents), result.decisions, strict=True)),
            "settings": result.settings,
        }
    )


def _print_tables(result: "Result", optimal: list[Any]) -> None:
    from cbl.files.names import listed

    settings, beliefs = result.settings, result.beliefs[:, result.leader]
    agreeing = Counter(result.decisions)[result.decision]
    rows = {
        "network": f"{settings['network']}, {shown(settings['agents'])} agents",
        "hypotheses": settings["hypotheses"],
        "rule": settings["label"],
        "step size γ": result.gamma,
        "seed": str(settings["seed"]),
        "rounds": result.rounds,
        f"error below {shown(settings['until'])}": result.converged,
        "bits per link": result.bits_per_link,
        "bits in all": result.bits,
        "optimal, Θ*": listed(optimal) if optimal else None,
        "decision": f"{listed([result.decision])}, first for {shown(agreeing)} of the agents",
        "belief in it": f"{shown(beliefs.min().item())} to {shown(beliefs.max().item())}",
    }
    print_table(["", ""], [row for row in rows.items() if row[1] is not None])
    if result.agent_names is not None:
        held = result.beliefs.max(axis=1)
        few = len(held) <= _MOST_LISTED
        order = range(len(held)) if few else beliefs.argsort(kind="stable")[:_DOUBTERS]
        print_table(
            ["agent", "decision", "belief"],
            [(str(result.agent_names[i]), str(result.decisions[i]), held[i].item()) for i in order],
            "" if few else f"The {_DOUBTERS} least sure",
        )

"""`cbl run`: one run, from built-in settings or from files."""

import shlex
import sys
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, echo

from cbl.cli import options
from cbl.cli.output import print_json, print_table, shown

if TYPE_CHECKING:
    from cbl import Result

PICTURES = (".png", ".pdf", ".svg")
_MOST_LISTED, _DOUBTERS = 20, 5  # of more agents, list only those who doubt the decision most

Rounds = Annotated[int | None, Option(help="Stop after this many rounds.")]
Until = Annotated[
    float | None,
    Option(
        help="Stop when every belief in every wrong hypothesis is below this. "
        "[default: 1e-8, without --rounds or --observations]"
    ),
]
Error = Annotated[
    str | None, Option(help="What --until tests: belief, or Fig. 2's distance. [default: belief]")
]
Stay = Annotated[
    float | None,
    Option(
        help="An error met at round t must hold through STAY × t; the paper has 1. [default: 2]"
    ),
]
MaxRounds = Annotated[
    int | None, Option(help="Wait this long at most for --until, or to settle. [default: 10^8]")
]
Observations = Annotated[
    Path | None, Option(help="A recorded table: a row for each round, a column for each agent.")
]
Settle = Annotated[
    str | None,
    Option(
        metavar="true|false|N",
        help="End with silent rounds, until every agent leads with the hypothesis of the pooled "
        "evidence; or with N of them. [default: true with --observations]",
    ),
]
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
    format: options.Format = None,
    columns: options.Columns = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    hypotheses: options.Hypotheses = 400,
    signals: options.Signals = 20,
    family: options.Family = "close",
    gap: options.Gap = None,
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
    error: Error = None,
    stay: Stay = None,
    max_rounds: MaxRounds = None,
    observations: Observations = None,
    settle: Settle = None,
    empty_rows: EmptyRows = None,
    seed: options.Seed = 0,
    out: Out = None,
    plot: Plot = None,
    as_json: options.AsJson = False,
    mpi: Mpi = False,
) -> None:
    """Run a rule once, and say what the agents believe and what it cost."""
    import cbl
    from cbl.simulate.stop import UNTIL, Stop

    ends = {"rounds": rounds, "until": until, "error": error, "stay": stay}
    ends |= {"max_rounds": max_rounds, "settle": _settling(settle)}
    stop = Stop.with_defaults(observations is not None, **ends)
    optimal: list[Any] = []
    read: list[str] = []

    def setup() -> tuple[Any, Any, Any, Any]:
        """All checking and reading. Under MPI only rank 0 does it, so an error appears once."""
        _check_combination(context)
        _check_outputs(out, plot, inputs=(Path(network), problem, observations))
        step = None if gamma == "tune" else gamma
        chosen = options.rule_from(rule, compress, step, period, centre, normalise)
        graph, task = options.setting_from(context.params)
        read.append(graph.summary)
        recording = None
        if observations is not None:
            recording = cbl.read_observations(
                observations, task, agents=graph.names, empty_rows=empty_rows, encoding=encoding
            )
        elif not task.has_truth:
            raise ValueError(f"{problem} has no truth to sample from: pass --observations")
        if task.has_truth and observations is None:
            optimal.extend(
                (task.hypothesis_names or range(task.hypotheses))[v] for v in task.optimal
            )
        if gamma == "tune":
            options.rule_from(rule, compress, "1", period, centre, normalise)  # it must take a γ
            goal = stop if stop.until else replace(stop, until=UNTIL, rounds=None)
            step = repr(float(cbl.tune(task, graph, chosen, seed=seed, **asdict(goal))))
            chosen = options.rule_from(rule, compress, step, period, centre, normalise)
        return task, graph, chosen, recording

    if mpi:
        from cbl.deploy.mpi import run

        result = run(setup, seed=seed, **asdict(stop))
    else:
        task, graph, chosen, recording = setup()
        result = cbl.run(task, graph, chosen, observations=recording, seed=seed, **asdict(stop))
    if result is None:
        return
    result.settings["command"] = shlex.join(["cbl", *sys.argv[1:]])
    if observations is not None:
        result.settings["recording"] = {"path": str(observations), "empty_rows": empty_rows}
    if any(read):
        result.settings["read"] = read[0]
    _save(result, out, plot)
    (_print_json if as_json else _print_tables)(result, optimal)


def _check_combination(context: Context) -> None:
    """An option that would have no effect is a mistake."""
    sources: dict[str, Any] = {name: context.get_parameter_source(name) for name in context.params}
    given = {name for name, source in sources.items() if source.name != "DEFAULT"}
    if "problem" in given and (extra := given & {"family", "hypotheses", "signals", "gap"}):
        raise ValueError(f"--{min(extra)} is for a random problem, and --problem gives its own")
    needs = {"empty_rows": "observations", "rescale": "problem"}
    for name, needed in needs.items():
        if name in given and needed not in given:
            raise ValueError(f"--{name.replace('_', '-')} needs --{needed}")


def _settling(text: str | None) -> Any:
    if text is not None and text.isdecimal():
        return int(text)
    return {"true": True, "false": False}.get(str(text).lower(), text)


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
    facts = "rounds", "silent_rounds", "converged", "bits", "bits_per_link", "gamma"
    outcome = {name: getattr(result, name) for name in (*facts, "decision", "reason")}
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
    agreeing, decided = Counter(result.decisions)[result.decision], result.reason is None
    lasting = f", through {settings['stay']:g} times those rounds" if settings["stay"] > 1 else ""
    rows = {
        "network": f"{settings['network']}, {shown(settings['agents'])} agents",
        "hypotheses": settings["hypotheses"],
        "rule": settings["label"],
        "step size γ": result.gamma,
        "seed": str(settings["seed"]),
        "rounds": result.rounds,
        "of those, silent": result.silent_rounds if settings["settle"] else None,
        f"error below {shown(settings['until'])}{lasting}": result.converged,
        "bits per link": result.bits_per_link,
        "bits in all": result.bits,
        "optimal, Θ*": listed(optimal) if optimal else None,
    }
    if decided:
        rows["decision"] = f"{listed([result.decision])}, first for {shown(agreeing)} of the agents"
        rows["belief in it"] = f"{shown(beliefs.min().item())} to {shown(beliefs.max().item())}"
    else:
        rows["decision"] = f"none: {result.reason}"
    if "read" in settings:
        echo(settings["read"])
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

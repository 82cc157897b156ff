"""`cbl run`: one run, from built-in settings or from files."""

import shlex
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from cbl.cli.output import PICTURES, AsJson, print_json, print_table, save_picture, shown
from cbl.cli.setting import SETTING, rule_from, setting_from, taking
from cbl.options import RANDOM_PROBLEM, RECORDING, RUN, among
lazy import cbl
lazy from cbl import Result
lazy from cbl.analysis.overview import advice
lazy from cbl.deploy.mpi import run as run_on_ranks
lazy from cbl.files.atomic import check_target
lazy from cbl.files.results import SUFFIXES
lazy from cbl.names import listed
lazy from cbl.simulate.matching import matched
lazy from cbl.simulate.stop import UNTIL, Stop, with_defaults
lazy from cbl.simulate.stubborn import Stubborn

_MOST_LISTED, _LEAST_SURE = 20, 5  # of more agents than the first, list only the second


@taking(SETTING | RUN | RECORDING)
def command(
    given: dict[str, Any],
    out: Annotated[Path | None, Option(help="Save the result, as .npz, .json or .csv.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the run, as .png, .pdf or .svg.")] = None,
    as_json: AsJson = False,
    mpi: Annotated[bool, Option("--mpi", help="Split the agents over mpiexec's ranks.")] = False,
) -> None:
    """Run a rule once, and say what the agents believe and what it cost."""
    keywords = among([*RUN, "seed"], with_defaults(given))
    recording = among(["empty_rows", "encoding"], given)
    optimal: list[Any] = []
    read: list[str] = []

    def setup() -> tuple[Any, Any, Any, Any]:
        """All checking and reading. Under MPI only rank 0 does it, so an error appears once."""
        stop, _ = Stop.split(keywords)
        _check_combination(given)
        inputs = among(["network", "problem", "observations"], given).values()
        _check_outputs(out, plot, [*inputs, *given.get("schedule", [])])
        tuning = given.get("gamma") == "tune"
        rule = rule_from(given | {"gamma": 1.0} if tuning else given)
        problem, network = setting_from(given)
        read.append(network.summary)
        observations = None
        if (file := given.get("observations")) is not None:
            observations = cbl.read_observations(file, problem, agents=network.names, **recording)
        elif not problem.has_truth:
            raise ValueError(f"{given['problem']} has no truth to sample from: pass --observations")
        else:
            optimal.extend(_optimal(problem, network, given.get("stubborn")))
        if tuning:
            goal = asdict(stop if stop.until else replace(stop, until=UNTIL, rounds=None))
            goal |= among(["seed", "stubborn", "threads"], given)
            rule = rule.at_step(cbl.tune(problem, network, rule, **goal))
        return problem, network, rule, observations

    if mpi:
        result = run_on_ranks(setup, **keywords)
    else:
        problem, network, rule, observations = setup()
        result = cbl.run(problem, network, rule, observations=observations, **keywords)
    if result is None:
        return
    result.settings["command"] = shlex.join(["cbl", *sys.argv[1:]])
    if (file := given.get("observations")) is not None:
        result.settings["recording"] = {"path": file, "empty_rows": given.get("empty_rows")}
    if any(read):
        result.settings["read"] = read[0]
    if out is not None:
        result.save(out)
    if plot is not None:
        save_picture(result.plot(), plot)
    (_print_json if as_json else _print_tables)(result, optimal)
    if as_json or mpi or among(["observations", "stubborn"], given) or not result.converged:
        return
    if line := advice(problem, network, rule, Stop.split(keywords)[0]):
        echo(line)


def _optimal(problem: Any, network: Any, stubborn: Any) -> list[Any]:
    """The last Θ* of the agents who are not stubborn, by name."""
    problem, _ = matched(problem, network)
    held = Stubborn.of(stubborn, problem, network)
    gaps = problem.phases[-1].gaps_among(held.honest)
    return [name for name, gap in zip(held.hypotheses, gaps, strict=True) if gap == 0]


def _check_combination(given: dict[str, Any]) -> None:
    """An option that would have no effect is a mistake."""
    if "problem" in given and (extra := among(RANDOM_PROBLEM, given)):
        raise ValueError(f"--{min(extra)} is for a random problem, and --problem gives its own")
    for name, needed in {"empty_rows": "observations", "rescale": "problem"}.items():
        if name in given and needed not in given:
            raise ValueError(f"--{name.replace('_', '-')} needs --{needed}")


def _check_outputs(out: Path | None, plot: Path | None, inputs: list[str]) -> None:
    files = [file for name in inputs if (file := Path(name).expanduser()).exists()]
    for target, suffixes in ((out, SUFFIXES), (plot, PICTURES)):
        if target is not None:
            check_target(target, suffixes)
            if target.exists() and any(map(target.samefile, files)):
                raise ValueError(f"cannot write {target}: it is an input of this run")


def _print_json(result: Result, optimal: list[Any]) -> None:
    agents = result.agent_names or range(len(result.decisions))
    facts = "rounds", "silent_rounds", "converged", "bits", "bits_per_link", "gamma"
    outcome = {name: getattr(result, name) for name in (*facts, "decision", "reason", "recoveries")}
    print_json(
        outcome
        | {
            "optimal": optimal or None,
            "error": result.curves["error"][-1] if optimal and "error" in result.curves else None,
            "decisions": dict(zip(map(str, agents), result.decisions, strict=True)),
            "settings": result.settings,
        }
    )


def _print_tables(result: Result, optimal: list[Any]) -> None:
    settings, beliefs = result.settings, result.beliefs[:, result.leader]
    honest, agents = result.honest, result.agent_names or range(len(beliefs))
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
        "stubborn": listed([agents[i] for i in settings.get("stubborn", ())]) or None,
        **{
            f"recovery after round {at:,}": "none" if rounds is None else f"{rounds:,} rounds"
            for at, rounds in zip(settings.get("changes", ()), result.recoveries, strict=False)
        },
        "optimal, Θ*": listed(optimal) if optimal else None,
    }
    if result.reason is None:
        agreeing = (result.log_beliefs[honest].argmax(axis=1) == result.leader).sum().item()
        least, most = beliefs[honest].min().item(), beliefs[honest].max().item()
        rows["decision"] = f"{listed([result.decision])}, first for {shown(agreeing)} of the agents"
        rows["belief in it"] = f"{shown(least)} to {shown(most)}"
    else:
        rows["decision"] = f"none: {result.reason}"
    if "read" in settings:
        echo(settings["read"])
    print_table(["", ""], [row for row in rows.items() if row[1] is not None])
    if result.agent_names is not None:
        held = result.beliefs.max(axis=1)
        few = len(held) <= _MOST_LISTED
        order = range(len(held)) if few else beliefs.argsort(kind="stable")[:_LEAST_SURE]
        print_table(
            ["agent", "decision", "belief"],
            [(str(agents[i]), str(result.decisions[i]), held[i].item()) for i in order],
            "" if few else f"The {_LEAST_SURE} least sure",
        )

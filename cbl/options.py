"""The options of a setting, declared once for every command and for a sweep's spec.

An option that is not given is not passed on, so its default is that of the function that takes it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from cbl.registry import OPERATOR_FORMS


class Option(NamedTuple):
    kind: Any
    help: str


NETWORK_FILE = {
    "radius": Option(float, "Link the positions in the file within this distance."),
    "largest": Option(bool, "Keep the file's largest connected component."),
    "two_way": Option(bool, "Take a directed file's links as two-way."),
    "directed": Option(bool, "Take the file's links as one-way, from source to target."),
    "format": Option(
        str,
        "What the network's file holds, if that is unclear: edges, matrix, plane, degrees, "
        "graphml, gexf, gml, pajek, adjlist, sif, mtx or mat.",
    ),
    "columns": Option(list[int | str], "A,B: the ends or coordinates, by name or number from 0."),
    "header": Option(bool | None, "Whether the network's table has a header."),
    "sheet": Option(str, "The sheet of the network's workbook."),
    "encoding": Option(str, "That of the text files. [default: utf-8]"),
}
SCHEDULE = {
    "schedule": Option(list[str], "A,B,…: files or labels that take turns, in place of a network."),
    "hold": Option(int, "Rounds for each graph of the schedule. [default: 1]"),
}
# Each goes to `Network.lossy`.
LOSS = {
    "loss": Option(float, "The share of rounds in which a link is down."),
    "burst": Option(float, "The mean rounds of an outage. [default: 1, for independent losses]"),
    "symmetric": Option(bool, "The two directions of an edge fail together."),
}
PROBLEM_FILE = {
    "problem": Option(str, "Likelihoods from a file, in place of random ones."),
    "rescale": Option(bool, "Scale the file's distributions to sum to 1."),
}
RANDOM_PROBLEM = {
    "family": Option(str, "close or planted, for a random problem. [default: close]"),
    "hypotheses": Option(int, "m, for a random problem. [default: 400]"),
    "signals": Option(int, "Signals an agent, for a random problem. [default: 20]"),
    "gap": Option(float, "C₁, for a close problem. [default: 0.025]"),
}
CHANGES = {"then": Option(list[str], "HYPOTHESIS@ROUND,...: after that round it is the truth.")}
# Each goes to the rule's field of that name, and `compress` to its `operator`.
RULE = {
    "compress": Option(str, f"{OPERATOR_FORMS}. [default: top:5%]"),
    "gamma": Option(
        float | str,
        "A number in (0, 1], paper, repaired or dagger; in cbl run, also tune. "
        "[default: min(1, 0.9 γ_crit), or less where links fail]",
    ),
    "refresh": Option(
        int, "Entries that a robust message repairs. [default: ⌈ωm/2⌉, or 0 on reliable links]"
    ),
    "period": Option(int, "Send one message for this many rounds."),
    "centre": Option(bool, "Centre each row of log-likelihoods."),
    "forget": Option(float, "Discount old evidence by this share in each round."),
    "clip": Option(float, "The most that a neighbour can pull an entry, for the rule clipped."),
    "weight": Option(float, "Δ, what naming a hypothesis adds to it, for the rule sampling."),
    "normalise": Option(bool, "Normalise beliefs in place every round."),
}
RECORDING = {
    "observations": Option(str, "A recorded table: a row for each round, a column for each agent."),
    "empty_rows": Option(str, "What the recording's rows of bare separators are: rounds or skip."),
}
# Each goes to `cbl.run`.
RUN = {
    "rounds": Option(int, "Stop after this many rounds."),
    "until": Option(
        float,
        "Stop when every belief in every wrong hypothesis is below this. "
        "[default: 1e-8, without --rounds or --observations]",
    ),
    "error": Option(str, "What --until tests: belief, or Fig. 2's distance. [default: belief]"),
    "stay": Option(
        float, "An error met at round t must hold through STAY × t; the paper has 1. [default: 2]"
    ),
    "max_rounds": Option(int, "Wait this long at most for --until, or to settle. [default: 10^8]"),
    "settle": Option(
        bool | int,
        "true, false or N. End with silent rounds, until every agent leads with the hypothesis of "
        "the pooled evidence; or with N of them. [default: true with --observations]",
    ),
    "stubborn": Option(list[str], "AGENT=HYPOTHESIS,...: each keeps a belief of 0.99 in that one."),
    "threads": Option(int, "The most for one run. [default: the cores; in a sweep, 1]"),
    "record_every": Option(int, "Rounds between the history's first points. [default: 32]"),
}


def check_links(given: dict[str, Any]) -> None:
    """An option that would have no effect is a mistake."""
    if "network" in given and "schedule" in given:
        raise ValueError("network and schedule exclude each other")
    for name, needed in {"hold": "schedule", "burst": "loss", "symmetric": "loss"}.items():
        if name in given and needed not in given:
            raise ValueError(f"{name} needs {needed}")


def default_rule(given: dict[str, Any]) -> str:
    return "robust" if given.keys() & {"loss", "schedule"} else "compressed"


def among(names: Iterable[str], given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}

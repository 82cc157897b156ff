"""The options of `cbl.options` on a command, and the objects that they describe."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from cbl.options import (
    CHANGES,
    LOSS,
    NETWORK_FILE,
    PROBLEM_FILE,
    RANDOM_PROBLEM,
    RULE,
    SCHEDULE,
    Option,
    among,
    check_links,
    default_rule,
)
from cbl.registry import NETWORK_FORMS, RULES
lazy from cbl import Network, Problem, Rule
lazy from cbl.problem.changing import with_changes
lazy from cbl.problem.drawn import RandomProblem
lazy from cbl.rules.names import named

SETTING = {
    "network": Option(str, f"{NETWORK_FORMS}, or a file. [default: torus:100]"),
    **NETWORK_FILE,
    **SCHEDULE,
    **LOSS,
    **RANDOM_PROBLEM,
    **PROBLEM_FILE,
    **CHANGES,
    "rule": Option(
        str,
        f"{', '.join(RULES)}: see docs/rules.md. "
        "[default: compressed, or robust with --loss or --schedule]",
    ),
    **RULE,
    "seed": Option(
        int, "Seeds the random problem, observations, compression and losses. [default: 0]"
    ),
}
_TYPER_READS = (int, float, str, bool, bool | None)


def taking(declared: dict[str, Option]) -> Callable[[Any], Any]:
    """Add these options to a command. Its first parameter gets those that were given."""

    def decorate(command: Any) -> Any:
        @wraps(command)
        def parsed(**values: Any) -> None:
            texts = {name: text for name in declared if (text := values.pop(name)) is not None}
            command({name: _value(declared[name].kind, texts[name]) for name in texts}, **values)

        _, *own = signature(command).parameters.values()
        shared = [_parameter(name, *option) for name, option in declared.items()]
        vars(parsed)["__signature__"] = Signature([*shared, *own])
        return parsed

    return decorate


def _parameter(name: str, kind: Any, help: str) -> Parameter:
    flag = [f"--{name.replace('_', '-')}"] if kind is bool else []  # and no --no-flag
    read_as = kind if kind in _TYPER_READS else str
    annotation = Annotated[read_as | None, typer.Option(*flag, help=help)]  # type: ignore[valid-type]
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=annotation)


def _value(kind: Any, text: Any) -> Any:
    """As the first of its types that fits. What fits none stays text, for the library to refuse."""
    if kind in _TYPER_READS:
        return text
    if get_origin(kind) is list:
        return [_value(get_args(kind)[0], each.strip()) for each in text.split(",")]
    for each in get_args(kind):
        with suppress(ValueError, KeyError):
            return {"true": True, "false": False}[text.lower()] if each is bool else each(text)
    return text


def setting_from(given: dict[str, Any]) -> tuple[Problem, Network]:
    network = _network_from(given)
    if "problem" not in given:
        drawn = RandomProblem(seed=given.get("seed", 0), **among(RANDOM_PROBLEM, given))
        problem = drawn.drawn(network.agents)
    else:
        how: dict[str, Any] = {"rescale": "rescale" in given, "encoding": given.get("encoding")}
        problem = Problem.read(given["problem"], **how).without(network.dropped)
    return with_changes(problem, given.get("then", ())), network


def _network_from(given: dict[str, Any]) -> Network:
    check_links(given)
    text, how = given.get("network", "torus:100"), among(NETWORK_FILE, given)
    if "schedule" in given:
        network = Network.schedule(given["schedule"], given.get("hold", 1), **how)
    else:
        if not Path(text).expanduser().is_file():
            how.pop("encoding", None)  # it is for the other files
        network = Network.parse(text, **how)
    return network.lossy(**among(LOSS, given)) if "loss" in given else network


def rule_from(given: dict[str, Any]) -> Rule:
    return named(given.get("rule", default_rule(given)), **among(RULE, given))

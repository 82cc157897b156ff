"""Rules by name, for the command line and sweep specs."""

from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from cbl import compress
from cbl.network import Network
from cbl.registry import RULES
from cbl.rules import CompressedBeliefs, RobustBeliefs, Rule


def with_operator(operator: compress.Operator, *networks: Network) -> Rule:
    """The rule that an operator alone stands for."""
    reliable = all(network.reliable for network in networks)
    return CompressedBeliefs(operator) if reliable else RobustBeliefs(operator)


def options_of(rule: str) -> set[str]:
    """The options that a rule takes. An operator is given by its label, as `compress`."""
    if rule not in RULES:
        raise ValueError(f"unknown rule {rule!r}; choose from {', '.join(RULES)}")
    names = (each.name for each in fields(resolve_name(f"cbl.rules.{RULES[rule]}")))
    return {"compress" if name == "operator" else name for name in names}


def named(rule: str, **options: Any) -> Rule:
    """The rule of this name. Options that are None or False are left at their defaults."""
    given = {key: value for key, value in options.items() if not (value is None or value is False)}
    if foreign := given.keys() - (allowed := options_of(rule)):
        raise ValueError(
            f"the rule {rule} takes no {min(foreign)}; "
            f"its options are: {', '.join(sorted(allowed)) or 'none'}"
        )
    if "compress" in allowed:
        given["operator"] = compress.parse(given.pop("compress", "top:5%"))
    return resolve_name(f"cbl.rules.{RULES[rule]}")(**given)

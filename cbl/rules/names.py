"""Rules by name, for the command line and sweep specs."""

from dataclasses import fields
from typing import Any

from cbl import compress
from cbl.rules import rivals
from cbl.rules.base import Rule
from cbl.rules.batched import BatchedGossip
from cbl.rules.compressed import CompressedBeliefs
from cbl.rules.log_linear import LogLinear

RULES: dict[str, Any] = {
    "compressed": CompressedBeliefs,
    "log-linear": LogLinear,
    "batched": BatchedGossip,
    "adapt-combine": rivals.AdaptThenCombine,
    "alone": rivals.NoCommunication,
    "central": rivals.CentralBayes,
    "float16": rivals.PeriodicFloat16,
    "partial": rivals.PartialSharing,
    "tree": rivals.SpanningTree,
}


def options_of(name: str) -> set[str]:
    """The options that a rule takes. An operator is given by its label, as `compress`."""
    if name not in RULES:
        raise ValueError(f"unknown rule {name!r}; choose from {', '.join(RULES)}")
    return {"compress" if each.name == "operator" else each.name for each in fields(RULES[name])}


def named(name: str, **options: Any) -> Rule:
    """The rule of this name. Options that are None or False are left at their defaults."""
    given = {key: value for key, value in options.items() if not (value is None or value is False)}
    if foreign := given.keys() - (allowed := options_of(name)):
        raise ValueError(
            f"the rule {name} takes no {min(foreign)}; "
            f"its options are: {', '.join(sorted(allowed)) or 'none'}"
        )
    if "compress" in allowed:
        given["operator"] = compress.parse(given.pop("compress", "top:5%"))
    return RULES[name](**given)

import pkgutil
from dataclasses import dataclass

import numpy as np
import pytest
from named_rules import named

import cbl
from cbl.registry import RULES

NETWORK = cbl.Network.path(7)
# Only the first agent can rule out hypothesis 0, and only the last can rule out hypothesis 2.
HEADS = np.array([[0.1, 0.5, 0.5], *[[0.5, 0.5, 0.5]] * 5, [0.5, 0.5, 0.9]])
PROBLEM = cbl.Problem(np.stack([HEADS, 1 - HEADS], axis=-1), np.full((7, 2), 0.5))


def test_every_rule_of_the_package_is_in_the_registry():
    modules = [each.name for each in pkgutil.walk_packages(cbl.rules.__path__, "cbl.rules.")]
    values = [each for name in modules for each in vars(pkgutil.resolve_name(name)).values()]
    classes = {each for each in values if isinstance(each, type) and issubclass(each, cbl.Rule)}
    bases = {base for each in classes for base in each.__mro__[1:]}
    assert classes - bases == {type(named(name)) for name in RULES}


@pytest.mark.parametrize("name", RULES)
def test_every_rule_that_talks_learns_what_no_agent_can_alone(name):
    result = cbl.run(PROBLEM, NETWORK, named(name), rounds=4000)
    assert (result.beliefs[:, 1].min() > 0.999) == (name != "alone")
    assert (result.bits > 0) == (name not in ("alone", "central"))


def test_a_field_called_gamma_or_operator_gets_no_default():
    @dataclass(frozen=True)
    class Own(cbl.rivals.NoCommunication):
        gamma: float
        operator: str
        other: int

    assert Own(0.5, "", 1).tunable and Own(0.5, "", 1).at_step(0.25) == Own(0.25, "", 1)
    plain = cbl.rivals.NoCommunication()
    assert (plain.gamma, plain.operator, plain.tunable) == (None, None, False)

"""What a rule is. It comes in one of two kinds.

An `ArrayRule` is plain NumPy on the whole network, and is the quick way to try an idea.
A `RowRule` is two compiled functions of one agent's row, which also serve `Agent` and MPI.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from cbl.kernel.loop import Block
from cbl.kernel.monitor import LogBeliefs, Monitor, watch
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules.round import Round

LONGEST_PERIOD = 10**6


class Stepper(ABC):
    """A rule at work on some agents."""

    beliefs: LogBeliefs
    threads = 1  # the most that it may use
    exposed: Any = slice(0)  # the agents whose messages are read after a step, or elsewhere
    settling = False  # whether the agents know that no more evidence will come

    @abstractmethod
    def step(self, block: Block, s: int, t: int) -> int:
        """Take step t on the block's row s. Returns the bits sent over all links."""

    def advance(self, block: Block, monitor: Monitor) -> None:
        """Take the block's steps, unless the monitor calls a pause."""
        status = monitor.status[0]
        for s in range(len(block.index)):
            status["bits"] += self.step(block, s, int(status["step"]))
            status["step"] += 1
            if self.watch(monitor):
                break

    def watch(self, monitor: Monitor) -> bool:
        """Show the monitor the state as it stands. Returns whether the steps must pause or end."""
        return watch(monitor, self.beliefs)

    def hold(self, stubborn: np.ndarray, rows: np.ndarray, t: int) -> None:
        """After step t + s, these agents are to have the log-beliefs rows[s], or else the last."""
        raise NotImplementedError

    def total(self, value: Any) -> Any:
        """The sum of this value over all the processes that share the network."""
        return value

    def traced(self, state: Round) -> Round:
        """The round, with what else is known of the step that has just been taken."""
        return state


class _NoneUnlessSet:
    """Unlike a plain None, this does not become the default of a dataclass's field."""

    def __get__(self, rule: Any, kind: Any) -> None:
        if rule is None:
            raise AttributeError


class Rule(ABC):
    """How agents update their beliefs. To write one, subclass `ArrayRule`.

    A step sees the summed log-likelihoods of `period` rounds as one observation.

    Example:
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2), gamma=0.1)
        >>> isinstance(rule, cbl.Rule), rule.gamma, rule.operator.label, rule.period
        (True, 0.1, 'top:2', 1)
    """

    gamma: Any = _NoneUnlessSet()  # its step size, if it has one
    operator: Any = _NoneUnlessSet()  # the Q that makes its messages, if it has one
    period: int = 1
    forget: float = 0.0  # the share of its evidence that it discounts in each round
    linear: ClassVar[bool] = False  # whether it is Eq. 8, but for compression and forgetting
    takes_stubborn: ClassVar[bool] = False
    overstates_ties: ClassVar[bool] = False  # its agents can be sure of different optima
    sums_evidence: ClassVar[bool] = False  # over agents, where gossip averages it
    needs_undirected_links: ClassVar[bool] = False

    @property
    def needs_reliable_links(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return repr(self)

    @property
    def tunable(self) -> bool:
        """Whether `gamma` is one of its fields."""
        return "gamma" in vars(self)

    @property
    def frees_interpreter(self) -> bool:
        """Whether its steps are compiled, so that threads can take them side by side."""
        return False

    def at_step(self, gamma: float | None) -> Self:
        """The same rule with another γ."""
        return replace(self, gamma=gamma)  # type: ignore[type-var]

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        """The same rule, with every default that depends on the setting replaced by its number."""
        return self

    def omega(self, m: int) -> float | None:
        """The ω that sets the scale of its step size."""
        return None if self.operator is None else self.operator.omega(m)

    def proved_stable(self, network: Network, m: int) -> bool:
        return False

    def blow_up(self, network: Network, m: int) -> float:
        """Log-beliefs beyond this multiple of the most that an agent can have seen diverge."""
        return 1000.0 * network.agents

    def divergence_hint(self, network: Network, m: int) -> str:
        """What to tell the user when a run diverges."""
        return self.label

    @abstractmethod
    def start(
        self, network: Network, log_prior: np.ndarray, keys: np.ndarray, seed: int
    ) -> Stepper:
        """Set a resolved rule to work. keys[i] seeds agent i's random choices, and `seed` links."""


def checked_rule(rule: Any) -> Rule:
    if not isinstance(rule, Rule):
        raise ValueError(f"rule must be a rule, as CompressedBeliefs(TopK(20)) is; got {rule!r}")
    return rule


def suited(rule: Rule, network: Network) -> Rule:
    """The rule, unless it needs links that the network does not have."""
    if rule.needs_reliable_links and not network.reliable:
        raise ValueError(
            f"{type(rule).__name__} needs every message to arrive, and the links of "
            f"{network.label!r} fail or change: use RobustBeliefs (--rule robust)"
        )
    if rule.needs_undirected_links and network.directed:
        raise ValueError(
            f"{type(rule).__name__} needs an undirected network, and {network.label!r} is "
            "directed: use CompressedBeliefs (--rule compressed)"
        )
    return rule

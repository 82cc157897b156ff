"""Rules in plain NumPy, on the whole network at once."""

from abc import abstractmethod
from collections.abc import Callable
from inspect import signature
from itertools import islice

import numpy as np

from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.kernel.monitor import LogBeliefs
from cbl.network import Network
from cbl.options import among
from cbl.rules.base import Rule, Stepper

# Takes one step's log-likelihoods. Gives the log-beliefs, and the bits sent over all links.
Step = Callable[[np.ndarray], tuple[np.ndarray, int]]


class ArrayRule(Rule):
    """A rule in NumPy on the whole network. Subclass it, and define `begin`.

    `begin` is also given these, if it has parameters of their names:

    - `rng`, a NumPy generator that the run's seed fixes;
    - `live`, an iterator like `Network.live_links`. Take one matrix from it in each step. A rule
      without it is refused on links that fail.

    Example:
        >>> class Alone(cbl.ArrayRule):
        ...     def begin(self, network, Y):
        ...         return lambda G: (np.add(Y, G, out=Y), 0)
        >>> cbl.run(cbl.Problem.random(4, 9), cbl.Network.ring(4), Alone(), rounds=5).bits
        0
    """

    @abstractmethod
    def begin(self, network: Network, log_prior: np.ndarray) -> Step:
        """Return the function that takes one step; it keeps whatever state it needs."""

    @property
    def needs_reliable_links(self) -> bool:
        return "live" not in signature(self.begin).parameters

    def start(
        self, network: Network, log_prior: np.ndarray, keys: np.ndarray, seed: int
    ) -> Stepper:
        live = islice(network.live_links(seed), self.period - 1, None, self.period)
        extras = {"rng": np.random.default_rng(keys), "live": live}
        wanted = among(signature(self.begin).parameters, extras)
        return _ArrayStepper(self.begin(network, log_prior.copy(), **wanted), log_prior)


class _ArrayStepper(Stepper):
    def __init__(self, function: Step, log_prior: np.ndarray) -> None:
        n, m = log_prior.shape
        self.function, self.beliefs = function, LogBeliefs(aligned_zeros(n, 2, padded(m)), 0, 1, m)
        self.Y = self.beliefs.state[:, 0, :m]
        self.Y[:] = log_prior

    def step(self, block: Block, s: int, t: int) -> int:
        self.Y[:], bits = self.function(block.rows[block.index[s], : self.beliefs.m])
        return bits

"""Each round of the kernel that `run` uses, laid open."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cbl.checks import real_array
from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.network import Network
from cbl.problem import BaseProblem, Evidence
from cbl.rules import CompressedBeliefs, Round, Rule
from cbl.rules.base import RowProcess
from cbl.rules.compressed import H
from cbl.simulate.running import Simulation
from cbl.simulate.stop import Stop


def trace(
    problem: BaseProblem,
    network: Network,
    rule: Rule,
    *,
    rounds: int | None = None,
    observations: Any = None,
    seed: int = 0,
) -> Iterator[Round]:
    """Yield the state after each round of `run(problem, network, rule, ...)`.

    A rule with a period yields once a period, and its G is the sum over that period.
    """
    stop = Stop(rounds=rounds)
    simulation = Simulation(problem, network, rule, stop, observations=observations, seed=seed)
    length = simulation.plan.length
    if length is None:
        raise ValueError("say how long to trace: pass rounds= or observations=")
    return _rounds(simulation, length)


def replay(Y0: Any, G: Any, network: Network, rule: Rule, seed: int = 0) -> Iterator[Round]:
    """Trace from any Y⁰, [agent, hypothesis], through any G, [round, agent, hypothesis].

    They need not be logarithms of probabilities, so this can feed a theorem its worst case.
    Nothing stops it if it diverges.
    """
    script = _Script(Y0, G)
    simulation = Simulation(script, network, rule, seed=seed)
    simulation.status["stride"] = 0
    return _rounds(simulation, len(script.G))


def _rounds(simulation: Simulation, length: int) -> Iterator[Round]:
    rule, process = simulation.rule, simulation.process
    n, m = simulation.problem.agents, simulation.problem.hypotheses
    for step in range(length // rule.period):
        (rows, index), _ = simulation.feed.steps(step, 1)
        G = rows[index[0], :m]
        simulation.advance((step + 1) * rule.period)
        state = Round(simulation.rounds, simulation.log_weights(), G)
        if isinstance(process, RowProcess):
            state = replace(state, messages=process.crew.inbox.dense(slice(n), m))
        if isinstance(rule, CompressedBeliefs):
            state = replace(state, H=process.state[:, H, :m].copy(), G=rule.initial(G))
        yield state
    if simulation.status["stride"]:
        simulation.ending()  # raises if the last rounds blew up


class _Script(BaseProblem):
    """Arrays that stand in for a problem."""

    def __init__(self, Y0: Any, G: Any) -> None:
        self.Y0 = real_array("Y0", Y0, "agent", "hypothesis")
        self.G = real_array("G", G, "round", "agent", "hypothesis")
        if self.G.shape[1:] != self.Y0.shape:
            raise ValueError(f"G has shape {self.G.shape}, but Y0 has shape {self.Y0.shape}")
        if not (np.isfinite(self.Y0).all() and np.isfinite(self.G).all()):
            raise ValueError("Y0 and G must not hold NaN or infinity")
        super().__init__(*self.Y0.shape)

    @property
    def log_prior(self) -> np.ndarray:
        return self.Y0

    @property
    def alpha(self) -> float:
        return float(np.exp(-max(abs(self.Y0).max(), abs(self.G).max())))

    def recorded(self, observations: Any) -> Evidence:
        n, m = self.Y0.shape

        def block(start: int, count: int) -> tuple[Block, float]:
            rows = aligned_zeros(count * n, padded(m))
            rows[:, :m] = self.G[start : start + count].reshape(-1, m)
            return Block(rows, np.arange(count * n, dtype=np.uint32).reshape(count, n)), np.inf

        return Evidence(block, 8 * n * m, len(self.G))

    def sampled(self, keys: np.ndarray) -> Evidence:
        return self.recorded(None)

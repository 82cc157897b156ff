"""Each round of the kernel that `run` uses, laid open."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cbl.kernel.lanes import aligned_zeros, padded
from cbl.kernel.loop import Block
from cbl.network import Network
from cbl.problem import BaseProblem, Evidence
from cbl.rules import Round, Rule
from cbl.simulate.simulation import Simulation
from cbl.simulate.stop import Stop
from cbl.validation import real_array


def trace(
    problem: BaseProblem,
    network: Network,
    rule: Rule,
    *,
    rounds: int | None = None,
    observations: Any = None,
    seed: int = 0,
    operator_seed: int | None = None,
    stubborn: Any = None,
) -> Iterator[Round]:
    """Lay open each round of a run.

    Args:
        problem, network, rule, rounds, observations, seed, stubborn: As in `cbl.run`.
        operator_seed: A seed for the operator alone, to average over Q on the same observations.

    Returns:
        An iterator of `Round`s. A rule with a period yields once a period, with the summed G.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
        >>> [int(np.count_nonzero(s.messages)) for s in cbl.trace(problem, network, rule, rounds=3)]
        [18, 18, 18]
    """
    options = {"observations": observations, "seed": seed, "operator_seed": operator_seed}
    simulation = Simulation(
        problem, network, rule, Stop(rounds=rounds), stubborn=stubborn, **options
    )
    length = simulation.length
    if length is None:
        raise ValueError("say how long to trace: pass rounds= or observations=")
    simulation.stepper.exposed = slice(None)
    simulation.advance(0)
    return _rounds(simulation, length)


def replay(
    Y0: Any, G: Any, network: Network, rule: Rule, seed: int = 0, *, stubborn: Any = None
) -> Iterator[Round]:
    """Trace any numbers, to feed a theorem its worst case. Nothing stops it if it diverges.

    Args:
        Y0: Y⁰, [agent, hypothesis].
        G: [round, agent, hypothesis]. Neither need hold logarithms of probabilities.
        network, rule, seed, stubborn: As in `cbl.run`.

    Returns:
        An iterator of `Round`s.

    Example:
        >>> Y0, G = [[0, 4], [2, 0]], np.zeros((1, 2, 2))
        >>> next(cbl.replay(Y0, G, cbl.Network.path(2), cbl.LogLinear())).Y.tolist()
        [[1.0, 2.0], [1.0, 2.0]]
    """
    script = _Script(Y0, G)
    simulation = Simulation(script, network, rule, seed=seed, stubborn=stubborn)
    simulation.status["stride"] = 0
    simulation.stepper.exposed = slice(None)
    simulation.advance(0)
    return _rounds(simulation, len(script.G))


def _rounds(simulation: Simulation, length: int) -> Iterator[Round]:
    period, m = simulation.rule.period, simulation.problem.hypotheses
    for t in range(length // period):
        (rows, index), _ = simulation.feed.steps(t, 1, simulation.last_seen)
        simulation.advance((t + 1) * period)
        state = Round(simulation.rounds, simulation.log_weights(), rows[index[0], :m])
        yield simulation.stepper.traced(state)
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

"""Social sampling, where an agent names one hypothesis: see docs/robustness.md."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from cbl.compress.base import CompiledOperator
from cbl.kernel import wire
from cbl.kernel.jit import compiled
from cbl.kernel.links import Links
from cbl.kernel.messages import BITS, METADATA, Row
from cbl.kernel.softmax import draw_index
from cbl.kernel.streams import uniform
from cbl.network import Network
from cbl.problem import BaseProblem, Problem
from cbl.rules.compressed import CompressedBeliefs, H
from cbl.rules.round import Round
from cbl.rules.row import RowRule
from cbl.validation import fraction, positive

WEIGHT, INDEX_BITS = range(2)


@compiled
def _sample(
    x: Row, m: int, settings: Row, key: np.uint64, indices: Row, values: Row, metadata: Row
) -> int:
    indices[0] = draw_index(x, m, uniform(key, 0), indices, values)
    values[0] = settings[WEIGHT]
    return 1


@compiled
def _write(q: Row, m: int, settings: Row, scale: float, data: Row) -> int:
    named = 0
    for v in range(m):
        named += v if q[v] else 0
    return wire.put(data, 0, named, int(settings[INDEX_BITS]))


@compiled
def _read(data: Row, m: int, settings: Row, q: Row) -> int:
    named, position = wire.get(data, 0, int(settings[INDEX_BITS]))
    if named >= m:
        return wire.INVALID
    q[named] = settings[WEIGHT]
    return position


@dataclass(frozen=True)
class _Sampler(CompiledOperator):
    """Q(x) = Δ e_v, with v drawn from softmax(x). It is bounded, so no ω > 0 meets Eq. 2."""

    weight: float
    row_function = staticmethod(_sample)
    code = _write, _read

    @property
    def label(self) -> str:
        return f"an index of weight {self.weight:.9g}"

    def omega(self, m: int) -> float:
        return 0.0

    def bits(self, m: int) -> int:
        return int(m - 1).bit_length()

    def blank_metadata(self, agents: int, m: int) -> np.ndarray:
        return np.tile(self.bits(m) * np.eye(METADATA)[BITS], (agents, 1))

    def settings(self, m: int) -> np.ndarray:
        return np.array([self.weight, self.bits(m)], np.float64)


@dataclass(frozen=True)
class SocialSampling(RowRule):
    """Each agent names one hypothesis, drawn from μ/μ̂: what it believes beyond what it has said.

        v ~ softmax(Y_i − H_i)        H_i(v) ← H_i(v) + Δ        Y ← Y − γ (I − A) H + G

    A message has ⌈log₂ m⌉ bits. Its stability is only measured.

    Args:
        gamma: In (0, 1]. By default 1/m.
        weight: Δ, what naming a hypothesis adds to it. It must reach Σ_v (max C − C_v). By default
            it is the mean over agents of the most that Σ_v (G_v − min G) can be, which does.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> result = cbl.run(problem, network, cbl.SocialSampling(), until=1e-8)
        >>> result.decision in problem.optimal, result.bits_per_link // result.rounds
        (True, 5)
    """

    gamma: float | None = None
    _: KW_ONLY
    weight: Any = None

    row_functions = CompressedBeliefs.row_functions
    slots, belief_slots = CompressedBeliefs.slots, CompressedBeliefs.belief_slots
    label = "social sampling"
    linear = takes_stubborn = True

    def __post_init__(self) -> None:
        if self.gamma is not None:
            object.__setattr__(self, "gamma", fraction("gamma (γ)", self.gamma))
        if self.weight is not None:
            object.__setattr__(self, "weight", positive("weight (Δ)", self.weight))

    @property
    def operator(self) -> _Sampler:
        return _Sampler(self.weight or 1.0)

    def omega(self, m: int) -> float:
        """As for top_1, which also sends one entry."""
        return 1 / m

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        weight = self.weight or max(map(_enough_weight, problem.phases))
        return replace(self, gamma=self.gamma or 1 / problem.hypotheses, weight=weight)

    def divergence_hint(self, network: Network, m: int) -> str:
        return f"γ = {self.gamma:.4g} is too large for social sampling here. The default is 1/m"

    def constants(self, m: int) -> np.ndarray:
        if self.gamma is None or self.weight is None:
            raise ValueError(
                "gamma and weight must be numbers here: use rule.resolved(problem, network)"
            )
        return CompressedBeliefs(self.operator, self.gamma).constants(m)

    def traced(self, state: Round, slots: np.ndarray, links: Links) -> Round:
        return replace(state, H=slots[:, H].copy())


def _enough_weight(problem: BaseProblem) -> float:
    if not isinstance(problem, Problem):
        raise ValueError("social sampling needs its weight (Δ), unless likelihoods are a table")
    most = []
    for table in problem.likelihoods:
        G = np.log(table[:, table.all(axis=0)])  # [hypothesis, signal], of the possible signals
        most.append((G - G.min(axis=0)).sum(axis=0).max())
    return float(np.mean(most)) or 1.0

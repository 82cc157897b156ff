"""Eq. 5 with a limit on each neighbour's pull. It is not in the paper: see docs/robustness.md."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from cbl.compress import Operator
from cbl.kernel.jit import helper
from cbl.kernel.links import Links
from cbl.kernel.loop import Agents
from cbl.kernel.messages import Row, add_message, move_message
from cbl.kernel.rows import add_clipped, add_constant, add_scaled, mean
from cbl.network import Network
from cbl.network.part import Part
from cbl.problem import BaseProblem
from cbl.rules.compressed import CompressedBeliefs
from cbl.rules.round import Round
from cbl.rules.row import RowRule
from cbl.validation import fraction, positive

D, H = range(2)  # slots of the state, with D = Y − H. Each link has a copy of its sender's H.
GAMMA, CLIP = range(2)


@helper
def _offer(agents: Agents, i: int, t: int, G: Row) -> int:
    return D


@helper
def _update(agents: Agents, i: int, t: int, G: Row, next_G: Row) -> None:
    agent, links, slots = agents.state[i], agents.links, agents.wiring.own
    gamma, clip = agents.constants[GAMMA], agents.constants[CLIP]
    move_message(agent[D], agent[H], agents.inbox, slots[i])
    for link in range(links.starts[i], links.starts[i + 1]):
        theirs = links.copies[link, 0]
        add_message(theirs, 1.0, agents.inbox, slots[links.senders[link]])
        add_clipped(agent[D], links.weights[link] * gamma, theirs, agent[H], clip / gamma)
    add_scaled(agent[D], 1.0, G)
    add_constant(agent[D], agents.m, -mean(G, agents.m))


@dataclass(frozen=True)
class ClippedBeliefs(RowRule):
    """Eq. 5 on centred evidence, where no neighbour can pull an entry by more than A_ij c a round.

        H ← H + Q(Y − H)        Y_i ← Y_i + Σ_j A_ij clip(γ (H_j − H_i), −c, c) + G_i

    Args:
        operator: Q.
        gamma: In (0, 1]. By default that of `CompressedBeliefs`; its stability is only measured.
        clip: c. A large one lets a liar through, and a small one keeps honest agents apart, so it
            has no default. `cbl.check` says whether yours is between.

    Example:
        >>> problem, network = cbl.Problem.random(49, 20, gap=0.2), cbl.Network.torus(49)
        >>> rule, liar = cbl.ClippedBeliefs(cbl.TopK(2), clip=2.0), {0: problem.gaps.argmax()}
        >>> cbl.run(problem, network, rule, until=1e-8, stubborn=liar).decision in problem.optimal
        True
    """

    operator: Operator
    gamma: float | None = None
    _: KW_ONLY
    clip: Any = None

    row_functions = _offer, _update
    slots, belief_slots = 2, (D, H)
    needs_undirected_links = takes_stubborn = True

    def __post_init__(self) -> None:
        CompressedBeliefs(self.operator)  # checks it
        if self.gamma is not None:
            object.__setattr__(self, "gamma", fraction("gamma (γ)", self.gamma))
        if self.clip is None:
            raise ValueError(
                "clip has no default, as none is safe everywhere: give one, and cbl.check says "
                "whether it suits your setting"
            )
        object.__setattr__(self, "clip", positive("clip", self.clip))

    @property
    def label(self) -> str:
        return f"{self.operator.label}, clipped at {self.clip:g}"

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        eq_5 = CompressedBeliefs(self.operator, self.gamma)
        return self.at_step(eq_5.step_size(network, problem.hypotheses))

    def constants(self, m: int) -> np.ndarray:
        if self.gamma is None:
            raise ValueError("gamma must be a number here: use rule.resolved(problem, network)")
        return np.array([self.gamma, self.clip])

    def links(self, part: Part, m: int, seed: int) -> Links:
        return Links.of(part, m, seed, copies=1)

    def initial(self, log_prior: np.ndarray) -> np.ndarray:
        return log_prior - log_prior.mean(axis=1, keepdims=True)

    def traced(self, state: Round, slots: np.ndarray, links: Links) -> Round:
        return replace(state, H=slots[:, H].copy(), G=self.initial(state.G))

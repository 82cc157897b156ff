"""Eq. 5 with running sums, for links that fail. It is not in the paper: see docs/links.md."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from cbl.compress import Operator
from cbl.kernel.jit import compiled, helper
from cbl.kernel.links import Links, delivers
from cbl.kernel.loop import Agents
from cbl.kernel.messages import Row, add_message, move_message
from cbl.kernel.rows import add_both, add_constant, mean, scale
from cbl.kernel.streams import uniform
from cbl.network import Network
from cbl.network.part import Part
from cbl.problem import BaseProblem
from cbl.rules.compressed import CompressedBeliefs
from cbl.rules.round import Round
from cbl.rules.row import RowRule
from cbl.validation import fraction, whole

# Slots of the state: D = Y − H, H, PULL = Σ_j A_ij (h − H_i), and the moment M = Σ_s s·q_s over
# steps s from 0. After t steps R = tH − M, and likewise ρ from a link's copies of H and M. Unlike
# R and ρ, those change only where a message has entries.
D, H, PULL, M = range(4)
GAMMA, REFRESH, KEPT = range(3)


@helper
def _first_refreshed(agents: Agents, sender: int, t: int) -> int:
    """Its message refreshes a run of entries from here, which may wrap round."""
    return int(uniform(agents.links.keys[sender], t) * agents.m)


@helper
def _offer(agents: Agents, i: int, t: int, G: Row) -> int:
    agent, refresh, v = agents.state[i], agents.links.refreshes[i], _first_refreshed(agents, i, t)
    for k in range(refresh.shape[1]):
        refresh[0, k], refresh[1, k] = agent[H, v], agent[M, v]  # as they are before q
        v = v + 1 if v + 1 < agents.m else 0
    return D


@helper
def _take_in(agents: Agents, i: int, link: int, s: int, t: int) -> None:
    """In step t, the link's message of step s. Y takes up whatever that changes in ρ."""
    agent, links, inbox = agents.state[i], agents.links, agents.inbox
    sender, weight, copies = links.senders[link], links.weights[link], links.copies[link]
    flow, refresh = agents.constants[GAMMA] * weight, links.refreshes[sender]
    v = _first_refreshed(agents, sender, s)
    kept = agents.constants[KEPT] ** (t - s) if s < t else 1.0  # of a late message
    for k in range(refresh.shape[1]):
        true, true_moment = kept * refresh[0, k], kept * refresh[1, k]
        missed, missed_moment = true - copies[0, v], true_moment - copies[1, v]
        copies[0, v], copies[1, v] = true, true_moment
        agent[PULL, v] += weight * missed
        agent[D, v] += flow * (t * missed - missed_moment)
        v = v + 1 if v + 1 < agents.m else 0
    slot = agents.wiring.own[sender]
    add_message(copies[0], kept, inbox, slot)
    add_message(copies[1], kept * s, inbox, slot)
    add_message(agent[PULL], kept * weight, inbox, slot)
    if s < t:
        add_message(agent[D], kept * flow * (t - s), inbox, slot)


@helper
def _forget(agents: Agents, i: int) -> None:
    scale(agents.state[i], agents.constants[KEPT])
    for link in range(agents.links.starts[i], agents.links.starts[i + 1]):
        scale(agents.links.copies[link], agents.constants[KEPT])


@helper
def _update(agents: Agents, i: int, t: int, G: Row, next_G: Row) -> None:
    agent, links, total = agents.state[i], agents.links, 0.0
    for link in range(links.starts[i], links.starts[i + 1]):
        total += links.weights[link]
        if delivers(links.live, link, t):
            _take_in(agents, i, link, t, t)
    inbox, own = agents.inbox, agents.wiring.own[i]
    move_message(agent[D], agent[H], inbox, own)  # H_i += q_i
    add_message(agent[M], float(t), inbox, own)
    add_message(agent[PULL], -total, inbox, own)
    if agents.constants[KEPT] < 1:
        _forget(agents, i)
    add_both(agent[D], agents.constants[GAMMA], agent[PULL], G, next_G)  # Y_i += γ PULL_i + G_i
    add_constant(agent[D], agents.m, -mean(G, agents.m))


@compiled
def take_in(agents: Agents, link: int, s: int, t: int) -> None:
    """For a lone agent, whose messages come by themselves, and may be late."""
    _take_in(agents, 0, link, s, t)


@dataclass(frozen=True)
class RobustBeliefs(RowRule):
    """Eq. 5 on centred evidence, for links that lose messages or change. It needs no replies.

    Agent j keeps R_j, the running sum of H_j. For the link j → i, agent i keeps copies h and ρ.

        j:  q = Q(Y_j − H_j)        H_j ← H_j + q        R_j ← R_j + H_j
        i:  h ← h + q, if it arrived        ρ′ = ρ + h
            h, ρ′ ← H_j, R_j at the entries that the message refreshes, if it arrived
            Y_i ← Y_i + γ Σ_{j≠i} A_ij (ρ′ − ρ) − γ (1 − A_ii) H_i + G_i

    Args:
        operator: Q.
        gamma: In (0, 1]. By default min(1, 0.9 γ_crit, 1/2τ), where τ is about the rounds for which
            an entry of a copy stays wrong. Where links fail, its stability is only measured.
        refresh: The entries that each message refreshes, at 128 bits each. By default ⌈ωm/2⌉, or
            0 on a reliable network. With 0 this is Eq. 5, which one lost message misleads for ever.
        forget: As in `CompressedBeliefs`.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9).lossy(0.3)
        >>> result = cbl.run(problem, network, cbl.RobustBeliefs(cbl.TopK(2)), until=1e-8)
        >>> result.decision in problem.optimal, result.bits_per_link // result.rounds
        (True, 266)
    """

    operator: Operator
    gamma: float | None = None
    refresh: int | None = None
    _: KW_ONLY
    forget: float = 0.0

    row_functions = _offer, _update
    slots, belief_slots = 4, (D, H)
    needs_reliable_links = False
    linear = takes_stubborn = True

    def __post_init__(self) -> None:
        CompressedBeliefs(self.operator, forget=self.forget)  # checks them
        if self.gamma is not None:
            object.__setattr__(self, "gamma", fraction("gamma (γ)", self.gamma))
        if self.refresh is not None:
            object.__setattr__(self, "refresh", whole("refresh", self.refresh, least=0))

    @property
    def label(self) -> str:
        refresh = "" if self.refresh is None else f", refresh {self.refresh}"
        return f"robust {CompressedBeliefs(self.operator, forget=self.forget).label}{refresh}"

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        m, refresh = problem.hypotheses, self.refresh
        if refresh is None:
            refresh = (
                0 if network.reliable else math.ceil(self.operator.omega(m) * m / 2 * (1 - 1e-12))
            )
        rule = replace(self, refresh=whole(f"refresh, with m = {m},", refresh, 0, m))
        return rule if self.gamma else rule.at_step(rule._default_step(network, m))

    def _default_step(self, network: Network, m: int) -> float:
        gamma = CompressedBeliefs(self.operator).step_size(network, m)
        if network.reliable or not self.refresh:
            return gamma
        return min(gamma, 1 / (2 * network.outages.staleness(m / self.refresh)))

    def proved_stable(self, network: Network, m: int) -> bool:
        eq_5 = CompressedBeliefs(self.operator, self.gamma)
        return network.reliable and eq_5.proved_stable(network, m)

    def divergence_hint(self, network: Network, m: int) -> str:
        if not (self.refresh or network.reliable):
            return "with refresh=0, nothing repairs a lost message"
        return (
            f"γ = {self.gamma:.4g} is too large for {self.label} on this network. "
            f"The default is {self._default_step(network, m):.4g}"
        )

    def constants(self, m: int) -> np.ndarray:
        if self.gamma is None or self.refresh is None:
            raise ValueError(
                "gamma and refresh must be numbers here: use rule.resolved(problem, network)"
            )
        refresh = whole(f"refresh, with m = {m},", self.refresh, 0, m)
        return np.array([self.gamma, refresh, 1 - self.forget])

    def links(self, part: Part, m: int, seed: int) -> Links:
        return Links.of(part, m, seed, copies=2, refresh=self.refresh or 0)

    def initial(self, log_prior: np.ndarray) -> np.ndarray:
        return log_prior - log_prior.mean(axis=1, keepdims=True)

    def traced(self, state: Round, slots: np.ndarray, links: Links) -> Round:
        missed = slots[links.senders][:, [H, M]] - links.copies[..., : slots.shape[2]]
        inflow = sparse.csr_array((links.weights, np.arange(links.weights.size), links.starts))
        backlog = self.gamma * inflow @ (state.round * missed[:, 0] - missed[:, 1])
        return replace(state, H=slots[:, H].copy(), G=self.initial(state.G), backlog=backlog)

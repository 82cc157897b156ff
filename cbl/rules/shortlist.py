"""Shortlist gossip. It is not in the paper; docs/shortlist-gossip.md says what is proved of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cbl.kernel import lanes as v
from cbl.kernel.jit import compiled, helper, subroutine
from cbl.kernel.lanes import LANES, aligned_zeros, padded
from cbl.kernel.links import LiveLinks
from cbl.kernel.loop import Block
from cbl.kernel.messages import Row
from cbl.kernel.monitor import LogBeliefs
from cbl.kernel.rows import add_constant, append_positions, mean
from cbl.kernel.softmax import masked_max, workspace
from cbl.kernel.streams import draw, uniform
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules import shortlist_code
from cbl.rules.base import LONGEST_PERIOD, Rule, Stepper
from cbl.rules.shortlist_code import SILENT, Message
from cbl.validation import fits_in_memory, whole

L, S, Y, ZERO = range(4)  # slots of the state; Y is the log-belief
WEIGHT = 5 / 8


@helper
def _top_and_cap(row: Row, m: int, mask: Row) -> tuple[float, float]:
    """max S, and c = 0.4 Σg/(m − 1.5)."""
    top = masked_max(row, mask, mask)
    return top, 0.4 * max(top - mean(row, m), 0.0) * m / (m - 1.5)


@helper
def _step_size(e: int, k: int, H: int) -> float:
    return 0.0 if e == SILENT else k * H * np.exp2(e / 4) / (k & -k)


@subroutine
def _say(row: Row, m: int, mask: Row, k: int, H: int, message: Message) -> int:
    """Write e and the list of the hypotheses within D of the best. Returns the bits."""
    top, cap = _top_and_cap(row, m, mask)
    e = int(min(max(np.rint(4 * np.log2(cap / (k * H))), -95), 31))
    count, least = 0, v.splat(top - _step_size(e, k, H))
    for j in range(0, row.size, LANES):
        near = v.at_least(v.add(v.load(row, j), v.load(mask, j)), least)
        count = append_positions(message.listed, count, near, j)
    return shortlist_code.write(message, m, e, count)


@subroutine
def _trade(speaker: Row, listener: Row, m: int, k: int, H: int, message: Message) -> None:
    """Evidence against every hypothesis that is not listed passes to the listener."""
    e, count = shortlist_code.read(message, m)
    f = WEIGHT * _step_size(e, k, H)
    add_constant(speaker, m, f)
    add_constant(listener, m, -f)
    for theta in message.listed[:count]:
        speaker[theta] -= f
        listener[theta] += f


@compiled
def _sweep(
    state: np.ndarray,
    m: int,
    mask: Row,
    k: int,
    H: int,
    edges: np.ndarray,
    chance: np.ndarray,
    keys: np.ndarray,
    live: np.ndarray,
    messages: tuple[Message, Message],
) -> int:
    """Hold each edge's meeting, and then form the beliefs. Returns the bits."""
    bits = 0
    for edge in range(len(edges)):
        i, j = edges[edge, 0], edges[edge, 1]
        if uniform(draw(keys[i], j), k) >= chance[edge]:
            continue
        bits += _say(state[i, S], m, mask, k, H, messages[0])
        bits += _say(state[j, S], m, mask, k, H, messages[1])
        if live[edge]:
            _trade(state[i, S], state[j, S], m, k, H, messages[0])
            _trade(state[j, S], state[i, S], m, k, H, messages[1])
    for i in range(len(state)):
        row, belief = state[i, S], state[i, Y]
        top, cap = _top_and_cap(row, m, mask)
        for theta in range(m):
            belief[theta] = -min(top - row[theta], cap)
    return bits


@compiled
def _add_batch(state: np.ndarray, block: Block, s: int, growth: float) -> None:
    for i in range(len(state)):
        own, held, G = state[i, L], state[i, S], block.rows[block.index[s, i]]
        for theta in range(own.size):
            inflow = growth * (held[theta] - own[theta])
            own[theta] += G[theta]
            held[theta] = own[theta] + inflow


def timetable(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """The edges (i < j) in the order in which they meet, and their slots: a greedy colouring."""
    ends = network.ends
    edges, busy, slots = ends.T[ends[0] < ends[1]], [0] * network.agents, []
    for i, j in edges.tolist():
        taken = busy[i] | busy[j]
        first_free = ~taken & (taken + 1)
        busy[i], busy[j] = busy[i] | first_free, busy[j] | first_free
        slots.append(first_free.bit_length() - 1)
    order = np.argsort(slots, kind="stable")
    return edges[order], np.array(slots, np.int64)[order]


def chances(edges: np.ndarray, agents: int) -> np.ndarray:
    """That each edge meets in a period. It is lower where many common neighbours can relay."""
    neighbours: list[set[int]] = [set() for _ in range(agents)]
    for i, j in edges.tolist():
        neighbours[i].add(j)
        neighbours[j].add(i)
    common = np.array([len(neighbours[i] & neighbours[j]) for i, j in edges.tolist()])
    return np.minimum(31 / 32, 16 / (common + 1))


@dataclass(frozen=True)
class ShortlistGossip(Rule):
    """Two neighbours name their near-best hypotheses, and trade evidence against the rest.

    **Its beliefs are a capped share of the evidence, not a posterior.** Trust the hypothesis that
    all agents put first, not one agent's odds. The rule lies outside the paper's theorems.

    An agent keeps L, its log-prior and all its log-likelihoods, and S = L + its net inflow. After
    batch k it multiplies that inflow by k/(k − 1). Then each link meets, unless a coin skips it:

        g = max S − S,  c = 0.4 Σg/(m − 1.5)
        D ≈ c / (k & −k)                    finer when k is even
        say = D where g > D, and else 0     sent as D and the list of those zeros
        f = 5/8 (say_i − say_j),  S_i ← S_i + f,  S_j ← S_j − f

    The belief is softmax(−min(g, c)). Links must be two-way, and may be lossy.

    Args:
        period: Rounds for each batch. Its meetings take place in the next period, one a round for
            each agent, so 2·(the largest degree) − 1 rounds are always enough.

    Example:
        >>> problem, network = cbl.Problem.planted(25, 100), cbl.Network.torus(25)
        >>> result = cbl.run(problem, network, cbl.ShortlistGossip(), until=1e-8)
        >>> result.decision in problem.optimal, result.bits_per_link < 1000
        (True, True)
    """

    period: int = 200

    needs_undirected_links, needs_reliable_links, overstates_ties = True, False, True

    def __post_init__(self) -> None:
        object.__setattr__(self, "period", whole("period", self.period, most=LONGEST_PERIOD))

    @property
    def label(self) -> str:
        return f"shortlist gossip (capped beliefs), period {self.period}"

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        if network.outages.present is not None:
            raise ValueError(
                f"ShortlistGossip meets in fixed rounds, which the schedule of {network.label!r} "
                "may never offer: use RobustBeliefs (--rule robust)"
            )
        if (needed := timetable(network)[1].max(initial=0) + 1) > self.period:
            raise ValueError(
                f"period = {self.period} is too short: an agent holds one meeting a round, and "
                f"those of {network.label!r} need a period of at least {needed}"
            )
        return self

    def start(
        self, network: Network, log_prior: np.ndarray, keys: np.ndarray, seed: int
    ) -> Stepper:
        return _ShortlistStepper(self.period, network, log_prior, keys, seed)


class _ShortlistStepper(Stepper):
    def __init__(
        self, H: int, network: Network, log_prior: np.ndarray, keys: np.ndarray, seed: int
    ) -> None:
        n, m = log_prior.shape
        fits_in_memory(f"a run of {n:,} agents and {m:,} hypotheses", 8 * n * m * 10)
        self.state = aligned_zeros(n, 4, padded(m))
        self.state[:, [L, S, Y], :m] = log_prior[:, None]
        self.beliefs = LogBeliefs(self.state, Y, ZERO, m)
        self.H, self.keys, self.mask = H, keys, workspace(m)[0]
        self.edges, self.slots = timetable(network)
        self.chances = chances(self.edges, n)
        self.messages = Message.empty(m), Message.empty(m)
        both_ways = np.r_[self.edges, self.edges[:, ::-1]].T
        self.links = None if network.reliable else LiveLinks.of(network.outages, both_ways, seed)

    def step(self, block: Block, s: int, t: int) -> int:
        """The meetings on the first t batches take place while the next is being observed."""
        bits, live, m = 0, self._live(t), self.beliefs.m
        if t:
            meetings = self.edges, self.chances, self.keys, live, self.messages
            bits = _sweep(self.state, m, self.mask, t, self.H, *meetings)
        _add_batch(self.state, block, s, (t + 1) / t if t and not self.settling else 1.0)
        return bits

    def _live(self, t: int) -> np.ndarray:
        """Whether each edge delivers both ways in the round of its meeting."""
        live = np.ones(len(self.edges), bool)
        if self.links is not None:
            for slot in range(self.H):
                forth, back = self.links.in_round(t * self.H + slot).reshape(2, -1)
                live &= (self.slots != slot) | (forth & back)
        return live

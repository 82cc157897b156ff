"""Shortlist gossip: the three facts of docs/shortlist-gossip.md, and the code behind them."""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np
import sympy

from cbl.kernel.streams import COMPRESSION, agent_keys, round_key
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import SHARPER, claim, shared
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    Outcome,
    at_most,
    identity,
    nonnegative,
    tested,
    vanishes,
)
from cbl.problem import Problem
from cbl.rules.shortlist import WEIGHT, L, S, ShortlistGossip, Y, timetable
from cbl.simulate import Simulation

_PERIOD, _STEPS = 32, 33
w = sympy.Rational(WEIGHT)


class _Run(NamedTuple):
    problem: Problem
    network: Network
    batches: np.ndarray  # [step, agent, hypothesis]
    states: np.ndarray  # the engine's after each step, [step, slot, agent, hypothesis]
    bits: int


@shared
def _runs() -> list[_Run]:
    """A clique with a tail, whose links have unequal chances; and a ring that loses messages."""
    runs, rng = [], np.random.default_rng(0)
    for network in Network.from_graph(nx.lollipop_graph(19, 3)), Network.ring(7).lossy(0.2, 3):
        n, m = network.agents, 13
        tables = rng.dirichlet(np.ones(4), (n, m)), rng.dirichlet(np.ones(4), n)
        problem = Problem(*tables, prior=rng.dirichlet(np.ones(m), n))
        seen, states = cases.signals(problem, _PERIOD * _STEPS), []
        run = Simulation(problem, network, ShortlistGossip(_PERIOD), observations=seen)
        for step in range(1, _STEPS + 1):
            run.advance(step * _PERIOD)
            states.append(run.stepper.beliefs.state[..., :m].swapaxes(0, 1).copy())
        batches = cases.evidence(problem, seen).reshape(_STEPS, _PERIOD, n, m).sum(axis=1)
        runs.append(_Run(problem, network, batches, np.array(states), int(run.status["bits"])))
    return runs


def _gaps_and_cap(held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    g = held.max(axis=-1, keepdims=True) - held
    return g, 0.4 * g.sum(axis=-1, keepdims=True) / (g.shape[-1] - 1.5)


def _said(held: np.ndarray, k: int) -> str:
    g, (c,) = _gaps_and_cap(held)
    e = int(np.clip(np.round(4 * np.log2(c / (k * _PERIOD) + 1e-99)), -95, 31))
    listed = np.flatnonzero(g <= k * _PERIOD * 2 ** (e / 4) / (k & -k))
    if listed.size == g.size:
        return "0" * 7
    length, b = f"{listed.size:b}", int(np.log2(g.size / listed.size))
    gaps = np.diff(listed, prepend=-1) - 1
    rice = ("0" * (gap >> b) + f"{2**b + gap % 2**b:b}" for gap in gaps)
    return f"{e + 96:07b}" + "0" * (len(length) - 1) + length + "".join(rice)


def _heard(bits: str, m: int, k: int) -> np.ndarray:
    if int(bits[:7], 2) == 0:
        return np.zeros(m)
    say = np.full(m, k * _PERIOD * 2 ** ((int(bits[:7], 2) - 96) / 4) / (k & -k))
    end = 2 * bits.index("1", 7) - 6
    count, rest, theta = int(bits[7:end], 2), bits[end:], -1
    b = int(np.log2(m / count))
    for _ in range(count):
        quotient = rest.index("1")
        theta += (quotient - 1) * 2**b + int(rest[: quotient + 1 + b], 2) + 1
        say[theta], rest = 0, rest[quotient + 1 + b :]
    return say


@claim(
    "shortlist-rule",
    title="The engine's shortlist gossip is the rule that is analysed",
    group=SHARPER,
    statement="Its meetings, bits, flows and beliefs follow docs/shortlist-gossip.md.",
    formula=r"S_i \leftarrow S_i + \tfrac58 (\mathrm{say}_i - \mathrm{say}_j)",
    assumptions="Two-way links, which may be lossy.",
    method="The rule is written out in NumPy, with each message a string of bits and each flow "
    "decoded from those alone. It shares only the timetable and the random streams.",
    recorded=HOLDS,
)
def rule() -> Iterator[Outcome]:
    for problem, network, batches, states, engine_bits in _runs():
        (n, m), linked = problem.prior.shape, network.matrix.toarray() > 0
        keys, (edges, slots) = agent_keys(0, COMPRESSION, n), timetable(network)
        rounds = zip(range(_PERIOD * _STEPS), network.live_links(), strict=False)
        live = [links.toarray() for _, links in rounds]
        own, inflow, beliefs, bits = problem.log_prior, np.zeros((n, m)), [], 0
        for k, batch in enumerate(batches[:-1], start=1):
            own = own + batch
            held = own + k / max(1, k - 1) * inflow
            for (i, j), t in zip(edges, k * _PERIOD + slots, strict=True):
                common = (linked[i] & linked[j]).sum() - 2
                coin = round_key(round_key(keys[i], j), k) / 2.0**64
                if coin < min(31 / 32, 16 / (common + 1)):
                    mine, theirs = _said(held[i], k), _said(held[j], k)
                    bits += len(mine + theirs)
                    if live[t][i, j] and live[t][j, i]:
                        f = 5 / 8 * (_heard(mine, m, k) - _heard(theirs, m, k))
                        held[i], held[j] = held[i] + f, held[j] - f
            inflow = held - own
            beliefs.append(-np.minimum(*_gaps_and_cap(held)))
        yield vanishes(f"Log-beliefs of {n} agents", states[1:, Y] - beliefs, tolerance=1e-8)
        yield vanishes("Their bits", engine_bits - bits, tolerance=0)


@claim(
    "shortlist-sum",
    title="Shortlist gossip neither makes nor loses evidence",
    group=SHARPER,
    statement="Summed over agents, S equals L: the log-priors and all the log-likelihoods.",
    formula=r"\sum_i S_i = \sum_i L_i",
    assumptions="Both ends apply a meeting, or neither.",
    method="By induction: a meeting leaves the sum of S − L as it is, and a batch multiplies it. "
    "The engine's sums are compared too.",
    recorded=PROVED,
)
def conserved() -> Iterator[Outcome]:
    S_i, S_j, say_i, say_j, L_i, G, r = sympy.symbols("S_i S_j say_i say_j L_i G r")
    met = S_i + w * (say_i - say_j), S_j + w * (say_j - say_i)
    yield identity("A meeting", sum(met) - (S_i + S_j))
    rescaled = r * S_i + (1 - r) * L_i + G
    yield identity("A batch", rescaled - (L_i + G) - r * (S_i - L_i))
    for run in _runs():
        exact = (run.problem.log_prior + run.batches.cumsum(axis=0)).sum(axis=1, keepdims=True)
        yield vanishes("ΣS and ΣL", run.states[:, [S, L]].sum(axis=2) - exact, tolerance=1e-7)


@claim(
    "shortlist-max",
    title="No meeting of shortlist gossip raises an agent's largest entry",
    group=SHARPER,
    statement="After a meeting, each entry lies at least 3g/8 below the agent's former max S.",
    formula=r"S_i' \le \max S_i - \tfrac38 g_i",
    assumptions="0 ≤ say ≤ g at both ends, which holds for any D ≥ 0.",
    method="An exact certificate, with the two gaps scaled into [0, 1]. In the engine, no "
    "period's meetings may raise an agent's max S.",
    recorded=PROVED,
)
def maximum() -> Iterator[Outcome]:
    g, other, a, b = sympy.symbols("g g_j a b")  # say_i = a g and say_j = b g_j
    after = -g + w * (a * g - b * other)
    box = dict.fromkeys((g, other, a, b), (0, 1))
    yield nonnegative("S′ − max S ≤ −3g/8", box, -3 * g / 8 - after)
    for run in _runs():
        k = np.arange(1, _STEPS)[:, None, None]
        own, held = run.states[1:, L], run.states[1:, S]
        met = own - run.batches[1:] + k / (k + 1) * (held - own)  # before the next batch came
        rise = met.max(axis=2) - run.states[:-1, S].max(axis=2)
        yield vanishes("Rises of max S", np.maximum(rise, 0), tolerance=1e-8)


@claim(
    "shortlist-odds",
    title="What all agents of shortlist gossip believe, the evidence supports",
    group=SHARPER,
    statement="If every agent gives θ odds of at least R > 1 over θ′, so does the mean of L. One "
    "agent alone can overstate the evidence.",
    formula=r"\min_i \log\frac{\mu_i(\theta)}{\mu_i(\theta')} > 0 \;\Rightarrow\; "
    r"\min_i \log\frac{\mu_i(\theta)}{\mu_i(\theta')} \le \bar L(\theta) - \bar L(\theta')",
    assumptions="L holds the batches on which the agents have met.",
    method="Odds above 1 need g(θ) < g(θ′), and there the cap can only narrow the difference: a "
    "certificate for each place of the cap. Then average, by shortlist-sum. The engine's beliefs "
    "are tested on every pair of hypotheses.",
    recorded=PROVED,
)
def odds() -> Iterator[Outcome]:
    low, width, x = sympy.symbols("g width x")
    high, box = low + width, dict.fromkeys((low, width, x), (0, 1))
    capped = (x * low, x * low), (low, low + x * width), (low, high)  # c below, between, above
    yield nonnegative("The cap narrows", box, *(high - low - (b - a) for a, b in capped))
    overstated = 0
    for run in _runs():
        exact = (run.problem.log_prior + run.batches.cumsum(axis=0))[:-1].mean(axis=1)
        exact, beliefs = exact[..., None] - exact[:, None], run.states[1:, Y]
        believed = beliefs[..., None] - beliefs[:, :, None]
        joint = believed.min(axis=1)
        yield at_most("The least log-odds", joint[joint > 0], exact[joint > 0])
        overstated += int((believed.max(axis=1) > abs(exact) + 1).sum())
    yield tested(overstated, f"One agent overstated the odds in {overstated:,} cases.")

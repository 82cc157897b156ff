"""Exact results on stubborn agents, forgetting and social sampling: see docs/robustness.md."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import sympy
from scipy.special import log_softmax

from cbl.compress import QSGD, Full, NearestQSGD, RandK, TopK
from cbl.network import Network
from cbl.paper.claims.ledger import SHARPER, claim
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
from cbl.rules import ClippedBeliefs, CompressedBeliefs, RobustBeliefs, Rule, SocialSampling
from cbl.simulate import replay
from theory import robustness


def _networks() -> list[Network]:
    return [Network.path(4), Network.torus(6), Network.from_graph(nx.star_graph(4))]


def _log_beliefs(G: np.ndarray, network: Network, rule: Rule, **options: Any) -> np.ndarray:
    """[round, agent, hypothesis], from Y⁰ = 0."""
    return np.array([state.Y for state in replay(0 * G[0], G, network, rule, **options)])


def _constant(log_odds: list[float], rounds: int) -> np.ndarray:
    """Each agent's evidence for the first of two hypotheses, in every round."""
    return np.tile(np.outer(log_odds, [0.5, -0.5]), (rounds, 1, 1))


@claim(
    "stubborn-limit",
    title="One stubborn agent stops Eq. 5 from learning",
    group=SHARPER,
    statement="If an agent holds Y = y, the others' log-beliefs stop growing. They settle at y "
    "plus a constant that does not depend on y, so the agent can put any hypothesis first for all.",
    formula=r"\mathbb{E} Y^t \to \mathbf{1} y^\top + (\gamma V)^{-1} \bar g",
    assumptions="ω = 1. V is I − A without that agent's row and column, and ḡ = 𝔼G.",
    method="The engine is run to its limit on constant evidence, with each agent of three networks "
    "stubborn in turn.",
    recorded=HOLDS,
)
def stubborn_limit() -> Iterator[Outcome]:
    rng, misses = np.random.default_rng(0), []
    for network in _networks():
        for agent in range(n := network.agents):
            g, held, honest = rng.normal(size=(n, 3)), -rng.random(3), np.arange(n) != agent
            rule, G = CompressedBeliefs(Full(), 0.9), np.tile(g, (700, 1, 1))
            last = _log_beliefs(G, network, rule, stubborn={agent: held})[-1]
            limit, _ = robustness.steady_state(network.matrix, g, 0.9, 0, honest, held[None])
            misses.append(abs(last[honest] - limit).max())
    yield vanishes("The engine against the limit", misses, 1e-6)


@claim(
    "clipped-pull",
    title="Clipping bounds what liars can do",
    group=SHARPER,
    statement="In each round, every entry of the k honest agents' mean Y moves by their mean G to "
    "within cw/k, whatever the others send. Here w is the weight of their links to the others.",
    formula=r"\left| \bar Y^{t+1} - \bar Y^t - \bar G^{t+1} \right| \le c\,w/k",
    assumptions="ClippedBeliefs, on an undirected network, with centred G.",
    method="The engine, against liars who jump about, under three operators; and a steady liar "
    "who attains the bound, which cuts a slope of 1 to 2/3.",
    recorded=HOLDS,
)
def clipped_pull() -> Iterator[Outcome]:
    rng, pulls, bounds = np.random.default_rng(0), [], []
    for network in _networks():
        for Q, liars in ((Full(), 1), (TopK(1), 2), (QSGD(2), 1)):
            G, honest = rng.normal(size=(60, network.agents, 4)), np.arange(network.agents) >= liars
            G -= G.mean(axis=2, keepdims=True)
            lies = -1e4 * rng.random((liars, 61, 4))
            stubborn = {agent: lies[agent].__getitem__ for agent in range(liars)}
            Y = _log_beliefs(G, network, ClippedBeliefs(Q, clip=0.5), stubborn=stubborn)
            pulls.append(abs((np.diff(Y, axis=0) - G[1:])[:, honest].mean(axis=1)).max())
            bounds.append(robustness.clipped_pull(network.matrix, honest, 0.5))
    yield at_most("The largest pull", pulls, np.array(bounds))
    rule, liar = ClippedBeliefs(Full(), 1.0, clip=0.5), {2: lambda t: [-1e6, 0]}
    Y = _log_beliefs(_constant([1, 1, 1], 30), Network.complete(3), rule, stubborn=liar)
    yield vanishes("A slope of 2/3", (Y[-1, :2] - Y[-2, :2]) @ [1, -1] - 2 / 3)


@claim(
    "no-exact-defence",
    title="No rule finds the honest agents' optimum against every liar",
    group=SHARPER,
    statement="With evidence (1, 1, −3), the three agents' answer has slope −1/3. If the third "
    "only pretends to have that evidence, the honest answer has slope 1. The first two agents get "
    "the same messages in both cases, so any rule is wrong in one.",
    formula=r"(1 + 1 - 3)/3 < 0 < (1 + 1)/2",
    assumptions="A liar can send whatever an honest agent could.",
    method="For each rule, a liar who holds in each round the belief that the honest third agent "
    "had, while its own evidence is 1.",
    recorded=HOLDS,
)
def no_exact_defence() -> Iterator[Outcome]:
    network, differences = Network.complete(3), []
    truthful, pretended = _constant([1, 1, -3], 200), _constant([1, 1, 1], 200)
    Q = NearestQSGD(4)  # on two hypotheses it keeps rows centred
    for rule in (CompressedBeliefs(Q, centre=True), *(ClippedBeliefs(Q, clip=c) for c in (0.2, 5))):
        Y = _log_beliefs(truthful, network, rule)
        lies = log_softmax(np.vstack([[0, 0], Y[:, 2]]), axis=1)
        copied = _log_beliefs(pretended, network, rule, stubborn={2: lies.__getitem__})
        differences.append(abs(Y - copied)[:, :2].max())
    yield vanishes("The first two agents' log-beliefs, in the two cases", differences, 1e-8)
    slopes = truthful[0].mean(axis=0) @ [1, -1], pretended[0, :2].mean(axis=0) @ [1, -1]
    yield tested(
        slopes[0] < 0 < slopes[1], "The right slopes are {:.3g} and {:.3g}.".format(*slopes)
    )


@claim(
    "discounting",
    title="Forgetting is Eq. 5 on inflated evidence",
    group=SHARPER,
    statement="With forget = ε, Yᵗ is (1−ε)ᵗ times the Y of the same rule, with no forgetting, on "
    "the evidence Gᵗ/(1−ε)ᵗ. So every step below γ_crit stays stable.",
    formula=r"Y^t_\varepsilon[G] = (1-\varepsilon)^t \, Y^t_0[G^s/(1-\varepsilon)^s]",
    assumptions="Q(cx) = cQ(x) for c > 0, as for all of the paper's operators.",
    method="SymPy checks the induction step. The engine is then run both ways, under the paper's "
    "rule and, on lossy links, under RobustBeliefs.",
    recorded=PROVED,
)
def discounting() -> Iterator[Outcome]:
    Y, H, q, G, W = sympy.symbols("Y H q G W", commutative=False)
    keep, c, gamma = sympy.symbols("lambda c gamma", positive=True)  # c = λᵗ, and q = Q(Y − H)
    plain = Y - gamma * W * (H + q) + G / (keep * c)
    discounted = keep * (c * Y - gamma * W * (c * H + c * q)) + G
    yield identity("The induction step", discounted - keep * c * plain)
    rng, misses, decay = np.random.default_rng(0), [], 0.95 ** np.arange(1, 41)[:, None, None]
    for network in _networks():
        evidence = rng.normal(size=(40, network.agents, 6))
        for Q in (TopK(2), RandK(2), QSGD(2)):
            for rule, links in (
                (CompressedBeliefs(Q), network),
                (RobustBeliefs(Q), network.lossy(0.3)),
            ):
                forgetful = _log_beliefs(evidence, links, replace(rule, forget=0.05))
                misses.append(
                    abs(forgetful - decay * _log_beliefs(evidence / decay, links, rule)).max()
                )
    yield vanishes("The engine, both ways", misses)


@claim(
    "index-alone",
    title="An index alone cannot meet Eq. 2",
    group=SHARPER,
    statement="An operator with finitely many outputs, all of norm at most B, breaks Eq. 2 for "
    "every ω > 0, at any x with ‖x‖ > 2B/ω. So the theorems do not cover social sampling.",
    formula=r"\|Q(x) - x\| \ge \|x\| - B > \sqrt{1-\omega}\,\|x\|",
    assumptions="None.",
    method="A certificate for (1 − b)² ≥ 1 − ω where b = B/‖x‖ ≤ ω/2, with a margin of b²; and the "
    "rule's own operator on such vectors.",
    recorded=PROVED,
)
def index_alone() -> Iterator[Outcome]:
    omega, share = sympy.symbols("omega s")
    b = share * omega / 2
    yield nonnegative(
        "The excess", {omega: (0, 1), share: (0, 1)}, (1 - b) ** 2 - (1 - omega) - b**2
    )
    Q, omegas = SocialSampling(weight=3.0).operator, 10.0 ** -np.arange(1, 6)
    vectors = np.outer(2.1 * 3 / omegas, [1, 0, 0])
    gains = np.array([1 - ((Q(x) - x) ** 2).sum() / (x @ x) for x in vectors])
    evidence = f"Its ω there is at most {(gains / omegas).max():.3g} times the one tried."
    yield tested((gains < omegas).all(), evidence, omegas.size)

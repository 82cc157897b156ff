"""The paper's setting as this package builds it: the weights and the observations."""

from collections.abc import Iterator
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import chdtrc

from cbl.compress import RandK
from cbl.network import Network
from cbl.paper.claims.ledger import MEASUREMENTS, claim
from cbl.paper.claims.outcomes import HOLDS, Outcome, tested, vanishes
from cbl.problem import Problem
from cbl.rules import CompressedBeliefs
from cbl.simulate import trace


@claim(
    "setting-weights",
    title="Networks have Section V's weights",
    group=MEASUREMENTS,
    statement="Each topology has its graph's edges, with Metropolis weights, and δ and β are those "
    "of that matrix.",
    formula=r"A_{ij} = \frac{1}{\max\{d_i + 1, d_j + 1\}}",
    assumptions="d_i is the degree of agent i, and the diagonal makes each row sum to 1.",
    method="The matrix is written out from NetworkX's graph, and its eigenvalues are found anew.",
    recorded=HOLDS,
)
def weights() -> Iterator[Outcome]:
    random = Network.erdos_renyi(30, 0.2)
    irregular = nx.star_graph(6), nx.barbell_graph(4, 2), nx.complete_bipartite_graph(3, 3)
    pairs = [
        (Network.path(7), nx.path_graph(7)),
        (Network.ring(8), nx.cycle_graph(8)),
        (Network.torus(20), nx.grid_2d_graph(4, 5, periodic=True)),
        (Network.complete(5), nx.complete_graph(5)),
        (random, nx.Graph(np.triu(random.matrix.toarray(), 1) > 0)),
        *((Network.from_graph(graph), graph) for graph in irregular),
    ]
    entries, spectra = [], []
    for network, graph in pairs:
        edges = nx.to_numpy_array(graph, weight=None)
        degrees = edges.sum(axis=1)
        A = edges / np.maximum.outer(degrees + 1, degrees + 1)
        A += np.diag(1 - A.sum(axis=1))
        entries += list((network.matrix.toarray() - A).ravel())
        *others, _ = np.linalg.eigvalsh(A)
        expected = 1 - max(map(abs, others)), 1 - min(others), max(others)
        spectra.append(np.subtract((network.delta, network.beta, network.lambda2), expected))
    yield vanishes("The weights", entries)
    yield vanishes("δ, β and λ₂", spectra)


@claim(
    "setting-observations",
    title="Observations are independent draws from the truth",
    group=MEASUREMENTS,
    statement="Agent i's signals follow f_i. They and the operator's random choices are "
    "independent across agents, rounds and seeds, and of each other.",
    formula=r"\mathbb{P}(S_i^t = a, S_j^r = b) = f_i(a)\, f_j(b)",
    assumptions="(i, t) ≠ (j, r).",
    method="Signals and rand_1's choices are read from a run of ten agents, for two seeds and for "
    "two rounds in succession. Each pair of these gets a chi-squared test against the product of "
    "its laws, at the level 0.001 for all at once.",
    recorded=HOLDS,
)
def observations() -> Iterator[Outcome]:
    n, size, samples, rng = 10, 3, 2000, np.random.default_rng(0)
    truth = rng.dirichlet(np.full(size, 10), n)
    problem = Problem(rng.dirichlet(np.ones(size), (n, size)), truth)
    arguments = problem, Network.ring(n), CompressedBeliefs(RandK(1))
    drawn, laws = [], []
    for seed in (0, 1):
        states = list(trace(*arguments, rounds=2 * samples, seed=seed))
        G, messages = np.array([(each.G, each.messages) for each in states]).swapaxes(0, 1)
        seen = np.isclose(G[:, :, :1], np.log(problem.likelihoods[:, 0]))
        for indicators, law in ((seen, truth), (messages != 0, np.full((n, size), 1 / size))):
            drawn += [*indicators[0::2].swapaxes(0, 1), *indicators[1::2].swapaxes(0, 1)]
            laws += [*law, *law]
    scores = []
    for (one, law), (other, other_law) in combinations(zip(drawn, laws, strict=True), 2):
        counts, expected = (1.0 * one).T @ other, samples * np.outer(law, other_law)
        scores.append(((counts - expected) ** 2 / expected).sum())
    p = min(1, len(scores) * chdtrc(size**2 - 1, max(scores)))
    evidence = f"The worst of {len(scores):,} pairs has p = {p:.2g}, corrected for their number."
    yield tested(p > 1e-3, evidence, len(scores))

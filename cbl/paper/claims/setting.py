"""The paper's setting as this package builds it: weights, problems, observations and steps."""

from collections.abc import Iterator
from itertools import combinations, product

import networkx as nx
import numpy as np
from scipy.special import chdtrc, rel_entr

import theory
from cbl.compress import Full, RandK, TopK
from cbl.network import Network
from cbl.paper.claims.ledger import MEASUREMENTS, claim
from cbl.paper.claims.outcomes import HOLDS, Outcome, at_most, tested, vanishes
from cbl.problem import Problem
from cbl.rules import CompressedBeliefs
from cbl.simulate import run, trace
from theory import symbolic


@claim(
    "setting-weights",
    title="Networks have Section V's weights",
    group=MEASUREMENTS,
    statement="Each topology has its graph's edges, with Metropolis weights, and δ and β are those "
    "of that matrix.",
    formula=r"A_{ij} = \frac{1}{\max\{d_i + 1, d_j + 1\}}",
    assumptions="d_i is the degree of agent i, and the diagonal makes each row sum to 1.",
    method="The matrix is written out from NetworkX's graph, and its eigenvalues are found anew. "
    "A random graph's number of edges must lie within 5 standard errors of its mean.",
    recorded=HOLDS,
)
def weights() -> Iterator[Outcome]:
    random = Network.erdos_renyi(30, 0.2)
    irregular = nx.star_graph(6), nx.barbell_graph(4, 2), nx.complete_bipartite_graph(3, 3)
    pairs = [
        (Network.path(7), nx.path_graph(7)),
        (Network.ring(8), nx.cycle_graph(8)),
        (Network.torus(20), nx.grid_2d_graph(4, 5, periodic=True)),
        (Network.torus(625), nx.grid_2d_graph(25, 25, periodic=True)),  # by sparse eigenvalues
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
        entries.append(abs(network.matrix.toarray() - A).max())
        *others, _ = np.linalg.eigvalsh(A)
        expected = 1 - max(map(abs, others)), 1 - min(others), max(others)
        spectra.append(np.subtract((network.delta, network.beta, network.lambda2), expected))
    yield vanishes("The weights", entries)
    yield vanishes("δ, β and λ₂", spectra)
    n, scores = 400, []
    for label, p in (("er-log", 2 * np.log(n) / n), ("er-sqrt", 2 / np.sqrt(n))):
        mean = p * n * (n - 1) / 2
        scores.append(abs(Network.parse(f"{label}:{n}").links / 2 - mean) / np.sqrt(mean * (1 - p)))
    yield at_most("Edges of Erdős–Rényi graphs, in standard errors", scores, 5)


@claim(
    "setting-problem",
    title="F, Θ*, C₁ and α are as the paper defines them",
    group=MEASUREMENTS,
    statement="A problem's objective is Eq. 1, and its α is the least prior belief or likelihood "
    "of a possible signal. A close problem has the C₁ that was asked for, a planted one about "
    "0.09 at the paper's size, and both a uniform prior.",
    formula=r"F(\theta) = \frac{1}{n} \sum_i D_{\mathrm{KL}}"
    r"\left(f_i \,\|\, \ell_i(\cdot \mid \theta)\right)",
    assumptions="There are finitely many signals.",
    method="Each is worked out again from the tables: for both families of random problems, for a "
    "lopsided prior, and for two optimal hypotheses with a signal that never occurs.",
    recorded=HOLDS,
)
def objective() -> Iterator[Outcome]:
    close = Problem.random(5, 7, signals=4, gap=0.03)
    lopsided = Problem(close.likelihoods, close.truth, prior=[1e-9, *[(1 - 1e-9) / 6] * 6])
    tied = Problem([[[0.6, 0.3, 0.1], [0.3, 0.6, 0.1], [0.2, 0.79, 0.01]]] * 2, [[0.5, 0.5, 0]] * 2)
    differences = [close.gap - 0.03, *(close.prior - 1 / 7).ravel()]
    for each in (close, Problem.planted(5, 7), lopsided, tied):
        truth = np.asarray(each.truth)[:, None]
        F = rel_entr(truth, each.likelihoods).sum(axis=2).mean(axis=0)
        gaps = F - F.min()
        alpha = each.likelihoods.min(where=truth > 0, initial=each.prior.min())
        differences += [*(each.objective - F), *(each.gaps - gaps), each.alpha / alpha - 1]
        differences.append(each.gap - gaps[gaps > 1e-12].min())
        differences.append(len({*each.optimal} ^ {*np.flatnonzero(gaps <= 1e-12)}))
    yield vanishes("Reported against recomputed", differences)
    planted = Problem.planted(100, 400).gap
    yield tested(0.07 < planted < 0.11, f"At the paper's size a planted C₁ is {planted:.3f}.")


@claim(
    "setting-steps",
    title="A named step is the step of that name",
    group=MEASUREMENTS,
    statement='A run at "paper", "repaired" or "dagger" uses γ*, γ** or γ†. With no step given, it '
    "stays below the stability threshold.",
    formula=r"\gamma_{\mathrm{default}} = \min\{1, 0.9\,\gamma_{\mathrm{crit}}\}",
    assumptions="The formulas are those that the entry `constants` checks.",
    method="The step that a run reports is compared with the formula, at its δ, β and ω.",
    recorded=HOLDS,
)
def steps() -> Iterator[Outcome]:
    formulas = {
        "paper": symbolic.gamma,
        "repaired": symbolic.gamma_repaired,
        "dagger": symbolic.gamma_dagger,
        None: 9 * symbolic.gamma_crit / 10,
    }
    network, problem, ratios = Network.path(5), Problem.random(5, 8), []
    for name, (operator, omega) in product(formulas, ((TopK(2), 1 / 4), (Full(), 1))):
        step = theory.evaluate(formulas[name], delta=network.delta, beta=network.beta, omega=omega)
        result = run(problem, network, CompressedBeliefs(operator, name), rounds=1, progress=False)
        ratios.append(result.settings["gamma"] / min(1, step) - 1)
    yield vanishes("The step against its formula", ratios)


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

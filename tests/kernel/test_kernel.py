from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_operator import Dropout

import cbl
from cbl.compress import parse
from cbl.rules.literal import algorithm_1

LABELS = [
    "top:1",
    "top:3",
    "top:50%",
    "top:4:20",
    "rand:3",
    "rand:50%",
    "qsgd:2",
    "qsgd:6",
    "dqsgd:3",
    "sign",
    "rms",
    "full",
]
NETWORKS = [cbl.Network.torus(9), cbl.Network.complete(5), cbl.Network.from_graph(nx.star_graph(4))]


def exact(rows):
    return np.array([[float(Fraction(x)) for x in row.split()] for row in rows])


def test_a_trajectory_computed_in_fractions():
    Y0 = [[-1, -2, -3], [-5, -2, -1], [-2, -4, -1]]
    G = [
        [[-1, -6, -11], [-4, -9, -3], [-7, -1, -6]],
        [[-8, -2, -7], [-11, -6, -1], [-3, -10, -6]],
        [[-4, -9, -3], [-7, -3, -10], [-10, -8, -6]],
        [[-11, -5, -10], [-3, -11, -8], [-6, -6, -6]],
        [[-7, -1, -6], [-10, -8, -6], [-2, -4, -6]],
    ]
    Y5 = [
        "-361585/10368 -17891/648 -42349/1152",
        "-94189/2592 -23345/648 -37307/1152",
        "-319195/10368 -5405/162 -1481/48",
    ]
    H5 = ["-28385/1728 -197/18 -3059/96", "-2753/144 -814/27 -149/8", "-25631/864 -215/9 -13"]
    for engine in (cbl.replay, algorithm_1):
        *_, last = engine(Y0, G, cbl.Network.path(3), cbl.CompressedBeliefs(cbl.TopK(1), 0.25))
        np.testing.assert_allclose(last.Y, exact(Y5), rtol=1e-13)
        np.testing.assert_allclose(last.H, exact(H5), rtol=1e-13)


def assert_equals_algorithm_1(network, rule, rounds, m=43):
    problem = cbl.Problem.random(network.agents, m)
    states = list(cbl.trace(problem, network, rule, rounds=rounds, seed=3))
    literal = algorithm_1(problem.log_prior, [s.G for s in states], network, rule, seed=3)
    for ours, theirs in zip(states, literal, strict=True):
        for name in ("Y", "H", "messages"):
            np.testing.assert_allclose(
                getattr(ours, name), getattr(theirs, name), rtol=0, atol=1e-10
            )


@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network.label)
@pytest.mark.parametrize("Q", [*map(parse, LABELS), Dropout()], ids=lambda Q: Q.label)
def test_the_kernel_equals_literal_algorithm_1(network, Q):
    assert_equals_algorithm_1(network, cbl.CompressedBeliefs(Q), rounds=60)


@pytest.mark.parametrize("option", [{}, {"normalise": True}, {"centre": True}], ids=str)
def test_so_it_does_over_300_rounds_and_with_its_options(option):
    assert_equals_algorithm_1(
        cbl.Network.ring(4), cbl.CompressedBeliefs(cbl.RandK(5), **option), 300
    )


@given(
    Q=st.sampled_from([cbl.Full(), cbl.TopK(ratio=1), cbl.RandK(ratio=1)]),
    gamma=st.floats(0.01, 1),
    m=st.integers(2, 40),
    seed=st.integers(0, 99),
)
def test_omega_1_is_eq_8(Q, gamma, m, seed):
    rng = np.random.default_rng(seed)
    problem = cbl.Problem(
        rng.dirichlet([1] * 3, (6, m)), rng.dirichlet([1] * 3, 6), rng.dirichlet([1] * m, 6)
    )
    setting = problem, cbl.Network.erdos_renyi(6, 0.5, seed)
    ours, eq_8 = (
        cbl.run(*setting, rule, rounds=30, seed=seed).log_beliefs
        for rule in (cbl.CompressedBeliefs(Q, gamma), cbl.LogLinear(gamma))
    )
    np.testing.assert_allclose(ours, eq_8, atol=1e-10)


@pytest.mark.parametrize("k", [1, 7, 25, 90])
def test_top_k_stays_exact_as_its_hints_go_stale(k):
    """Whole-number evidence makes ties, and its scale jumps from round to round."""
    rng = np.random.default_rng(k)
    G = rng.integers(-3, 4, (200, 2, 200)) * 2.0 ** rng.integers(-8, 9, (200, 1, 1))
    D, rule = np.zeros((2, 200)), cbl.CompressedBeliefs(cbl.TopK(k), 2.0**-7)
    for state in cbl.replay(D, G, cbl.Network.path(2), rule):
        assert (
            np.count_nonzero(state.messages, axis=1) == np.minimum(k, np.count_nonzero(D, axis=1))
        ).all()
        left = np.where(state.messages != 0, 0, abs(D)).max(axis=1)
        sent = np.where(state.messages != 0, abs(D), np.inf).min(axis=1)
        assert (left <= sent + 1e-9).all()
        D = state.Y - state.H


def test_a_period_sums_its_evidence_into_one_step():
    problem, network = cbl.Problem.random(4, 10), cbl.Network.path(4)
    each = cbl.CompressedBeliefs(cbl.TopK(3), 0.1)
    G = np.array([s.G for s in cbl.trace(problem, network, each, rounds=60)])
    *_, last = cbl.replay(problem.log_prior, G.reshape(12, 5, 4, 10).sum(axis=1), network, each)
    batched = cbl.CompressedBeliefs(cbl.TopK(3), 0.1, period=5)
    *_, ours = cbl.trace(problem, network, batched, rounds=60)
    np.testing.assert_allclose(ours.Y, last.Y, atol=1e-10)
    assert cbl.run(problem, network, batched, rounds=60).bits_per_link == 12 * cbl.TopK(3).bits(10)

"""The bounds that are true, on networks, inputs and operators that Hypothesis chooses."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import cbl
import theory
from cbl.paper.claims import cases
from theory import inequalities, symbolic

ROUNDS = 25


@st.composite
def inputs(draw):
    """Any weighted network, and a short pattern of log-likelihoods in [−1, 0] that repeats."""
    n, m = draw(st.integers(2, 6)), draw(st.integers(2, 5))
    weights = np.triu(draw(arrays(float, (n, n), elements=st.sampled_from([0, 0.02, 0.3, 1]))), 1)
    weights += 0.01 * np.eye(n, k=1)
    weights = weights + weights.T
    weights *= draw(st.sampled_from([0.1, 0.5, 0.99])) / weights.sum(axis=1).max()
    network = cbl.Network.from_matrix(weights + np.diag(1 - weights.sum(axis=1)))
    entries = st.sampled_from([-1.0, 0.0]) | st.floats(-1, -1e-3)
    Y0, *cycle = draw(arrays(float, (draw(st.integers(2, 4)), n, m), elements=entries))
    return cases.Input(network, Y0, np.resize(cycle, (ROUNDS, n, m)), np.exp(-1))


operators = st.sampled_from(
    [
        *(cbl.TopK(1), cbl.TopK(2), cbl.RandK(1), cbl.Full(), cbl.ScaledSign(), cbl.RMSQuantiser()),
        *(cbl.DeterministicQSGD(2), cases.Overshoot(0.1), cases.Overshoot(0.9)),
    ]
)
shares = st.floats(0.01, 1)


def holds(comparison):
    return (comparison.measured <= comparison.bound * (1 + 1e-9)).all()


@given(inputs(), shares)
def test_increments(case, gamma):
    run = cases.run(case, cbl.Full(), gamma)
    assert holds(inequalities.lemma_1(*run))
    assert holds(inequalities.increment(*run)) or gamma * case.network.beta > 1


@given(inputs(), operators, st.booleans())
def test_both_repairs_of_lemma_2(case, operator, apart):
    start = np.broadcast_to(case.Y0.mean(axis=0), case.Y0.shape) if apart else None
    assert holds(inequalities.lemma_2(*cases.run(case, operator, "repaired", start)))
    assert holds(inequalities.lemma_2(*cases.run(case, operator, "paper", start), valid=True))


@given(inputs(), operators)
def test_lemma_3_and_eq_13(case, operator):
    run = cases.run(case, operator, "paper")
    assert holds(inequalities.lemma_3(*run)) and holds(inequalities.eq_13(*run))


@given(inputs(), operators, shares)
def test_sharper_bounds(case, operator, share):
    network, omega = case.network, operator.omega(case.Y0.shape[1])
    dagger = theory.step_size("dagger", delta=network.delta, beta=network.beta, omega=omega)
    run = cases.run(case, operator, share * dagger)
    assert holds(inequalities.tracking(*run)) and holds(inequalities.tracking(*run, residual=True))
    largest = theory.evaluate(symbolic.gamma_contraction, beta=network.beta, omega=omega)
    assert holds(inequalities.contraction(*cases.run(case, operator, min(1.0, largest))))


def test_the_sharper_increment_needs_its_condition():
    network = cbl.Network.from_matrix([[0.01, 0.99], [0.99, 0.01]])
    flipping = cases.pattern(network, (np.arange(200)[:, None] + np.arange(2)) % 2 == 0)
    assert not holds(inequalities.increment(*cases.run(flipping, cbl.Full(), 1.0)))


def test_the_comparison_catches_the_printed_lemma_2():
    runs = list(cases.from_eigenvectors(symbolic.gamma))
    assert not all(holds(inequalities.lemma_2(*run)) for run in runs)

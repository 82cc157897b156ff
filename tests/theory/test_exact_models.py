"""The closed forms that stand in for runs: rand_k's moments and the Hadamard example."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.linalg import hadamard as hadamard_matrix

import cbl
import theory
from theory import hadamard, rand_k, trajectory

PATH = np.array([[2, 1, 0], [1, 1, 1], [0, 1, 2]]) * Fraction(1, 3)


def test_rand_k_moments_are_exact_in_fractions():
    Y0 = np.array([[-1], [-2], [-3]], dtype=object)
    G = np.array([[-1, -3, -2], [-2, -1, -1], [-3, -1, -2]], dtype=object)[:, :, None]
    *_, (mean, covariance, _) = rand_k.states(Y0, G, PATH, Fraction(1, 4), Fraction(1, 3))
    assert list(map(str, mean[:3, 0])) == ["-338065/46656", "-109/16", "-370523/46656"]
    variances = ["60661099/362797056", "384309385/544195584", "310224425/1088391168"]
    assert list(map(str, covariance.diagonal()[:3])) == variances


def test_the_first_messages_bound_the_error_from_below():
    gamma, G = 0.05, np.tile([0, -0.01], (200, 3, 1))
    exact = rand_k.moments(np.full((3, 2), -np.log(2)), G, PATH.astype(float), gamma, 0.5)
    for t in (1, 10, 199):
        both_modes = [rand_k.share_left_by_first_messages(t, 3, gamma * w, 0.5) for w in (1 / 3, 1)]
        assert 0 < sum(both_modes) * exact.e[0] <= exact.x[t] * (1 + 1e-12)
        assert t > 1 or float(sum(both_modes) * exact.e[0]) == pytest.approx(exact.x[1])


@pytest.mark.parametrize("every", [1, 4])
def test_eq_8_in_closed_form(every):
    N, *G = np.random.default_rng(0).random((13, 3, 2))
    A = np.array([[1, 9, 0], [9, 0.5, 0.5], [0, 0.5, 9.5]]) / 10
    found = trajectory.uncompressed(N, G, A, 0.9, every)
    stepped = [N := 0.1 * N + 0.9 * A @ N + evidence for evidence in G]
    assert found == pytest.approx(np.array(stepped[every - 1 :: every]))


def test_rand_k_moments_are_the_mean_over_every_path():
    A, gamma = PATH.astype(float), 0.4
    Y0, *G = -np.random.default_rng(0).random((4, 3, 2))

    def path(choices):
        Y, H = Y0, 0 * Y0
        for t, (evidence, kept) in enumerate(zip(G, np.reshape(choices, (3, 3)), strict=True)):
            H = H + np.eye(2)[kept] * (Y - H)
            Y = Y + gamma * (A @ H - H) + evidence
            yield cbl.Round(t + 1, Y, evidence, H)

    paths = [trajectory.errors(Y0, path(each), A, gamma) for each in product((0, 1), repeat=9)]
    averaged, exact = trajectory.measure(paths), rand_k.moments(Y0, G, A, gamma, 0.5)
    for name in ("z", "x", "e", "d", "bias"):
        assert getattr(exact, name) == pytest.approx(getattr(averaged, name), abs=1e-12)


def test_the_transform_is_sylvesters_matrix():
    assert (hadamard.transform(np.eye(32, dtype=int)) == hadamard_matrix(32)).all()


def test_a_small_hadamard_example_agrees_with_its_table_and_the_engine():
    example = hadamard.Example(signals=16, log_odds=2.0, tilt=0.1)
    p = 1 / (1 + np.exp(-example.log_odds))
    table = np.where(hadamard_matrix(16)[1:] == 1, p, 1 - p) / 8
    problem, network = cbl.Problem([table] * 2, [example.truth] * 2), cbl.Network.complete(2)
    assert problem.gaps == pytest.approx([0] + [example.setting["c1"]] * 14)
    assert problem.alpha == pytest.approx(example.setting["alpha"])

    signals = np.random.default_rng(0).choice(16, (20_000, 2), p=example.truth)
    rule = cbl.CompressedBeliefs(cbl.Full(), "paper")
    log_beliefs = cbl.run(problem, network, rule, observations=signals).log_beliefs
    ratios = log_beliefs[:, 1:] - log_beliefs[:, :1]
    (evidence,) = example.evidence(np.bincount(signals.ravel())[None])
    assert ratios.mean(axis=0) == pytest.approx(evidence)
    assert (
        abs(ratios - evidence).max() < theory.sharp_constants(**example.setting, gamma="paper").G2
    )


@pytest.mark.parametrize("rounds", [24 * 10**14, 18 * 10**15])
def test_counts_have_the_right_spread_at_quadrillions_of_rounds(rounds):
    example = hadamard.Example()
    counts = np.random.default_rng(0).multinomial(2 * rounds, example.truth, 4)
    assert (counts.sum(axis=1) == 2 * rounds).all()
    sums = hadamard.transform(counts)
    assert sums[:, 2:].std() == pytest.approx((2 * rounds) ** 0.5, rel=0.02)
    assert abs(sums[:, 1] - 2 * rounds * example.tilt).max() < 5 * (2 * rounds) ** 0.5

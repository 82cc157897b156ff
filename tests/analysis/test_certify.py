import numpy as np
import pytest
from scipy import stats

import cbl

NETWORK, PROBLEM = cbl.Network.ring(6), cbl.Problem.random(6, 12, signals=4, gap=0.1)


class Coin(cbl.Operator):
    def compress(self, x, rng):
        return x * (rng.random() < 0.5)

    def omega(self, m):
        return 0.5

    def bits(self, m):
        return 64 * m


def certified(operator, gamma=None, problem=PROBLEM, **options):
    return cbl.certify(problem, NETWORK, cbl.CompressedBeliefs(operator, gamma), **options)


@pytest.mark.parametrize("rho", [0.5, 1e-3, 1e-12])
def test_against_the_exact_law_of_two_coins(rho):
    """Each agent's log-ratio is its own last toss, and the mean of all the earlier ones."""
    problem = cbl.Problem([[[0.6, 0.4], [0.4, 0.6]]] * 2, [[0.6, 0.4]] * 2)
    rule = cbl.CompressedBeliefs(cbl.Full())
    T = cbl.certify(problem, cbl.Network.complete(2), rule, rho=rho).rounds

    def missed(t):
        tails = np.log(1e-8) / np.log(1.5) + (t - 1) - np.array([1, -1])
        return stats.binom.sf(np.ceil(tails) - 1, 2 * (t - 1), 0.4) @ [0.4, 0.6]

    assert missed(T) <= rho < missed(T // 4)


@pytest.mark.parametrize(
    ("operator", "theorem", "rounds"),
    [
        (cbl.Full(), "A", "in all rounds from {:,} on"),
        (cbl.RandK(12), "A", "in all rounds from {:,} on"),
        (cbl.TopK(3), "B", "in all rounds from {:,} to"),
        (cbl.TopK(12, value_bits=16), "B", "in all rounds from {:,} to"),
        (cbl.NearestQSGD(3), "B", "in all rounds from {:,} to"),
        (cbl.RandK(3), "C", "in any one round chosen from {:,} to"),
        (cbl.QSGD(3), "C", "in any one round chosen from {:,} to"),
    ],
)
def test_each_operator_has_its_theorem_and_runs_keep_to_it(operator, theorem, rounds):
    found, rule = certified(operator, 0.02), cbl.CompressedBeliefs(operator, 0.02)
    assert found.theorem == theorem and rounds.format(found.rounds) in found.statement
    assert "not peer-reviewed" in repr(found)
    result = cbl.run(PROBLEM, NETWORK, rule, rounds=found.rounds, threads=1)
    assert result.beliefs[:, PROBLEM.gaps > 0].max() < 1e-8
    assert certified(operator, 0.02, rho=1e-4).rounds > found.rounds


@pytest.mark.parametrize("operator", [cbl.TopK(1), cbl.NearestQSGD(2), cbl.RandK(1), cbl.QSGD(2)])
def test_it_gives_the_largest_step_at_which_a_theorem_applies(operator):
    found = certified(operator, 1.0)
    assert found.rounds is None and f"up to γ = {found.largest_gamma:g}" in found.reason
    assert certified(operator, found.largest_gamma).rounds
    assert certified(operator, 1.02 * found.largest_gamma).rounds is None


def test_it_says_why_no_theorem_applies():
    assert "may be random" in certified(Coin()).reason
    assert "rounding" in certified(cbl.Full(), 1e-11).reason
    close = cbl.Problem([[[0.5, 0.5], [0.5 + 1e-10, 0.5 - 1e-10]]] * 6, [[0.4, 0.6]] * 6)
    assert "no round up to 1e+15" in certified(cbl.Full(), problem=close).reason
    with pytest.raises(ValueError, match="rho"):
        certified(cbl.Full(), rho=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("operator", [cbl.Full(), cbl.TopK(1), cbl.RandK(1)])
def test_a_signal_that_is_never_seen_changes_nothing_and_ties_are_allowed(operator):
    likelihoods = np.array([[[0.5, 0.5], [0.5, 0.5], [0.9, 0.1]]] * 6)
    plain = cbl.Problem(likelihoods, likelihoods[:, 0])
    padded = np.pad(likelihoods, [(0, 0), (0, 0), (0, 1)])
    found = [certified(operator, 0.02, each) for each in (plain, cbl.Problem(padded, padded[:, 0]))]
    assert found[0].rounds and found[0] == found[1]


def test_top_20_is_certified_at_the_default_step_on_the_papers_torus():
    problem, network = cbl.Problem.random(100, 400), cbl.Network.torus(100)
    assert cbl.certify(problem, network, cbl.CompressedBeliefs(cbl.TopK(20))).rounds < 600_000

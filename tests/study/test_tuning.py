import math
import warnings

import pytest
from own_operator import Dropout

import cbl

PROBLEM, NETWORK = cbl.Problem.random(9, 40, gap=0.05), cbl.Network.path(9)


def rounds(Q, gamma, seeds=(0,)):
    rule = cbl.CompressedBeliefs(Q, min(1, gamma))
    with warnings.catch_warnings(action="error"):
        try:
            return sum(
                cbl.run(PROBLEM, NETWORK, rule, until=1e-8, seed=s, max_rounds=30_000).rounds
                for s in seeds
            )
        except ArithmeticError, UserWarning:
            return math.inf


@pytest.mark.parametrize("Q", [cbl.TopK(2), cbl.RandK(4), cbl.QSGD(2), cbl.Full()], ids=str)
@pytest.mark.parametrize("seeds", [[0], [1, 2]], ids=str)
def test_the_race_finds_what_running_the_whole_grid_would(Q, seeds):
    grid = [min(1, Q.omega(40) * factor) for factor in (0.25, 0.5, 1, 2, 4)]
    best = min(grid, key=lambda gamma: rounds(Q, gamma, seeds))
    assert cbl.tune(PROBLEM, NETWORK, Q, seed=seeds) == best


@pytest.mark.parametrize("near", [None, 0.05, 1])
def test_the_fine_search_beats_its_neighbours(near):
    Q = cbl.TopK(1)
    gamma = cbl.tune(PROBLEM, NETWORK, Q, grid="fine", near=near, max_rounds=30_000)
    assert (
        rounds(Q, gamma) <= min(rounds(Q, gamma * 2**0.25), rounds(Q, gamma / 2**0.25)) < math.inf
    )
    if near is None:
        assert rounds(Q, gamma) <= rounds(Q, cbl.tune(PROBLEM, NETWORK, Q))


def test_a_users_operator_is_tuned_too():
    assert cbl.tune(PROBLEM, NETWORK, Dropout(), until=0.01) in (0.125, 0.25, 0.5, 1)


def test_failures_are_named():
    with pytest.raises(ArithmeticError, match="no step size on the fine grid"):
        cbl.tune(PROBLEM, NETWORK, cbl.TopK(2), grid="fine", max_rounds=5)
    with pytest.raises(ValueError, match="grid must be one of"):
        cbl.tune(PROBLEM, NETWORK, cbl.TopK(2), grid="coarse")
    with pytest.raises(ValueError, match="no step size gamma"):
        cbl.tune(PROBLEM, NETWORK, cbl.BatchedGossip(period=10))


@pytest.mark.parametrize("seed", range(8))
def test_the_step_is_stable_on_fresh_seeds_in_much_longer_runs(seed):
    setting, Q = (cbl.Problem.random(16, 40, seed=seed), cbl.Network.path(16)), cbl.TopK(ratio=0.2)
    rule = cbl.CompressedBeliefs(Q, cbl.tune(*setting, Q, seed=seed, grid="fine", stay=1))
    assert cbl.run(*setting, rule, rounds=100_000, seed=99).decision == setting[0].optimal[0]


def test_a_step_for_settling_is_stable_in_silence_too():
    setting, Q = (cbl.Problem.random(16, 100), cbl.Network.path(16)), cbl.TopK(2)
    usual, settling = (cbl.tune(*setting, Q, stay=1, settle=each) for each in (False, True))
    silence = {"rounds": 200, "settle": 50_000}
    assert cbl.run(*setting, cbl.CompressedBeliefs(Q, settling), **silence).reason is None
    with pytest.raises(cbl.DivergenceError):
        cbl.run(*setting, cbl.CompressedBeliefs(Q, usual), **silence)


def test_with_no_grid_named_the_search_passes_the_edge():
    Q = cbl.ScaledSign()
    on_the_grid, beyond = (cbl.tune(PROBLEM, NETWORK, Q, grid=grid) for grid in ("paper", None))
    assert on_the_grid == 4 * Q.omega(40) < beyond
    assert rounds(Q, beyond) < rounds(Q, on_the_grid)

import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from own_operator import Dropout
from scipy.special import softmax

import cbl

PROBLEM, NETWORK = cbl.Problem.random(9, 30, gap=0.1), cbl.Network.torus(9)
RULE = cbl.CompressedBeliefs(cbl.TopK(3), 0.1)


@pytest.mark.parametrize("error", ["belief", "distance"])
@pytest.mark.parametrize("stay", [1, 2])
def test_until_stops_at_the_exact_round(error, stay):
    result = cbl.run(PROBLEM, NETWORK, RULE, until=1e-3, error=error, stay=stay)
    target, met = np.eye(30)[PROBLEM.optimal[0]], {}
    for state in cbl.trace(PROBLEM, NETWORK, RULE, rounds=stay * result.rounds):
        gaps = softmax(state.Y, axis=1) - target
        met[state.round] = (
            gaps.max() if error == "belief" else np.linalg.norm(gaps, axis=1).mean()
        ) < 1e-3
    first = next(t for t in met if all(met.get(s) for s in range(t, stay * t + 1)))
    assert (result.converged, result.reached.rounds, result.rounds) == (True, first, first)
    assert result.bits == result.rounds * RULE.operator.bits(30) * NETWORK.links
    then = cbl.run(PROBLEM, NETWORK, RULE, rounds=first)
    assert np.array_equal(result.log_beliefs, then.log_beliefs)
    assert result.history.equals(then.history)


def test_200_000_rounds_keep_their_slope_in_a_short_history():
    result = cbl.run(PROBLEM, NETWORK, RULE, rounds=200_000)
    np.testing.assert_allclose(
        result.log_beliefs / -200_000, np.tile(PROBLEM.gaps, (9, 1)), atol=0.008
    )
    assert len(result.history) <= 133
    assert result.history["round"].iloc[-1] == 200_000
    assert result.plot().to_bytes("png").startswith(b"\x89PNG")


@pytest.mark.parametrize("Q", [cbl.QSGD(2), cbl.RandK(9), Dropout()], ids=str)
def test_one_seed_gives_one_result_on_any_thread(Q):
    def beliefs(seed):
        return cbl.run(
            PROBLEM, NETWORK, cbl.CompressedBeliefs(Q), rounds=300, seed=seed
        ).log_beliefs

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(beliefs, [0, 0, 1])
    assert np.array_equal(first, again) and np.array_equal(first, beliefs(0))
    assert not np.allclose(first, other)


def test_the_operator_does_not_move_the_observations():
    a, b = (
        [state.G for state in cbl.trace(PROBLEM, NETWORK, cbl.CompressedBeliefs(Q), rounds=9)]
        for Q in (cbl.RandK(3), cbl.Full())
    )
    assert np.array_equal(a, b)


def test_divergence_names_gamma_and_the_stable_range():
    with pytest.raises(ArithmeticError, match=r"γ = 1 is too large.*γ_crit"):
        cbl.run(PROBLEM, NETWORK, cbl.CompressedBeliefs(cbl.RandK(1), 1), until=1e-8)


def test_reaching_max_rounds_warns():
    with pytest.warns(UserWarning, match="max_rounds = 5"):
        assert cbl.run(PROBLEM, NETWORK, RULE, until=1e-8, max_rounds=5).converged is False


@pytest.mark.parametrize("Q", [cbl.TopK(3), Dropout()], ids=str)
def test_ctrl_c_ends_a_run_that_would_take_days(Q, interruptible):
    rule = cbl.CompressedBeliefs(Q)
    cbl.run(PROBLEM, NETWORK, rule, rounds=1)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, _thread.interrupt_main).start()
        cbl.run(PROBLEM, NETWORK, rule, rounds=10**12)


@pytest.mark.parametrize(
    ("compress", "error", "cause"),
    [
        (lambda x: x[:2], ValueError, "must return 30 values"),
        (lambda x: x * np.nan, ValueError, "returned NaN"),
        (lambda x: {}["its own"], KeyError, "its own"),
    ],
)
def test_a_fault_in_a_users_operator_reaches_the_user(compress, error, cause):
    class Faulty(Dropout):
        def compress(self, x, rng):
            return compress(x)

    with pytest.raises(error, match=cause):
        cbl.run(PROBLEM, NETWORK, cbl.CompressedBeliefs(Faulty()), rounds=5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "say how long"),
        ({"rounds": -1}, "rounds"),
        ({"until": 0}, "until"),
        ({"until": 1e-3, "error": "mse"}, "error must be one of"),
        ({"rounds": 5, "seed": -1}, "seed"),
        ({"observations": np.full((4, 9), 20)}, "out of range"),
        ({"observations": np.zeros((4, 9), int), "rounds": 5}, "hold only 4"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        cbl.run(PROBLEM, NETWORK, RULE, **options)


def test_until_is_refused_when_every_hypothesis_is_optimal():
    tied = cbl.Problem(np.full((9, 3, 2), 0.5), np.full((9, 2), 0.5))
    with pytest.raises(ValueError, match="every hypothesis is optimal"):
        cbl.run(tied, NETWORK, cbl.CompressedBeliefs(cbl.Full()), until=1e-3)

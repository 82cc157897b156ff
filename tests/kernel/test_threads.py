import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from named_rules import named

import cbl
from cbl.compress import parse
from cbl.kernel import threads
from cbl.kernel.jit import compiled
from cbl.kernel.wiring import Wiring
from cbl.registry import RULES
from cbl.rules import RowRule
from cbl.simulate import Simulation

ROW_RULES = [rule for rule in map(named, RULES) if isinstance(rule, RowRule)] + [
    cbl.CompressedBeliefs(cbl.TopK(2), normalise=True),
    cbl.CompressedBeliefs(cbl.TopK(1), centre=True, period=3),
    *(cbl.CompressedBeliefs(parse(label)) for label in ("rand:9", "qsgd:2", "full", "rms")),
]
NETWORKS = ["path:24", "torus:64", "complete:9", "er:20:0.3"]
PROBLEM, TORUS = cbl.Problem.random(64, 150, gap=0.2), cbl.Network.torus(64)


@pytest.fixture
def forced(monkeypatch):
    """Runs take all the threads that they are allowed, whatever the size and the machine."""
    used = set()

    def run(self, take, steps, status):
        used.add(self.most)
        take(steps, self.most, lambda: 60)

    monkeypatch.setattr(threads.ThreadChoice, "run", run)
    monkeypatch.setattr("cbl.rules.row._ENTRIES_A_THREAD", 1)
    monkeypatch.setattr("cbl.simulate.simulation.usable_cores", lambda threads: threads)
    return used


def digits(threads, problem=PROBLEM, network=TORUS, rule=ROW_RULES[0], **stop):
    result = cbl.run(problem, network, rule, threads=threads, **stop or {"rounds": 300})
    return result.rounds, result.log_beliefs.tobytes(), result.history.to_numpy().tobytes()


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("rule", ROW_RULES, ids=lambda rule: rule.label)
def test_the_digits_are_the_same_on_1_2_and_3_threads(rule, network, forced):
    network = cbl.Network.parse(network)
    problem = cbl.Problem.random(network.agents, 150, gap=0.2)
    assert len({digits(count, problem, network, rule, rounds=120) for count in (1, 2, 3)}) == 1
    assert forced == {1, 2, 3}


@pytest.mark.parametrize(
    "stop", [{"until": 1e-3}, {"until": 1e-3, "error": "distance"}, {"rounds": 5, "settle": True}]
)
def test_they_stop_in_the_same_round(stop, forced):
    rule = cbl.CompressedBeliefs(cbl.RandK(50))
    (found,) = {digits(count, rule=rule, **stop) for count in (1, 2, 3)}
    assert found[0] > 5


def test_their_number_can_change_at_any_step(forced, monkeypatch):
    expected, rng = digits(1), np.random.default_rng(0)

    def run(self, take, steps, status):
        take(min(steps, 9), int(rng.integers(1, 4)), lambda: int(rng.integers(2)))

    monkeypatch.setattr(threads.ThreadChoice, "run", run)
    assert digits(3) == expected


def test_several_python_threads_can_run_at_once(forced):
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(digits, [2, 3, 2])) == {digits(1)}


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_after_a_fork_and_leave_the_process_its_cores(forced):
    cores, expected = os.sched_getaffinity(0), digits(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(digits, [2]).get(timeout=120) == expected
    assert os.sched_getaffinity(0) == cores


def test_ctrl_c_ends_every_thread(forced, interruptible):
    digits(2)
    before = threading.active_count()
    (timer := threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])).start()
    with pytest.raises(KeyboardInterrupt):
        digits(2, rounds=10**12)
    timer.join()
    assert threading.active_count() <= before


@compiled
def _refuses_a_peak(x, m, settings, key, indices, values, metadata):
    if x[0] > 5:
        raise OverflowError("a peak")
    return 0


def test_an_error_on_one_thread_stops_the_others(forced):
    @dataclass(frozen=True)
    class Refusing(cbl.Full):
        row_function = staticmethod(_refuses_a_peak)

    run = Simulation(PROBLEM, TORUS, cbl.CompressedBeliefs(Refusing()), threads=2)
    run.stepper.state[-1, 0, 0] = 9
    with pytest.raises(OverflowError, match="a peak"):
        run.advance(50)


@pytest.mark.parametrize(("slowdown", "most"), [(0.5, 0.6), (1.5, 1.1), (500, 1.1)])
def test_threads_are_kept_only_while_they_gain(slowdown, most, monkeypatch):
    """On a simulated clock, where a step takes 20 μs on one thread, and more at the start."""
    clock, status = [0.0], {"step": 0}
    monkeypatch.setattr(threads, "time", type("", (), {"perf_counter": lambda: clock[0]}))
    monkeypatch.setattr(threads.ThreadChoice, "resting_until", 0.0)

    def take(steps, count, lead):
        for _ in range(steps):
            clock[0] += 2e-5 * (slowdown if count > 1 else 1) * (5 if status["step"] < 8 else 1)
            status["step"] += 1
            if count > 1 and lead() <= 0:
                return

    choice = threads.ThreadChoice(2)
    while status["step"] < 100_000:
        choice.run(take, min(2500, 64 * status["step"] + 1), status)
    assert clock[0] < most * 2e-5 * status["step"]


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_each_message_is_in_its_slot_when_it_is_read(seed, count):
    A = cbl.Network.from_graph(
        nx.connected_watts_strogatz_graph(60, 4, 0.05 * seed, seed=seed)
    ).matrix
    wiring, holder = Wiring.of(A, count, slice(0)), {}
    for j in wiring.order[: wiring.early[-1]]:
        holder[wiring.own[j]] = j
    for p in reversed(range(count)):
        for i in range(wiring.parts[p], wiring.parts[p + 1]):
            holder |= {wiring.own[j]: j for j in wiring.order[wiring.due[i] : wiring.due[i + 1]]}
            row = slice(A.indptr[i], A.indptr[i + 1])
            assert [holder[slot] for slot in wiring.slots[row]] == A.indices[row].tolist()
    assert sorted(wiring.order) == list(range(60))


def test_a_path_needs_three_slots():
    assert len(set(Wiring.of(cbl.Network.path(1000).matrix, 1, slice(0)).own)) == 3


@pytest.mark.parametrize("n", [3, 7, 80, 333, 1000])
def test_a_complete_graph_from_networkx_is_pooled(n):
    assert Wiring.of(cbl.Network.from_graph(nx.complete_graph(n)).matrix, 1, slice(0)).pooled


def test_tune_finds_the_same_step_on_any_threads():
    found = {cbl.tune(PROBLEM, TORUS, cbl.TopK(9), grid="fine", threads=count) for count in (1, 2)}
    assert len(found) == 1

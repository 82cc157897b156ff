from itertools import combinations

import networkx as nx
import numba
import numpy as np
import pytest
from commands import cbl_command

import cbl
from cbl.deploy.payloads import row_rule
from cbl.rules import shortlist_code
from cbl.rules.shortlist import timetable
from cbl.simulate import Simulation

PROBLEM, NETWORK = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
RULE = cbl.ShortlistGossip(20)
WRITE, READ = (numba.njit(each.py_func) for each in (shortlist_code.write, shortlist_code.read))


def written(m, e, listed):
    message = shortlist_code.Message.empty(m)
    message.listed[: len(listed)] = listed
    length = WRITE(message, m, e, len(listed))
    return "".join(map(str, np.unpackbits(message.data)[:length]))


def read(m, bits):
    """Whatever follows a message must not matter."""
    message = shortlist_code.Message.empty(m)
    message.data[:] = np.packbits([*map(int, bits.ljust(8 * message.data.size, "1"))])
    e, count = READ(message, m)
    return e, message.listed[:count].tolist()


def test_the_example_of_the_docs():
    assert written(20, -10, [3, 12]) == "1010110 010 1011 01000".replace(" ", "")
    assert written(3, 5, [0, 1, 2]) == "0000000"
    assert read(3, "0000000") == (shortlist_code.SILENT, [])


def test_every_message_is_read_from_its_counted_bits_alone():
    rng = np.random.default_rng(0)
    lists = [(m, c) for m in range(2, 9) for k in range(1, m) for c in combinations(range(m), k)]
    for m in (400, 1024, 5001):
        for count in (1, 2, 7, m // 4, m // 2, m // 2 + 1, m - 1):
            lists += [(m, np.sort(rng.choice(m, count, replace=False))), (m, range(m - count, m))]
    for m, listed in lists:
        e = int(rng.integers(-95, 32))
        assert read(m, written(m, e, listed)) == (e, list(listed))


@pytest.mark.parametrize("label", ["path:2", "ring:7", "torus:25", "complete:17", "er-sqrt:40"])
def test_every_edge_meets_once_and_no_agent_twice_in_a_round(label):
    network = cbl.Network.parse(label)
    edges, slots = timetable(network)
    assert sorted(np.r_[edges, edges[:, ::-1]].tolist()) == sorted(network.ends.T.tolist())
    assert len(set(zip(slots.repeat(2), edges.ravel(), strict=True))) == edges.size
    assert (np.diff(slots) >= 0).all() and slots.max() < 2 * network.degrees.max() - 1


def test_a_batch_counts_only_once_its_meetings_have_had_their_rounds():
    first, second = (cbl.run(PROBLEM, NETWORK, RULE, rounds=rounds) for rounds in (20, 40))
    assert first.bits == 0 and first.beliefs == pytest.approx(PROBLEM.prior)
    assert second.bits > 0 and second.beliefs != pytest.approx(PROBLEM.prior)


def test_a_seed_fixes_a_run_however_it_is_cut():
    network = NETWORK.lossy(0.3, burst=4)
    whole, cut = (Simulation(PROBLEM, network, RULE, seed=3) for _ in range(2))
    whole.advance(1000)
    for rounds in range(0, 1001, 50):
        cut.advance(rounds)
    assert np.array_equal(whole.log_weights(), cut.log_weights())
    assert whole.status["bits"] == cut.status["bits"]


@pytest.mark.parametrize("rounds", [7, 399, 400])
def test_settling_decides_on_the_whole_recording(rounds):
    signals = np.random.default_rng(rounds).integers(20, size=(rounds, 9))
    result = cbl.run(PROBLEM, NETWORK, RULE, observations=signals, settle=True)
    pooled = np.log(PROBLEM.likelihoods[np.arange(9), :, signals]).sum(axis=(0, 1))
    assert result.decision == pooled.argmax()


def test_the_bridge_of_a_barbell_meets_often_and_its_cliques_seldom():
    network = cbl.Network.from_graph(nx.barbell_graph(65, 0))
    stepper = Simulation(cbl.Problem.random(130, 3), network, cbl.ShortlistGossip()).stepper
    assert set(stepper.chances) == {1 / 4, 31 / 32}
    assert stepper.edges[stepper.chances > 1 / 4].tolist() == [[64, 65]]


def test_it_runs_in_sweeps_specs_and_commands(tmp_path):
    result = cbl.run(PROBLEM, NETWORK, RULE, until=1e-8)
    table = cbl.sweep(problem=PROBLEM, network=NETWORK, rule=RULE, until=1e-8, seeds=[0], workers=1)
    assert (table.rounds[0], table.bits[0]) == (result.rounds, result.bits)
    spec = 'network = "torus:9"\nhypotheses = 20\nrule = "shortlist"\nperiod = 20\n'
    (tmp_path / "spec.toml").write_text(spec, encoding="utf-8")
    for command in "sweep spec.toml", "run --network torus:9 --rule shortlist --period 20":
        done = cbl_command(*command.split(), cwd=tmp_path)
        assert done.returncode == 0 and "capped beliefs" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("network", "reason"),
    [
        (cbl.Network.from_graph(nx.cycle_graph(9, nx.DiGraph)), "needs an undirected network"),
        (cbl.Network.schedule(["path:9", "ring:9"]), "may never offer"),
        (cbl.Network.from_graph(nx.star_graph(8)), "period = 7 is too short.*at least 8"),
    ],
)
def test_networks_that_it_cannot_serve_are_refused(network, reason):
    with pytest.raises(ValueError, match=reason):
        cbl.run(PROBLEM, network, cbl.ShortlistGossip(7), rounds=70)


@pytest.mark.parametrize("period", [0, 2.5, "200", 10**7])
def test_a_bad_period_is_refused(period):
    with pytest.raises(ValueError, match="period"):
        cbl.ShortlistGossip(period)


def test_real_agents_refuse_it():
    with pytest.raises(ValueError, match="one agent's row"):
        row_rule(RULE)

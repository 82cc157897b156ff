import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import cbl
from cbl import Network, Problem
from cbl.kernel.streams import OBSERVATIONS, agent_keys

HEADS = np.array([[1 / 2, 1 / 4, 3 / 4], [1 / 3, 1 / 2, 1 / 5], [3 / 5, 1 / 4, 1 / 2]])
TABLE = np.stack([HEADS, 1 - HEADS], axis=2)
TRUTH = np.array([[1 / 2, 1 / 2], [1 / 2, 1 / 2], [2 / 3, 1 / 3]])
RULE = cbl.CompressedBeliefs(cbl.TopK(1))


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def test_reference_values():
    problem = Problem(TABLE, TRUTH)
    F = np.array([0.022786003111808129, 0.17580571094275501, 0.14120586660174424])
    np.testing.assert_allclose(problem.objective, F, rtol=1e-10)
    np.testing.assert_allclose(problem.gaps, F - F[0], rtol=1e-10)
    assert (problem.gap, problem.alpha) == pytest.approx((0.11841986348993611, 1 / 5), rel=1e-10)
    assert problem.optimal.tolist() == [0]


def test_alpha_counts_the_prior_and_only_possible_signals():
    assert Problem(TABLE, TRUTH, [0.01, 0.49, 0.5]).alpha == 0.01
    assert Problem([[[0.4, 0.6, 0], [0.7, 0.299, 0.001]]], [[0.5, 0.5, 0]]).alpha == 0.299


def test_ties_survive_rounding_but_small_gaps_are_not_ties():
    rows = np.random.default_rng(0).dirichlet([9, 9, 9], 101)
    shuffled = [rows, rows[::-1], np.roll(rows, 7, axis=0), np.tile([0.9, 0.05, 0.05], (101, 1))]
    tied = Problem(np.stack(shuffled, axis=1), np.full((101, 3), 1 / 3))
    assert tied.optimal.tolist() == [0, 1, 2]
    assert tied.gap == tied.gaps[3] > 0
    close = Problem([[[0.5, 0.5], [0.50001, 0.49999]]], [[0.5, 0.5]])
    assert (close.optimal.tolist(), close.gap) == ([0], pytest.approx(2e-10, rel=1e-4))


@pytest.mark.parametrize("p", [0.7, 0.9, 0.999])
def test_float32_keeps_a_tie(tmp_path, p):
    heads = np.array([[p, 1 - p, p + 0.1 * (1 - p)]] * 2, np.float32)
    problem = Problem(np.stack([heads, 1 - heads], axis=2), TRUTH[:2], agent_names="ab")
    problem.save(tmp_path / "problem.npz")
    again = Problem.read(tmp_path / "problem.npz")
    assert again.fingerprint == problem.fingerprint
    for each in (problem, again, problem.without("a")):
        assert each.optimal.tolist() == [0, 1]


def test_a_gap_within_the_error_of_the_sums_is_a_tie():
    thirds = [[0.3333333, 0.6666667], [0.6666666, 0.3333333]]
    assert Problem([thirds], [[0.5, 0.5]]).optimal.tolist() == [0, 1]


def test_until_needs_a_wrong_hypothesis():
    problem = Problem(np.full((3, 2, 2), 0.5), TRUTH)
    with pytest.raises(ValueError, match="every hypothesis is optimal"):
        cbl.run(problem, Network.path(3), RULE, until=1e-3)


@pytest.mark.parametrize("gap", [1e-4, 0.025, 0.1])
@pytest.mark.parametrize(("n", "m"), [(10, 2), (30, 50)])
def test_the_generator_meets_its_gap(n, m, gap):
    problem = Problem.random(n, m, gap=gap, seed=n)
    f = problem.truth[:, None]
    F = np.sort((f * np.log(f / problem.likelihoods)).sum(axis=2).mean(axis=0))
    assert F[1] - F[0] == pytest.approx(gap, rel=1e-8) == problem.gap


def test_generated_agents_cannot_learn_alone():
    problem = Problem.random(100, 400)
    favourites = np.einsum("is,ivs->iv", problem.truth, np.log(problem.likelihoods)).argmax(axis=1)
    assert (favourites == problem.optimal[0]).mean() <= 0.05


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((changed(TABLE, (1, 2), [-0.1, 1.1]),), "negative: -0.1 at agent 1, hypothesis 2"),
        ((changed(TABLE, (1, 2, 0), np.nan),), "NaN, as at agent 1, hypothesis 2"),
        ((changed(TABLE, (1, 2, 0), np.inf),), "normalised"),
        ((changed(TABLE, (1, 2, 0), 0.3),), "normalised.*1.1 at agent 1, hypothesis 2"),
        ((changed(TABLE, (1, 2), [0, 1]), TRUTH), "zero under hypothesis 2; Assumption 1"),
        ((TABLE, 2 * TRUTH), "truth must be normalised"),
        ((TABLE, TRUTH, [0, 0.5, 0.5]), "prior is zero"),
        ((TABLE, TRUTH, [0.5, 0.5]), "prior has shape"),
        ((TABLE, TRUTH[:2]), "truth has shape"),
        ((TABLE[0],), "axes"),
        ((TABLE[:, :1],), "2 hypotheses"),
        (([TABLE[0], TABLE[1, :2]],), "array of real numbers"),
        (([[[1], [1]], TABLE[0, :2]], [[0.5, 0.5], [1]]), "truth has 2, 1 signals"),
        ((np.broadcast_to(0.5, (10**6, 10**6, 2)),), "memory"),
    ],
)
def test_bad_problems(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Problem(*arguments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"gap": 0}, "positive"), ({"gap": 9}, "must be below"), ({"hypotheses": 10**12}, "memory")],
)
def test_bad_requests_to_the_generator(options, cause):
    with pytest.raises(ValueError, match=cause):
        Problem.random(**{"agents": 5, "hypotheses": 4} | options)


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        ([[0, 0, 0], [0, 2, 0]], r"\[1, 1\] = 2 is out of range"),
        ([[0, -2, 0]], "out of range"),
        ([[0, 0.5, 0]], "out of range"),
        ([[0, 0]], "3 agents"),
        ([[0, 0, 1]], "zero under hypothesis 0"),
    ],
)
def test_bad_signals(signals, cause):
    problem = Problem(changed(TABLE, (2, 0), [1, 0]))
    with pytest.raises(ValueError, match=cause):
        cbl.run(problem, Network.path(3), RULE, observations=signals)


def test_agents_with_different_numbers_of_signals():
    wide = np.random.default_rng(0).dirichlet(np.full(150, 20), 3)
    problem = Problem([TABLE[0], wide], [TRUTH[0], wide[1]])
    assert problem.signal_counts.tolist() == [2, 150]
    (_, index), _ = problem.sampled(agent_keys(0, OBSERVATIONS, 2)).block(0, 100_000)
    frequencies = np.bincount(index.ravel(), minlength=300).reshape(2, 150) / 100_000
    assert (abs(frequencies - problem.truth) <= 5 * np.sqrt(problem.truth / 100_000)).all()
    with pytest.raises(ValueError, match="from 0 to 1"):
        problem.recorded([[2, 2]])


def test_fingerprints_tell_apart_whatever_matters():
    problems = [
        Problem(TABLE, TRUTH),
        Problem(TABLE),
        Problem(TABLE[::-1], TRUTH),
        Problem(TABLE, TRUTH[::-1]),
        Problem(TABLE, TRUTH, [0.2, 0.3, 0.5]),
        Problem(TABLE, TRUTH, agent_names="abc"),
        Problem(TABLE, TRUTH, hypothesis_names="abc"),
        Problem(TABLE, TRUTH, signal_names=["x", "y"]),
        Problem(TABLE, TRUTH, bin_edges=[[0]] * 3),
        Problem(TABLE, TRUTH, bin_edges=[[1]] * 3),
    ]
    prints = {problem.fingerprint for problem in problems}
    assert len(prints) == len(problems)
    assert Problem(TABLE.tolist(), TRUTH).fingerprint == problems[0].fingerprint
    assert problems[0].for_agents(np.array([1, 0, 2])).fingerprint not in prints


def test_leaving_agents_out_changes_the_objective():
    problem = Problem(TABLE, TRUTH, agent_names="abc", hypothesis_names="xyz")
    assert problem.without(["a", "c"]).optimal.tolist() == [1]
    assert problem.assuming("z").optimal.tolist() == [2]


def test_leaving_out_what_a_network_dropped(tmp_path):
    graph = nx.Graph({"n0": ["n2"], "n1": [], "n2": []})
    nx.set_node_attributes(graph, {"n0": "a", "n1": "b", "n2": "c"}, "label")
    nx.write_graphml(graph, tmp_path / "net.graphml")
    network = Network.read(tmp_path / "net.graphml", largest=True)
    dropped, kept = pickle.loads(pickle.dumps(network.dropped)), Problem(TABLE[::2], TRUTH[::2])
    for names in (None, "abc", list(graph)):
        left = Problem(TABLE, TRUTH, agent_names=names).without(dropped)
        np.testing.assert_array_equal(left.objective, kept.objective)
        assert cbl.run(left, network, RULE, rounds=1).agent_names == ("a", "c")
    assert kept.without(dropped) is kept
    assert Problem(TABLE, TRUTH).without([1]).fingerprint == kept.fingerprint
    with pytest.raises(ValueError, match="4 agents have no names, so they must be the 3 nodes"):
        Problem.random(4, 2).without(dropped)
    with pytest.raises(ValueError, match=r"no names.*got 'b'"):
        Problem(TABLE, TRUTH).without(["b"])


class TestMatching:
    network = Network.from_graph(nx.path_graph(["b", "c", "a"]))
    problem = Problem(TABLE, TRUTH, HEADS / HEADS.sum(1)[:, None], agent_names=["A", "b", "c"])
    ordered = Problem(TABLE[[1, 2, 0]], TRUTH[[1, 2, 0]], problem.prior[[1, 2, 0]])
    signals = np.array([[0, 1, -1], [1, 1, 0], [0, 0, 1]])

    def beliefs(self, problem, **options):
        return cbl.run(problem, self.network, RULE, **options).log_beliefs.tolist()

    def test_sampled(self):
        assert self.beliefs(self.problem, rounds=20) == self.beliefs(self.ordered, rounds=20)

    def test_recorded(self):
        expected = self.beliefs(self.ordered, observations=self.signals[:, [1, 2, 0]])
        frame = pd.DataFrame(self.signals, columns=list("abc"))
        for given in (self.signals, frame[["c", "a", "b"]], frame.where(frame >= 0)):
            assert self.beliefs(self.problem, observations=given) == expected
        assert self.beliefs(self.ordered, observations=frame) == expected

    def test_a_mismatch_is_named(self):
        with pytest.raises(ValueError, match="network has 'a'; only the problem has 'd'"):
            self.beliefs(Problem(TABLE, TRUTH, agent_names="bcd"), rounds=1)
        with pytest.raises(ValueError, match="has 2 agents, but the network has 3"):
            self.beliefs(Problem(TABLE[:2], TRUTH[:2]), rounds=1)

    def test_by_a_files_ids(self, tmp_path):
        graph = nx.path_graph([1, 2, 0])
        nx.set_node_attributes(graph, dict(enumerate("abc")), "label")
        nx.write_graphml(graph, tmp_path / "net.graphml")
        problem = Problem(TABLE, TRUTH, self.problem.prior, agent_names=range(3))
        result = cbl.run(problem, Network.read(tmp_path / "net.graphml"), RULE, rounds=20)
        assert result.agent_names == ("b", "c", "a")
        assert result.log_beliefs.tolist() == self.beliefs(self.ordered, rounds=20)


class TestSamples:
    def test_bins_hold_equal_counts(self):
        readings = np.random.default_rng(0).exponential(size=(400, 1))
        problem = Problem.from_samples(readings, np.arange(400) % 2, bins=4)
        assert np.bincount(problem.observe(readings)[:, 0]).tolist() == [100] * 4

    @pytest.mark.parametrize("common", [-200, 200])
    def test_a_common_value_takes_one_bin_only(self, common):
        readings = np.r_[np.full(900, common), np.arange(90)][:, None]
        problem = Problem.from_samples(readings, np.arange(990) % 2, bins=4)
        assert sorted(np.bincount(problem.observe(readings)[:, 0])) == [30, 30, 30, 900]

    def test_given_edges_missing_values_and_default_smoothing(self):
        frame = pd.DataFrame({"a": [0, 1, 5, -9, np.nan], "label": [10, 10, 10, 9, 9]})
        problem = Problem.from_samples(frame, "label", bins=[1], missing=-9)
        assert problem.hypothesis_names == (9, 10)
        assert problem.likelihoods.tolist() == [[[0.5, 0.5], [1.5 / 4, 2.5 / 4]]]
        assert problem.observe(frame, settle=1).ravel().tolist() == [0, 1, 1, -1, -1, -1]

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            ({"ignore": ()}, "'day' must hold real numbers.*ignore="),
            ({"labels": "place"}, "no column 'place'"),
            ({"labels": ["x", None], "agents": ["a"]}, "sample 1 has no label"),
            ({"labels": ["x"], "agents": ["a"]}, "one label each"),
            ({"smoothing": 0}, "smoothing must be positive"),
            ({"bins": 1}, "bins must be"),
            ({"bins": [2, 1]}, "must rise"),
        ],
    )
    def test_bad_samples(self, options, cause):
        frame = pd.DataFrame({"a": [0, 1], "day": ["Mon", "Tue"], "room": ["x", "y"]})
        with pytest.raises(ValueError, match=cause):
            Problem.from_samples(frame, **{"labels": "room", "ignore": "day"} | options)

"""Runs for MPI to repeat, and runs that must fail. `mpiexec python mpi_cases.py OUT` does all."""

import pickle
import sys
import warnings
import weakref
from pathlib import Path

import networkx as nx
import numpy as np
from digraphs import chain, in_turn, random, ring
from real_agents import RULES, RandomHalf, setting, signals, unstable
from scipy import stats

import cbl
from cbl.deploy import mpi
from cbl.deploy.mpi.communicator import world

TOP = RULES["top"]


def usual(rule=TOP, observations=None):
    return lambda: (*setting(), rule, observations)


def on(network, rule=TOP):
    return lambda: (setting(network.agents)[0], network, rule, None)


def named():
    table = setting()[0].likelihoods
    problem = cbl.Problem(table, agent_names="gfedcba", hypothesis_names=range(100, 119))
    return problem, cbl.Network.from_graph(nx.cycle_graph("cagbefd")), TOP, signals(50)


def one_sided():
    """Some ranks' agents see nothing, so their beliefs outgrow all the evidence that they know."""
    problem = cbl.ContinuousProblem([stats.norm(np.arange(3.0), 0.001)] * 6)
    seen = np.where(np.arange(6) < 2, np.full((40, 1), 1.3), np.nan)
    return problem, cbl.Network.path(6), cbl.CompressedBeliefs(cbl.Full()), seen


def liar(t):
    return t % 5


def changing():
    problem, network = setting()
    rule = cbl.CompressedBeliefs(cbl.Full(), forget=0.02)
    return problem.assuming(1).then(problem.assuming(2), at=30), network, rule, None


CLIPPED = cbl.ClippedBeliefs(cbl.Full(), clip=2.0)
SHUFFLED = nx.Graph()
SHUFFLED.add_nodes_from(np.random.default_rng(0).permutation(30).tolist())
SHUFFLED.add_edges_from(nx.path_graph(30).edges)
RMS, ROBUST = cbl.CompressedBeliefs(cbl.RMSQuantiser()), cbl.RobustBeliefs(cbl.TopK(4))
QUICK = cbl.CompressedBeliefs(cbl.TopK(9))

RUNS = {name: (usual(rule), {"rounds": 62, "seed": 4}) for name, rule in RULES.items()} | {
    "until": (usual(QUICK), {"until": 0.1, "stay": 1, "max_rounds": 300}),
    "stay": (usual(RULES["gossip"]), {"until": 0.05, "stay": 1.5, "max_rounds": 300}),
    "distance": (usual(RULES["gossip"]), {"until": 0.01, "error": "distance", "stay": 1}),
    "met at once": (usual(), {"until": 0.9}),
    "cut short": (usual(), {"until": 1e-9, "max_rounds": 20}),
    "no rounds": (usual(), {"rounds": 0}),
    "thinned history": (usual(), {"rounds": 140, "record_every": 1}),
    "recorded": (usual(RULES["periodic"], signals(53)), {}),
    "settled": (usual(QUICK, signals(9)), {"settle": True}),
    "gossip settled": (usual(RULES["gossip"], signals(23)), {"settle": True}),
    "silent rounds": (usual(RULES["gossip"]), {"rounds": 21, "settle": 40}),
    "padded": (
        usual(RULES["gossip"], np.pad(signals(23), ((0, 40), (0, 0)), constant_values=-1)),
        {},
    ),
    "named": (named, {}),
    "one-sided": (one_sided, {}),
    "complete": (on(cbl.Network.complete(6)), {"rounds": 50}),
    "stubborn": (usual(), {"rounds": 50, "stubborn": {0: 1, 1: 2, 2: 2, 6: liar}}),
    "stubborn, until": (
        usual(CLIPPED),
        {"until": 0.5, "error": "distance", "stubborn": {0: 1}, "max_rounds": 300},
    ),
    "sampling": (usual(cbl.SocialSampling()), {"rounds": 50}),
    "changing": (changing, {"until": 1e-3}),
    "three agents": (on(cbl.Network.path(3)), {"rounds": 50}),
    "directed": (on(cbl.Network.from_graph(ring(7)), RMS), {"rounds": 50}),
    "lossy": (
        on(cbl.Network.from_graph(chain(7)).lossy(0.3, 4), ROBUST),
        {"rounds": 90, "seed": 2},
    ),
    "both ways": (on(setting()[1].lossy(0.3, symmetric=True), ROBUST), {"rounds": 90}),
    "scheduled": (on(in_turn(random(7), 3, hold=2).lossy(0.1), ROBUST), {"rounds": 90}),
    "shuffled": (on(cbl.Network.from_graph(SHUFFLED)), {"rounds": 50}),
}


class Raises(RandomHalf):
    def __init__(self, error, rank=-1):
        self.error, self.rank, self.calls = error, rank, 0

    def compress(self, x, rng):
        self.calls += 1
        if self.calls > 20 and self.rank in (None, world().rank - world().size, world().rank):
            raise self.error("no more", 1)
        return super().compress(x, rng)


class Unpicklable(Exception):
    def __init__(self, text, number):
        super().__init__(text)


class Lossy(RandomHalf):
    def compress(self, x, rng):
        return x


def local_operator():
    class Local(RandomHalf):
        pass

    return usual(cbl.CompressedBeliefs(Local()))()


def raising(*arguments):
    return usual(cbl.CompressedBeliefs(Raises(*arguments)))


def diverging():
    return *unstable(), None


def overflowing():
    """Evidence near 1e300, so that messages overflow long before the monitor next looks."""
    problem = cbl.ContinuousProblem([stats.norm(np.linspace(0, 1, 19), 1e-150)] * 4)
    return problem, *unstable()[1:], np.random.default_rng(0).random((400, 4))


OVERFLOWING = {"record_every": 1000}

# The setup, the options, and the error's type and text, on two ranks or more.
FAILURES = {
    "in setup": (lambda: Path("absent").read_text(), {}, "FileNotFoundError", "absent"),
    "setup's result": (setting, {"rounds": 5}, "ValueError", "setup() must return"),
    "no length": (usual(), {}, "ValueError", "say how long"),
    "bad option": (usual(), {"until": 2}, "ValueError", "until must lie"),
    "unknown option": (usual(), {"round": 2}, "TypeError", "'round'"),
    "array rule": (usual(cbl.LogLinear()), {"rounds": 5}, "ValueError", "one agent's row"),
    "bad k": (usual(cbl.CompressedBeliefs(cbl.TopK(99), 0.1)), {"rounds": 5}, "ValueError", "99"),
    "local class": (local_operator, {"rounds": 5}, "ValueError", "top level"),
    "lossy bytes": (usual(cbl.CompressedBeliefs(Lossy())), {"rounds": 5}, "ValueError", "exactly"),
    "last rank": (raising(KeyError), {"rounds": 99}, "KeyError", "no more"),
    "first rank": (raising(KeyError, 0), {"until": 1e-9}, "KeyError", "no more"),
    "every rank": (raising(KeyError, None), {"rounds": 99}, "KeyError", "no more"),
    "odd error": (raising(Unpicklable), {"until": 1e-9}, "RuntimeError", "Unpicklable: no more"),
    "divergence": (diverging, {"rounds": 10**5}, "DivergenceError", "γ_crit"),
    "overflow": (overflowing, OVERFLOWING, "DivergenceError", "γ_crit"),
    "too many ranks": (on(cbl.Network.path(2)), {"rounds": 5}, "ValueError", "only 2 agents"),
}


def outcome(setup, options):
    """The result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            ending = mpi.run(setup, **options)
        except (Exception, SystemExit) as error:
            ending = type(error).__name__, str(error)
    return ending, [str(warning.message) for warning in caught]


class Spy(RandomHalf):
    """Notes whether the whole table is still in this rank's memory during the rounds."""

    table = kept = None

    def compress(self, x, rng):
        Spy.kept = Spy.table is not None and Spy.table() is not None
        return super().compress(x, rng)


def spied_on():
    problem, network = setting()
    Spy.table = weakref.ref(problem.likelihoods)
    return problem, network, cbl.CompressedBeliefs(Spy()), None


if __name__ == "__main__":
    cases = RUNS | (FAILURES if world().size == 3 else {})
    outcomes = {name: outcome(*case[:2]) for name, case in cases.items()}
    mpi.run(spied_on, rounds=2)
    outcomes["called setup"], outcomes["kept the table"] = Spy.table is not None, Spy.kept
    (Path(sys.argv[1]) / str(world().rank)).write_bytes(pickle.dumps(outcomes))

"""What the tests of `Agent` and of MPI share: a setting, rules, and rounds with no faults."""

import numpy as np

import cbl


class RandomHalf(cbl.Operator):
    """A user's operator in plain Python: about half the entries, as float32."""

    def compress(self, x, rng):
        return (x * (rng.random(x.size) < 0.5)).astype(np.float32)

    def omega(self, m):
        return 0.49

    def bits(self, m):
        return 32 * m

    def pack(self, q):
        return q.astype(">f4").tobytes()

    def unpack(self, data, m):
        return np.frombuffer(data, ">f4")


RULES = {
    "top": cbl.CompressedBeliefs(cbl.TopK(2)),
    "rand": cbl.CompressedBeliefs(cbl.RandK(5)),
    "qsgd": cbl.CompressedBeliefs(cbl.QSGD(3)),
    "gossip": cbl.BatchedGossip(4),
    "full": cbl.CompressedBeliefs(cbl.Full(), normalise=True),
    "periodic": cbl.CompressedBeliefs(cbl.TopK(3, value_bits=20), centre=True, period=3),
    "python": cbl.CompressedBeliefs(RandomHalf()),
}


def setting(n=7, m=19):
    """An irregular network, and a prior of each agent's own."""
    drawn = cbl.Problem.random(n, m, signals=5, gap=0.1, seed=1)
    prior = np.random.default_rng(0).dirichlet(np.full(m, 5), n)
    return cbl.Problem(drawn.likelihoods, drawn.truth, prior), cbl.Network.erdos_renyi(n, 0.4, 2)


def unstable():
    """A problem, a network with β near 2, and a rule that diverges on it quickly."""
    ring = np.roll(np.eye(4), 1, axis=0)
    network = cbl.Network.from_matrix(0.02 * np.eye(4) + 0.49 * (ring + ring.T))
    return setting(4)[0], network, cbl.CompressedBeliefs(cbl.RandK(3), gamma=1)


def signals(rounds, n=7, seed=0):
    """Recorded observations, of which one in six is nothing seen."""
    return np.random.default_rng(seed).integers(-1, 5, (rounds, n))


def speak(agents, seen):
    return [agent.observe(signal) for agent, signal in zip(agents, seen, strict=True)]


def listen(agents, messages):
    for agent in agents:
        agent.receive(*(messages[j] for j in agent.waiting_for))


def play(agents, observations):
    for seen in observations:
        listen(agents, speak(agents, seen))
    return np.array([agent.log_beliefs for agent in agents])

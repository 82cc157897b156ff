"""What a subclass of a built-in operator overrides is what runs."""

import numpy as np
import pytest

import cbl

PROBLEM, NETWORK = cbl.Problem.random(4, 12, gap=0.1), cbl.Network.ring(4)
X = np.linspace(-3, 8, 12)
BUILT_IN = [
    (cbl.TopK, [3]),
    (cbl.RandK, [12]),
    (cbl.DeterministicQSGD, [3]),
    (cbl.ScaledSign, []),
    (cbl.Full, []),
]


class Halving:
    def compress(self, x, rng):
        return super().compress(x, rng) / 2


def through_agents(operator, signals):
    agents = cbl.Agent.all(PROBLEM, NETWORK, cbl.CompressedBeliefs(operator, 0.05))
    for seen in signals:
        messages = [agent.observe(seen[agent.number]) for agent in agents]
        for agent in agents:
            agent.receive(*(messages[j] for j in agent.waiting_for))
    return np.array([agent.log_beliefs for agent in agents])


@pytest.mark.parametrize(("base", "arguments"), BUILT_IN)
def test_compress_is_honoured_by_every_way_to_run_it(base, arguments):
    Q, plain = type("Halved", (Halving, base), {})(*arguments), base(*arguments)
    assert np.array_equal(Q(X), plain(X) / 2) and np.array_equal(Q.decode(Q.encode(X), 12), Q(X))
    assert Q.label == "Halved"
    rule, signals = cbl.CompressedBeliefs(Q, 0.05), np.arange(40).reshape(10, 4) % 20
    (first,) = cbl.trace(PROBLEM, NETWORK, rule, rounds=1)
    assert np.array_equal(first.messages[0], plain(PROBLEM.log_prior[0]) / 2)
    simulated = cbl.run(PROBLEM, NETWORK, rule, observations=signals).log_beliefs
    np.testing.assert_allclose(through_agents(Q, signals), simulated, atol=1e-9)


def test_a_random_subclass_of_a_deterministic_operator_is_seeded():
    class Noisy(cbl.TopK):
        def compress(self, x, rng):
            return super().compress(x, rng) * rng.uniform(0.5, 1)

    first, again, other = (Noisy(3)(X, seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_pack_and_bits_are_honoured():
    class Narrow(cbl.ScaledSign):
        def pack(self, q):
            return b"!" + super().pack(q)

        def unpack(self, data, m):
            return super().unpack(data[1:], m)

    class Cheap(cbl.TopK):
        def bits(self, m):
            return 1

    assert Narrow().encode(X).startswith(b"!")
    assert np.array_equal(Cheap(9).decode(Cheap(9).encode(X), 12), cbl.TopK(9)(X))
    assert cbl.run(PROBLEM, NETWORK, cbl.CompressedBeliefs(Cheap(9)), rounds=7).bits_per_link == 7


def test_a_subclass_that_keeps_compress_stays_compiled():
    class Named(cbl.TopK):
        label = "mine"

    assert Named.is_compiled and Named(3).encode(X) == cbl.TopK(3).encode(X)

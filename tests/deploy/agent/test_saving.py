import json
from pathlib import Path

import numpy as np
import pytest
from real_agents import RULES, listen, play, setting, signals, speak

import cbl
from cbl.deploy import DeliveryError

PROBLEM, NETWORK = setting(4)[0], cbl.Network.ring(4)


def built(rule=RULES["top"], network=NETWORK, **options):
    return cbl.Agent.all(PROBLEM, network, rule, **options)


@pytest.mark.parametrize("name", ["top", "rand", "gossip", "periodic", "python"])
def test_an_agent_can_be_replaced_by_its_file_after_every_call(name, tmp_path):
    rule, seen, path = RULES[name], signals(14, 4), tmp_path / "agent"
    agents, undisturbed = built(rule), built(rule)

    def restart():
        agents[0].save(path)
        agents[0] = built(rule)[0].restore(path)

    for row in seen:
        messages = [None, *speak(agents[1:], row[1:])]
        if messages[1]:
            agents[0].receive(messages[1])
            restart()
        messages[0] = agents[0].observe(row[0])
        restart()
        listen(agents, messages)
        restart()
    np.testing.assert_array_equal(play(agents, []), play(undisturbed, seen))
    for count in ("rounds", "bits", "bytes_sent"):
        assert getattr(agents[0], count) == getattr(undisturbed[0], count)
    assert list(tmp_path.iterdir()) == [path]


def pair(rule):
    """Two agents in plain numbers, which no change to a generator can alter."""
    tables = [[0.7, 0.3], [0.4, 0.6], [0.5, 0.5]], [[0.2, 0.8], [0.6, 0.4], [0.9, 0.1]]
    return [
        cbl.Agent(i, {1 - i: 0.5}, rule, tables[i], run="kept", seed=7) for i in range(2)
    ], tables


KEPT = {
    "compressed": (cbl.CompressedBeliefs(cbl.RandK(1), gamma=0.25), 9),
    "gossip": (cbl.BatchedGossip(4, beta=1.0, lambda2=0.0, alpha=0.1), 10),
}
KEPT_SIGNALS = [[t % 2, t % 3 % 2] for t in range(24)]


@pytest.mark.parametrize("name", KEPT)
def test_files_of_version_1_still_open(name):
    """Never write these files again: users hold files like them.

    The first pair was saved between speaking and listening, and the second in mid-period.
    """
    rule, rounds = KEPT[name]
    agents, tables = pair(rule)
    for agent in agents:
        agent.restore(Path(__file__).parent / "version-1" / f"{name}-{agent.number}.npz")
    assert [agent.rounds for agent in agents] == [rounds, rounds]
    listen(agents, [agent.sent[-1] for agent in agents])
    problem, network = cbl.Problem(tables), cbl.Network.path(2)
    expected = cbl.run(problem, network, rule, observations=KEPT_SIGNALS, seed=7)
    np.testing.assert_allclose(play(agents, KEPT_SIGNALS[rounds:]), expected.log_beliefs, atol=1e-9)


@pytest.fixture
def path(tmp_path):
    agents = built()
    play(agents, signals(5, 4))
    agents[0].save(tmp_path / "agent.npz")
    return tmp_path / "agent.npz"


def test_another_agents_file_is_refused(path):
    rule = built()[0].rule
    others = {
        "number 0, but this agent has 1": built()[1],
        "weights": built(rule, cbl.Network.path(4))[0],
        "rule": built(RULES["rand"])[0],
        "seed 0, but this agent has 1": built(seed=1)[0],
    }
    for complaint, agent in others.items():
        with pytest.raises(ValueError, match=f"was saved with {complaint}"):
            agent.restore(path)
        assert agent.rounds == 0


def test_a_later_version_is_named(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").item()) | {"version": 3}
    np.savez(path, header=np.bytes_(json.dumps(header)), **arrays)
    with pytest.raises(ValueError, match="version 3; this release reads cbl-agent up to version 2"):
        built()[0].restore(path)


def test_a_damaged_file_is_refused_or_reads_as_it_was(path):
    whole, expected, refused = path.read_bytes(), built()[0].restore(path).log_beliefs, 0
    for at in range(0, len(whole), 13):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            agent = cbl.Agent(
                0, {1: 1 / 3, 3: 1 / 3}, RULES["top"].resolved(PROBLEM, NETWORK), 19, run=""
            )
            try:
                np.testing.assert_array_equal(agent.restore(path).log_beliefs, expected)
            except ValueError as error:
                assert "is not a saved agent, or is damaged" in str(error)
                assert agent.rounds == 0
                refused += 1
    assert refused > len(whole) / 13


def test_a_file_that_holds_a_pickle_is_not_unpickled(path):
    np.savez(path, header=np.array({"format": "cbl-agent"}))
    with pytest.raises(ValueError, match="not a saved agent"):
        built()[0].restore(path)


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def full_disk(file, **_):
        file.write(b"half")
        raise OSError("no space left")

    earlier = path.read_bytes()
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="no space"):
        built()[0].save(path)
    assert path.read_bytes() == earlier


def test_an_agent_restored_from_an_old_file_is_found_out(tmp_path):
    """It sees other observations the second time, so its messages differ from those it sent."""
    (agent, other), _ = pair(cbl.CompressedBeliefs(cbl.Full(), gamma=0.5))
    agent.save(tmp_path / "old")
    play([agent, other], [[0, 0], [0, 0]])
    heard = [*other.sent, other.observe(0)]
    agent.restore(tmp_path / "old")
    with pytest.raises(DeliveryError, match="restored from an old file"):
        agent.receive(*heard)
    for message in heard[:2]:
        agent.observe(1)
        agent.receive(message)
    with pytest.raises(DeliveryError, match="does not continue"):
        other.receive(agent.observe(1))

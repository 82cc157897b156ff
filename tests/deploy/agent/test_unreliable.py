import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from digraphs import chain, ring
from real_agents import RULES, play, setting, signals, speak

import cbl
from cbl.deploy import DeliveryError
from cbl.deploy.agent.frame import Frame
from cbl.rules.robust import H, M

PROBLEM, _ = setting(n=4)
NETWORK = cbl.Network.from_graph(chain(4)).lossy(0.3)
RULE = cbl.RobustBeliefs(cbl.TopK(4))


def built(**options):
    return cbl.Agent.all(PROBLEM, NETWORK, RULE, run="trial", **options)


def test_given_the_simulator_s_losses_agents_equal_it():
    agents, seen = built(seed=5), signals(80, 4)
    for row, live in zip(seen, NETWORK.live_links(seed=5), strict=False):
        messages = speak(agents, row)
        for i, j in zip(*live.nonzero(), strict=True):
            agents[i].receive(messages[j])
    for agent in agents:
        agent.proceed()
    expected = cbl.run(PROBLEM, NETWORK, RULE, observations=seen, seed=5)
    np.testing.assert_allclose([a.log_beliefs for a in agents], expected.log_beliefs, 0, 1e-10)
    assert sum(agent.bits for agent in agents) == expected.bits
    assert [agent.listeners for agent in agents] == [(1,), (0, 2), (0, 3), (0,)]


class Jumble:
    """Agents with no common clock, whose datagrams are lost, delayed, reordered and repeated."""

    def __init__(self, seed, lead):
        self.agents, self.rng, self.lead = built(), np.random.default_rng(seed), lead
        self.in_flight, self.evidence = [], RULE.initial(PROBLEM.log_prior).sum(axis=0)

    def turn(self):
        rounds = np.array([agent.rounds for agent in self.agents])
        speeds = np.array([3, 1, 2, 1]) * (rounds < rounds.min() + self.lead)
        agent = self.agents[self.rng.choice(4, p=speeds / speeds.sum())]
        signal = self.rng.choice(5, p=PROBLEM.truth[agent.number])
        self.evidence += RULE.initial(np.log(PROBLEM.likelihoods[[agent.number], :, signal]))[0]
        message = agent.observe(signal)
        for j in agent.listeners:
            self.in_flight += [(j, message)] * self.rng.choice(3, p=[0.3, 0.5, 0.2])
        self.rng.shuffle(self.in_flight)
        while len(self.in_flight) > 8:
            j, message = self.in_flight.pop()
            self.agents[j].receive(message)

    def imbalance(self):
        """Σ (Y + P) − Σ G, with each R and each ρ at its own agent's round."""
        for agent in self.agents:
            agent.proceed()
        total, m = -self.evidence, PROBLEM.hypotheses
        R = [
            a.rounds * a._stepper.state[0, H, :m] - a._stepper.state[0, M, :m] for a in self.agents
        ]
        for agent in self.agents:
            total = total + agent._stepper.beliefs.summed()[0]
            for j, (h, moment) in zip(agent.neighbours, agent._stepper.links.copies, strict=True):
                rho = (agent.rounds * h - moment)[:m]
                total = total + agent.rule.gamma * agent.weights[j] * (R[j] - rho)
        return abs(total).max()


@pytest.mark.parametrize("lead", [1, 8, 100])
def test_no_order_of_datagrams_breaks_the_invariant(lead):
    jumble = Jumble(lead, lead)
    for _ in range(4):
        for _ in range(150):
            jumble.turn()
        assert jumble.imbalance() < 1e-9


def test_agents_that_run_ahead_and_behind_keep_the_slope():
    jumble, marks, wrong = Jumble(0, lead=8), [], PROBLEM.gaps > 0
    for _ in range(2):
        for _ in range(4000):
            jumble.turn()
        total = np.mean([agent.log_beliefs for agent in jumble.agents], axis=0)
        marks.append(np.array([total, jumble.evidence - jumble.evidence[PROBLEM.optimal]]))
    beliefs, evidence = (marks[1] - marks[0])[:, wrong]
    assert np.median(4 * beliefs / evidence) == pytest.approx(1, abs=0.05)
    assert {agent.beliefs.argmax() for agent in jumble.agents} == set(PROBLEM.optimal)


def test_a_silent_neighbour_is_named_and_may_come_back():
    agents = built(patience=20)
    for _ in range(20):
        messages = speak(agents, [0] * 4)
        for agent in agents:
            agent.receive(*(messages[j] for j in agent.neighbours if (agent.number, j) != (0, 2)))
    with pytest.raises(DeliveryError, match="nothing from agent 2 for 20 rounds") as caught:
        agents[0].observe(0)
    assert (caught.value.sender, agents[0].rounds) == (2, 20)
    assert agents[0].silence == {1: 0, 2: 20, 3: 0}
    agents[0].receive(messages[2])
    assert agents[0].observe(0)


def test_a_neighbour_that_lags_too_far_counts_as_silent():
    ahead, behind = (
        cbl.Agent(
            i, {1 - i: 0.5}, RULE.at_step(0.1).resolved(PROBLEM, NETWORK), 19, run="", patience=30
        )
        for i in (0, 1)
    )
    for _ in range(6):
        ahead.observe()
    with pytest.raises(DeliveryError, match="agent 1 is more than 5 rounds behind"):
        for _ in range(30):
            behind.receive(ahead.observe())
            ahead.receive(behind.observe())


def test_without_a_refresh_an_agent_needs_every_message():
    agent = cbl.Agent.all(PROBLEM, cbl.Network.ring(4), RULE)[0]
    agent.observe(0)
    with pytest.raises(DeliveryError, match="cannot go on"):
        agent.observe(0)
    with pytest.raises(ValueError, match="RobustBeliefs"):
        cbl.Agent.all(PROBLEM, NETWORK, RULES["top"])


@pytest.mark.parametrize("start", [b"", np.array([np.nan], ">f8").tobytes()])
def test_a_bad_refresh_is_refused(start):
    agents = built()
    frame = Frame.from_bytes(agents[1].observe(0))
    payload = start and start + frame.payload[8:]
    with pytest.raises(DeliveryError, match=r"corrupted.*refreshed entries"):
        agents[0].receive(frame._replace(payload=payload).to_bytes())


def test_saving_and_restoring_in_the_midst_of_it_changes_nothing(tmp_path):
    kept, restored = Jumble(1, 8), Jumble(1, 8)
    for turn in range(200):
        kept.turn()
        restored.turn()
        if turn % 40 == 39:
            for agent in restored.agents:
                agent.save(tmp_path / str(agent.number))
            restored.agents = [agent.restore(tmp_path / str(agent.number)) for agent in built()]
    assert [agent.sent for agent in kept.agents] == [agent.sent for agent in restored.agents]


def test_eq_5_on_a_directed_ring_where_a_sender_gets_ahead():
    network, rule, seen = cbl.Network.from_graph(ring(4)), RULES["top"], signals(30, 4)
    agents = cbl.Agent.all(PROBLEM, network, rule)
    for _ in range(200):  # agent 3 moves only when no other can
        ready = [a for a in agents if not a.waiting_for and a.rounds < 30]
        for agent in ready[:1]:
            agents[agent.listeners[0]].receive(agent.observe(seen[agent.rounds, agent.number]))
    expected = cbl.run(PROBLEM, network, rule, observations=seen)
    np.testing.assert_allclose(play(agents, []), expected.log_beliefs, 0, 1e-10)
    assert sum(agent.bits for agent in agents) == expected.bits


def test_the_manual_s_processes_learn_over_udp(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "links.md").read_text(encoding="utf-8")
    (program,) = re.findall(r"^```py\n(.*?)^```", page, re.M | re.S)
    (tmp_path / "udp.py").write_text(program, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "udp.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    found = re.findall(r"dropped (\d+)% and believes (\d+) with ([\d.]+)", done.stdout)
    dropped, decisions, beliefs = np.array(found, float).T
    assert decisions.tolist() == [cbl.Problem.random(4, 20, gap=0.1).optimal[0]] * 4
    assert beliefs.min() > 0.999 and abs(dropped - 30).max() < 4

"""Each fault is named, and the run then ends as if it had not happened."""

import pickle
import zlib
from contextlib import contextmanager

import numpy as np
import pytest
from real_agents import RULES, listen, play, setting, signals, speak

import cbl
from cbl.deploy import DeliveryError
from cbl.deploy.agent.frame import Frame

PROBLEM, NETWORK, SEEN = setting(4)[0], cbl.Network.path(4), signals(24, 4)


class Trial:
    """A path of four agents that have all spoken, in round 12, and not yet listened."""

    def __init__(self, rule, problem=PROBLEM, seen=SEEN, **options):
        self.rule = rule
        self.agents = cbl.Agent.all(problem, NETWORK, rule, **{"run": "trial"} | options)
        play(self.agents, seen[:11])
        self.messages = speak(self.agents, seen[11])
        self.agent = self.agents[1]

    @contextmanager
    def refuses(self, fault, sender, match=None):
        with pytest.raises(DeliveryError, match=match) as caught:
            yield
        assert (caught.value.fault, caught.value.sender) == (fault, sender)
        assert str(caught.value).startswith(fault)

    def check_the_end(self):
        listen(self.agents, self.messages)
        expected = cbl.run(PROBLEM, NETWORK, self.rule, observations=SEEN)
        np.testing.assert_array_equal(play(self.agents, SEEN[12:]), expected.log_beliefs)


@pytest.fixture(params=["top", "gossip"])
def trial(request):
    trial = Trial(RULES[request.param])
    yield trial
    trial.check_the_end()


def test_lost(trial):
    trial.agent.receive(trial.messages[0])
    assert trial.agent.waiting_for == (2,)
    with trial.refuses("lost", 2, "from agent 2"):
        trial.agent.observe(0)


def test_repeated(trial):
    with trial.refuses("repeated", 0):
        trial.agent.receive(trial.agents[0].sent[0])
    with trial.refuses("repeated", 0):
        trial.agent.receive(trial.messages[0], trial.messages[2], trial.messages[0])
    assert trial.agent.waiting_for == (0, 2)
    trial.agent.receive(trial.messages[0])
    with trial.refuses("repeated", 0):
        trial.agent.receive(trial.messages[0])


def test_reordered_and_then_sent_again():
    trial = Trial(RULES["top"])
    first, second = trial.agents[:2]
    first.receive(trial.messages[1])
    early = first.observe(SEEN[12, 0])
    with trial.refuses("reordered", 0, "message 13 from agent 0 came before its message 12"):
        second.receive(early)
    second.receive(*first.sent)
    listen(trial.agents[1:], trial.messages)
    listen(trial.agents, [early, *speak(trial.agents[1:], SEEN[12, 1:])])
    expected = cbl.run(PROBLEM, NETWORK, trial.rule, observations=SEEN)
    np.testing.assert_array_equal(play(trial.agents, SEEN[13:]), expected.log_beliefs)


def test_foreign(trial):
    rule = trial.agent.rule
    strangers = [
        (Trial(rule, run="another"), "another run"),
        (Trial(rule, run=None), "another run"),
        (Trial(rule, seed=1), "another run"),
        (Trial(rule, seen=signals(12, 4, seed=1)), "does not continue"),
        (Trial(cbl.CompressedBeliefs(cbl.TopK(2), gamma=0.001)), "another rule"),
        (Trial(RULES["qsgd"]), "another rule"),
        (Trial(trial.rule, setting(4, m=20)[0]), "another m"),
    ]
    for stranger, reason in strangers:
        with trial.refuses("foreign", 0, reason):
            trial.agent.receive(stranger.messages[0])
    for sender in (1, 3):
        with trial.refuses("foreign", sender, "not a neighbour"):
            trial.agent.receive(trial.messages[sender])


def test_runs_without_a_name_do_not_mix():
    one, other = (cbl.Agent.all(PROBLEM, NETWORK, RULES["top"]) for _ in range(2))
    with pytest.raises(DeliveryError, match="another run"):
        one[1].receive(other[0].observe(0))


def test_a_later_version_of_the_frame(trial):
    message = trial.messages[0]
    body = b"\2" + message[5:-4]
    with trial.refuses("foreign", None, "version 2"):
        trial.agent.receive(message[:4] + body + zlib.crc32(body).to_bytes(4))


def test_truncated_at_every_length(trial):
    for length in range(len(trial.messages[0])):
        with trial.refuses("truncated", None):
            trial.agent.receive(trial.messages[0][:length])


def test_corrupted_in_every_bit(trial):
    for bit in range(8 * len(trial.messages[0])):
        damaged = bytearray(trial.messages[0])
        damaged[bit // 8] ^= 1 << bit % 8
        with trial.refuses("corrupted", None):
            trial.agent.receive(damaged)
    for other in (trial.messages[0] + b"\0", b"some other program's bytes, on the same port"):
        with trial.refuses("corrupted", None):
            trial.agent.receive(other)


def test_a_sound_frame_with_a_payload_that_is_no_message(trial):
    frame = Frame.from_bytes(trial.messages[0])
    with trial.refuses("corrupted", 0):
        trial.agent.receive(frame._replace(payload=frame.payload + b"\1").to_bytes())


def test_a_message_must_be_bytes(trial):
    with pytest.raises(ValueError, match="must be bytes, got list"):
        trial.agent.receive(trial.messages)


def test_the_error_can_cross_between_processes():
    error = pickle.loads(pickle.dumps(DeliveryError("lost", "why", 3)))
    assert (error.fault, error.sender, str(error)) == ("lost", 3, "lost message: why")
    assert isinstance(error, cbl.MessageError)

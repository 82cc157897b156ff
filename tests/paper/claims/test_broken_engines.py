"""Eleven wrong engines take the real one's place, and docs/ledger.md must say what catches each."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax

import cbl

IDENTITIES = ("identity-mean", "identity-recursion", "identity-contraction", "identity-sparsity")
FAULTS = (
    "wrong sign",
    "no error feedback",
    "γ ignored",
    "γ doubled",
    "no communication",
    "stale H",
    "A only row-stochastic",
    "own Y in place of own H",
    "normalising in place",
    "compression skipped",
    "k − 1 entries sent",
)
STEP = {"wrong sign": -1, "γ doubled": 2, "no communication": 0}


def engine(fault):
    def replay(Y0, G, network, rule, seed=0):
        A, Q, m = network.matrix.toarray(), rule.operator, Y0.shape[1]
        gamma = 1 if fault == "γ ignored" else STEP.get(fault, 1) * rule.step_size(network, m)
        if fault == "A only row-stochastic":
            A = A * np.arange(1, len(A) + 1)
            A /= A.sum(axis=1, keepdims=True)
        if fault == "compression skipped":
            Q = cbl.Full()
        if fault == "k − 1 entries sent" and Q.nonzeros(m):
            Q = type(Q)(Q.nonzeros(m) - 1)
        rng, Y, H = np.random.default_rng(seed), Y0, 0 * Y0
        others = A - np.diag(A.diagonal())
        for t, evidence in enumerate(G, 1):
            memory, before = 0 * H if fault == "no error feedback" else H, H
            H = memory + np.array([Q.compress(row, rng) for row in Y - memory])
            heard = before if fault == "stale H" else H
            own = Y if fault == "own Y in place of own H" else heard
            Y = Y + gamma * (others @ heard - others.sum(axis=1, keepdims=True) * own) + evidence
            if fault == "normalising in place":
                Y = log_softmax(Y, axis=1)
            yield cbl.Round(t, Y, evidence, H)

    return replay


def caught_by(fault, monkeypatch):
    monkeypatch.setattr("cbl.paper.claims.cases.replay", engine(fault))
    return [each.id for each in cbl.verify(IDENTITIES) if each.verdict == "refuted"]


def test_the_same_engine_without_a_fault_passes(monkeypatch):
    assert caught_by(None, monkeypatch) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_caught_as_the_docs_say(fault, monkeypatch):
    caught = caught_by(fault, monkeypatch)
    assert caught
    page = (Path(__file__).parents[3] / "docs" / "ledger.md").read_text(encoding="utf-8")
    (row,) = [line for line in page.splitlines() if line.startswith(f"| {fault} |")]
    assert re.findall(r"`([\w-]+)`", row) == caught


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_caught_in_a_users_setting(fault, monkeypatch):
    def trace(problem, network, rule, **options):
        G = [state.G for state in cbl.trace(problem, network, rule, **options)]
        return engine(fault)(problem.log_prior, G, network, rule)

    monkeypatch.setattr("cbl.analysis.check.trace", trace)
    rule = cbl.CompressedBeliefs(cbl.TopK(3))
    checks = cbl.check(cbl.Problem.random(5, 12), cbl.Network.path(5), rule, rounds=10)
    assert checks.violated and {each.id for each in checks.violated} <= set(IDENTITIES)

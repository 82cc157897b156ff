"""The four exact identities, on a run of the user's own setting."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cbl.network import Network
from cbl.paper.bounds.measuring import omega_of
from cbl.paper.checks.result import Check
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import CompressedBeliefs
from cbl.simulate import trace
from cbl.simulate.feed import matched
from theory import identities, trajectory

_TITLES = {
    "mean": "The columns of X have mean zero",
    "recursion": "Xᵗ⁺¹ = B Xᵗ + γW Eᵗ",
    "contraction": "Each message keeps to Eq. 4",
    "sparsity": "Each message has k nonzeros",
}
_OFFERS = 8


def skipped(reason: str) -> list[Check]:
    return [Check.skipped(f"identity-{name}", title, reason) for name, title in _TITLES.items()]


def checked(
    problem: BaseProblem,
    network: Network,
    rule: CompressedBeliefs,
    steps: int,
    observations: Any,
    seed: int,
    progress: bool,
) -> tuple[list[Check], list[np.ndarray]]:
    """The checks, and some of the vectors that the run compressed worst."""
    m, operator = problem.hypotheses, rule.operator
    gamma, k = rule.step_size(network, m), operator.nonzeros(m)
    problem, observations = matched(problem, network, observations)
    if observations is not None:
        steps = max(1, min(steps, (problem.recorded(observations).rounds or 0) // rule.period))
    rounds = steps * rule.period
    states = trace(problem, network, rule, rounds=rounds, observations=observations, seed=seed)
    Y0, offers = rule.initial(problem.log_prior), []

    def watched(bar: Progress) -> Iterator[trajectory.Errors]:
        for t, now in enumerate(trajectory.errors(Y0, states, network.matrix, gamma)):
            if t % -(-steps // _OFFERS) == 0:
                offered, kept = (np.linalg.norm(each, axis=1) for each in (now.D, now.E))
                offers.append(now.D[np.argmax(kept / (offered + 1e-300))].copy())
            bar.update(t)
            yield now

    with Progress("identities", steps, progress) as bar:
        found = identities.residuals(watched(bar), network.matrix, gamma, omega_of(operator, m), k)

    def check(name: str, title: str) -> Check:
        id, worst = f"identity-{name}", getattr(found, name).max()
        if name == "contraction" and not operator.deterministic:
            return Check.skipped(id, title, "the operator is random")
        detail = f"The largest residual in {steps:,} steps is {worst:.2g}."
        if name == "sparsity":
            if k is None:
                return Check.skipped(id, title, "the operator is not a sparsifier")
            messages = steps * network.agents
            detail = f"{found.sparsity.sum():,.0f} of {messages:,} messages miss k = {k}."
        return Check.of(id, title, worst <= identities.TOLERANCE, detail)

    return [check(*each) for each in _TITLES.items()], offers

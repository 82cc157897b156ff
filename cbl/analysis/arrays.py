"""A setting as the arrays that `theory` takes, or the reason why it cannot be analysed."""

import numpy as np

from cbl.analysis import measuring
from cbl.network import Network
from cbl.problem import BaseProblem, Problem
from cbl.rules import Rule
from cbl.simulate.matching import matched
from cbl.validation import fits_in_memory
from theory.setting import Setting

MOST_AGENTS = 1000  # the work is on dense matrices, and grows as n³
_TABLES, _ARRAYS = 6, 130  # held at once: [agent, signal, hypothesis], and [agent, hypothesis]


class OutOfScope(ValueError):
    """Nothing can be predicted or certified in this setting."""


def as_arrays(problem: BaseProblem, network: Network, rule: Rule, task: str) -> Setting:
    problem, _ = matched(problem, network)
    if reason := measuring.outside_model(network) or measuring.departure(rule):
        raise OutOfScope(f"cannot {task}: {reason}")
    if problem.changes:
        raise OutOfScope(f"cannot {task}: {problem.outside_assumptions}")
    if not isinstance(problem, Problem):
        raise OutOfScope(f"cannot {task}: it takes a table of likelihoods, as a cbl.Problem has")
    if problem.truth is None:
        raise OutOfScope(f"cannot {task}: the problem has no truth. problem.assuming gives it one")
    if not problem.gaps.any():
        raise OutOfScope(f"cannot {task}: every hypothesis is optimal")
    n, m, signals = problem.likelihoods.shape
    if n > MOST_AGENTS:
        raise OutOfScope(f"cannot {task}: the limit is {MOST_AGENTS:,} agents, and there are {n:,}")
    what = f"analysing {n:,} agents and {m:,} hypotheses"
    fits_in_memory(what, 8 * n * m * (_TABLES * signals + _ARRAYS))

    G = problem.likelihoods.transpose(0, 2, 1).copy()
    np.log(G, out=G, where=G > 0)
    Y0 = problem.log_prior
    if vars(rule)["centre"]:
        G, Y0 = (each - each.mean(axis=-1, keepdims=True) for each in (G, Y0))
    return Setting(G, problem.truth, Y0, network.matrix.toarray(), problem.optimal)

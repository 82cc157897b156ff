"""The operator and step that cost least: narrowed by prediction, and confirmed by runs."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbl.analysis.arrays import as_arrays
from cbl.analysis.predict import FEW_DRAWS, checked_stop, fastest_step
from cbl.compress import QSGD, Full, Operator, TopK
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.progress import Progress
from cbl.rules import BatchedGossip, CompressedBeliefs, Rule
from cbl.rules.shortlist import ShortlistGossip, timetable
from cbl.simulate import DivergenceError, run
from cbl.simulate.stop import MAX_ROUNDS, STAY, UNTIL
from cbl.study.tuning import NoStepFound, tune
from cbl.validation import whole
from theory.prediction import Model

RUNS = 5
_QSGD_BITS, _PERIODS = (2, 3, 4, 5, 6, 8, 10), (5, 20, 50, 200)
_REACH = 8  # γ/γ_crit from which a step is sought. Past its validated range the model only ranks
_HOPE = 0.8  # measured ÷ predicted rounds, for a kind of operator that has not been run yet
_MOST_TRIED, _PATIENCE = 8, 10  # the second is the multiple of its prediction at which a run ends


@dataclass(frozen=True)
class Trial:
    """A rule, with the medians of its runs."""

    rule: Rule
    rounds: int
    bits_per_link: int

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"rule": self.rule.label, "gamma": self.rule.gamma}

    def __str__(self) -> str:
        step = f" at γ = {self.rule.gamma:.4g}" if self.rule.gamma else ""
        return (
            f"{self.rule.label}{step}: {self.rounds:,} rounds, {self.bits_per_link:,} bits a link"
        )


@dataclass(frozen=True, repr=False)
class Plan(Trial):
    """The best of the rules in `tried`, and of each gossip rule within the limit, if any."""

    tried: list[Trial]
    batched: Trial | None
    shortlist: Trial | None

    def __repr__(self) -> str:
        gossip = "; ".join(str(each) for each in (self.batched, self.shortlist) if each)
        gossip = gossip or "no period that was tried keeps to the limit"
        return (
            f"{Trial.__str__(self)}.\nOutside the paper's theorems, {gossip}.\n"
            f"Each figure is the median of {RUNS} runs."
        )

    __str__ = __repr__


def plan(
    problem: BaseProblem,
    network: Network,
    *,
    until: float = UNTIL,
    max_rounds: int | None = None,
    max_bits: int | None = None,
    stay: float = STAY,
    centre: bool = False,
    settle: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
) -> Plan:
    """Choose the paper's rule with the fewest bits within `max_rounds`, or the converse.

    The model of `predict` ranks top_k, qsgd and full messages. Each leader gets its γ from
    `cbl.tune`, which confirms that it is stable, and is run 5 times. That corrects the ranking,
    until the leader is one that has been run. It refuses what `predict` does.

    Args:
        problem, network, until, stay, threads: As in `cbl.run`.
        max_rounds, max_bits: Give one: a limit on the median rounds, or on the median bits a link.
        centre: As in `CompressedBeliefs`.
        settle: Whether the step must also be stable in silent rounds, as after a recording.
        seed: The first of the runs' seeds.
        progress: Show a bar on a long search.

    Returns:
        An object with the `rule`, its measured `rounds` and `bits_per_link`, every rule that was
        `tried`, and what `batched` and `shortlist` gossip would cost within the same limit.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> found = cbl.plan(problem, network, until=1e-8, max_rounds=500)
        >>> found.rounds <= 500, found.rule.operator.omega(20) < 1
        (True, True)
    """
    stop, seed = checked_stop(until, stay), whole("seed", seed, least=0)
    if (max_rounds is None) == (max_bits is None):
        raise ValueError("give one limit: max_rounds or max_bits")
    name, given = ("max_bits", max_bits) if max_rounds is None else ("max_rounds", max_rounds)
    limit, base = whole(name, given), CompressedBeliefs(Full(), 1.0, centre=centre)
    model = Model(as_arrays(problem, network, base, "plan"), until, stop.stay > 1, FEW_DRAWS)
    m = problem.hypotheses

    def rank(rounds: float, bits: float) -> tuple[float, float]:
        """First by how far it passes the limit, and then by its cost."""
        limited, cost = (bits, rounds) if max_rounds is None else (rounds, bits)
        return max(0, limited - limit), cost

    def standing(trial: Trial) -> tuple[float, float]:
        return rank(trial.rounds, trial.bits_per_link)

    def ending(rounds: float) -> dict[str, Any]:
        cap = min(MAX_ROUNDS, math.ceil(_PATIENCE * stop.stay * max(rounds, m, *_PERIODS)))
        how = {"until": until, "stay": stay, "max_rounds": cap}
        return how | {"threads": threads, "progress": False}

    def confirmed(Q: Operator) -> Trial | None:
        near, rounds = predictions[Q]
        rule, how = CompressedBeliefs(Q, centre=centre), ending(rounds)
        try:
            gamma = tune(problem, network, rule, near=near, seed=seed, settle=settle, **how)
        except NoStepFound:
            return None
        return _measured(problem, network, rule.at_step(gamma), seed + 1, how)

    def predict(Q: Operator) -> None:
        bar.update(0, f"predicting {Q.label}")
        reach = _REACH * CompressedBeliefs(Q).critical_step(network, m)
        predictions[Q] = fastest_step(model, Q, min(1.0, reach))

    def finer(Q: Operator) -> list[Operator]:
        """Q and those after it, to the first with a prediction. None is slower than Q."""
        chain = [each for each in operators[operators.index(Q) :] if type(each) in (type(Q), Full)]
        return chain[: [each in predictions for each in chain].index(True) + 1]

    def expected(Q: Operator) -> tuple[float, float]:
        """Its prediction, corrected as those of the most similar operators that have been run."""
        alike = [each for each in tried if type(each) is type(Q)]
        alike.sort(key=lambda P: abs(math.log(P.omega(m) / Q.omega(m))))
        factors = [tried[P].rounds / predictions[P][1] for P in alike] or [_HOPE]
        # One slow operator must not hide its neighbours, so it takes two.
        factor = factors[0] if Q in tried else min([*factors, 1.0][:2])
        rounds = round(factor * predictions[finer(Q)[-1]][1])
        return rank(rounds, rounds * (Q.bits(m) or 0))

    def best_within(rules: Iterable[Rule]) -> Trial | None:
        runs = (_measured(problem, network, rule, seed + 1, ending(best.rounds)) for rule in rules)
        within = [each for each in runs if each and standing(each)[0] == 0]
        return min(within, key=standing, default=None)

    operators, candidates = _operators(m), _operators(m)
    predictions: dict[Operator, tuple[float, float]] = {}
    tried: dict[Operator, Trial] = {}
    with Progress("planning", show=progress) as bar:
        predict(Full())
        while candidates and (Q := min(candidates, key=expected)) not in tried:
            if Q not in predictions:  # predictions are slow, so bisect for those that matter
                predict(finer(Q)[(len(finer(Q)) - 1) // 2])
                continue
            if len(tried) >= _MOST_TRIED and min(map(standing, tried.values()))[0] == 0:
                break
            bar.update(0, f"running {Q.label}")
            if trial := confirmed(Q):
                tried[Q] = trial
            else:
                candidates.remove(Q)
        if not tried:
            raise NoStepFound(f"no rule reached an error of {until:g} in the rounds it was given")
        best = min(tried.values(), key=standing)
        if standing(best)[0] > 0:
            raise ValueError(f"no rule was found within {name} = {limit:,}. The nearest is {best}")

        bar.update(0, "running batched and shortlist gossip")
        batched = best_within(map(BatchedGossip, _PERIODS))
        last_slot = timetable(network)[1].max()
        shortlist = best_within(ShortlistGossip(H) for H in _PERIODS if last_slot < H)
    return Plan(best.rule, best.rounds, best.bits_per_link, [*tried.values()], batched, shortlist)


def _operators(m: int) -> list[Operator]:
    """Those whose messages are shorter than full ones. rand_k costs the bits of top_k."""
    ks = np.unique((2 ** np.arange(0, math.log2(m), 1 / 3)).round().astype(int)).tolist()
    operators: list[Any] = [*map(TopK, ks), *map(QSGD, _QSGD_BITS)]
    return [*(Q for Q in operators if Q.bits(m) < Full().bits(m)), Full()]


def _measured(
    problem: BaseProblem, network: Network, rule: Rule, seed: int, how: dict[str, Any]
) -> Trial | None:
    """None if a run diverges or does not end."""
    costs = []
    for each in range(seed, seed + RUNS):
        try:
            with warnings.catch_warnings(action="ignore"):
                result = run(problem, network, rule, seed=each, **how)
        except DivergenceError:
            return None
        if not result.converged:
            return None
        costs.append((result.rounds, math.ceil(result.bits_per_link)))
    return Trial(rule, *map(int, np.median(costs, axis=0)))

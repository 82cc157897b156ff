"""What watches any rule after each step: the stopping test, the history, the divergence test."""

from typing import NamedTuple

import numpy as np

from cbl.kernel.jit import compiled, helper, subroutine, template
from cbl.kernel.lanes import LANES
from cbl.kernel.softmax import largest_sum, masked_max, masked_sums, workspace

RUNNING, CROSSED, CONVERGED, DIVERGED = range(4)  # CROSSED: the target is met, and has yet to last
# What must be below the target: each wrong belief, the mean of ‖μ̃ − μ*‖, or each agent's odds for
# any other hypothesis against the leaders.
BELIEF, DISTANCE, ODDS = range(3)
HISTORY_POINTS = 128
_WARM_UP = 4  # the first points are recorded at steps 0, 1, 2 and 4, whatever the stride

STATUS = np.dtype(
    [
        *[(name, np.int64) for name in ("outcome", "step", "bits", "points", "stride")],
        *[(name, np.int64) for name in ("met_since", "criterion", "origin", "everyone")],
        *[(name, np.float64) for name in ("target", "stay", "prior_peak", "step_peak", "blow_up")],
    ],
    align=True,
)
POINT = np.dtype(
    [("step", np.int64), ("bits", np.int64)]
    + [(name, np.float64) for name in ("belief", "error", "log_worst", "confidence")]
)


class LogBeliefs(NamedTuple):
    """Where a rule keeps log μ: it is the sum of two slots of its state."""

    state: np.ndarray  # [agent, slot, hypothesis]
    first: int
    second: int
    m: int

    def summed(self) -> np.ndarray:
        return self.state[:, self.first, : self.m] + self.state[:, self.second, : self.m]


@template
def _terms(beliefs: LogBeliefs, i: int) -> tuple[np.ndarray, np.ndarray]:
    return beliefs.state[i, beliefs.first], beliefs.state[i, beliefs.second]


class Monitor(NamedTuple):
    status: np.ndarray
    history: np.ndarray
    counted: np.ndarray  # false at each stubborn agent
    optimal: np.ndarray
    rivals: np.ndarray  # 0 at each θ ∉ Θ*, and −∞ elsewhere
    sides: np.ndarray  # two such masks: of the leaders, and of the other hypotheses
    scratch: np.ndarray
    witness: np.ndarray  # the agent that last missed the target

    @classmethod
    def create(cls, m: int, counted: np.ndarray, **settings: float) -> Monitor:
        """Settings are fields of STATUS. A stride of 0 never records."""
        status = np.zeros(1, STATUS)
        for name, value in {"everyone": counted.sum(), **settings}.items():
            status[name] = value
        history, (mask, scratch) = np.zeros(HISTORY_POINTS + _WARM_UP + 1, POINT), workspace(m)
        sides, witness = np.zeros((2, mask.size)), np.zeros(1, np.int64)
        return cls(status, history, counted, scratch[:0], mask, sides, scratch, witness)

    def following(self, optimal: np.ndarray, m: int) -> Monitor:
        """From now on this is Θ*, and `stay` counts from here."""
        rivals, _ = workspace(m)
        rivals[optimal], self.status["origin"] = -np.inf, self.status["step"]
        return self._replace(optimal=optimal.astype(np.uint32), rivals=rivals)

    def await_error(self, criterion: int, target: float, stay: float) -> None:
        """From now on, stop when the error stays below the target; never, if that is 0."""
        self.status[["criterion", "target", "stay", "met_since"]] = criterion, target, stay, -1

    def for_thread(self) -> Monitor:
        """A copy for `part_error`, which shares no cache line that is written."""
        own = {name: np.tile(getattr(self, name), LANES) for name in ("status", "witness")}
        return self._replace(scratch=self.scratch.copy(), **own)

    def hold_limit(self) -> None:
        """Where no more evidence comes, the limit on log-beliefs stops growing."""
        status = self.status[0]
        status["prior_peak"] += status["step"] * status["step_peak"]
        status["step_peak"] = 0

    def await_leaders(self, leaders: np.ndarray, m: int) -> None:
        """From now on, stop as soon as every agent puts one of these hypotheses first."""
        self.sides[:] = -np.inf
        self.sides[1, :m] = 0
        self.sides[:, leaders] = [[0], [-np.inf]]
        self.await_error(ODDS, 1, 1)


@subroutine
def _summary(
    monitor: Monitor, beliefs: LogBeliefs, i: int
) -> tuple[float, float, float, float, float]:
    """Agent i's belief in Θ*, ‖μ̃ − μ*‖, log max_{θ ∉ Θ*} μ̃, max μ̃ and max log μ."""
    first, second = _terms(beliefs, i)
    top = rival = masked_max(first, second, monitor.rivals)
    wrong, squares = masked_sums(first, second, monitor.rivals, rival, monitor.scratch)
    for w in monitor.optimal:
        top = max(top, first[w] + second[w])
    right = 0.0
    for w in monitor.optimal:
        right += np.exp(first[w] + second[w] - top)
    total = right + wrong * np.exp(rival - top)
    log_worst = rival - top - np.log(total)
    distance = np.exp(log_worst) * np.sqrt(wrong**2 + squares)
    return right / total, distance, log_worst, 1 / total, top


@helper
def _own_error(monitor: Monitor, beliefs: LogBeliefs, i: int, allowance: float) -> float:
    """Agent i's error, or a bound on it that lies on the same side of the allowance."""
    criterion, (first, second) = monitor.status[0].criterion, _terms(beliefs, i)
    if criterion == ODDS:
        leader = masked_max(first, second, monitor.sides[0])
        return np.exp(masked_max(first, second, monitor.sides[1]) - leader)
    top = rival = masked_max(first, second, monitor.rivals)
    for w in monitor.optimal:
        top = max(top, first[w] + second[w])
    odds = np.exp(rival - top)  # the largest wrong belief is from odds/m to odds
    if odds >= allowance * first.size or (criterion == BELIEF and odds < allowance):
        return odds
    _, distance, log_worst, _, _ = _summary(monitor, beliefs, i)
    return distance if criterion == DISTANCE else np.exp(log_worst)


@subroutine
def part_error(monitor: Monitor, beliefs: LogBeliefs, start: int, end: int) -> float:
    """Some agents' share of the error: the target is met if all the shares sum to less.

    It begins with the agent that failed last time, so that most rounds read a single row.
    """
    status, witness = monitor.status[0], monitor.witness
    averaged, total, largest = status.criterion == DISTANCE, 0.0, 0.0
    allowance = status.target * status.everyone if averaged else status.target
    i = witness[0] if start <= witness[0] < end else start
    for _ in range(end - start if allowance else 0):
        own = _own_error(monitor, beliefs, i, allowance) if monitor.counted[i] else 0.0
        if own > largest:
            largest, witness[0] = own, i
        total += own
        if not (total if averaged else own) < allowance:
            return np.inf
        i = i + 1 if i + 1 < end else start
    return total / status.everyone if averaged else 0.0


@subroutine
def _record(monitor: Monitor, beliefs: LogBeliefs) -> None:
    status, n = monitor.status[0], monitor.counted.sum()
    point = monitor.history[status.points]
    point.step, point.bits = status.step, status.bits
    point.error, point.confidence, point.log_worst = 0.0, 0.0, -np.inf
    limit = status.blow_up * (1 + status.prior_peak + status.step * status.step_peak)
    point.belief = np.nan
    for i in range(len(beliefs.state)):
        if not monitor.counted[i]:
            continue
        belief, distance, log_worst, confidence, top = _summary(monitor, beliefs, i)
        if np.isnan(point.belief):
            point.belief = belief
        point.error += distance / n
        point.confidence += confidence / n
        point.log_worst = max(point.log_worst, log_worst)
        if np.isnan(top) or largest_sum(*_terms(beliefs, i)) > limit:
            status.outcome = DIVERGED


@helper
def _due(step: int, stride: int) -> bool:
    return step % stride == 0 or step <= 2 or step == 4


@helper
def _thin(monitor: Monitor) -> None:
    """Drop every other point and record half as often, so that memory does not grow."""
    status, kept = monitor.status[0], 0
    status.stride *= 2
    for j in range(status.points):
        if _due(monitor.history[j].step, status.stride):
            monitor.history[kept] = monitor.history[j]
            kept += 1
    status.points = kept


@subroutine
def _judge(monitor: Monitor, beliefs: LogBeliefs, met: bool) -> bool:
    status = monitor.status[0]
    if not met:
        status.met_since = -1
    else:
        if status.met_since < 0:
            status.met_since, status.outcome = status.step, CROSSED
        if status.step - status.origin >= status.stay * (status.met_since - status.origin):
            status.outcome = CONVERGED
    known = status.points and monitor.history[status.points - 1].step == status.step
    if status.stride and _due(status.step, status.stride) and not known:
        _record(monitor, beliefs)
        status.points += 1
        if status.points == monitor.history.size - 1:
            _thin(monitor)
    return status.outcome != RUNNING


@compiled
def watch(monitor: Monitor, beliefs: LogBeliefs) -> bool:
    """Look at the state as it stands. Returns whether the steps must pause or end."""
    n = len(beliefs.state)
    return _judge(monitor, beliefs, part_error(monitor, beliefs, 0, n) < monitor.status[0].target)


@helper
def judge_parts(monitor: Monitor, beliefs: LogBeliefs, errors: np.ndarray) -> bool:
    """The second half of `watch`, from each thread's `part_error`."""
    total = 0.0
    for error in errors:
        total += error
    return _judge(monitor, beliefs, total < monitor.status[0].target)


@compiled
def error(monitor: Monitor, beliefs: LogBeliefs) -> float:
    """The first half of `watch`, for agents who are only some of a network's."""
    return part_error(monitor, beliefs, 0, len(beliefs.state))


@compiled
def judge(monitor: Monitor, beliefs: LogBeliefs, met: bool) -> bool:
    """The second half of `watch`, once it is known whether the whole network meets the target."""
    return _judge(monitor, beliefs, met)


@compiled
def record(monitor: Monitor, beliefs: LogBeliefs) -> None:
    """Summarise the state in the place after the last point, without keeping it."""
    _record(monitor, beliefs)

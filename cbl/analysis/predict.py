"""The rounds and bits that a run will take, with no simulation."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.special import softmax

from cbl.analysis.arrays import as_arrays
from cbl.compress import QSGD, Full, Operator, RandK, TopK
from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules import CompressedBeliefs, Rule
from cbl.simulate.stop import STAY, UNTIL, Stop
from theory.prediction import Model, Noise, random_noise, top_k_noise
from theory.setting import Setting
lazy from cbl.plot import Picture, predictions

CAVEAT = "The prediction is a model whose accuracy is only measured: see docs/rounds.md."
# The operators that the model covers, and the γ/γ_crit up to which it was validated.
_VALIDATED = {Full: math.inf, TopK: 4.0, RandK: 1.5, QSGD: 1.5}
FEW_DRAWS = 32  # enough for a median that only ranks
_LEAST_ROUNDS, _LEAST_FALL = 20, 10  # the second is the prior belief ÷ ε


@dataclass(frozen=True, repr=False)
class Prediction:
    """`rounds` is the median stopping round, and `low` and `high` its 5% and 95% points.

    Outside the range in which the model was validated, every number is None, and `reason` says why.
    """

    label: str
    gamma: float
    stop: Stop
    links: int
    message_bits: int | None = None
    low: int | None = None
    rounds: int | None = None
    high: int | None = None
    reason: str | None = None
    _inputs: tuple[Model, np.ndarray, Noise] | None = field(default=None, compare=False)

    @property
    def bits_band(self) -> tuple[int, ...] | None:
        """The 5%, 50% and 95% points of the bits that each link carries."""
        band: Any = self.low, self.rounds, self.high
        return None if self.reason else tuple(rounds * self.message_bits for rounds in band)

    @property
    def bits_per_link(self) -> int | None:
        return None if self.bits_band is None else self.bits_band[1]

    @property
    def bits(self) -> int | None:
        return None if self.bits_per_link is None else self.bits_per_link * self.links

    @cached_property
    def costs(self) -> dict[str, int] | None:
        """The median, split into the rounds that each of four causes adds to those before it.

        "gap" is the median on a complete graph, with full messages and γ = 1. "network" puts in the
        real graph. Compression costs the other two: the "step" down to this γ, and its "error".
        """
        if self._inputs is None:
            return None
        model, h, _ = self._inputs
        steps = np.sign(h), h / self.gamma, h
        medians: list[Any] = [0, *(math.ceil(model.band(each, Noise())[1]) for each in steps)]
        parts = np.diff([*medians, self.rounds]).tolist()
        return dict(zip(("gap", "network", "step", "error"), parts, strict=True))

    def plot(self, measured: Any = ()) -> Picture:
        """The chance of having stopped by each round, beside any `measured` rounds; and `costs`."""
        if self._inputs is None:
            raise ValueError(f"there is nothing to plot: {self.reason}")
        model, h, noise = self._inputs
        return predictions.draw(self, *model.law(h, noise), measured)

    def __repr__(self) -> str:
        if self.costs is None:
            return f"{self.label}: no prediction, as {self.reason}."
        crossing = "first falls" if self.stop.stay == 1 else "stays"
        costs = ", ".join(f"{cause} {rounds:,}" for cause, rounds in self.costs.items())
        return (
            f"{self.label}: the error {crossing} below {self.stop.until:g} at about round "
            f"{self.rounds:,} (5–95%: {self.low:,} to {self.high:,}), "
            f"after {self.bits_per_link:.3g} bits a link.\nRounds by cause: {costs}.\n{CAVEAT}"
        )


def predict(
    problem: BaseProblem, network: Network, rule: Rule, *, until: float = UNTIL, stay: float = STAY
) -> Prediction:
    """Predict the rounds and bits of `cbl.run`, from a model whose accuracy is only measured.

    It takes the paper's rule, a table of likelihoods with a truth, and an undirected, reliable
    network of at most 1,000 agents. Anything else is refused. docs/rounds.md gives its range.

    Args:
        problem, network, rule, until, stay: As in `cbl.run`.

    Returns:
        An object with the median `rounds`, the 5% and 95% points `low` and `high`, `bits`,
        `bits_per_link`, `bits_band`, `costs` and `plot()`. Outside the validated range the numbers
        are None, and `reason` says why.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
        >>> found = cbl.predict(problem, network, rule, until=1e-8)
        >>> found.low < found.rounds < found.high, sum(found.costs.values()) == found.rounds
        (True, True)
    """
    stop = checked_stop(until, stay)
    model = Model(as_arrays(problem, network, rule, "predict"), until, stop.stay > 1)
    return predicted(model, network, cast(CompressedBeliefs, rule), stop)


def checked_stop(until: float, stay: float) -> Stop:
    if until is None:
        raise ValueError("until must lie in (0, 1), got None")
    return Stop(until, stay=stay)


def predicted(model: Model, network: Network, rule: CompressedBeliefs, stop: Stop) -> Prediction:
    """`predict`, from a model that may serve many rules."""
    setting, operator = model.setting, rule.operator
    gamma = rule.step_size(network, setting.m)
    given = f"{network.label}, {rule.label}, γ = {gamma:.3g}", gamma, stop, network.links
    if reason := _outside_range(model, network, rule, stop):
        return Prediction(*given, reason=reason)
    if (noise := noise_of(setting, operator, gamma)) is None:
        return Prediction(*given, reason="the model finds this step unstable")
    h = gamma * setting.eigenvalues
    low, median, high = map(math.ceil, model.band(h, noise))
    if median < _LEAST_ROUNDS:
        reason = f"it was not validated on runs of under {_LEAST_ROUNDS} rounds, as this may be"
        return Prediction(*given, reason=reason)
    return Prediction(*given, operator.bits(setting.m), low, median, high, None, (model, h, noise))


def largest_validated_step(rule: CompressedBeliefs, network: Network, m: int) -> float:
    if rule.operator.omega(m) == 1:
        return 1.0
    return min(1.0, _VALIDATED[type(rule.operator)] * rule.critical_step(network, m))


def _outside_range(model: Model, network: Network, rule: Any, stop: Stop) -> str | None:
    setting, operator, m = model.setting, rule.operator, model.setting.m
    if type(operator) not in _VALIDATED or getattr(operator, "value_bits", 64) < 64:
        return f"it was validated for full, top_k, rand_k and qsgd, and not for {operator.label}"
    if len(setting.wrong) < m - 1:
        return "it was not validated where several hypotheses are optimal"
    if 1 < stop.stay < STAY:
        return f"it was not validated for a stay between 1 and {STAY}"
    if model.lasting and type(operator) is RandK and operator.omega(m) < 1:
        return "rand_k's rare large errors put its lasting crossing beyond the model: try stay=1"
    if softmax(setting.Y0, axis=1)[:, setting.wrong].max() < _LEAST_FALL * math.exp(model.y):
        return f"it was not validated where the prior is below {_LEAST_FALL} times until"
    if rule.step_size(network, m) > (largest := largest_validated_step(rule, network, m)):
        return f"it was validated for {operator.label} only up to γ = {largest:.3g} on this network"
    return None


def noise_of(setting: Setting, operator: Operator, gamma: float) -> Noise | None:
    """What one of the model's operators adds, at any γ. None if the model finds it unstable."""
    omega = operator.omega(setting.m)
    if omega == 1:
        return Noise()
    if isinstance(operator, TopK):
        return top_k_noise(setting, gamma, operator.nonzeros(setting.m))
    if isinstance(operator, QSGD):
        # An entry of typical size is p levels. It is rounded to 0 or 1, or else errs evenly.
        p = operator.levels / math.sqrt(setting.m)
        variance = (1 - p) / p if p < 0.21 else 1 / (6 * p**2)
        return random_noise(setting, gamma, omega, omega**2 * variance)
    return random_noise(setting, gamma, omega, omega * (1 - omega))


def fastest_step(model: Model, operator: Operator, largest: float) -> tuple[float, float]:
    """The γ up to `largest` whose median the model puts lowest, within √2; and that median."""

    def median(gamma: float) -> float:
        noise = noise_of(model.setting, operator, gamma)
        h = gamma * model.setting.eigenvalues
        return math.inf if noise is None else float(model.band(h, noise)[1])

    gamma, rounds = largest, median(largest)
    while (smaller := median(gamma / math.sqrt(2))) < rounds or rounds == math.inf:
        gamma, rounds = gamma / math.sqrt(2), smaller
    return gamma, rounds

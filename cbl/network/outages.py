"""When links do not deliver: at random, or by a schedule."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cbl.validation import whole

_LONGEST = 10**9  # rounds


@dataclass(frozen=True, eq=False)
class Outages:
    """The arguments of `Network.lossy` and `Network.schedule`, checked."""

    loss: float = 0.0
    burst: float = 1.0
    symmetric: bool = False
    present: np.ndarray | None = None  # [link, graph], of a schedule
    hold: int = 1

    def __post_init__(self) -> None:
        if not (isinstance(self.loss, Real) and 0 <= self.loss < 1):
            raise ValueError(f"loss must be a share in [0, 1), such as 0.3, got {self.loss!r}")
        if not (isinstance(self.burst, Real) and 1 <= self.burst <= _LONGEST):
            raise ValueError(f"burst must be from 1 to {_LONGEST:,} rounds, got {self.burst!r}")
        if self.symmetric not in (True, False):
            raise ValueError(f"symmetric must be True or False, got {self.symmetric!r}")
        checked = {"loss": float(self.loss), "burst": float(self.burst)}
        checked |= {
            "symmetric": bool(self.symmetric),
            "hold": whole("hold", self.hold, 1, _LONGEST),
        }
        vars(self).update(checked)

    @property
    def settings(self) -> dict[str, Any]:
        """Empty on a reliable network."""
        random = {"loss": self.loss, "burst": self.burst, "symmetric": self.symmetric}
        scheduled = {} if self.present is None else {"hold": self.hold}
        return (random if self.loss else {}) | scheduled

    @property
    def label(self) -> str:
        options = {f"burst {self.burst:g}": self.burst > 1, "symmetric": self.symmetric}
        return ", ".join([f"loss {self.loss:g}", *filter(options.get, options)])

    @property
    def redraw(self) -> float:
        """The chance, in each round, that a link is drawn afresh: down, with the chance `loss`."""
        return min(1.0, 1 / (self.burst * (1 - self.loss)))

    def staleness(self, cycle: float) -> float:
        """τ = cycle/(share of rounds up) + mean rounds since a delivery, on the worst link.

        `cycle` is the messages in which an entry is refreshed once. Under both a schedule and
        losses, the second term is an estimate.
        """
        patterns = (
            np.ones((1, 1), bool) if self.present is None else np.unique(self.present, axis=0)
        )
        worst = 0.0
        for present in patterns:
            turns, share = np.flatnonzero(present), present.mean()
            gaps = self.hold * (np.diff(turns, append=turns[0] + present.size) - 1.0)
            age = (gaps * (gaps + 1) / 2).sum() / (self.hold * present.size)
            age += self.loss * max(self.burst, 1 / (share * (1 - self.loss)))
            worst = max(worst, cycle / (share * (1 - self.loss)) + age)
        return float(worst)

"""How a run ends."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

from cbl.validation import fraction, whole

MAX_ROUNDS = 10**8
STAY = 2
UNTIL = 1e-8  # the paper's ε
ERRORS = ("belief", "distance")


def next_message(rounds: int, period: int) -> int:
    """The first multiple of the period from this round on."""
    return rounds + -rounds % period


def with_defaults(keywords: dict[str, Any]) -> dict[str, Any]:
    """As in commands and sweeps: a recording settles, and other runs go on until `UNTIL`."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if "observations" in given:
        return {"settle": True} | given
    return given if "rounds" in given else {"until": UNTIL} | given


@dataclass(frozen=True)
class Stop:
    """The keywords of `cbl.run` that end a run, checked."""

    until: float | None = None
    error: str = "belief"
    stay: float = STAY
    max_rounds: int = MAX_ROUNDS
    rounds: int | None = None
    settle: bool | int = False

    def __post_init__(self) -> None:
        if self.error not in ERRORS:
            raise ValueError(f"error must be one of {ERRORS}, got {self.error!r}")
        if not (isinstance(self.stay, Real) and 1 <= self.stay < math.inf):
            raise ValueError(f"stay must be at least 1, got {self.stay!r}")
        checked = {"stay": float(self.stay), "max_rounds": whole("max_rounds", self.max_rounds)}
        if self.until is not None:
            checked["until"] = fraction("until", self.until, include_one=False)
        if self.rounds is not None:
            checked["rounds"] = whole("rounds", self.rounds, least=0)
        if not isinstance(self.settle, bool):
            checked["settle"] = whole("settle, unless true or false,", self.settle, 0) or False
        vars(self).update(checked)

    @classmethod
    def split(cls, keywords: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        """From keywords of `cbl.run`, and the other keywords. None stands for a default."""
        others = {name: value for name, value in keywords.items() if value is not None}
        own = {field.name: others.pop(field.name) for field in fields(cls) if field.name in others}
        return cls(**own), others

    def length(self, recorded: int | None, period: int) -> int | None:
        """The rounds asked for, or else up to the message that has the last recorded round."""
        available = None if recorded is None else next_message(recorded, period)
        if self.rounds is None:
            return available
        if available is not None and self.rounds > available:
            raise ValueError(f"rounds = {self.rounds}, but the observations hold only {recorded}")
        if 0 < self.rounds < period and not self.settle:
            raise ValueError(
                f"{self.rounds} rounds are fewer than the period, {period}: no step is taken"
            )
        return self.rounds

    def last_round(self, length: int | None) -> int:
        """The last round that a run of this length may observe."""
        if self.until is not None:
            return self.max_rounds if length is None else min(length, self.max_rounds)
        if length is None:
            raise ValueError("say how long to run: pass rounds=, until= or observations=")
        return length

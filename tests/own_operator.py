"""An operator in plain Python, as a user would write it."""

from dataclasses import dataclass

import cbl


@dataclass(frozen=True)
class Dropout(cbl.Operator):
    """Keeps each entry with probability p."""

    p: float = 0.5

    def compress(self, x, rng):
        return x * (rng.random(x.size) < self.p)

    def omega(self, m):
        return self.p

    def bits(self, m):
        return round(m * (1 + 64 * self.p))

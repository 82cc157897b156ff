"""One round, laid open."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Round:
    """The state after round t. Each array is [agent, hypothesis], and the caller's to keep.

    Y = log μᵗ, not normalised, and G holds the round's log-likelihoods, centred if the rule
    centres. `messages` is what was sent in the round, and H = log μ̂ᵗ. A rule that has no such
    thing leaves them as None.
    """

    round: int
    Y: np.ndarray
    G: np.ndarray
    H: np.ndarray = None  # type: ignore[assignment]
    messages: np.ndarray = None  # type: ignore[assignment]

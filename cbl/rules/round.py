"""One round, laid open."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Round:
    """The state after one round. Each array is [agent, hypothesis], and the caller's to keep.

    Attributes:
        round: t.
        Y: log μᵗ, not normalised.
        G: The round's log-likelihoods, centred if the rule centres.
        H: log μ̂ᵗ, or None if the rule has no such thing.
        messages: What was sent in the round, or None likewise.
        backlog: Under `RobustBeliefs`, P: what lost messages still owe to Y. Otherwise None.

    Example:
        >>> problem, network = cbl.Problem.random(9, 20, gap=0.1), cbl.Network.torus(9)
        >>> rule = cbl.CompressedBeliefs(cbl.TopK(2))
        >>> state = next(cbl.trace(problem, network, rule, rounds=1))
        >>> state.round, np.array_equal(state.H, state.messages)
        (1, True)
    """

    round: int
    Y: np.ndarray
    G: np.ndarray
    H: np.ndarray = None  # type: ignore[assignment]
    messages: np.ndarray = None  # type: ignore[assignment]
    backlog: np.ndarray = None  # type: ignore[assignment]

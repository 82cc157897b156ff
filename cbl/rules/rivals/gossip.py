"""What the rivals that gossip with a step size have in common."""

from dataclasses import dataclass
from typing import Any, Self

from cbl.network import Network
from cbl.problem import BaseProblem
from cbl.rules.array import ArrayRule
from cbl.validation import fraction

_DENSE_SHARE = 0.1  # of nonzero weights, beyond which a dense product is quicker


@dataclass(frozen=True, kw_only=True)
class Gossip(ArrayRule):
    """It mixes with B = (1 − γ)I + γA. `gamma` is 1 unless it is given or a sweep tunes it."""

    gamma: float | None = None

    def __post_init__(self) -> None:
        if self.gamma is not None:
            object.__setattr__(self, "gamma", fraction("gamma (γ)", self.gamma))

    def resolved(self, problem: BaseProblem, network: Network) -> Self:
        return self.at_step(self.gamma or 1.0)

    def mixing(self, network: Network) -> Any:
        """B, sparse or dense."""
        B = self.gamma * network.matrix
        B.setdiag(B.diagonal() + 1 - self.gamma)
        return B.toarray() if B.nnz > _DENSE_SHARE * network.agents**2 else B

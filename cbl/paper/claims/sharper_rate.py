"""The sharper form of Theorem 2. docs/theory.md has its proof."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy

import theory
from cbl.analysis.measuring import setting_of
from cbl.compress import RandK, TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import SHARPER, claim
from cbl.paper.claims.lemmas import MASS_FUNCTIONS
from cbl.paper.claims.long_runs import PAIR, below_the_line
from cbl.paper.claims.outcomes import HOLDS, Outcome, at_most, identity, tex
from cbl.paper.claims.sharper import CONDITIONS
from theory import symbolic


def _worst_lead(network: Network, gamma: float, rounds: int = 200) -> float:
    """How far the first agent's log-ratio can lead the network's, in units of log(1/α).

    Each earlier observation takes the sign of its weight in that agent's row of Bᵏ − J.
    """
    n = network.agents
    B = (1 - gamma) * np.eye(n) + gamma * network.matrix.toarray()
    weights = [np.eye(n)[0]]
    for _ in range(rounds - 1):
        weights.append(weights[-1] @ B)
    favoured = np.array(weights[::-1]) >= 1 / n
    G = -1.0 * np.stack([~favoured, favoured], axis=2)
    (N,) = cases.reference(network, np.tile([0.0, -1.0], (n, 1)), G, gamma, rounds)
    return N[0, 0] - N[0, 1] - (G[..., 0] - G[..., 1]).mean(axis=1).sum()


@claim(
    "sharper-agent-gap",
    title="Each agent stays within G₂′ of the network",
    group=SHARPER,
    statement="On every path, an agent's uncompressed log-ratio is within G₂′ of Sₜ, the sum over "
    "rounds of the agents' mean log-likelihood ratio.",
    formula=r"\left|\log\frac{\nu_i^t(\theta_v)}{\nu_i^t(\theta_w)} - S_t\right| \le G_2' = "
    + tex(symbolic.G2_sharp),
    assumptions=f"{MASS_FUNCTIONS} Any γ in (0, 1].",
    method="Eq. 8 is fed the exact worst case for one agent over 200 rounds.",
    recorded=HOLDS,
)
def agent_gap() -> Iterator[Outcome]:
    leads, bounds = [], []
    networks = [*cases.networks(), Network.complete(2), Network.torus(100)]
    for network, gamma in product(networks, (1.0, 0.1)):
        leads.append(_worst_lead(network, gamma))
        at = setting_of(network, 2, 1.0, alpha=np.exp(-1), gamma=gamma)
        bounds.append(theory.evaluate(symbolic.G2_sharp, **at))
    yield at_most("The lead", leads, bounds)


@claim(
    "sharper-concentration",
    title="C₂′ and T′, in place of Theorem 2",
    group=SHARPER,
    statement="With probability at least 1 − ρ, for all agents, all wrong hypotheses and all "
    "t ≥ T′ at once, the expected log-belief is at most −tC₁/2 + C₂′.",
    formula=r"\mathbb{E}_\zeta \log\tilde\mu_i^t(\theta_v) \le -\frac{t}{2} C_1 + C_2', \quad "
    r"C_2' = \sqrt{2}\, G_1' + G_2', \quad T' = \frac{8 (\log\alpha)^2}{n C_1^2} "
    r"\log\frac{m-1}{\rho}",
    assumptions=f"{CONDITIONS} Agents observe independently, and Θ* ≠ Θ.",
    method="SymPy checks that the supermartingale's bound, summed over hypotheses, is ρ at T′. "
    f"Then ten runs for each operator, at γ†, of {PAIR}.",
    meaning="The paper says that its C₂ is loose, and leaves a tighter one as future work. "
    "`cbl bounds` compares the two.",
    recorded=HOLDS,
)
def concentration() -> Iterator[Outcome]:
    n, a, C1, t = symbolic.n, symbolic.a, symbolic.C1, symbolic.T_sharp
    tilt = n * C1 / (2 * a**2)
    threshold = tilt * t * (C1 - symbolic.decay) - t * tilt**2 * a**2 / (2 * n)
    union = sympy.expand_log(threshold - sympy.log((symbolic.m - 1) / symbolic.rho), force=True)
    yield identity("Ville's exponent and log((m − 1)/ρ)", union).as_step()
    for operator in (TopK(1), RandK(1)):
        yield below_the_line(operator, "dagger", seeds=10)

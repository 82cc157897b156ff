"""Links that are one-way or that fail. docs/links.md has the rule and the proofs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import networkx as nx
import numpy as np
import sympy

from cbl.compress import QSGD, Full, Operator, RandK, TopK
from cbl.network import Network
from cbl.paper.claims import cases
from cbl.paper.claims.ledger import READINGS, SHARPER, claim
from cbl.paper.claims.outcomes import (
    HOLDS,
    PROVED,
    REFUTED,
    Outcome,
    at_most,
    identity,
    tested,
    vanishes,
)
from cbl.problem import Problem
from cbl.rules import CompressedBeliefs, RobustBeliefs
from cbl.rules.literal import running_sums
from cbl.simulate import replay, run
from theory import step_size

BEYOND = "The paper assumes fixed, undirected links, so this is no fault in it."
UNRELIABLE = "a torus with 30% loss, a digraph with 60% loss in bursts, and a schedule with loss"
LAZY_SHIFT = 0.1 * np.eye(3) + 0.9 * np.roll(np.eye(3), 1, axis=0)


@dataclass(frozen=True)
class Turned(Operator):
    """Q(x) = x − √(1−ω) x′, for m = 2 and x′ = x turned by an angle. Eq. 4 holds with equality."""

    ratio: float
    angle: float
    deterministic = True

    def compress(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        error = np.sqrt(1 - self.ratio) * np.exp(1j * self.angle) * complex(*x)
        return x - [error.real, error.imag]

    def omega(self, m: int) -> float:
        return self.ratio

    def bits(self, m: int) -> int:
        return Full().bits(m)


def _chain(n: int) -> Network:
    """Each agent tells the next, and all report to the first."""
    return Network.from_graph(nx.DiGraph((i, j) for i in range(n) for j in ((i + 1) % n, 0)))


def _unreliable() -> list[Network]:
    edges = list(nx.cycle_graph(9).edges)
    turns = Network.schedule([nx.Graph(edges[k::3]) for k in range(3)], hold=2)
    return [Network.torus(9).lossy(0.3), _chain(9).lossy(0.6, burst=8), turns.lossy(0.2)]


def _growth(gamma: float, rounds: int = 3000) -> float:
    """Of the disagreement on the lazy shift, with no evidence, under the worst Q with ω = 0.1."""
    rule, Y0 = CompressedBeliefs(Turned(0.1, 0.1), gamma), np.eye(3, 2)
    states = replay(Y0, np.zeros((rounds, 3, 2)), Network.from_matrix(LAZY_SHIFT), rule)
    spread = [np.linalg.norm(state.Y - state.Y.mean(axis=0)) for state in states]
    return float(max(spread[-100:]) / max(spread[rounds // 2 - 100 : rounds // 2]))


@claim(
    "links-invariant",
    title="What a lost message leaves unchanged",
    group=SHARPER,
    statement="Under RobustBeliefs, the log-beliefs and the backlog P together follow Eq. 5b, "
    "whatever is lost, late or repeated. So their columns sum to the summed evidence.",
    formula=r"(Y+P)^{t+1} = (Y+P)^t - \gamma W H^{t+1} + G^{t+1}, \qquad "
    r"P_i = \gamma \sum_{j \ne i} A_{ij} (R_j - \rho_{ij})",
    assumptions="A is doubly stochastic. The copies ρ may change in any way.",
    method="SymPy expands both sides, with matrices of any size.",
    meaning="The slope is −C_v for as long as P and the disagreement stay bounded. That they do "
    "is only measured: see links-slope.",
    recorded=PROVED,
)
def invariant() -> Iterator[Outcome]:
    # `copies` has the rows Σ_j A_ij ρ_ij, and `own` is the diagonal of A.
    A, own, Y, H, R, G, copies, next_copies = sympy.symbols("A a Y H R G c c1", commutative=False)
    gamma = sympy.Symbol("gamma")
    next_Y = Y + gamma * (next_copies - copies) - gamma * (1 - own) * H + G
    P, next_P = gamma * ((A - own) * R - copies), gamma * ((A - own) * (R + H) - next_copies)
    yield identity("One round", next_Y + next_P - (Y + P - gamma * (1 - A) * H + G))


@claim(
    "links-rule",
    title="The engine's RobustBeliefs is the rule that is analysed",
    group=SHARPER,
    statement="It follows the recurrence of docs/links.md, keeps the invariant, and counts every "
    "message that is sent. On reliable links it is Eq. 5 on centred evidence.",
    formula=r"Y_i \leftarrow Y_i + \gamma \sum_{j \ne i} A_{ij} (\rho'_{ij} - \rho_{ij}) - "
    r"\gamma (1 - A_{ii}) H_i + G_i",
    assumptions="None.",
    method=f"The recurrence is written out in NumPy, for 100 rounds on {UNRELIABLE}.",
    recorded=HOLDS,
)
def rule() -> Iterator[Outcome]:
    problem, apart, sums, bits = Problem.random(9, 11, gap=0.1), [], [], []
    Y0, G = problem.log_prior, cases.evidence(problem, cases.signals(problem, 100))
    totals = (Y0 + G.cumsum(axis=0)).sum(axis=1)
    for network in _unreliable():
        robust = RobustBeliefs(TopK(3)).resolved(problem, network)
        states = list(replay(Y0, G, network, robust))
        literals = running_sums(Y0, G, network, robust)
        for state, literal, total in zip(states, literals, totals, strict=True):
            apart.append(state.Y - literal.Y)
            sums.append((state.Y + state.backlog).sum(axis=0) - (total - total.mean()))
        result = run(problem, network, robust, rounds=10, progress=False)
        bits.append(result.bits - 10 * network.links * (3 * (64 + 4) + 2 * 128))
    yield vanishes("Log-beliefs", apart)
    yield vanishes("Columns of Y + P", sums)
    yield vanishes("Bits", bits, tolerance=0)
    rules = RobustBeliefs(TopK(3), refresh=2), CompressedBeliefs(TopK(3), centre=True)
    both = zip(*(replay(Y0, G, _chain(9), each) for each in rules), strict=True)
    yield vanishes("Against Eq. 5", [ours.Y - paper.Y for ours, paper in both])


@claim(
    "links-slope",
    title="RobustBeliefs keeps Theorem 1's slope (measured, not proved)",
    group=SHARPER,
    statement="At its default γ, every agent's log-belief in θ_v falls by C_v a round, on links "
    "that fail.",
    formula=r"\lim_{t\to\infty} \frac{1}{t} \log\tilde\mu_i^t(\theta_v) = -C_v",
    assumptions="The union of the links is strongly connected, and every link keeps returning.",
    method=f"top_k, rand_k and qsgd on {UNRELIABLE}. Each slope, from round 20,000 to round "
    "60,000, must be within 10% of −C_v. docs/links.md reports a far larger trial.",
    recorded=HOLDS,
)
def slope() -> Iterator[Outcome]:
    problem, errors = Problem.random(9, 10, gap=0.1), []
    wrong = problem.gaps > 0
    for network, operator in product(_unreliable(), (TopK(2), RandK(2), QSGD(2))):
        early, late = (
            run(problem, network, RobustBeliefs(operator), rounds=t, progress=False).log_beliefs
            for t in (20_000, 60_000)
        )
        errors.append(abs((early - late)[:, wrong] / 40_000 / problem.gaps[wrong] - 1).max())
    yield at_most("The worst relative error of a run", errors, 0.1)


@claim(
    "links-energy",
    title="One round's energy, on a directed network",
    group=SHARPER,
    statement="With f = γW(X − E), h = γβ and g = (2 + h)/(2 − h), one round obeys the same "
    "inequality as on an undirected network.",
    formula=r"\|E - f\|^2 + g\|X - f\|^2 \le g\|X\|^2 + g^2\|E\|^2",
    assumptions="A is doubly stochastic, β ≥ |Wx|²/xᵀWx for every x, and γβ < 2.",
    method="SymPy writes the difference of the two sides, entry by entry, as a square plus "
    "2g(f(X − E) − f²/h). The sum of those last terms is nonnegative by the definition of β.",
    recorded=PROVED,
)
def energy() -> Iterator[Outcome]:
    x, e, f, h = sympy.symbols("x e f h")
    g = (2 + h) / (2 - h)
    slack = g * x**2 + g**2 * e**2 - (e - f) ** 2 - g * (x - f) ** 2
    parts = 2 / h * (f + (1 + g) * h * e / 2) ** 2 + 2 * g * (f * (x - e) - f**2 / h)
    yield identity("The slack", sympy.cancel(slack - parts))


@claim(
    "links-threshold",
    title="γ_crit on a directed network",
    group=SHARPER,
    statement="With balanced weights and this β, the error of Eq. 5 is bounded below γ_crit under "
    "every Q that meets Eq. 2, so Theorem 1 holds. For symmetric A it is the paper's β.",
    formula=r"\beta = \max_x \frac{\|Wx\|^2}{x^\top W x} \le 2 - 2\min_i A_{ii}",
    assumptions="A is doubly stochastic, strongly connected and has a positive diagonal. γ ≤ 1.",
    method="docs/links.md proves it from links-energy. Here the package's β must make "
    "β xᵀWx − |Wx|² nonnegative, and nothing less may. At 0.999 γ_crit, every mode must decay "
    "under each Q whose error is a turned copy of x; the engine runs one of them.",
    meaning="On a digraph the threshold is sufficient, and need not be sharp.",
    recorded=HOLDS,
)
def threshold() -> Iterator[Outcome]:
    shift, edges, bounds, radii = Network.from_matrix(LAZY_SHIFT), [], [], []
    for network in (shift, _chain(5), _chain(12)):
        W, beta = np.eye(network.agents) - network.matrix.toarray(), network.beta
        edges.append(np.linalg.eigvalsh(beta * (W + W.T) / 2 - W.T @ W + 1 / network.agents)[0])
        bounds.append((beta, 2 * W.diagonal().max()))
        modes = sorted(np.linalg.eigvals(W), key=abs)[1:]
        for omega, mode in product((0.1, 0.5), modes):
            h = 0.999 * mode * CompressedBeliefs(Turned(omega, 0)).critical_step(network, 2)
            errors = np.sqrt(1 - omega) * np.exp(1j * np.radians(np.arange(360)))
            radii += [abs(np.linalg.eigvals([[[1 - h, h], [-s * h, s * (1 + h)]] for s in errors]))]
    yield vanishes("The least of β xᵀWx − |Wx|² over unit x that sum to zero", edges)
    yield at_most("β", *np.transpose(bounds))
    yield at_most("The spectral radius", np.max(radii, axis=2), 1)
    default = CompressedBeliefs(Turned(0.1, 0)).step_size(shift, 2)
    yield at_most("The engine's growth in 1,500 rounds", _growth(default), 1)


@claim(
    "links-lost-message",
    title="Eq. 5 when one message is lost",
    group=READINGS,
    statement="Under Eq. 5, a single lost message leaves the slope of the log-beliefs as it was.",
    formula=r"\lim_{t\to\infty} \frac{1}{t} \log\frac{\mu_i^t(\theta_1)}{\mu_i^t(\theta_2)} = "
    r"\bar g",
    assumptions="Two agents, A = J, γ = 1 and no compression. The log-odds of the evidence are "
    "0.1 in each round, and those of the priors 0 and 1.",
    method="The second agent's first message is lost. The engine runs Eq. 5 with each agent's own "
    "copy of its neighbour's μ̂, which is RobustBeliefs with refresh=0.",
    meaning=f"{BEYOND} A lost q on j → i shifts every slope by −γ A_ij q/n for ever, so rules "
    "that need reliable links refuse a network that has others.",
    recorded=REFUTED,
)
def lost_message() -> Iterator[Outcome]:
    network = Network.schedule([nx.DiGraph([(0, 1)]), *[nx.path_graph(2)] * 99])
    Y0, G = [[0, 0], [1, 0]], np.tile([0.1, 0], (100, 2, 1))
    *_, before, after = replay(Y0, G, network, RobustBeliefs(Full(), 1.0, refresh=0))
    slopes = (after.Y - before.Y) @ [1, -1]
    evidence = f"The agents' slopes are {slopes[0]:.6g} and {slopes[1]:.6g}, for evidence of 0.1."
    yield tested(np.allclose(slopes, 0.1), evidence)


@claim(
    "links-row-stochastic",
    title="Weights that are only row-stochastic",
    group=READINGS,
    statement="If only the rows of A sum to 1, the slope is still the agents' mean evidence.",
    formula=r"\lim_{t\to\infty} A^t \bar g = \frac{1}{n} \mathbf{1}\mathbf{1}^\top \bar g",
    assumptions="A = [[3/4, 1/4], [1/2, 1/2]], γ = 1 and no compression. The log-odds of the "
    "evidence are −2 and 3 in each round.",
    method="The slope of Eq. 8 in round t + 1 is Aᵗ times the evidence. SymPy takes its limit.",
    meaning=f"{BEYOND} Agents would minimise a sum that is weighted by A's stationary "
    "distribution, so such a matrix is refused.",
    recorded=REFUTED,
)
def row_stochastic() -> Iterator[Outcome]:
    A, evidence = sympy.Matrix([[3, 1], [2, 2]]) / 4, sympy.Matrix([-2, 3])
    t, mean = sympy.Symbol("t", positive=True, integer=True), sum(evidence) / 2
    (slope,) = {sympy.limit(each, t, sympy.oo) for each in A**t * evidence}
    yield tested(slope == mean, f"Both slopes tend to {slope}, and the mean evidence is {mean}.")


@claim(
    "links-norm-beta",
    title="γ_crit with β = ‖W‖₂ on a directed network",
    group=READINGS,
    statement="On a directed network too, 0.9 γ_crit with β = ‖W‖₂ is stable under every Q that "
    "meets Eq. 2.",
    formula=r"\beta = \|I - A\|_2",
    assumptions="Three agents with A = 0.1 I + 0.9 × a cyclic shift, and ω = 0.1.",
    method="The engine runs a Q whose error is √0.9 times x, turned by 0.1 radians.",
    meaning=f"{BEYOND} links-threshold has the β that serves, which `network.beta` gives.",
    recorded=REFUTED,
)
def norm_beta() -> Iterator[Outcome]:
    norm, network = np.linalg.norm(np.eye(3) - LAZY_SHIFT, 2), Network.from_matrix(LAZY_SHIFT)
    growth = _growth(0.9 * step_size("critical", delta=network.delta, beta=float(norm), omega=0.1))
    evidence = (
        f"‖W‖₂ is {norm:.3g}, where the right β is {network.beta:.3g}. From round 1,500 to round "
        f"3,000 the disagreement grows {growth:.3g}-fold."
    )
    yield tested(growth < 1, evidence)

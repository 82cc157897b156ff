"""Every constant, written once as a SymPy expression. All numbers are derived from these.

The step size is the free symbol `step`, shown as γ; `gamma` is the value that the paper gives it.
A difference that would cancel in floating point, such as 1 − η or 1 − √(1−ω), has its own name.
"""

from sympy import Max, Min, Rational, Symbol, log, sqrt, symbols


class _Gap(Symbol):
    """Named as its argument is, and shown as the paper writes it."""

    def _latex(self, printer: object) -> str:
        return "C_1"


n, m = symbols("n m", positive=True, integer=True)
delta, beta, omega, alpha, rho, epsilon = symbols(
    "delta beta omega alpha rho epsilon", positive=True
)
step = Symbol("gamma", positive=True)
c1 = _Gap("c1", positive=True)
C1 = c1  # min F(θ) − F* over θ ∉ Θ*: it belongs to the problem, so here it is an input

a = log(1 / alpha)
s = sqrt(1 - omega)
one_minus_s = omega / (1 + s)

# As printed: Theorem 2, Lemmas 1 to 3, Eq. 6 and Eq. 18.
denominator = 32 * delta + 2 * delta**2 + 8 * beta**2 + 4 * delta * beta**2 - 8 * delta * omega
gamma = delta**2 * omega / denominator
rate = delta**2 * omega / 164
eta = 1 - rate
L = (1 - omega) * (2 - omega) / omega
R = 4 * sqrt(n * m) * a / (step * delta)
G1 = 73 * sqrt(n * m) * a / (delta**2 * step * omega)
G2 = 16 * log(n) * a / (step * delta)
C2 = 162 * sqrt(n * m) * a / (delta**2 * step * omega)
decay = c1 / 2  # Theorem 2's bound is C₂ − t·decay
T = 8 * a**2 * log(1 / rho) / c1**2
eq6 = Max((C2 + log(1 / epsilon)) / decay, T, evaluate=False)

# Eq. 26, with (1 + τ₀)(1 − ω) written as 1 − ω/2 so that ω = 1 is included.
tau0 = omega / (2 * (1 - omega))
tau1 = step * delta / 2
tau2 = omega / 4
U = (1 - step * delta) ** 2 * (1 + tau1) + (1 - omega / 2) * (step * beta) ** 2 * (1 + 1 / tau2)
V = (step * beta) ** 2 * (1 + 1 / tau1) + (1 - omega / 2) * (1 + step * beta) ** 2 * (1 + tau2)

# For a small δ the printed η can fail at the printed γ. Change γ, or else change η.
gamma_repaired = delta * omega / denominator
rate_valid = delta**3 * omega / 164
eta_valid = 1 - rate_valid

# The sharper statements, proved in docs/theory.md.
gamma_crit = 2 * one_minus_s / (beta * (1 + s))
gamma_dagger = Min(
    1, omega / (4 * beta * (1 + sqrt(Rational(1, 4) + 2 * log(1 + beta / delta)))), evaluate=False
)
gamma_contraction = omega / (8 * beta)
rate_sharp = 3 * step * delta / 2
L_sharp = 2 * (1 - omega) / omega
kappa = sqrt(2 * (step * beta + log(1 + beta / delta)))
q = one_minus_s - s * step * beta * (1 + kappa)
R_sharp = sqrt(n * m) * a * (1 + kappa / 2)
R_centred = sqrt(n * m) * a * (1 + kappa) / 2
E_sharp = s * R_sharp / q
G1_sharp = kappa * E_sharp
G2_sharp = a * (3 + (2 + Max(0, log(n / 4), evaluate=False)) / (step * delta))
C2_sharp = sqrt(2) * G1_sharp + G2_sharp
T_sharp = 8 * a**2 * log((m - 1) / rho) / (n * c1**2)
eq6_sharp = Max((C2_sharp + log(1 / epsilon)) / decay, T_sharp, evaluate=False)

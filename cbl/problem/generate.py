"""Two families of random problems. The paper does not give its generator."""

import numpy as np

from cbl.validation import fits_in_memory, whole

_ENTRIES_AT_ONCE = 2**17  # bounds the temporary arrays
_CONCENTRATION, _PLANTED_SHARE = 5.0, 0.3


def planted_tables(n: int, m: int, signals: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Likelihoods and truth drawn from Dirichlet(5), then one hypothesis moved to 0.7ℓ + 0.3f."""
    n, m, signals = _sizes(n, m, signals)
    rng = np.random.default_rng(whole("seed", seed, least=0))
    concentration = np.full(signals, _CONCENTRATION)
    truth, likelihoods = rng.dirichlet(concentration, n), rng.dirichlet(concentration, (n, m))
    planted = likelihoods[:, rng.integers(m)]
    planted += _PLANTED_SHARE * (truth - planted)
    return likelihoods, truth


def close_tables(
    n: int, m: int, signals: int, gap: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Likelihoods and truth drawn from Dirichlet(1), then one hypothesis moved to set C₁.

    Raw draws have a C₁ that varies fifty-fold, and rounds grow as 1/C₁. So the runner-up's
    likelihoods become (1 − w)ℓ + wf, with the w that puts it ahead of all others by `gap`.
    w is small, so the winner is rarely any agent's own favourite: agents must talk to learn.
    """
    n, m, signals = _sizes(n, m, signals)
    if not gap > 0:
        raise ValueError(f"gap must be positive, got {gap!r}")
    rng = np.random.default_rng(whole("seed", seed, least=0))
    truth = rng.dirichlet(np.ones(signals), n)
    likelihoods = np.empty((n, m, signals))
    cross_entropy = np.zeros(m)
    chunk = max(1, _ENTRIES_AT_ONCE // (m * signals))
    for start in range(0, n, chunk):
        table, f = likelihoods[start : start + chunk], truth[start : start + chunk]
        rng.standard_exponential(out=table)
        table /= np.einsum("ivs->iv", table)[..., None]
        cross_entropy -= np.einsum("is,ivs->v", f, np.log(table)) / n

    best, runner_up = np.argsort(cross_entropy)[:2]
    moved = likelihoods[:, runner_up]
    widest = cross_entropy[best] + (truth * np.log(truth)).sum() / n
    if gap >= widest:
        raise ValueError(
            f"gap must be below {widest:.3g} for this draw, the least F among its hypotheses, "
            f"got {gap!r}: ask for a smaller gap, or for more agents or signals"
        )

    def mixed(w: float) -> np.ndarray:
        return (1 - w) * moved + w * truth

    low, high = 0.0, 1.0
    while low < (w := (low + high) / 2) < high:
        ahead = cross_entropy[best] + (truth * np.log(mixed(w))).sum() / n
        low, high = (w, high) if ahead < gap else (low, w)
    moved[...] = mixed(high)
    return likelihoods, truth


def _sizes(n: int, m: int, signals: int) -> tuple[int, int, int]:
    n, m = whole("agents", n), whole("hypotheses", m, least=2)
    signals = whole("signals", signals, least=2)
    what = f"a problem of {n:,} agents, {m:,} hypotheses and {signals:,} signals"
    fits_in_memory(what, 8 * n * m * (2 * signals + 8))
    return n, m, signals

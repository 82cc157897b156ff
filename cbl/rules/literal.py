"""Algorithm 1, line by line and slowly, as a check on the kernel. Beliefs are logarithms."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import logsumexp

from cbl.kernel.streams import COMPRESSION, agent_keys, round_key
from cbl.network import Network
from cbl.rules.compressed import CompressedBeliefs
from cbl.rules.round import Round


def algorithm_1(
    Y0: np.ndarray,
    G: Iterable[np.ndarray],
    network: Network,
    rule: CompressedBeliefs,
    seed: int = 0,
) -> Iterator[Round]:
    """Like `cbl.replay`, with the same random draws. Each agent keeps its own copy of every μ̂_j."""
    n, m = np.shape(Y0)
    A, Q, gamma = network.matrix.toarray(), rule.operator, rule.step_size(network, m)
    keys = agent_keys(seed, COMPRESSION, n)
    neighbours = [np.flatnonzero(A[i] > 0).tolist() for i in range(n)]  # including i

    def prepared(rows: np.ndarray) -> np.ndarray:
        rows = np.array(rows, dtype=np.float64)
        return rows - rows.mean(axis=1, keepdims=True) if rule.centre else rows

    log_mu = prepared(Y0)  # line 1
    log_mu_hat = [{j: np.zeros(m) for j in neighbours[i]} for i in range(n)]
    for t, log_likelihood in enumerate(map(prepared, G)):  # lines 2 and 8
        q = [Q.apply(log_mu[i] - log_mu_hat[i][i], round_key(keys[i], t))[0] for i in range(n)]
        for i, estimate in enumerate(log_mu_hat):
            for j in neighbours[i]:  # lines 4 to 7
                estimate[j] += q[j]
            for j in neighbours[i]:  # line 9
                log_mu[i] += gamma * A[i, j] * (estimate[j] - estimate[i])
            log_mu[i] += log_likelihood[i]
            if rule.normalise:
                log_mu[i] -= logsumexp(log_mu[i])
        H = np.array([log_mu_hat[i][i] for i in range(n)])
        yield Round(t + 1, log_mu.copy(), log_likelihood, H, np.array(q))

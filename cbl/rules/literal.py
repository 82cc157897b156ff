"""Rules line by line and slowly, as a check on the kernel. Beliefs are logarithms."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import logsumexp

from cbl.kernel.streams import COMPRESSION, REFRESHES, agent_keys, round_key
from cbl.network import Network
from cbl.rules.compressed import CompressedBeliefs
from cbl.rules.robust import RobustBeliefs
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


def running_sums(
    Y0: np.ndarray, G: Iterable[np.ndarray], network: Network, rule: RobustBeliefs, seed: int = 0
) -> Iterator[Round]:
    """A resolved `RobustBeliefs`, likewise. Row ℓ of h and of ρ is the copy on the link j → i."""
    n, m = np.shape(Y0)
    A, Q, gamma, (i, j) = network.matrix.toarray(), rule.operator, rule.gamma, network.ends
    keys = agent_keys(seed, COMPRESSION, n)
    refresh_keys = round_key(agent_keys(seed, REFRESHES, 1)[0], np.arange(n))
    inflow = gamma * (i == np.arange(n)[:, None]) * A[i, j]  # sums over each agent's links

    Y = Y0 - np.mean(Y0, axis=1, keepdims=True)
    H = R = np.zeros((n, m))
    h = rho = np.zeros((network.links, m))
    for t, (evidence, live) in enumerate(zip(G, network.live_links(seed), strict=False)):
        q = np.array([Q.apply(Y[each] - H[each], round_key(keys[each], t))[0] for each in range(n)])
        H = H + q
        R = R + H
        first = (round_key(refresh_keys, t) >> 11) * 2.0**-53 * m
        sent = (np.arange(m) - first.astype(int)[:, None]) % m < rule.refresh

        arrived = live.toarray()[i, j][:, None]
        h = np.where(arrived & sent[j], H[j], h + arrived * q[j])
        next_rho = np.where(arrived & sent[j], R[j], rho + h)
        evidence = evidence - evidence.mean(axis=1, keepdims=True)
        Y = Y + inflow @ (next_rho - rho) - gamma * (1 - A.diagonal()[:, None]) * H + evidence
        rho = next_rho
        yield Round(t + 1, Y, evidence, H, q, backlog=inflow @ (R[j] - rho))

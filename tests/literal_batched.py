"""Batched gossip as its documentation states it, in NumPy, with switches for known mistakes."""

import numpy as np


def centred(rows):
    return rows - rows.mean(axis=-1, keepdims=True)


def quantised(d, cap, coarseness=1.0, clip=np.inf):
    """Q(d) and the bits of each row. The step is just under the rms, and travels in 32 bits."""
    rms = np.sqrt((d**2).mean(axis=1, keepdims=True))
    step = coarseness * np.maximum(np.minimum(rms, cap), rms / 1024) * (1 - 2.0**-20)
    step = ((step.view(np.int64) + 2**31) >> 32 << 32).view(np.float64)
    z = np.clip(np.rint(d / np.where(step > 0, step, 1)), -clip, clip)
    return step * z, 32 + (step[:, 0] > 0) * (1 + abs(z) + (z != 0)).sum(axis=1)


def batched_gossip(log_prior, batches, network, cap, *, divide=True, smooth=True, **quantiser):
    """Yield the log-beliefs and each agent's bits, for each batch of summed log-likelihoods."""
    A, beta = network.matrix.toarray(), network.beta
    b = (1 - np.sqrt(min(1, (1 - network.lambda2) / beta))) ** 2
    L = centred(log_prior)
    F = u = h = Y = np.zeros_like(L)
    for k, G in enumerate(batches, start=1):
        r = k / (k - 1) if k > 1 else 1
        F, u, h, Y = r * F, r * u, r * h, r * Y
        L = L + centred(G)
        q, bits = quantised(L + F - h, cap, **quantiser)
        h = h + q
        f = (A @ h - h) / (beta if divide else 1)
        a = np.clip(5 / k, 1 / 16, 1)
        Y = (1 - a) * Y + a * (h + f + u)
        F, u = F + f + u, b * (u + 0.7 * f)
        yield Y if smooth else L + F, bits

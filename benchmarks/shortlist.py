"""python -m benchmarks.shortlist [speed] [gains] prints the tables of docs/shortlist-gossip.md."""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

import cbl
from benchmarks.timing import fastest, heading, row
from cbl.kernel.loop import Block
from cbl.paper import experiment, gallery
from cbl.paper.figures import frontier
from cbl.paper.presets import EPSILON, GAP
from cbl.rules.shortlist import chances, timetable
from cbl.simulate import Stop
from cbl.study.sweeping import trial

H = 200
FRESH = range(2000, 2020)  # nothing was tuned on these problems, and the frontier has others


def gaps_and_cap(S):
    g = S.max(axis=-1, keepdims=True) - S
    return g, 0.4 * g.sum(axis=-1, keepdims=True) / (g.shape[-1] - 1.5)


def say(S, k):
    g, c = gaps_and_cap(S)
    e = np.clip(np.round(4 * np.log2(c / (k * H) + 1e-99)), -95, 31)
    D = k * H * 2 ** (e / 4) / (k & -k)
    return D * (g > D)


def in_numpy(log_prior, network, batches, by_slot=False):
    """One meeting at a time, or all those of a slot at once. It encodes and counts no bits."""
    rng, (edges, slots) = np.random.default_rng(0), timetable(network)
    chance, L, F = chances(edges, network.agents), log_prior, 0
    for k, batch in enumerate(batches, start=1):
        L = L + batch
        S, held = L + k / max(1, k - 1) * F, rng.random(len(edges)) < chance
        groups = (edges[held & (slots == slot)].T for slot in range(slots.max() + 1))
        for i, j in groups if by_slot else edges[held]:
            f = 5 / 8 * (say(S[i], k) - say(S[j], k))
            S[i] += f
            S[j] -= f
        F, Y = S - L, -np.minimum(*gaps_and_cap(S))
    return Y


def _speed_ups(problem, network, count=32):
    rule, rng, logs = cbl.ShortlistGossip(H), np.random.default_rng(0), np.log(problem.likelihoods)
    (n, m), prior = problem.prior.shape, problem.log_prior

    def drawn(count):
        return ((logs @ rng.multinomial(H, problem.truth)[..., None])[..., 0] for _ in range(count))

    given = np.array(list(drawn(count + 1)))  # the engine meets on a batch in the step after it
    block = Block(given.reshape(-1, m), np.arange(len(given) * n, dtype=np.uint32).reshape(-1, n))

    def compiled():
        stepper = rule.start(network, prior, np.arange(n, dtype=np.uint64), 0)
        for t in range(count + 1):
            stepper.step(block, t, t)
        return stepper.beliefs.summed()

    works = (
        compiled,
        lambda: in_numpy(prior, network, given[:-1]),
        lambda: in_numpy(prior, network, given[:-1], by_slot=True),
        lambda: cbl.run(problem, network, rule, rounds=(count + 1) * H, threads=1).log_beliefs,
        lambda: in_numpy(prior, network, drawn(count)),
    )
    assert all(set(work().argmax(axis=1)) == set(problem.optimal) for work in works)
    own, plain, by_slot, run, plain_run = fastest(*works, repeats=2)
    return plain / own, by_slot / own, plain_run / run


def speed():
    heading("Topology", "The rule: × plain NumPy", "× NumPy by slots", "A run: × plain NumPy")
    for topology in ("ring", "torus", "er-sqrt", "complete"):
        ratios = _speed_ups(cbl.Problem.planted(100, 400), cbl.Network.parse(f"{topology}:100"))
        row(topology, *(f"{ratio:.1f}" for ratio in ratios))


def costs(setting, rule, seed):
    """Rounds and bits per link, or NaN if the run fails."""
    stop = Stop(EPSILON, stay=2, max_rounds=experiment.cap(setting, 1 / 400))
    done = trial(experiment.Point(setting, rule, stop).job(seed), seed)()
    return (
        (done["rounds"], done["bits_per_link"]) if done["outcome"] == "converged" else (np.nan,) * 2
    )


def gains():
    """Over the frontier's baseline, at its tuned γ. Problems on which that fails are left out."""
    stored = gallery.read("frontier")
    steps = stored.groupby(["family", "topology", "rule"]).gamma.first()
    columns = "Bits per link", "Rounds", "Gain", "Least gain", "Rounds ÷ the baseline's", "Problems"
    heading("Family", "Topology", *columns)
    for at in frontier.gains(stored, frontier.SHORTLIST).itertuples():
        setting = experiment.Setting(at.topology, 100, 400, GAP if at.family == "close" else None)
        (baseline,) = (r for _, r in frontier.contestants(setting) if r.label == at.baseline)
        rules = cbl.ShortlistGossip(H), baseline.at_step(steps[at.family, at.topology, at.baseline])
        own, other = (np.array([costs(setting, rule, seed) for seed in FRESH]) for rule in rules)
        assert np.isfinite(own).all()
        speed_up, gain = (other / own)[np.isfinite(other[:, 0])].T
        whole = (f"{x:,.0f}" for x in (*np.median(own, axis=0)[::-1], np.median(gain), gain.min()))
        row(at.family, at.topology, *whole, f"{np.median(1 / speed_up):.2f}", str(gain.size))


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("speed", "gains"):
            {"speed": speed, "gains": gains}[part]()

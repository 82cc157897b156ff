"""What a run spends beside its rule, and how it grows with cores and with size."""

import tracemalloc

import numpy as np

import cbl
from benchmarks.kernel import speeds
from benchmarks.timing import fastest, heading, row
from cbl.simulate import Simulation

RULE = cbl.CompressedBeliefs(cbl.TopK(ratio=0.05), 0.1)


class PlainTopK(cbl.Operator):
    deterministic = True

    def compress(self, x, rng):
        q, kept = np.zeros_like(x), np.argpartition(abs(x), -20)[-20:]
        q[kept] = x[kept]
        return q

    def omega(self, m):
        return 20 / m

    def bits(self, m):
        return cbl.TopK(20).bits(m)


def overhead(problem, network, rule):
    """A run to its first 1e-8, against the same rounds on evidence drawn before, unwatched."""
    rounds = cbl.run(problem, network, rule, until=1e-8, stay=1).rounds
    block, _ = Simulation(problem, network, rule).feed.steps(0, rounds, np.inf)

    def bare():
        run = Simulation(problem, network, rule)
        run.status["stride"] = 0
        run.stepper.advance(block, run.monitor)

    whole, alone = fastest(
        lambda: cbl.run(problem, network, rule, until=1e-8, stay=1, threads=1), bare, repeats=9
    )
    return 1 - alone / whole


def footprint(n, m, rounds):
    """Peak bytes to build the problem and run it, the table's bytes, and seconds an update."""
    network = cbl.Network.torus(n)
    tracemalloc.start()
    problem = cbl.Problem.random(n, m)
    cbl.run(problem, network, RULE, rounds=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (seconds,) = fastest(lambda: cbl.run(problem, network, RULE, rounds=rounds, threads=1))
    return peak, problem.likelihoods.nbytes, seconds / (rounds * n * m)


def main():
    heading("What", "Measured")
    problem, network = cbl.Problem.random(100, 400), cbl.Network.torus(100)
    for rule in (RULE, cbl.CompressedBeliefs(cbl.TopK(1), 0.005)):
        share = overhead(problem, network, rule)
        row(f"sampling, stopping test and history, {rule.label}", f"{share:.0%} of a run")

    def sweep(workers):
        return lambda: cbl.sweep(
            network=network, rule=RULE, seeds=range(40), workers=workers, progress=False
        )

    one, two = fastest(sweep(1), sweep(2))
    row("a sweep on 2 cores", f"{one / two:.2f}× one core")

    def tune(threads):
        return lambda: cbl.tune(problem, network, RULE.operator, grid="fine", threads=threads)

    one, two = fastest(tune(1), tune(None))
    row("`tune` on 2 cores", f"{one / two:.2f}× one core")

    ours, _, numpy, _ = speeds(problem, network, PlainTopK(), updates=0)
    row("a plain-Python operator", f"{numpy / ours:.2f}× NumPy with that operator")

    peak, _, update = footprint(100, 400, 3000)
    row("one update, at n = 100 and m = 400", f"{update * 1e9:.2f} ns")
    for what, n, m in (("agents", 1000, 400), ("hypotheses", 100, 4000)):
        more, _, slower = footprint(n, m, 1000)
        row(
            f"ten times the {what}",
            f"{more / peak:.1f}× the memory, {slower / update:.1f}× the time an update",
        )
    peak, table, _ = footprint(10_000, 1000, 1)
    row("n = 10,000, m = 1,000", f"{peak / table:.2f}× its likelihood table")

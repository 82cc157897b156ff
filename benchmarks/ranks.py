"""Two MPI ranks against one, on a large sparse network: python benchmarks/ranks.py

It needs two idle cores. The time is that of `cbl.deploy.mpi.run` on rank 0, from a problem in
memory to the result: splitting, dealing the tables and the final gather all count. One rank runs
the simulator's own fused loop, with no messages to encode.
"""

import argparse
import json
import os
import subprocess
import sys
import time

import cbl
from cbl.deploy import mpi
from cbl.deploy.mpi.communicator import world

RULE = cbl.CompressedBeliefs(cbl.TopK(5), gamma=0.01)


def setting(agents):
    return cbl.Problem.random(agents, 100, signals=4), cbl.Network.torus(agents), RULE, None


def on_ranks(agents, rounds):
    mpi.run(lambda: setting(16), rounds=3)  # loads the compiled code
    given = setting(agents) if world().rank == 0 else None
    began = time.perf_counter()
    result = mpi.run(lambda: given, rounds=rounds, progress=False)
    seconds = time.perf_counter() - began
    if result is not None:
        print(json.dumps([seconds, result.log_beliefs.sum()]))


def launch(ranks):
    command = ["mpiexec", "-n", str(ranks), sys.executable, __file__, "--on-ranks", *sys.argv[1:]]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=one_thread, timeout=600))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=40_000)
    parser.add_argument("--rounds", type=int, default=600)
    parser.add_argument("--on-ranks", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.on_ranks:
        return on_ranks(options.agents, options.rounds)
    (one, total), (two, other_total) = launch(1), launch(2)
    if abs(total - other_total) > 1e-9 * abs(total):
        sys.exit(f"the results differ: the log-beliefs sum to {total!r} and {other_total!r}")
    print(f"torus:{options.agents}, 100 hypotheses, {RULE.label}, {options.rounds} rounds")
    print(f"1 rank {one:.2f} s, 2 ranks {two:.2f} s: {one / two:.2f}x")


if __name__ == "__main__":
    main()

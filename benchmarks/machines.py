"""The same runs on a busy machine, and on a processor without AVX-512."""

import os
import subprocess
import sys
import time
from statistics import median

import cbl
from benchmarks.timing import fastest, heading, row
from cbl.compress import parse
from cbl.validation import usable_cores

LABELS = ("top:5%", "rand:5%", "qsgd:2", "qsgd:8", "full")
# Numba keeps the host's features under another processor's name, unless they are cleared too.
HASWELL = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
PROBLEM, NETWORK = cbl.Problem.random(100, 400), cbl.Network.torus(100)


def run(label, rounds, threads):
    rule = cbl.CompressedBeliefs(parse(label))
    began = time.perf_counter()
    cbl.run(PROBLEM, NETWORK, rule, rounds=rounds, threads=threads, progress=False)
    return time.perf_counter() - began


def busy():
    heading(
        "Busy processes", "Rounds", "Time by default ÷ on one thread", "With 8 threads asked for"
    )
    run("top:5%", 1, 1)
    for count in (1, usable_cores(), 2 * usable_cores()):
        others = [
            subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)
        ]
        try:
            for rounds, repeats in ((1000, 21), (20_000, 3)):
                turns = [[run("top:5%", rounds, t) for t in (1, None, 8)] for _ in range(repeats)]
                one, *more = map(sum, zip(*turns, strict=True))
                row(str(count), f"{rounds:,}", *(f"{total / one:.2f}" for total in more))
        finally:
            for process in others:
                process.kill()
                process.wait()


def processors():
    def seconds(variables):
        words = [sys.executable, "-m", "benchmarks.machines"]
        return map(float, subprocess.check_output(words, env=os.environ | variables).split())

    turns = [zip(seconds({}), seconds(HASWELL), strict=True) for _ in range(3)]
    heading("Operator", "Time as Haswell ÷ time as this processor")
    for label, *pairs in zip(LABELS, *turns, strict=True):
        row(label, f"{median(older / own for own, older in pairs):.2f}")


def main():
    busy()
    processors()


if __name__ == "__main__":
    print(*fastest(*(lambda label=label: run(label, 3000, 1) for label in LABELS), repeats=4))

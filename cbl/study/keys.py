"""The key of a job: all that decides its result, and what its code does in a short run."""

from collections.abc import Iterator, Sequence
from typing import Any

import numba
import numpy as np
import scipy

from cbl.identity import Description, Opaque, digest, read_sources, source_digest
from cbl.problem import Problem
from cbl.problem.drawn import RandomProblem
from cbl.progress import Progress
from cbl.simulate import DivergenceError, Simulation
from cbl.study.jobs import Job

_LAYERS = (
    "validation",
    "names",
    "compress",
    "files",
    "kernel",
    "network",
    "problem",
    "rules",
    "simulate",
)
ENGINE = ("theory", "cbl.study", *(f"cbl.{name}" for name in _LAYERS))
_PROBE_STEPS = 64
_SCALES = 10.0 ** np.arange(-6, 10)  # a long run meets magnitudes that a short one does not


def descriptions(jobs: Sequence[Job]) -> Iterator[str | None]:
    """Each job as text, or None if we cannot tell whether it has changed."""
    # The source as it was imported, and as it is now: a part may have been loaded after an edit.
    engine = [source_digest(ENGINE), source_digest(ENGINE, read_sources())]
    engine += [library.__version__ for library in (np, scipy, numba)]
    settings: dict[tuple[int, ...], str | None] = {}
    for job in jobs:
        own = vars(job).copy()
        shared = [own.pop(name, None) for name in ("network", "problem", "rule", "options")]
        if (setting := tuple(map(id, shared))) not in settings:
            shared[-1] = job.options | {"threads": None}  # which change no result
            settings[setting] = _setting(job, shared)
        parts = [engine, type(job), settings[setting], own]
        yield settings[setting] and Description(parts, ENGINE).text


def _setting(job: Job, shared: list[Any]) -> str | None:
    try:
        described = Description(shared, ENGINE)
        if not described.foreign and type(job.problem) in (Problem, RandomProblem):
            return described.text
        evidence = _probe(job)  # first, as it may fill in what the code loads lazily
        return f"{Description(shared, ENGINE).text} {digest(evidence)}"
    except Opaque:
        return None


def _probe(job: Job) -> str:
    """What a user's code does, whatever it reads, to nine digits so that most machines agree."""
    run = Simulation(job.built_problem(), job.network, job.rule, **job.options)
    rounds = _PROBE_STEPS * job.rule.period
    try:
        run.advance(min(rounds, run.length or rounds), Progress("", show=False))
        outputs = [run.log_weights().ravel()]
    except DivergenceError:
        outputs = []
    if (operator := job.rule.operator) is not None:
        x = np.random.default_rng(0).standard_normal(job.problem.hypotheses)
        outputs += [operator(scale * x) for scale in _SCALES]
    sums = [output @ np.cos(np.arange(output.size)) for output in outputs]
    stated = run.status["bits"], run.rule.omega(job.problem.hypotheses)
    return " ".join([*map(str, stated), *(f"{value:.8e}" for value in sums)])

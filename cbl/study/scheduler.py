"""Where jobs are done: on which workers, and with which store."""

import os
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import psutil
lazy import loky  # unlike the standard pool, it can send a class from a notebook

from cbl.identity import digest
from cbl.progress import Progress, stoppable_threads
from cbl.study.jobs import Job
from cbl.study.keys import descriptions
from cbl.study.store import Store
from cbl.validation import usable_cores, whole


@dataclass(frozen=True)
class Scheduler:
    """By default it uses all cores and stores nothing."""

    store: str | Path | None = None
    workers: int | None = None
    executor: Executor | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.workers is not None:
            whole("workers", self.workers)
            if self.executor is not None:
                raise ValueError("pass workers or an executor, not both")

    def results(self, jobs: Sequence[Job], description: str) -> list[dict[str, Any]]:
        """Each job's result, in order. Only those missing from the store are computed."""
        if self.store is None:
            done = dict(pair for batch in self._compute(jobs, description) for pair in batch)
            return [done[i] for i in range(len(jobs))]
        with closing(Store(self.store)) as store:
            texts = list(descriptions(jobs))
            if opaque := {
                job.rule.label for job, text in zip(jobs, texts, strict=True) if not text
            }:
                warnings.warn(
                    f"runs of {min(opaque)} are not stored: its code or its attributes hold "
                    "something, such as an open file or a lock, whose changes cannot be seen",
                    stacklevel=4,
                )
            keys = [digest(text) if text else str(i) for i, text in enumerate(texts)]
            known: dict[str, Any] = {key: store.get(key) for key in keys}
            missing = list({key: i for i, key in enumerate(keys) if known[key] is None}.values())
            with closing(self._compute([jobs[i] for i in missing], description)) as batches:
                for batch in batches:
                    finished = [(keys[missing[j]], texts[missing[j]], row) for j, row in batch]
                    store.put((key, text, row) for key, text, row in finished if text)
                    known |= {key: row for key, _, row in finished}
        return [known[key] for key in keys]

    def _compute(self, jobs: Sequence[Job], description: str) -> Any:
        """Yield lists of (position, result) as jobs finish. An error or Ctrl-C stops the rest."""
        if not jobs:
            return
        efforts, spent = [job.effort for job in jobs], 0.0
        finished: SimpleQueue[Future[Any]] = SimpleQueue()
        with ExitStack() as stack:
            executor = self.executor or stack.enter_context(self._pool(jobs))
            bar = stack.enter_context(Progress(description, sum(efforts), self.progress))
            pending: dict[Future[Any], int] = {}
            stack.callback(lambda: [future.cancel() for future in pending])
            for i, job in enumerate(jobs):
                pending[future := executor.submit(job)] = i
                future.add_done_callback(finished.put)
            while pending:
                ready = _drained(finished)
                batch = [(pending.pop(f), f.result()) for f in ready if f.exception() is None]
                if batch:
                    yield batch
                for future in ready:
                    future.result()
                spent += sum(efforts[i] for i, _ in batch)
                bar.update(spent, f"{len(jobs) - len(pending):,} of {len(jobs):,}")

    @contextmanager
    def _pool(self, jobs: Sequence[Job]) -> Iterator[Executor]:
        """Threads for compiled rules, which free the interpreter, and processes for the others."""
        workers = min(self.workers or usable_cores(), len(jobs))
        interpreted_effort = sum(job.effort for job in jobs if not job.rule.frees_interpreter)
        if workers > 1 and interpreted_effort > _WORTH_PROCESSES:
            processes = loky.ProcessPoolExecutor(
                workers, initializer=_follow, initargs=(os.getpid(),)
            )
            try:
                yield processes
            finally:
                processes.shutdown(kill_workers=True)
        else:
            with stoppable_threads(workers) as threads:
                yield threads


_WORTH_PROCESSES = 1e9  # updates: several seconds of NumPy, which repays starting them


def _follow(parent: int) -> None:
    """End this worker when the sweep's process ends, by whatever signal."""

    def wait() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _drained(queue: SimpleQueue[Any]) -> list[Any]:
    """All that is in the queue, after waiting a moment for the first."""
    try:
        items = [queue.get(timeout=0.5)]
    except Empty:
        return []
    return items + [queue.get() for _ in range(queue.qsize())]

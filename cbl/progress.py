"""Progress on long work, in a terminal or a notebook, and a way to stop it from outside."""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

lazy from tqdm import tqdm

_PATIENCE = 1.5  # seconds before a bar appears

# It is set in worker threads. Work under it draws no bar, and ends when the event is set.
supervisor: ContextVar[threading.Event | None] = ContextVar("supervisor", default=None)


class Cancelled(BaseException):
    """The supervisor stopped this work."""


@contextmanager
def stoppable_threads(count: int) -> Iterator[Executor]:
    """A pool whose work is cancelled when the block ends, as it does under Ctrl-C."""
    stop = threading.Event()
    with ThreadPoolExecutor(count, initializer=supervisor.set, initargs=(stop,)) as threads:
        try:
            yield threads
        finally:
            stop.set()


class Progress:
    """A bar on standard error, which appears only if the work takes a while."""

    def __init__(self, description: str, total: float | None = None, show: bool = True) -> None:
        self.description, self.total = description, total
        self.stop = supervisor.get()
        self.show = show and self.stop is None
        self.began = time.monotonic()
        self.bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def update(self, done: float, note: str = "") -> None:
        if self.stop is not None and self.stop.is_set():
            raise Cancelled
        if self.bar is None and self.show and time.monotonic() - self.began > _PATIENCE:
            layout = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
            self.bar = tqdm(
                desc=self.description,
                total=self.total,
                initial=done,
                bar_format=layout if self.total else "{desc}: {elapsed}{postfix}",
                leave=False,
                smoothing=0,
                miniters=0,
                disable=not (sys.stderr.isatty() or "ipykernel" in sys.modules),
            )
        if self.bar is not None:
            self.bar.set_postfix_str(note, refresh=False)
            self.bar.update(done - self.bar.n)

"""The ranks of an MPI job, which succeed or fail together.

Every communication begins with a vote. A rank that fails, or exits, casts one last vote, which the
others meet at their next communication, whichever that is. So no rank waits for one that has gone.
"""

import atexit
import pickle
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

WELL, FAILED, EXITED = range(3)
_SPIN_SECONDS = 2e-4
_LONGEST_SLEEP = 0.01


class _Halted(Exception):
    """Another rank has failed."""


class Communicator:
    def __init__(self) -> None:
        try:
            from mpi4py import MPI
            from mpi4py.util import pkl5
        except (ImportError, RuntimeError) as error:
            raise ValueError(
                "running over MPI needs mpi4py and an MPI library: install MPICH or Open MPI, "
                f"and then compressed-beliefs[mpi] ({str(error).splitlines()[0]})"
            ) from None
        self._mpi, self._comm = MPI, MPI.COMM_WORLD.Dup()
        self._bulk = pkl5.Intracomm(self._comm)  # sends arrays in place, and beyond 2 GB
        self.rank, self.size = self._comm.rank, self._comm.size
        self._health = WELL
        atexit.register(self._leave)

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """If the block fails on any rank, rank 0 raises that error and the others exit quietly."""
        try:
            yield
            return
        except _Halted:
            failure = None
        except BaseException as error:
            failure = error
            self._poll(FAILED)
        reports: list[Any] = []
        if self._health != EXITED:
            with self._or_abort():
                reports = self._comm.gather(self._report(failure)) or []
        if self.rank > 0:
            raise SystemExit(0)  # mpiexec then exits with the status of rank 0
        raise failure or _first(reports)

    def largest(self, value: float = 0.0) -> float:
        """A vote: the largest value of any rank."""
        value = self._poll(WELL, value)
        if self._health != WELL:
            raise _Halted
        return value

    def total(self, value: Any) -> Any:
        self.largest()
        with self._or_abort():
            return sum(self._comm.allgather(value))

    def send(self, rank: int, item: Any) -> Any:
        """Rank 0's item, on that rank; None on the others."""
        arrays: list[pickle.PickleBuffer] = []
        try:
            pickled = pickle.dumps(item, 5, buffer_callback=arrays.append)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ValueError(
                f"the rule or the problem cannot be sent to other ranks: {error}. Define their "
                "classes and functions at the top level of a module or of the script"
            ) from None
        self.largest()
        with self._or_abort():
            if self.rank == 0:
                self._bulk.send((pickled, arrays), rank)
            if self.rank != rank:
                return None
            pickled, arrays = self._bulk.recv(source=0)
        return pickle.loads(pickled, buffers=arrays)

    def exchange(self, outgoing: dict[int, list[bytes]], value: float) -> tuple[list[bytes], float]:
        """Send these ranks their messages. Gives theirs, in that order, and `largest(value)`."""
        value, received = self.largest(value), []
        with self._or_abort():
            sending = [self._comm.isend(messages, rank) for rank, messages in outgoing.items()]
            for rank in outgoing:
                received += _patiently(self._comm.improbe, rank).recv()
            _patiently(self._mpi.Request.Testall, sending)
        return received, value

    def gather(self, item: Any) -> list[Any] | None:
        self.largest()
        with self._or_abort():
            return self._bulk.gather(item)

    def _poll(self, health: int, value: float = 0.0) -> float:
        votes = np.array([health, value], np.float64)
        if self._health != EXITED:
            with self._or_abort():
                _patiently(self._comm.Iallreduce(self._mpi.IN_PLACE, votes, self._mpi.MAX).Test)
            self._health = int(votes[0])
        return float(votes[1])

    def _leave(self) -> None:
        if not self._mpi.Is_finalized():
            self._poll(EXITED)

    @contextmanager
    def _or_abort(self) -> Iterator[None]:
        """A communication that breaks off cannot be followed by a vote."""
        try:
            yield
        except KeyboardInterrupt:
            self._comm.Abort(130)
        except BaseException:
            traceback.print_exc()
            self._comm.Abort(1)

    def _report(self, failure: BaseException | None) -> tuple[bytes, str, str] | None:
        """An error in a form that is sure to reach rank 0."""
        if failure is None:
            return None
        try:
            pickled = pickle.dumps(failure)
        except Exception:
            pickled = b""
        origin = f"on rank {self.rank}:\n{''.join(traceback.format_tb(failure.__traceback__))}"
        return pickled, f"{type(failure).__name__}: {failure}", origin


@cache
def world() -> Communicator:
    return Communicator()


def _first(reports: list[Any]) -> BaseException:
    if not any(reports):
        return RuntimeError("another MPI rank has exited: every rank must make the same calls")
    pickled, text, origin = next(filter(None, reports))
    try:
        error = pickle.loads(pickled)
    except Exception:
        error = RuntimeError(text)
    error.add_note(origin.rstrip())
    return error


def _patiently(attempt: Callable[..., Any], *arguments: Any) -> Any:
    """MPI's own waiting spins, and so starves the rank it waits for if they share a core."""
    began = time.perf_counter()
    while not (answer := attempt(*arguments)):
        if (waited := time.perf_counter() - began) > _SPIN_SECONDS:
            time.sleep(min(waited / 32, _LONGEST_SLEEP))
    return answer

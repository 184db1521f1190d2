"""Rounds of chains in this process: compiled ones on threads, and the others in turn."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from xrmcmc.numerics.threads import thread_count
from xrmcmc.sampling.chain import Runner
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.workers.blas import SMALLEST_THREADED, one_blas_thread
from xrmcmc.sampling.workers.pool import Pool

Record = Callable[[int, np.ndarray], None]  # Takes a chain's number, and the next rows that it drew.


def next_length(length: int, pace: float, seconds: float, *, jit: bool) -> int:
    """The iterations of a round that lasts about that long. Rounds grow by steps, as a short one tells little."""
    return max(1, min(int(seconds / (pace + 1e-9)), length * (256 if jit else 4)))


class RoundsHere:
    """Advances the runners themselves."""

    def __init__(self, density: Density, runners: Sequence[Runner], pool: Pool, seconds: float) -> None:
        self._density, self._runners, self._seconds = density, runners, seconds
        self._jit, self._count = density.target.jit, min(pool.count or thread_count(), len(runners))
        # Chains already fill the cores, and BLAS threads that fight them slow a metric's fit twentyfold.
        is_limited = pool.is_given or (self._jit and density.target.size >= SMALLEST_THREADED)
        self._blas = one_blas_thread if is_limited else nullcontext()
        self._length = 8 if self._jit else 1

    @contextmanager
    def running(self) -> Iterator[None]:
        """The block in which `advance` may be called."""
        with self._blas, ThreadPoolExecutor(self._count) as self._threads:
            yield

    def stop(self) -> None:
        for runner in self._runners:
            runner.chain.stop = 1

    def spread(self, function: Callable[[Density, Any], Any], arguments: Sequence[Any]) -> list[Any]:
        with self._blas:
            return [function(self._density, argument) for argument in arguments]

    def advance(self, iteration: int, end: int, record: Record) -> int:
        """Take all chains one round further, to `end` at most. Return where they meet, or raise what stopped them."""
        began, until = time.monotonic(), min(end, iteration + self._length)
        if self._jit:
            self._on_threads(until, record)
        else:  # Python functions hold the interpreter lock, and may not be thread-safe.
            with np.errstate(all="ignore"):
                for index in range(len(self._runners)):
                    self._run_chain(index, until, record)
        if failed := [runner for runner in self._runners if not runner.is_running]:
            raise min(failed, key=lambda runner: runner.chain.status).failure()
        pace = (time.monotonic() - began) / (until - iteration)
        self._length = next_length(self._length, pace, self._seconds, jit=self._jit)
        return until

    def _on_threads(self, until: int, record: Record) -> None:
        """The calling thread only waits, so that it stays free to hear Ctrl-C."""
        jobs = [self._threads.submit(self._run_chain, index, until, record) for index in range(len(self._runners))]
        try:
            while wait(jobs, timeout=0.1).not_done:
                pass
            for job in jobs:
                job.result()
        except BaseException:
            self.stop()
            wait(jobs)
            raise

    def _run_chain(self, index: int, until: int, record: Record) -> None:
        self._runners[index].run_to(until, partial(record, index))
        if not self._runners[index].is_running:
            self.stop()

"""Rounds of chains on workers.

One call takes one chain through one round: it is sent the chain's state, and returns the rows and the new state.
So a worker holds nothing that could be lost, and any worker can make any call. A chain may be a few rounds ahead of
the others, so that no worker waits for the slowest.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xrmcmc.sampling.chain import Runner
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.fingerprint import keeps_density
from xrmcmc.sampling.workers.blueprint import Blueprint, other_model_in_worker
from xrmcmc.sampling.workers.here import Record, next_length
from xrmcmc.sampling.workers.messages import Raised, Reply, Shared
from xrmcmc.sampling.workers.pool import Pool, some_done

MOST_AHEAD = 4  # Rounds.


class Stretch(NamedTuple):
    """What one chain did in one round."""

    rows: list[np.ndarray]
    words: np.ndarray
    pace: float  # Seconds per iteration.
    failure: Raised | None


def _stretch(blueprint: Blueprint, chain: int, words: np.ndarray, iteration: int, until: int) -> Stretch:
    (runner,) = blueprint.runners(blueprint.density_in_worker, {chain: np.random.Generator(np.random.SFC64(0))})
    runner.restore(words, iteration)
    rows: list[np.ndarray] = []
    began = time.monotonic()
    with np.errstate(all="ignore"):
        runner.run_to(until, lambda drawn: rows.append(drawn.copy()))
    pace = (time.monotonic() - began) / (until - iteration)
    return Stretch(rows, runner.export(), pace, None if runner.is_running else Raised(runner.failure()))


def _with_density(blueprint: Blueprint, function: Callable[[Density, Any], Any], argument: Any) -> Any:
    return function(blueprint.density_in_worker, argument)


class RoundsElsewhere:
    """As `RoundsHere`. The runners in this process do no work, but are given the state at the end of each round."""

    def __init__(
        self, density: Density, runners: Sequence[Runner], pool: Pool, seconds: float, blueprint: Blueprint
    ) -> None:
        self._density, self._runners, self._pool, self._seconds = density, runners, pool, seconds
        self._call = partial(pool.submit, shared=Shared(blueprint))
        self._blueprint = blueprint
        self._ends: deque[int] = deque()  # Of the rounds that some chain has begun and not all have finished.
        self._arrived: list[deque[Stretch]] = [deque() for _ in runners]  # Each chain's part in those rounds.
        self._under_way: dict[Future[Reply], int] = {}
        self._length, self._paces, self._met = 1, np.zeros(len(runners)), 0
        self._failure: BaseException | None = None

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def stop(self) -> None:
        self._failure = KeyboardInterrupt()

    def spread(self, function: Callable[[Density, Any], Any], arguments: Sequence[Any]) -> list[Any]:
        futures = [self._call(_with_density, self._blueprint, function, each) for each in arguments]
        waiting = set(futures)
        while waiting:
            if self._failure:
                raise self._failure
            waiting -= some_done(waiting)
        return [self._pool.result(future) for future in futures]

    def advance(self, iteration: int, end: int, record: Record) -> int:
        while not all(arrived and not arrived[0].failure for arrived in self._arrived):
            if self._failure:
                self._pool.abandon()
                for chain, arrived in enumerate(self._arrived):
                    for rows in (rows for stretch in arrived for rows in stretch.rows):
                        record(chain, rows)
                raise self._failure
            self._submit(iteration, end)
            for future in some_done(self._under_way):
                self._receive(future)
        self._submit(iteration, end)  # So that the workers have work while this round is written.
        return self._meet(record)

    def _submit(self, iteration: int, end: int) -> None:
        """Set each chain that is idle, and not too far ahead, on its next round. Those behind go first."""
        idle = set() if self._failure else set(range(len(self._runners))) - set(self._under_way.values())
        for chain in sorted(idle, key=lambda chain: len(self._arrived[chain])):
            done = len(arrived := self._arrived[chain])
            start = self._ends[done - 1] if done else iteration
            if start >= end or done >= MOST_AHEAD:
                continue
            if done == len(self._ends):
                if pace := self._paces.max():
                    self._length = next_length(self._length, pace, self._seconds, jit=self._density.target.jit)
                self._ends.append(min(end, start + self._length))
            words = arrived[-1].words if done else self._runners[chain].export()
            self._under_way[self._call(_stretch, self._blueprint, chain, words, start, self._ends[done])] = chain

    def _receive(self, future: Future[Reply]) -> None:
        chain = self._under_way.pop(future)
        try:
            stretch: Stretch = self._pool.result(future)
        except BaseException as error:
            self._failure = self._failure or error
            return
        self._arrived[chain].append(stretch)
        self._paces[chain] = stretch.pace
        if stretch.failure:
            self._failure = self._failure or stretch.failure.exception()

    def _meet(self, record: Record) -> int:
        until, stretches = self._ends.popleft(), [arrived.popleft() for arrived in self._arrived]
        for runner, stretch in zip(self._runners, stretches):
            runner.restore(stretch.words, until)
        self._met += 1
        # A start such as 0 can hide that a worker's model differs, so rounds 1, 2, 4, 8 and so on are checked too.
        chains = (runner.chain for runner in self._runners if self._met.bit_count() == 1)
        if not all(keeps_density(self._density, chain.values, chain.lp) for chain in chains):
            raise other_model_in_worker()
        for chain, stretch in enumerate(stretches):
            for rows in stretch.rows:
                record(chain, rows)
        return until

"""All the chains of a run, advanced together in short rounds.

Between rounds every chain has done the same iterations, so the state can be saved and chains can meet. Nothing
in a chain depends on where rounds end or on which thread runs it.
"""

import threading
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from typing import Any

import numpy as np

from xrmcmc.numerics.threads import thread_count
from xrmcmc.runs.conventions import DRAW
from xrmcmc.sampling.chain import Runner
from xrmcmc.sampling.density import SMALLEST_THREADED, Density
from xrmcmc.sampling.fingerprint import fingerprint_of
from xrmcmc.sampling.interruption import stopping_on_interrupt
from xrmcmc.sampling.progress import Progress
from xrmcmc.sampling.recording import Part, Recording, padded, stretch_of
from xrmcmc.sampling.settings import SETTINGS, STATE, STATUS, Settings
from xrmcmc.sampling.starts import find_starts
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.storage.checkpoint import Checkpoint
from xrmcmc.sampling.storage.memory import Store
from xrmcmc.version import __version__

ROUND_SECONDS = 0.2


class Driver:
    """Chains at their starts. `fingerprint` is that of the stored run, if this one continues it."""

    def __init__(
        self, density: Density, sweep: Sequence[Step], settings: Settings, fingerprint: Mapping[str, Any] | None = None
    ) -> None:
        self.density, self.sweep, self.settings = density, sweep, settings
        target, rngs = density.target, self._generators(0)
        starts = find_starts(density, sweep, settings.init, rngs)
        target.review(starts[0])
        self.fingerprint = fingerprint or fingerprint_of(density, sweep, starts[0])
        density.require_right_gradient(starts[0])
        density.prepared.sweeps[tuple(self.fingerprint["steps"])] = sweep
        log_lik_shape = density.pointwise(starts[0]).shape if target.records_log_lik else None
        data = target.recorded_data(adaptor.functions[0] for step in sweep if (adaptor := density.update(step)))
        self.recording = Recording(target, sweep, settings, log_lik_shape, data)
        self.goal = settings.draws  # Kept draws per chain.
        self.tail: list[Part] = []  # What the chains drew in a round that was cut short.
        self._round = 8 if target.jit else 1
        self._stopped = False
        self._start(starts, settings.init, rngs)

    def _generators(self, purpose: int) -> list[np.random.Generator]:
        """Each chain's one source of randomness, for its start, its kernels and the user's functions."""
        seeds = (
            np.random.SeedSequence(self.settings.seed, spawn_key=(c, 1 + purpose)) for c in range(self.settings.chains)
        )
        return [np.random.Generator(np.random.SFC64(seed)) for seed in seeds]

    def _start(
        self, starts: Sequence[np.ndarray], given: Sequence[Collection[str]], rngs: Sequence[np.random.Generator]
    ) -> None:
        # A small fit is many short NumPy calls, which slow down when two threads trade the interpreter lock.
        adapting = threading.Lock() if self.density.target.size < SMALLEST_THREADED else nullcontext()
        self.runners = [
            Runner(self.density, self.sweep, self.settings, rng, start, names, self.recording.log_lik_in_rows, adapting)
            for rng, start, names in zip(rngs, starts, given)
        ]
        self._meet(0)

    def _meet(self, iteration: int) -> None:
        """Note the state that all chains have reached, to which a round that is cut short falls back."""
        self.iteration, self._words = iteration, [runner.export() for runner in self.runners]

    @property
    def next_label(self) -> int:
        return self.settings.next_label(self.iteration)

    @property
    def nans(self) -> int:
        return sum(runner.chain.nans for runner in self.runners)

    def header(self) -> dict[str, Any]:
        """The attributes that repeat the run."""
        return {
            "sampler": f"xrmcmc {__version__}",
            "seed": str(self.settings.seed),
            "steps": "; ".join(self.fingerprint["steps"]),
            **{name: value for step in self.sweep for name, value in step.attributes().items()},
            STATUS: "unfinished",
            SETTINGS: self.settings.to_text(self.fingerprint),
        }

    def attributes(self, status: str) -> dict[str, Any]:
        """The attributes that repeat the run, and that continue it."""
        return {**self.header(), STATUS: status, STATE: self.checkpoint().to_text()}

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.iteration, self.goal, self._words)

    def restore(self, saved: Checkpoint) -> bool:
        """Take up a saved state, if it is one that this release can use."""
        if not saved.words or not self.runners[0].fits(saved.words[0], saved.iteration):
            return False
        for runner, words in zip(self.runners, saved.words):
            runner.restore(words, saved.iteration)
            runner.chain.iteration = saved.iteration
        self._meet(saved.iteration)
        return True

    def warm_up_afresh(self, starts: Sequence[np.ndarray], label: int, progress: Progress) -> None:
        """Adapt anew from some positions, recording nothing, so that the next draw recorded has this label."""
        iteration = self.settings.iteration_at(label)
        given = [self.density.target.parameters] * len(starts)
        self._start(starts, given, self._generators(1 + label - self.settings.first_label))
        for runner in self.runners:
            runner.loop.first_recorded = iteration
        with stopping_on_interrupt(self._stop):
            failure = self._run(min(iteration, self.settings.warmup), self.recording.empty(0, 0), Store(), progress)
        if failure is not None:
            raise failure
        for runner in self.runners:
            runner.chain.iteration = iteration
        self._meet(iteration)

    def advance(self, store: Store, progress: Progress) -> BaseException | None:
        """Sample until the goal, handing draws to the store. Return what stopped it sooner, if anything."""
        with stopping_on_interrupt(self._stop):
            while self.iteration < self.settings.iteration_at(self.goal):
                first, most = self.next_label, store.most_draws(self.recording.bytes_per_draw)
                part = self.recording.empty(first, min(self.goal - first, most))
                failure = self._run(self.settings.iteration_at(first + part[DRAW].size), part, store, progress)
                done = self.next_label - first
                store.add(stretch_of(part, 0, done), self.checkpoint())
                if failure is not None:
                    self.tail = [padded(part, done, self._filled)]
                    return failure
        return KeyboardInterrupt() if self._stopped else None

    def _stop(self) -> None:
        self._stopped = True
        for runner in self.runners:
            runner.chain.stop = 1

    def _run(self, end: int, part: Part, store: Store, progress: Progress) -> BaseException | None:
        """Fill a part in rounds, until iteration `end`, a failure, or the store's wish for what there is."""
        jit, self._filled = self.density.target.jit, [0] * len(self.runners)
        pool = ThreadPoolExecutor(min(thread_count(), len(self.runners)))
        with self.density.single_threaded_blas(), pool:
            while self.iteration < end:
                began, until = time.monotonic(), min(end, self.iteration + self._round)
                try:
                    self._run_round(until, part, pool)
                except BaseException as error:
                    return error
                if failed := [runner for runner in self.runners if not runner.is_running]:
                    return min(failed, key=lambda runner: runner.chain.status).failure()
                pace = (time.monotonic() - began + 1e-6) / (until - self.iteration)
                self._round = max(1, min(int(ROUND_SECONDS / pace), self._round * (256 if jit else 4)))
                self._meet(until)
                phase = "warm-up" if until < self.settings.warmup else "sampling"
                progress.show(until, self.settings.iteration_at(self.goal), phase)
                if store.is_due():
                    break
        return None

    def _run_round(self, until: int, part: Part, pool: ThreadPoolExecutor) -> None:
        if not self.density.target.jit:  # Python functions hold the interpreter lock, and may not be thread-safe.
            with np.errstate(all="ignore"):
                for index in range(len(self.runners)):
                    self._run_chain(index, until, part)
            return
        # The calling thread only waits for compiled chains, so that it stays free to hear Ctrl-C.
        jobs = [pool.submit(self._run_chain, index, until, part) for index in range(len(self.runners))]
        try:
            while wait(jobs, timeout=0.1).not_done:
                pass
            for job in jobs:
                job.result()
        except BaseException:
            self._stop()
            wait(jobs)
            raise

    def _run_chain(self, index: int, until: int, part: Part) -> None:
        def record(rows: np.ndarray) -> None:
            self.recording.write(part, index, self._filled[index], rows)
            self._filled[index] += len(rows)

        self.runners[index].run_to(until, record)
        if not self.runners[index].is_running:
            self._stop()

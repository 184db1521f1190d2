"""All the chains of a run, advanced together in short rounds.

Between rounds every chain has done the same iterations, and the state can be saved. Nothing in a chain
depends on where rounds end or on which thread runs it.
"""

import base64
import json
import math
import threading
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from xrmcmc.models import validation as trials
from xrmcmc.models.model import Model, shaped
from xrmcmc.numerics.threads import thread_count
from xrmcmc.sampling.blas import SMALLEST_THREADED, single_threaded_blas
from xrmcmc.sampling.chain import Runner, stream_of
from xrmcmc.sampling.interruption import stopping_on_interrupt
from xrmcmc.sampling.progress import Progress
from xrmcmc.sampling.recording import Part, Recording, padded
from xrmcmc.sampling.settings import SETTINGS, STATE, STATUS, Settings, fingerprint_of
from xrmcmc.sampling.starts import find_starts, require_right_gradient
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.chain_kernel import RUNNING
from xrmcmc.sampling.storage.memory import Store
from xrmcmc.version import __version__

ROUND_SECONDS = 0.2


class Sampler:
    """`start` is the point at which an earlier call took its fingerprint; its state is restored next."""

    def __init__(
        self, model: Model, sweep: Sequence[Step], settings: Settings, start: np.ndarray | None = None
    ) -> None:
        self.model, self.sweep = model, sweep
        trials.require_data_unchanged(model)
        rngs = [np.random.Generator(stream_of(settings.seed, chain, 1)) for chain in range(settings.chains)]
        starts = find_starts(model, sweep, settings.init, rngs) if start is None else [start] * settings.chains
        inits = [{n: shaped(model.parameters[n], v).tolist() for n, v in init.items()} for init in settings.init]
        self.settings = settings = replace(settings, init=inits)
        self.fingerprint = fingerprint_of(model, sweep, starts[0])
        require_right_gradient(model, starts[0])
        shape = trials.pointwise(model, model.unpack(starts[0])).shape if model.records_log_lik else None
        self.recording = Recording(model, sweep, settings, shape)
        # A small fit is many short NumPy calls, which slow down when two threads trade the interpreter lock.
        adapting = threading.Lock() if model.size < SMALLEST_THREADED else nullcontext()
        self.runners = [
            Runner(model, sweep, settings, index, rng, start, shape, adapting)
            for index, (rng, start) in enumerate(zip(rngs, starts))
        ]
        self.goal = settings.draws  # Kept draws per chain.
        self.iteration = 0
        self.tail: list[Part] = []  # What the chains drew in a round that was cut short.
        self._words = [runner.export() for runner in self.runners]
        self._round = 8 if model.jit else 1
        self._stopped = False

    @property
    def next_label(self) -> int:
        return self.settings.next_label(self.iteration)

    @property
    def nans(self) -> int:
        return sum(runner.chain.nans for runner in self.runners)

    def attributes(self, status: str) -> dict[str, str]:
        """What repeats the run, and what continues it."""
        return {**self.header(), STATUS: status, STATE: self.state()}

    def header(self) -> dict[str, str]:
        return {
            "sampler": f"xrmcmc {__version__}",
            "seed": str(self.settings.seed),
            "steps": "; ".join(self.fingerprint["steps"]),
            STATUS: "unfinished",
            SETTINGS: self.settings.to_text(self.fingerprint),
        }

    def state(self) -> str:
        words = base64.b64encode(zlib.compress(np.array(self._words, "<i8").tobytes(), 1)).decode()
        return json.dumps({"iteration": self.iteration, "goal": self.goal, "words": words})

    def restore(self, state: str) -> None:
        try:
            saved = json.loads(state)
            words = np.frombuffer(zlib.decompress(base64.b64decode(saved["words"])), "<i8").astype(np.int64)
            self._words = list(words.reshape(len(self.runners), -1))
            self.iteration, self.goal = int(saved["iteration"]), int(saved["goal"])
        except (ValueError, KeyError, zlib.error):
            raise ValueError("The saved sampler state is damaged.") from None
        for runner, words in zip(self.runners, self._words):
            runner.restore(words, self.iteration)

    def still_fits_model(self) -> bool:
        """Whether the density at the restored positions is what it was."""
        return all(
            math.isclose(trials.log_density(self.model, self.model.unpack(chain.values)), chain.lp, abs_tol=1e-6)
            for chain in (runner.chain for runner in self.runners)
            if not math.isnan(chain.lp)
        )

    def advance(self, store: Store, progress: Progress) -> BaseException | None:
        """Sample until the goal, handing draws to the store. Return what stopped it sooner, if anything."""
        threads = min(thread_count(), len(self.runners))
        # The calling thread only waits for compiled chains, so that it stays free to hear Ctrl-C.
        with stopping_on_interrupt(self._stop), single_threaded_blas(self.model), ThreadPoolExecutor(threads) as pool:
            while self.iteration < self.settings.iteration_at(self.goal):
                first = self.next_label
                rows = min(self.goal - first, store.most_rows(self.recording.bytes_per_draw))
                raw = self._aim_at_buffers(rows)
                failure = self._fill(self.settings.iteration_at(first + rows), pool, store, progress)
                done = self.next_label - first
                store.add(self.recording.typed(raw, first, slice(0, done)), self)
                if failure is not None:
                    self.tail = [padded(raw, first, done, [runner.chain.row for runner in self.runners])]
                    return failure
        return KeyboardInterrupt() if self._stopped else None

    def _stop(self) -> None:
        self._stopped = True
        for runner in self.runners:
            runner.chain.stop = 1

    def _aim_at_buffers(self, rows: int) -> dict[str, np.ndarray]:
        columns = self.recording.columns
        raw = {column.name: np.empty((len(self.runners), rows, *column.shape)) for column in columns}
        places = [(buffer.ctypes.data, math.prod(buffer.shape[2:])) for buffer in raw.values()]
        for runner in self.runners:
            table: list[int] = []
            for column, (address, size) in zip(columns, places):
                source: Any = runner.chain if column.step is None else runner.states[column.step]
                table += (
                    source.address_of(column.field) + 8 * column.offset,
                    size,
                    address + 8 * runner.index * rows * size,
                )
            runner.chain.outputs[: len(table)] = table
            runner.chain.output_count, runner.chain.row = len(columns), 0
        return raw

    def _fill(self, end: int, pool: ThreadPoolExecutor, store: Store, progress: Progress) -> BaseException | None:
        while self.iteration < end:
            began, until = time.monotonic(), min(end, self.iteration + self._round)
            try:
                self._run_round(until, pool)
            except BaseException as error:
                return error
            if failures := [runner for runner in self.runners if runner.chain.status != RUNNING]:
                culprit = min(failures, key=lambda runner: runner.chain.status)
                return culprit.failure()
            pace = (time.monotonic() - began + 1e-6) / (until - self.iteration)
            self._round = max(1, min(int(ROUND_SECONDS / pace), self._round * (256 if self.model.jit else 4)))
            self._words, self.iteration = [runner.export() for runner in self.runners], until
            phase = "warm-up" if until < self.settings.warmup else "sampling"
            progress.show(until, self.settings.iteration_at(self.goal), phase)
            if store.is_due():
                break
        return None

    def _run_round(self, until: int, pool: ThreadPoolExecutor) -> None:
        if not self.model.jit:  # Python functions hold the interpreter lock, and may not be thread-safe.
            with np.errstate(all="ignore"):
                for runner in self.runners:
                    self._run_chain(runner, until)
            return
        jobs = [pool.submit(self._run_chain, runner, until) for runner in self.runners]
        try:
            while wait(jobs, timeout=0.1).not_done:
                pass
            for job in jobs:
                job.result()
        except BaseException:
            self._stop()
            wait(jobs)
            raise

    def _run_chain(self, runner: Runner, until: int) -> None:
        runner.run_to(until)
        if runner.chain.status != RUNNING:
            self._stop()

"""All the chains of a run, advanced together in short rounds.

Between rounds every chain has done the same iterations, so the state can be saved and chains can meet. Nothing
in a chain depends on where rounds end or on which thread or process runs it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from xrmcmc.progress import Progress
from xrmcmc.runs.conventions import DRAW
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.fingerprint import fingerprint_of
from xrmcmc.sampling.interruption import stopping_on_interrupt
from xrmcmc.sampling.modes.positions import Positions
from xrmcmc.sampling.recording import Part, Recording, padded, stretch_of
from xrmcmc.sampling.settings import SETTINGS, STATE, STATUS, Settings
from xrmcmc.sampling.starts import find_starts
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.storage.checkpoint import Checkpoint
from xrmcmc.sampling.storage.memory import Store
from xrmcmc.sampling.tempering.planning import with_tempering
from xrmcmc.sampling.tempering.propriety import require_proper
from xrmcmc.sampling.workers.blueprint import Blueprint
from xrmcmc.sampling.workers.elsewhere import RoundsElsewhere
from xrmcmc.sampling.workers.here import Record, RoundsHere
from xrmcmc.sampling.workers.pool import Pool
from xrmcmc.version import __version__

ROUND_SECONDS = 0.2


class Driver:
    """Chains at their starts. `fingerprint` is that of the stored run, if this one continues it.

    `attrs` are further attributes for the run.
    """

    def __init__(
        self,
        density: Density,
        sweep: Sequence[Step],
        settings: Settings,
        fingerprint: Mapping[str, Any] | None = None,
        *,
        pool: Pool | None = None,
        attrs: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.density, self.sweep, self.settings = density, sweep, settings
        self._pool, self._attrs = pool or Pool(), attrs or {}
        target, rngs = density.target, self._generators(0)
        starts = find_starts(density, sweep, settings.init, rngs)
        target.review(starts[0])
        self.fingerprint = fingerprint or fingerprint_of(density, sweep, starts[0])
        density.require_right_gradient(starts[0])
        density.prepared.sweeps[tuple(self.fingerprint["steps"])] = sweep
        if settings.prior_only:
            require_proper(density, starts[0])
        if settings.temperatures is not None:
            self.sweep = sweep = with_tempering(density, sweep, settings, starts, self.fingerprint, progress)
        log_lik_shape = density.pointwise(starts[0]).shape if target.records_log_lik else None
        data = target.recorded_data(adaptor.functions[0] for step in sweep if (adaptor := density.update(step)))
        self.recording = Recording(target, sweep, settings, log_lik_shape, data)
        self.goal = settings.draws  # Kept draws per chain.
        self.tail: list[Part] = []  # What the chains drew in a round that was cut short.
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
        density, pool, shape = self.density, self._pool, self.recording.log_lik_in_rows
        blueprint = Blueprint(density.target, self.sweep, self.settings, self.fingerprint, starts, given, shape)
        self.runners = blueprint.runners(density, dict(enumerate(rngs)))
        self._rounds: RoundsHere | RoundsElsewhere
        # Threads serve compiled chains as well as processes would, and spare each a start and a compilation.
        if pool.is_cluster or (pool.is_elsewhere and not density.target.jit and len(starts) > 1):
            self._rounds = RoundsElsewhere(density, self.runners, pool, 2 * ROUND_SECONDS, blueprint)
        else:
            self._rounds = RoundsHere(density, self.runners, pool, ROUND_SECONDS)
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
            **self._attrs,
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
        self._meet(saved.iteration)
        return True

    def warm_up_afresh(self, starts: Sequence[np.ndarray], label: int, progress: Progress) -> None:
        """Adapt anew from some positions, recording nothing, so that the next draw recorded has this label."""
        iteration = self.settings.iteration_at(label)
        given = [self.density.target.parameters] * len(starts)
        self._start(starts, given, self._generators(1 + label - self.settings.first_label))
        with stopping_on_interrupt(self._stop):
            failure = self._run(min(iteration, self.settings.warmup), lambda *_: None, Store(), progress)
        if failure is not None:
            raise failure
        for runner in self.runners:
            runner.chain.iteration = iteration
        self._meet(iteration)

    def advance(self, store: Store, progress: Progress) -> BaseException | None:
        """Sample until the goal, handing draws to the store. Return what stopped it sooner, if anything."""
        self.positions = Positions(self.density.target, self.settings.chains, self.goal)
        with stopping_on_interrupt(self._stop):
            while self.iteration < self.settings.iteration_at(self.goal):
                first, most = self.next_label, store.most_draws(self.recording.bytes_per_draw)
                part = self.recording.empty(first, min(self.goal - first, most))
                filled = [0] * len(self.runners)
                end = self.settings.iteration_at(first + part[DRAW].size)
                failure = self._run(end, partial(self._write, part, filled), store, progress)
                done = self.next_label - first
                store.add(stretch_of(part, 0, done), self.checkpoint())
                if failure is not None:
                    self.tail = [padded(part, done, filled)]
                    return failure
        return KeyboardInterrupt() if self._stopped else None

    def spread(self, function: Callable[[Density, Any], Any], arguments: Sequence[Any]) -> list[Any]:
        """Call a function of the density and an argument for each argument, on the workers if there are any."""
        return self._rounds.spread(function, arguments)

    def _stop(self) -> None:
        self._stopped = True
        self._rounds.stop()

    def _write(self, part: Part, filled: list[int], chain: int, rows: np.ndarray) -> None:
        self.recording.write(part, chain, filled[chain], rows)
        self.positions.note(chain, part[DRAW][filled[chain]], rows)
        filled[chain] += len(rows)

    def _run(self, end: int, record: Record, store: Store, progress: Progress) -> BaseException | None:
        """Go on in rounds, until iteration `end`, a failure, or the store's wish for what there is."""
        with self._rounds.running():
            while self.iteration < end:
                try:
                    until = self._rounds.advance(self.iteration, end, record)
                except BaseException as error:
                    return error
                self._meet(until)
                phase = "warm-up" if until < self.settings.warmup else "sampling"
                progress.show(until, self.settings.iteration_at(self.goal), phase)
                if store.is_due():
                    break
        return None

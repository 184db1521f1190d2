"""One chain: its memory, its steps' states, and its way through the warm-up windows."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import numpy as np

from xrmcmc.models.functions import describe
from xrmcmc.models.parameters import unpack
from xrmcmc.models.target import Transformed
from xrmcmc.models.validation import located
from xrmcmc.sampling._native.bindings import Bindings
from xrmcmc.sampling._native.calls import Sweep, invoke, load
from xrmcmc.sampling.adaptation.windows import window_ends
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.recording import CHAIN_STATISTICS, width_of
from xrmcmc.sampling.settings import Settings
from xrmcmc.sampling.steps import chain_kernel as kernel
from xrmcmc.sampling.steps.base import Setting, Step

ROW_VALUES = 32_768  # A chain hands over its draws once they hold so many numbers, which fit in the CPU's cache.
_GENERATOR_WORDS = 6


def _own_vector(size: int) -> np.ndarray:
    """Zeros with room after them, so that no two chains write to one cache line."""
    return np.zeros(size + 16)[:size]


class Runner:
    """Runs one chain. `given` names the parameters whose start is not random.

    `adapting` is held while its steps fit their metrics.
    """

    def __init__(
        self,
        density: Density,
        sweep: Sequence[Step],
        settings: Settings,
        rng: np.random.Generator,
        start: np.ndarray,
        given: Collection[str],
        log_lik_shape: tuple[int, ...] | None,
        adapting: AbstractContextManager[Any],
    ) -> None:
        self._target, self._sweep, self._rng, self._adapting = density.target, sweep, rng, adapting
        size, prepared = start.size, density.prepared
        self._trial, slopes = _own_vector(size), _own_vector(size)
        self._trial[:] = start
        self._bind = Bindings(self._trial, rng)
        log_lik = _own_vector(0 if log_lik_shape is None else math.prod(log_lik_shape))
        statistics = _own_vector(CHAIN_STATISTICS + sum(map(width_of, sweep)))
        gradient = self._bind(prepared.gradient, slopes) if any(step.needs_gradient for step in sweep) else None
        # If every step takes the density with its gradient, the density alone need not be compiled.
        is_enough = all(step.needs_gradient for step in sweep if step.names)
        is_enough = gradient is not None and (is_enough or prepared.density is prepared.gradient)
        self.chain = kernel.Chain(
            rng=rng,
            values=(size,),
            trial=self._trial,
            lp=np.nan,
            warmup=settings.warmup,
            density=gradient if is_enough else self._bind(prepared.density, slopes),
            is_weighted=prepared.is_weighted,
            failed_at=(size,),
        )
        self.chain.values[:] = start
        built, place = [], CHAIN_STATISTICS
        for step in sweep:
            own, place = statistics[place : place + width_of(step)], place + width_of(step)
            update = self._bind(density.update(step), self._trial)
            moved = step.moved(self._target)
            setting = Setting(moved, settings.warmup, own, update, gradient, slopes, self._target, self._bind)
            built.append(step.build(setting))
        self._states = [state for _, state in built]
        width = size + statistics.size + log_lik.size
        self.loop = kernel.Loop(
            sweep=Sweep(built),
            thin=settings.thin,
            first_recorded=0 if settings.keep_warmup else settings.warmup,
            likelihood=self._bind(density.likelihood(log_lik_shape or ()) if log_lik.size else None, log_lik),
            log_lik=log_lik,
            statistics=statistics,
            rows=np.empty((max(1, ROW_VALUES // width), width)),
        )
        self._given = set(given)
        self._ends = window_ends(settings.warmup)
        self._saved: dict[bool, list[np.ndarray]] = {}
        load(kernel.advance)
        self._adapt()

    def state_of(self, step: Step) -> Any:
        return self._states[self._sweep.index(step)]

    @property
    def is_running(self) -> bool:
        return self.chain.status == kernel.RUNNING

    def run_to(self, iteration: int, record: Callable[[np.ndarray], None]) -> None:
        """Advance, adapting at the end of each window, and pass the draws to `record` in rows."""
        chain, loop = self.chain, self.loop
        if chain.iteration == 0 < chain.warmup:
            centre = self._target.centre if isinstance(self._target, Transformed) else np.zeros(self._target.size)
            for step, state in zip(self._sweep, self._states):
                if self._given.isdisjoint(step.names):
                    step.improve_start(chain, state, centre)
        while chain.iteration < iteration and self.is_running:
            end = next((end for end in self._ends if end > chain.iteration), None)
            loop.until, loop.count = iteration if end is None else min(iteration, end), 0
            invoke(kernel.advance, chain, loop)
            if loop.count:
                record(loop.rows[: loop.count])
            if chain.iteration == end:
                self._adapt()

    def _adapt(self) -> None:
        now = self.chain.iteration
        windows = [end - start for start, end in pairwise([now, *(end for end in self._ends if end > now)])]
        with self._adapting:
            for step, state in zip(self._sweep, self._states):
                step.adapt(state, windows)

    def _views(self, iteration: int) -> list[np.ndarray]:
        adapts = iteration < max(self._ends, default=0)
        if adapts not in self._saved:
            structs = (self.chain, *self._states)
            self._saved[adapts] = [view for struct in structs for view in struct.saved(in_warmup=adapts)]
        return self._saved[adapts]

    def export(self) -> np.ndarray:
        """All that the next iteration depends on, as 64-bit words."""
        state: Any = self._rng.bit_generator.state
        generator = state["state"]["state"].view(np.int64), [state["has_uint32"], state["uinteger"]]
        return np.concatenate([*generator, np.concatenate(self._views(self.chain.iteration)).view(np.int64)])

    def fits(self, words: np.ndarray, iteration: int) -> bool:
        """Whether `export` gives that many words at that iteration."""
        return words.size == _GENERATOR_WORDS + sum(view.size for view in self._views(iteration))

    def restore(self, words: np.ndarray, iteration: int) -> None:
        """Take up words that fit. No kernel trusts a saved number as an index."""
        self._rng.bit_generator.state = {
            "bit_generator": "SFC64",
            "state": {"state": words[:4].view(np.uint64)},
            "has_uint32": int(words[4]),
            "uinteger": int(words[5]),
        }
        start = _GENERATOR_WORDS
        for view in self._views(iteration):
            view.view(np.int64)[:], start = words[start : start + view.size], start + view.size
        self.chain.iteration = iteration

    def failure(self) -> BaseException:
        """Why a chain that is not running stopped."""
        chain, parameters = self.chain, self._target.parameters
        if chain.status == kernel.STOPPED:
            return KeyboardInterrupt()
        if chain.status == kernel.OBJECTED:
            found = (step.objection(state, self._target) for step, state in zip(self._sweep, self._states))
            return ValueError(next(filter(None, found)))
        adaptor = self._bind.adaptors[chain.failed_callback]
        label = adaptor.label
        if chain.status == kernel.OUTSIDE:
            drawn = {name: chain.failed_at[p.span].reshape(p.shape) for name, p in parameters.items()}
            broken = ", ".join(f"{n}: {p.declaration}" for n, p in parameters.items() if not p.allows(chain.failed_at))
            doubts = self._target.doubts(adaptor.functions)
            return ValueError(f"{label} drew a value outside {broken}, giving {describe(drawn)}. {doubts}".strip())
        values = unpack(parameters, chain.failed_at)
        if chain.status == kernel.INFINITE:
            return ValueError(f"{label} gave +inf at {describe(values)}. A log density must be finite, or -inf.")
        if chain.status == kernel.IMPOSSIBLE:
            return ValueError(
                f"{label} is not finite at {describe(values)}, where another step moved. "
                "Every conditional must agree with the density."
            )
        if self._bind.errors:
            return located(self._bind.errors[0], label, values)
        if not self._target.jit:
            return KeyboardInterrupt()  # Nothing else can strike a callback outside its `try`.
        try:  # A compiled adaptor cannot keep its exception, so provoke it again. A random one may need many tries.
            out = np.zeros(max(chain.values.size, self.loop.log_lik.size))
            for _ in range(1000 if adaptor.functions[0].role in ("conditional", "proposal") else 1):
                adaptor(chain.failed_at, out, self._rng)
        except Exception as error:
            return error
        return RuntimeError(
            f"{label} raised an exception, or returned the wrong shape, at {describe(values)}. "
            "Leave out jit=True to see its traceback."
        )

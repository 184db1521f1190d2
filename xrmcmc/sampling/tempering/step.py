"""Parallel tempering as one more step of a chain, which owns a ladder of hotter copies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from xrmcmc.models.target import Recorded
from xrmcmc.numerics.compiled import Kernel
from xrmcmc.runs import conventions as names
from xrmcmc.sampling._native.calls import Sweep, load
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.recording import width_of
from xrmcmc.sampling.steps.base import Setting, Step
from xrmcmc.sampling.tempering import kernel
from xrmcmc.sampling.tempering.partial import prior_of
from xrmcmc.sampling.tempering.spacing import respaced

_FEWEST_SWAPS = 15  # From which the rungs are spaced anew.


class Plan(NamedTuple):
    """What all chains' ladders start from, in a form that JSON can hold."""

    betas: list[float]
    adapts: bool
    centre: list[float]  # Of the normal base. Empty where the base is the prior.
    scale: list[float]


class _Forgiving:
    """Takes the exceptions of plain functions on hot rungs. Only those that extreme values cause are forgiven."""

    def __init__(self, heat: kernel.Heat, errors: list[BaseException]) -> None:
        self._heat, self._errors = heat, errors

    def append(self, error: BaseException) -> None:
        if not isinstance(error, ArithmeticError | ValueError):
            self._heat.is_fatal = 1
            self._errors.append(error)


class Tempering(Step):
    """It comes first in the sweep, so that the statistics of the other steps belong to the draw.

    `hot_steps` move each rung but the chain's own.
    """

    def __init__(self, plan: Plan, hot_steps: Sequence[Step]) -> None:
        self.names, self._plan, self._hot_steps = (), plan, hot_steps
        rungs = len(plan.betas)
        arrays = [Recorded(names.INVERSE_TEMPERATURE, (names.RUNG,), (rungs,))]
        arrays.append(Recorded(names.SWAP_RATE, (names.RUNG_PAIR,), (rungs - 1,)))
        # A proposal that was written for the posterior may never reach some of the prior.
        is_free = not any(step.function and step.function[0] == "proposal" for step in hot_steps)
        if is_free and not plan.centre and plan.betas[-1] == 0:
            arrays.append(Recorded(names.RUNG_LOG_LIK, (names.RUNG,), (rungs,)))
        columns = [Recorded(names.ROUND_TRIPS, dtype=np.int64), *arrays]
        self.statistics = {column.name: column for column in columns}  # type: ignore[misc]

    def attributes(self) -> dict[str, Any]:
        return {"temperatures": len(self._plan.betas)}

    def build(self, setting: Setting) -> tuple[Kernel, Any]:
        plan, target, bind, steps = self._plan, setting.target, setting.bind, self._hot_steps
        rungs, size, density = len(plan.betas), target.size, Density(target)
        heat = kernel.Heat(has_prior=not plan.centre, centre=np.array(plan.centre), scale=np.array(plan.scale))
        slopes = np.zeros(size)
        gradient = self._blend(setting, heat, slopes) if any(step.needs_gradient for step in steps) else None
        is_enough = all(step.needs_gradient for step in steps)
        hot = kernel.Chain(
            rng=bind.rng,
            values=(size,),
            trial=bind.trial,
            warmup=setting.warmup,
            density=gradient if is_enough else self._blend(setting, heat, None),
            is_weighted=1,
            failed_at=(size,),
        )
        settings = [
            setting._replace(
                parameters=step.moved(target),
                statistics=np.zeros(width_of(step)),
                update=bind(density.update(step), bind.trial),
                gradient=gradient,
                slopes=slopes,
            )
            for step in steps
        ]
        built = [step.build(own) for _ in range(rungs - 1) for step, own in zip(steps, settings)]
        ladder = kernel.Ladder(
            hot=hot,
            heat=heat,
            sweeps=Sweep(built),
            betas=np.array(plan.betas, float),
            states=(rungs, kernel.POSITION + size),
            statistics=setting.statistics,
            attempts=(rungs - 1,),
            refusals=(rungs - 1,),
        )
        ladder.steps = tuple(state for _, state in built)
        return kernel.temper, ladder

    def _blend(self, setting: Setting, heat: kernel.Heat, slopes: np.ndarray | None) -> kernel.Blend:
        """The hot rungs' density, which writes its gradient to `slopes` if there are any."""
        target, bind, form = setting.target, setting.bind, "density" if slopes is None else "gradient"
        out, base_slopes = np.zeros(target.size) if slopes is None else slopes, np.zeros(target.size)
        errors = _Forgiving(heat, bind.errors)
        whole = bind(getattr(target.prepared, form), out, errors)
        return kernel.Blend(
            code=load(kernel.blend),
            number=whole.number,
            heat=heat,
            trial=bind.trial,
            whole=whole,
            prior=bind(getattr(prior_of(target).prepared, form) if heat.has_prior else None, base_slopes, errors),
            slopes=out[:0] if slopes is None else out,
            base_slopes=base_slopes,
        )

    def adapt(self, state: Any, windows: Sequence[int]) -> None:
        for index, own in enumerate(state.steps):
            self._hot_steps[index % len(self._hot_steps)].adapt(own, windows)
        # The last metrics are fitted to the last window, so the rungs stay where they were in it.
        if windows:
            if self._plan.adapts and state.attempts[0] >= _FEWEST_SWAPS:
                state.betas[:] = respaced(state, len(state.betas))
            state.attempts[:] = state.refusals[:] = state.gaps = state.gap_count = 0

"""What is settled before the chains start: the ladder's base, its length, and the steps of its hot rungs."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xrmcmc.models.target import Target
from xrmcmc.progress import Progress
from xrmcmc.sampling.chain import Runner
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.interruption import stopping_on_interrupt
from xrmcmc.sampling.modes.search import missed_modes
from xrmcmc.sampling.settings import Settings
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.metropolis import Metropolis
from xrmcmc.sampling.steps.nuts import NUTS
from xrmcmc.sampling.tempering.forward import FromPrior
from xrmcmc.sampling.tempering.options import require_no_conditionals, without_gradient
from xrmcmc.sampling.tempering.partial import prior_of
from xrmcmc.sampling.tempering.propriety import improper_in
from xrmcmc.sampling.tempering.spacing import first_betas, respaced, rungs_needed
from xrmcmc.sampling.tempering.step import Plan, Tempering
from xrmcmc.sampling.workers.blas import one_blas_thread_for

BASE_WIDTH = 50  # The normal base has so many times the standard deviations of a mode.
_PILOT_ITERATIONS = 150
_MOST_PILOTS = 4
_FIRST_RUNGS = 10
_DEEPEST_DIP = 10  # In the log prior between two modes. The prior's own rung would not cross a deeper one.


class _Pilots:
    """Short chains, which share one generator and count their iterations on one bar."""

    def __init__(self, density: Density, settings: Settings, progress: Progress) -> None:
        self.density, self.settings, self._progress, self._done = density, settings, progress, 0
        self.rng = np.random.Generator(np.random.SFC64(np.random.SeedSequence(settings.seed, spawn_key=(0, 0, 0))))

    def run(self, sweep: Sequence[Step], start: np.ndarray, given: Any) -> tuple[Runner, np.ndarray]:
        """A chain after a short warm-up, and its rows."""
        short = replace(self.settings, warmup=_PILOT_ITERATIONS, thin=1, keep_warmup=True)
        runner, rows = Runner(self.density, sweep, short, self.rng, start, given, None, nullcontext()), []
        with stopping_on_interrupt(lambda: setattr(runner.chain, "stop", 1)), np.errstate(all="ignore"):
            for iteration in range(1, _PILOT_ITERATIONS + 1):  # Compiled code hears no Ctrl-C until it returns.
                runner.run_to(iteration, lambda new: rows.append(new.copy()))
                if not runner.is_running:
                    raise runner.failure()
                self._progress.show(self._done + iteration, self._done + _PILOT_ITERATIONS, "planning the ladder")
        self._done += _PILOT_ITERATIONS
        return runner, np.concatenate(rows)


def with_tempering(
    density: Density,
    sweep: Sequence[Step],
    settings: Settings,
    starts: Sequence[np.ndarray],
    fingerprint: Any,
    progress: Progress | None = None,
) -> Sequence[Step]:
    """The sweep that the chains run. A new plan is added to the fingerprint, where a later call finds it."""
    if isinstance(sweep[0], FromPrior):  # Its draws are independent, and reach every mode.
        return sweep
    require_no_conditionals("Tempering", list(sweep))
    if "ladder" not in fingerprint:
        with one_blas_thread_for(density.target.size):
            fingerprint["ladder"] = _plan(
                _Pilots(density, settings, progress or Progress(False)), sweep, starts
            )._asdict()
    return _tempered(density, sweep, Plan(**fingerprint["ladder"]))


def _tempered(density: Density, sweep: Sequence[Step], plan: Plan) -> list[Step]:
    target, hot_steps = density.target, list[Step]()
    has_gradient = plan.centre or prior_of(target).gradient
    for step in sweep:
        if isinstance(step, NUTS) and has_gradient:  # A divergence on a hot rung biases no draw.
            step = NUTS(step.names, target_accept=0.8, max_depth=min(step.max_depth, 8), metric=step.metric)
        elif isinstance(step, Metropolis) and step.scale is not None:  # No one scale suits every temperature.
            step = Metropolis(step.names)
        else:
            step = without_gradient(step)
        hot_steps += step.plan(target) if isinstance(step, Metropolis) else [step]
    return [Tempering(plan, hot_steps), *sweep]


def _plan(pilots: _Pilots, sweep: Sequence[Step], starts: Sequence[np.ndarray]) -> Plan:
    density, wanted = pilots.density, pilots.settings.temperatures
    target, (places, spread) = density.target, _modes(pilots, sweep, starts)
    centre, scale = [], []
    if not _prior_joins(target, places):
        centre = ((places.min(axis=0) + places.max(axis=0)) / 2).tolist()
        scale = np.hypot(BASE_WIDTH * spread, np.ptp(places, axis=0)).tolist()
    if isinstance(wanted, list):
        return Plan([1 / temperature for temperature in wanted], False, centre, scale)
    plan = Plan(first_betas(wanted if isinstance(wanted, int) else _FIRST_RUNGS).tolist(), True, centre, scale)
    start, given = starts[0], pilots.settings.init[0]
    for _ in range(_MOST_PILOTS if wanted == "auto" else 0):
        tempered = _tempered(density, sweep, plan)
        runner, _ = pilots.run(tempered, start, given)
        ladder, start, given = runner.state_of(tempered[0]), runner.chain.values, dict.fromkeys(target.parameters)
        plan = plan._replace(betas=respaced(ladder, rungs_needed(ladder)).tolist())
        if len(plan.betas) <= 1.25 * len(ladder.betas):  # Rungs that are far apart understate their distance.
            break
    return plan


def _modes(pilots: _Pilots, sweep: Sequence[Step], starts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where some short chains end and a search finds further modes, and each element's sd within a chain."""
    density, target = pilots.density, pilots.density.target
    rows = np.array([pilots.run(sweep, start, given)[1] for start, given in zip(starts[:4], pilots.settings.init)])
    draws, evaluations = rows[:, _PILOT_ITERATIONS // 2 :, : target.size], int(rows[..., target.size + 1].sum())
    found = missed_modes(density, sweep, np.concatenate(draws), pilots.rng, 4 * evaluations, partial(_in_turn, density))
    with np.errstate(all="ignore"):
        spread = np.median(draws.std(axis=1), axis=0)
    for parameter in target.parameters.values():
        if parameter.is_integer:
            spread[parameter.span] = np.maximum(spread[parameter.span], 0.5)
    places = np.vstack([draws[:, -1], *(mode.position for mode in found)])
    return places, np.where((spread > 0) & (spread < np.inf), spread, 1.0)


def _in_turn(density: Density, function: Any, tasks: Sequence[Any]) -> list[Any]:
    return [function(density, task) for task in tasks]


def _prior_joins(target: Target, places: np.ndarray) -> bool:
    """Whether a ladder can lead to the prior: that must be known, proper, and not itself the cause of the modes."""
    if not (parts := target.parts()) or not parts.has_data:
        return False
    prior = Density(prior_of(target))
    if improper_in(prior, places[0]):
        return False
    is_whole = np.concatenate([np.full(p.size, p.is_integer) for p in target.parameters.values()])
    for place in places[1:]:
        with suppress(Exception):  # The way between two allowed values need not be allowed.
            heights = [prior(point) for point in np.where(is_whole, places[0], np.linspace(places[0], place, 7))]
            if -np.inf < min(heights) < min(heights[0], heights[-1]) - _DEEPEST_DIP:
                return False
    return True

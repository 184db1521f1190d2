"""What is settled before the chains start: the ladder's base, its length, and the steps of its hot rungs."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from xrmcmc.sampling.chain import Runner
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.interruption import stopping_on_interrupt
from xrmcmc.sampling.settings import Settings
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.metropolis import Metropolis
from xrmcmc.sampling.steps.nuts import NUTS
from xrmcmc.sampling.tempering.options import require_no_conditionals, without_gradient
from xrmcmc.sampling.tempering.partial import prior_of
from xrmcmc.sampling.tempering.propriety import improper_in
from xrmcmc.sampling.tempering.spacing import first_betas, respaced, rungs_needed
from xrmcmc.sampling.tempering.step import Plan, Tempering

BASE_WIDTH = 50  # The normal base has so many times the standard deviations of a mode.
_PILOT_ITERATIONS = 150
_MOST_PILOTS = 4
_FIRST_RUNGS = 10


def with_tempering(
    density: Density, sweep: Sequence[Step], settings: Settings, starts: Sequence[np.ndarray], fingerprint: Any
) -> Sequence[Step]:
    """The sweep that the chains run. A new plan is added to the fingerprint, where a later call finds it."""
    require_no_conditionals("Tempering", list(sweep))
    if "ladder" not in fingerprint:
        fingerprint["ladder"] = _plan(density, sweep, settings, starts)._asdict()
    return _tempered(density, sweep, Plan(**fingerprint["ladder"]))


def _tempered(density: Density, sweep: Sequence[Step], plan: Plan) -> list[Step]:
    target, hot_steps = density.target, []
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


def _plan(density: Density, sweep: Sequence[Step], settings: Settings, starts: Sequence[np.ndarray]) -> Plan:
    target, wanted = density.target, settings.temperatures
    rng = np.random.Generator(np.random.SFC64(np.random.SeedSequence(settings.seed, spawn_key=(0, 0, 0))))
    parts = target.parts()
    has_prior = parts and parts.has_data and not improper_in(Density(prior_of(target)), starts[0])
    centre, scale = ([], []) if has_prior else _normal_base(density, sweep, settings, starts, rng)
    if isinstance(wanted, list):
        return Plan([1 / temperature for temperature in wanted], False, centre, scale)
    plan = Plan(first_betas(wanted if isinstance(wanted, int) else _FIRST_RUNGS).tolist(), True, centre, scale)
    start, given = starts[0], settings.init[0]
    for _ in range(_MOST_PILOTS if wanted == "auto" else 0):
        tempered = _tempered(density, sweep, plan)
        runner, _ = _pilot(density, tempered, settings, start, given, rng)
        ladder, start, given = runner.state_of(tempered[0]), runner.chain.values, dict.fromkeys(target.parameters)
        plan = plan._replace(betas=respaced(ladder, rungs_needed(ladder)).tolist())
        if len(plan.betas) <= 1.25 * len(ladder.betas):  # Rungs that are far apart understate their distance.
            break
    return plan


def _normal_base(
    density: Density, sweep: Sequence[Step], settings: Settings, starts: Sequence[np.ndarray], rng: np.random.Generator
) -> tuple[list[float], list[float]]:
    """A centre and scales that reach well beyond the modes that short chains settle in."""
    pilots = [_pilot(density, sweep, settings, start, given, rng)[1] for start, given in zip(starts[:4], settings.init)]
    draws = np.array(pilots)[:, _PILOT_ITERATIONS // 2 :, : density.target.size]
    middles, within = np.median(draws, axis=1), np.median(draws.std(axis=1), axis=0)
    for parameter in density.target.parameters.values():
        if parameter.is_integer:
            within[parameter.span] = np.maximum(within[parameter.span], 0.5)
    scale = np.hypot(BASE_WIDTH * within, np.ptp(middles, axis=0))
    return middles.mean(axis=0).tolist(), np.where((within > 0) & (scale < np.inf), scale, BASE_WIDTH).tolist()


def _pilot(
    density: Density, sweep: Sequence[Step], settings: Settings, start: np.ndarray, given: Any, rng: np.random.Generator
) -> tuple[Runner, np.ndarray]:
    """A chain after a short warm-up, and its rows."""
    short = replace(settings, warmup=_PILOT_ITERATIONS, thin=1, keep_warmup=True)
    runner, rows = Runner(density, sweep, short, rng, start, given, None, nullcontext()), []
    with stopping_on_interrupt(lambda: setattr(runner.chain, "stop", 1)), np.errstate(all="ignore"):
        for iteration in range(1, _PILOT_ITERATIONS + 1):  # Compiled code hears no Ctrl-C until it returns.
            runner.run_to(iteration, lambda new: rows.append(new.copy()))
    if not runner.is_running:
        raise runner.failure()
    return runner, np.concatenate(rows)

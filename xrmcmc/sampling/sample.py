"""`sample` and `extend`."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import require_count
from xrmcmc.models.model import Model
from xrmcmc.models.parameters import Real
from xrmcmc.sampling.extension import earlier_draws, recorded_settings, require_same_model, with_extras
from xrmcmc.sampling.settings import STATE, Settings, checked_inits, checked_seed, checked_target
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.choice import plan_sweep
from xrmcmc.sampling.stopping import conclude
from xrmcmc.sampling.storage.memory import Store

Init = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


def sample(
    model: Model | Callable[..., Any],
    steps: Step | Sequence[Step] | None = None,
    *,
    chains: int = 4,
    warmup: int = 1000,
    draws: int = 1000,
    seed: int | np.random.Generator | None = None,
    init: Init = None,
    thin: int = 1,
    keep_warmup: bool = False,
    target_ess: float | None = None,
    max_draws: int | None = None,
    to: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Draw from a model, or from a log density function whose parameters `init` names.

    Each chain adapts for `warmup` iterations, then keeps `draws` draws, one every `thin` iterations.
    A step is chosen for each parameter that `steps` leaves out. `init` is one dict or one per chain;
    what it leaves out starts at random. `target_ess` lengthens the run until `check` passes at that
    ESS or each chain has `max_draws`. `to="run.nc"` streams to disk, and the same call resumes.

    A run that ends unconverged warns. Ctrl-C returns the draws so far; after an exception in one of
    the model's functions they are the exception's `.run`.

    >>> run = sample(lambda x: -0.5 * (x - 3) ** 2, init={"x": 0.0}, seed=1)
    >>> run["x"].shape, round(float(run["x"].mean()))
    ((4, 1000), 3)
    """
    chains, draws = require_count("chains", chains), require_count("draws", draws)
    warmup, thin = require_count("warmup", warmup, least=0), require_count("thin", thin)
    target_ess, max_draws = checked_target(target_ess, max_draws, draws)
    model = _as_model(model, init)
    sweep = plan_sweep(model, steps)
    with ExitStack() as stack:
        if to is None:
            store, stream = Store(), None
        else:
            from xrmcmc.sampling.storage.stream import Stream

            store = stream = stack.enter_context(Stream(to))
        if stream is None or stream.settings is None:
            store.require_room(8 * chains * (draws + keep_warmup * warmup // thin) * (model.size + 2))
        elif seed is None:
            seed = stream.settings.seed
        inits = checked_inits(init, chains)
        settings = Settings(
            chains, warmup, draws, thin, bool(keep_warmup), checked_seed(seed), inits, target_ess, max_draws
        )

        from xrmcmc.sampling.driver import Sampler

        sampler = Sampler(model, sweep, settings)
        model.cache["steps", *sampler.fingerprint["steps"]] = sweep
        if stream is not None and (finished := stream.begin(sampler)) is not None:
            return finished
        return conclude(sampler, store, target_ess, max_draws, progress)


def extend(
    run: xr.Dataset,
    model: Model | Callable[..., Any],
    *,
    draws: int = 1000,
    steps: Step | Sequence[Step] | None = None,
    target_ess: float | None = None,
    max_draws: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """A run with `draws` more per chain: the very draws that one longer call of `sample` gives.

    The run may have been saved and loaded, or interrupted. If it was given `steps`, and this Model
    object did not sample it, give them again. `max_draws` counts the earlier draws too.

    >>> def log_density(x):
    ...     return -0.5 * x**2
    >>> run = sample(log_density, init={"x": 0.0}, seed=1)
    >>> extend(run, log_density, draws=500).sizes["draw"]
    1500
    """
    from xrmcmc.sampling.driver import Sampler

    settings, fingerprint = recorded_settings(run)
    model = _as_model(model, settings.init)
    remembered = model.cache.get(("steps", *fingerprint["steps"]))
    sweep = plan_sweep(model, remembered if steps is None else steps)
    sampler = require_same_model(model, sweep, fingerprint, lambda start: Sampler(model, sweep, settings, start))
    sampler.restore(run.attrs[STATE])
    store = Store()
    part, kept = earlier_draws(run, sampler)
    store.parts.append(part)
    sampler.goal = kept + require_count("draws", draws)
    target_ess, max_draws = checked_target(target_ess, max_draws, sampler.goal)
    sampler.settings = replace(sampler.settings, draws=sampler.goal, target_ess=target_ess, max_draws=max_draws)
    return with_extras(conclude(sampler, store, target_ess, max_draws, progress), run)


def _as_model(model: Any, init: Any) -> Model:
    if isinstance(model, Model):
        return model
    if not callable(model):
        raise TypeError(f"Expected an xrmcmc.Model or a log density function, not {type(model).__name__}.")
    first = init[0] if isinstance(init, Sequence) and init else init
    if not first or not isinstance(first, Mapping):
        raise ValueError('A bare function needs its parameters named by init, such as init={"x": 0.0}.')
    return Model({name: Real(shape=np.shape(value)) for name, value in first.items()}, log_density=model)

"""`sample` and `extend`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import require_choice, require_count
from xrmcmc.models.model import Model
from xrmcmc.models.parameters import Real
from xrmcmc.models.pymc.recognition import compiled_if_pymc, is_pymc_model
from xrmcmc.models.target import Target
from xrmcmc.progress import Progress
from xrmcmc.runs.conventions import DRAW
from xrmcmc.runs.variants.each import as_alone
from xrmcmc.sampling.settings import SETTINGS, STATE, Settings, checked_goal, checked_inits, checked_seed
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.choice import plan_sweep
from xrmcmc.sampling.storage.memory import Store
from xrmcmc.sampling.studies.batch import Batch, Job, run_batch
from xrmcmc.sampling.studies.study import Study
from xrmcmc.sampling.tempering.options import checked_temperatures, prior_and_steps
from xrmcmc.sampling.workers.pool import Pool

Init = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
_FOR_THE_WHOLE = ("factors", "workers", "progress")  # Of many runs, no one has these options of its own.


def sample(
    model: Target | Callable[..., Any] | Mapping[Any, Any],
    steps: Step | Sequence[Step] | None = None,
    *,
    chains: int = 4,
    warmup: int = 1000,
    draws: int = 1000,
    seed: int | np.random.Generator | None = None,
    init: Init = None,
    thin: int = 1,
    keep_warmup: bool = False,
    temperatures: int | Sequence[float] | str | None = None,
    prior_only: bool = False,
    target_ess: float | None = None,
    max_draws: int | None = None,
    find_modes: bool = True,
    to: str | os.PathLike[str] | None = None,
    factors: str | Sequence[str] | None = None,
    workers: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """Draw from a model's posterior, or from that of each model in a study.

    Parameters
    ----------
    model : Model, pymc.Model, callable or mapping
        A model, or a log density function whose unbounded parameters `init` names. A dict of them is a study,
        whose variants are returned combined. A variant with options of its own is itself a dict, such as
        ``{"model": model, "draws": 4000}``.
    steps : step or sequence of steps, optional
        `NUTS`, `Metropolis`, `Enumerate`, `Gibbs` or `Slice`, run in order in each iteration. Of the parameters
        that they leave out, integers with few values get `Enumerate`, continuous ones get `NUTS` if the model
        has a gradient, and the rest get `Metropolis`.
    chains : int, default 4
        The number of independent chains.
    warmup : int, default 1000
        Iterations in which each chain adapts. With 0 nothing adapts, and no draws are marked as warm-up.
    draws : int, default 1000
        Kept draws per chain.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same draws on any number of threads, within one release. The run records it.
        In a study, each variant's seed comes from this one and its key alone.
    init : mapping or sequence of mappings, optional
        Starting values, for all chains or for each. What it leaves out starts at random.
    thin : int, default 1
        Iterations per kept draw.
    keep_warmup : bool, default False
        Keep warm-up, under negative draw labels.
    temperatures : "auto", int or sequence of float, optional
        Parallel tempering, for a posterior with several modes, and for `evidence`. Each chain gets a ladder of
        hotter copies: as many as it needs, a given number, or one at each of some temperatures that rise from 1.
        It takes about as many times longer as there are temperatures. `Gibbs` steps cannot be tempered.
    prior_only : bool, default False
        Draw from the prior, which must be proper and given apart from the likelihood.
    target_ess : float, optional
        Lengthen the run until ``check(min_ess=target_ess)`` passes, or says that more draws will not help.
    max_draws : int, optional
        The most draws per chain that `target_ess` may take. By default 100 times `draws`, or 100 times each
        chain's share of the target, as memory allows.
    find_modes : bool, default True
        After sampling, climb from starts far beyond the draws, for at most a fifth more evaluations. A mode that
        the chains missed is recorded, and fails `check`.
    to : path, optional
        Stream to this netCDF file. The same call resumes a run that was killed, and returns a finished one.
        A file or folder of another model, other data or other settings is refused and left alone.
        For a study it is a folder, which gets one such file for each variant.
    factors : str or sequence of str, optional
        What the parts of a study's keys are, if those are tuples, as for `combine`.
    workers : int or dask.distributed.Client, optional
        Run the chains in so many processes, or on a cluster; compiled chains take so many threads instead.
        In a study each worker takes whole variants. The draws do not depend on the number. With any `workers`, BLAS
        is kept to one thread.
    progress : bool, default True
        Show a bar in terminals and notebooks.

    Returns
    -------
    xarray.Dataset
        The parameters, ``lp__``, ``log_lik`` and the steps' statistics along ``chain`` and ``draw``, and the
        data that the functions take. ``attrs["status"]`` says how sampling ended.

    Warns
    -----
    MCMCWarning
        If the run does not pass `check`, or the density was NaN at some proposals.

    Notes
    -----
    Ctrl-C returns the draws so far. After an exception in one of the model's functions, they are the
    exception's ``.run``. A study goes on past a variant that fails. Then, and after Ctrl-C, it returns the
    variants that finished, with a warning, and names the others in ``attrs["missing_variants"]``.

    Examples
    --------
    >>> run = sample(lambda x: -0.5 * (x - 3) ** 2, init={"x": 0.0}, seed=1)
    >>> run["x"].shape, round(float(run["x"].mean()))
    ((4, 1000), 3)
    >>> models = {centre: lambda x, centre=centre: -0.5 * (x - centre) ** 2 for centre in (2, 5)}
    >>> sample(models, factors="centre", init={"x": 0.0}, seed=1)["x"].mean(["chain", "draw"]).round().values
    array([2., 5.])
    """
    options = dict(locals())
    if not isinstance(model, Mapping):
        if options.pop("factors") is not None:
            raise ValueError("factors= names the parts of a study's keys. Pass a dict of models, or leave it out.")
        return _sample_one(**options)
    shared = {name: value for name, value in options.items() if name not in ("model", "to", *_FOR_THE_WHOLE)}
    study = Study(model, factors, to, shared)
    study.make_folder()
    return study.combined(
        sample_each(study.calls, workers=workers, progress=progress, unit="variants", keep=study.keep)
    )


def _sample_one(
    model: Any,
    steps: Any,
    *,
    chains: int,
    warmup: int,
    draws: int,
    seed: Any,
    init: Init,
    thin: int,
    keep_warmup: bool,
    temperatures: Any,
    prior_only: bool,
    target_ess: float | None,
    max_draws: int | None,
    find_modes: bool,
    to: str | os.PathLike[str] | None,
    workers: Any,
    progress: bool,
    attrs: Mapping[str, str] | None = None,
) -> xr.Dataset:
    pool = Pool(workers)
    chains, draws = require_count("chains", chains), require_count("draws", draws)
    warmup, thin = require_count("warmup", warmup, least=0), require_count("thin", thin)
    target_ess, max_draws = checked_goal(target_ess, max_draws, draws)
    target = _as_target(model, init)
    if prior_only:
        target, steps = prior_and_steps(target, steps)
    sweep, inits = plan_sweep(target, steps), checked_inits(target, _on_free_scale(target, init), chains)
    settings = Settings(
        chains,
        warmup,
        draws,
        thin,
        bool(keep_warmup),
        checked_seed(seed),
        inits,
        target_ess,
        max_draws,
        checked_temperatures(temperatures),
        bool(prior_only),
        bool(find_modes),
    )
    least = 8 * chains * (draws - settings.first_label) * (target.size + 2)  # Bytes, known before any call.

    # These import Numba.
    from xrmcmc.sampling.density import Density
    from xrmcmc.sampling.driver import Driver
    from xrmcmc.sampling.stopping import conclude

    if to is None:
        (store := Store()).require_room(least)
        with pool, Progress(progress) as bar:
            return conclude(Driver(Density(target), sweep, settings, pool=pool, attrs=attrs, progress=bar), store, bar)

    from xrmcmc.sampling.continuation import stream_to
    from xrmcmc.sampling.storage.stream import Stream

    with Stream(to) as stream, pool, Progress(progress) as bar:
        if stream.stored is None:
            stream.require_room(least)
        else:
            sweep = plan_sweep(target, steps, stream.stored[1]["steps"])
            if seed is None:
                settings = replace(settings, seed=stream.stored[0].seed)
        return stream_to(stream, Density(target), sweep, settings, bar, pool, attrs or {})


def sample_each(
    calls: Mapping[Any, Mapping[str, Any]],
    *,
    workers: Any = None,
    progress: bool = True,
    unit: str = "runs",
    **manner: Any,
) -> Batch:
    """Make many calls of `sample`, each given by its arguments, with one call on each worker at a time.

    A call may also have `attrs`, which its run gains. `manner` is passed to `run_batch`.
    """
    defaults: dict[str, Any] = {
        "steps": None,
        **{k: v for k, v in (sample.__kwdefaults__ or {}).items() if k not in _FOR_THE_WHOLE},
    }
    reviewed: set[Any] = set()
    jobs = {}
    for name, call in calls.items():
        for option in call:
            require_choice("option of sample:", option, ["model", *defaults, "attrs"])
        options = defaults | dict(call)
        jobs[name] = Job(
            partial(_sample_one, **options, workers=None, progress=False), partial(_review, options, reviewed)
        )
    with Pool(workers) as pool, Progress(progress, unit) as bar:
        return run_batch(jobs, pool, bar, **manner)


def _review(options: Mapping[str, Any], reviewed: set[Any], run: xr.Dataset) -> None:
    """Refuse a worker's run that the model here would not give. One run stands for all with the same functions."""
    from xrmcmc.sampling.density import Density
    from xrmcmc.sampling.fingerprint import explains_draws, model_difference
    from xrmcmc.sampling.workers.blueprint import other_model_in_worker

    fingerprint = Settings.from_text(run.attrs[SETTINGS])[1]
    if is_pymc_model(options["model"]) or (code := repr(fingerprint["code"])) in reviewed:  # A graph travels whole.
        return
    reviewed.add(code)
    target, steps = _as_target(options["model"], options["init"]), options["steps"]
    if options["prior_only"]:
        target, steps = prior_and_steps(target, steps)
    density, sweep = Density(target), plan_sweep(target, steps, fingerprint["steps"])
    if model_difference(density, sweep, fingerprint) or not explains_draws(density, run):
        error = other_model_in_worker()
        if options["to"] is not None:
            error.add_note(f"Delete the archives that this call wrote, such as {options['to']}.")
        raise error


def extend(
    run: xr.Dataset,
    model: Target | Callable[..., Any],
    *,
    draws: int = 1000,
    steps: Step | Sequence[Step] | None = None,
    target_ess: float | None = None,
    max_draws: int | None = None,
    workers: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """Lengthen a run, with the very draws that one longer call of `sample` gives.

    Parameters
    ----------
    run : xarray.Dataset
        A run from `sample`. It may have been saved and loaded, interrupted, or selected from combined
        variants, but not sliced, thinned or changed.
    model : Model, pymc.Model or callable
        The model that it was sampled from. Any other is refused.
    draws : int, default 1000
        Further draws per chain.
    steps : step or sequence of steps, optional
        The steps that `sample` was given. They are needed unless this very `Model` sampled the run.
    target_ess, max_draws, workers, progress
        As for `sample`. `max_draws` counts the earlier draws too.

    Returns
    -------
    xarray.Dataset
        A new run with the earlier and the further draws, and the data and attributes of `run`.

    Warns
    -----
    MCMCWarning
        As `sample` does. Also if another release wrote the sampler's state: the chains then go on from their
        last draws after a fresh warm-up.

    Examples
    --------
    >>> def log_density(x):
    ...     return -0.5 * x**2
    >>> run = sample(log_density, init={"x": 0.0}, seed=1)
    >>> extend(run, log_density, draws=500).sizes["draw"]
    1500
    """
    if not isinstance(run, xr.Dataset):
        raise TypeError(f"extend takes the Dataset that sample returned, then the model, not {type(run).__name__}.")
    run = as_alone(run) if run.sizes.get(DRAW) else run
    if SETTINGS not in run.attrs or STATE not in run.attrs or DRAW not in run.dims:
        raise ValueError(
            "This run holds no sampler state. Only a run from xrmcmc.sample can be extended; one that is "
            "still streaming to a file resumes when that call is repeated."
        )
    settings, fingerprint = Settings.from_text(run.attrs[SETTINGS])
    goal = int((run[DRAW].values >= 0).sum()) + require_count("draws", draws)
    target_ess, max_draws = checked_goal(target_ess, max_draws, goal)
    settings = replace(settings, draws=goal, target_ess=target_ess, max_draws=max_draws)

    # These import Numba.
    from xrmcmc.sampling.continuation import lengthen
    from xrmcmc.sampling.density import Density

    target = _as_target(model, settings.init)
    if settings.prior_only:
        target, steps = prior_and_steps(target, steps)
    density = Density(target)
    remembered = density.prepared.sweeps.get(tuple(fingerprint["steps"]))
    sweep = plan_sweep(density.target, remembered if steps is None else steps, fingerprint["steps"])
    with Pool(workers) as pool, Progress(progress) as bar:
        return lengthen(run, density, sweep, settings, fingerprint, bar, pool)


def _on_free_scale(target: Target, init: Any) -> Any:
    """Starts as the position holds them. What is no start is left for `checked_inits` to refuse."""
    if isinstance(init, list | tuple):
        return [_on_free_scale(target, each) for each in init]
    return target.free_values(init) if isinstance(init, Mapping) else init


def _as_target(model: Any, init: Any) -> Target:
    model = compiled_if_pymc(model)
    if not callable(model) and isinstance(model, Target):
        model.require_current()
        return model
    if not callable(model):
        raise TypeError(
            f"Expected an xrmcmc.Model, a pymc.Model or a log density function, not {type(model).__name__}."
        )
    first = init[0] if isinstance(init, Sequence) and init else init
    if not first or not isinstance(first, Mapping):
        raise ValueError('A bare function needs its parameters named by init, such as init={"x": 0.0}.')
    return Model({name: Real(shape=np.shape(value)) for name, value in first.items()}, log_density=model)

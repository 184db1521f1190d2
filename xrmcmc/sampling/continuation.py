"""Going on from a stored run, by `extend` or by `to=`, once it is clear that the run belongs to the model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import warn
from xrmcmc.models.target import in_order_of
from xrmcmc.progress import Progress
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_PRIOR, MARKS
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.driver import Driver
from xrmcmc.sampling.fingerprint import OTHER_FUNCTIONS, explains_draws, keeps_density, model_difference, values_at
from xrmcmc.sampling.recording import Part
from xrmcmc.sampling.settings import STATE, Settings
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.stopping import conclude, judge_again
from xrmcmc.sampling.storage.checkpoint import Checkpoint
from xrmcmc.sampling.storage.memory import Store
from xrmcmc.sampling.storage.stream import Stream
from xrmcmc.sampling.workers.pool import Pool

_CHANGED = (
    "The run's draws have been sliced, thinned or changed since it was sampled, so new draws would "
    "not follow on. Extend it as sample returned it."
)


def stream_to(
    stream: Stream,
    density: Density,
    sweep: Sequence[Step],
    settings: Settings,
    progress: Progress,
    pool: Pool,
    attrs: Mapping[str, str],
) -> xr.Dataset:
    """Start the stream's run, resume it, or return it if it is finished."""
    if stream.stored is None:
        driver = Driver(density, sweep, settings, pool=pool, attrs=attrs, progress=progress)
        stream.require_room(driver.recording.bytes_per_draw * (driver.goal - settings.first_label))
    else:
        stored, fingerprint = stream.stored
        if difference := " and ".join(settings.differences(stored)) or model_difference(density, sweep, fingerprint):
            raise stream.refusal(f"a run with {difference}")
        earlier = stream.run()
        if not explains_draws(density, earlier):
            earlier.close()
            raise stream.refusal(f"a run with {OTHER_FUNCTIONS}")
        if stream.is_finished:
            stream.clear_folder()
            judge_again(earlier, density.target, settings)
            return earlier
        driver = Driver(density, sweep, settings, fingerprint, pool=pool)
        driver.recording.follow(earlier)
        if saved := stream.checkpoint(settings.chains):
            count = settings.next_label(saved.iteration) - settings.first_label
            if count > earlier.sizes[DRAW]:
                raise stream.refusal("a run that has lost some of its draws")
            driver.goal = saved.goal
            if not driver.restore(saved):
                _warm_up_afresh(driver, earlier.isel({DRAW: slice(count)}), progress)
            elif not _keeps_densities(driver):
                raise stream.refusal(f"a run with {OTHER_FUNCTIONS}")
        del earlier
    stream.keep(driver.next_label - settings.first_label)
    stream.begin(driver.recording.dataset([], driver.header()))
    return conclude(driver, stream, progress)


def lengthen(
    run: xr.Dataset,
    density: Density,
    sweep: Sequence[Step],
    settings: Settings,
    fingerprint: Mapping[str, Any],
    progress: Progress,
    pool: Pool,
) -> xr.Dataset:
    """The run with as many draws as `settings` now asks for.

    After an interruption some chains are ahead of the saved state. They make those draws again.
    """
    if difference := model_difference(density, sweep, fingerprint):
        raise _other_model(difference)
    driver = Driver(density, sweep, settings, fingerprint, pool=pool)
    saved = Checkpoint.from_text(run.attrs[STATE], settings.chains)
    part, earlier = _draws_until(run, driver, settings.next_label(saved.iteration))
    is_restored = driver.restore(saved)
    if is_restored and part[DRAW].size and saved.iteration == settings.iteration_at(driver.next_label):
        last = density.target.expand(np.array([runner.chain.values for runner in driver.runners]))
        if not all(np.allclose(part[name][:, -1], last[name], rtol=1e-13, atol=0, equal_nan=True) for name in last):
            raise ValueError(_CHANGED)
    if not explains_draws(density, earlier) or not _keeps_densities(driver):
        raise _other_model(f"{OTHER_FUNCTIONS}, or its draws have been changed")
    if not is_restored:
        _warm_up_afresh(driver, earlier, progress)
    return conclude(driver, Store([part]), progress)


def _other_model(difference: str) -> ValueError:
    return ValueError(
        f"The run was sampled with {difference}. Give extend the same model and the same steps=, or sample anew."
    )


def _keeps_densities(driver: Driver) -> bool:
    """Whether the density at the restored positions is what it was. In warm-up there may be no draws to compare."""
    return all(keeps_density(driver.density, runner.chain.values, runner.chain.lp) for runner in driver.runners)


def _draws_until(run: xr.Dataset, driver: Driver, end: int) -> tuple[Part, xr.Dataset]:
    """The draws before label `end`, as a part and as a run. They must be all that were recorded."""
    recording, settings = driver.recording, driver.settings
    recorded = {column.name for column in recording.columns if column.name != LOG_PRIOR or LOG_PRIOR in run}
    drawn = {str(name) for name, variable in run.variables.items() if DRAW in variable.dims} - {DRAW, *MARKS}
    if drawn != recorded:
        raise ValueError(
            f"The run has gained or lost {', '.join(sorted(drawn ^ recorded))} since it was sampled. "
            "Extend it as sample returned it, and derive or select afterwards."
        )
    labels = run[DRAW].values
    first = 0 if labels.size and labels[0] == 0 else settings.first_label  # Kept warm-up may have been dropped.
    is_whole = np.array_equal(labels, np.arange(first, first + labels.size)) and first + labels.size >= end
    if not is_whole or not np.array_equal(run[CHAIN].values, np.arange(settings.chains)):
        raise ValueError(_CHANGED)
    run = in_order_of(driver.density.target, run)
    recording.follow(run)
    part = {DRAW: np.arange(first, end)}
    for column in recording.columns:
        values = run.variables[column.name].transpose(CHAIN, DRAW, *column.dims).values[:, : end - first]
        if values.shape[2:] != column.shape:
            raise ValueError(_CHANGED)
        part[column.name] = values.astype(column.dtype, copy=False)
    return part, recording.dataset([part], {})


def _warm_up_afresh(driver: Driver, earlier: xr.Dataset, progress: Progress) -> None:
    """Stand in for a state that another release wrote. Without draws, the chains simply begin again."""
    if not earlier.sizes[DRAW]:
        warn("Another release of xrmcmc began this run and stored no draws, so its warm-up starts again.")
        return
    target, label = driver.density.target, int(earlier[DRAW][-1]) + 1
    warn(
        "Another release of xrmcmc wrote this run's sampler state. Its draws are kept, and each chain goes on "
        f"from its last one after a fresh warm-up of {driver.settings.warmup:,} iterations."
    )
    names = [variable.name for variable in target.variables()]
    starts = [target.position(values_at(earlier, names, chain, -1)) for chain in range(driver.settings.chains)]
    driver.warm_up_afresh(starts, label, progress)

"""Searching a finished run for missed modes, and writing into it what was found."""

import json
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.models.target import Target, has_density
from xrmcmc.runs.conventions import MISSED_MASS, MISSED_MODES
from xrmcmc.runs.labels import element_labels
from xrmcmc.runs.marks import mark_present
from xrmcmc.sampling.driver import Driver
from xrmcmc.sampling.modes.search import Mode, missed_modes
from xrmcmc.sampling.workers.blas import one_blas_thread_for

EFFORT = 0.2  # The most evaluations, as a share of the chains' own.
FEWEST = 100  # Fewer draws in all do not tell where the posterior lies.
NAMED = 3  # Elements that say where a mode lies.


def search(driver: Driver, run: xr.Dataset) -> list[dict[str, Any]]:
    """What is to be recorded of each mode that the run's chains missed."""
    settings, target = driver.settings, driver.density.target
    if not settings.find_modes or not has_density(target) or settings.chains * driver.goal < FEWEST:
        return []
    positions = driver.positions.completed(run)
    per_draw = run.variables["evaluations__"].values[:, -driver.goal :].mean()
    allowance = int(EFFORT * settings.chains * driver.iteration * per_draw / settings.thin)
    rng = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(0, 0)))
    with one_blas_thread_for(target.size):
        modes = missed_modes(driver.density, driver.sweep, positions, rng, allowance, driver.spread)
    return [_described(mode, target, positions, run) for mode in modes]


def _described(mode: Mode, target: Target, positions: np.ndarray, run: xr.Dataset) -> dict[str, Any]:
    """Its share of the mass, its parameters' values, and those elements that are furthest from the draws."""
    values = target.expand(np.vstack([mode.position, positions[:: len(positions) // 100 or 1]]))
    gaps: dict[str, tuple[float, float]] = {}
    for name in (names := target.determining()):
        rows = values[name].reshape(len(values[name]), -1).astype(float)
        with np.errstate(all="ignore"):
            spread = np.sqrt(rows[1:].var(axis=0) + (values[name].dtype.kind == "i") / 12)  # An integer may never move.
            distances = np.nan_to_num(np.abs(rows[0] - rows[1:].mean(axis=0)) / spread, posinf=0)
        gaps |= dict(zip(element_labels(run, name), zip(distances, rows[0].tolist())))
    furthest = sorted(gaps, key=gaps.__getitem__, reverse=True)[:NAMED]
    return {
        "share": float(f"{mode.share:.2g}"),
        "at": {label: gaps[label][1] for label in furthest if 4 * gaps[label][0] >= gaps[furthest[0]][0]},
        "values": {name: values[name][0].tolist() for name in names},
    }


def with_record(run: xr.Dataset, modes: list[dict[str, Any]]) -> xr.Dataset:
    """The run with these modes, in place of any that were found when it was shorter."""
    if MISSED_MASS in run.variables:
        del run[MISSED_MASS]
    run.attrs.pop(MISSED_MODES, None)
    if not modes:
        return run
    run[MISSED_MASS] = min(1.0, sum(mode["share"] for mode in modes))
    run.attrs[MISSED_MODES] = json.dumps(modes)
    marked = mark_present(run)  # Its pieces then know that they lack something.
    if marked is not run:
        marked.set_close(run.close)
    return marked

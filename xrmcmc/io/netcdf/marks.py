"""Bringing the marks of archives that an earlier release wrote up to date."""

import json

import numpy as np
import xarray as xr

from xrmcmc.runs.conventions import DRAW, LOG_DENSITY, MARKS, PRESENT, VARIANT_RECORD
from xrmcmc.runs.marks import mark_foreign

_SAMPLER_ATTRIBUTES = ("sampler", "sampler_settings")


def with_current_marks(run: xr.Dataset) -> xr.Dataset:
    """An archive as it would be marked today. One that was built by hand, with no marks, stays as it is."""
    if run.attrs.get("sampler") == "xrmcmc 0.1.0":
        run = _with_improper_density_infinite(run)
    if PRESENT in run.variables:
        return _unmark_unexplained(run)
    is_ours = any(mark in run.variables for mark in MARKS) or any(key in run.attrs for key in _SAMPLER_ATTRIBUTES)
    return mark_foreign(run) if is_ours and run.sizes.get(DRAW) else run


def _unmark_unexplained(run: xr.Dataset) -> xr.Dataset:
    """Early archives marked a variant's dead chains as padding, and noted in its record that they were not."""
    if VARIANT_RECORD not in run.variables:
        return run
    records = run.variables[VARIANT_RECORD]
    flags = [isinstance(text, str) and json.loads(text).get("unexplained") is True for text in records.values.flat]
    if not any(flags):
        return run
    unexplained = xr.Variable(records.dims, np.reshape(flags, records.shape))
    return run.assign({PRESENT: run.variables[PRESENT].where(~unexplained)})


def _with_improper_density_infinite(run: xr.Dataset) -> xr.Dataset:
    """The first release wrote NaN for `lp__` where draws had run off to the largest numbers, and we write infinity.

    NaN in every draw, or in all that `warmup` keeps, would now count as absent, and such a run would pass `check`.
    """
    if LOG_DENSITY not in run.data_vars or not run.sizes.get(DRAW):
        return run
    density = run[LOG_DENSITY]
    last_half = density.isel({DRAW: slice(run.sizes[DRAW] // 2, None)})
    if not last_half.isnull().all():
        return run
    infinite = density.fillna(np.inf)
    return run.assign({LOG_DENSITY: infinite.where(run[PRESENT].notnull()) if PRESENT in run else infinite})

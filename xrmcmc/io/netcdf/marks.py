"""The padding mark of archives that an earlier release wrote."""

import json

import numpy as np
import xarray as xr

from xrmcmc.runs.conventions import DRAW, MARKS, PRESENT, VARIANT_RECORD
from xrmcmc.runs.marks import mark_foreign

_SAMPLER_ATTRIBUTES = ("sampler", "sampler_settings")


def with_current_marks(run: xr.Dataset) -> xr.Dataset:
    """An archive as it would be marked today. One that was built by hand, with no marks, stays as it is."""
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

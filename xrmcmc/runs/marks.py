"""Writing the marks of a run."""

import numpy as np
import xarray as xr

from xrmcmc.runs.conventions import CHAIN, DRAW, PRESENT, mark_ensemble, mark_warmup_removed, presence_values
from xrmcmc.runs.prepare import with_draws

__all__ = ["mark_ensemble", "mark_foreign", "mark_present", "mark_warmup_removed", "presence_values"]


def mark_present(run: xr.Dataset) -> xr.Dataset:
    """Finish a run that we made or read. Unless it has `present__` already, every chain has every draw."""
    if PRESENT in run.variables:
        return run
    dims = tuple(dim for dim in ("variant", CHAIN, DRAW) if dim in run.sizes)
    return run.assign({PRESENT: (dims, np.ones([run.sizes[dim] for dim in dims], np.float32))})


def mark_foreign(run: xr.Dataset) -> xr.Dataset:
    """Mark another program's Dataset, unless it has empty chains or draws, for which we know no reason."""
    if PRESENT in run.variables or not {CHAIN, DRAW} <= set(run.sizes):
        return run
    seen = xr.Variable((), False)
    for variable in with_draws(run).values():
        seen = seen | variable.notnull().any([dim for dim in variable.dims if dim not in ("variant", CHAIN, DRAW)])
        if seen.all():
            return mark_present(run)
    return run

"""Which dimensions may count runs, judged by names, marks and shapes alone."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW, PRESENT, VARIANT
from xrmcmc.runs.padding import Frame
from xrmcmc.runs.prepare import element_dims, is_lazy


def frame_of(run: xr.Dataset, witnesses: dict[Hashable, xr.Variable]) -> Frame:
    """The frame of a run, given its numeric variables that have chains and draws."""
    sizes, variables = run.sizes, list(witnesses.values())
    shared = [dim for dim in element_dims(variables[0]) if all(dim in v.dims for v in variables)] if variables else []
    telling = [run.variables[name] for name in (*names.MARKS, names.LOG_DENSITY) if name in run.variables]
    grouped = [dim for dim in sizes if dim in run.variables and names.GROUP_ATTRIBUTE in run.variables[dim].attrs]
    certain = [dim for dim in shared if dim == VARIANT or dim in grouped or any(dim in v.dims for v in telling)]
    certain += [dim for dim in sizes if (dim == VARIANT or dim in grouped) and dim not in certain]
    # A concat puts its dimension first in every variable, whatever others each has.
    firsts = {v.dims[0] for v in variables}
    if not certain and len(firsts) == 1 and firsts <= set(shared) and len({frozenset(v.dims) for v in variables}) > 1:
        certain = list(firsts)
    possible = [dim for dim in shared if dim not in certain and (len(variables) > 1 or dim == variables[0].dims[0])]
    dims = (*certain, *possible)
    labels = run.variables[DRAW].values
    present = witnesses.get(PRESENT)
    return Frame(
        dims=dims,
        certain=len(certain),
        labels=labels if labels.dtype.kind in "iuf" else np.arange(len(labels)),
        chains=sizes[CHAIN],
        variables=len(variables),
        lone=len(variables) == 1 and all(sizes[dim] == 1 for dim in element_dims(variables[0], dims)),
        exact=present is not None and _covers_every_run(present, run),
        expected=bool(certain)
        or any(sizes[dim] == 1 for dim in possible)
        or any(not run.variables[name].ndim for name in run.coords)
        or names.PADDED_ATTRIBUTE in run.variables[DRAW].attrs,
    )


def _covers_every_run(present: xr.Variable, run: xr.Dataset) -> bool:
    """A plain concat leaves the mark all NaN for a run that came without one."""
    if is_lazy(present):
        return names.VARIANT_RECORD in run.variables or present.ndim == 2
    return bool((present.values == present.values).any(axis=present.get_axis_num((CHAIN, DRAW))).all())


def mark_suffices(run: xr.Dataset, frame: Frame) -> bool:
    """Whether the mark alone shows the draws. Joining unmarked chains or draws to a run leaves it NaN for those."""
    if not frame.exact or is_lazy(present := run.variables[PRESENT]):
        return False
    if names.VARIANT_RECORD in run.variables and run.variables[names.VARIANT_RECORD].size == 1:
        return True
    axes = present.get_axis_num((CHAIN, DRAW))
    has = np.moveaxis(~np.isnan(present.values), axes, (0, 1)).reshape(frame.chains, len(frame.labels), -1).any(axis=2)
    return bool(np.all(np.any(has, axis=0)) and np.all(np.any(has, axis=1)))

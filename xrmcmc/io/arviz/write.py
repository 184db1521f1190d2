"""ArviZ's groups as one flat run, and back. ArviZ itself is not needed."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.io.arviz.read import _MARKS, _SOURCE, _WARMUP, _home
from xrmcmc.numerics.gather import as_slice
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    ENSEMBLE,
    WARMUP_ATTRIBUTE,
    WARMUP_REMOVED,
)


def to_datatree(run: xr.Dataset) -> xr.DataTree:
    """ArviZ's groups for a run, with any warm-up in groups of its own."""
    if DRAW not in run.dims:
        raise ValueError(f"A run needs a dimension {DRAW!r}; this has {first_few(run.dims) or 'none'}.")
    marks = [mark for mark in (WARMUP_REMOVED, ENSEMBLE) if mark in run and run[mark].ndim == 0]
    held = [mark for mark in marks if run[mark].notnull()]
    is_warmup = run[DRAW].values < 0 if run[DRAW].dtype.kind in "if" else np.zeros(run.sizes[DRAW], bool)
    if WARMUP_REMOVED not in run and (is_warmup.any() or WARMUP_ATTRIBUTE in run[DRAW].attrs):
        held.append(WARMUP_REMOVED)

    members: dict[str, dict[Hashable, xr.DataArray]] = {"posterior": {}}
    for name, array in run.drop_vars(marks).data_vars.items():
        group, theirs = _home(name, array.variable)
        if theirs in members.setdefault(group, {}):  # A derived variable can inherit its source's attributes.
            theirs = name
        array = array.copy(deep=False)
        array.attrs = {key: value for key, value in array.attrs.items() if key != _SOURCE}
        if DRAW in array.dims:
            array = (array if CHAIN in array.dims else array.expand_dims(CHAIN)).transpose(CHAIN, DRAW, ...)
        members[group][theirs] = array.fillna(0).astype(bool) if name == "divergent__" else array

    groups = {}
    for group, arrays in members.items():
        groups[group] = data = xr.Dataset(arrays)
        if DRAW in data.dims and is_warmup.any():
            groups[group] = data.isel({DRAW: as_slice(np.flatnonzero(~is_warmup))})
            early = data.isel({DRAW: as_slice(np.flatnonzero(is_warmup))})
            early = early.drop_vars([k for k in early if _is_empty(early[k]) and not _is_empty(data[k])])
            if early.data_vars:
                groups[_WARMUP + group] = early.assign_coords({DRAW: np.arange(early.sizes[DRAW])})
    groups["posterior"].attrs = {**run.attrs, _MARKS: " ".join(held) or "none"}
    return xr.DataTree.from_dict(groups)


def _is_empty(array: xr.DataArray) -> bool:
    return array.chunks is None and bool(array.isnull().all())

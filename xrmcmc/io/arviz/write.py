"""A flat run as ArviZ's groups."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.io.arviz.names import (
    MARKS_ATTRIBUTE,
    MARKS_GROUP,
    POSTERIOR,
    SOURCE_ATTRIBUTE,
    WARMUP,
    place_in_arviz,
)
from xrmcmc.numerics.gather import as_slice
from xrmcmc.runs.conventions import CHAIN, DIVERGENT, DRAW, ENSEMBLE, MARKS_COPY, PRESENT, WARMUP_REMOVED, group_of


def to_datatree(run: xr.Dataset) -> xr.DataTree:
    """ArviZ's groups for a run, with any warm-up in groups of its own."""
    if DRAW not in run.dims:
        raise ValueError(f"A run needs a dimension {DRAW!r}; this has {first_few(run.dims) or 'none'}.")
    is_warmup = run[DRAW].values < 0 if run[DRAW].dtype.kind in "if" else np.zeros(run.sizes[DRAW], bool)
    run, marks = _without_simple_marks(run, has_warmup=bool(is_warmup.any()))

    members: dict[str, dict[Hashable, xr.DataArray]] = {POSTERIOR: {}}
    for name, array in run.data_vars.items():
        group, theirs = place_in_arviz(name, array.variable)
        if theirs in members.setdefault(group, {}):  # A derived variable can inherit its source's attributes.
            theirs = name
        array = array.copy(deep=False)
        array.attrs = {key: value for key, value in array.attrs.items() if key != SOURCE_ATTRIBUTE}
        if DRAW in array.dims:
            array = (array if CHAIN in array.dims else array.expand_dims(CHAIN)).transpose(CHAIN, DRAW, ...)
        members[group][theirs] = array.fillna(0).astype(bool) if name == DIVERGENT else array

    own_labels = {f"{place[0]}_{dim}" for name in run.data_vars if (place := group_of(name)) for dim in (CHAIN, DRAW)}
    groups: dict[str, xr.Dataset] = {}
    for group, arrays in members.items():
        data = xr.Dataset(arrays)
        parts = _split_off_warmup(group, data, is_warmup) if DRAW in data.dims and is_warmup.any() else {group: data}
        for name, part in parts.items():
            part = _with_arviz_dims(name, part, run).drop_vars(own_labels, errors="ignore")
            groups[name] = groups[name].merge(part, join="outer", compat="override") if name in groups else part
    groups[POSTERIOR].attrs = {**run.attrs, MARKS_ATTRIBUTE: " ".join(marks) or "none"}
    return xr.DataTree.from_dict(groups)


def _without_simple_marks(run: xr.Dataset, *, has_warmup: bool) -> tuple[xr.Dataset, list[str]]:
    """Take out the marks that need no group, and list those of them that the run holds."""
    scalars = [mark for mark in (WARMUP_REMOVED, ENSEMBLE) if mark in run and run[mark].ndim == 0]
    held = [mark for mark in scalars if run[mark].notnull()]
    if has_warmup and WARMUP_REMOVED not in run:
        held.append(WARMUP_REMOVED)
    if PRESENT in run and set(run[PRESENT].dims) <= {CHAIN, DRAW} and run[PRESENT].notnull().all():
        scalars.append(PRESENT)
    if MARKS_COPY in run.coords:
        run = run.reset_coords(MARKS_COPY)
    return run.drop_vars(scalars), held


def _split_off_warmup(group: str, data: xr.Dataset, is_warmup: np.ndarray) -> dict[str, xr.Dataset]:
    parts = {group: data.isel({DRAW: as_slice(np.flatnonzero(~is_warmup))})}
    early = data.isel({DRAW: as_slice(np.flatnonzero(is_warmup))})
    if group != MARKS_GROUP:
        early = early.drop_vars([name for name in early if _is_empty(early[name]) and not _is_empty(data[name])])
    if early.data_vars:
        parts[WARMUP + group] = early.assign_coords({DRAW: np.arange(early.sizes[DRAW])})
    return parts


def _with_arviz_dims(group: str, data: xr.Dataset, run: xr.Dataset) -> xr.Dataset:
    """Undo the renaming that kept a group's dimensions apart from the posterior's."""
    names: dict[Hashable, str] = {}
    for name in dict.fromkeys([*data.dims, *data.coords]):
        if name in (f"{group}_{CHAIN}", f"{group}_{DRAW}"):
            names[name] = str(name).rpartition("_")[2]
        elif (stem := str(name).removesuffix(f"_{group}")) != name and (stem in run.dims or stem in run.coords):
            names[name] = stem
    # The run's scalar coordinates reach every group, so they give way to the group's own.
    data = data.drop_vars([name for name in names.values() if name in data.coords and not data[name].ndim])
    return data.rename({old: new for old, new in names.items() if new not in data.dims and new not in data.variables})


def _is_empty(array: xr.DataArray) -> bool:
    return array.chunks is None and bool(array.isnull().all())

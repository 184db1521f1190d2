"""Taking the runs of a Dataset one at a time."""

import json
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.runs import conventions as names
from xrmcmc.runs.cells import at_once
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.labels import run_names
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import Marks, with_scope_renewed, write_marks
from xrmcmc.runs.variables import element_dims, is_lazy


def each_run(runs: Runs) -> list[tuple[str, xr.Dataset]]:
    """Each run's name ("" for a single run) and its Dataset as it was alone, with any marked warm-up.

    Padding goes, except beside a short chain. So do the variables and labels that a variant lacks, unless
    dask has yet to compute them.
    """
    pieces = (one_run(runs, position) for position in range(len(runs)))
    alone = (with_own_draws(without_absent(run)) for run in pieces) if holds_variants(runs) else pieces
    return list(zip(run_names(runs), alone))


def as_alone(run: xr.Dataset) -> xr.Dataset:
    """A variant that was selected from several, as it was before they were combined."""
    runs = Runs(run)
    if len(runs) > 1:
        raise ValueError(f"This holds {len(runs):,} runs. Select one, as in .sel({runs.dims[0]}=...).")
    if not holds_variants(runs):
        return runs.data
    return with_scope_renewed(each_run(runs)[0][1].drop_vars(names.VARIANT, errors="ignore"))


def with_own_draws(run: xr.Dataset) -> xr.Dataset:
    """One run, without padding, with the draw labels that it had before `combine` numbered its draws afresh."""
    if names.OWN_DRAW not in run.variables:
        return run
    own, run = run.variables[names.OWN_DRAW], run.drop_vars(names.OWN_DRAW)
    if own.dims != (DRAW,):
        return run
    labels, numbers = own.values, run.variables[DRAW].values
    if labels[0] < 0 <= numbers[0]:  # Marked warm-up has since been relabelled, as it would have been alone.
        labels = labels - labels[0]
    if not (np.isfinite(labels).all() and (labels[1:] > labels[:-1]).all() and ((labels < 0) == (numbers < 0)).all()):
        return run
    labels = labels if (labels % 1).any() else labels.astype(np.int64)
    return run.assign_coords({DRAW: (DRAW, labels, run.variables[DRAW].attrs)})


def holds_variants(runs: Runs) -> bool:
    """Whether these are, or this was cut from, several runs, which may have given it their variables and labels."""
    return bool(runs.dims) or names.VARIANT_RECORD in runs.data.variables or names.MARKS_COPY in runs.data.variables


def one_run(runs: Runs, position: int, *, trim: bool = False) -> xr.Dataset:
    """One run with its own chains, draws, marks and attributes.

    Empty draws that are not known to be padding stay, so that it still fails `check`, unless `trim` is set.
    """
    marks, layout, own = runs.marks, runs.layouts[position], slice(position, position + 1)
    unexplained = marks.unexplained[own] & (not trim)
    chains, draws = (slice(None),) * 2 if unexplained[0] or not layout.size else layout.indexers
    if not runs.dims and marks.present is None and not holds_variants(runs):
        return runs.data
    run = runs.data.isel({**dict(zip(runs.dims, np.unravel_index(position, runs.shape))), CHAIN: chains, DRAW: draws})
    run = run.drop_vars([names.VARIANT_RECORD, names.MARKS_COPY], errors="ignore")
    run.attrs = attributes_of(runs, position)
    present = None if marks.present is None else marks.present[own][:, chains][..., draws]
    removed, ensemble = marks.warmup_removed[own][:, chains], marks.ensemble[own][:, chains]
    return write_marks(run, Marks((), present, unexplained, removed, ensemble))


def attributes_of(runs: Runs, position: int) -> dict[Any, Any]:
    """The Dataset's attributes, and those that `combine` recorded of one of its runs."""
    record = runs.data.variables.get(names.VARIANT_RECORD)
    if record is None or not set(record.dims) <= set(runs.dims):
        return dict(runs.data.attrs)
    index = dict(zip(runs.dims, np.unravel_index(position, runs.shape)))
    text = record.values.item(tuple(index[dim] for dim in record.dims))
    return {**runs.data.attrs, **(json.loads(text).get("attrs", {}) if isinstance(text, str) and text else {})}


def without_absent(run: xr.Dataset, also: Collection[Hashable] = ()) -> xr.Dataset:
    """One run less the variables and the labels that hold nothing but NaN. Of lazy variables, `also` are read."""
    absent, unread, used = [], set[Hashable](), dict[Hashable, Any]()
    for name in run.data_vars:
        variable = run.variables[name]
        if is_lazy(variable) and name not in also:
            unread.update(() if also else variable.dims)
        elif variable.dtype.kind in "fc" and variable.size and not names.is_mark(name):
            elements = element_dims(variable)
            has = _has_values(variable, elements)
            if not has.any():
                absent.append(name)
            for axis, dim in enumerate(elements if has.any() else ()):
                used[dim] = used.get(dim, False) | has.any(axis=tuple(set(range(has.ndim)) - {axis}))
    partly = {dim: along for dim, along in used.items() if not along.all() and dim not in unread}
    return with_scope_renewed(run.drop_vars(absent).isel(partly, missing_dims="ignore")) if absent or partly else run


def _has_values(variable: xr.Variable, elements: tuple[Hashable, ...]) -> np.ndarray:
    others = [dim for dim in variable.dims if dim not in elements]
    if not is_lazy(variable) and not np.isnan(first := variable.isel(dict.fromkeys(others, 0)).values).any():
        return np.ones(first.shape, np.bool_)
    return variable.notnull().any(others).compute(**at_once()).values


def runs_that_have(runs: Runs, variable: xr.Variable) -> np.ndarray:
    """For each run, whether a variable holds anything but NaN there."""
    if not holds_variants(runs) or not set(runs.dims) <= set(variable.dims):
        return np.ones(len(runs), np.bool_)
    return _has_values(variable.transpose(*runs.dims, ...), runs.dims).ravel()

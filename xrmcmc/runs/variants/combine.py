"""Combining unlike runs along one dimension, with the marks that keep each as it was."""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.cells import cells_with_values
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT
from xrmcmc.runs.labels import labels_along
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import mark_present, with_attributes, write_marks
from xrmcmc.runs.variants.each import attributes_of
from xrmcmc.runs.variants.stacking import stack


def combine_runs(named: Mapping[Any, xr.Dataset], dim: Hashable = VARIANT) -> xr.Dataset:
    """One Dataset with the runs along `dim`, padded with NaN and marked where they have draws."""
    if not named:
        raise ValueError("There are no runs to combine. Pass a dict such as {'pooled': run}.")
    each = {name: Runs(run) for name, run in named.items()}
    for name, runs in each.items():
        if dim in runs.dims:
            raise ValueError(f"{name!r} already has a {dim!r} dimension. Select one run of it with .sel({dim}=...).")
        # A single label is what .sel leaves behind, and the new labels replace it.
        is_label = dim in runs.data.coords and not runs.data.variables[dim].ndim
        names.require_free([] if is_label else [dim], {*runs.data.variables, *runs.data.sizes})
    if len({runs.is_split for runs in each.values()}) > 1:
        raise ValueError("Some of these runs are split and some are not. Combine them first, then split().")
    return mark_present(stack({name: _ready(runs, dim) for name, runs in each.items()}, dim))


def _ready(runs: Runs, dim: Hashable) -> xr.Dataset:
    """A run with all its marks as variables, and its attributes recorded."""
    run = write_marks(runs.data, runs.marks).drop_vars([dim, names.MARKS_COPY], errors="ignore")
    if not labels_along(run, CHAIN).is_unique:
        run = run.assign_coords({CHAIN: np.arange(runs.chains)})
    added = {}
    if names.PRESENT not in run.variables:
        added[names.PRESENT] = runs.along_runs(np.full((1, 1, len(runs.labels)), np.nan, np.float32))
    for mark in (names.WARMUP_REMOVED, names.ENSEMBLE):
        if mark in run.variables:  # One run may need its mark chain by chain, and all must have the same dimensions.
            sizes = {**dict(zip(runs.dims, runs.shape)), CHAIN: runs.chains}
            added[mark] = run.variables[mark].astype(np.float32).set_dims(sizes)
    # As a coordinate, the record is out of the way of arithmetic.
    record = json.dumps({"attrs": attributes_of(runs, 0) if len(runs) == 1 else run.attrs}, default=_plain)
    run = run.drop_vars(names.VARIANT_RECORD, errors="ignore") if len(runs) == 1 else run
    if names.VARIANT_RECORD not in run.variables:
        run = run.assign_coords({names.VARIANT_RECORD: xr.Variable((), np.array(record, dtype=object))})
    return run.assign(added)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") and not np.iscomplexobj(value) else str(value)


def declare_padding(data: xr.Dataset, dim: Hashable) -> xr.Dataset:
    """Mark a plain concat along `dim`: the user says that its empty chains and draws are padding."""
    require_choice("dimension in along=", dim, [each for each in data.sizes if each != DRAW])
    runs = Runs(data if dim == CHAIN else with_attributes(data, dim, {names.GROUP_ATTRIBUTE: str(dim)}))
    present = np.broadcast_to(runs.present, (len(runs), runs.chains, len(runs.labels)))
    if names.PRESENT not in runs.data.variables:  # The user's word covers single empty draws too.
        present = cells_with_values(runs.data, runs.dims, present, floats=False)
    # A run with no draws at all is no run that was padded.
    result = write_marks(runs.data, runs.marks.but(present=present, unexplained=~present.any(axis=(1, 2))))
    if dim != CHAIN:
        result.variables[dim].attrs = dict(data[dim].attrs)
    return result


def with_factors(runs: xr.Dataset, dim: Hashable, factors: Mapping[str, Any]) -> xr.Dataset:
    """Add labels along the runs' dimension, each given as a list in order or as a dict by name."""
    variants = labels_along(runs, dim).tolist()
    for name, labels in factors.items():
        if name in runs.data_vars or name in runs.sizes or names.is_statistic(name):
            raise ValueError(f"{name!r} is already a variable or a dimension of the runs. Choose another name.")
        if isinstance(labels, Mapping):
            labels = [labels[variant] for variant in variants if variant in labels]
        if isinstance(labels, str) or np.shape(labels) != (len(variants),):
            raise ValueError(f"{name!r} needs one label for each of {first_few(map(repr, variants), shown=8)}.")
        runs = runs.assign_coords({name: (dim, list(labels))})
    return runs

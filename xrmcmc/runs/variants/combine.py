"""Combining unlike runs along one dimension, with the marks that keep each as it was."""

import json
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.cells import cells_with_values
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT
from xrmcmc.runs.labels import factor_names, labels_along
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import mark_present, mark_variables, with_attributes, write_marks
from xrmcmc.runs.variants.each import attributes_of, each_run, one_run, with_own_draws
from xrmcmc.runs.variants.keys import Key, keys_in, require_distinct, scalar_factors
from xrmcmc.runs.variants.stacking import Gather, Part, stack_parts

_MOST_GROWTH = 1.5  # How much longer than need be the draw dimension may get, so that each run keeps its labels.


def combine_keyed(
    keys: Iterable[Key | None], runs: Iterable[xr.Dataset], dim: Hashable = VARIANT, gather: Gather | None = None
) -> xr.Dataset:
    """One Dataset with the runs along `dim`, padded with NaN and marked where they have draws.

    Runs that are combined along `dim` already join the others one by one, and need no key.
    """
    each = [single for key, run in zip(keys, runs, strict=True) for single in _singles(key, Runs(run), dim)]
    if not each:
        raise ValueError("There are no runs to combine. Pass a dict such as {'pooled': run}.")
    final = [key for key, _ in each]
    require_distinct(final)
    if len({single.is_split for _, single in each}) > 1:
        raise ValueError("Some of these runs are split and some are not. Combine them first, then split().")
    parts = {key.name: _ready(single, dim) for key, single in each}
    _number_unlike_draws(list(parts.values()))
    result = stack_parts(parts, dim, gather)
    result.attrs.pop(names.KEY_ATTRIBUTE, None)
    if all(key.is_spelled for key in final):
        result.variables[dim].attrs[names.KEYED_ATTRIBUTE] = "yes"
    factors = dict.fromkeys(factor for key in final for factor in key.factors)
    return with_factors(mark_present(result), dim, {f: [key.factors.get(f) for key in final] for f in factors})


def _singles(key: Key | None, runs: Runs, dim: Hashable) -> Iterator[tuple[Key, Runs]]:
    if key is None or dim in runs.dims:
        for inner, (_, run) in zip(keys_in(runs), each_run(runs)):
            single = Runs(run.drop_vars([*runs.dims, *inner.factors], errors="ignore"))
            yield from _singles(inner if key is None else key.joined(inner), single, dim)
        return
    if factors := scalar_factors(runs.data):  # What .sel leaves behind of a study.
        key = replace(key, factors=key.factors | {f: level for f, level in factors.items() if f not in key.factors})
        runs = runs.holding(runs.data.drop_vars(factors))
    if names.OWN_DRAW in runs.data.variables and not runs.dims:
        runs = Runs(with_own_draws(one_run(runs, 0)))
    yield key, runs


def _ready(runs: Runs, dim: Hashable) -> Part:
    """A run with all its marks as variables, and its attributes recorded."""
    part = Part.of(runs.data)
    variables = part.variables
    # A single label is what .sel leaves behind, and the new labels replace it.
    is_label = dim in part.coordinates and not variables[dim].ndim
    names.require_free([] if is_label else [dim], {*variables, *part.sizes})
    for name in (dim, names.MARKS_COPY, *names.MARKS):
        variables.pop(name, None)
        part.coordinates.discard(name)
    if not part.labels(CHAIN).is_unique:
        variables[CHAIN] = xr.IndexVariable(CHAIN, np.arange(runs.chains))
    variables |= mark_variables(runs.marks, part.sizes, with_copy=False)
    variables.pop(names.MARKS_COPY, None)
    if names.PRESENT not in variables:
        variables[names.PRESENT] = runs.along_runs(np.full((1, 1, len(runs.labels)), np.nan, np.float32))
    for mark in (names.WARMUP_REMOVED, names.ENSEMBLE):
        if mark in variables:  # One run may need its mark chain by chain, and all must have the same dimensions.
            values = variables[mark].values.astype(np.float32).reshape(*runs.shape, -1)
            variables[mark] = xr.Variable((*runs.dims, CHAIN), np.broadcast_to(values, (*runs.shape, runs.chains)))
    if len(runs) == 1 or names.VARIANT_RECORD not in variables:
        # As a coordinate, the record is out of the way of arithmetic.
        record = json.dumps({"attrs": attributes_of(runs, 0) if len(runs) == 1 else part.attrs}, default=_plain)
        variables[names.VARIANT_RECORD] = xr.Variable((), np.array(record, dtype=object))
        part.coordinates.add(names.VARIANT_RECORD)
    return part


def _number_unlike_draws(parts: Sequence[Part]) -> None:
    """Count each run's draws from 0, and its warm-up back from there, if their own labels would need much padding."""
    each = [part.variables[DRAW].values for part in parts]
    if any(labels.dtype.kind not in "iuf" for labels in each):
        return
    warmups = [int(np.searchsorted(labels, 0)) for labels in each]
    needed = max(warmups) + max(len(labels) - warmup for labels, warmup in zip(each, warmups))
    if len(pd.unique(np.concatenate(each))) <= _MOST_GROWTH * needed:
        return
    for part, labels, warmup in zip(parts, each, warmups):
        part.variables[names.OWN_DRAW] = xr.Variable(DRAW, labels)
        part.coordinates.add(names.OWN_DRAW)
        part.variables[DRAW] = xr.IndexVariable(DRAW, np.arange(len(labels)) - warmup, part.variables[DRAW].attrs)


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


def with_factors(runs: xr.Dataset, dim: Hashable, factors: Mapping[Any, Any]) -> xr.Dataset:
    """Add factors along the runs' dimension, each given as a list in order or as a dict by name."""
    if not factors:
        return runs
    variants = labels_along(runs, dim).tolist()
    added = {name: runs.variables[name].to_base_variable() for name in factor_names(runs, (dim,))}
    for name, labels in factors.items():
        if isinstance(labels, Mapping):
            labels = [labels[variant] for variant in variants if variant in labels]
        if isinstance(labels, str) or np.shape(labels) != (len(variants),):
            raise ValueError(f"{name!r} needs one label for each of {first_few(map(repr, variants), shown=8)}.")
        added[name] = xr.Variable(dim, _levels(labels.values if isinstance(labels, xr.DataArray) else labels))
        # A number among the data, such as a sample size, may be the very factor.
        is_taken = name in runs.data_vars and not runs.variables[name].equals(added[name])
        if is_taken or name in runs.sizes or names.is_statistic(name):
            raise ValueError(f"{name!r} is already a variable or a dimension of the runs. Choose another name.")
    for place, variable in enumerate(added.values()):
        variable.attrs = {**variable.attrs, names.FACTOR_ATTRIBUTE: f"{place:02}"}
    return runs.assign_coords(added)


def _levels(labels: Iterable[Any]) -> np.ndarray:
    """NumPy would turn numbers into text if some levels are text."""
    levels = list(labels)
    is_text = [isinstance(level, str) for level in levels]
    return np.array(levels, object if any(is_text) and not all(is_text) else None)

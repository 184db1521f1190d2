"""Choosing runs, chains, draws and elements by label or position, with the marks kept true."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs.conventions import CHAIN, DRAW, OWN_DRAW, is_statistic
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.operations.trimming import keep_draws, with_warmup_known
from xrmcmc.runs.variables import arranged


def indexed(
    run: xr.Dataset, indexers: Mapping[Any, Any], *, by_label: bool, drop: bool = False, **options: Any
) -> xr.Dataset:
    """As `Dataset.sel` or `Dataset.isel`. The chain and draw dimensions always stay."""
    runs = with_warmup_known(Runs(run))
    run, rest = marked_like(runs.data, runs), dict(indexers)
    for name in indexers:
        require_choice("dimension or coordinate" if by_label else "dimension", name, indexable(run, by_label))
    for dim in (CHAIN, DRAW):
        if dim in rest:
            rest[dim] = _keeping_the_dimension(dim, rest[dim])
    if by_label and DRAW in rest and OWN_DRAW in run.variables:
        run = _by_own_draws(Runs(run), rest.pop(DRAW), options)
    for name in [name for name in rest if name not in run.sizes and not _is_level(run, name)]:
        (along,) = run.variables[name].dims
        run = run.isel({along: np.flatnonzero(_matches(name, run.variables[name].values, rest.pop(name), options))})
    result = run.sel(rest, **options) if by_label else run.isel(rest)
    if drop:
        labels = [name for name in result.coords if not result[name].ndim and name in run.coords and run[name].ndim]
        result = result.drop_vars([name for name in labels if not is_statistic(name)])
    if empty := [dim for dim in runs.dims if result.sizes.get(dim) == 0]:
        raise ValueError(f"That leaves no run along {empty[0]!r}. Check the labels.")
    runs = Runs(result)
    return marked_like(runs.data, runs)


def indexable(run: xr.Dataset, by_label: bool) -> list[Hashable]:
    """What a run can be indexed by."""
    labels = [name for name in run.coords if by_label and run.variables[name].ndim == 1 and not is_statistic(name)]
    return list(dict.fromkeys([*run.sizes, *labels]))


def _is_level(run: xr.Dataset, name: Hashable) -> bool:
    return isinstance(run.indexes.get(name), pd.MultiIndex)


def _keeping_the_dimension(dim: Hashable, indexer: Any) -> Any:
    if isinstance(indexer, slice):
        return indexer
    if np.ndim(indexer) and getattr(indexer, "dims", (dim,)) != (dim,):
        raise ValueError(f"An indexer along other dimensions would mix up the {dim}s. Use it on .data instead.")
    return np.atleast_1d(indexer) if np.size(indexer) else np.empty(0, np.intp)


def _matches(name: Hashable, labels: np.ndarray, wanted: Any, options: Mapping[str, Any]) -> np.ndarray:
    """Which of the labels, which may repeat, are wanted. A slice includes both of its ends."""
    if any(option is not None for option in options.values()) or getattr(wanted, "step", None) not in (None, 1):
        raise ValueError(f"The labels of {name!r} may repeat, so choose them exactly: by value, list or plain slice.")
    flat = pd.Series(labels.ravel())
    if isinstance(wanted, slice):
        low, high = wanted.start, wanted.stop
        found = flat.notna() & (True if low is None else flat >= low) & (True if high is None else flat <= high)
    else:
        values = pd.Series(list(np.asarray(wanted, object).ravel()), dtype=object)
        if unknown := values[~values.isin(flat)].tolist():
            offered = first_few(map(repr, flat.dropna().unique().tolist()), shown=12)
            raise ValueError(f"Unknown {name} {unknown[0]!r}. Choose from {offered}.")
        found = flat.isin(values)
    if not found.any():
        raise ValueError(f"No label of {name!r} is within {wanted!r}.")
    return found.to_numpy().reshape(labels.shape)


def _by_own_draws(runs: Runs, wanted: Any, options: Mapping[str, Any]) -> xr.Dataset:
    """Where `combine` numbered the draws afresh, labels mean what they meant in each run alone."""
    own = arranged(runs.data.variables[OWN_DRAW], (*runs.dims, CHAIN, DRAW), runs.data.sizes)
    keep = _matches(DRAW, own.reshape(len(runs), runs.chains, -1), wanted, options)
    return keep_draws(runs, keep & runs.present, runs.marks)

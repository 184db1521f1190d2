"""Calling a user's function of a run: on each run alone, and without letting a NaN draw turn into a number."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.engine import lazy
from xrmcmc.errors import warn
from xrmcmc.runs.conventions import CHAIN, DRAW, is_mark
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.operations.trimming import without_marked_warmup
from xrmcmc.runs.variables import is_lazy, is_numeric, with_draws
from xrmcmc.runs.variants.each import holds_variants, one_run, without_absent
from xrmcmc.runs.variants.stacking import stack

Function = Callable[[xr.Dataset], Any]
# No name of a user's can be one of these, as none ends in two underscores.
_RESULT, _RUN = "result__", "run__"


class NothingToCompute(ValueError):
    """A function has nothing but NaN to work on. That is an error only if it is so in every variant."""


def derive(run: xr.Dataset, estimands: Mapping[str, Any]) -> xr.Dataset:
    """Add variables in turn."""
    for name, estimand in estimands.items():
        runs = Runs(run)
        values = values_of(runs, estimand, name) if callable(estimand) else _heeding_its_namesake(runs, estimand)
        run = marked_like(runs.data.assign({name: values}), runs)
    return run


def values_of(runs: Runs, function: Function, name: str) -> xr.DataArray:
    """A function's values for every draw. What it computes over the kept draws leaves marked warm-up out."""
    heeding = partial(_heeding_nan, function, name)
    if not 0 < (first := np.searchsorted(runs.labels, 0)) < len(runs.labels):
        return for_each_run(runs, heeding)
    kept = for_each_run(Runs(without_marked_warmup(runs)), heeding)
    if DRAW not in kept.dims:
        return kept
    early = for_each_run(runs, heeding).reindex({DRAW: runs.labels[:first]})
    return xr.concat([early, kept], DRAW, coords="minimal", compat="override", join="outer")


def for_each_run(runs: Runs, function: Function) -> xr.DataArray:
    """A function's result for each run as it was alone, padded as the runs are."""
    if not holds_variants(runs):
        return _padded(runs, _as_array(function, runs.data))
    results, nothing = {}, None
    for position in range(len(runs)):
        try:
            result = _on_variant(function, one_run(runs, position))
            results[position] = result.reset_coords(drop=True).to_dataset(name=_RESULT)
        except NothingToCompute as error:
            nothing = error
    if nothing is not None and not results:
        raise nothing
    result = stack(results, _RUN)[_RESULT].reindex({_RUN: range(len(runs))})
    result = result.reindex({dim: index for dim, index in runs.data.indexes.items() if dim in result.dims})
    variable = xr.Variable((*runs.dims, *result.dims[1:]), result.data.reshape(runs.shape + result.shape[1:]))
    return _padded(runs, xr.DataArray(variable, {dim: result[dim] for dim in result.dims[1:] if dim in result.coords}))


def _padded(runs: Runs, result: xr.DataArray) -> xr.DataArray:
    if runs.marks.present is None or not {CHAIN, DRAW} <= set(result.dims) or not is_numeric(result.variable):
        return result
    return result.copy(data=result.variable.where(runs.along_runs(runs.present)).transpose(*result.dims).data)


def _as_array(function: Function, run: xr.Dataset) -> xr.DataArray:
    """Whatever `Dataset.assign` would take of a function."""
    result = function(run)
    if isinstance(result, xr.DataArray) and _fits(result, run):
        return result
    return run.assign({_RESULT: result})[_RESULT]


def _fits(array: xr.DataArray, run: xr.Dataset) -> bool:
    """Whether aligning the array with the run, which is slow, would change nothing."""
    ours, theirs = run.xindexes, array.xindexes
    return all(
        run.sizes.get(dim, size) == size and (dim not in ours or (dim in theirs and theirs[dim].equals(ours[dim])))
        for dim, size in array.sizes.items()
    )


def _on_variant(function: Function, run: xr.Dataset) -> xr.DataArray:
    """A variant does not see what it has only because others do. If the function needs that, it gets it as NaN."""
    alone = without_absent(run)
    try:
        result = _as_array(function, alone)
        read = [name for name in lazy.sources_of(result, with_draws(alone)) if alone.variables[name].ndim > 2]
        if read and (trimmed := without_absent(alone, read)).sizes != alone.sizes:
            return _as_array(function, trimmed)
        return result
    except (AttributeError, LookupError):
        return _as_array(function, run)


def _heeding_nan(function: Function, name: str, run: xr.Dataset) -> xr.DataArray:
    """Comparisons and xarray's sums turn a NaN draw into an ordinary value. Make those results NaN again."""
    result = _as_array(function, run)
    if DRAW not in result.dims or not is_numeric(result.variable):
        return result
    drawn = {key: v for key, v in with_draws(run).items() if v.dtype.kind == "f" and v.size and not is_mark(key)}
    sources = lazy.sources_of(result, drawn)
    suspects = [key for key, v in drawn.items() if key in sources or (not is_lazy(v) and np.isnan(np.min(v.values)))]
    if not suspects:
        return result
    runs = Runs(run)
    present = runs.along_runs(runs.present)
    gaps = {
        key: drawn[key].isnull() & (present if CHAIN in drawn[key].dims else present.any(CHAIN)) for key in suspects
    }
    gaps = {key: gap for key, gap in gaps.items() if key in sources or gap.any()}
    depends = partial(_dependence, function, run, result)
    if not gaps or (not sources and len(gaps) > 1 and not depends(gaps).any()):
        return result

    spoilt: Any = False
    for key, gap in gaps.items():
        touched = gap.any([dim for dim in gap.dims if dim not in result.dims])
        labelled = xr.DataArray(touched, {dim: run[dim] for dim in touched.dims if dim in run.coords})
        spoilt = spoilt | (labelled.reindex_like(result, fill_value=False).variable & depends({key: gap}))
    if not sources and not spoilt.any():
        return result
    heeded = result.where(~spoilt)
    if not sources and heeded.isnull().all() and not all(gap.all() for gap in gaps.values()):
        warn(f"{name} depends on an element that is NaN, so it is NaN too. To skip NaN, use Dataset.assign.")
    return heeded


def _dependence(
    function: Function, run: xr.Dataset, result: xr.DataArray, gaps: Mapping[Hashable, xr.Variable]
) -> xr.Variable:
    """Which elements of a result change, in any draw, when the elements with gaps are blanked, or the gaps filled."""
    sweep = xr.Variable(DRAW, np.sinh(np.linspace(-12, 12, run.sizes[DRAW])))  # Of every size, and of both signs.
    blank = {key: run.variables[key].where(~gap.any(_cells(gap))) for key, gap in gaps.items()}
    filled = {key: run.variables[key].where(~gap, sweep) for key, gap in gaps.items()}
    depends: Any = False
    with np.errstate(all="ignore"):
        for changed in (blank, filled):
            other = _as_array(function, run.assign(changed)).reindex_like(result).variable
            differs = (other != result.variable) & (other.notnull() | result.variable.notnull())
            depends = depends | differs.any(_cells(differs))
    return depends


def _cells(variable: xr.Variable) -> list[Hashable]:
    return [dim for dim in (CHAIN, DRAW) if dim in variable.dims]


def _heeding_its_namesake(runs: Runs, values: Any) -> Any:
    """`run.mu > 0` is computed already, but its name still says where a NaN draw would have been."""
    if (
        not isinstance(values, xr.DataArray)
        or values.dtype.kind not in "biu"
        or values.name not in with_draws(runs.data)
    ):
        return values
    source = runs.data[values.name]
    if source.dtype.kind != "f" or set(source.dims) != set(values.dims):
        return values
    return values.where(source.notnull()) if is_lazy(source.variable) or source.isnull().any() else values

"""Sorting a run's variables and dimensions by what they hold."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    GROUP_ATTRIBUTE,
    HALF,
    LOG_DENSITY,
    LOG_WEIGHT,
    MARKS,
    MARKS_COPY,
    PART,
    SELECTED_ATTRIBUTE,
    VARIANT,
    is_mark,
    is_summarised,
    require_free,
)

_ONE_PER_RUN = (*MARKS, MARKS_COPY, LOG_DENSITY, LOG_WEIGHT)


def is_lazy(variable: xr.Variable) -> bool:
    """Whether dask has yet to compute a variable."""
    return variable.__dask_graph__() is not None  # Ten times as quick as asking for its chunks.


def is_numeric(variable: xr.Variable) -> bool:
    """Whether a variable holds numbers or booleans."""
    return isinstance(variable.dtype, np.dtype) and variable.dtype.kind in "biufc"


def with_draws(run: xr.Dataset) -> dict[Hashable, xr.Variable]:
    """The data variables that have a draw dimension, marks included."""
    return {name: v for name, v in run.data_vars.variables.items() if DRAW in v.dims}


def run_dims(run: xr.Dataset) -> tuple[Hashable, ...]:
    """The dimensions that count runs: `variant`, those given to `groupby`, and those of the marks and `lp__`."""
    variables = run.variables
    found = {dim for name in _ONE_PER_RUN if name in variables for dim in variables[name].dims}
    for dim in run.sizes:
        if dim == VARIANT or (dim in variables and GROUP_ATTRIBUTE in variables[dim].attrs):
            found.add(dim)
    return tuple(sorted(found - {CHAIN, DRAW, HALF}, key=lambda dim: (dim != VARIANT, str(dim))))


def element_dims(variable: xr.Variable, runs: tuple[Hashable, ...] = ()) -> tuple[Hashable, ...]:
    """A variable's dimensions other than chains, draws and the given dimensions of runs."""
    return tuple(dim for dim in variable.dims if dim not in (CHAIN, DRAW, HALF) and dim not in runs)


def element_shape(variable: xr.Variable, runs: tuple[Hashable, ...] = ()) -> list[int]:
    """The sizes of the `element_dims`."""
    return [size for dim, size in zip(variable.dims, variable.shape) if dim not in (CHAIN, DRAW, HALF, *runs)]


def arranged(variable: xr.Variable, dims: tuple[Hashable, ...], sizes: Mapping[Hashable, int]) -> Any:
    """A variable's data with its axes in the given order, repeated along those that it lacks. Nothing is copied."""
    if len(dims) != variable.ndim:
        variable = variable.set_dims({dim: sizes[dim] for dim in dims})
    data: Any = variable.data
    data = data if isinstance(data, np.ndarray) or is_lazy(variable) else np.asarray(data)
    return data if variable.dims == dims else data.transpose([variable.dims.index(dim) for dim in dims])


def assigned(run: xr.Dataset, variables: Mapping[Any, xr.Variable], without: Collection[Hashable] = ()) -> xr.Dataset:
    """As `run.drop_vars(without).assign(variables)`, in half the time: they fit the run, so nothing is aligned."""
    coordinates = run.coords
    if dropped := [name for name in (*without, *variables) if name in coordinates]:
        coordinates = run.drop_vars(dropped).coords
    kept = {name: variable for name, variable in run.data_vars.variables.items() if name not in without}
    return xr.Dataset({**kept, **variables}, coordinates, run.attrs)


def covered_names(run: xr.Dataset) -> list[Hashable]:
    """What a statistic covers: parameters and anything selected, or else whatever there is."""
    variables = with_draws(run)
    names = [name for name, v in variables.items() if is_summarised(name) or SELECTED_ATTRIBUTE in v.attrs]
    names = names or [name for name in variables if not is_mark(name)]
    if not names:
        raise ValueError("There are no draws: no data variable has a 'draw' dimension.")
    return names


def as_numbers(run: xr.Dataset, names: list[Hashable]) -> tuple[dict[Hashable, xr.Variable], list[Hashable]]:
    """The named variables as real numbers, and the names of those that hold something else."""
    numbers, others = {}, []
    for name in names:
        variable = run.variables[name]
        if variable.dtype == object and not is_lazy(variable) and _holds_booleans(variable.values):
            variable = variable.astype(np.float64)  # What padding makes of booleans in some xarray versions.
        if not is_numeric(variable):
            others.append(name)
        elif variable.dtype.kind == "c":
            require_free([PART], {*run.sizes, *run.variables})
            numbers[name] = _real_and_imaginary(variable)
        else:
            numbers[name] = variable
    if not numbers:
        raise ValueError(f"There are no numeric draws: {first_few(others)} hold text, dates or objects.")
    return numbers, others


def _holds_booleans(values: np.ndarray) -> bool:
    return pd.api.types.infer_dtype(values.ravel(), skipna=True) == "boolean"


def _real_and_imaginary(variable: xr.Variable) -> xr.Variable:
    data: Any = variable.data
    # A NaN real part, as padding leaves, goes for the imaginary part too.
    parts = np.stack([data.real, np.where(np.isnan(data.real), np.nan, data.imag)], axis=-1)
    return xr.Variable((*variable.dims, PART), parts, variable.attrs)

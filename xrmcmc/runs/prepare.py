"""Bringing a Dataset into the conventional form, and choosing the variables to cover."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.runs.conventions import CHAIN, DRAW, HALF, MARKS, SELECTED_ATTRIBUTE, is_summarised

PART = "part"
_DRAW_ALIASES = ("draws", "iteration", "iter", "step", "sample", "samples", "time")
_CHAIN_ALIASES = ("chains", "walker", "walkers", ".chain")


def is_lazy(variable: xr.Variable) -> bool:
    return hasattr(variable._data, "dask")


def is_numeric(variable: xr.Variable) -> bool:
    return isinstance(variable.dtype, np.dtype) and variable.dtype.kind in "biufc"


def as_run(run: xr.Dataset) -> xr.Dataset:
    """The Dataset with a chain dimension, and with draw labels that rise."""
    sizes = run.sizes
    if DRAW not in sizes:
        raise ValueError(_no_draw_dimension(run))
    if not sizes[DRAW] or not sizes.get(CHAIN, 1):
        raise ValueError("There are no draws: the chain or draw dimension is empty. Check the slice or the file.")
    if CHAIN not in sizes:
        run = _with_one_chain(run)
    if DRAW not in run.coords:
        return run.assign_coords({DRAW: np.arange(sizes[DRAW])})
    labels = run.variables[DRAW].values
    if labels.dtype.kind not in "iufmM" or (labels[1:] > labels[:-1]).all():
        return run
    order = np.argsort(labels, kind="stable")
    repeated = labels[order][1:][~(labels[order][1:] > labels[order][:-1])]
    if len(repeated):
        raise ValueError(
            f"The draw label {repeated[0]} is repeated or missing, so the order of the draws is unknown. If they are "
            'in order already, relabel them: ds.assign_coords(draw=range(ds.sizes["draw"])).'
        )
    return run.isel({DRAW: order})


def _no_draw_dimension(run: xr.Dataset) -> str:
    dims = list(run.sizes)
    found = f"There is no 'draw' dimension; the dimensions are {first_few(map(repr, dims), shown=12) or 'none'}."
    if DRAW in run.coords and run.variables[DRAW].ndim == 1:
        return f"{found} 'draw' is stacked: use .unstack(), or .to_dataframe().mcmc."
    others = [dim for dim in dims if dim != CHAIN and str(dim).lower() not in (CHAIN, *_CHAIN_ALIASES)]
    named = [dim for dim in others if str(dim).lower() in (DRAW, *_DRAW_ALIASES)]
    guess = {next(iter(named), max(others, key=run.sizes.__getitem__, default="iteration")): DRAW}
    guess.update({dim: CHAIN for dim in dims if dim != CHAIN and dim not in others})
    return f"{found} Name the one that counts iterations, for example .rename({guess!r})."


def _with_one_chain(run: xr.Dataset) -> xr.Dataset:
    if aliases := [dim for dim in run.sizes if str(dim).lower() in (CHAIN, *_CHAIN_ALIASES)]:
        raise ValueError(
            f"There is no 'chain' dimension, but there is {aliases[0]!r}. If that counts chains, "
            f"use .rename({ {aliases[0]: CHAIN}!r}); if not, .expand_dims('chain')."
        )
    label = run.variables[CHAIN].values if CHAIN in run.variables else np.array(0)
    if label.ndim:
        raise ValueError(
            "'chain' labels the draws but is not a dimension, so the chains would be read as one. "
            "Use .to_dataframe().mcmc, which separates them."
        )
    run = run.drop_vars(CHAIN, errors="ignore")
    expanded = {name: variable.set_dims((CHAIN, *variable.dims)) for name, variable in with_draws(run).items()}
    return run.assign(expanded).assign_coords({CHAIN: label.reshape(1)})


def without_marked_warmup(run: xr.Dataset) -> xr.Dataset:
    """A run's draws from label 0 on."""
    labels = run.variables[DRAW].values
    return run.isel({DRAW: slice(int(np.searchsorted(labels, 0)), None)}) if labels.dtype.kind in "if" else run


def with_draws(run: xr.Dataset) -> dict[Hashable, xr.Variable]:
    """The data variables that have a draw dimension."""
    coordinates = run.coords
    return {name: v for name, v in run.variables.items() if DRAW in v.dims and name not in coordinates}


def element_dims(variable: xr.Variable, run_dims: tuple[Hashable, ...] = ()) -> tuple[Hashable, ...]:
    return tuple(dim for dim in variable.dims if dim not in (CHAIN, DRAW, HALF) and dim not in run_dims)


def covered_names(run: xr.Dataset) -> list[Hashable]:
    """What a statistic covers: parameters and anything selected, or else whatever there is."""
    variables = with_draws(run)
    names = [name for name, v in variables.items() if is_summarised(name) or SELECTED_ATTRIBUTE in v.attrs]
    names = names or [name for name in variables if name not in MARKS]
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
        else:
            numbers[name] = _real_and_imaginary(variable) if variable.dtype.kind == "c" else variable
    if not numbers:
        raise ValueError(f"There are no numeric draws: {first_few(others)} hold text, dates or objects.")
    return numbers, others


def say_left_out(names: list[Hashable]) -> None:
    if names:
        warn(f"Text, date and object variables are not summarised. Left out: {first_few(names)}.")


def _holds_booleans(values: np.ndarray) -> bool:
    return pd.api.types.infer_dtype(values.ravel(), skipna=True) == "boolean"


def _real_and_imaginary(variable: xr.Variable) -> xr.Variable:
    data: Any = variable.data
    # A NaN real part, as padding leaves, goes for the imaginary part too.
    parts = np.stack([data.real, np.where(np.isnan(data.real), np.nan, data.imag)], axis=-1)
    return xr.Variable((*variable.dims, PART), parts, variable.attrs)

"""Looking at which draws of which chains hold a value, for what no mark covers.

The shape of a step's result depends on the answer, so it cannot be put off, even on dask.
"""

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.runs.conventions import CHAIN, DRAW, is_mark
from xrmcmc.runs.variables import arranged, element_dims, is_lazy, is_numeric

_MOST_BYTES_KEPT = 2**26


def at_once() -> dict[str, Any]:
    """The options of `compute` for a small look: on the calling thread, unless a cluster may hold the data."""
    if (distributed := sys.modules.get("distributed")) is not None:
        try:
            return {"scheduler": distributed.default_client()}
        except ValueError:
            pass
    return {"scheduler": "synchronous"}


def per_cell(variable: xr.Variable, run: xr.Dataset, dims: tuple[Hashable, ...]) -> np.ndarray:
    """A variable without elements, in memory and shaped (run, chain, draw)."""
    sizes = run.sizes
    return _in_memory(variable, (*dims, CHAIN, DRAW), sizes).reshape(-1, sizes[CHAIN], sizes[DRAW])


def _in_memory(variable: xr.Variable, dims: tuple[Hashable, ...], sizes: Mapping[Hashable, int]) -> np.ndarray:
    return arranged(variable.compute(**at_once()) if is_lazy(variable) else variable, dims, sizes)


def keeping_first_look(run: xr.Dataset) -> xr.Dataset:
    """The run with the variable that `cells_with_values` reads first kept in memory, so that it is read only once."""
    if not any(map(is_lazy, run.data_vars.variables.values())):
        return run
    name, variable = next(iter(_smallest_first(run.data_vars.variables).items()), (None, None))
    if variable is None or not is_lazy(variable) or variable.nbytes > _MOST_BYTES_KEPT:
        return run
    return run.assign({name: variable.copy(data=variable.data.persist(**at_once()))})


def cells_with_values(run: xr.Dataset, dims: tuple[Hashable, ...], wanted: np.ndarray, *, floats: bool) -> np.ndarray:
    """Which of the `wanted` cells, shaped (run, chain, draw), are not among the `empty_cells`."""
    cells = (*dims, CHAIN, DRAW)
    among = xr.Variable(cells, wanted.reshape([run.sizes[dim] for dim in cells]), fastpath=True)
    return wanted & ~empty_cells(run.data_vars.variables, among, floats=floats).reshape(wanted.shape)


def empty_cells(variables: Mapping[Hashable, xr.Variable], among: xr.Variable, *, floats: bool = False) -> np.ndarray:
    """Where `among` is true and every variable of numbers is NaN throughout. Text may be a label, so it has no say.

    With `floats`, neither have integers and booleans if there are floats: a comparison makes False of padding.
    """
    numbers = list(_smallest_first(variables).values())
    if floats:
        numbers = [variable for variable in numbers if variable.dtype.kind in "fc"] or numbers
    if not numbers or any(variable.dtype.kind in "biu" for variable in numbers):
        return np.zeros(among.shape, np.bool_)
    empty, dims, sizes = among.values, among.dims, among.sizes
    for position, variable in enumerate(numbers):
        elements = element_dims(variable, dims)
        if not position:  # One element nearly always settles it.
            empty = empty & np.isnan(_in_memory(_first_element(variable, elements), dims, sizes))
        if not empty.any():
            break
        if position or elements:
            empty = empty & _in_memory(variable.isnull().all(elements), dims, sizes)
    return empty


def _first_element(variable: xr.Variable, elements: tuple[Hashable, ...]) -> xr.Variable:
    index = tuple(0 if dim in elements else slice(None) for dim in variable.dims)
    return xr.Variable([dim for dim in variable.dims if dim not in elements], variable.data[index], fastpath=True)


def _smallest_first(variables: Mapping[Hashable, xr.Variable]) -> dict[Hashable, xr.Variable]:
    drawn = ((name, v) for name, v in variables.items() if DRAW in v.dims and CHAIN in v.dims and not is_mark(name))
    numeric = [(name, v) for name, v in drawn if is_numeric(v) and v.size]
    return dict(sorted(numeric, key=lambda item: item[1].size))


def with_lone_gaps_closed(has: np.ndarray) -> np.ndarray:
    """Count as a draw a single NaN whose neighbours, in its chain and across chains, have values.

    It is neither an empty chain nor an empty stretch of draws, so it spoils its element like any other NaN.
    """
    around = np.pad(has, [(0, 0), (0, 0), (1, 1)], constant_values=True)
    return has | (around[..., :-2] & around[..., 2:] & has.any(axis=1, keepdims=True) & has.any(axis=2, keepdims=True))

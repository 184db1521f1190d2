"""Finishing a run from a table, which repeats its marks on every row, and a scalar for every element."""

from collections.abc import Collection, Hashable

import numpy as np
import xarray as xr

from xrmcmc.io.tables.grid import Grid
from xrmcmc.io.tables.reshape import are_same
from xrmcmc.io.tables.variables import Variables
from xrmcmc.io.tables.weights import WEIGHT, apply_weights
from xrmcmc.runs.cells import empty_cells
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    ENSEMBLE,
    MARKS_COPY,
    OWN_DRAW,
    PARENT_CHAIN,
    PRESENT,
    VARIANT_RECORD,
    WARMUP_REMOVED,
    is_statistic,
)
from xrmcmc.runs.marks import COPIES, mark_ensemble, mark_present, mark_warmup_removed, presence_values

# The coordinate `marks__` of combined runs is 0 or NaN at padding, and elsewhere the sum of these bits.
_BITS = {PRESENT: 1} | {mark: bit for mark, (*_, bit) in COPIES.items()}
BOOKKEEPING = (*_BITS, MARKS_COPY, VARIANT_RECORD, OWN_DRAW)


def finish(variables: Variables, grid: Grid, *, is_ensemble: bool, runs: Collection[Hashable] = ()) -> xr.Dataset:
    """The run of these variables, with its weights applied and its marks. `runs` are levels known to count runs."""
    columns: Variables = {name: variables.pop(name) for name in BOOKKEEPING if name in variables}
    if not variables.keys() - {WEIGHT}:
        raise ValueError("The table has no column of draws besides chain and draw.")
    if not columns and len(grid.dims) > 2:
        variables |= _labels_off_empty_rows(variables, grid)
    marks = _read_marks(columns, variables, grid, runs) | ({ENSEMBLE: xr.Variable((), True)} if is_ensemble else {})
    run_dims = {dim for mark in marks.values() for dim in mark.dims}
    for dim in (dim for dim in grid.element_dims if dim not in run_dims):
        for name, variable in variables.items():
            if dim in variable.dims and are_same(variable.values, variable.isel({dim: [0]}).values):
                variables[name] = variable.isel({dim: 0}).copy()
    if (present := marks.pop(PRESENT)).values.any():
        variables[PRESENT] = xr.Variable(present.dims, presence_values(present.values))
    run = xr.Dataset(variables, grid.coords)
    if PARENT_CHAIN in run and run[PARENT_CHAIN].dtype.kind in "iuf":
        parents = run.variables[PARENT_CHAIN]
        run = run.assign_coords({PARENT_CHAIN: parents.max([dim for dim in parents.dims if dim != CHAIN])})
    if WEIGHT in run:
        run = apply_weights(run, may_repeat=PRESENT in run and not grid.element_dims)
    return _with_marks(run, marks)


def _read_marks(columns: Variables, variables: Variables, grid: Grid, runs: Collection[Hashable]) -> Variables:
    """Where each mark holds, as booleans along the dimensions that it varies over."""
    has_row = xr.Variable(grid.dims, grid.occupied)
    held = {name: _numbers(columns[name]) != 0 for name in _BITS if name in columns}
    if MARKS_COPY in columns:
        held = {name: (_numbers(columns[MARKS_COPY]).astype(int) & bit) != 0 for name, bit in _BITS.items()} | held
    present = held.pop(PRESENT, None)
    if present is None:
        # A row with no values may be padding or a dead sampler. Leaving its run unmarked claims neither.
        empty = has_row.copy(data=empty_cells(variables, has_row))
        present = has_row & ~empty.any([CHAIN, DRAW, *grid.element_dims]) if empty.values.any() else has_row
    # A run has one of the other marks only if all of its draws do.
    is_draw = (present | (has_row & ~present.any([CHAIN, DRAW]))) if held else present
    marks = {
        name: _per_run((mark | ~is_draw).all([CHAIN, DRAW]), is_draw.any([CHAIN, DRAW]), grid)
        for name, mark in held.items()
    }
    return {name: mark for name, mark in marks.items() if mark.values.any()} | {
        PRESENT: _per_run(present, has_row.any([CHAIN, DRAW]), grid, runs)
    }


def _with_marks(run: xr.Dataset, marks: Variables) -> xr.Dataset:
    for name, mark_all in ((WARMUP_REMOVED, mark_warmup_removed), (ENSEMBLE, mark_ensemble)):
        if name in marks and marks[name].values.all():
            run = mark_all(run)
        if name in marks and marks[name].ndim:
            run[name] = marks[name].dims, np.where(marks[name].values, 1.0, np.nan)
    return mark_present(run) if PRESENT in run else run


def _numbers(column: xr.Variable) -> xr.Variable:
    return column.fillna(0).astype(float)


def _per_run(mark: xr.Variable, has_row: xr.Variable, grid: Grid, runs: Collection[Hashable] = ()) -> xr.Variable:
    """Drop each dimension along which a mark only repeats itself. Runs lie along any other."""
    mark = mark & has_row
    for dim in grid.element_dims:
        if dim not in runs and not (mark.any([dim]) & (has_row & ~mark).any([dim])).values.any():
            mark, has_row = mark.any([dim]), has_row.any([dim])
    return mark


def _labels_off_empty_rows(variables: Variables, grid: Grid) -> Variables:
    """The columns that have one value for each run, made NaN in the rows that hold nothing else.

    xarray writes a coordinate of the runs on every row, padding included, so it shows nothing about a row.
    """
    labels = {name: v for name, v in variables.items() if v.dims == grid.dims and not is_statistic(name)}
    labels = {name: v for name, v in labels.items() if _is_constant(v.values, grid)}
    if not labels:
        return {}
    others = {name: v for name, v in variables.items() if name not in labels}
    empty = empty_cells(others, xr.Variable(grid.dims, grid.occupied))
    return {name: variable.where(~empty) for name, variable in labels.items()} if empty.any() else {}


def _is_constant(values: np.ndarray, grid: Grid) -> bool:
    values = np.moveaxis(values, [grid.dims.index(CHAIN), grid.dims.index(DRAW)], [0, 1])
    return values.dtype.kind in "biuf" and all((part == values[0, 0]).all() for part in (values[-1, -1], values))

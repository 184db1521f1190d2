"""Tables of draws, wide or long, as runs. Files and DataFrames both come through here."""

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.io.limits import require_memory
from xrmcmc.io.tables.grid import Grid, Keys, RowError, factorize, lay_out
from xrmcmc.io.tables.marks import BOOKKEEPING, read_marks, with_marks
from xrmcmc.io.tables.names import Group, Style, column_order, group_columns, select_groups
from xrmcmc.io.tables.variables import Variables, cut_variables
from xrmcmc.numerics.gather import as_slice
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    PARENT_CHAIN,
    VARIANT,
)

PARAMETER, VALUE = "parameter", "value"
# The names of each kind of key, in any letter case, the surest first.
KEY_NAMES = {
    VARIANT: ("variant",),
    CHAIN: ("chain", ".chain", "chain__", "chain_id", "chain id", "replicate_id"),
    DRAW: ("draw", ".iteration", "iteration", "iter__", "iter", ".draw", "draw__"),
    PARAMETER: ("parameter", "variable", ".variable", "param", "name"),
    VALUE: ("value", ".value"),
}
SPARE_COUNTERS = (".draw", "draw__")


@dataclass
class Columns:
    """Named columns, and a way to take some of one dtype as a (row, column) matrix."""

    names: Sequence[str]
    dtypes: Sequence[np.dtype]
    take: Callable[[np.ndarray, np.dtype], np.ndarray]
    style: Style = "table"

    def column(self, position: int) -> np.ndarray:
        return self.take(np.array([position]), self.dtypes[position])[:, 0]


def find_keys(names: Sequence[str]) -> dict[str, int]:
    """The positions of the columns that say where a row belongs.

    >>> find_keys(["mu", ".chain", ".iteration", ".draw"])
    {'chain': 1, 'draw': 2}
    """
    known = {alias for aliases in KEY_NAMES.values() for alias in aliases}
    found: dict[str, int] = {}
    for position, name in enumerate(names):
        if (alias := name.lower()) in known and (alias not in found or name == alias != names[found[alias]]):
            found[alias] = position
    keys = {}
    for role, aliases in KEY_NAMES.items():
        if positions := [found[alias] for alias in aliases if alias in found]:
            keys[role] = positions[0]
    if PARAMETER not in keys or VALUE not in keys:
        keys = {role: position for role, position in keys.items() if role not in (PARAMETER, VALUE)}
    return keys


def without_copy(positions: np.ndarray) -> slice | np.ndarray:
    """An indexer for some positions: a slice if they rise evenly."""
    return as_slice(positions) if (np.diff(positions) > 0).all() else positions


def wide_run(columns: Columns, keys: Keys, variables: Collection[Hashable] | None = None) -> xr.Dataset:
    """A run from one row per draw (and per element of any further keys)."""
    groups = select_groups(group_columns(tuple(columns.names), columns.style), variables)
    if all(name in BOOKKEEPING for name in groups):
        raise ValueError("The table has no column of draws besides chain and draw.")
    grid = lay_out(keys)
    require_memory(grid.padding * len(columns.names) * 8, "Padding the table's chains", "Check its labels.")
    return _finish(_place(columns, groups, grid), grid)


def _place(columns: Columns, groups: dict[str, Group], grid: Grid) -> Variables:
    """Place all the variables of each dtype at once."""
    kinds = set(columns.dtypes)
    by_dtype: dict[np.dtype, dict[str, Group]] = {}
    for name, group in groups.items():
        own = kinds if len(kinds) == 1 else {columns.dtypes[column] for column in group.columns.tolist()}
        dtype = next(iter(own)) if len(own) == 1 else np.result_type(*own)
        by_dtype.setdefault(dtype, {})[name] = group
    placed: Variables = {}
    for dtype, alike in by_dtype.items():
        placed |= cut_variables(grid.place(columns.take(column_order(alike), dtype)), alike, grid.dims)
    return {name: placed[name] for name in groups} | placed


def long_run(
    columns: Columns,
    keys: Keys,
    parameters: np.ndarray | pd.Index,
    values: np.ndarray,
    variables: Collection[Hashable] | None = None,
) -> xr.Dataset:
    """A run from one row per draw and element. Other `columns` are kept if each draw has one value."""
    codes, names = factorize(parameters, PARAMETER, ordered=False)
    if DRAW not in keys.labels:
        within = pd.DataFrame({**keys.labels, PARAMETER: codes})
        keys.labels[DRAW] = within.groupby(list(within), dropna=False).cumcount().to_numpy()
    grid = lay_out(keys, (codes, names))
    _require_every_draw(grid, codes, names)
    groups = select_groups(group_columns(tuple(map(str, names)), columns.style), variables)
    order = column_order(groups)
    require_memory(math.prod(grid.shape) * len(order) * 8, "The table", "Load some of it with variables=.")
    targets = np.full(len(names), -1)
    targets[order] = np.arange(len(order))
    targets = targets[codes]
    rows = slice(None) if len(order) == len(names) else targets >= 0
    matrix = np.full((math.prod(grid.shape), len(order)), np.nan, np.result_type(values.dtype, float))
    matrix[grid.cells[rows], targets[rows]] = values[rows]
    placed = cut_variables(matrix.reshape(*grid.shape, -1), groups, grid.dims)

    varying = []
    for position, name in enumerate(columns.names):
        column = columns.column(position)
        per_draw = grid.place(column[:, None])[..., 0]
        if not _same(per_draw.reshape(-1)[grid.cells], column):
            varying.append(name)
        elif name not in placed and (variables is None or name.endswith("__")):
            placed[name] = xr.Variable(grid.dims, per_draw)
    if varying:
        warn(f"Left out {first_few(varying)}: in a long table, other columns need one value per draw.")
    return _finish(placed, grid)


def _require_every_draw(grid: Grid, codes: np.ndarray, names: np.ndarray) -> None:
    """A parameter that its run has at only some draws is misspelt in places, or the table is cut."""
    runs = grid.shape[0] if VARIANT in grid.dims else 1
    require_memory(runs * len(names) * 8, "The table", "Check its variant and parameter columns.")
    pairs = codes + grid.cells // math.prod(grid.shape[1:]) * len(names) if runs > 1 else codes
    counts = np.bincount(pairs, minlength=runs * len(names))
    full = np.repeat(counts.reshape(runs, -1).max(axis=1), len(names))
    if (partial := np.flatnonzero((counts > 0) & (counts < full))).size:
        worst = partial[counts[partial].argmin()]
        raise RowError(
            f"{str(names[worst % len(names)])!r} has {counts[worst]:,} rows where other parameters have "
            f"{full[worst]:,}. Check its spelling, and give missing values as NaN.",
            int((pairs == worst).argmax()),
        )


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.all((first == second) | (pd.isna(first) & pd.isna(second))))


def _finish(variables: Variables, grid: Grid) -> xr.Dataset:
    """Undo the broadcasting that a table forces on variables and marks."""
    marks: Variables = {name: variables.pop(name) for name in BOOKKEEPING if name in variables}
    recorded = read_marks(marks, variables, grid)
    for dim in grid.element_dims:
        for name, variable in variables.items():
            if dim in variable.dims and _same(variable.values, variable.isel({dim: [0]}).values):
                variables[name] = variable.isel({dim: 0}).copy()
    run = xr.Dataset(variables, grid.coords)
    if PARENT_CHAIN in run and run[PARENT_CHAIN].dtype.kind in "iuf":
        parents = run.variables[PARENT_CHAIN]
        run = run.assign_coords({PARENT_CHAIN: parents.max([dim for dim in parents.dims if dim != CHAIN])})
    return with_marks(run, recorded)

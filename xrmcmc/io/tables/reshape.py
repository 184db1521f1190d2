"""The columns of a wide or long table, as variables along the grid of its keys."""

import math
from collections.abc import Collection, Hashable, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.io.limits import require_memory
from xrmcmc.io.tables.columns import Columns
from xrmcmc.io.tables.grid import Grid, Keys, RowError, factorize, lay_out
from xrmcmc.io.tables.keys import PARAMETER
from xrmcmc.io.tables.names import Group, Style, column_order, group_columns, select_groups
from xrmcmc.io.tables.variables import Variables, cut_variables
from xrmcmc.runs.conventions import DRAW, VARIANT, is_statistic


def from_wide(
    columns: Columns, keys: Keys, style: Style, variables: Collection[Hashable] | None
) -> tuple[Variables, Grid]:
    """Reshape one row per draw (and per element of any further keys)."""
    groups = select_groups(group_columns(tuple(columns.names), style), variables)
    grid = lay_out(keys)
    require_memory(grid.padding * len(columns.names) * 8, "Padding the table's chains", "Check its labels.")
    return _place(columns, groups, grid), grid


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
        placed |= cut_variables(grid.place(columns.matrix(column_order(alike), dtype)), alike, grid.dims)
    return {name: placed[name] for name in groups} | placed


def from_long(
    columns: Columns,
    keys: Keys,
    parameters: np.ndarray | pd.Index,
    values: np.ndarray,
    renamed: Mapping[str, str],
    style: Style,
    variables: Collection[Hashable] | None,
) -> tuple[Variables, Grid]:
    """Reshape one row per draw and element. Other `columns` are kept if each draw has one value."""
    codes, names = factorize(parameters, PARAMETER, ordered=False)
    if DRAW not in keys.labels:
        within = pd.DataFrame({**keys.labels, PARAMETER: codes})
        keys.labels[DRAW] = within.groupby(list(within), dropna=False).cumcount().to_numpy()
    grid = lay_out(keys, (codes, names))
    _require_every_draw(grid, codes, names)
    groups = select_groups(group_columns(tuple(renamed.get(str(name), str(name)) for name in names), style), variables)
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
        if not are_same(per_draw.reshape(-1)[grid.cells], column):
            varying.append(name)
        elif name not in placed and (variables is None or is_statistic(name)):
            placed[name] = xr.Variable(grid.dims, per_draw)
    if varying:
        warn(f"Left out {first_few(varying)}: in a long table, other columns need one value per draw.")
    return placed, grid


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


def are_same(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two arrays are equal, counting missing values as equal too."""
    return bool(np.all((first == second) | (pd.isna(first) & pd.isna(second))))

"""The row labels of tables."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.runs.conventions import CHAIN, PARAMETER, VARIANT, require_free
from xrmcmc.runs.labels import element_labels, run_levels
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variables import element_dims


def labels_of(runs: Runs, variables: Mapping[Hashable, xr.Variable]) -> list[str]:
    """The labels of one run's elements, variable by variable."""
    data, dims = runs.data, runs.dims
    return [label for name, v in variables.items() for label in element_labels(data, name, element_dims(v, dims))]


@lru_cache
def column_index(columns: tuple[str, ...]) -> pd.Index:
    """Kept between calls, as making an index of text takes a tenth of a small summary's time."""
    return pd.Index(columns)


def row_index(
    runs: Runs, rows: tuple[np.ndarray, ...], labels: list[str], chains: pd.Index | None, columns: Collection[Hashable]
) -> pd.Index:
    """The index of a table with these columns, and with rows at (run, element[, chain])."""
    parameters, levels = pd.Index(labels, name=PARAMETER), run_levels(runs, [PARAMETER, *columns])
    require_free([PARAMETER, *columns], levels)
    parts = [(name, level, rows[0]) for name, level in levels.items()]
    parts.append((PARAMETER, parameters, rows[1]))
    if chains is not None:
        parts.append((CHAIN, chains, rows[2]))
    if len(parts) == 1:
        return parameters if len(rows[1]) == len(labels) else parameters[rows[1]]
    # Levels in order of appearance keep the codes sorted, so that .loc needs no sort_index first.
    factors = [level.factorize(use_na_sentinel=False) for _, level, _ in parts]
    return pd.MultiIndex(
        [uniques for _, uniques in factors],
        [codes[positions] for (codes, _), (_, _, positions) in zip(factors, parts)],
        names=[name for name, _, _ in parts],
        verify_integrity=False,
    )


def join_tables(runs: Runs, tables: Sequence[pd.DataFrame | None]) -> pd.DataFrame:
    """Each run's table, where it has one, under the run's labels."""
    present = {position: table for position, table in enumerate(tables) if table is not None}
    if not present:
        raise ValueError("There are no draws: these variables are NaN throughout.")
    if not runs.dims:
        return present[0]
    taken = {name for table in present.values() for name in (*table.index.names, *table.columns)}
    require_free(taken, levels := run_levels(runs, taken))
    keys = [tuple(level[position] for level in levels.values()) for position in present]
    return pd.concat(present.values(), keys=keys, names=list(levels))


def under_variants(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The tables of a tree's children as one. A child's own variants are named like paths: `child/variant`."""
    parts = {}
    for name, table in tables.items():
        require_free([VARIANT], table.columns)
        if VARIANT in table.index.names:
            groups = table.groupby(level=VARIANT, sort=False)
            parts.update({f"{name}/{inner}": rows.droplevel(VARIANT) for inner, rows in groups})
        else:
            parts[name] = table
    return pd.concat(parts, names=[VARIANT])

"""The draws as a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.engine.results import join_tables
from xrmcmc.errors import for_each_variant, require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW, PARAMETER
from xrmcmc.runs.labels import element_labels, labels_along, run_levels
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import presence_values
from xrmcmc.runs.variables import arranged, element_dims, with_draws
from xrmcmc.runs.variants.each import each_run


def to_dataframe(run: xr.Dataset | dict[str, xr.Dataset], *, form: str = "wide") -> Any:
    """The table of a Dataset, or of each of a tree's children."""
    require_choice("form", form, ("wide", "long"))
    parts = for_each_variant(_tables, run) if isinstance(run, dict) else {"": _tables(run)}
    # Only the mark can say that an empty row is a draw. If one run needs it, a run without it would look unmarked.
    with_mark = any(
        _has_empty_rows(table)
        for runs, tables in parts.values()
        for table, odd in zip(tables, runs.marks.unexplained)
        if not odd
    )
    joined = {name: _joined(runs, tables, form, with_mark) for name, (runs, tables) in parts.items()}
    return joined if isinstance(run, dict) else joined[""]


def _tables(run: xr.Dataset) -> tuple[Runs, list[pd.DataFrame]]:
    runs = Runs(run.drop_vars([name for name in run.data_vars if names.group_of(name) and not _is_selected(run[name])]))
    runs = runs.holding(runs.data.compute())
    return runs, [_wide(Runs(single)) for _, single in each_run(runs)]


def _joined(runs: Runs, tables: list[pd.DataFrame], form: str, with_mark: bool) -> pd.DataFrame:
    if with_mark:
        tables = [t.assign(**{names.PRESENT: np.nan if odd else 1.0}) for t, odd in zip(tables, runs.marks.unexplained)]
    table = join_tables(runs, tables if form == "wide" else [_long(table) for table in tables])
    if levels := [name for name in run_levels(runs) if name != names.VARIANT]:
        table.attrs[names.RUNS_ATTRIBUTE] = levels
    return table if form == "wide" else table.reset_index()


def _has_empty_rows(table: pd.DataFrame) -> bool:
    if not table.shape[1] or not (gaps := table.iloc[:, 0].isna()).any():
        return False
    return bool(table.loc[gaps, ~table.columns.isin(names.MARKS)].isna().all(axis=1).any())


def _is_selected(array: xr.DataArray) -> bool:
    return names.SELECTED_ATTRIBUTE in array.attrs


def _wide(runs: Runs) -> pd.DataFrame:
    run, marks = runs.data, runs.marks
    variables = {name: v for name, v in with_draws(run).items() if not names.is_mark(name)}
    if alone := [name for name, v in variables.items() if CHAIN not in v.dims and not names.is_statistic(name)]:
        raise ValueError(f"{alone[0]!r} has no chains, so it has no rows among the others. Leave it out with select().")
    for mark, holds in ((names.WARMUP_REMOVED, marks.warmup_removed[0]), (names.ENSEMBLE, marks.ensemble[0])):
        if holds.any():
            variables[mark] = xr.Variable((), np.int8(1)) if holds.all() else xr.Variable(CHAIN, presence_values(holds))
    for fact in (names.NESTED, names.PARETO_K):
        if fact in run.variables and not run.variables[fact].ndim:
            variables[fact] = run.variables[fact]
    if names.LOG_WEIGHT in run.coords:
        variables[names.LOG_WEIGHT] = run.variables[names.LOG_WEIGHT]
    index = pd.MultiIndex.from_product([labels_along(run, CHAIN), labels_along(run, DRAW)], names=[CHAIN, DRAW])
    # Neighbours of one type share a block, since pandas is slow to join many.
    groups: list[tuple[list[np.ndarray], list[str]]] = []
    for name, variable in variables.items():
        dims = element_dims(variable)
        values = arranged(variable, (CHAIN, DRAW, *dims), run.sizes)
        if not groups or groups[-1][0][0].dtype != values.dtype:
            groups.append(([], []))
        groups[-1][0].append(values.reshape(len(index), -1))
        groups[-1][1].extend(element_labels(run, name, dims))
    blocks = [pd.DataFrame(np.concatenate(parts, axis=1), index, labels, copy=False) for parts, labels in groups]
    table = blocks[0] if len(blocks) == 1 else pd.concat(blocks, axis=1) if blocks else pd.DataFrame(index=index)
    # Empty draws that no mark calls padding keep their rows, so that the run still fails `check`.
    return table if marks.present is None or marks.unexplained[0] else table[marks.present[0].ravel()]


def _long(wide: pd.DataFrame) -> pd.DataFrame:
    rows, columns = wide.shape
    parameters = pd.Categorical.from_codes(np.repeat(np.arange(columns), rows), wide.columns)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(wide.dtypes)):
        wide = wide.astype(float)
    values = {PARAMETER: parameters, "value": wide.to_numpy().ravel(order="F")}
    return pd.DataFrame(values, wide.index[np.tile(np.arange(rows), columns)])

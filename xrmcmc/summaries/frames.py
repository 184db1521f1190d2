"""The draws as a DataFrame."""

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.labels import PARAMETER, element_labels, labels_along
from xrmcmc.runs.prepare import element_dims, with_draws
from xrmcmc.runs.results import join_tables
from xrmcmc.runs.runs import each_run
from xrmcmc.runs.survey import Survey


def to_dataframe(run: xr.Dataset, *, form: str = "wide") -> pd.DataFrame:
    require_choice("form", form, ("wide", "long"))
    survey = Survey(run.compute() if run.__dask_graph__() else run)
    tables = [_wide(single) if single.sizes[DRAW] else None for _, single in each_run(survey)]
    if form == "wide":
        return join_tables(survey, tables)
    return join_tables(survey, [None if table is None else _long(table) for table in tables]).reset_index()


def _wide(run: xr.Dataset) -> pd.DataFrame:
    survey = Survey(run)
    variables = {name: v for name, v in with_draws(run).items() if name != names.PRESENT}
    if alone := [name for name, v in variables.items() if CHAIN not in v.dims and not names.is_statistic(name)]:
        raise ValueError(f"{alone[0]!r} has no chains, so it has no rows among the others. Leave it out with select().")
    for mark in (names.WARMUP_REMOVED, names.ENSEMBLE):
        if survey.marked(mark).values.all():
            variables[mark] = xr.Variable((), np.int8(1))
    index = pd.MultiIndex.from_product([labels_along(run, CHAIN), labels_along(run, DRAW)], names=[CHAIN, DRAW])
    # Neighbours of one type share a block, since pandas is slow to join many.
    groups: list[tuple[list[np.ndarray], list[str]]] = []
    for name, variable in variables.items():
        dims = element_dims(variable)
        sizes = {CHAIN: run.sizes[CHAIN], DRAW: run.sizes[DRAW], **{dim: run.sizes[dim] for dim in dims}}
        values = (variable if variable.dims == tuple(sizes) else variable.set_dims(sizes)).values
        if not groups or groups[-1][0][0].dtype != values.dtype:
            groups.append(([], []))
        groups[-1][0].append(values.reshape(len(index), -1))
        groups[-1][1].extend(element_labels(run, name, dims))
    blocks = [pd.DataFrame(np.concatenate(parts, axis=1), index, labels, copy=False) for parts, labels in groups]
    table = blocks[0] if len(blocks) == 1 else pd.concat(blocks, axis=1)
    if survey.seen is None:
        return table
    return table[survey.presence().notnull().any(survey.dims).values.ravel()]


def _long(wide: pd.DataFrame) -> pd.DataFrame:
    rows, columns = wide.shape
    parameters = pd.Categorical.from_codes(np.repeat(np.arange(columns), rows), wide.columns)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(wide.dtypes)):
        wide = wide.astype(float)
    values = {PARAMETER: parameters, "value": wide.to_numpy().ravel(order="F")}
    return pd.DataFrame(values, wide.index[np.tile(np.arange(rows), columns)])

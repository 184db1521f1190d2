"""Weighted rows: whole weights count repeats of a row, and any others are importance weights."""

import dataclasses
import re
from collections.abc import Hashable

import numpy as np
import xarray as xr

from xrmcmc.errors import require_choice
from xrmcmc.io.limits import require_memory
from xrmcmc.io.tables.columns import Columns
from xrmcmc.io.tables.grid import RowError
from xrmcmc.io.tables.options import Column
from xrmcmc.numerics.threads import for_each
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_WEIGHT, PRESENT
from xrmcmc.runs.marks import presence_values

WEIGHT = "weight__"  # What the column is called until `apply_weights` takes it.
_MOST_REPEATS = 10**7  # Larger numbers look whole only because their decimals were not printed.
_LIKE_WEIGHTS = re.compile(r"\.?(?:(?:log|ln)[_. ]?(?:weights?|wt|w)|weights?|multiplicity)", re.IGNORECASE)
_LIKE_LOGS = re.compile(r"\.?(?:log|ln)", re.IGNORECASE)


def name_weights(columns: Columns, weight: Column, *, may_ask: bool) -> Columns:
    """Rename the column that `weight=` names. Without it, ask about one that may hold weights or be a parameter."""
    if weight is None and may_ask and LOG_WEIGHT not in columns.names:
        for column, name in enumerate(columns.names):
            is_suspect = name[-1:].isalpha() and _LIKE_WEIGHTS.fullmatch(name) and columns.dtypes[column].kind in "iuf"
            if is_suspect and (_LIKE_LOGS.match(name) or not (columns.column(column) < 0).any()):
                raise ValueError(
                    f"The column {name!r} may hold the weights of the rows, or be a parameter. "
                    f"Give weight={name!r} for weights, or weight=False for a parameter."
                )
    if not weight:
        return columns
    require_choice("weight column", weight, columns.names)
    column = columns.names.index(weight)
    if columns.dtypes[column].kind not in "biuf":
        raise ValueError(f"The weights in {weight!r} must be numbers.")
    is_log = bool(_LIKE_LOGS.match(weight))
    if not is_log:
        require_weights(columns.column(column).astype(float))
    ours = LOG_WEIGHT if is_log else WEIGHT
    return dataclasses.replace(columns, names=[ours if name == weight else name for name in columns.names])


def require_weights(weights: np.ndarray) -> None:
    """Refuse a column of weights unless all are finite, none is negative and some are positive."""
    if not (is_sound := (weights >= 0) & (weights < np.inf)).all():
        row = int(is_sound.argmin())
        raise RowError(f"The weight {weights[row]:g} is not a finite number of 0 or more. Mend that row.", row)
    if not weights.any():
        raise RowError("Every weight is 0, so there are no draws.")


def apply_weights(run: xr.Dataset, *, may_repeat: bool = True) -> xr.Dataset:
    """Turn the variable `WEIGHT`, which is NaN at padding, into repeated draws or into log weights."""
    weights, run = run.variables[WEIGHT].astype(float), run.drop_vars(WEIGHT)
    counts = weights.fillna(0).values
    is_one_run = set(run.dims) >= set(weights.dims) == {CHAIN, DRAW} and run[DRAW].values.min() >= 0
    if may_repeat and is_one_run and counts.max() <= _MOST_REPEATS and (counts == np.round(counts)).all():
        return _repeat(run, counts.astype(np.int64))
    with np.errstate(divide="ignore"):
        return run.assign({LOG_WEIGHT: np.log(weights)})


def _repeat(run: xr.Dataset, counts: np.ndarray) -> xr.Dataset:
    """Repeat each (chain, draw) so many times. The draws are then numbered from 0."""
    lengths = counts.sum(axis=1)
    draws = int(lengths.max())
    sampled = {name: run.variables[name] for name in run.data_vars if DRAW in run.variables[name].dims}
    size = (sum(variable.size for variable in sampled.values()) / counts.size + 2) * len(counts) * draws * 8
    require_memory(size, "Repeating each row by its weight", "Load some of the columns with variables=.")
    sources = [np.repeat(np.arange(counts.shape[1]), own) for own in counts]
    repeated = dict(sampled)

    def fill(name: Hashable) -> None:
        variable = sampled[name]
        values = variable.values
        if lengths.min() < draws and values.dtype.kind in "biu":
            values = values.astype(float)
        out = np.empty((len(counts), draws, *values.shape[2:]), values.dtype)
        for chain, source in enumerate(sources):
            np.take(values[chain], source, axis=0, out=out[chain, : len(source)], mode="clip")
            if len(source) < draws:
                out[chain, len(source) :] = "NaT" if values.dtype.kind in "mM" else np.nan
        repeated[name] = xr.Variable(variable.dims, out, variable.attrs)

    for_each(fill, list(sampled))
    repeated[PRESENT] = xr.Variable((CHAIN, DRAW), presence_values(np.arange(draws) < lengths[:, None]))
    return run.drop_dims(DRAW).assign(repeated).assign_coords({DRAW: np.arange(draws)})

"""Runs from DataFrames."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import require_choice
from xrmcmc.io.tables.columns import (
    PARAMETER,
    SPARE_COUNTERS,
    VALUE,
    Columns,
    find_keys,
    long_run,
    wide_run,
    without_copy,
)
from xrmcmc.io.tables.grid import Keys, require_variant_labels
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT


def from_dataframe(frame: pd.DataFrame, *, chain: str | None = None, draw: str | None = None) -> xr.Dataset:
    """A run from a DataFrame with one column per element, or with `parameter` and `value` columns.

    Chain, draw and variant may be columns or index levels; `chain=` and `draw=` name them if the usual
    names do not. Other named index levels become dimensions of the columns that vary along them.

    >>> frame = pd.DataFrame({"chain": [1, 1, 2, 2], "draw": [0, 1, 0, 1], "b[1]": 0.5, "b[2]": 1.5})
    >>> dict(from_dataframe(frame).sizes)
    {'chain': 2, 'draw': 2, 'b_dim_0': 2}
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"Expected a DataFrame, not a {type(frame).__name__}.")
    if frame.columns.nlevels > 1:
        raise ValueError("The columns have several levels. Join them into names such as 'theta[1]'.")
    levels = [name for name in frame.index.names if name is not None]
    names = [*map(str, levels), *map(str, frame.columns.tolist())]
    roles = find_keys(names)
    for role, name in ((CHAIN, chain), (DRAW, draw)):
        if name is not None:
            require_choice(f"{role} column", name, names)
            roles = {r: p for r, p in roles.items() if names[p] != name} | {role: names.index(name)}

    def labels(position: int) -> pd.Index:
        if position < len(levels):
            return frame.index.get_level_values(levels[position])
        return pd.Index(frame.iloc[:, position - len(levels)])

    if PARAMETER in roles and labels(roles[PARAMETER]).dtype.kind in "biuf":
        del roles[PARAMETER], roles[VALUE]
    keys = Keys(len(frame), {role: labels(position) for role, position in roles.items()})
    keys.draw_name = names[roles[DRAW]] if DRAW in roles else DRAW
    if not len(frame):
        raise ValueError("The table has no draws.")
    if VARIANT in roles and roles[VARIANT] >= len(levels):
        require_variant_labels(keys)
    key_names = {names[position] for position in roles.values()} | set(SPARE_COUNTERS)
    for position, level in enumerate(levels):
        # A level that only repeats a key or numbers the rows is no dimension.
        if names[position] not in key_names and not (own := labels(position)).is_unique:
            keys.labels[level] = own

    rest = np.array([i for i, name in enumerate(names[len(levels) :]) if name not in key_names], int)
    dtypes = frame.dtypes.to_numpy()[rest].tolist()
    plain = {dtype: _numpy_dtype(dtype) for dtype in set(dtypes)}

    def take(positions: np.ndarray, dtype: np.dtype) -> np.ndarray:
        part = frame.iloc[:, without_copy(rest[positions])]
        if all(isinstance(own, np.dtype) for own in plain):
            return part.to_numpy(dtype)
        return part.to_numpy(dtype, na_value=np.nan) if dtype.kind in "fO" else part.to_numpy(dtype)

    columns = Columns([names[len(levels) + i] for i in rest.tolist()], [plain[d] for d in dtypes], take)
    if PARAMETER not in roles:
        return wide_run(columns, keys)
    parameters, values = keys.labels.pop(PARAMETER), keys.labels.pop(VALUE)
    try:
        numbers = pd.to_numeric(values)
    except (ValueError, TypeError) as error:
        raise ValueError(f"The column {names[roles[VALUE]]!r} must hold numbers: {error}.") from None
    return long_run(columns, keys, parameters, np.asarray(numbers, _numpy_dtype(numbers.dtype)))


def _numpy_dtype(dtype: Any) -> np.dtype:
    """Nullable numbers become floats, and pandas' other own types objects."""
    return dtype if isinstance(dtype, np.dtype) else np.dtype(float if dtype.kind in "biuf" else object)

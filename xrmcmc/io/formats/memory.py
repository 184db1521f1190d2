"""Runs from arrays and DataFrames."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import require_choice, require_count
from xrmcmc.io.assemble import element_dims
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
from xrmcmc.io.tables.grid import Keys
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT
from xrmcmc.runs.marks import mark_warmup_removed

# NumPyro's extra fields and the fields of BlackJAX's info.
_STATISTICS = {
    "accept_prob": "accept_stat__",
    "acceptance_rate": "accept_stat__",
    "diverging": "divergent__",
    "is_accepted": "accepted__",
    "is_divergent": "divergent__",
    "logdensity": "lp__",
    "num_integration_steps": "n_leapfrog__",
    "num_steps": "n_leapfrog__",
    "num_trajectory_expansions": "treedepth__",
}


def from_arrays(
    arrays: Mapping[str, Any],
    *,
    axes: Sequence[str] = (CHAIN, DRAW),
    dims: Mapping[str, str | Sequence[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
    statistics: Mapping[str, Any] | None = None,
    warmup: int | None = None,
) -> xr.Dataset:
    """A run from a dict of arrays, such as NumPyro's `get_samples(group_by_chain=True)`.

    `axes` names the leading axes: `("draw", "chain")` for a BlackJAX scan over vectorised chains, or
    `("draw",)` for one chain. `dims` names the others. `warmup` counts the leading draws that are warm-up;
    give 0 if it has been removed already, as NumPyro does.

    >>> run = from_arrays({"theta": np.zeros((4, 100, 2))}, dims={"theta": "school"}, warmup=0)
    >>> dict(run.sizes)
    {'chain': 4, 'draw': 100, 'school': 2}
    """
    leading = (axes,) if isinstance(axes, str) else tuple(axes)
    require_choice("axes", leading, [(CHAIN, DRAW), (DRAW, CHAIN), (DRAW,)])
    named = _named(arrays) | dict(_statistic(*item) for item in _named(statistics or {}).items())
    if not named:
        raise ValueError("There are no arrays. Give a dict of them, such as {'mu': draws}.")
    for name in dims or {}:
        require_choice("variable in dims=", name, named)

    variables: dict[Hashable, xr.Variable] = {}
    expected: tuple[int, ...] = ()
    for name, array in named.items():
        if isinstance(array, list | tuple) and len({np.shape(part) for part in array}) > 1:
            raise ValueError(
                f"The chains of {name!r} differ in length. Cut them alike, or pass a table to from_dataframe."
            )
        values = array if hasattr(array, "__dask_graph__") else np.asarray(array)
        expected = expected or values.shape[: len(leading)]
        if values.ndim < len(leading) or values.shape[: len(leading)] != expected:
            raise ValueError(
                f"{name!r} has shape {values.shape}, but every array must start with the same {leading}. "
                "With NumPyro pass group_by_chain=True; for other layouts give axes=."
            )
        own = (dims or {}).get(name, element_dims(name, values.ndim - len(leading)))
        own = (own,) if isinstance(own, str) else tuple(own)
        if len(leading + own) != values.ndim:
            raise ValueError(f"{name!r} has shape {values.shape}, which does not fit {leading + own}.")
        values = values.swapaxes(0, leading.index(CHAIN)) if CHAIN in leading else values[None]
        variables[name] = xr.Variable((CHAIN, DRAW, *own), values)

    sizes = {dim: size for variable in variables.values() for dim, size in variable.sizes.items()}
    run = xr.Dataset(variables, {**{dim: np.arange(size) for dim, size in sizes.items()}, **(coords or {})})
    if warmup is None:
        return run
    if require_count("warmup", warmup, least=0) >= sizes[DRAW]:
        raise ValueError(f"warmup={warmup} leaves none of the {sizes[DRAW]} draws. Give a smaller number.")
    return mark_warmup_removed(run.assign_coords({DRAW: np.arange(sizes[DRAW]) - warmup}) if warmup else run)


def _named(arrays: Any, prefix: str = "") -> dict[str, Any]:
    """Flatten nested dicts and named tuples, as JAX samplers return them."""
    arrays = arrays._asdict() if hasattr(arrays, "_asdict") else arrays
    if not isinstance(arrays, Mapping):
        raise TypeError(f"Expected a dict of arrays, such as {{'mu': draws}}, not a {type(arrays).__name__}.")
    flat: dict[str, Any] = {}
    for name, array in arrays.items():
        nested = isinstance(array, Mapping) or hasattr(array, "_asdict")
        flat |= _named(array, f"{prefix}{name}.") if nested else {f"{prefix}{name}": array}
    return flat


def _statistic(name: str, values: Any) -> tuple[str, Any]:
    if name == "potential_energy":
        return "lp__", -np.asarray(values)
    return _STATISTICS.get(name, f"{name.removesuffix('__')}__"), values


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
    key_names = {names[position] for position in roles.values()} | set(SPARE_COUNTERS)
    for position, level in enumerate(levels):
        # A level that only repeats a key or numbers the rows is no dimension.
        if names[position] not in key_names and not (own := labels(position)).is_unique:
            keys.labels[level] = own

    rest = np.array([i for i, name in enumerate(names[len(levels) :]) if name not in key_names], int)
    if _is_one_group_of_several(frame):  # The parameters of the others are empty columns here.
        rest = rest[frame.notna().any().to_numpy()[rest]]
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


def _is_one_group_of_several(frame: pd.DataFrame) -> bool:
    if "name" in vars(frame):  # How groupby().apply() labels the frames that it passes.
        return True
    index = frame.index
    if not isinstance(index, pd.MultiIndex) or VARIANT not in index.names:
        return False
    level = index.names.index(VARIANT)
    return len(index.levels[level]) > 1 and np.ptp(index.codes[level]) == 0


def _numpy_dtype(dtype: Any) -> np.dtype:
    """Nullable numbers become floats, and pandas' other own types objects."""
    return dtype if isinstance(dtype, np.dtype) else np.dtype(float if dtype.kind in "biuf" else object)

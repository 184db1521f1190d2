"""Runs from dicts of arrays."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import require_choice, require_count, warn
from xrmcmc.io.tables.variables import element_dims
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY
from xrmcmc.runs.marks import mark_present, mark_warmup_removed
from xrmcmc.runs.statistics import NEGATED, statistic_names


def from_arrays(
    arrays: Mapping[str, Any],
    *,
    axes: Sequence[str] | None = None,
    dims: Mapping[str, str | Sequence[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
    statistics: Mapping[str, Any] | None = None,
    warmup: int | None = None,
) -> xr.Dataset:
    """Make a run from a dict of arrays, such as a sampler of your own or BlackJAX returns.

    Parameters
    ----------
    arrays
        A dict or named tuple of arrays that all begin with the same `axes`. In a nested one, names are joined by dots.
    axes
        What the leading axes are: `("chain", "draw")` by default, `("draw", "chain")` as from a scan over vectorised
        chains, or `("draw",)` for one chain.
    dims
        The names of each array's other axes, such as `{"theta": "school"}`. The default is `theta_dim_0` and so on.
    coords
        Labels by dimension, such as `{"school": ["north", "south"]}`. By default they count from 0.
    statistics
        The sampler's own arrays, in the same layout. NumPyro's and BlackJAX's names, such as `diverging`, become ours.
    warmup
        How many of the leading draws are warm-up; 0 says that it has been removed. Without it, `warmup()` on the
        result drops the first half.

    Returns
    -------
    xarray.Dataset
        The run, along `chain`, `draw` and the other dimensions. NumPy and dask arrays are shared, not copied.

    Notes
    -----
    Chains of unequal length are refused: pass a table to `from_dataframe`. NaN is taken for the sampler's, never for
    padding. If `axes` is left out and there are more chains than draws, a warning says that they may be swapped.

    Examples
    --------
    >>> run = from_arrays({"theta": np.zeros((4, 100, 2))}, dims={"theta": "school"}, warmup=0)
    >>> dict(run.sizes)
    {'chain': 4, 'draw': 100, 'school': 2}
    """
    run = unmarked_run(
        arrays, axes=(CHAIN, DRAW) if axes is None else axes, dims=dims, coords=coords, statistics=statistics
    )
    chains, draws = run.sizes[CHAIN], run.sizes[DRAW]
    if axes is None and chains > draws:
        warn(
            f"The arrays have {chains:,} chains of only {draws:,} draws, so their axes may be swapped. "
            "Say which is which with axes=('draw', 'chain') or axes=('chain', 'draw')."
        )
    if warmup is None:
        return mark_present(run)
    if require_count("warmup", warmup, least=0) >= draws:
        raise ValueError(f"warmup={warmup} leaves none of the {draws} draws. Give a smaller number.")
    return mark_present(mark_warmup_removed(run.assign_coords({DRAW: np.arange(draws) - warmup}) if warmup else run))


def unmarked_run(
    arrays: Mapping[str, Any],
    *,
    axes: Sequence[str],
    dims: Mapping[str, str | Sequence[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
    statistics: Mapping[str, Any] | None = None,
) -> xr.Dataset:
    """The variables and coordinates of `from_arrays`."""
    leading = (axes,) if isinstance(axes, str) else tuple(axes)
    require_choice("axes", leading, [(CHAIN, DRAW), (DRAW, CHAIN), (DRAW,)])
    named = _named(arrays) | _under_our_names(_named(statistics or {}))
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
    return xr.Dataset(variables, {**{dim: np.arange(size) for dim, size in sizes.items()}, **(coords or {})})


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


def _under_our_names(statistics: dict[str, Any]) -> dict[str, Any]:
    for name in list(statistics):
        if name.rpartition(".")[2] in NEGATED and LOG_DENSITY not in statistics:
            statistics[LOG_DENSITY] = -np.asarray(statistics.pop(name))
    return {ours: statistics[name] for name, ours in statistic_names(statistics).items()}

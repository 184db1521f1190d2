"""Runs from dicts of arrays."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import require_choice, require_count
from xrmcmc.io.assemble import element_dims
from xrmcmc.runs.conventions import CHAIN, DRAW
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

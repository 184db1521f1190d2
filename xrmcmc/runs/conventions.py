"""The names and marks that make a Dataset a run."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

CHAIN = "chain"
DRAW = "draw"
VARIANT = "variant"
PARENT_CHAIN = "parent_chain"
HALF = "half_chain"  # After a split, the two chains of a variable that had no chain dimension.
LOG_DENSITY = "lp__"
DIVERGENT = "divergent__"
ENERGY = "energy__"

# Marks are variables because xr.concat keeps those per run. A run has a mark where it is not NaN.
WARMUP_REMOVED = "warmup_removed__"
ENSEMBLE = "ensemble__"
PRESENT = "present__"  # 1 where a chain has a draw, NaN where it is padded.
MARKS = (WARMUP_REMOVED, ENSEMBLE, PRESENT)

# Coordinate attributes repeat the marks for a DataArray, which has no room for variables.
WARMUP_ATTRIBUTE = "warmup"
ENSEMBLE_ATTRIBUTE = "ensemble"
DROPPED_ATTRIBUTE = "warmup_dropped"
REMOVED_FROM_ATTRIBUTE = "warmup_removed_from"
PADDED_ATTRIBUTE = "padded"
GROUP_ATTRIBUTE = "grouped_by"
SELECTED_ATTRIBUTE = "selected"

# What `combine` keeps of each variant that its arrays cannot hold, as JSON.
VARIANT_RECORD = "variant_record__"


def is_statistic(name: Hashable) -> bool:
    """Whether a variable describes the sampler, not the model."""
    return str(name).endswith("__")


def is_log_likelihood(name: Hashable) -> bool:
    """Whether a variable holds pointwise log-likelihood."""
    return name == "log_lik" or str(name).startswith("log_lik_")


def is_summarised(name: Hashable) -> bool:
    """Whether a variable with draws is covered without being selected."""
    return name == LOG_DENSITY or not (is_statistic(name) or is_log_likelihood(name))


def in_group(group: str, name: Hashable) -> str:
    """The name in a run of a variable from one of ArviZ's further groups. Like a statistic's, it ends in `__`.

    >>> in_group("prior", "mu")
    'prior__mu__'
    """
    return f"{group}__{name}__"


def group_of(name: Hashable) -> tuple[str, str] | None:
    """The group and name that `in_group` was given, or None for any other variable.

    >>> group_of("posterior_predictive__y__"), group_of("lp__")
    (('posterior_predictive', 'y'), None)
    """
    group, _, rest = str(name).partition("__")
    return (group, rest[:-2]) if group and len(rest) > 2 and rest.endswith("__") else None


def mark_warmup_removed(run: xr.Dataset) -> xr.Dataset:
    """Record that every draw with a label of 0 or more is a kept draw."""
    return _mark(run, WARMUP_REMOVED, DRAW, {WARMUP_ATTRIBUTE: "removed"})


def mark_ensemble(run: xr.Dataset) -> xr.Dataset:
    """Record that the chains are walkers of one ensemble, and so not independent."""
    return _mark(run, ENSEMBLE, CHAIN, {ENSEMBLE_ATTRIBUTE: "walkers"})


def presence_values(present: np.ndarray) -> np.ndarray:
    """What `PRESENT` holds, given where chains have draws."""
    return np.where(present, np.float32(1), np.float32("nan"))


def mark_padded(run: xr.Dataset) -> xr.Dataset:
    """Record that whole draws or chains of NaN are to be expected."""
    return with_attributes(run, DRAW, {PADDED_ATTRIBUTE: "with NaN"})


def with_attributes(run: xr.Dataset, dim: Hashable, attributes: dict[str, str]) -> xr.Dataset:
    """Add attributes to a dimension's coordinate, numbering it if it has none."""
    run = run.copy() if dim in run.coords else run.assign_coords({dim: np.arange(run.sizes[dim])})
    run.variables[dim].attrs = {**run.variables[dim].attrs, **attributes}
    return run


def _mark(run: xr.Dataset, variable: str, dim: str, attributes: dict[str, str]) -> xr.Dataset:
    run = with_attributes(run, dim, attributes)
    mark = run.variables.get(variable)
    if mark is None or mark.ndim or mark.dtype != np.int8 or mark.values != 1:
        run[variable] = xr.Variable((), np.int8(1))
    return run

"""Reading a run's importance weights."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xrmcmc.runs.cells import per_cell
from xrmcmc.runs.conventions import LOG_WEIGHT, MARKS
from xrmcmc.runs.marks import Marks, scope_of


def read_log_weights(run: xr.Dataset, marks: Marks, labels: np.ndarray) -> list[np.ndarray | None] | None:
    """Each run's log weights, shaped (chain, draw), or None where its kept draws weigh the same."""
    if LOG_WEIGHT not in run.variables:
        if scope_of(run).get("weighted") and not any(mark in run.variables for mark in MARKS):
            raise ValueError(
                f"These draws were cut from a weighted run, and have left {LOG_WEIGHT!r} behind. "
                "Choose variables from the whole Dataset, as in run.mcmc.select('mu')."
            )
        return None
    if marks.are_changed:
        raise ValueError(
            f"Arithmetic on the whole Dataset has changed {LOG_WEIGHT!r} too. Use run.mcmc.derive(...) instead."
        )
    _require_own(run, marks.gained)
    values = per_cell(run.variables[LOG_WEIGHT], run, marks.dims).astype(float)
    kept = np.broadcast_to((True if marks.present is None else marks.present) & (labels >= 0), values.shape)
    each = [_checked(own, own[cells]) for own, cells in zip(values, kept)]
    return None if all(own is None for own in each) else each


def _require_own(run: xr.Dataset, gained: Hashable | None) -> None:
    if gained in run.sizes and gained not in run.variables[LOG_WEIGHT].dims:
        raise ValueError(f"{gained!r} may join runs, but {LOG_WEIGHT!r} does not vary along it. Use xrmcmc.combine.")


def _checked(values: np.ndarray, kept: np.ndarray) -> np.ndarray | None:
    if np.isnan(kept).all():  # An unweighted variant among weighted ones.
        return None
    if not (kept < np.inf).all() or not (kept > -np.inf).any():
        raise ValueError(
            f"{LOG_WEIGHT!r} is NaN or +inf at some kept draws, or -inf at all of them. "
            "Give every draw a finite log weight, or -inf to leave it out."
        )
    return None if (kept == kept[0]).all() else values

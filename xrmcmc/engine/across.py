"""Sums over the elements of each draw, where an estimator sums over the draws of each element."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.engine import lazy
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.runs.layout import Runs

_SLAB_VALUES = 1 << 16  # Several arrays of this size stay in cache together.
_FLAGS_ONLY = Estimator(lambda block: block.undefined(), weights="ignore")


def summed(terms: Callable[[Any], list[Any]], values: Any, used: np.ndarray, run_axes: int) -> np.ndarray:
    """The sums of some functions of the values over the elements that are `used`, shaped (term, run, chain, draw).

    The values are shaped (run dimensions..., element dimensions..., chain, draw), and `used` lacks the last two axes.
    Only a few draws, or one chunk of dask's, are worked on at a time.
    """
    axes, everything = tuple(range(run_axes, values.ndim - 2)), bool(used.all())

    def sums(part: Any) -> Any:
        kept = terms(part) if everything else [np.where(used[..., None, None], term, 0) for term in terms(part)]
        return np.stack([term.sum(axis=axes, dtype=float) for term in kept])

    with np.errstate(all="ignore"):
        if lazy.is_pending(values):
            (out,) = lazy.computed([sums(values)])
        else:
            length = values.shape[-1]
            step = max(8, _SLAB_VALUES * length // max(values.size, 1))
            out = np.concatenate([sums(values[..., first : first + step]) for first in range(0, length, step)], axis=-1)
    return out.reshape(len(out), -1, *values.shape[-2:])


def total(runs: Runs, variable: xr.Variable, used: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A variable's sum in each draw, shaped (run, chain, draw), and which of the `used` elements went into it.

    Absent elements are left out. Any other NaN spoils its draw.
    """
    values = runs.arranged(variable)
    used = np.ones(values.shape[:-2], np.bool_) if used is None else used
    (sums,) = summed(lambda part: [part], values, used, len(runs.dims))
    if (np.isnan(sums) & runs.present & (runs.labels >= 0)).any():
        absent = Measurement(runs.holding(xr.Dataset({"x": variable})), _FLAGS_ONLY, ["x"]).absent
        used = used & ~absent.reshape(used.shape)
        (sums,) = summed(lambda part: [part], values, used, len(runs.dims))
    return sums, used

"""Finding where a run has any value, while reading as little of it as will do."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import count, islice
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.runs.chunks import on_chunks
from xrmcmc.runs.padding import Frame
from xrmcmc.runs.prepare import is_lazy

_LAZY_WITNESSES = 4


def find_seen(witnesses: list[xr.Variable], arrange: Callable[[xr.Variable], Any], frame: Frame) -> Any:
    """Where any witness has a value: None for everywhere, else a NumPy or a dask array."""
    if not witnesses or any(v.dtype.kind in "biu" for v in witnesses):
        return None
    by_size, runs = sorted(witnesses, key=lambda v: math.prod(v.shape)), len(frame.dims)
    seen: Any = False
    for values in (arrange(v) for v in by_size if not is_lazy(v)):
        first = values[(slice(None),) * runs + (0,) * (values.ndim - 2 - runs)]
        # All padding touches the first chain or the last draw.
        if not (np.isnan(first[..., 0, :]).any() or np.isnan(first[..., -1]).any()):
            return None
        seen = seen | _has_values(values, runs=runs)
        if seen.all():
            return None
    lazy = [arrange(v) for v in islice(filter(is_lazy, by_size), _LAZY_WITNESSES)]
    return _lazily_seen(lazy, seen, runs) if lazy else seen


def axes_that_variables_lack(witnesses: list[xr.Variable], frame: Frame) -> tuple[int, ...]:
    """A concat puts its dimension first, and leaves a whole variable NaN where a run lacks it."""
    if frame.certain or not frame.dims or len(witnesses) < 2:
        return ()
    if any(is_lazy(v) or v.dims[0] != frame.dims[0] for v in witnesses):
        return ()
    for values in (v.values for v in witnesses if v.dtype.kind == "f"):
        suspects = np.flatnonzero(np.isnan(values.flat[:: values[0].size]))
        if len(suspects) < len(values) and any(np.isnan(values[i]).all() for i in suspects):
            return (0,)
    return ()


def _has_values(*arrays: np.ndarray, runs: int) -> np.ndarray:
    """Where any of the arranged arrays has an element that is not NaN."""
    return reduce(np.logical_or, [~np.isnan(values).all(axis=tuple(range(runs, values.ndim - 2))) for values in arrays])


def _lazily_seen(witnesses: list[Any], seen: Any, runs: int) -> Any:
    """Only each witness's first and last chunk of elements are read, so that the rest need not wait in memory."""
    axes, unused, arguments = tuple(range(runs + 2)), count(runs + 2), []
    for values in witnesses:
        elements = values.ndim - 2 - runs
        ends = (
            [values.blocks[(slice(None),) * runs + (end,) * elements] for end in (0, -1)]
            if math.prod(values.numblocks[runs:-2]) > 1
            else [values]
        )
        for end in ends:
            arguments += [end, (*axes[:runs], *islice(unused, elements), *axes[runs:])]
    found = on_chunks(partial(_has_values, runs=runs), axes, arguments, np.bool_)
    return found if seen is False else found | seen

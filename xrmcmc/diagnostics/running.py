"""A statistic as the run grows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.diagnostics.ess import ess_estimator
from xrmcmc.diagnostics.rhat import rhat_estimator
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.errors import require_choice, require_count
from xrmcmc.numerics.block import NO_CUTOFF, TOO_SHORT, Block
from xrmcmc.runs.layout import with_kept_draws

_FIRST_POINT = 12


def running(
    run: xr.Dataset,
    stat: str = "rhat",
    *,
    method: str | None = None,
    at: Sequence[int] | None = None,
    points: int = 20,
    **options: Any,
) -> xr.Dataset:
    require_choice("running statistic", stat, ("rhat", "ess", "mean"))
    runs = with_kept_draws(run)
    if runs.is_split:
        raise ValueError("running() follows whole chains, and splits each stretch itself. Call it without split().")
    if stat == "mean" and (method or options):
        raise ValueError("The running mean takes no method or other options.")
    method = method or {"rhat": "rank", "ess": "bulk", "mean": "pooled"}[stat]
    formula: Callable[[Block], np.ndarray] = (
        _mean if stat == "mean" else (rhat_estimator if stat == "rhat" else ess_estimator)(method, **options)
    )
    lengths = {layout.kept.longest for layout in runs.layouts} - {0}
    if at is None:
        ends = np.unique(np.concatenate([_evenly(length, require_count("points", points)) for length in lengths]))
    else:
        ends = np.unique([require_count("Each length in at", end) for end in np.atleast_1d(at)])
        if not len(ends) or ends[-1] > max(lengths):
            raise ValueError(f"at={at!r} must hold lengths from 1 to {max(lengths):,}, the kept draws per chain.")

    def estimate(block: Block) -> np.ndarray:
        out, taken = block.undefined(len(ends)), block.scratch.taken
        for column, end in enumerate(ends[ends <= block.lengths.max()]):
            block.scratch.reset(taken)
            part = block.first(end)
            out[:, column] = formula(part)
            last = end == ends[-1] or end == block.lengths.max()
            block.flags |= part.flags if last else part.flags & ~np.uint8(TOO_SHORT | NO_CUTOFF)
        return out

    measurement = Measurement(runs, Estimator(estimate, len(ends), weights="use")).announce()
    return measurement.arrays({"statistic": stat, "method": method}, {"draws": ends}, keep_units=stat == "mean")


def _mean(block: Block) -> np.ndarray:
    return block.pooled.mean


def _evenly(length: int, points: int) -> np.ndarray:
    points = min(points, length)
    return np.maximum(-(-np.arange(1, points + 1) * length // points), min(_FIRST_POINT, length))

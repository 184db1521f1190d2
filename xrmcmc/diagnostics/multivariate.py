"""R-hat and effective sample size of all elements together."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from xrmcmc.engine import lazy
from xrmcmc.engine.matrices import matrices
from xrmcmc.engine.measurement import require_equal_weights
from xrmcmc.errors import first_few, warn
from xrmcmc.numerics.block import TOO_SHORT, Chains
from xrmcmc.numerics.estimators import multivariate as core
from xrmcmc.numerics.estimators.ess import LEAST_DRAWS
from xrmcmc.runs.labels import coordinates_along, run_names, within
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.variables import covered_names

MOST_ELEMENTS = 10_000
Formula = Callable[[Chains, np.ndarray], float]


def rhat_multivariate(run: xr.Dataset, *, split: bool = False) -> xr.DataArray:
    return _jointly(run, core.rhat, split, 2, "rhat", "brooks-gelman")


def ess_multivariate(run: xr.Dataset) -> xr.DataArray:
    return _jointly(run, core.ess, False, 2 * LEAST_DRAWS, "ess", "vats-flegal-jones")


def _jointly(run: xr.Dataset, formula: Formula, split: bool, least: int, statistic: str, method: str) -> xr.DataArray:
    runs = with_kept_draws(run)
    if statistic == "ess":
        require_equal_weights(runs)
    task = partial(_each_run, runs.holding(xr.Dataset()), formula, split, least)
    values = lazy.on_whole(task, runs.data[covered_names(runs.data)], runs.shape)
    attributes = {"statistic": f"{statistic}_multivariate", "method": method}
    return xr.DataArray(values, coordinates_along(runs.data, runs.dims), runs.dims, statistic, attributes)


def _each_run(runs: Runs, formula: Formula, split: bool, least: int, draws: xr.Dataset) -> np.ndarray:
    runs, values, reduced = runs.holding(draws), [], []
    with matrices(runs, MOST_ELEMENTS, weighted=False) as blocks, np.errstate(all="ignore"):
        for (block, _), name in zip(blocks, run_names(runs)):
            chains = None if block.flags.any() or not len(block) else block.chains(split=split, least=least)
            if chains is None:
                values.append(np.nan)
                continue
            whiten = core.whitening(chains.sample)
            values.append(formula(chains, whiten))
            if len(whiten) >= chains.sample.size - chains.count or (np.isnan(values[-1]) and chains.count > 1):
                values[-1] = np.nan
                block.flags |= TOO_SHORT if len(whiten) else 0
            elif len(whiten) < len(block):
                reduced.append(within(f"{len(whiten)} of {len(block)} directions", name))
    if reduced:
        warn(
            "The covariance is singular, as when elements are constant or sum to 1, "
            f"so the non-singular part was used: {first_few(reduced)}."
        )
    return np.reshape(values, runs.shape)

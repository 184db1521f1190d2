"""R-hat and effective sample size of all elements together."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.numerics.block import TOO_SHORT, Chains
from xrmcmc.numerics.estimators import multivariate as core
from xrmcmc.numerics.estimators.ess import LEAST_DRAWS
from xrmcmc.runs.crossing import survey_of
from xrmcmc.runs.notices import within
from xrmcmc.runs.prepare import covered_names, is_lazy
from xrmcmc.runs.results import result_coordinates, run_names
from xrmcmc.runs.runs import matrices
from xrmcmc.runs.survey import Survey

MOST_ELEMENTS = 10_000
Formula = Callable[[Chains, np.ndarray], float]


def rhat_multivariate(run: xr.Dataset, *, split: bool = False) -> xr.DataArray:
    return _jointly(run, core.rhat, split, 2, "rhat", "brooks-gelman")


def ess_multivariate(run: xr.Dataset) -> xr.DataArray:
    return _jointly(run, core.ess, False, 2 * LEAST_DRAWS, "ess", "vats-flegal-jones")


def _jointly(run: xr.Dataset, formula: Formula, split: bool, least: int, statistic: str, method: str) -> xr.DataArray:
    survey = survey_of(run)
    if any(is_lazy(survey.run.variables[name]) for name in covered_names(survey.run)):
        import dask
        import dask.array as da

        task = dask.delayed(_after_loading)(survey.run, survey.shape, formula, split, least)
        values = da.from_delayed(task, survey.shape, float)
    else:
        values = _each_run(survey, formula, split, least)
    attributes = {"statistic": f"{statistic}_multivariate", "method": method}
    return xr.DataArray(values, result_coordinates(survey.run, survey.dims), survey.dims, statistic, attributes)


def _after_loading(run: xr.Dataset, shape: tuple[int, ...], formula: Formula, split: bool, least: int) -> np.ndarray:
    survey = Survey(run)
    if survey.shape != shape:
        raise ValueError(f"This dask-backed Dataset holds several runs. Say so with groupby({survey.dims[-1]!r}).")
    return _each_run(survey, formula, split, least)


def _each_run(survey: Survey, formula: Formula, split: bool, least: int) -> np.ndarray:
    values, reduced = [], []
    with matrices(survey, MOST_ELEMENTS) as blocks, np.errstate(all="ignore"):
        for (block, _), name in zip(blocks, run_names(survey)):
            chains = None if block.flags.any() else block.chains(split=split, least=least)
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
    return np.reshape(values, survey.shape)

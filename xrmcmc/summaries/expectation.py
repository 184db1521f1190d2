"""Monte Carlo estimates of any function of the draws."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.diagnostics.ess import ess_estimator
from xrmcmc.numerics.block import Block
from xrmcmc.numerics.estimators import ess as core
from xrmcmc.runs.blocks import Estimator
from xrmcmc.runs.conventions import DRAW, is_statistic
from xrmcmc.runs.crossing import Measurement, survey_of
from xrmcmc.runs.prepare import is_lazy, with_draws, without_marked_warmup
from xrmcmc.runs.selection import for_each_run
from xrmcmc.runs.survey import Survey
from xrmcmc.summaries.display import Table

Function = Callable[[xr.Dataset], Any]


def expect(run: xr.Dataset, function: Function | None, named: Mapping[str, Function]) -> Table:
    functions = dict(named)
    if function is not None:
        name = getattr(function, "__name__", "")
        functions = {name if name.isidentifier() else "expectation": function, **named}
    if not functions or not all(map(callable, functions.values())):
        raise ValueError("expect() needs a function of the run, such as lambda d: d.mu > 0.")
    kept = Survey(without_marked_warmup(survey_of(run).run))
    values = {name: for_each_run(kept, partial(_heeding_nan, function)) for name, function in functions.items()}
    effective = ess_estimator("mean")

    def estimate(block: Block) -> np.ndarray:
        size = effective(block)
        return np.column_stack([block.pooled.mean, core.error_of_mean(block, size), size])

    measurement = Measurement(kept.with_variables(values), Estimator(estimate, 3), list(values))
    return Table(measurement.load().announce().table(["estimate", "mcse", "ess"]))


def _heeding_nan(function: Function, run: xr.Dataset) -> xr.DataArray:
    """Comparisons and xarray's sums turn a NaN draw into an ordinary value; make those results NaN again."""
    result = function(run)
    if not isinstance(result, xr.DataArray) or DRAW not in result.dims:
        raise ValueError(
            "expect() needs a function that gives a DataArray with a value for every draw, such as "
            f"lambda d: d.mu > 0. This one gave {getattr(result, 'dims', None) or type(result).__name__}."
        )
    suspects = {
        name: variable
        for name, variable in with_draws(run).items()
        if variable.dtype.kind == "f" and not is_statistic(name) and (is_lazy(variable) or variable.isnull().any())
    }
    if not suspects:
        return result
    unaffected: Any = True
    with np.errstate(all="ignore"):
        for fill in (-1e30, 0.5, 1e30):
            unaffected &= function(run.assign({name: v.fillna(fill) for name, v in suspects.items()})) == result
    # Draws without a NaN keep their value even if the function is random.
    touched: Any = False
    for variable in suspects.values():
        touched = touched | variable.isnull().any([dim for dim in variable.dims if dim not in result.dims])
    return result.where(unaffected | ~touched)

"""Expected log predictive density, by WAIC and by leave-one-out cross-validation."""

import numpy as np
import xarray as xr

from xrmcmc.comparison.pointwise import Pointwise, total_error
from xrmcmc.errors import warn
from xrmcmc.numerics.estimators import psis
from xrmcmc.runs.blocks import Estimator
from xrmcmc.runs.prepare import element_dims

WAIC_LIMIT = 0.4


def _per_observation(run: xr.Dataset, estimator: Estimator) -> Pointwise:
    pointwise = Pointwise(run, estimator)
    variables = pointwise.measurement.variables
    if list(variables) == ["log_lik"] and not element_dims(variables["log_lik"], pointwise.survey.dims):
        raise ValueError(
            "'log_lik' has one value per draw, which is a total. Leaving observations out needs a term for each: "
            "have the likelihood return them unsummed. dic() works on the total."
        )
    return pointwise


def _totals(pointwise: Pointwise, criterion: str) -> xr.Dataset:
    totals = {
        "elpd": pointwise.per_run(np.sum, 0),
        "se": pointwise.per_run(total_error, 0),
        "p": pointwise.per_run(np.sum, 1),
    }
    attributes = {"statistic": "elpd", "method": criterion}
    return xr.Dataset({**totals, "elpd_i": pointwise.per_observation(0)}, attrs=attributes)


def waic(run: xr.Dataset, *, quiet: bool = False) -> xr.Dataset:
    pointwise = _per_observation(run, Estimator(psis.waic, 2))
    if not (quiet or pointwise.measurement.is_lazy) and (large := pointwise.numbers[..., 1] > WAIC_LIMIT).any():
        warn(f"WAIC is unreliable: the penalty exceeds {WAIC_LIMIT} for {pointwise.where(large)}. Try loo().")
    return _totals(pointwise, "waic").assign(p_i=pointwise.per_observation(1))


def loo(run: xr.Dataset, *, quiet: bool = False) -> xr.Dataset:
    pointwise = _per_observation(run, Estimator(psis.loo, 4))
    numbers = pointwise.numbers
    if not (quiet or pointwise.measurement.is_lazy) and (large := numbers[..., 2] > numbers[..., 3]).any():
        warn(
            f"LOO is unreliable: Pareto k is too high for {pointwise.where(large)}. "
            "Refit without each such observation, or use a model that it surprises less."
        )
    return _totals(pointwise, "loo").assign(pareto_k=pointwise.per_observation(2), k_limit=pointwise.per_run(np.max, 3))

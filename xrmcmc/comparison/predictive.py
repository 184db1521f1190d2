"""Expected log predictive density, by WAIC and by leave-one-out cross-validation."""

from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.comparison.pointwise import Pointwise, as_result, total_error
from xrmcmc.comparison.terms import Name, chosen_terms, warn_of_latent_states
from xrmcmc.engine.estimator import Estimator
from xrmcmc.errors import warn
from xrmcmc.numerics.estimators import psis
from xrmcmc.runs.layout import with_kept_draws
from xrmcmc.runs.variables import element_dims

WAIC_LIMIT = 0.4


def _per_observation(run: xr.Dataset, estimator: Estimator, name: Name) -> Pointwise:
    runs = with_kept_draws(run)
    terms = chosen_terms(runs, name)
    if list(terms) == ["log_lik"] and not element_dims(runs.data.variables["log_lik"], runs.dims):
        raise ValueError(
            "'log_lik' has one value per draw, which is a total. Leaving observations out needs a term for each: "
            "have the likelihood return them unsummed. dic() works on the total."
        )
    warn_of_latent_states(runs, list(terms))
    return Pointwise(runs, estimator, terms).announce()


def _result(pointwise: Pointwise, criterion: str, **more: Any) -> xr.Dataset:
    figures = {
        "elpd": pointwise.per_run(np.sum, 0),
        "se": pointwise.per_run(total_error, 0),
        "p": pointwise.per_run(np.sum, 1),
        "elpd_i": pointwise.per_observation(0),
    }
    covers = ", ".join(map(str, pointwise.measurement.variables))
    return as_result(pointwise.runs, figures | more, {"statistic": "elpd", "method": criterion, "covers": covers})


def waic(run: xr.Dataset, name: Name = None, *, quiet: bool = False) -> xr.Dataset:
    """`quiet` leaves it to the caller to report unreliable observations."""
    pointwise = _per_observation(run, Estimator(psis.waic, 2), name)
    if not (quiet or pointwise.measurement.is_lazy) and (large := pointwise.numbers[..., 1] > WAIC_LIMIT).any():
        warn(f"WAIC is unreliable: the penalty exceeds {WAIC_LIMIT} for {pointwise.where(large)}. Try loo().")
    return _result(pointwise, "waic", p_i=pointwise.per_observation(1))


def loo(run: xr.Dataset, name: Name = None, *, quiet: bool = False) -> xr.Dataset:
    """`quiet` leaves it to the caller to report unreliable observations."""
    pointwise = _per_observation(run, Estimator(psis.loo, 6), name)
    numbers = pointwise.numbers
    if not (quiet or pointwise.measurement.is_lazy):
        if (large := numbers[..., 2] > numbers[..., 3]).any():
            warn(
                f"LOO is unreliable: Pareto k is too high for {pointwise.where(large)}. "
                "Refit without each such observation, or use a model that it surprises less."
            )
        if (tied := np.isnan(numbers[..., 2]) & ~np.isnan(numbers[..., 0])).any():
            warn(
                f"The largest importance weights are tied for {pointwise.where(tied)}, as when the log-likelihood "
                "takes few values or a chain freezes. They were used unsmoothed, and Pareto k is NaN."
            )
    return _result(pointwise, "loo", pareto_k=pointwise.per_observation(2), k_limit=pointwise.per_run(np.max, 3))

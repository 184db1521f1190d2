"""Expected log predictive density, by WAIC and by leave-one-out cross-validation."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.comparison.pointwise import Pointwise, as_result, total_error
from xrmcmc.comparison.terms import Name, chosen_terms, warn_of_latent_states
from xrmcmc.engine.estimator import Estimator
from xrmcmc.errors import warn
from xrmcmc.numerics.estimators import psis
from xrmcmc.runs.conventions import require_free
from xrmcmc.runs.layout import with_kept_draws
from xrmcmc.runs.variables import assigned, element_dims

WAIC_LIMIT = 0.4
_REFIT = "Refit without each such observation, by loo(refit=model)"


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
    elpd, _, shapes, limits = (pointwise.numbers[..., column] for column in range(4))
    if not (quiet or pointwise.measurement.is_lazy):
        warn_of_weights(shapes > limits, np.isnan(shapes) & ~np.isnan(elpd), pointwise.where)
    more = {key: pointwise.per_observation(column) for key, column in {"pareto_k": 2, "mcse_i": 4, "ess_i": 5}.items()}
    return with_reliability(_result(pointwise, "loo", **more, k_limit=pointwise.per_run(np.max, 3)))


def warn_of_weights(
    high: np.ndarray, tied: np.ndarray, where: Callable[[np.ndarray], str], remedy: str = _REFIT
) -> None:
    """Warn of the observations whose leave-one-out weights have too high a Pareto k, or none."""
    if high.any():
        warn(
            f"LOO is unreliable: Pareto k is too high for {where(high)}. "
            f"{remedy}, or use a model that it surprises less."
        )
    if tied.any():
        warn(
            f"The largest importance weights are tied for {where(tied)}, as when the log-likelihood "
            "takes few values or a chain freezes. They were used unsmoothed, and Pareto k is NaN."
        )


def with_reliability(result: xr.Dataset) -> xr.Dataset:
    """A result of `loo` with its table of k and its Monte Carlo error, made anew from the observations' figures."""
    dims = result.variables["k_limit"].dims
    shape = [result.sizes[dim] for dim in dims]

    def rows(name: str) -> Any:
        return result.variables[name].transpose(*dims, ...).data.reshape(*shape, -1)

    shapes, has = rows("pareto_k"), ~np.isnan(rows("elpd_i"))
    sampled = has & (rows("refitted") != 1) if "refitted" in result else has
    high = sampled & (shapes > rows("k_limit"))
    kinds = {
        "k_good": sampled & (shapes <= rows("k_limit")),
        "k_high": high & (shapes <= 1),
        "k_very_high": high & (shapes > 1),
        "k_tied": sampled & np.isnan(shapes),
        **({"k_refitted": has & ~sampled} if "refitted" in result else {}),
    }
    variance = np.where(has, rows("mcse_i") ** 2, 0).sum(axis=-1) if "mcse_i" in result else np.nan
    figures = {"mcse": np.where(high.any(axis=-1) | ~has.any(axis=-1), np.nan, np.sqrt(variance))}
    figures |= {name: chosen.sum(axis=-1) for name, chosen in kinds.items()}
    require_free(figures, {*result.coords, *result.sizes})
    return assigned(result, {name: xr.Variable(dims, values) for name, values in figures.items()})

"""Posterior means, spreads, quantiles and intervals, pooled over chains."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import per_element
from xrmcmc.errors import require_choice, require_probability
from xrmcmc.numerics.estimators import intervals

INTERVALS = {"equal_tailed": intervals.equal_tailed, "hdi": intervals.highest_density}


def probabilities(what: str, values: float | Sequence[float]) -> np.ndarray:
    """One or several probabilities, checked, in the shape given."""
    given = np.asarray(values, dtype=object)
    if given.ndim > 1 or not given.size:
        raise ValueError(f"{what} must be a probability or a list of them, not {values!r}.")
    return np.reshape([require_probability(what, value) for value in given.flat], given.shape)


def mean(run: xr.Dataset) -> xr.Dataset:
    estimator = Estimator(lambda block: block.pooled.mean, weights="use")
    return per_element(run, estimator, {"statistic": "mean", "method": "pooled"}, keep_units=True)


def sd(run: xr.Dataset) -> xr.Dataset:
    estimator = Estimator(lambda block: block.pooled.sd, weights="use")
    return per_element(run, estimator, {"statistic": "sd", "method": "pooled"}, keep_units=True)


def median(run: xr.Dataset) -> xr.Dataset:
    estimator = Estimator(lambda block: block.pooled.quantiles(np.array([0.5])), weights="use")
    return per_element(run, estimator, {"statistic": "median", "method": "linear"}, keep_units=True)


def quantile(run: xr.Dataset, q: float | Sequence[float]) -> xr.Dataset:
    wanted = probabilities("q", q)
    estimator = Estimator(lambda block: block.pooled.quantiles(wanted.ravel()), wanted.size, weights="use")
    attributes = {"statistic": "quantile", "method": "linear"}
    return per_element(run, estimator, attributes, {"quantile": wanted}, keep_units=True)


def interval(run: xr.Dataset, prob: float | Sequence[float] = 0.95, *, kind: str = "equal_tailed") -> xr.Dataset:
    require_choice("kind of interval", kind, INTERVALS)
    wanted, formula = probabilities("prob", prob), INTERVALS[kind]
    estimator = Estimator(lambda block: formula(block.pooled, wanted.ravel()), 2 * wanted.size, weights="use")
    coordinates = {"prob": wanted, "bound": ["lower", "upper"]}
    attributes = {"statistic": "interval", "method": kind}
    if not wanted.ndim and "prob" in run.variables:  # A common name for a parameter.
        attributes["prob"] = str(coordinates.pop("prob"))
    return per_element(run, estimator, attributes, coordinates, keep_units=True)

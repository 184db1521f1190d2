"""Posterior means, spreads, quantiles and intervals, pooled over chains."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.engine.estimator import Estimator
from xrmcmc.errors import require_choice, require_probability
from xrmcmc.numerics.estimators import intervals
from xrmcmc.summaries.circular import Angles, Circular, WithAngles

INTERVALS = {"equal_tailed": intervals.equal_tailed, "hdi": intervals.highest_density}


def probabilities(what: str, values: float | Sequence[float]) -> np.ndarray:
    """One or several probabilities, checked, in the shape given."""
    given = np.asarray(values, dtype=object)
    if given.ndim > 1 or not given.size:
        raise ValueError(f"{what} must be a probability or a list of them, not {values!r}.")
    return np.reshape([require_probability(what, value) for value in given.flat], given.shape)


def _pooled(
    run: xr.Dataset,
    estimator: Estimator,
    circular: Circular,
    attributes: Mapping[str, str],
    coordinates: Mapping[str, Any] | None = None,
    of_angles: Callable[[Angles], np.ndarray] | None = None,
) -> xr.Dataset:
    return WithAngles(run, estimator, circular, of_angles).announce().arrays(attributes, coordinates, keep_units=True)


def mean(run: xr.Dataset, circular: Circular = None) -> xr.Dataset:
    estimator = Estimator(lambda block: block.pooled.mean, weights="use")
    return _pooled(run, estimator, circular, {"statistic": "mean", "method": "pooled"}, None, attrgetter("mean"))


def sd(run: xr.Dataset, circular: Circular = None) -> xr.Dataset:
    estimator = Estimator(lambda block: block.pooled.sd, weights="use")
    return _pooled(run, estimator, circular, {"statistic": "sd", "method": "pooled"}, None, attrgetter("sd"))


def median(run: xr.Dataset, circular: Circular = None) -> xr.Dataset:
    estimator = Estimator(lambda block: block.pooled.quantiles(np.array([0.5])), weights="use")
    return _pooled(run, estimator, circular, {"statistic": "median", "method": "linear"})


def quantile(run: xr.Dataset, q: float | Sequence[float], circular: Circular = None) -> xr.Dataset:
    wanted = probabilities("q", q)
    estimator = Estimator(lambda block: block.pooled.quantiles(wanted.ravel()), wanted.size, weights="use")
    return _pooled(run, estimator, circular, {"statistic": "quantile", "method": "linear"}, {"quantile": wanted})


def interval(
    run: xr.Dataset, prob: float | Sequence[float] = 0.95, *, kind: str = "equal_tailed", circular: Circular = None
) -> xr.Dataset:
    require_choice("kind of interval", kind, INTERVALS)
    wanted, formula = probabilities("prob", prob), INTERVALS[kind]
    estimator = Estimator(lambda block: formula(block.pooled, wanted.ravel()), 2 * wanted.size, weights="use")
    coordinates = {"prob": wanted, "bound": ["lower", "upper"]}
    attributes = {"statistic": "interval", "method": kind}
    if not wanted.ndim and "prob" in run.variables:  # A common name for a parameter.
        attributes["prob"] = str(coordinates.pop("prob"))
    return _pooled(run, estimator, circular, attributes, coordinates)


def quantile_name(probability: float) -> str:
    """What a table calls a quantile.

    >>> quantile_name(0.025)
    'q2.5'
    """
    return f"q{100 * probability:.10g}"

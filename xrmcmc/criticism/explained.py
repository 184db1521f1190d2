"""R-squared: the share of the observations' variance that a model explains."""

import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.comparison.pointwise import as_result
from xrmcmc.comparison.terms import Name
from xrmcmc.criticism.predictions import predictions_of
from xrmcmc.criticism.replicates import Replicates
from xrmcmc.engine import lazy
from xrmcmc.engine.across import summed, total
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.errors import require_choice, require_probability, warn
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.labels import run_names, within
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variables import arranged, element_dims

_COLUMNS = ("r2", "sd", "lower", "upper")


def r2(
    run: xr.Dataset,
    replicated: Any,
    observed: Any = None,
    *,
    kind: str = "loo",
    variance: Any = None,
    prob: float = 0.95,
    name: Name = None,
) -> xr.Dataset:
    require_choice("kind of R-squared", kind, ("loo", "bayes"))
    prob = require_probability("prob", prob)
    if kind == "loo" and variance is not None:
        raise ValueError("variance= goes with kind='bayes'. Leaving out takes the variance of the errors themselves.")
    replicates = Replicates(run, replicated, observed)
    runs = replicates.runs
    if math.prod(replicates.array.sizes[dim] for dim in element_dims(replicates.array.variable, runs.dims)) < 2:
        raise ValueError(f"R-squared needs at least two observations, but {replicates.name!r} has fewer.")
    numbers = _left_out(replicates, prob, name) if kind == "loo" else _of_each_draw(replicates, variance, prob)
    figures = {key: xr.Variable(runs.dims, numbers[:, n].reshape(runs.shape)) for n, key in enumerate(_COLUMNS)}
    return as_result(runs, figures, {"statistic": "r2", "method": kind})


def _by_run(replicates: Replicates, variable: xr.Variable) -> Any:
    """A variable without draws, shaped (run dimensions..., element dimensions...)."""
    dims = (*replicates.runs.dims, *element_dims(replicates.array.variable, replicates.runs.dims))
    return arranged(variable, dims, replicates.array.sizes)


def _left_out(replicates: Replicates, prob: float, name: Name) -> Any:
    observed, count = replicates.observed, len(replicates.runs)
    predicted = predictions_of(replicates, (), name)["mean"].variable
    pairs = np.stack([_by_run(replicates, each).reshape(count, -1) for each in (observed, predicted)], axis=1)
    return lazy.on_whole(partial(_from_errors, prob), pairs, (count, len(_COLUMNS)))


def _require_finite(observed: np.ndarray) -> None:
    if np.isinf(observed).any():
        raise ValueError("Some observations are infinite, so they have no variance. Make them NaN to leave them out.")


def _from_errors(prob: float, pairs: np.ndarray) -> np.ndarray:
    """The error of the logarithm of the ratio of variances is by the delta method, so the interval stays below 1."""
    from scipy.special import ndtri

    out = np.full((len(pairs), len(_COLUMNS)), np.nan)
    for row, pair in zip(out, pairs):
        observed, predicted = pair[:, ~np.isnan(pair[0])]
        _require_finite(observed)
        if len(observed) > 1 and (scale := np.ptp(observed)) > 0:
            errors, totals = (((each - each.mean()) / scale) ** 2 for each in (observed - predicted, observed))
            ratio = errors.mean() / totals.mean()
            sd = (errors - ratio * totals).std(ddof=1) / totals.mean() / math.sqrt(len(observed))
            with np.errstate(all="ignore"):
                factor = np.exp(ndtri((1 + prob) / 2) * sd / ratio) if ratio else 1.0
                row[:] = 1 - ratio, sd, 1 - ratio * factor, 1 - ratio / factor
    return out


def _of_each_draw(replicates: Replicates, variance: Any, prob: float) -> np.ndarray:
    """The variance of the fitted means, over that plus the residual variance."""
    if replicates.are_predictions:
        raise ValueError(
            f"kind='bayes' needs fitted means, but {replicates.name!r} holds replicates, whose noise would count as "
            "explained. Name the variable of means, or use kind='loo'."
        )
    runs, variable = replicates.runs, replicates.array.variable
    values = runs.arranged(variable)
    observed = np.zeros(values.shape[:-2])
    if variance is None or replicates.has_observed:
        (observed,) = lazy.computed([_by_run(replicates, replicates.observed)])
        _require_finite(observed)
    sums, used = total(runs, variable, ~np.isnan(observed))
    if (spoilt := (runs.present & ~np.isfinite(sums)).any(axis=(1, 2))).any():
        warn(f"{within(repr(replicates.name), run_names(runs)[spoilt.argmax()])} is not finite, so R-squared is NaN.")
    elements = tuple(range(len(runs.dims), used.ndim))
    count = used.sum(axis=elements).reshape(-1, 1, 1)
    with np.errstate(all="ignore"):
        # Measuring from the means keeps an offset out of the sums of squares.
        observed = np.where(used, observed, 0)
        observed = (observed - observed.sum(elements, keepdims=True) / used.sum(elements, keepdims=True)) * used
        centre = np.fmax.reduce(np.where(runs.present, sums, np.nan), axis=(1, 2), keepdims=True) / count
        offset = centre.reshape(runs.shape + (1,) * (values.ndim - len(runs.dims)))

        def terms(part: Any) -> list[Any]:
            fitted = part - offset
            return [fitted * fitted, fitted * observed[..., None, None]]

        squares, products = summed(terms, values, used, len(runs.dims))
        explained = np.maximum(squares - count * (sums / count - centre) ** 2, 0) / (count - 1)
        if variance is None:
            spread = (observed**2).sum(axis=elements).reshape(-1, 1, 1)
            residual = np.maximum(explained + (spread - 2 * products) / (count - 1), 0)
        else:
            residual = _residual_variance(replicates, variance, used)
        shares = explained / (explained + residual)
    return _summary(runs, shares, np.array([1 - prob, 1 + prob]) / 2)


def _residual_variance(replicates: Replicates, variance: Any, used: np.ndarray) -> np.ndarray:
    """The model's variance in each draw, averaged over the observations if it has one for each."""
    runs, given = replicates.runs, replicates.beside(variance, "The variances")
    sizes = replicates.array.sizes
    if not element_dims(given, runs.dims):
        used = np.ones(runs.shape, np.bool_)
    values = arranged(given, (*runs.dims, *element_dims(given, runs.dims), CHAIN, DRAW), {CHAIN: 1, **sizes})
    sums, negative = summed(lambda part: [part, part < 0], values, used, len(runs.dims))
    if negative.any():
        raise ValueError("variance= is negative in places. Give the variance of an observation around its fitted mean.")
    return sums / used.reshape(len(runs), -1).sum(axis=1)[:, None, None]


def _summary(runs: Runs, shares: np.ndarray, ends: np.ndarray) -> np.ndarray:
    cells = (*runs.dims, CHAIN, DRAW)
    draws = runs.holding(xr.Dataset({"r2": (cells, shares.reshape(*runs.shape, *shares.shape[1:]))}))
    estimator = Estimator(
        lambda block: np.column_stack([block.pooled.mean, block.pooled.sd, block.pooled.quantiles(ends)]),
        len(_COLUMNS),
        weights="use",
    )
    return Measurement(draws, estimator, ["r2"]).stacked[:, 0, :-1]

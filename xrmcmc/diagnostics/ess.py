"""Effective sample sizes and Monte Carlo standard errors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import per_element
from xrmcmc.errors import require_choice, require_count, require_probability
from xrmcmc.numerics.block import NO_CUTOFF, Block, Chains, WeightedSample
from xrmcmc.numerics.estimators import ess as core
from xrmcmc.numerics.estimators import ess_classic

_ON_HALVES: dict[str, Callable[..., np.ndarray]] = {
    "bulk": core.bulk,
    "tail": core.tail,
    "mean": core.of_mean,
    "sd": core.of_sd,
    "quantile": core.of_quantile,
    "bda3": ess_classic.bda3,
}
_ON_WHOLE_CHAINS = {"spectral": ess_classic.spectral, "batch": ess_classic.batch}
METHODS = (*_ON_HALVES, "multichain", *_ON_WHOLE_CHAINS)
METHODS_FOR_MEAN = ("mean", "bulk", "bda3", "multichain", "spectral", "batch")


def chains_for_ess(block: Block, split: bool) -> Chains | None:
    """Every ESS needs the same length of run, whether or not it halves the chains."""
    return block.chains(split=split, least=core.LEAST_DRAWS * (1 if split or block.is_split else 2))


def multichain_time_estimator(threshold: float, max_lag: int | None) -> Callable[[Block], np.ndarray]:
    threshold = require_probability("threshold", threshold)
    max_lag = None if max_lag is None else require_count("max_lag", max_lag)

    def estimate(block: Block) -> np.ndarray:
        if (chains := chains_for_ess(block, split=False)) is None:
            return block.undefined()
        time, uncut = ess_classic.multichain_time(chains, threshold, max_lag)
        block.flags[uncut] |= NO_CUTOFF
        return time

    return estimate


def ess_estimator(
    method: str,
    prob: float | None = None,
    split: bool | None = None,
    threshold: float = ess_classic.SAS_THRESHOLD,
    max_lag: int | None = None,
) -> Callable[[Block], np.ndarray]:
    require_choice("ESS method", method, METHODS)
    if (method == "quantile") != (prob is not None):
        raise ValueError(f"prob goes with 'quantile', and only with it; here it is {prob!r} with {method!r}.")
    if split and method not in _ON_HALVES:
        raise ValueError(f"The {method!r} ESS takes chains as they are. To halve them, call split() first.")
    if method == "multichain":
        time = multichain_time_estimator(threshold, max_lag)
        return partial(_of_the_mean, lambda block: block.lengths.min() * len(block.lengths) / time(block))
    if max_lag is not None or threshold != ess_classic.SAS_THRESHOLD:
        raise ValueError(f"max_lag and threshold go with method='multichain', not {method!r}.")
    formula: Callable[..., np.ndarray] = {**_ON_HALVES, **_ON_WHOLE_CHAINS}[method]
    if prob is not None:
        formula = partial(formula, probability=require_probability("prob", prob))

    def estimate(block: Block) -> np.ndarray:
        chains = chains_for_ess(block, method in _ON_HALVES if split is None else split)
        return block.undefined() if chains is None else formula(chains)

    return partial(_of_the_mean, estimate) if method == "bda3" or method in _ON_WHOLE_CHAINS else estimate


def _of_the_mean(unweighted: Callable[[Block], np.ndarray], block: Block) -> np.ndarray:
    """Any ESS of the mean serves for weighted draws too, applied to the series of their errors."""
    if not isinstance(block.pooled, WeightedSample):
        return unweighted(block)
    series, ratios = core.error_series(block.pooled, block.pooled.deviations)
    effective = ratios * unweighted(errors := block.like(series))
    block.flags |= errors.flags
    return effective


def mcse_estimator(
    stat: str, prob: float | None = None, method: str | None = None, **options: Any
) -> Callable[[Block], np.ndarray]:
    require_choice("MCSE statistic", stat, ("mean", "sd", "median", "quantile"))
    if method is not None and stat != "mean":
        raise ValueError(f"method={method!r} goes with the mean, not with {stat!r}.")
    if method is not None:
        require_choice("MCSE method", method, METHODS_FOR_MEAN)
    if stat == "median" and prob is None:
        stat, prob = "quantile", 0.5
    effective = ess_estimator(method or stat.replace("median", "mean"), prob, **options)
    if prob is not None:
        return lambda block: core.error_of_quantile(block, effective(block), float(prob))
    error = core.error_of_mean if stat == "mean" else core.error_of_sd
    return lambda block: error(block, effective(block))


def ess(run: xr.Dataset, *, method: str = "bulk", prob: float | None = None, **options: Any) -> xr.Dataset:
    attributes = {"statistic": "ess", "method": method, **({} if prob is None else {"prob": prob})}
    return per_element(run, Estimator(ess_estimator(method, prob, **options), weights="use"), attributes)


def mcse(
    run: xr.Dataset,
    stat: str = "mean",
    *,
    prob: float | None = None,
    method: str | None = None,
    **options: Any,
) -> xr.Dataset:
    estimator = Estimator(mcse_estimator(stat, prob, method, **options), weights="use")
    attributes = {
        "statistic": f"mcse_{stat}",
        "method": method or stat,
        **({} if prob is None else {"prob": prob}),
    }
    return per_element(run, estimator, attributes, keep_units=True)

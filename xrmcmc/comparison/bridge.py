"""The ratio of two densities' integrals, by the optimal bridge between their draws (Meng and Wong 1996)."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from xrmcmc.diagnostics.ess import mcse
from xrmcmc.errors import holding_warnings
from xrmcmc.runs.conventions import CHAIN, DRAW, PRESENT
from xrmcmc.runs.layout import Layout
from xrmcmc.runs.marks import presence_values

LEAST_OVERLAP = 0.01  # With less, a few draws decide the ratio, and its error is understated.


class Bridge(NamedTuple):
    """To first order, the error of `log_ratio` is the mean of `wide_errors` plus that of `narrow_errors`."""

    log_ratio: np.ndarray
    wide_errors: np.ndarray
    narrow_errors: np.ndarray
    overlap: np.ndarray  # From 0, where the two have no draws alike, to 1.


@np.errstate(all="ignore")
def bridge(wide: np.ndarray, narrow: np.ndarray) -> Bridge:
    """From the log of the narrow density over the wide one, at the draws of each along the last axis.

    >>> draws = np.random.default_rng(0).normal(size=(2, 100_000))  # The narrow one is exp(x) times a normal.
    >>> bridge(draws[0], draws[1] + 1).log_ratio.round(2).item()
    0.5
    """
    from scipy.special import log_expit, logsumexp

    ratio = np.median(narrow, axis=-1, keepdims=True)
    for _ in range(200):
        logs = log_expit(wide - ratio), log_expit(ratio - narrow)
        means = [logsumexp(each, axis=-1, keepdims=True) - np.log(each.shape[-1]) for each in logs]
        shares = [np.exp(each - mean) for each, mean in zip(logs, means)]
        slope = sum((share * -np.expm1(each)).mean(axis=-1, keepdims=True) for share, each in zip(shares, logs))
        # The slope is about 1 at the root, and up to 2 far from it.
        change = (means[0] - means[1]) / np.maximum(slope, 1)
        ratio = ratio + change
        if not (np.abs(change) > 1e-9).any():
            break
    return Bridge(ratio[..., 0], (shares[0] - 1) / slope, (1 - shares[1]) / slope, 2 * np.exp(means[1][..., 0]))


def as_chains(pooled: np.ndarray, layout: Layout) -> xr.Dataset:
    """Series shaped (series, pooled draw), as the variable `x` of a run with that layout."""
    has = np.ones((len(layout.chains), len(layout.draws)), bool) if layout.has is None else layout.has
    values = np.full((len(pooled), *has.shape), np.nan)
    values[:, has] = pooled
    return xr.Dataset({"x": (("series", CHAIN, DRAW), values), PRESENT: ((CHAIN, DRAW), presence_values(has))})


def errors_of_means(pooled: np.ndarray, layout: Layout) -> np.ndarray:
    """The Monte Carlo error of each series' mean. It is NaN where the chains are too short to tell."""
    with holding_warnings():
        errors = mcse(as_chains(pooled, layout))["x"].values
    return np.where((pooled == pooled[:, :1]).all(axis=1), 0.0, errors)

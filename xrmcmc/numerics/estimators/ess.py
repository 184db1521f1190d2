"""Effective sample size by Geyer's initial monotone sequence, and the errors that follow from it."""

import math

import numpy as np

from xrmcmc.numerics import weighted
from xrmcmc.numerics.autocovariance import indicators
from xrmcmc.numerics.autocovariance.lag_kernels import (
    BELOW,
    LAGS_PER_PASS,
    LEAD,
    PLAIN,
    SQUARED,
    centre,
    chain_means,
    lag_products,
    variance_of,
)
from xrmcmc.numerics.autocovariance.lags import Series, whole_passes
from xrmcmc.numerics.block import Block, Chains, WeightedSample
from xrmcmc.numerics.compiled import inner_kernel, kernel

LEAST_DRAWS = 6  # Per chain, after any split.
TAILS = (0.05, 0.95)
_UNSETTLED = -np.inf
_EARLY_LAGS = 96
_INDICATOR_LAGS = 2048
_STICKY = 0.45  # With this much correlation left after one pass, go straight to the FFT.


@inner_kernel
def _geyer(autocovariance: np.ndarray, known: int, length: int, variance_of_means: float) -> float:
    """The autocorrelation time, or `_UNSETTLED` if the sum runs past the known lags."""
    pooled = autocovariance[0] + variance_of_means
    if not pooled > 0:
        return np.nan
    offset = pooled - autocovariance[0] * length / (length - 1)
    total, least = 0.0, np.inf
    for lag in range(0, known - 1, 2):
        even = offset + autocovariance[lag] if lag else pooled
        pair = even + offset + autocovariance[lag + 1]
        if pair <= 0 or lag >= length - 5:
            return (2 * total + (even if pair >= 0 or even > 0 else 0.0)) / pooled - 1
        least = pair if pair < least else least
        total += least
    return _UNSETTLED


@kernel
def _first_lags(
    values: np.ndarray,
    form: int,
    thresholds: np.ndarray,
    means: np.ndarray,
    stride: int,
    work: np.ndarray,
    autocovariance: np.ndarray,
    out: np.ndarray,
) -> None:
    """Settle each row that stops early, without leaving the cache. Zeros between its chains make them one product."""
    rows, chains, length = values.shape
    for row in range(rows):
        between = means[row, chains] = chain_means(values[row], form, thresholds[row], means[row])
        centre(values[row], form, thresholds[row], means[row], stride, work)
        for first in range(0, len(autocovariance), LAGS_PER_PASS):
            known = first + LAGS_PER_PASS
            for lag in range(first, known):
                autocovariance[lag] = 0.0
            lag_products(work, chains * stride, first, 1.0 / (chains * length), autocovariance)
            out[0, row] = _geyer(autocovariance, known, length, between)
            if out[0, row] != _UNSETTLED:
                out[1, row] = _geyer(autocovariance, known, length, 0.0)
                break
            if length > len(autocovariance) and autocovariance[known - 1] > _STICKY * autocovariance[0]:
                break


@kernel
def _indicator_lags(
    values: np.ndarray,
    thresholds: np.ndarray,
    means: np.ndarray,
    words: np.ndarray,
    autocovariance: np.ndarray,
    out: np.ndarray,
) -> None:
    """Settle each row of indicators that stops within the length of `autocovariance`."""
    rows, chains, length = values.shape
    for row in range(rows):
        indicators.pack(values[row], thresholds[row], words, means[row])
        between = means[row, chains] = variance_of(means[row, :chains])
        known, centring, out[0, row] = int(np.intp(0)), 0.0, _UNSETTLED  # A literal would compile `add_lags` twice.
        while out[0, row] == _UNSETTLED and known < len(autocovariance):
            so_far = autocovariance[: known + known // 2 + 8]
            centring = indicators.add_lags(values[row], thresholds[row], words, means[row], known, centring, so_far)
            known = len(so_far)
            out[0, row] = _geyer(autocovariance, known, length, between)
        out[1, row] = _geyer(autocovariance, known, length, 0.0)


@kernel
def _later_lags(autocovariances: np.ndarray, rows: np.ndarray, length: int, means: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        known = autocovariances.shape[1]
        out[0, rows[i]] = _geyer(autocovariances[i], known, length, means[rows[i], -1])
        out[1, rows[i]] = _geyer(autocovariances[i], known, length, 0.0)


def autocorrelation_times(
    chains: Chains, rows: np.ndarray, form: int = PLAIN, thresholds: np.ndarray | None = None
) -> np.ndarray:
    """Two times per element: the usual one, and one that ignores disagreement between chains."""
    series, out = Series(chains.shaped(rows), chains.sample.scratch, form, thresholds), np.empty((2, len(rows)))

    def settle(unsettled: np.ndarray, autocovariances: np.ndarray) -> np.ndarray:
        _later_lags(autocovariances, unsettled, chains.length, series.means, out)
        return unsettled[out[0, unsettled] == _UNSETTLED]

    if form == BELOW:
        words = series.scratch.borrow(chains.count * (chains.length // indicators.WORD + 2), dtype=np.uint64)
        lags = min(chains.length, _INDICATOR_LAGS)
        _indicator_lags(series.values, series.thresholds, series.means, words, np.empty(lags), out)
        series.has_means = True
        series.until_cutoff(settle, (out[0] == _UNSETTLED).nonzero()[0], min(16 * lags, chains.length))
    elif series.is_long and chains.length > _EARLY_LAGS:
        series.until_cutoff(settle, np.arange(len(rows)), LAGS_PER_PASS)
    else:
        lags = whole_passes(min(_EARLY_LAGS, chains.length))
        stride = chains.length + lags
        work = series.scratch.borrow(LEAD + chains.count * stride + lags + LAGS_PER_PASS)
        work.fill(0)
        _first_lags(series.values, form, series.thresholds, series.means, stride, work, np.empty(lags), out)
        series.has_means = True
        series.until_cutoff(settle, (out[0] == _UNSETTLED).nonzero()[0])
    return np.maximum(out, 1 / math.log10(chains.sample.size))


def error_series(
    sample: WeightedSample, rows: np.ndarray, form: int = PLAIN, centres: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Unweighted series whose means err as the weighted means do, and the factor from their ESS to that of those."""
    series, ratios = sample.scratch.take(*rows.shape), np.empty(len(rows))
    weighted.error_series(rows, form, ratios if centres is None else centres, sample.weights, series, ratios)
    return series, ratios


def _effective(chains: Chains, rows: np.ndarray, form: int = PLAIN, thresholds: np.ndarray | None = None) -> np.ndarray:
    sample = chains.sample
    if not isinstance(sample, WeightedSample):
        return sample.size / autocorrelation_times(chains, rows, form, thresholds)[0]
    centres, taken = sample.centre if form == SQUARED else thresholds, sample.scratch.taken
    series, ratios = error_series(sample, rows, form, centres)
    effective = ratios * sample.size / autocorrelation_times(chains, series)[0]
    sample.scratch.reset(taken)  # The next series then reuses this one's memory, which is still in cache.
    return effective


def bulk(chains: Chains) -> np.ndarray:
    return _effective(chains, chains.sample.scores)


def of_mean(chains: Chains) -> np.ndarray:
    return _effective(chains, chains.sample.deviations)


def of_sd(chains: Chains) -> np.ndarray:
    sample = chains.sample
    # Two equally common values have squared deviations that differ only by rounding.
    varies = sample.fourth_moment > sample.second_moment**2 * (1 + 1e-12)
    return np.where(varies, _effective(chains, sample.deviations, SQUARED), np.nan)


def of_quantile(chains: Chains, probability: float) -> np.ndarray:
    return _effective(chains, chains.sample.rows, BELOW, chains.sample.at_or_below(probability))


def tail(chains: Chains) -> np.ndarray:
    return np.minimum(*(of_quantile(chains, probability) for probability in TAILS))


def error_of_mean(block: Block, effective: np.ndarray) -> np.ndarray:
    return block.pooled.sd / np.sqrt(effective)


def error_of_sd(block: Block, effective: np.ndarray) -> np.ndarray:
    second, fourth = block.pooled.second_moment, block.pooled.fourth_moment
    return np.sqrt(np.maximum(fourth - second**2, 0) / (4 * second * effective)) * block.pooled.unit


def error_of_quantile(block: Block, effective: np.ndarray, probability: float) -> np.ndarray:
    """Half the gap between the draws at one standard error below and above the quantile."""
    from scipy.special import betaincinv

    size, known = block.pooled.size, np.isfinite(effective)
    count = np.where(known, effective, 1.0)
    low, high = betaincinv(count * probability + 1, count * (1 - probability) + 1, [[0.1586553], [0.8413447]])
    if isinstance(block.pooled, WeightedSample):
        # One effective draw less rounds the lower end down, as below.
        lower, upper = block.pooled.inverse_ecdf(np.column_stack([low - block.pooled.concentration, high])).T
        return np.where(known, upper / 2 - lower / 2, np.nan)
    rows, ordered = np.arange(len(block)), block.pooled.ordered
    lower = ordered[rows, np.maximum(np.floor(low * size), 1).astype(np.intp) - 1]
    upper = ordered[rows, np.minimum(np.ceil(high * size), size).astype(np.intp) - 1]
    return np.where(known, upper / 2 - lower / 2, np.nan)

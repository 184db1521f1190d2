"""The older estimates of effective sample size: BDA3, SAS's multichain, spectral and batch means."""

import math

import numpy as np

from xrmcmc.numerics.autocovariance.lags import Series
from xrmcmc.numerics.autocovariance.spectrum import spectrum_at_zero
from xrmcmc.numerics.block import Chains

SAS_THRESHOLD = 0.01
SAS_MOST_LAGS = 500
_FIRST_LAGS = 32


def bda3(chains: Chains) -> np.ndarray:
    """From the variogram, summed until two successive correlations add up to less than zero."""
    series, n = chains.shaped(chains.sample.deviations), chains.length
    moments = chains.moments
    pooled = moments.pooled if chains.count > 1 else moments.within * (n - 1) / n
    times = np.full(len(series), np.nan)

    def settle(rows: np.ndarray, autocovariance: np.ndarray) -> np.ndarray:
        known = autocovariance.shape[1]
        means = moments.means[rows, :, None]
        ends = (series[rows, :, : known - 1] - means) ** 2 + (series[rows, :, :-known:-1] - means) ** 2
        unpaired = np.cumsum(ends.mean(axis=1), axis=1)
        variogram = (2 * n * (autocovariance[:, :1] - autocovariance[:, 1:]) - unpaired) / (n - np.arange(1, known))
        correlation = 1 - variogram / (2 * pooled[rows, None])
        pairs = (known - 2) // 2
        stops = correlation[:, 1 : 2 * pairs : 2] + correlation[:, 2 : 2 * pairs + 1 : 2] < 0
        found = stops.any(axis=1)
        last = 2 * np.where(found, stops.argmax(axis=1), pairs)
        times[rows] = 1 + 2 * np.cumsum(correlation, axis=1)[np.arange(len(rows)), last]
        return rows[~found & (pooled[rows] > 0) & (known < n)]

    Series(series, chains.sample.scratch).until_cutoff(settle, np.arange(len(series)), _FIRST_LAGS)
    return chains.sample.size / np.where(times > 0, times, np.nan)


def _single_chains(chains: Chains) -> Series:
    return Series(chains.sample.deviations.reshape(-1, 1, chains.length), chains.sample.scratch)


def _correlations(series: Series, max_lag: int, rows: np.ndarray | None = None) -> np.ndarray:
    covariance = series.autocovariance(max_lag + 1, rows)
    return covariance * (series.length / (series.length - np.arange(max_lag + 1))) / covariance[:, :1]


def autocorrelations(chains: Chains, max_lag: int) -> np.ndarray:
    """The mean over chains of each chain's autocorrelations, NaN past the chains' length."""
    known = min(max_lag, chains.length - 1)
    per_chain = _correlations(_single_chains(chains), known)
    out = np.full((len(chains.sample.rows), max_lag + 1), np.nan)
    out[:, : known + 1] = per_chain.reshape(-1, chains.count, known + 1).mean(axis=1)
    return out


def multichain_time(
    chains: Chains, threshold: float = SAS_THRESHOLD, max_lag: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the chains' autocorrelation times, and where some chain reached no cut-off."""
    series, n = _single_chains(chains), chains.length
    most = min(SAS_MOST_LAGS, n // 4) if max_lag is None else min(max_lag, n - 1)
    times, rows = np.full(len(series.values), np.nan), np.arange(len(series.values))
    for known in sorted({min(most, _FIRST_LAGS - 1), min(most, 3 * _FIRST_LAGS - 1), most}):
        correlation = _correlations(series, known, rows)[:, 1:]
        squares = correlation**2
        standard_error = np.sqrt((1 + 2 * (np.cumsum(squares, axis=1) - squares)) / n)
        before_cutoff = np.logical_and.accumulate(~(abs(correlation) < np.minimum(threshold, 2 * standard_error)), 1)
        times[rows] = 1 + 2 * (correlation * before_cutoff).sum(axis=1)
        rows = rows[before_cutoff[:, -1] & np.isfinite(times[rows])]
        if not len(rows):
            break
    uncut = np.zeros(len(chains.sample.rows), np.bool_)
    uncut[rows // chains.count] = True
    mean_time = times.reshape(-1, chains.count).mean(axis=1)
    return np.where(mean_time > 0, mean_time, np.nan), uncut


def spectral(chains: Chains) -> np.ndarray:
    """The sum over chains of n var / S(0). A frozen or perfectly straight chain adds nothing."""
    density = spectrum_at_zero(_single_chains(chains).values[:, 0], chains.sample.scratch).reshape(-1, chains.count)
    each = np.where(density > 0, chains.length * chains.moments.variances / density, 0.0)
    return np.where(chains.sample.constant, np.nan, each.sum(axis=1))


def batch_means(chains: Chains) -> tuple[np.ndarray, int]:
    """Means of batches of floor(sqrt(n)) draws, less their own mean; and that batch size."""
    size = math.isqrt(chains.length)
    series = chains.shaped(chains.sample.deviations)[:, :, : chains.length // size * size]
    means = np.einsum("ecbi->ecb", series.reshape(*series.shape[:2], -1, size)).reshape(len(series), -1) / size
    return means - means.mean(axis=1, keepdims=True), size


def batch(chains: Chains) -> np.ndarray:
    means, size = batch_means(chains)
    sample = chains.sample
    variance = sample.second_moment * sample.size / (sample.size - 1)
    return sample.size * variance * (means.shape[1] - 1) / (size * (means**2).sum(axis=1))

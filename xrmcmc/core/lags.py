"""Autocovariances: directly for the first lags, by FFT when they run on."""

from collections.abc import Callable

import numpy as np

from xrmcmc.core.compiled import summing_kernel
from xrmcmc.core.scratch import Scratch

# The series to study: the draws x, their squares, or the indicator of x <= threshold.
PLAIN, SQUARED, BELOW = 0, 1, 2

LAGS_PER_PASS = 16
DIRECT_LAGS = 96
LEAD = 8  # Zeros before the first chain, which `add_lag_products` looks back into.
_FFT_VALUES = 1 << 16
_FIRST_FFT_LAGS = 1024


@summing_kernel
def centre(series: np.ndarray, form: int, threshold: float, work: np.ndarray, lead: int, stride: int) -> float:
    """Write each chain, less its own mean, at `lead + chain * stride`. Returns the variance of the means."""
    chains, length = series.shape
    first_mean = sum_of_gaps = sum_of_squares = 0.0
    for chain in range(chains):
        at = np.uint64(lead + chain * stride)
        x = series[chain, 0]
        # Measuring from the first draw leaves a frozen chain exactly zero.
        pivot = x if form == PLAIN else x * x if form == SQUARED else 0.0
        total = 0.0
        for i in range(length):
            x = series[chain, i]
            value = x if form == PLAIN else x * x if form == SQUARED else 1.0 if x <= threshold else 0.0
            work[at + np.uint64(i)] = value
            total += 0.0 if value == pivot else value - pivot
        mean = pivot + total / length
        for i in range(length):
            work[at + np.uint64(i)] -= mean
        if chain == 0:
            first_mean = mean
        sum_of_gaps += mean - first_mean
        sum_of_squares += (mean - first_mean) * (mean - first_mean)
    return (sum_of_squares - sum_of_gaps * sum_of_gaps / chains) / (chains - 1) if chains > 1 else 0.0


@summing_kernel
def add_lag_products(work: np.ndarray, span: int, first: int, weight: float, out: np.ndarray) -> None:
    """Write 16 lags from `first` on. Zeros between the chains make them one long product.

    Four shifts back times four shifts forward give sixteen lags from eight loads.
    """
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = s9 = s10 = s11 = s12 = s13 = s14 = s15 = 0.0
    back, ahead = work[LEAD - 3 :], work[LEAD + first :]
    for i in range(span):
        a0, a1, a2, a3 = back[i + 3], back[i + 2], back[i + 1], back[i]
        b0, b4, b8, b12 = ahead[i], ahead[i + 4], ahead[i + 8], ahead[i + 12]
        s0, s1, s2, s3 = s0 + a0 * b0, s1 + a1 * b0, s2 + a2 * b0, s3 + a3 * b0
        s4, s5, s6, s7 = s4 + a0 * b4, s5 + a1 * b4, s6 + a2 * b4, s7 + a3 * b4
        s8, s9, s10, s11 = s8 + a0 * b8, s9 + a1 * b8, s10 + a2 * b8, s11 + a3 * b8
        s12, s13, s14, s15 = s12 + a0 * b12, s13 + a1 * b12, s14 + a2 * b12, s15 + a3 * b12
    sums = (s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, s12, s13, s14, s15)
    for lag in range(LAGS_PER_PASS):
        out[first + lag] = sums[lag] * weight


def padded_work(chains: int, length: int, lags: int, scratch: Scratch) -> tuple[np.ndarray, int, int]:
    """Room for one element's chains with zeros between: the buffer, its stride, and the lags it allows."""
    lags = -(-min(lags, length) // LAGS_PER_PASS) * LAGS_PER_PASS
    stride = length + lags
    work = scratch.borrow(LEAD + chains * stride + lags + LAGS_PER_PASS)
    work[:LEAD] = work[LEAD + chains * stride :] = 0
    work[LEAD : LEAD + chains * stride].reshape(chains, stride)[:, length:] = 0
    return work, stride, lags


@summing_kernel
def _direct(series: np.ndarray, work: np.ndarray, lead: int, stride: int, form: int, out: np.ndarray) -> None:
    rows, chains, length = series.shape
    for row in range(rows):
        centre(series[row], form, 0.0, work, lead, stride)
        for first in range(0, out.shape[1], LAGS_PER_PASS):
            add_lag_products(work, chains * stride, first, 1.0 / (chains * length), out[row])


@summing_kernel
def _centre_rows(
    series: np.ndarray,
    rows: np.ndarray,
    form: int,
    thresholds: np.ndarray,
    lead: int,
    stride: int,
    out: np.ndarray,
) -> None:
    for i in range(len(rows)):
        centre(series[rows[i]], form, thresholds[rows[i]], out[i], lead, stride)


@summing_kernel
def _segment_power(spectra: np.ndarray, signs: np.ndarray, out: np.ndarray) -> None:
    """Sum, over chains and segments, each segment's cross-spectrum with itself followed by the next.

    Both arrays hold complex numbers as (real, imaginary) pairs along their last axis.
    """
    rows, chains, segments, width = spectra.shape
    for row in range(rows):
        for chain in range(chains):
            for segment in range(segments):
                this = spectra[row, chain, segment]
                following = spectra[row, chain, segment + 1 if segment + 1 < segments else segment]
                weight = 1.0 if segment + 1 < segments else 0.0
                for k in range(width // 2):
                    real, imaginary, sign = this[2 * k], this[2 * k + 1], signs[k] * weight
                    next_real, next_imaginary = sign * following[2 * k], sign * following[2 * k + 1]
                    out[row, 2 * k] += real * (real + next_real) + imaginary * (imaginary + next_imaginary)
                    out[row, 2 * k + 1] += real * next_imaginary - imaginary * next_real


def by_fft(series: np.ndarray, rows: np.ndarray, lags: int, form: int, thresholds: np.ndarray) -> np.ndarray:
    """At least `lags` autocovariances of some rows, averaged over chains.

    Long chains are cut into segments as long as the lags wanted, so that each FFT stays in cache.
    """
    from scipy import fft

    _, chains, length = series.shape
    width = fft.next_fast_len(length if lags > length // 4 else lags, real=True)
    segments = -(-length // width)
    signs = np.where(np.arange(width + 1) % 2, -1.0, 1.0)
    power = np.zeros((len(rows), width + 1), np.complex128)
    batch = max(1, _FFT_VALUES // (chains * segments * width))
    for start in range(0, len(rows), batch):
        some = rows[start : start + batch]
        centred = np.zeros((len(some), chains, segments, width))
        _centre_rows(series, some, form, thresholds, 0, segments * width, centred.reshape(len(some), -1))
        step = max(1, _FFT_VALUES // (segments * width))
        for chain in range(0, chains, step):
            spectra = fft.rfft(centred[:, chain : chain + step], 2 * width)
            _segment_power(spectra.view(np.float64), signs, power[start : start + batch].view(np.float64))
    return fft.irfft(power, 2 * width)[:, : min(width, length)] / (chains * length)


def autocovariance(series: np.ndarray, lags: int, scratch: Scratch) -> np.ndarray:
    """c_0 to c_(lags-1) of (element, chain, draw), averaged over chains; `lags` is at most the length."""
    rows, chains, length = series.shape
    if lags > DIRECT_LAGS:
        return np.ascontiguousarray(by_fft(series, np.arange(rows), lags, PLAIN, np.zeros(rows))[:, :lags])
    work, stride, computed = padded_work(chains, length, lags, scratch)
    out = np.empty((rows, computed))
    _direct(series, work, LEAD, stride, PLAIN, out)
    return np.ascontiguousarray(out[:, :lags])


def until_cutoff(
    series: np.ndarray,
    rows: np.ndarray,
    settle: Callable[[np.ndarray, np.ndarray], np.ndarray],
    form: int,
    thresholds: np.ndarray,
) -> None:
    """Offer `settle(rows, autocovariances)` more and more lags; it returns the rows that need still more."""
    lags = _FIRST_FFT_LAGS
    while len(rows):
        rows = settle(rows, by_fft(series, rows, lags, form, thresholds))
        lags *= 16

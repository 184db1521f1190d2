"""The inner loops of autocovariances."""

import numpy as np

from xrmcmc.numerics.compiled import inner_summing_kernel, summing_kernel

# The series to study: the draws x, their squares, or the indicator of x <= threshold.
PLAIN, SQUARED, BELOW = 0, 1, 2

LAGS_PER_PASS = 16
LEAD = 8  # Zeros before the values, which `lag_products` looks back into.


@inner_summing_kernel
def _in_form(x: float, form: int, threshold: float) -> float:
    return x if form == PLAIN else x * x if form == SQUARED else 1.0 if x <= threshold else 0.0


@inner_summing_kernel
def variance_of(means: np.ndarray) -> float:
    count, gaps, squares = len(means), 0.0, 0.0
    for chain in range(count):
        gaps += means[chain] - means[0]
        squares += (means[chain] - means[0]) * (means[chain] - means[0])
    return (squares - gaps * gaps / count) / (count - 1) if count > 1 else 0.0


@inner_summing_kernel
def chain_means(chains: np.ndarray, form: int, threshold: float, means: np.ndarray) -> float:
    """Write each chain's mean, and return the variance of the means."""
    count, length = chains.shape
    for chain in range(count):
        # Measuring from the first draw makes a frozen chain's mean exact.
        pivot = _in_form(chains[chain, 0], form, threshold)
        total = 0.0
        for i in range(length):
            value = _in_form(chains[chain, i], form, threshold)
            total += 0.0 if value == pivot else value - pivot
        means[chain] = pivot + total / length
    return variance_of(means[:count])


@summing_kernel
def all_chain_means(values: np.ndarray, rows: np.ndarray, form: int, thresholds: np.ndarray, out: np.ndarray) -> None:
    """Per row, the chain means and then their variance."""
    for row in rows:
        out[row, -1] = chain_means(values[row], form, thresholds[row], out[row])


@inner_summing_kernel
def centre(chains: np.ndarray, form: int, threshold: float, means: np.ndarray, stride: int, work: np.ndarray) -> None:
    """Write each chain, less its mean, `stride` apart."""
    for chain in range(chains.shape[0]):
        at, mean = np.uint64(LEAD + chain * stride), means[chain]
        for i in range(chains.shape[1]):
            work[at + np.uint64(i)] = _in_form(chains[chain, i], form, threshold) - mean


@inner_summing_kernel
def lag_products(work: np.ndarray, span: int, first: int, weight: float, out: np.ndarray) -> None:
    """Add 16 lags from `first` on. Four shifts back times four shifts forward give them from eight loads."""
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
        out[first + lag] += sums[lag] * weight


@summing_kernel
def fill_windows(
    values: np.ndarray,
    form: int,
    thresholds: np.ndarray,
    means: np.ndarray,
    windows: np.ndarray,
    take: int,
    out: np.ndarray,
) -> None:
    """Write centred stretches between zeros. A window is (place among the results, row, chain, start)."""
    for k in range(len(windows)):
        row, chain, start = windows[k, 1], windows[k, 2], windows[k, 3]
        stretch, target = values[row, chain, start : start + take], out[k, LEAD:]
        threshold, mean = thresholds[row], means[row, chain]
        for i in range(len(stretch)):
            target[i] = _in_form(stretch[i], form, threshold) - mean
        for i in range(np.uint64(len(stretch)), np.uint64(len(target))):
            target[i] = 0.0
        for i in range(LEAD):
            out[k, i] = 0.0


@summing_kernel
def add_products(stretches: np.ndarray, windows: np.ndarray, span: int, out: np.ndarray) -> None:
    for k in range(len(windows)):
        for first in range(0, out.shape[1], LAGS_PER_PASS):
            lag_products(stretches[k], span, first, 1.0, out[windows[k, 0]])


@summing_kernel
def add_power(spectra: np.ndarray, windows: np.ndarray, out: np.ndarray) -> None:
    """The spectra hold complex numbers as (real, imaginary) pairs."""
    for k in range(len(windows)):
        spectrum, total = spectra[k], out[windows[k, 0]]
        for i in range(len(total)):
            total[i] += spectrum[2 * i] * spectrum[2 * i] + spectrum[2 * i + 1] * spectrum[2 * i + 1]

"""Ranges, means and variances that neither overflow nor lose digits to an offset."""

import math

import numpy as np

from xrmcmc.numerics.compiled import inner_kernel, kernel, summing_kernel

MAGNITUDE_BITS = 0x7FFFFFFFFFFFFFFF


@inner_kernel
def ordinal(bits: int) -> int:
    """Map a float's bits to an integer that sorts as the float does, and back again."""
    return bits ^ ((bits >> 63) & MAGNITUDE_BITS)


@kernel
def extremes(bits: np.ndarray, out: np.ndarray) -> None:
    """The bits of each row's least and greatest value, with NaN beyond the infinities.

    Integer comparisons vectorise where NaN-aware float comparisons do not.
    """
    for row in range(bits.shape[0]):
        low = high = ordinal(bits[row, 0])
        for i in range(bits.shape[1]):
            value = ordinal(bits[row, i])
            low = value if value < low else low
            high = value if value > high else high
        out[0, row] = ordinal(low)
        out[1, row] = ordinal(high)


@inner_kernel
def scale_for(low: float, high: float) -> float:
    """A power of two that brings a row into about [-1, 1] without rounding it."""
    largest = -low if -low > high else high
    exponent = math.frexp(largest)[1]
    return math.ldexp(1.0, 1000 if exponent < -1000 else -1000 if exponent > 1000 else -exponent)


@inner_kernel
def distance(value: float, scale: float, pivot: float) -> float:
    """Compiled strictly, so that reordering a sum of these cannot bring a large offset back into it."""
    return value * scale - pivot


@summing_kernel
def standardise(rows: np.ndarray, bounds: np.ndarray, deviations: np.ndarray, out: np.ndarray) -> None:
    """Write scaled deviations from the mean, and per row: mean, unit, and their 2nd and 4th moments."""
    size = rows.shape[1]
    for row in range(rows.shape[0]):
        scale = scale_for(bounds[0, row], bounds[1, row])
        pivot = rows[row, 0] * scale
        total = 0.0
        for i in range(size):
            total += distance(rows[row, i], scale, pivot)
        shift = total / size
        second = fourth = 0.0
        for i in range(size):
            deviation = distance(rows[row, i], scale, pivot) - shift
            deviations[row, i] = deviation
            square = deviation * deviation
            second += square
            fourth += square * square
        out[0, row] = (pivot + shift) / scale
        out[1, row] = 1.0 / scale
        out[2, row] = second / size
        out[3, row] = fourth / size


@summing_kernel
def _chain_moments(series: np.ndarray, per_chain: np.ndarray, overall: np.ndarray) -> None:
    rows, chains, length = series.shape
    for row in range(rows):
        within = grand = 0.0
        for chain in range(chains):
            # Measuring from the first draw makes a frozen chain's variance exactly zero.
            pivot = series[row, chain, 0]
            total = squares = 0.0
            for i in range(length):
                step = series[row, chain, i] - pivot
                total += step
                squares += step * step
            per_chain[0, row, chain] = pivot + total / length
            per_chain[1, row, chain] = (squares - total * total / length) / (length - 1)
            within += per_chain[1, row, chain]
            grand += per_chain[0, row, chain]
        between = 0.0
        for chain in range(chains):
            gap = per_chain[0, row, chain] - grand / chains
            between += gap * gap
        overall[0, row] = within / chains
        overall[1, row] = between / (chains - 1)


class ChainMoments:
    """Means and variances of a series shaped (element, chain, draw)."""

    def __init__(self, series: np.ndarray) -> None:
        rows, chains, self.length = series.shape
        per_chain, overall = np.empty((2, rows, chains)), np.empty((2, rows))
        _chain_moments(series, per_chain, overall)
        self.means, self.variances = per_chain[0], per_chain[1]
        self.within, self.variance_of_means = overall[0], overall[1]
        if chains == 1:
            self.variance_of_means[:] = np.nan

    @property
    def pooled(self) -> np.ndarray:
        """var+, the estimate of the posterior variance."""
        return self.within * ((self.length - 1) / self.length) + self.variance_of_means

    @property
    def rhat(self) -> np.ndarray:
        return np.sqrt(self.pooled / self.within)

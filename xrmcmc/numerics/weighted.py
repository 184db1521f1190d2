"""Kernels for draws that carry importance weights, which are never negative and sum to 1."""

import numpy as np

from xrmcmc.numerics.autocovariance.lag_kernels import BELOW, SQUARED
from xrmcmc.numerics.compiled import kernel, summing_kernel


@summing_kernel
def central_moments(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Write each row's mean, and its second and fourth moments about that."""
    for row in range(rows.shape[0]):
        mean = second = fourth = 0.0
        for i in range(rows.shape[1]):
            mean += weights[i] * rows[row, i]
        for i in range(rows.shape[1]):
            square = (rows[row, i] - mean) * (rows[row, i] - mean)
            second += weights[i] * square
            fourth += weights[i] * square * square
        out[0, row], out[1, row], out[2, row] = mean, second, fourth


@kernel
def accumulate(order: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Write the weight at or below each of a row's sorted draws."""
    for row in range(order.shape[0]):
        total = 0.0
        for i in range(order.shape[1]):
            total += weights[order[row, i]]
            out[row, i] = total


@kernel
def _first_to_reach(cumulative: np.ndarray, share: float) -> int:
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if cumulative[middle] >= share else (middle + 1, high)
    return low


@kernel
def inverse_ecdf(
    ordered: np.ndarray, cumulative: np.ndarray, shares: np.ndarray, width: float, out: np.ndarray
) -> None:
    """Write the mean of each row's inverse ECDF from each of its shares to `width` beyond; its value if that is 0."""
    size = ordered.shape[1]
    for row in range(ordered.shape[0]):
        for column in range(shares.shape[1]):
            start = min(max(shares[row, column], 1e-300), cumulative[row, size - 1])
            i = _first_to_reach(cumulative[row], start)
            value = ordered[row, i]
            # Each later draw adds its gap, for the part of the window that lies above the draws before it.
            while i + 1 < size and cumulative[row, i] < min(start + width, cumulative[row, size - 1]):
                share = (start + width - cumulative[row, i]) / width
                value += (ordered[row, i + 1] / 2 - ordered[row, i] / 2) * (2 * share)
                i += 1
            out[row, column] = value


@kernel
def narrowest(ordered: np.ndarray, cumulative: np.ndarray, mass: float, out: np.ndarray) -> None:
    """Write the ends of each row's first narrowest interval that holds this much of the weight."""
    size = ordered.shape[1]
    for row in range(ordered.shape[0]):
        best, last, wanted = np.inf, 0, min(mass, cumulative[row, size - 1])
        out[row, 0], out[row, 1] = ordered[row, 0], ordered[row, size - 1]
        for first in range(size):
            below = cumulative[row, first - 1] if first else 0.0
            while last < size and cumulative[row, last] - below < wanted:
                last += 1
            if last == size:
                break
            if ordered[row, last] - ordered[row, first] < best:
                best = ordered[row, last] - ordered[row, first]
                out[row, 0], out[row, 1] = ordered[row, first], ordered[row, last]


@summing_kernel
def error_series(
    rows: np.ndarray, form: int, centres: np.ndarray, weights: np.ndarray, series: np.ndarray, ratios: np.ndarray
) -> None:
    """Write S w (f - mean of f), whose plain mean errs as the weighted mean of f does, and var f over its variance.

    f is the draw itself, its squared distance from the row's centre, or whether it is at most that.
    """
    size = rows.shape[1]
    for row in range(rows.shape[0]):
        centre, values, own = centres[row], rows[row], series[row]
        mean = variance = squares = 0.0
        if form == BELOW:
            for i in range(size):
                own[i] = 1.0 if values[i] <= centre else 0.0
        elif form == SQUARED:
            for i in range(size):
                own[i] = (values[i] - centre) * (values[i] - centre)
        else:
            for i in range(size):
                own[i] = values[i]
        for i in range(size):
            mean += weights[i] * own[i]
        for i in range(size):
            error = weights[i] * (own[i] - mean)
            variance += error * (own[i] - mean)
            squares += error * error
            own[i] = size * error
        # What only rounding keeps from being constant has no ESS.
        ratios[row] = variance / (size * squares) if variance > 1e-24 * mean * mean else np.nan

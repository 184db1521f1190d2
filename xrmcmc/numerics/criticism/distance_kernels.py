"""The cumulative Jensen-Shannon distance between draws as they are and as they are weighted."""

import math

import numpy as np

from xrmcmc.numerics.compiled import kernel, summing_kernel
from xrmcmc.numerics.elementary import log1p, select
from xrmcmc.numerics.moments import scale_for

WEIGHTINGS = 4  # How many ways of weighting the draws share one sort.
_STRETCH = 256
_SERIES_REACH = 0.02  # Up to this d squared, four terms of the series are within 1e-8.


@summing_kernel
def _divergence(gaps: np.ndarray, levels: np.ndarray, shifts: np.ndarray, sign: float) -> float:
    """Twice the integral of p log(p/m) + q log(q/m), with p = levels, q = p + sign shifts, and m their mean.

    With d = (q - p)/(q + p) the integrand is m (d^2 + d^4/6 + ...), which is quicker and more exact where d is small.
    """
    total, beyond = 0.0, 0
    for i in range(len(gaps)):
        shift = sign * shifts[i]
        d = shift / (2 * levels[i] + shift)
        square = d * d
        total += gaps[i] * shift * d * (1 + square * (1 / 6 + square * (1 / 15 + square * (1 / 28))))
        beyond += square > _SERIES_REACH
    if beyond:
        total = 0.0
        for i in range(len(gaps)):
            shift = sign * shifts[i]
            both = 2 * levels[i] + shift
            d = shift / both
            total += gaps[i] * both * (select(d > -1, (1 + d) * log1p(d), 0.0) + (1 - d) * log1p(-d))
    return total


@summing_kernel
def _distance(gaps: np.ndarray, levels: np.ndarray, shifts: np.ndarray, sign: float) -> float:
    divergence = bound = 0.0
    for start in range(0, len(gaps), _STRETCH):
        stop = start + _STRETCH
        divergence += _divergence(gaps[start:stop], levels[start:stop], shifts[start:stop], sign)
    for i in range(len(gaps)):
        bound += gaps[i] * (2 * levels[i] + sign * shifts[i])
    return math.sqrt(divergence / (2 * math.log(2) * bound))


@kernel
def _accumulate(order: np.ndarray, excess: np.ndarray, shifts: np.ndarray) -> None:
    """Write how far each weighted ECDF lies above the plain one. The four sums do not wait for each other."""
    a = b = c = d = 0.0
    for i in range(shifts.shape[1]):
        draw = order[i]
        a, b, c, d = a + excess[draw, 0], b + excess[draw, 1], c + excess[draw, 2], d + excess[draw, 3]
        shifts[0, i], shifts[1, i], shifts[2, i], shifts[3, i] = a, b, c, d


@kernel
def distances(
    ordered: np.ndarray, order: np.ndarray, excess: np.ndarray, runs: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """Write, for each row and weighting, the larger distance of x and of -x.

    `excess` is each weight less an equal share, shaped (run, draw, weighting), and `runs` has each row's run.
    """
    size = ordered.shape[1]
    gaps, below, above, shifts = work[0], work[1], work[2], work[3:]
    for i in range(size - 1):
        below[i], above[i] = (i + 1) / size, (size - 1 - i) / size
    for row in range(ordered.shape[0]):
        scale = scale_for(ordered[row, 0], ordered[row, size - 1])
        for i in range(size - 1):
            gaps[i] = ordered[row, i + 1] * scale - ordered[row, i] * scale
        _accumulate(order[row], excess[runs[row]], shifts)
        for column in range(WEIGHTINGS):
            up, down = _distance(gaps, below, shifts[column], 1.0), _distance(gaps, above, shifts[column], -1.0)
            out[row, column] = up if up > down else down

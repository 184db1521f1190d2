"""Whether values are uniform between 0 and 1: simultaneous bands for their ECDF, and the p-value that goes with them.

Two ECDFs are judged, of u and of |2u - 1|. The first sees a shift, and the second a wrong spread or wrong tails, which
the first splits between its two ends. At each point of a grid, an ECDF's count is binomial. The statistic is the least
of those tail probabilities, and its distribution is found exactly, by following the counts along the grid.
"""

import math
from functools import lru_cache

import numpy as np

LEVEL = 0.05
_MOST_STEPS = 100
_CURVES = 2
_NEGLIGIBLE = 1e-9  # Below this tail probability, the sum over the grid is a close enough bound.


def grid(count: int) -> np.ndarray:
    """The points between 0 and 1 at which the ECDFs of so many values are judged."""
    steps = min(max(count, 10), _MOST_STEPS)
    return np.arange(1, steps) / steps


def counts(values: np.ndarray) -> np.ndarray:
    """How many of the values lie below each point of the grid, and in the central interval of that width."""
    points = grid(len(values))
    return np.array([np.searchsorted(np.sort(each), points, "right") for each in (values, abs(2 * values - 1))])


def p_value(values: np.ndarray) -> float:
    """At most the chance that as many independent uniform values would look less uniform. NaN if there are none."""
    from scipy.special import bdtr

    if not (count := len(values)):
        return np.nan
    found, points = counts(values), grid(count)
    least = min(bdtr(found, count, points).min(), bdtr(count - found, count, points[::-1]).min())
    return min(1.0, _CURVES * _chance_of(float(least), count))


@lru_cache(maxsize=64)
def band(count: int) -> np.ndarray:
    """The least and greatest count at each point of the grid. `p_value` is under `LEVEL` just if either ECDF leaves."""
    low, high = math.log(LEVEL / (2 * _CURVES * _MOST_STEPS)), 0.0
    while not np.array_equal(limits := _limits(math.exp(low), count), _limits(math.exp(high), count)):
        if high - low < 1e-7:
            break
        middle = (low + high) / 2
        low, high = (middle, high) if _CURVES * _chance_of(math.exp(middle), count) < LEVEL else (low, middle)
    return limits


def _limits(tail: float, count: int) -> np.ndarray:
    """The range of counts whose two tail probabilities both exceed `tail`, by bisection."""
    from scipy.special import bdtr

    points = grid(count)
    low, high = np.full(len(points), -1), np.full(len(points), count)
    for _ in range(count.bit_length() + 1):
        middle = (low + high + 1) // 2
        inside = bdtr(middle, count, points) > tail * (1 + 1e-9)
        low, high = np.where(inside, low, middle), np.where(inside, middle, high)
    return np.array([high, count - high[::-1]])


@lru_cache(maxsize=4096)
def _chance_of(tail: float, count: int) -> float:
    """The chance that one ECDF has a tail probability as small as this, somewhere on the grid.

    Counts between the points are independent Poisson variables, given that they add up to the whole count.
    """
    from scipy.special import gammaln

    steps = len(grid(count)) + 1
    if tail < _NEGLIGIBLE:
        return 2 * (steps - 1) * tail
    rate = count / steps
    reach = 10 * math.sqrt(rate) + 20
    rises = np.arange(max(0, int(rate - reach)), int(rate + reach))
    chances = np.exp(rises * math.log(rate) - rate - gammaln(rises + 1))
    inside, first = np.ones(1), 0  # The chance of each count from `first` on, by a path that has kept within limits.
    for low, high in [*_limits(tail, count).T.tolist(), (count, count)]:
        inside, first = np.convolve(inside, chances), first + int(rises[0])
        inside, first = inside[max(low - first, 0) : max(high + 1 - first, 0)], max(low, first)
        if not len(inside):
            return 1.0
    stays = inside[0] / math.exp(count * math.log(count) - count - gammaln(count + 1))
    return max(1 - float(stays), tail)

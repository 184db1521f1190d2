"""The spectral density at frequency zero, from an autoregression chosen by AIC."""

import math

import numpy as np

from xrmcmc.numerics.autocovariance.lags import Series
from xrmcmc.numerics.compiled import summing_kernel
from xrmcmc.numerics.scratch import Scratch

_STRAIGHT = 1e-13  # The share of variance left by a straight line, below which only rounding remains.


def spectrum_at_zero(rows: np.ndarray, scratch: Scratch) -> np.ndarray:
    """S(0) of each row, without the 2 pi; zero for a constant or a straight line."""
    rows = np.ascontiguousarray(rows)
    length = rows.shape[1]
    most = min(length - 1, math.floor(10 * math.log10(length)))
    out = np.empty(len(rows))
    _levinson_durbin(rows, Series(rows[:, None], scratch).autocovariance(most + 1), np.empty((2, most + 1)), out)
    return out


@summing_kernel
def _levinson_durbin(rows: np.ndarray, autocovariance: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    n = rows.shape[1]
    for row in range(rows.shape[0]):
        variance = autocovariance[row, 0]
        trend = 0.0
        for i in range(n):
            trend += (i - (n - 1) / 2) * (rows[row, i] - rows[row, 0])
        if not variance - 12 * (trend / n) ** 2 / (n * float(n) - 1) > _STRAIGHT * variance:
            out[row] = 0.0
            continue
        best, out[row] = n * math.log(variance), variance * n / (n - 1)
        for order in range(1, autocovariance.shape[1]):
            old, new = (order + 1) % 2, order % 2
            residual = autocovariance[row, order]
            for j in range(1, order):
                residual -= work[old, j] * autocovariance[row, order - j]
            reflection = total = work[new, order] = residual / variance
            for j in range(1, order):
                work[new, j] = work[old, j] - reflection * work[old, order - j]
                total += work[new, j]
            variance *= 1 - reflection * reflection
            criterion = n * math.log(variance) + 2 * order
            if criterion < best:
                best, out[row] = criterion, variance * n / (n - order - 1) / ((1 - total) * (1 - total))

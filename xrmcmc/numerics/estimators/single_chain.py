"""The Geweke, Heidelberger-Welch and Raftery-Lewis tests, on blocks that hold one chain."""

import math

import numpy as np

from xrmcmc.numerics.autocovariance.spectrum import spectrum_at_zero
from xrmcmc.numerics.block import Sample
from xrmcmc.numerics.compiled import kernel

LEAST_DRAWS = 12
_LEAST_WINDOW = 3  # Any two draws lie on a straight line.
_ROUNDING = 1e-9


def geweke(sample: Sample, first: float, last: float) -> np.ndarray:
    """The z-score of the difference between the means of an early and a late window."""
    n = sample.size
    early = sample.deviations[:, : math.ceil(1 + first * (n - 1) - _ROUNDING)]
    late = sample.deviations[:, math.floor(n - last * (n - 1) + _ROUNDING) - 1 :]
    if min(early.shape[1], late.shape[1]) < _LEAST_WINDOW:
        return np.full(len(early), np.nan)
    variance = sum(spectrum_at_zero(window, sample.scratch) / window.shape[1] for window in (early, late))
    return (early.mean(axis=1) - late.mean(axis=1)) / np.sqrt(variance)


def cramer_von_mises_tail(statistic: np.ndarray) -> np.ndarray:
    """The chance of a larger statistic. Past 3 it is under 1e-7, and a cut-off series would rise again."""
    from scipy.special import gamma, kv

    q, k = np.clip(statistic, 1e-3, 3.0)[..., None], np.arange(8)
    u = (4 * k + 1) ** 2 / (16 * q)
    weights = gamma(k + 0.5) * np.sqrt(4 * k + 1) / (gamma(k + 1) * np.pi**1.5)
    below = (weights * np.exp(-u) * kv(0.25, u) / np.sqrt(q)).sum(axis=-1)
    return np.where(statistic > 3, 0.0, 1 - below)


@kernel
def _bridge_squares(rows: np.ndarray, chosen: np.ndarray, start: int, out: np.ndarray) -> None:
    """The sum of squared partial sums of deviations, over the squared length."""
    for k in range(len(chosen)):
        kept = rows[chosen[k], start:]
        total = partial = squares = 0.0
        for value in kept:
            total += value
        for value in kept:
            partial += value - total / len(kept)
            squares += partial * partial
        out[k] = squares / len(kept) / len(kept)


def heidelberger_welch(sample: Sample, level: float) -> np.ndarray:
    """Columns: draws discarded (NaN if never stationary), p-value, mean, half-width."""
    n, deviations = sample.size, sample.deviations
    density = spectrum_at_zero(deviations[:, math.ceil(n / 2) - 1 :], sample.scratch)
    out = np.full((len(deviations), 4), np.nan)
    waiting = np.flatnonzero(~sample.constant)
    for tenths in range(5):
        if not len(waiting):
            break
        start = -(-tenths * n // 10)
        squares = np.empty(len(waiting))
        _bridge_squares(deviations, waiting, start, squares)
        out[waiting, 1] = cramer_von_mises_tail(np.where(density[waiting] > 0, squares / density[waiting], np.inf))
        passed = waiting[out[waiting, 1] > level]
        kept = deviations[passed, start:]
        out[passed, 0] = start
        out[passed, 2] = sample.mean[passed] + kept.mean(axis=1) * sample.unit[passed]
        out[passed, 3] = 1.96 * np.sqrt(spectrum_at_zero(kept, sample.scratch) / (n - start)) * sample.unit[passed]
        waiting = waiting[out[waiting, 1] <= level]
    return out


@kernel
def _first_order_thinning(rows: np.ndarray, thresholds: np.ndarray, triples: np.ndarray, out: np.ndarray) -> None:
    """Thin the indicator until it looks first-order Markov. Columns: k, P(0 to 1), P(1 to 0)."""
    n = rows.shape[1]
    for row in range(rows.shape[0]):
        threshold = thresholds[row]
        for k in range(1, (n - 1) // 3 + 1):
            for code in range(8):
                triples[code] = 0
            code = first_pair = 2 * (rows[row, 0] <= threshold) + (rows[row, k] <= threshold)
            for i in range(2 * k, n, k):
                code = (2 * code + (rows[row, np.uint64(i)] <= threshold)) & 7
                triples[np.uint64(code)] += 1
            g_squared = 0.0
            for code in range(8):
                if triples[code]:
                    head = triples[code & 6] + triples[code | 1]
                    rest = triples[code & 3] + triples[code | 4]
                    middle = head + triples[(code & 6) ^ 4] + triples[(code | 1) ^ 4]
                    g_squared += 2 * triples[code] * math.log(triples[code] / head * middle / rest)
            if g_squared < 2 * math.log((n - 1) // k - 1):
                for pair in range(4):
                    triples[pair] += triples[pair + 4] + (pair == first_pair)
                out[row, 0] = k
                out[row, 1] = triples[1] / (triples[0] + triples[1])
                out[row, 2] = triples[2] / (triples[2] + triples[3])
                break


def raftery_lewis_minimum(quantile: float, accuracy: float, probability: float) -> tuple[int, float]:
    """The draws that independent sampling would need, and the squared normal quantile behind that."""
    from scipy.special import ndtri

    z_squared = float(ndtri((1 + probability) / 2)) ** 2
    return math.ceil(quantile * (1 - quantile) * z_squared / accuracy**2), z_squared


def raftery_lewis(sample: Sample, quantile: float, accuracy: float, z_squared: float, tolerance: float) -> np.ndarray:
    """Columns: burn-in, total."""
    out = np.full((len(sample.rows), 3), np.nan)
    _first_order_thinning(sample.rows, sample.at_or_below(quantile), np.empty(8, np.int64), out)
    k, up, down = out.T
    burn_in = k * np.ceil(np.log(tolerance * (up + down) / np.maximum(up, down)) / np.log(abs(1 - up - down)))
    kept = k * np.ceil((2 - up - down) * up * down * z_squared / ((up + down) ** 3 * accuracy**2))
    # A chain that never crosses back, or strictly alternates, has no stationary state to converge to.
    burn_in[~((up > 0) & (down > 0) & (up + down < 2))] = np.nan
    return np.column_stack([burn_in, burn_in + kept])

"""The inner loops of Pareto-smoothed importance sampling."""

import math

import numpy as np

from xrmcmc.numerics.compiled import inner_kernel, inner_summing_kernel, kernel, summing_kernel
from xrmcmc.numerics.elementary import exp, log, log1p, select

_SAFE_RANGE = 600.0  # The likelihood of a row whose logarithms span less than this does not underflow.


def work_for(longest: int) -> np.ndarray:
    """Room to smooth a tail of up to this length."""
    return np.empty((5, longest + 31 + math.isqrt(longest)))


@summing_kernel
def scaled_likelihood(rows: np.ndarray, highest: np.ndarray, out: np.ndarray, means: np.ndarray) -> None:
    """Write exp(log-likelihood), scaled so that each row's largest is 1, and its means."""
    for row in range(rows.shape[0]):
        top, total = highest[row], 0.0
        for i in range(rows.shape[1]):
            out[row, i] = exp(rows[row, i] - top)
        for i in range(rows.shape[1]):
            total += out[row, i]
        means[row] = total / rows.shape[1]


@kernel
def weight_keys(rows: np.ndarray, highest: np.ndarray, mask: int, keys: np.ndarray) -> None:
    """Write keys that sort as the weights do, with each draw's position in the bits of the mask."""
    for row in range(rows.shape[0]):
        top = highest[row]
        for i in range(rows.shape[1]):
            keys[row, i] = np.float64(abs(top - rows[row, i])).view(np.int64) & ~mask | i


@inner_summing_kernel
def _mean_log(excess: np.ndarray, theta: float) -> float:
    """The mean of log(1 - theta y), with one logarithm for many terms while their product is safe."""
    total, count = 0.0, len(excess)
    reach = abs(theta * excess[count - 1])
    if reach < 1e-3 or reach > 1e9:
        for i in range(count):
            total += log1p(-theta * excess[i])
        return total / count
    stretch = 128 if reach < 200 else 32
    for start in range(0, count, stretch):
        product = 1.0
        for i in range(np.uint64(start), np.uint64(min(start + stretch, count))):
            product *= 1 - theta * excess[i]
        if product < 1e-290:  # Terms near zero, as when the tail is bounded and nearly tied at its end.
            for i in range(start, min(start + stretch, count)):
                total += math.log1p(-theta * excess[i])
        else:
            total += math.log(product)
    return total / count


@inner_summing_kernel
def _fit_pareto(excess: np.ndarray, thetas: np.ndarray, profile: np.ndarray) -> tuple[float, float]:
    """Zhang and Stephens's estimate of shape and scale, with the shape shrunk toward one half."""
    count = len(excess)
    grid, best = 30 + int(math.sqrt(count)), -np.inf
    for j in range(grid):
        thetas[j] = 1 / excess[count - 1] + (1 - math.sqrt(grid / (j + 0.5))) / (3 * excess[int(count / 4 + 0.5) - 1])
        shape = _mean_log(excess, thetas[j])
        profile[j] = count * (math.log(-thetas[j] / shape) - shape - 1)
        best = profile[j] if profile[j] > best else best
    total = theta = 0.0
    for j in range(grid):
        weight = math.exp(profile[j] - best)
        total += weight
        theta += weight * thetas[j]
    shape = _mean_log(excess, theta / total)
    return (count * shape + 5) / (count + 10), -shape * total / theta


@summing_kernel
def smooth_tail(log_weights: np.ndarray, work: np.ndarray) -> float:
    """Pareto k of the sorted log weights of a cut-off and the tail above it, of which the last is 0.

    If k is finite, the first row of `work` has the tail's new weights.
    """
    count = len(log_weights) - 1
    if count < 5:
        return np.inf
    # The fit divides by the tail's first quartile, so it fails where that ties with the cut-off.
    if log_weights[int(count / 4 + 0.5)] == log_weights[0] or log_weights[1] == log_weights[count]:
        return np.nan
    cutoff, tail = exp(log_weights[0]), work[0, :count]
    for j in range(count):
        tail[j] = exp(log_weights[j + 1]) - cutoff
    shape, scale = _fit_pareto(tail, work[1], work[2])
    for j in range(count):
        depth = -log((count - 0.5 - j) / count)
        power = shape * depth
        weight = cutoff + scale * select(abs(power) < 1e-5, depth * (1 + power / 2), (exp(power) - 1) / shape)
        tail[j] = select(weight < 1, weight, 1.0)
    return shape if math.isfinite(shape) else np.inf


@inner_kernel
def _look_up(row: np.ndarray, lowest: float, mask: int, keys: np.ndarray, log_weights: np.ndarray) -> None:
    """Turn sorted keys into positions, and write the log weights there. Mend the order where keys were too coarse."""
    for i in range(len(keys)):
        position, j = keys[i] & mask, i
        value = lowest - row[position]
        while j > 0 and log_weights[j - 1] > value:
            log_weights[j], keys[j] = log_weights[j - 1], keys[j - 1]
            j -= 1
        log_weights[j], keys[j] = value, position


@inner_summing_kernel
def _invert(row: np.ndarray, lowest: float, highest: float, weights: np.ndarray) -> None:
    """Turn a scaled likelihood into weights, the largest being 1."""
    if highest - lowest < _SAFE_RANGE:
        least = exp(lowest - highest)
        for i in range(len(row)):
            weights[i] = least / weights[i]
    else:
        for i in range(len(row)):
            weights[i] = exp(lowest - row[i])


@summing_kernel
def leave_out(
    rows: np.ndarray,
    bounds: np.ndarray,
    keys: np.ndarray,
    mask: int,
    tails: np.ndarray,
    weights: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Turn each row's scaled likelihood into smoothed weights. Each row of keys ends in its sorted tail.

    The rows of `out` get Pareto k, the sum of the weights, the sum of their squared shares, elpd, and the relative
    variance of exp(elpd) if draws were independent.
    """
    size = rows.shape[1]
    for row in range(rows.shape[0]):
        count, own = tails[row], weights[row]
        places, raw, terms = keys[row, size - count - 1 :], work[3, : count + 1], work[4]
        _invert(rows[row], bounds[0, row], bounds[1, row], own)
        _look_up(rows[row], bounds[0, row], mask, places, raw)
        shape = smooth_tail(raw, work)
        count = count if math.isfinite(shape) else 0
        for j in range(count):
            own[places[j + 1]] = work[0, j]
        total = squares = 0.0
        for i in range(size):
            total += own[i]
            squares += own[i] * own[i]

        # A term is a weight times its likelihood, which is 1 if unsmoothed. `peak` keeps the others from overflowing.
        peak = 0.0
        for j in range(count):
            terms[j] = log(work[0, j]) - raw[j + 1]
        for j in range(count):
            peak = terms[j] if terms[j] > peak else peak
        plain = math.exp(-peak)
        summed, squared, mixed = (size - count) * plain, (size - count) * plain * plain, total * plain
        for j in range(count):
            term = exp(terms[j] - peak)
            summed += term
            squared += term * term
            mixed += (term - plain) * work[0, j]
        out[0, row], out[1, row], out[2, row] = shape, total, squares / (total * total)
        out[3, row] = bounds[0, row] + peak + math.log(summed) - math.log(total)
        out[4, row] = max(squared / (summed * summed) - 2 * mixed / (summed * total) + out[2, row], 0.0)

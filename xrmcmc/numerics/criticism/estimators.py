"""Estimators that set draws against something else: an observation, a truth, or other weights.

Each takes the engine's block of draws, and then what lies beside it: another block, or a number for each element.
"""

import numpy as np

from xrmcmc.numerics import ranks
from xrmcmc.numerics.block import NOT_FINITE, TOO_SHORT, Block, WeightedSample
from xrmcmc.numerics.compiled import kernel, summing_kernel
from xrmcmc.numerics.estimators import ess, psis


def _shares(block: Block) -> np.ndarray:
    """Each draw's share of the weight."""
    weights = block.pooled.weights
    return np.full(block.pooled.size, 1 / block.pooled.size) if weights is None else weights


@summing_kernel
def _weight_around(rows: np.ndarray, weights: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Write the weight below each row's value, and at it. The rows may share one row of weights."""
    for row in range(rows.shape[0]):
        own, value = weights[row % len(weights)], values[row]
        below = tied = 0.0
        for i in range(rows.shape[1]):
            weight = own[i]
            below += weight if rows[row, i] < value else 0.0
            tied += weight if rows[row, i] == value else 0.0
        out[row, 0], out[row, 1] = (below, tied) if value == value else (np.nan, np.nan)


def pit(block: Block, observed: np.ndarray) -> np.ndarray:
    """Columns: the share of the replicates below the observation, and at it."""
    out = np.empty((len(block), 2))
    _weight_around(block.pooled.rows, _shares(block)[None], observed, out)
    return out


def _with_verdict(numbers: np.ndarray, log_likelihood: Block, left: psis.LeftOut) -> np.ndarray:
    """Add the columns: Pareto k, its limit, and the flags of the log-likelihood."""
    limits = np.full(len(numbers), psis.k_limit(log_likelihood.pooled.size))
    out = np.column_stack([numbers, left.shape, limits, log_likelihood.flags])
    out[log_likelihood.flags & NOT_FINITE != 0, :-1] = np.nan
    return out


def loo_pit(block: Block, log_likelihood: Block, observed: np.ndarray) -> np.ndarray:
    """The columns of `pit` by leave-one-out weights, and then those of `_with_verdict`."""
    left, out = psis.leave_out(log_likelihood), np.empty((len(block), 2))
    _weight_around(block.pooled.rows, left.weights, observed, out)
    return _with_verdict(out / left.total[:, None], log_likelihood, left)


@summing_kernel
def _moments(rows: np.ndarray, weights: np.ndarray, totals: np.ndarray, out: np.ndarray) -> None:
    for row in range(rows.shape[0]):
        mean = second = 0.0
        for i in range(rows.shape[1]):
            mean += weights[row, i] * rows[row, i]
        mean /= totals[row]
        for i in range(rows.shape[1]):
            second += weights[row, i] * (rows[row, i] - mean) * (rows[row, i] - mean)
        out[0, row], out[1, row] = mean, second / totals[row]


@kernel
def _quantiles(
    ordered: np.ndarray, order: np.ndarray, weights: np.ndarray, totals: np.ndarray, rising: np.ndarray, out: np.ndarray
) -> None:
    """Interpolate between the draws at which the cumulative weight passes each probability."""
    for row in range(ordered.shape[0]):
        i, before, through = 0, 0.0, weights[row, order[row, 0]]
        for column in range(len(rising)):
            wanted = rising[column] * totals[row]
            while through < wanted and i + 1 < ordered.shape[1]:
                i += 1
                before, through = through, through + weights[row, order[row, i]]
            high, low = ordered[row, i], ordered[row, max(i - 1, 0)]
            short = (through - wanted) / (through - before) if through > wanted else 0.0
            out[row, column] = high - (high / 2 - low / 2) * (2 * short)


def loo_predict(block: Block, log_likelihood: Block, *, rising: np.ndarray) -> np.ndarray:
    """Columns: mean, sd and quantiles by leave-one-out weights, and then those of `_with_verdict`."""
    left, sample = psis.leave_out(log_likelihood), block.pooled
    moments, quantiles = np.empty((2, len(block))), np.empty((len(block), len(rising)))
    _moments(sample.deviations, left.weights, left.total, moments)
    if len(rising):
        ordered, order = ranks.sort_with_order(sample.rows, sample.bounds, sample.scratch)
        _quantiles(ordered, order, left.weights, left.total, rising, quantiles)
    mean, sd = sample.mean + moments[0] * sample.unit, np.sqrt(moments[1] / (1 - left.concentration)) * sample.unit
    return _with_verdict(np.column_stack([mean, sd, quantiles]), log_likelihood, left)


def distances(block: Block, runs: np.ndarray, *, excess: np.ndarray) -> np.ndarray:
    """A column for each weighting: how far it moves the element's ECDF. See `distance_kernels.distances`."""
    from xrmcmc.numerics.criticism import distance_kernels as kernels

    sample, out = block.pooled, np.empty((len(block), kernels.WEIGHTINGS))
    if sample.size < 2:
        block.flags |= TOO_SHORT
        return block.undefined(kernels.WEIGHTINGS)
    ordered, order = ranks.sort_with_order(sample.rows, sample.bounds, sample.scratch)
    work = sample.scratch.borrow(3 + kernels.WEIGHTINGS, sample.size - 1)
    kernels.distances(ordered, order, excess, runs.astype(np.intp), work, out)
    return out


@kernel
def _thinned_ranks(
    rows: np.ndarray, cumulative: np.ndarray, counts: np.ndarray, truths: np.ndarray, out: np.ndarray
) -> None:
    """Of so many draws at even steps of the cumulative weight, write how many lie below each truth, and at it."""
    for row in range(rows.shape[0]):
        i = below = tied = 0
        for j in range(counts[row]):
            point = (j + 0.5) / counts[row]
            while cumulative[i] < point and i + 1 < rows.shape[1]:
                i += 1
            below += rows[row, i] < truths[row]
            tied += rows[row, i] == truths[row]
        out[row, 0], out[row, 1] = below, tied


def against_truth(block: Block, truths: np.ndarray, *, probability: float) -> np.ndarray:
    """Columns: whether the truth is known, the mean's error, whether the central interval covers the truth, and the
    numbers of thinned draws below it, at it and in all.
    """
    sample, chains = block.pooled, block.chains(split=True, least=ess.LEAST_DRAWS)
    most = 1 / sample.concentration if isinstance(sample, WeightedSample) else sample.size
    effective = np.full(len(block), most) if chains is None else np.fmin(ess.bulk(chains), most)
    counts, around = np.maximum(np.nan_to_num(effective), 1).astype(np.intp), np.empty((len(block), 2))
    _thinned_ranks(sample.rows, np.cumsum(_shares(block)), counts, truths, around)
    low, high = sample.quantiles(np.array([1 - probability, 1 + probability]) / 2).T
    return np.column_stack(
        [~np.isnan(truths), sample.mean - truths, (low <= truths) & (truths <= high), around, counts]
    )

"""Pointwise predictive accuracy: WAIC, and leave-one-out by Pareto-smoothed importance sampling."""

import math

import numpy as np

from xrmcmc.numerics.block import TOO_SHORT, Block, Sample
from xrmcmc.numerics.compiled import summing_kernel
from xrmcmc.numerics.estimators import ess
from xrmcmc.numerics.scratch import Scratch


def _likelihood(sample: Sample) -> np.ndarray:
    """exp(log-likelihood), scaled so that each row's largest is 1."""
    scaled = np.subtract(sample.rows, sample.bounds[1][:, None], out=sample.scratch.take(*sample.rows.shape))
    return np.exp(scaled, out=scaled)


def _log_mean(sample: Sample, likelihood: np.ndarray) -> np.ndarray:
    return np.log(likelihood.mean(axis=1)) + sample.bounds[1]


def _require_two_draws(block: Block) -> None:
    if block.pooled.size < 2:
        block.flags |= TOO_SHORT


def waic(block: Block) -> np.ndarray:
    """Columns: elpd, p."""
    _require_two_draws(block)
    penalty = block.pooled.sd**2
    return np.column_stack([_log_mean(block.pooled, _likelihood(block.pooled)) - penalty, penalty])


def loo(block: Block) -> np.ndarray:
    """Columns: elpd, p, Pareto k (NaN for a tied tail), the limit for k."""
    _require_two_draws(block)
    sample, size = block.pooled, block.pooled.size
    likelihood = _likelihood(sample)
    tails = _tail_lengths(block, likelihood)
    longest = min(int(tails.max()), size - 1)

    # The weights are 1 / likelihood, so the tail is made of the lowest log-likelihoods.
    log_weights = np.subtract(sample.bounds[0][:, None], sample.rows, out=sample.scratch.take(*sample.rows.shape))
    log_weights.partition(size - longest - 1, axis=1)
    log_weights[:, size - longest - 1 :].sort(axis=1)
    weights = np.exp(log_weights, out=sample.scratch.take(*sample.rows.shape))
    out = np.empty((len(block), 4))
    _smooth(log_weights, weights, tails, np.empty((3, longest + 31 + math.isqrt(longest))), out)
    out[:, 0] += sample.bounds[0]
    out[:, 1] = _log_mean(sample, likelihood) - out[:, 0]
    out[sample.constant, 2] = -np.inf  # Equal weights are exact: there is no tail to distrust.
    out[:, 3] = k_limit(size)
    return out


def k_limit(size: int) -> float:
    """The greatest Pareto k at which so many draws are reliable."""
    return min(1 - 1 / math.log10(max(size, 2)), 0.7)


def smoothed(log_weights: np.ndarray, lengths: np.ndarray, *, is_split: bool) -> tuple[np.ndarray, float]:
    """One run's log weights, chain after chain, with their largest smoothed; and their Pareto k, NaN if tied."""
    shifted = log_weights - log_weights.max()
    block = Block(-shifted[None], np.arange(len(lengths)), lengths, Scratch(), is_split=is_split)
    with np.errstate(all="ignore"):
        count = int(_tail_lengths(block, _likelihood(block.pooled))[0])
    order = np.argsort(shifted, kind="stable")
    ordered, work = shifted[order], np.empty((3, count + 31 + math.isqrt(count)))
    shape, result = _smooth_tail(ordered, np.exp(ordered), count, work), log_weights.copy()
    if math.isfinite(shape):
        result[order[-count:]] = np.log(work[0, :count]) + log_weights.max()
    return result, shape


def _tail_lengths(block: Block, likelihood: np.ndarray) -> np.ndarray:
    size = block.pooled.size
    return np.ceil(np.minimum(size / 5, 3 * np.sqrt(size / _efficiency(block, likelihood)))).astype(np.intp)


def _efficiency(block: Block, likelihood: np.ndarray) -> np.ndarray:
    """ESS over the number of draws; 1 where that cannot be estimated."""
    scaled = block.like(likelihood)
    chains = scaled.chains(split=True, least=ess.LEAST_DRAWS)
    if chains is None:
        return np.ones(len(block))
    return np.nan_to_num(1 / ess.autocorrelation_times(chains, chains.sample.rows)[0], nan=1.0)


@summing_kernel
def _mean_log(excess: np.ndarray, theta: float) -> float:
    """The mean of log(1 - theta y), with one logarithm for many terms while their product is safe."""
    total, count = 0.0, len(excess)
    if abs(theta * excess[count - 1]) < 1e-3 or abs(theta * excess[count - 1]) > 1e9:
        for value in excess:
            total += math.log1p(-theta * value)
        return total / count
    for start in range(0, count, 32):
        product = 1.0
        for value in excess[start : start + 32]:
            product *= 1 - theta * value
        total += math.log(product)
    return total / count


@summing_kernel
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
def _smooth_tail(log_weights: np.ndarray, weights: np.ndarray, count: int, work: np.ndarray) -> float:
    """Pareto k of the sorted tail that ends the weights. If it is finite, the first row of `work` has the new tail."""
    size = len(weights)
    body = size - count
    if count < 5:
        return np.inf
    # The fit divides by the tail's first quartile, so it fails where that ties with the cut-off.
    if log_weights[body + int(count / 4 + 0.5) - 1] == log_weights[body - 1] or log_weights[body] == log_weights[-1]:
        return np.nan
    cutoff = weights[body - 1]
    for j in range(count):
        work[0, j] = weights[body + j] - cutoff
    shape, scale = _fit_pareto(work[0, :count], work[1], work[2])
    for j in range(count):
        weight = cutoff + scale * math.expm1(-shape * math.log1p(-(j + 0.5) / count)) / shape
        work[0, j] = weight if weight < 1 else 1.0
    return shape if math.isfinite(shape) else np.inf


@summing_kernel
def _smooth(log_weights: np.ndarray, weights: np.ndarray, tails: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    """Write elpd (less the lowest log-likelihood) and k. Each row ends in its sorted tail."""
    size = weights.shape[1]
    for row in range(weights.shape[0]):
        shape = _smooth_tail(log_weights[row], weights[row], tails[row], work)
        body = size - tails[row] if math.isfinite(shape) else size
        total = 0.0
        for i in range(body):
            total += weights[row, i]
        # An unsmoothed weight times its likelihood is 1. `peak` keeps the other terms from overflowing.
        peak, weighted = 0.0, float(body)
        for j in range(size - body):
            weight = work[0, j]
            total += weight
            if weights[row, body + j] > 1e-200:
                weighted += weight / weights[row, body + j] * (math.exp(-peak) if peak else 1.0)
            else:
                term = math.log(weight) - log_weights[row, body + j]
                if term > peak:
                    weighted, peak = weighted * math.exp(peak - term), term
                weighted += math.exp(term - peak)
        out[row, 0], out[row, 2] = peak + math.log(weighted) - math.log(total), shape


def stacking_weights(elpd: np.ndarray) -> np.ndarray:
    """The mixture of models, given as (model, observation), with the best total log score."""
    from scipy.optimize import minimize

    density = np.exp(elpd - elpd.max(axis=0))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # With this penalty the optimum lies on the simplex, so bounds are the only constraint.
        mixture = np.maximum(weights @ density, 1e-300)
        return weights.sum() - np.log(mixture).mean(), 1 - (density / mixture).mean(axis=1)

    start = np.full(len(elpd), 1 / len(elpd))
    options = {"ftol": 0.0, "gtol": 1e-11, "maxiter": 2000}
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(1e-12, None)] * len(elpd), options=options).x
    weights[weights <= 1e-12] = 0
    return weights / weights.sum()

"""Pointwise predictive accuracy: WAIC, and leave-one-out by Pareto-smoothed importance sampling."""

import math
from typing import NamedTuple

import numpy as np

from xrmcmc.numerics.block import TOO_SHORT, Block, Sample
from xrmcmc.numerics.estimators import ess
from xrmcmc.numerics.scratch import Scratch


class LeftOut(NamedTuple):
    """What follows from leaving out each observation of a block in turn."""

    weights: np.ndarray  # Shaped like the draws, and valid until the block's scratch is reset.
    shape: np.ndarray  # Pareto k; NaN for a tied tail.
    total: np.ndarray  # The sum of the weights.
    concentration: np.ndarray  # The sum of their squared shares.
    elpd: np.ndarray
    variance: np.ndarray  # Of exp(elpd) over its square, if the draws were independent.
    efficiency: np.ndarray  # The likelihood's ESS over the number of draws.
    lppd: np.ndarray  # The log density of the observation when it is not left out.


def _likelihood(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """exp(log-likelihood), scaled so that each row's largest is 1; and the logarithm of its unscaled mean."""
    from xrmcmc.numerics.criticism.pareto_kernels import scaled_likelihood

    scaled, means = sample.scratch.take(*sample.rows.shape), np.empty(len(sample.rows))
    scaled_likelihood(sample.rows, sample.bounds[1], scaled, means)
    return scaled, np.log(means) + sample.bounds[1]


def _require_two_draws(block: Block) -> None:
    if block.pooled.size < 2:
        block.flags |= TOO_SHORT


def waic(block: Block) -> np.ndarray:
    """Columns: elpd, p."""
    _require_two_draws(block)
    penalty = block.pooled.sd**2
    return np.column_stack([_likelihood(block.pooled)[1] - penalty, penalty])


def leave_out(block: Block) -> LeftOut:
    """Smooth the weights 1 / likelihood of a block of log-likelihoods."""
    from xrmcmc.numerics.criticism import pareto_kernels as kernels

    _require_two_draws(block)
    sample, size = block.pooled, block.pooled.size
    weights, lppd = _likelihood(sample)
    efficiency = _efficiency(block, weights)
    tails = _tail_lengths(size, efficiency)
    longest, mask = int(tails.max()), (1 << size.bit_length()) - 1
    keys, out = sample.scratch.borrow(*weights.shape, dtype=np.int64), np.empty((5, len(block)))
    kernels.weight_keys(sample.rows, sample.bounds[1], mask, keys)
    keys.partition(size - longest - 1, axis=1)
    keys[:, size - longest - 1 :].sort(axis=1)
    kernels.leave_out(sample.rows, sample.bounds, keys, mask, tails, weights, kernels.work_for(longest), out)
    shape, total, concentration, elpd, variance = out
    shape[sample.constant], variance[sample.constant] = -np.inf, 0  # Equal weights are exact.
    return LeftOut(weights, shape, total, concentration, elpd, variance, efficiency, lppd)


def loo(block: Block) -> np.ndarray:
    """Columns: elpd, p, Pareto k (NaN for a tied tail), the limit for k, elpd's MCSE, the ESS of the weights."""
    left, limits = leave_out(block), np.full(len(block), k_limit(block.pooled.size))
    error, effective = np.sqrt(np.log1p(left.variance / left.efficiency)), left.efficiency / left.concentration
    return np.column_stack([left.elpd, left.lppd - left.elpd, left.shape, limits, error, effective])


def k_limit(size: int) -> float:
    """The greatest Pareto k at which so many draws are reliable."""
    return min(1 - 1 / math.log10(max(size, 2)), 0.7)


def smoothed(log_weights: np.ndarray, lengths: np.ndarray, *, is_split: bool) -> tuple[np.ndarray, float]:
    """One run's log weights, chain after chain, with their largest smoothed; and their Pareto k, NaN if tied."""
    from xrmcmc.numerics.criticism.pareto_kernels import smooth_tail, work_for

    shifted = log_weights - log_weights.max()
    block = Block(-shifted[None], np.arange(len(lengths)), lengths, Scratch(), is_split=is_split)
    with np.errstate(all="ignore"):
        count = int(_tail_lengths(len(shifted), _efficiency(block, _likelihood(block.pooled)[0]))[0])
    order, work = np.argsort(shifted, kind="stable")[-count - 1 :], work_for(count)
    shape, result = smooth_tail(shifted[order], work), log_weights.copy()
    if math.isfinite(shape):
        result[order[1:]] = np.log(work[0, :count]) + log_weights.max()
    return result, shape


def _tail_lengths(size: int, efficiency: np.ndarray) -> np.ndarray:
    return np.minimum(np.ceil(np.minimum(size / 5, 3 * np.sqrt(size / efficiency))), size - 1).astype(np.intp)


def _efficiency(block: Block, likelihood: np.ndarray) -> np.ndarray:
    """ESS over the number of draws; 1 where that cannot be estimated."""
    scaled = block.like(likelihood)
    chains = scaled.chains(split=True, least=ess.LEAST_DRAWS)
    if chains is None:
        return np.ones(len(block))
    return np.nan_to_num(1 / ess.autocorrelation_times(chains, chains.sample.rows)[0], nan=1.0)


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

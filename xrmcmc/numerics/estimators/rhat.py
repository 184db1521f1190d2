"""Potential scale reduction factors."""

import numpy as np

from xrmcmc.numerics.block import Chains
from xrmcmc.numerics.moments import ChainMoments

LEAST_DRAWS = 2  # Per chain, after any split.


def classic(chains: Chains) -> np.ndarray:
    return chains.moments.rhat


def rank_moments(chains: Chains) -> tuple[ChainMoments, ChainMoments]:
    """Chain moments of the normal scores, plain and folded."""
    sample = chains.sample
    return ChainMoments(chains.shaped(sample.scores)), ChainMoments(chains.shaped(sample.folded_scores))


def larger_of(bulk: ChainMoments, folded: ChainMoments) -> np.ndarray:
    """Folded draws can be constant where the draws are not; the bulk value then stands."""
    return np.fmax(bulk.rhat, folded.rhat)


def rank(chains: Chains) -> np.ndarray:
    return larger_of(*rank_moments(chains))


def coda(chains: Chains, confidence: float | None = None) -> np.ndarray:
    """The estimate corrected for degrees of freedom or, given a confidence, its upper limit."""
    from scipy.special import chdtri, fdtri

    m, n, moments = chains.count, chains.length, chains.moments
    if m < 2:
        return moments.rhat
    within, between = moments.within, n * moments.variance_of_means
    a, b = (n - 1) / n, (m + 1) / (m * n)
    variance_gaps = moments.variances - within[:, None]
    squared_gaps = (moments.means - moments.means.mean(axis=1, keepdims=True)) ** 2
    within_error = (variance_gaps**2).sum(axis=1) / (m - 1) / m
    covariance = n / m * (variance_gaps * squared_gaps).sum(axis=1) / (m - 1)
    error = a**2 * within_error + b**2 * 2 * between**2 / (m - 1) + 2 * a * b * covariance
    freedom = 2 * (a * within + b * between) ** 2 / error
    ratio = b * between / within
    if confidence is not None:
        level, within_freedom = (1 + confidence) / 2, 2 * within**2 / within_error
        limit = chdtri(m - 1, 1 - level) / (m - 1)
        ratio = ratio * np.where(np.isfinite(within_freedom), fdtri(m - 1, within_freedom, level), limit)
    return np.sqrt((1 + 2 / (freedom + 1)) * (a + ratio))


def nested(chains: Chains, superchain_of: np.ndarray) -> np.ndarray:
    """R-hat between equal-sized groups of chains, numbered from 0."""
    groups = len(np.unique(superchain_of))
    order = np.argsort(superchain_of, kind="stable").reshape(groups, -1)
    means = chains.moments.means[:, order]
    spread = (means - means[:, :, :1]).var(axis=2, ddof=1).mean(axis=1) if order.shape[1] > 1 else 0.0
    within = chains.moments.within if chains.length > 1 else 0.0
    return np.sqrt(1 + means.mean(axis=2).var(axis=1, ddof=1) / (spread + within))

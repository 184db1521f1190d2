"""Statistics of all elements together."""

import numpy as np

from xrmcmc.numerics.block import Chains, Sample, WeightedSample
from xrmcmc.numerics.estimators.ess_classic import batch_means

# Directions with less variance than this, on the correlation scale, are exact constraints that rounding
# blurred: text files often keep six digits.
_SINGULAR = 1e-9


def _products(sample: Sample) -> np.ndarray:
    """S times the mean product of each pair of elements' deviations."""
    rows = sample.deviations
    if isinstance(sample, WeightedSample):
        rows = (rows - sample.centre[:, None]) * np.sqrt(sample.weights * sample.size)
    return rows @ rows.T


def correlation(sample: Sample) -> np.ndarray:
    """NaN in the row and column of a constant element."""
    lengths = np.sqrt(sample.second_moment * sample.size)
    products = _products(sample)
    products /= lengths
    products /= lengths[:, None]
    np.fill_diagonal(products, np.where(sample.constant, np.nan, 1.0))
    return np.clip(products, -1, 1, out=products)


def covariance(sample: Sample) -> np.ndarray:
    products = _products(sample)
    products *= sample.unit * (sample.correction / sample.size)
    products *= sample.unit[:, None]
    return products


def whitening(sample: Sample) -> np.ndarray:
    """A matrix that turns deviations into uncorrelated unit variables, one row per direction that varies."""
    varying = ~sample.constant
    variances, directions = np.linalg.eigh(correlation(sample)[np.ix_(varying, varying)])
    kept = variances > _SINGULAR
    matrix = np.zeros((kept.sum(), len(varying)))
    sd = (sample.sd / sample.unit)[varying]
    matrix[:, varying] = (directions[:, kept] / np.sqrt(variances[kept])).T / sd
    return matrix


def rhat(chains: Chains, whiten: np.ndarray) -> float:
    """Brooks and Gelman's bound on the R-hat of every linear combination."""
    m, n = chains.count, chains.length
    if m < 2 or not len(whiten):
        return np.nan
    # After whitening, the within and between sums of squares add up to (mn - 1) times the identity.
    means = whiten @ chains.moments.means
    between = n * np.linalg.norm(means - means.mean(axis=1, keepdims=True), 2) ** 2
    within = m * n - 1 - between
    if within <= _SINGULAR * m * n:
        return np.inf
    largest = (between / (n * (m - 1))) / (within / (m * (n - 1)))
    return float(np.sqrt((n - 1) / n + (1 + 1 / m) * largest))


def ess(chains: Chains, whiten: np.ndarray) -> float:
    """Vats, Flegal and Jones's effective sample size; NaN with no more batches than directions."""
    means, size = batch_means(chains)
    directions, batches = len(whiten), means.shape[1]
    if not 0 < directions < batches:
        return np.nan
    means = whiten @ means
    _, log_determinant = np.linalg.slogdet(means @ means.T * size / (batches - 1))
    return float(chains.sample.size * np.exp(-log_determinant / directions))

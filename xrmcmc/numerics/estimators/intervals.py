"""Credible intervals from sorted draws."""

import numpy as np

from xrmcmc.numerics.block import Sample


def equal_tailed(sample: Sample, probabilities: np.ndarray) -> np.ndarray:
    """Shaped (element, probability, bound)."""
    limits = np.column_stack([(1 - probabilities) / 2, (1 + probabilities) / 2])
    return sample.quantiles(limits.ravel()).reshape(-1, len(probabilities), 2)


def highest_density(sample: Sample, probabilities: np.ndarray) -> np.ndarray:
    """The first of the narrowest intervals that span round(pS) gaps, shaped (element, probability, bound)."""
    ordered, size = sample.ordered, sample.size
    rows, out = np.arange(len(ordered)), np.empty((len(ordered), len(probabilities), 2))
    for column, probability in enumerate(probabilities):
        gaps = min(size - 1, max(1, round(probability * size)))
        start = np.argmin(ordered[:, gaps:] - ordered[:, : size - gaps], axis=1)
        out[:, column, 0], out[:, column, 1] = ordered[rows, start], ordered[rows, start + gaps]
    return out

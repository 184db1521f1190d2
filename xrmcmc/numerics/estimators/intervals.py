"""Credible intervals from sorted draws."""

import numpy as np

from xrmcmc.numerics import weighted
from xrmcmc.numerics.block import Sample, WeightedSample


def equal_tailed(sample: Sample, probabilities: np.ndarray) -> np.ndarray:
    """Shaped (element, probability, bound)."""
    limits = np.column_stack([(1 - probabilities) / 2, (1 + probabilities) / 2])
    return sample.quantiles(limits.ravel()).reshape(-1, len(probabilities), 2)


def highest_density(sample: Sample, probabilities: np.ndarray) -> np.ndarray:
    """The first of the narrowest intervals that span round(pS) gaps, shaped (element, probability, bound)."""
    ordered, size = sample.ordered, sample.size
    rows, out = np.arange(len(ordered)), np.empty((len(ordered), len(probabilities), 2))
    for column, probability in enumerate(probabilities):
        if isinstance(sample, WeightedSample):  # The half draw makes this agree with rounding for equal weights.
            weighted.narrowest(ordered, sample.cumulative, probability + 0.5 / size, ends := np.empty((len(rows), 2)))
            out[:, column] = ends + 0 * sample.concentration
            continue
        gaps = min(size - 1, max(1, round(probability * size)))
        start = np.argmin(ordered[:, gaps:] - ordered[:, : size - gaps], axis=1)
        out[:, column, 0], out[:, column, 1] = ordered[rows, start], ordered[rows, start + gaps]
    return out

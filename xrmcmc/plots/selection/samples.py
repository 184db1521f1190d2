"""Draws together with their importance weights, as a picture needs them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Sample:
    """Finite draws. If they have weights, these sum to 1 and the draws are in ascending order."""

    values: np.ndarray
    weights: np.ndarray | None = None

    @staticmethod
    def of(values: np.ndarray, log_weights: np.ndarray | None) -> "Sample":
        """The draws where the weight is: each tail loses the draws that together weigh under half an average one.

        Most nested samples lie far out with almost no weight, and would otherwise set the scale of an axis.

        >>> Sample.of(np.array([2.0, 900, 1]), np.array([0.0, -50, 0])).values.tolist()
        [1.0, 2.0]
        """
        if log_weights is None:
            return Sample(values)
        counted = np.flatnonzero(log_weights > -np.inf)
        if not len(counted):
            return Sample(values[:0])
        order = counted[np.argsort(values[counted])]
        weights, tail = normalised(log_weights[order]), 0.5 / len(order)
        first, last = np.searchsorted(np.cumsum(weights), [tail, 1 - tail])
        inside = order[first : last + 1]
        return Sample(values[inside], normalised(log_weights[inside]))

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest draw; NaN if there are none."""
        return (self.values.min(), self.values.max()) if len(self.values) else (np.nan, np.nan)

    @property
    def size(self) -> float:
        """The effective number of draws."""
        return len(self.values) if self.weights is None else effective_size(self.weights)

    def thinned(self, most: int) -> np.ndarray:
        """At most so many equally weighted draws that stand for the sample, in ascending order."""
        if self.weights is None:
            return np.sort(self.values[:: -(-len(self.values) // most)])
        return self.values[by_weight(self.weights, min(most, max(2, round(self.size))))]


def normalised(log_weights: np.ndarray) -> np.ndarray:
    """Weights that sum to 1."""
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def effective_size(weights: np.ndarray) -> float:
    """Kish's effective number of draws, for weights that sum to 1."""
    return 1 / float(weights @ weights)


def by_weight(weights: np.ndarray, number: int) -> np.ndarray:
    """Positions at even steps of the cumulative weight. Nothing is random, so a picture is the same every time.

    >>> by_weight(np.array([0.25, 0, 0.75]), 4).tolist()
    [0, 2, 2, 2]
    """
    return np.searchsorted(np.cumsum(weights), (np.arange(number) + 0.5) / number)

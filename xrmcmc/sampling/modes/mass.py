"""The mass around a peak, and that which the draws cover. Their errors make a peak seem too light, not too heavy."""

import math

import numpy as np

from xrmcmc.sampling.modes.landscape import Landscape

SAMPLES = 50  # For each estimate.
ONE_VALUE = 6  # The curvature of a Gaussian that just covers one value of an integer.


def log_mass_of_draws(landscape: Landscape, draws: np.ndarray) -> float:
    """The mean height plus the entropy of the draws' Gaussian, which is at least their own entropy."""
    some = draws[:: -(-len(draws) // SAMPLES)]
    ratios = landscape.heights(some) + (some**2).sum(axis=1) / 2
    # Where integers are held fixed, some draws may be impossible.
    return float(ratios[np.isfinite(ratios)].mean()) if np.isfinite(ratios).any() else math.inf


class Peak:
    """A Gaussian with the curvature at a peak. Its correlations are fitted only if the allowance covers that."""

    def __init__(self, landscape: Landscape, point: np.ndarray, allowance: int) -> None:
        self._landscape, self.point = landscape, point
        size, top = point.size, landscape.heights(point[None])[0]
        widths, grain = np.ones(size), landscape.grain
        is_whole = grain > 0
        for _ in range(4):  # Each width is steered to where the density has fallen by 1/2, as at a Gaussian's sd.
            widths[is_whole] = grain[is_whole] * np.maximum(1, np.rint(widths[is_whole] / grain[is_whole]))
            steps = np.diag(widths)
            ahead, behind = (top - landscape.heights(point + sign * steps) for sign in (1, -1))
            is_at_edge = is_whole & np.isinf(ahead + behind)
            falls = np.where(is_at_edge, 2 * np.minimum(ahead, behind), ahead + behind)
            is_narrowest = (widths == grain) & (falls > 1)
            falls = np.clip(falls, 1e-2, np.where(is_narrowest, ONE_VALUE, 1e4))
            if (is_narrowest | (np.abs(np.log(falls)) < 1)).all():
                break
            widths = widths / np.sqrt(falls)
        else:
            falls, allowance = np.ones(size), 0
        curvature = np.diag(falls)
        if size * (size - 1) // 2 <= allowance - 2 * size - SAMPLES:
            for i in range(1, size):
                both = top - landscape.heights(point + steps[:i] + steps[i])
                curvature[i, :i] = np.nan_to_num(both - ahead[:i] - ahead[i], posinf=0, neginf=0)
        values, axes = np.linalg.eigh(curvature)
        self._root = widths[:, None] * axes / np.sqrt(np.maximum(np.abs(values), 1e-3))

    def log_mass(self, rng: np.random.Generator) -> float:
        """By importance sampling. Like `log_mass_of_draws`, it leaves out the Gaussian's powers of 2 pi."""
        normal = rng.normal(size=(SAMPLES, self.point.size))
        ratios = self._landscape.heights(self.point + normal @ self._root.T) + (normal**2).sum(axis=1) / 2
        return float(np.logaddexp.reduce(ratios) - math.log(SAMPLES) + np.linalg.slogdet(self._root)[1])

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which points lie where most of the Gaussian's mass does."""
        size = self.point.size
        return (np.linalg.solve(self._root, (points - self.point).T) ** 2).sum(axis=0) < size + 2 * math.sqrt(2 * size)

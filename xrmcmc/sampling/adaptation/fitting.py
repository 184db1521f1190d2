"""Fitting the posterior's shape to the draws of each warm-up window."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from xrmcmc.sampling.adaptation.tuning import History, Metric, Scales
from xrmcmc.sampling.steps.metropolis_kernel import DEGREES

MOST_CORRELATED = 400  # Beyond this many coordinates, a window has too few draws to fit correlations.


class Shape(NamedTuple):
    """The contents of a `Metric`."""

    centre: np.ndarray
    scale: np.ndarray
    stretch: np.ndarray = np.empty(0)
    directions: np.ndarray = np.empty((0, 0))
    skew: np.ndarray | None = None

    def straightened(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The positions with centre, scale and skew undone, and the skew's log Jacobian."""
        rows, skew = (positions - self.centre) / self.scale, self.skew
        if skew is None:
            return rows, 0.0
        columns = skew.nonzero()[0]
        bent, skew = rows.T[columns], skew[columns, None]
        rows.T[columns] = bent = (bent + skew - skew * np.sqrt(bent * (bent + 2 * skew) + 1)) / (1 - skew * skew)
        return rows, np.log(1 + skew * bent / np.sqrt(1 + bent * bent)).sum(axis=0)

    def stretched(self, rows: np.ndarray, power: int) -> np.ndarray:
        if not self.stretch.size:
            return rows
        return rows + (rows @ self.directions.T * (self.stretch**power - 1)) @ self.directions


def window_ends(warmup: int) -> list[int]:
    """Windows triple in length. The last fifth of warm-up only tunes step sizes.

    >>> window_ends(1000)
    [9, 29, 88, 266, 800]
    """
    ends, end = [], warmup * 4 // 5
    while end >= 8:
        ends.append(end)
        end //= 3
    return ends[::-1]


def new_scales(values: np.ndarray) -> Scales:
    return Scales(value=values, reversals=len(values), last_error=len(values))


def new_metric(size: int, *, correlated: bool) -> Metric:
    rank = size if correlated else 0
    return Metric(size=size, centre=size, scale=np.ones(size), skew=size, stretch=rank, directions=rank * size)


def new_history(size: int, warmup: int) -> History:
    capacity = min(warmup * 4 // 5, max(800, min(4 * size, 2000)), max(50, 1_000_000 // size))
    return History(capacity=capacity, rows=capacity * (2 * size + 1))


def open_window(history: History, length: int) -> None:
    """Empty the history for the next `length` iterations; 0 closes it for good."""
    history.count = 0
    history.every = -(-length // history.capacity) if length else 0


def window_of(history: History, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions, gradients and log densities so far."""
    rows = history.rows.reshape(-1, 2 * size + 1)[: history.count]
    return rows[:, :size], rows[:, size:-1], rows[:, -1]


def adopt(metric: Metric, shape: Shape) -> None:
    metric.rank = shape.stretch.size
    metric.centre[:], metric.scale[:] = shape.centre, shape.scale
    metric.skew[:] = 0 if shape.skew is None else shape.skew
    metric.stretch[: metric.rank] = shape.stretch
    metric.directions[: shape.directions.size] = shape.directions.ravel()


def _centred(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean = np.einsum("ij->j", rows) / len(rows)
    deviations = rows - mean
    return mean, deviations, np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / len(rows))


def _usable(scale: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where((scale > 0) & (scale < np.inf), scale, otherwise)


def _with_axes(shape: Shape, covariance: np.ndarray, low: float, high: float) -> Shape:
    """Add the principal axes whose variance lies outside (low, high)."""
    variances, axes = np.linalg.eigh(covariance)
    kept = (variances <= low) | (variances >= high)
    kept |= 2 * np.count_nonzero(kept) > kept.size  # The rest then cost little more.
    stretch = np.sqrt(np.maximum(variances[kept], 1e-14))
    if not np.isfinite(variances).all():
        raise np.linalg.LinAlgError
    return shape._replace(stretch=stretch, directions=axes.T[kept])


def _balance(shape: Shape, draws: np.ndarray, slopes: np.ndarray, tolerance: float) -> Shape:
    """The covariance S with S cov(gradient) S = cov(draw), from centred rows.

    It minimises the Fisher divergence from a Gaussian, and is exact for a Gaussian posterior from any
    few more points than coordinates, whether or not the chain has converged.
    """
    draws, slopes = draws / shape.scale, slopes * shape.scale
    spread, steepness = draws.T @ draws, slopes.T @ slopes
    for matrix in (spread, steepness):
        matrix.flat[:: len(matrix) + 1] *= 1 + 1e-13
    factor = np.linalg.cholesky(steepness)
    variances, axes = np.linalg.eigh(factor.T @ spread @ factor)
    half = np.linalg.solve(factor.T, axes * np.abs(variances) ** 0.25)
    return _with_axes(shape, half @ half.T, 1 / tolerance, tolerance)


def _from_slopes(
    positions: np.ndarray, gradients: np.ndarray, previous: np.ndarray
) -> tuple[Shape, np.ndarray, np.ndarray]:
    """The uncorrelated form of `_balance`, with the centred draws and gradients."""
    centre, draws, spread = _centred(positions)
    _, slopes, steepness = _centred(gradients)
    scale = np.minimum(np.sqrt(spread / steepness), 1e4 * spread)  # A straight tail has no curvature.
    return Shape(centre, _usable(scale, previous)), draws, slopes


@np.errstate(all="ignore")
def fit_for_nuts(history: History, metric: Metric, kind: str) -> Shape:
    """A diagonal metric, with the correlations that prove useful on draws held out from the fit."""
    size = metric.size
    positions, gradients, _ = window_of(history, size)
    diagonal, draws, slopes = _from_slopes(positions, gradients, metric.scale)
    fitted = len(draws) * 4 // 5
    if not metric.stretch.size or fitted < size + 4:
        return diagonal
    with suppress(np.linalg.LinAlgError):
        if kind == "dense":
            return _balance(diagonal, draws, slopes, 1.0)
        standard = draws / diagonal.scale
        variances = np.linalg.eigvalsh(standard.T @ standard)
        if variances[-1] < 4 * variances[0]:
            return diagonal
        dense = _balance(diagonal, _centred(draws[:fitted])[1], _centred(slopes[:fitted])[1], 1.5)
        held, held_slopes = standard[fitted:], slopes[fitted:] * diagonal.scale
        losses = [
            np.linalg.norm(shape.stretched(held, -1)) * np.linalg.norm(shape.stretched(held_slopes, 1))
            for shape in (dense, diagonal)
        ]
        if losses[0] < losses[1]:
            return dense
    return diagonal


@np.errstate(all="ignore")
def fit_for_metropolis(history: History, metric: Metric, fallback: np.ndarray, *, is_fitted: bool) -> Shape:
    """Of the present fit, one to the draws and one to their gradients, that which follows the density best."""
    size, correlated = metric.size, metric.stretch.size > 0
    positions, gradients, heights = window_of(history, size)
    candidates = [_from_moments(positions, fallback, correlated)]
    if is_fitted:
        directions = metric.directions[: metric.rank * size].reshape(-1, size)
        skew = metric.skew if metric.skew.any() else None
        candidates.append(Shape(metric.centre, metric.scale, metric.stretch[: metric.rank], directions, skew))
    probed = gradients[:, 0] == gradients[:, 0]
    probed[probed] = np.isfinite(gradients[probed]).all(axis=1)
    if (count := np.count_nonzero(probed)) >= size + 4:
        with suppress(np.linalg.LinAlgError):
            shape, draws, slopes = _from_slopes(positions[probed], gradients[probed], fallback)
            shape = _balance(shape, draws, slopes, 1.02) if correlated else shape
            newton = shape.scale * shape.stretched(shape.scale * gradients[probed].sum(axis=0) / count, 2)
            candidates.append(shape._replace(centre=shape.centre + newton))
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda shape: _misfit(shape, positions, heights))


def _from_moments(positions: np.ndarray, fallback: np.ndarray, correlated: bool) -> Shape:
    """Means and sds, with the skews and correlations that stand out from chance."""
    count, size = positions.shape
    centre, draws, spread = _centred(positions)
    shape = Shape(np.where(np.isfinite(centre), centre, 0.0), _usable(spread, fallback))
    standard = draws / shape.scale
    skewness = np.einsum("ij,ij,ij->j", standard, standard, standard) / count
    if (is_skewed := np.abs(skewness) > 8 / count**0.5).any():
        # A bent standard normal has skewness near 1.7 skew, mean 0.355 skew and variance 1 + 0.165 skew**2.
        # Less skew than that is safer: chains stick wherever the short tail is too short.
        skew = np.where(is_skewed, np.clip(skewness / 2.5, -0.4, 0.4), 0.0)
        scale = shape.scale / np.sqrt(1 + 0.165 * skew**2)
        shape = Shape(shape.centre - 0.355 * skew * scale, scale, skew=skew)
        standard = shape.straightened(positions)[0]
    if correlated and count > 2 * size:
        noise = 1.2 * (size / count) ** 0.5  # Chance alone spreads eigenvalues this far.
        with suppress(np.linalg.LinAlgError):
            return _with_axes(shape, standard.T @ standard / count, (1 - noise) ** 2, (1 + noise) ** 2)
    return shape


def _misfit(shape: Shape, positions: np.ndarray, heights: np.ndarray) -> float:
    """The spread of the log importance weights, under the Gaussian or the t, whichever is less."""
    rows, bend = shape.straightened(positions)
    white = shape.stretched(rows, -1)
    squares, doubled = np.einsum("ij,ij->i", white, white), 2 * (heights + bend)
    tails = (DEGREES + white.shape[1]) * np.log(DEGREES + squares)
    weights = np.array([doubled + squares, doubled + tails])
    weights -= weights.sum(axis=1, keepdims=True) / len(heights)
    misfit = float(np.einsum("ij,ij->i", weights, weights).min())
    return misfit if misfit == misfit else np.inf

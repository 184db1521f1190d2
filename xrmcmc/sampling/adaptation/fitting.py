"""Fitting the posterior's shape to the draws of each warm-up window."""

import math
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from xrmcmc.sampling.adaptation.metric import DEGREES, Metric
from xrmcmc.sampling.adaptation.windows import Window


class Shape(NamedTuple):
    """A candidate for a `Metric`, whose docstring describes the fields."""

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
        """The rows times a power of the matrix that gives the correlations."""
        if not self.stretch.size:
            return rows
        return rows + (rows @ self.directions.T * (self.stretch**power - 1)) @ self.directions


def _draws_of(window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return window.positions[: window.count], window.gradients[: window.count], window.log_densities[: window.count]


def _shape_of(metric: Metric) -> Shape:
    skew = metric.skew if metric.skew.any() else None
    return Shape(metric.centre, metric.scale, metric.stretch[: metric.rank], metric.directions[: metric.rank], skew)


def adopt(metric: Metric, shape: Shape) -> None:
    """Write a fit into the metric that the kernels read."""
    metric.rank = shape.stretch.size
    metric.centre[:], metric.scale[:] = shape.centre, shape.scale
    metric.skew[:] = 0 if shape.skew is None else shape.skew
    metric.stretch[: metric.rank] = shape.stretch
    metric.directions[: metric.rank] = shape.directions.reshape(-1, metric.scale.size)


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
    kept |= 2 * np.count_nonzero(kept) > kept.size  # With over half of the axes, the rest cost little more.
    stretch = np.sqrt(np.maximum(variances[kept], 1e-14))
    if not np.isfinite(variances).all():
        raise np.linalg.LinAlgError
    return shape._replace(stretch=stretch, directions=axes.T[kept])


def _match_gradients(shape: Shape, draws: np.ndarray, slopes: np.ndarray, tolerance: float) -> Shape:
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


def _diagonal_from_gradients(
    positions: np.ndarray, gradients: np.ndarray, previous: np.ndarray
) -> tuple[Shape, np.ndarray, np.ndarray]:
    """The uncorrelated form of `_match_gradients`, with the centred draws and gradients."""
    centre, draws, spread = _centred(positions)
    _, slopes, steepness = _centred(gradients)
    scale = np.minimum(np.sqrt(spread / steepness), 1e4 * spread)  # The gradient of an exponential tail never varies.
    return Shape(centre, _usable(scale, previous)), draws, slopes


@np.errstate(all="ignore")
def fit_for_nuts(window: Window, metric: Metric, kind: str) -> Shape:
    """A diagonal metric, with the correlations that prove useful on draws held out from the fit."""
    size = metric.scale.size
    positions, gradients, _ = _draws_of(window)
    diagonal, draws, slopes = _diagonal_from_gradients(positions, gradients, metric.scale)
    fitted = len(draws) * 4 // 5
    if kind == "diagonal" or not metric.stretch.size or fitted < size + 4:
        return diagonal
    with suppress(np.linalg.LinAlgError):
        if kind == "dense":
            return _match_gradients(diagonal, draws, slopes, 1.0)
        standard = draws / diagonal.scale
        variances = np.linalg.eigvalsh(standard.T @ standard)
        if variances[-1] < 2 * variances[0]:  # The correlations are too weak to be worth their cost.
            return diagonal
        dense = _match_gradients(diagonal, _centred(draws[:fitted])[1], _centred(slopes[:fitted])[1], 1.2)
        # Where draws are few for the size, chance stretches most axes a little, and only the outliers are real.
        strong = np.abs(np.log(dense.stretch)) > math.log(2) / 2
        sparse = dense._replace(stretch=dense.stretch[strong], directions=dense.directions[strong])
        held = draws[fitted:], slopes[fitted:]
        loss, best = min(((_loss(shape, *held), shape) for shape in (sparse, dense)), key=itemgetter(0))
        if loss < 0.97 * _loss(diagonal, *held):  # Correlations that win by chance cause divergences.
            return _cautious(best, draws, slopes)
    return diagonal


def _cautious(shape: Shape, draws: np.ndarray, slopes: np.ndarray) -> Shape:
    """Stretch each axis less, the further the posterior is from Gaussian along it.

    A hierarchy's correlations change with its scales. A metric that trusts their average diverges in the tails, and
    seldom goes there. Along a Gaussian axis, the product of the draws' and the gradients' variances is 1.
    """
    along = (draws / shape.scale) @ shape.directions.T, (slopes * shape.scale) @ shape.directions.T
    product = np.mean(along[0] ** 2, axis=0) * np.mean(along[1] ** 2, axis=0)
    logs = np.log(shape.stretch)
    doubt = np.minimum(np.log(np.maximum(product, 1)), np.abs(logs) / 2)
    return shape._replace(stretch=np.exp(logs - np.sign(logs) * doubt))


def _loss(shape: Shape, draws: np.ndarray, slopes: np.ndarray) -> float:
    """In the standard coordinates of a good fit, both the centred draws and their gradients are small."""
    standard, forces = shape.stretched(draws / shape.scale, -1), shape.stretched(slopes * shape.scale, 1)
    return float(np.linalg.norm(standard) * np.linalg.norm(forces))


@np.errstate(all="ignore")
def has_settled(window: Window, metric: Metric, fit: Shape) -> bool:
    """Whether the metric in use suits the window's draws nearly as well as a fit to those very draws."""
    positions, gradients, _ = _draws_of(window)
    if len(positions) < max(50, 2 * metric.stretch.size):  # Too few to show the correlations.
        return False
    draws = _centred(positions)[1]
    return _loss(_shape_of(metric), draws, gradients) < 1.5 * _loss(fit, draws, gradients)


@np.errstate(all="ignore")
def fit_for_metropolis(window: Window, metric: Metric, fallback: np.ndarray, *, is_fitted: bool) -> Shape:
    """The best match to the density among the present fit, a fit to the draws, and a fit to their gradients."""
    size, correlated = metric.scale.size, metric.stretch.size > 0
    positions, gradients, log_densities = _draws_of(window)
    candidates = [from_moments(positions, fallback, correlated)]
    if is_fitted:
        candidates.append(_shape_of(metric))
    probed = ~np.isnan(gradients[:, 0])  # Only some draws have a gradient.
    probed[probed] = np.isfinite(gradients[probed]).all(axis=1)
    if (count := np.count_nonzero(probed)) >= size + 4:
        with suppress(np.linalg.LinAlgError):
            shape, draws, slopes = _diagonal_from_gradients(positions[probed], gradients[probed], fallback)
            shape = _match_gradients(shape, draws, slopes, 1.02) if correlated else shape
            # One Newton step from the mean draw finds the centre even if the chain is still travelling.
            newton = shape.scale * shape.stretched(shape.scale * gradients[probed].sum(axis=0) / count, 2)
            candidates.append(shape._replace(centre=shape.centre + newton))
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda shape: _misfit(shape, positions, log_densities))


def from_moments(positions: np.ndarray, fallback: np.ndarray, correlated: bool, *, skewed: bool = True) -> Shape:
    """Means and sds, with the skews and correlations that stand out from chance."""
    count, size = positions.shape
    centre, draws, spread = _centred(positions)
    shape = Shape(np.where(np.isfinite(centre), centre, 0.0), _usable(spread, fallback))
    standard = draws / shape.scale
    skewness = np.einsum("ij,ij,ij->j", standard, standard, standard) / count
    if skewed and (is_skewed := np.abs(skewness) > 8 / count**0.5).any():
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


def _misfit(shape: Shape, positions: np.ndarray, log_densities: np.ndarray) -> float:
    """How far log(posterior / fit) is from constant over the draws, for a Gaussian or a t fit, whichever is nearer."""
    rows, bend = shape.straightened(positions)
    white = shape.stretched(rows, -1)
    squares, doubled = np.einsum("ij,ij->i", white, white), 2 * (log_densities + bend)
    tails = (DEGREES + white.shape[1]) * np.log(DEGREES + squares)
    weights = np.array([doubled + squares, doubled + tails])
    weights -= weights.sum(axis=1, keepdims=True) / len(log_densities)
    misfit = float(np.einsum("ij,ij->i", weights, weights).min())
    return misfit if misfit == misfit else np.inf

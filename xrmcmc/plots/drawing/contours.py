"""The outlines of the smallest regions that hold given shares of two elements' draws."""

from collections.abc import Sequence

import numpy as np
from contourpy import contour_generator

from xrmcmc.plots.drawing.curves import SUBSAMPLE, bulk_of, is_whole, robust_sd
from xrmcmc.plots.selection.samples import by_weight, effective_size, normalised

_CELLS = 112  # Along each side of the grid.
_MARGIN = 3  # Cells beyond the draws, in which an outline can close.
_LEAST_DRAWS = 30
_FEW_VALUES = 20  # Whole numbers with no more values than this have no smooth density.

Outline = list[np.ndarray]  # Closed loops, each shaped (point, 2).


def outlines(
    x: np.ndarray, y: np.ndarray, log_weights: np.ndarray | None, probabilities: Sequence[float]
) -> list[Outline] | None:
    """An outline for each probability; None if the draws are too few, or lie on a line or a coarse lattice.

    The density is a binned kernel estimate. Each level is set by the draws that it encloses, and not by the
    estimate's own mass, so smoothing does not widen a region.
    """
    counted = ~(np.isnan(x) | np.isnan(y)) & (True if log_weights is None else log_weights > -np.inf)
    x, y = x[counted], y[counted]
    weights = None if log_weights is None or not len(x) else normalised(log_weights[counted])
    size = len(x) if weights is None else effective_size(weights)
    if size < _LEAST_DRAWS:
        return None
    some = slice(None, None, -(-len(x) // SUBSAMPLE)) if weights is None else by_weight(weights, SUBSAMPLE)
    samples = np.sort(x[some]), np.sort(y[some])
    if any(each[0] == each[-1] or (is_whole(each) and len(np.unique(each)) <= _FEW_VALUES) for each in samples):
        return None
    box = np.array([[x.min(), y.min()], [x.max(), y.max()]])
    origin, far = np.transpose([bulk_of(each, *ends) for each, ends in zip(samples, box.T)])
    unit = far - origin
    with np.errstate(over="ignore", invalid="ignore"):  # Draws that far out miss the grid anyway.
        across, up = (x - origin[0]) / unit[0], (y - origin[1]) / unit[1]
        # The grid is sheared along the regression line. A square one would blur a narrow ridge.
        slope = _slope(across[some], up[some])
        found = _outlines(across, up - slope * across, weights, some, size, slope, (box - origin) / unit, probabilities)
    return found and [[np.clip(origin + unit * loop, *box) for loop in outline] for outline in found]


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    inside = (abs(x - 0.5) <= 0.5) & (abs(y - 0.5) <= 0.5)
    x, y = x[inside] - x[inside].mean(), y[inside]
    return float(x @ y / (x @ x)) if x.any() else 0.0


def _outlines(
    x: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray | None,
    some: slice | np.ndarray,
    size: float,
    slope: float,
    box: np.ndarray,
    probabilities: Sequence[float],
) -> list[Outline] | None:
    if not np.ptp(residuals[some]) > 1e-9:
        return None
    (columns, xs, along), (rows, rs, upward) = (_axis(values, values[some], size) for values in (x, residuals))
    side = _CELLS + 2  # With a cell at each end for the draws that miss the grid.
    counts = np.bincount(rows * side + columns, weights, side**2).reshape(side, side)
    shares = counts[1:-1, 1:-1] / counts.sum()
    xs, ys = np.broadcast_arrays(xs, rs[:, None] + slope * xs)

    def within(cells: float) -> np.ndarray:
        wide, high = cells * (xs[0, 1] - xs[0, 0]), cells * (rs[1] - rs[0])
        return (xs >= box[0, 0] - wide) & (xs <= box[1, 0] + wide) & (ys >= box[0, 1] - high) & (ys <= box[1, 1] + high)

    # At a bound, part of the kernel falls where no draw can be. Dividing by the rest keeps the density up there.
    density = upward @ shares @ along / np.maximum(upward @ within(0) @ along, 0.1) * within(1.5)
    density[[0, -1]] = density[:, [0, -1]] = 0
    heights, held = density[shares > 0], shares[shares > 0]
    order = np.argsort(-heights)
    places = np.minimum(np.searchsorted(np.cumsum(held[order]), probabilities), len(order) - 1)
    generator = contour_generator(xs, ys, density, line_type="Separate")
    return [list(map(np.asarray, generator.lines(level))) for level in heights[order[places]]]


def _axis(values: np.ndarray, sample: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each draw's cell counting from 1, the cells' centres, and the matrix that smooths along them."""
    sample = np.sort(sample)
    low, high = bulk_of(sample, np.nanmin(values), np.nanmax(values))
    step = (high - low) / (_CELLS - 2 * _MARGIN) * (1 + 1e-9)
    cells = np.fmin(np.fmax((values - low) / step + _MARGIN + 1, 0), _CELLS + 1).astype(np.intp)
    bandwidth = max(1.8 * robust_sd(sample) * size ** (-1 / 6) / step, 1.2)
    places = np.arange(_CELLS)
    kernel = np.exp(-0.5 * np.minimum(((places - places[:, None]) / bandwidth) ** 2, 100))
    return cells, low + step * (places - _MARGIN + 0.5), kernel / kernel[_CELLS // 2].sum()

"""Reducing many draws to the few points that a picture can show."""

from collections.abc import Sequence

import numpy as np

from xrmcmc.plots.selection.samples import Sample

COLUMNS = 600  # About one for each pixel of a trace.
_BINS = 400  # Points on a density curve.
SUBSAMPLE = 4096  # The most draws used to choose a density's range and bandwidth.
_MOST_STEPS = 60  # Whole numbers with a wider range than this get a smooth curve.
_SHORTEST_QUARTER, _SHORTEST_HALF = 0.637, 1.349  # The narrowest intervals with that much of a standard normal.

Window = tuple[float, float]
EVERYWHERE: Window = (-np.inf, np.inf)


def extremes(values: np.ndarray, columns: int = COLUMNS) -> np.ndarray:
    """Positions that keep the ends and each column's least and greatest value, so that no spike is lost.

    >>> extremes(np.array([[0.0, 1, 9, 2, 3, 2, -9, 1, 0, 1]]), 2).tolist()
    [[0, 0, 2, 5, 6, 9]]
    """
    rows, length = values.shape
    if length <= 2 * columns:
        return np.broadcast_to(np.arange(length), values.shape)
    width = -(-length // columns)
    if spare := -length % width:
        values = np.pad(values, ((0, 0), (0, spare)), "edge")
    low = high = values.reshape(rows, -1, width)
    if (missing := np.isnan(low)).any():
        low, high = np.where(missing, np.inf, low), np.where(missing, -np.inf, high)
    pairs = np.sort(np.stack([low.argmin(axis=2), high.argmax(axis=2)], axis=2), axis=2)
    inner = (pairs + width * np.arange(pairs.shape[1])[:, None]).reshape(rows, -1)
    return np.pad(inner, ((0, 0), (1, 1)), constant_values=(0, length - 1))


def densities(samples: Sequence[Sample], window: Window = EVERYWHERE) -> tuple[list[np.ndarray], float]:
    """A curve, shaped (point, 2), for each sample, and a height that shows them all well.

    Whole numbers get steps, a sample that never moves gets a spike, and an empty one gets no points.
    A smooth curve spends all its points within the `window`.
    """
    ends = [sample.bounds for sample in samples]
    least, greatest = np.fmin.reduce(np.ravel(ends)), np.fmax.reduce(np.ravel(ends))
    stepped = 0 < greatest - least <= _MOST_STEPS and all(is_whole(sample.values) for sample in samples)
    curves = [
        _steps(sample, low) if stepped and sample.size else _smooth(sample, low, high, window) if low < high else None
        for sample, (low, high) in zip(samples, ends)
    ]
    peaks = [curve[:, 1].max() for curve in curves if curve is not None]
    # A chain that barely moves has a very tall peak. Cut it off, or the other curves would look flat.
    top = float(max(peaks) if stepped else min(max(peaks), 4 * np.median(peaks))) if peaks else 1.0
    spikes = [np.array([[low, 0], [low, top]]) if not np.isnan(low) else np.empty((0, 2)) for low, _ in ends]
    return [spike if curve is None else curve for curve, spike in zip(curves, spikes)], top


def is_whole(sample: np.ndarray) -> bool:
    return all(bool((part == np.rint(part)).all()) for part in (sample[:16], sample))


def _steps(sample: Sample, low: float) -> np.ndarray:
    """The outline of a histogram with a bar for each whole number."""
    shares = _shares((sample.values - low).astype(np.intp), sample.weights, len(sample.values))
    edges = low - 0.5 + np.arange(len(shares) + 1)
    return np.column_stack([np.repeat(edges, 2), np.concatenate([[0], np.repeat(shares, 2), [0]])])


def _shares(bins: np.ndarray, weights: np.ndarray | None, draws: int, least: int = 0) -> np.ndarray:
    """Each bin's share of the weight, or else of so many draws."""
    return np.bincount(bins, weights, least) / (draws if weights is None else 1)


def bulk_of(ordered: np.ndarray, least: float, greatest: float) -> tuple[float, float]:
    """A sorted sample's central 99% and half its width again on each side. Heavy tails would take most of an axis."""
    low, high = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
    reach = (high - low) / 2 or np.inf
    return max(least, low - reach), min(greatest, high + reach)


def _smooth(sample: Sample, least: float, greatest: float, window: Window = EVERYWHERE) -> np.ndarray:
    """A binned Gaussian kernel estimate, reflected at the ends so that it respects a bound."""
    values, subsample = sample.values, sample.thinned(SUBSAMPLE)
    low, high = bulk_of(subsample, least, greatest)
    if max(low, window[0]) < min(high, window[1]):
        low, high = max(low, window[0]), min(high, window[1])
    inside = (values >= low) & (values <= high) if low > least or high < greatest else slice(None)
    step = max((high - low) / _BINS, 1 / 1e300)
    places = values[inside] - low
    places *= (1 - 1e-9) / step
    weights = None if sample.weights is None else sample.weights[inside]
    shares = _shares(places.astype(np.intp), weights, len(values), _BINS)

    # In bins: a normal-reference rule, but wide enough to smooth over the gaps between whole numbers.
    bandwidth = (
        max(1.15 * robust_sd(subsample) * sample.size**-0.2, 0.6 * (is_whole(subsample) and high - low > _MOST_STEPS))
        / step
    )
    bandwidth = min(max(bandwidth, 1.0), _BINS / 5)
    radius = int(4 * bandwidth)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / bandwidth) ** 2)
    mirrored = np.concatenate([shares[radius - 1 :: -1], shares, shares[: -radius - 1 : -1]])
    heights = np.convolve(mirrored, kernel / kernel.sum(), "valid") / step
    return np.column_stack([low + step * (np.arange(_BINS) + 0.5), heights])


def robust_sd(ordered: np.ndarray) -> float:
    """The sd of a normal whose shortest interval with a quarter of the mass is as wide as this sorted sample's.

    Unlike the sample's sd, this does not grow with the gap between modes. Small samples use half of the mass.
    """
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(distinct) > _MOST_STEPS:  # The repeats of a stuck chain would shrink the bandwidth, so count each once.
        ordered = distinct
    parts, width = (4, _SHORTEST_QUARTER) if len(ordered) > 200 else (2, _SHORTEST_HALF)
    span = max(1, len(ordered) // parts)
    return (ordered[span:] - ordered[:-span]).min() / width


def rank_shares(samples: Sequence[np.ndarray], bins: int) -> np.ndarray:
    """How full each sample makes each bin of the pooled ranks, 1 being even. Ties spread over the ranks that they span.

    >>> rank_shares([np.array([1.0, 2]), np.array([3.0, 4])], 2).tolist()
    [[2.0, 0.0], [0.0, 2.0]]
    """
    pooled = np.sort(np.concatenate(samples))
    ranks = np.linspace(0, len(pooled), bins + 1)
    cuts = pooled[np.minimum(ranks.astype(np.intp), len(pooled) - 1)]
    below, through = np.searchsorted(pooled, cuts, "left"), np.searchsorted(pooled, cuts, "right")
    # The fraction of the draws tied at each bin edge that falls below that edge.
    part = (ranks - below) / (through - below)
    shares = np.zeros((len(samples), bins))
    for row, sample in zip(shares, map(np.sort, samples)):
        counts = (1 - part) * np.searchsorted(sample, cuts, "left") + part * np.searchsorted(sample, cuts, "right")
        row[:] = np.diff(counts) * bins / max(len(sample), 1)
    return shares

"""Climbs from far beyond the draws, and the peaks that they find where no chain has been."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from xrmcmc.sampling.density import Density
from xrmcmc.sampling.modes.landscape import Frame, Landscape, frame_of
from xrmcmc.sampling.modes.mass import Peak, log_mass_of_draws

# How far the starts lie from the draws' centre, in their sds per coordinate. Each has a twin on the opposite side.
# A row is one worker's task.
DISTANCES = np.geomspace(150, 8, 8).reshape(2, 4).T
STAGES = (1 / 27, 1 / 9, 1 / 3, 1.0)  # The way out to a start is taken in these stages.
STEEPEST = 10  # It ends where the density has fallen so many times further than a Gaussian's would have.
SLOWEST = 10  # It also ends once a stage takes so many times as long as the first, and over `PATIENCE` seconds.
PATIENCE = 0.2
FOR_CLIMBS = 0.7  # Their share of the evaluations. The rest is for weighing peaks.
DIP = 0.5  # The least fall in the log density between two modes.
LEAST_SHARE = 0.01  # Of the posterior, for a mode to matter.

Spread = Callable[[Callable[[Density, Any], Any], Sequence[Any]], list[Any]]


class Mode(NamedTuple):
    position: np.ndarray
    share: float  # Of the posterior's mass.


class _Task(NamedTuple):
    frame: Frame
    has_gradient: bool
    starts: np.ndarray
    allowance: int


def missed_modes(
    density: Density,
    positions: np.ndarray,
    rng: np.random.Generator,
    allowance: int,
    has_gradient: bool,
    spread: Spread,
) -> list[Mode]:
    """The separate modes that hold real mass and next to none of the positions, in about `allowance` evaluations."""
    if (framed := frame_of(density.target, positions)) is None:
        return []
    frame, draws = framed
    directions = rng.normal(size=(*DISTANCES.shape, draws.shape[1]))
    starts = directions * (DISTANCES / np.sqrt(np.mean(directions**2, axis=2)))[..., None]
    each = int(FOR_CLIMBS * allowance / len(starts))
    found = spread(_climb_from_afar, [_Task(frame, has_gradient, np.vstack([own, -own]), each) for own in starts])
    peaks = np.vstack([own for own, _ in found])
    if not len(peaks):
        return []
    landscape = Landscape(density, frame, has_gradient)
    with landscape.exploring():
        return _judged(landscape, peaks, draws, rng, allowance - sum(spent for _, spent in found))


def _climb_from_afar(density: Density, task: _Task) -> tuple[np.ndarray, int]:
    """The peaks that lie beyond the draws, and the evaluations spent."""
    landscape = Landscape(density, task.frame, task.has_gradient)
    with landscape.exploring():
        ends, is_peak = landscape.peaks(_walked_out(landscape, task.starts), task.allowance, beyond_draws=True)
    return ends[is_peak], landscape.evaluations


def _walked_out(landscape: Landscape, starts: np.ndarray) -> np.ndarray:
    """As far towards each start as the function allows. A solver may take minutes at rates that are far too high."""
    reached, going = np.zeros(starts.shape), np.arange(len(starts))
    centre, first = landscape.heights(reached[:1])[0], math.inf
    for stage in STAGES:
        points, began = stage * starts[going], time.perf_counter()
        heights = landscape.heights(points)
        seconds = time.perf_counter() - began
        if seconds > max(PATIENCE, SLOWEST * (first := min(first, seconds))):
            break
        is_fair = (heights > -np.inf) & ~(centre - heights > STEEPEST * (1 + (points**2).sum(axis=1) / 2))
        going = going[is_fair]
        reached[going] = points[is_fair]
    return reached


def _judged(
    landscape: Landscape, peaks: np.ndarray, draws: np.ndarray, rng: np.random.Generator, allowance: int
) -> list[Mode]:
    # The draws' own peak may lie far from them, as on a hierarchy's curved ridge.
    known = [landscape.peaks(draws[-1:], allowance // 3, beyond_draws=False)[0][0]]
    missed: list[tuple[Peak, float]] = []
    drawn = None
    for point in peaks[np.argsort(-landscape.heights(peaks))]:
        if landscape.evaluations >= allowance:
            break
        nearest = draws[((draws - point) ** 2).sum(axis=1).argmin()]
        if not all(_is_apart(landscape, point, other) for other in (*known, nearest)):
            continue
        known.append(point)
        drawn = log_mass_of_draws(landscape, draws) if drawn is None else drawn
        peak = Peak(landscape, point, allowance - landscape.evaluations)
        odds = math.exp(min(peak.log_mass(rng) - drawn, 30))
        share = odds / (1 + odds)
        if share >= LEAST_SHARE and peak.holds(draws).mean() < share / 10:
            missed.append((peak, odds))
    total = 1 + sum(odds for _, odds in missed)
    return [Mode(landscape.position(peak.point), odds / total) for peak, odds in missed]


def _is_apart(landscape: Landscape, point: np.ndarray, other: np.ndarray) -> bool:
    """Whether the density dips on the straight line between two points."""
    if np.abs(point - other).max() < 0.01:
        return False
    heights = landscape.heights(np.linspace(point, other, 7))
    return bool(heights.min() < min(heights[0], heights[-1]) - DIP)

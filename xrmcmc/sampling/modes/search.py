"""Climbs from far beyond the draws, and the peaks that they find where no chain has been."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from xrmcmc.sampling.density import Density
from xrmcmc.sampling.modes.kernel import AT_PEAK, NOWHERE_NEW
from xrmcmc.sampling.modes.landscape import Frame, Landscape, frame_of
from xrmcmc.sampling.modes.mass import Peak, log_mass_of_draws

# How far the starts lie from the draws' centre, in their sds per coordinate. Each has a twin on the opposite side.
# A row is one worker's task.
DISTANCES = np.geomspace(150, 8, 8).reshape(4, 2).T
STAGES = 2.0 ** np.arange(-5, 1)  # The way out to a start is taken in these stages.
STEEPEST = 10  # It ends where the density has fallen so many times further than a Gaussian's would have.
SLOWEST = 10  # It also ends once a stage takes so many times as long as the first, and over `PATIENCE` seconds.
PATIENCE = 0.2
CLEARLY = 0.7  # A fall under this share of a Gaussian's, and of that further out, marks a place to climb from.
FOR_CLIMBS = 0.7  # Their share of the evaluations. The rest is for weighing peaks.
SECOND_TRIES = 2  # So many unfinished climbs may go on, if they are as high as the draws already.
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
    ends, is_peak, spent = (np.concatenate(parts) for parts in zip(*found))
    if not len(ends):
        return []
    landscape = Landscape(density, frame, has_gradient)
    with landscape.exploring():
        return _judged(landscape, ends, is_peak, draws, rng, allowance - spent.sum())


def _climb_from_afar(density: Density, task: _Task) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Where the climbs end that did not lead to the draws, which of those ends are peaks, and the evaluations spent."""
    landscape = Landscape(density, task.frame, task.has_gradient)
    with landscape.exploring():
        ends, outcomes = landscape.climbed(_walked_out(landscape, task.starts), task.allowance, beyond_draws=True)
    is_beyond = outcomes != NOWHERE_NEW
    return ends[is_beyond], outcomes[is_beyond] == AT_PEAK, [landscape.evaluations]


def _walked_out(landscape: Landscape, starts: np.ndarray) -> np.ndarray:
    """As far towards each start as the function allows. A solver may take minutes at rates that are far too high.

    A place on the way is preferred if the density there is clearly higher than its distance suggests, as it is
    near a narrow mode.
    """
    chosen, least, going = np.zeros(starts.shape), np.full(len(starts), np.inf), np.arange(len(starts))
    centre, first, size = landscape.heights(chosen[:1])[0], math.inf, starts.shape[1]
    for stage in STAGES:
        points, began = stage * starts[going], time.perf_counter()
        heights = landscape.heights(points)
        seconds = time.perf_counter() - began
        if seconds > max(PATIENCE, SLOWEST * (first := min(first, seconds))):
            break
        expected = (points**2).sum(axis=1) / 2
        steepness = np.nan_to_num((centre - heights) / (1 + expected), nan=1.0, neginf=1.0)
        is_fair = (heights > -np.inf) & (steepness < STEEPEST)
        is_chosen = is_fair & ((least[going] > CLEARLY * steepness) | (least[going] > CLEARLY))
        chosen[going[is_chosen]] = points[is_chosen]
        least[going[is_chosen]] = np.where(expected > 10 + size, steepness, np.inf)[is_chosen]
        going = going[is_fair]
    return chosen


def _judged(
    landscape: Landscape,
    ends: np.ndarray,
    is_peak: np.ndarray,
    draws: np.ndarray,
    rng: np.random.Generator,
    allowance: int,
) -> list[Mode]:
    def is_new(point: np.ndarray) -> bool:
        nearest = draws[((draws - point) ** 2).sum(axis=1).argmin()]
        return all(_is_apart(landscape, point, other) for other in (nearest, *known))

    heights, lowest = landscape.heights(ends), landscape.heights(draws[-5:]).min()
    # The draws' own peak may lie far from them, as on a hierarchy's curved ridge.
    known = [landscape.climbed(draws[-1:], allowance // 3, beyond_draws=False)[0][0]]
    missed: list[tuple[Peak, float]] = []
    drawn, second_tries = None, SECOND_TRIES
    for row in np.argsort(-heights):
        point, may_go_on = ends[row], second_tries and heights[row] > lowest
        if landscape.evaluations >= allowance or not (is_peak[row] or may_go_on) or not is_new(point):
            continue
        if not is_peak[row]:
            second_tries -= 1
            (point,), (outcome,) = landscape.climbed(point[None], allowance, beyond_draws=True)
            if outcome != AT_PEAK or not is_new(point):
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

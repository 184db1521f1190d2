"""Climbs from far beyond the draws, and the peaks that they find where no chain has been."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xrmcmc.models.target import Target
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.modes.integers import Group, WithIntegers, walked_groups
from xrmcmc.sampling.modes.kernel import AT_PEAK, NOWHERE_NEW
from xrmcmc.sampling.modes.landscape import Landscape, frame_of
from xrmcmc.sampling.modes.mass import Peak, log_mass_of_draws
from xrmcmc.sampling.steps.base import Step

# How far the starts lie from the draws' centre, in their sds per coordinate. Each has a twin on the opposite side.
# A row is one worker's task.
DISTANCES = np.geomspace(150, 8, 8).reshape(4, 2).T
SCOUTS = np.geomspace(150, 30, 24).reshape(12, 2).T  # Further ways out, which are only climbed from if they look odd.
MOST_SCOUTED = 6  # With more coordinates, so few directions would cover too little.
ODDEST = 2  # So many scouts of a task may climb.
INTEGER_DISTANCES = np.geomspace(1000, 8, 4).reshape(2, 2).T  # An integer's sd is often tiny beside its range.
ACROSS_RANGE = 16  # Further starts, for integers with both bounds.
STAGES = 2.0 ** np.arange(-5, 1)  # The way out to a start is taken in these stages.
STEEPEST = 10  # It ends where the density has fallen so many times further than a Gaussian's would have.
SLOWEST = 10  # It also ends once a stage takes so many times as long as the first, and over `PATIENCE` seconds.
PATIENCE = 0.2
CLEARLY = 0.7  # A fall under this share of a Gaussian's, and of that further out, marks a place to climb from.
FOR_CLIMBS = 0.7  # Their share of the evaluations. The rest is for weighing peaks.
SECOND_TRIES = 2  # So many unfinished climbs may go on, if they are as high as the draws already.
DIP = 0.5  # The least fall in the log density between two modes.
STRAYS = 0.025  # So few of the draws may be a brief visit to a mode, which R-hat overlooks.
LEAST_SHARE = 0.01  # Of the posterior, for a mode to matter.

Spread = Callable[[Callable[[Density, Any], Any], Sequence[Any]], list[Any]]


class Mode(NamedTuple):
    position: np.ndarray
    share: float  # Of the posterior's mass.


class _Task(NamedTuple):
    landscape: Callable[[Density], Landscape]
    afar: np.ndarray  # Starts to walk out to.
    scouts: np.ndarray
    within: np.ndarray  # Starts between declared bounds, which need no such care.
    allowance: int


class _Search(NamedTuple):
    landscape: Callable[[Density], Landscape]
    draws: np.ndarray
    starts: list[tuple[np.ndarray, np.ndarray, np.ndarray]]  # `afar`, `scouts` and `within` of each task.
    effort: float  # Its part of the evaluations, relative to the other searches.


def missed_modes(
    density: Density,
    sweep: Sequence[Step],
    positions: np.ndarray,
    rng: np.random.Generator,
    allowance: int,
    spread: Spread,
) -> list[Mode]:
    """The separate modes that hold real mass and next to none of the positions, in about `allowance` evaluations."""
    searches = list(_searches(density.target, sweep, positions, rng))
    whole, found = sum(search.effort for search in searches), []
    for search in searches:
        own = int(allowance * search.effort / whole)
        each = int(FOR_CLIMBS * own / len(search.starts))
        climbs = spread(_climb_from_afar, [_Task(search.landscape, *starts, each) for starts in search.starts])
        ends, is_peak, spent = (np.concatenate(parts) for parts in zip(*climbs))
        if len(ends):
            with (landscape := search.landscape(density)).exploring():
                found += _judged(landscape, ends, is_peak, search.draws, rng, own - spent.sum())
    total = 1 + sum(odds for _, odds in found)
    return [Mode(position, odds / total) for position, odds in found]


def _searches(
    target: Target, sweep: Sequence[Step], positions: np.ndarray, rng: np.random.Generator
) -> Iterator[_Search]:
    """One with all integers held, and one for each group of those that the chains move by short steps."""
    if (framed := frame_of(target, positions)) is None:
        return
    frame, draws = framed
    is_usable, size = ~np.isnan(draws).any(axis=1), draws.shape[1]
    positions, draws = positions[is_usable], draws[is_usable]
    options: dict[str, Any] = {"frame": frame, "has_gradient": any(step.needs_gradient for step in sweep)}
    if size:
        pairs = zip(_afar(DISTANCES, size, rng), _afar(SCOUTS if size <= MOST_SCOUTED else SCOUTS[:, :0], size, rng))
        starts = [(afar, scouts, afar[:0]) for afar, scouts in pairs]
        yield _Search(partial(Landscape, **options), draws, starts, 1)
    for group in (groups := walked_groups(target, sweep, positions)):
        values, before = positions[:, group.table["slot"]], ((0, 0), (size, 0))
        spread_out = (values + rng.uniform(-0.49, 0.49, values.shape) - group.centre) / group.scale
        starts = [
            (np.pad(group.standard(group.values(afar)), before), np.pad(afar[:0], before), np.pad(within, before))
            for afar, within in zip(_afar(INTEGER_DISTANCES, len(group.table), rng), _within(group, rng))
        ]
        landscape = partial(WithIntegers, **options, group=group)
        yield _Search(landscape, np.hstack([draws, spread_out]), starts, 1 / len(groups))


def _afar(distances: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """For each row of distances, points so far out in random directions, and their twins."""
    directions = rng.normal(size=(*distances.shape, size))
    starts = directions * (distances / np.sqrt(np.mean(directions**2, axis=2)))[..., None]
    return np.hstack([starts, -starts])


def _within(group: Group, rng: np.random.Generator) -> list[np.ndarray]:
    """For each task, points that cover each element's range evenly. One without both bounds stays at its centre."""
    is_bounded = np.isfinite(group.table["upper"] - group.table["lower"])
    lower, upper = (np.where(is_bounded, group.table[side], group.centre) for side in ("lower", "upper"))
    values = rng.permuted(np.linspace(lower, upper, ACROSS_RANGE if is_bounded.any() else 0), axis=0)
    return np.split(group.standard(values), len(INTEGER_DISTANCES))


def _climb_from_afar(density: Density, task: _Task) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Where the climbs end that did not lead to the draws, which of those ends are peaks, and the evaluations spent."""
    with (landscape := task.landscape(density)).exploring():
        scouts = task.scouts[: task.allowance // (4 * len(STAGES))]  # They get a quarter of the evaluations at most.
        reached, steepness = _walked_out(landscape, np.vstack([task.afar, scouts]))
        oddest = len(task.afar) + np.argsort(steepness[len(task.afar) :], kind="stable")[:ODDEST]
        starts = np.vstack([reached[: len(task.afar)], reached[oddest[steepness[oddest] < CLEARLY]], task.within])
        ends, outcomes = landscape.climbed(starts, task.allowance, beyond_draws=True)
    is_beyond = outcomes != NOWHERE_NEW
    return ends[is_beyond], outcomes[is_beyond] == AT_PEAK, [landscape.evaluations]


def _walked_out(landscape: Landscape, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As far towards each start as the function allows. A solver may take minutes at rates that are far too high.

    A place on the way is preferred if the density there is clearly higher than its distance suggests, as it is
    near a narrow mode. With the places comes each one's fall in density, as a share of a Gaussian's.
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
    return chosen, least


def _judged(
    landscape: Landscape,
    ends: np.ndarray,
    is_peak: np.ndarray,
    draws: np.ndarray,
    rng: np.random.Generator,
    allowance: int,
) -> list[tuple[np.ndarray, float]]:
    """The position of each missed mode, and its mass over that of the draws."""

    def is_new(point: np.ndarray) -> bool:
        near = draws[np.argsort(((draws - point) ** 2).sum(axis=1))[int(STRAYS * len(draws))]]
        return all(_is_apart(landscape, point, other) for other in (near, *known))

    heights, lowest = landscape.heights(ends), landscape.heights(draws[-5:]).min()
    # The draws' own peak may lie far from them, as on a hierarchy's curved ridge.
    central = draws[[(draws**2).sum(axis=1).argmin()]]
    known = [landscape.climbed(central, allowance // 3, beyond_draws=False)[0][0]]
    missed: list[tuple[np.ndarray, float]] = []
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
            missed.append((landscape.position(point), odds))
    return missed


def _is_apart(landscape: Landscape, point: np.ndarray, other: np.ndarray) -> bool:
    """Whether the density dips on the straight line between two points."""
    if np.abs(point - other).max() < 0.01:
        return False
    heights = landscape.heights(np.linspace(point, other, 7))
    return bool(heights.min() < min(heights[0], heights[-1]) - DIP)

"""Slice sampling of one free coordinate at a time, by stepping out and shrinking (Neal 2003)."""

import math

from xrmcmc.models.transforms import WHOLE
from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import copy
from xrmcmc.sampling._native.calls import entry
from xrmcmc.sampling._native.structs import Struct
from xrmcmc.sampling.adaptation.reach import Reach, limits
from xrmcmc.sampling.adaptation.step_size import StepSizes, steer
from xrmcmc.sampling.steps.chain_kernel import (
    RUNNING,
    Chain,
    Coordinates,
    candidate_density,
    catch_up,
    commit_candidate,
    refresh,
)

MOST_WIDTHS = 32
MOST_REPEATS = 8  # Of an update in warm-up, while its reach cuts the slice short.
MOST_SHRINKS = 2000  # Enough to halve any width to nothing.


class SliceState(Struct):
    free: Coordinates
    widths: StepSizes
    reach: Reach

    SAVED = ("free", "widths", "reach")


@inner_kernel
def _height(chain: Chain, free: Coordinates, i: int, place: float) -> tuple[float, float]:
    """The log density with and without the Jacobian, with coordinate i moved to `place`."""
    free.candidate[i] = place
    lp = candidate_density(chain, free, chain.density)
    return lp + free.candidate_jacobian, lp


@inner_kernel
def _update(chain: Chain, step: SliceState, i: int) -> bool:
    """Move one coordinate. Tell whether it broke new ground in a slice that the reach of warm-up cut short."""
    free, rng = step.free, chain.rng
    lower, upper = limits(step.reach, free, i) if chain.iteration < step.reach.until else (-math.inf, math.inf)
    here, width = free.position[i], step.widths.value[i]
    if free.table[i].kind == WHOLE:  # An integer n stands for the interval [n, n + 1).
        here += rng.random() - here % 1.0
    level = chain.lp + free.log_jacobian + math.log(1 - rng.random())
    left = here - width * rng.random()
    right = left + width
    leftward = int(MOST_WIDTHS * rng.random())  # A random share of the steps keeps the move reversible.
    balance = 0.0  # Steps out, less shrinks.
    for _ in range(leftward):
        if left < lower or not _height(chain, free, i, left)[0] > level:
            break
        left -= width
        balance += 1
    for _ in range(MOST_WIDTHS - 1 - leftward):
        if right > upper or not _height(chain, free, i, right)[0] > level:
            break
        right += width
        balance += 1
    is_cut = left < lower or right > upper
    left, right = max(left, lower), min(right, upper)
    for _ in range(MOST_SHRINKS):
        place = left + (right - left) * rng.random()
        height, lp = _height(chain, free, i, place)
        if height > level:
            commit_candidate(chain, free, lp)
            break
        if place == here or chain.status != RUNNING:
            break
        if place < here:
            left = place
        else:
            right = place
        balance -= 1
    free.candidate[i] = free.position[i]
    if chain.iteration < chain.warmup:  # A good width is stepped out about as often as it is shrunk.
        steer(step.widths, i, balance / (2 + abs(balance)))
    return is_cut and not step.reach.lowest[i] <= free.position[i] <= step.reach.highest[i]


@entry
def slice_sweep(chain: Chain, step: SliceState) -> float:
    free = step.free
    refresh(chain)
    catch_up(chain, free)
    copy(free.candidate, free.position)
    for i in range(len(free.position)):
        for _ in range(MOST_REPEATS):
            if not _update(chain, step, i):
                break
    return 1.0

"""Slice sampling of one free coordinate at a time, by stepping out and shrinking (Neal 2003)."""

import math

from xrmcmc.models.parameters import WHOLE
from xrmcmc.models.structs import Struct, entry, inner
from xrmcmc.models.transforms import Block
from xrmcmc.sampling._native.random import uniform
from xrmcmc.sampling._native.vectors import copy
from xrmcmc.sampling.adaptation.tuning import Scales, steer
from xrmcmc.sampling.steps.chain_kernel import (
    RUNNING,
    Chain,
    candidate_density,
    catch_up,
    commit_candidate,
    refresh,
)

MOST_WIDTHS = 32
MOST_SHRINKS = 2000  # Enough to halve any width to nothing.


class Slicing(Struct):
    widths: Scales


@inner
def _height(chain: Chain, block: Block, i: int, place: float) -> tuple[float, float]:
    """The log density on the free and the declared scale, with coordinate i moved."""
    block.candidate[i] = place
    lp = candidate_density(chain, block)
    return lp + block.candidate_jacobian, lp


@inner
def _update(chain: Chain, block: Block, step: Slicing, i: int) -> None:
    here, width = block.position[i], step.widths.value[i]
    if block.kind[i] == WHOLE:  # An integer n stands for the interval [n, n + 1).
        here += uniform(chain.random) - here % 1.0
    level = chain.lp + block.log_jacobian + math.log(1 - uniform(chain.random))
    left = here - width * uniform(chain.random)
    right = left + width
    leftward = int(MOST_WIDTHS * uniform(chain.random))
    balance = 0.0
    for _ in range(leftward):
        if not _height(chain, block, i, left)[0] > level:
            break
        left -= width
        balance += 1
    for _ in range(MOST_WIDTHS - 1 - leftward):
        if not _height(chain, block, i, right)[0] > level:
            break
        right += width
        balance += 1
    for _ in range(MOST_SHRINKS):
        place = left + (right - left) * uniform(chain.random)
        height, lp = _height(chain, block, i, place)
        if height > level:
            commit_candidate(chain, block, lp)
            break
        if place == here or chain.status != RUNNING:
            break
        if place < here:
            left = place
        else:
            right = place
        balance -= 1
    block.candidate[i] = block.position[i]
    if chain.iteration < chain.warmup:  # A good width is stepped out about as often as it is shrunk.
        steer(step.widths, i, balance / (2 + abs(balance)))


@entry
def slice_sweep(chain: Chain, block: Block, step: Slicing) -> float:
    refresh(chain)
    catch_up(chain, block)
    copy(block.candidate, block.position, block.size)
    for i in range(block.size):
        _update(chain, block, step, i)
    return 0.0

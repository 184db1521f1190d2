"""The search's loops over points, which are the rows of a matrix."""

import math

from xrmcmc.models.transforms import unconstrain
from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import copy, dot
from xrmcmc.sampling._native.calls import entry
from xrmcmc.sampling._native.structs import Matrix, Struct, Vector
from xrmcmc.sampling.adaptation.climb import Climb, begin, look, move
from xrmcmc.sampling.steps.chain_kernel import Chain, Coordinates

MOST_MOVES = 40
LEAST_GAIN = 0.003  # A move that gains less has reached a peak.
NOWHERE_NEW, UNFINISHED, AT_PEAK = range(3)  # The outcomes of a climb.


class Conversion(Struct):
    free: Coordinates
    positions: Matrix
    points: Matrix


@entry
def to_free_scale(conversion: Conversion) -> float:
    for row in range(len(conversion.points)):
        unconstrain(conversion.free.table, conversion.positions[row], conversion.points[row])
    return 1.0


class Points(Struct):
    climb: Climb
    points: Matrix
    results: Vector
    allowance: int  # The chain's count of evaluations at which climbing ends.
    ends_among_draws: int


@entry
def measure(chain: Chain, given: Points) -> float:
    """The results are the heights."""
    for row in range(len(given.points)):
        copy(given.climb.position, given.points[row])
        given.results[row] = look(chain, given.climb, 0.0)
    return 1.0


@inner_kernel
def _farthest(point: Vector) -> float:
    farthest = 0.0
    for i in range(len(point)):
        farthest = max(farthest, abs(point[i]))
    return farthest


@inner_kernel
def _is_among_draws(point: Vector) -> bool:
    return _farthest(point) < 3 and dot(point, point) < len(point) + 2 * math.sqrt(2 * len(point))


@entry
def ascend(chain: Chain, given: Points) -> float:
    """Move each point uphill. The results are the outcomes."""
    state, points = given.climb, given.points
    for row in range(len(points)):
        # Most climbs are short, so each may take twice its share of what is left.
        last = chain.evaluations + (given.allowance - chain.evaluations) * min(1.0, 2 / (len(points) - row))
        if chain.evaluations + (1 if state.has_gradient else 2 * points.shape[1]) >= last:
            continue
        reach = max(1.0, _farthest(points[row]))  # So no move leaps far beyond where the function has been tried.
        copy(state.position, points[row])
        begin(chain, state, reach)
        outcome = UNFINISHED if state.height > -math.inf else NOWHERE_NEW
        for _ in range(MOST_MOVES):
            if given.ends_among_draws and _is_among_draws(state.position):
                outcome = NOWHERE_NEW
            if outcome != UNFINISHED or chain.evaluations >= last:
                break
            height, state.reach = state.height, min(state.reach, reach)
            if not move(chain, state) or state.height < height + LEAST_GAIN:
                outcome = AT_PEAK
        given.results[row] = outcome
        copy(points[row], state.position)
    return 1.0

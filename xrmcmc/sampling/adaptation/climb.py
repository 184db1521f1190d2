"""The climb from a random start to the posterior's bulk, by L-BFGS (Nocedal 1980).

The highest density is no good start: in a hierarchy it lies in the neck of a funnel, which holds no mass. So points
on the way are judged by their *mass*, the log density plus the log of the widths that the curvature there allows.
The chain moves only for a clear gain in mass. A start that is already fair stays, and no two chains meet at a mode.
"""

import math
from functools import partial

from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import add_scaled, copy, dot
from xrmcmc.sampling._native.calls import Callback, entry
from xrmcmc.sampling._native.structs import Matrix, Struct, Vector
from xrmcmc.sampling.adaptation.metric import Metric, correlate
from xrmcmc.sampling.steps.chain_kernel import (
    RUNNING,
    STOPPED,
    Chain,
    Coordinates,
    candidate_density,
    candidate_gradient,
    catch_up,
    commit_candidate,
    try_candidate,
)

RADIUS = 2.0  # Random starts lie so near to their centre, on the free scale.
MEMORY = 10  # The moves from which the curvature is estimated.
MOVES = 3  # Between two judgements of the mass.
ROUNDS = 50  # The most judgements.
DIFFERENCE = 1e-3  # The step of a finite difference, in the frame's sds.
PATIENCE = 6  # So many judgements without a gain end the climb.


class Climb(Struct):
    """Its points are in the standard coordinates of `frame`. From a random start, those are the free scale itself."""

    free: Coordinates
    frame: Metric
    density: Callback
    has_gradient: int  # Whether `density` also writes `declared`. If not, differences stand in.
    declared: Vector  # The gradient in the declared values.
    forgives: int  # Whether an exception only means that there is no density.

    position: Vector
    gradient: Vector
    height: float  # The log density on the free scale.
    lp: float  # The same without Jacobians.
    widths: Vector
    reach: float  # The most that a coordinate may change in one move.
    moves: Matrix  # The latest changes of the position, in a ring.
    turns: Matrix  # The fall in the gradient over each.
    count: int
    weights: Vector
    direction: Vector
    candidate: Vector
    candidate_gradient: Vector
    candidate_lp: float
    chosen: Vector
    chosen_lp: float
    chosen_widths: Vector
    work: Vector

    def __init__(self, free: Coordinates, frame: Metric, density: Callback, declared: Vector, **flags: bool) -> None:
        names = "position gradient widths direction candidate candidate_gradient chosen chosen_widths work"
        vectors = dict.fromkeys(names.split(), frame.scale.shape)
        rings = dict.fromkeys(("moves", "turns"), (MEMORY, frame.scale.size))
        super().__init__(
            free=free, frame=frame, density=density, declared=declared, weights=(MEMORY,), **flags, **vectors, **rings
        )


class Start(Struct):
    climb: Climb
    centre: Vector  # Of the random starts.
    scale: Vector  # Where the widths at the chain's new position are left.


@partial(inner_kernel, forceinline=False)  # A climb is short, so compiling it quickly matters more.
def look(chain: Chain, state: Climb, length: float) -> float:
    """The height at some length along the direction. That point becomes the candidate."""
    free, frame, work = state.free, state.frame, state.work
    copy(state.candidate, state.position)
    add_scaled(state.candidate, length, state.direction)
    correlate(frame, state.candidate, work, False)
    for i in range(len(work)):
        free.candidate[i] = frame.centre[i] + frame.scale[i] * work[i]
    if state.has_gradient:
        state.candidate_lp = candidate_gradient(chain, free, state.density, state.declared, work)
        for i in range(len(work)):
            work[i] *= frame.scale[i]
        correlate(frame, work, state.candidate_gradient, False)
    else:
        state.candidate_lp = candidate_density(chain, free, state.density)
    if state.forgives and chain.status != STOPPED:
        chain.status = RUNNING
    return state.candidate_lp + free.candidate_jacobian


@partial(inner_kernel, forceinline=False)
def _complete_gradient(chain: Chain, state: Climb, length: float, height: float) -> None:
    """Where the density gives none, find the candidate's gradient by forward differences."""
    if state.has_gradient:
        return
    for i in range(len(state.position)):
        own = state.position[i]
        state.position[i] = own + DIFFERENCE
        state.candidate_gradient[i] = (look(chain, state, length) - height) / DIFFERENCE
        state.position[i] = own
    copy(state.candidate, state.position)
    add_scaled(state.candidate, length, state.direction)


@inner_kernel
def _take_candidate(state: Climb, height: float) -> None:
    copy(state.position, state.candidate)
    copy(state.gradient, state.candidate_gradient)
    state.height, state.lp = height, state.candidate_lp


@inner_kernel
def begin(chain: Chain, state: Climb, reach: float) -> None:
    """Forget the last climb, and look at the position."""
    state.reach, state.count = reach, 0
    for i in range(len(state.widths)):
        state.widths[i], state.direction[i] = 1.0, 0.0
    height = look(chain, state, 0.0)
    _complete_gradient(chain, state, 0.0, height)
    _take_candidate(state, height)


@inner_kernel
def _mass(chain: Chain, state: Climb) -> float:
    """Renew the widths, from the change in the gradient when all coordinates are nudged at once.

    Each nudge is in proportion to the last width, so repeated calls even out scales of any disparity.
    """
    widths, direction, mass = state.widths, state.direction, state.height
    for i in range(len(widths)):
        direction[i] = widths[i] if chain.rng.random() < 0.5 else -widths[i]
    is_seen = look(chain, state, 1e-4) > -math.inf
    for i in range(len(widths)):
        width = math.sqrt(1e-4 * widths[i] / abs(state.candidate_gradient[i] - state.gradient[i]))
        if is_seen and width > 0:
            widths[i] = min(width, 10 * widths[i], 10 * state.reach)  # Flat stretches have no curvature.
        mass += math.log(widths[i])
    return mass


@inner_kernel
def _find_direction(state: Climb) -> None:
    """The quasi-Newton move, by the two-loop recursion around the squared widths."""
    direction, moves, turns, widths = state.direction, state.moves, state.turns, state.widths
    first, factor = max(0, state.count - MEMORY), 1.0
    copy(direction, state.gradient)
    for age in range(state.count - 1, first - 1, -1):
        k = age % MEMORY
        state.weights[k] = dot(moves[k], direction) / dot(moves[k], turns[k])
        add_scaled(direction, -state.weights[k], turns[k])
    if state.count:
        k, squares = (state.count - 1) % MEMORY, 0.0
        for i in range(len(widths)):
            squares += (widths[i] * turns[k, i]) ** 2
        factor = dot(moves[k], turns[k]) / squares
    for i in range(len(widths)):
        direction[i] *= factor * widths[i] ** 2
    for age in range(first, state.count):
        k = age % MEMORY
        add_scaled(direction, state.weights[k] - dot(turns[k], direction) / dot(moves[k], turns[k]), moves[k])


@partial(inner_kernel, forceinline=False)
def move(chain: Chain, state: Climb) -> bool:
    """One move uphill, shortened until it gains. False if there is nothing left to gain."""
    _find_direction(state)
    direction, longest = state.direction, 0.0
    for i in range(len(direction)):
        longest = max(longest, abs(direction[i]))
    slope, length = dot(direction, state.gradient), min(1.0, state.reach / longest)
    if not slope > 1e-6:
        return False
    for _ in range(12):
        height = look(chain, state, length)
        gains = height >= state.height + 1e-4 * length * slope
        if gains:
            _complete_gradient(chain, state, length, height)
        rise = length * dot(direction, state.candidate_gradient)  # NaN if the gradient is.
        if gains and abs(rise) < math.inf:
            if rise < length * slope * (1 - 1e-8):  # Only a move along which the density bends down tells a width.
                k = state.count % MEMORY
                for i in range(len(direction)):
                    state.moves[k, i] = length * direction[i]
                    state.turns[k, i] = state.gradient[i] - state.candidate_gradient[i]
                state.count += 1
            else:
                state.count = 0
            state.reach = max(1.0, state.reach / 2, 3 * length * longest)
            _take_candidate(state, height)
            return True
        length /= 4
    return False


@inner_kernel
def _ascend(chain: Chain, state: Climb) -> float:
    """Climb from the position, and choose a point on the way. Return the greatest mass seen.

    That is -inf if the density rose on without the mass. The way then leads down a funnel, where no point is safe.
    """
    begin(chain, state, 1.0)
    margin = 3 + len(state.widths) / 2  # A typical draw lies about so far below the mode.
    chosen = best = best_height = -math.inf
    waited, is_rising = 0, state.height > -math.inf
    for _ in range(ROUNDS if is_rising else 0):
        mass = _mass(chain, state)
        if mass > chosen + margin:
            chosen, state.chosen_lp = mass, state.lp
            copy(state.chosen, state.position)
            copy(state.chosen_widths, state.widths)
        waited += 1
        if mass > best + 1:
            best, best_height, waited = mass, state.height, 0
        if waited == PATIENCE or not is_rising:
            break
        for _ in range(MOVES):
            is_rising = is_rising and move(chain, state)
    return best if state.height < best_height + margin else -math.inf


@entry
def climb(chain: Chain, start: Start) -> float:
    """Climb from the chain's start, then from another. The second counts only if the first ended in a trap.

    A trap holds so much less mass that the roughness of the estimates cannot explain it. Between modes that both
    matter the first start decides, so chains still find each of them.
    """
    state, free, nans, to_beat = start.climb, start.climb.free, chain.nans, -math.inf
    catch_up(chain, free)
    for attempt in range(2):
        for i in range(len(free.position)):
            state.position[i] = start.centre[i] + RADIUS * (2 * chain.rng.random() - 1) if attempt else free.position[i]
        mass = _ascend(chain, state)
        if mass == -math.inf:
            break
        if mass > to_beat:
            to_beat = mass + 20 + 3 * math.sqrt(len(free.position))
            copy(free.candidate, state.chosen)
            try_candidate(chain, free)
            commit_candidate(chain, free, state.chosen_lp)
            copy(start.scale, state.chosen_widths)
    copy(chain.trial, chain.values)
    chain.nans = nans  # As with random starts, a NaN far from the posterior is no cause for a warning.
    return 1.0

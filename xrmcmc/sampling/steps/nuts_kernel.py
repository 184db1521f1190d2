"""The no-U-turn sampler with multinomial selection (Hoffman and Gelman 2014; Betancourt 2017).

Momenta are kept in the metric's standard coordinates, where the kinetic energy is half their squared length.
A *point* of the trajectory and a *span* of consecutive points are matrices, with the rows named below.
"""

import math

from xrmcmc.numerics.compiled import inner_kernel, inner_summing_kernel
from xrmcmc.numerics.vectors import add_scaled, copy, dot
from xrmcmc.sampling._native.calls import Callback, entry
from xrmcmc.sampling._native.structs import Matrices, Matrix, Struct, Vector
from xrmcmc.sampling.adaptation.metric import Metric, correlate
from xrmcmc.sampling.adaptation.step_size import StepSizes, steer
from xrmcmc.sampling.adaptation.windows import Window, is_due, remember
from xrmcmc.sampling.steps.chain_kernel import (
    IMPOSSIBLE,
    Chain,
    Coordinates,
    candidate_gradient,
    catch_up,
    commit_candidate,
    fail,
    try_candidate,
)

DIVERGENCE = 1000.0  # An error in the energy beyond this ends the trajectory as divergent.
# Under a fitted metric, any step size between these two turns back after about seven steps, so the least costs no
# more and diverges less. A size below `FEWER_STEPS` also shows a posterior far from Gaussian, which needs a margin.
SEVEN_STEPS, FEWER_STEPS = 0.52, 0.8
SAFETY = 0.92
POSITION, GRADIENT, FORCE, MOMENTUM = range(4)  # A point. The force is the gradient in standard coordinates.
SUM, FIRST, LAST = range(3)  # A span: the sum of its momenta, and those at its two ends.
WHOLE_SPAN, NEWEST_SPAN, WAITING_SPANS = range(3)  # The places in `spans`.


class NUTSState(Struct):
    free: Coordinates
    density: Callback  # It also writes `gradient`.
    gradient: Vector  # In the declared values.
    sizes: StepSizes  # The one step size.
    metric: Metric
    window: Window
    target_accept: float
    max_depth: int
    stride: int  # In warm-up, one in so many iterations is a whole trajectory, and the others are single steps.
    last_stride: int  # That after the last window.
    longest_step: float  # Finite once the metric has been fitted well enough to tell the posterior's widths.
    needs_search: int  # Whether the step size is yet to be found for a new metric.
    seen_changes: int  # The chain's count of changes when the gradient in `current` was computed.

    current: Matrix  # The point that the iteration has selected so far.
    ends: Matrices  # The trajectory's backward and forward points.
    chosen: Matrix  # The point selected within the half that is being added.
    spans: Matrices  # The whole trajectory, the newest span, then one that awaits its sibling at each depth.
    work: Vector
    lp: float  # At the point evaluated last.
    chosen_lp: float
    chosen_energy: float
    acceptance: float  # Summed over the points of the trajectory.
    leapfrogs: int
    statistics: Vector

    SAVED = (
        "free",
        "sizes",
        "metric",
        "window",
        "max_depth",
        "stride",
        "longest_step",
        "needs_search",
        "seen_changes",
        "current",
    )


@inner_kernel
def _copy_rows(target: Matrix, source: Matrix, count: int) -> None:
    for row in range(count):
        copy(target[row], source[row])


@inner_kernel
def _find_force(step: NUTSState, point: Matrix) -> None:
    scale, work = step.metric.scale, step.work
    for i in range(len(work)):
        work[i] = scale[i] * point[GRADIENT, i]
    correlate(step.metric, work, point[FORCE], False)


@inner_kernel
def _visit(chain: Chain, step: NUTSState, point: Matrix) -> float:
    """Fill in a point's gradient and force, and return its log density on the free scale."""
    free = step.free
    copy(free.candidate, point[POSITION])
    step.lp = candidate_gradient(chain, free, step.density, step.gradient, point[GRADIENT])
    if step.lp > -math.inf:
        _find_force(step, point)
    return step.lp + free.candidate_jacobian


@inner_kernel
def _leapfrog(chain: Chain, step: NUTSState, point: Matrix, time: float) -> float:
    """Move a point in place, and return its energy.

    Under a fitted metric, the drift is shortened and the kicks are lengthened by the one factor that conserves the
    energy exactly if the posterior is the metric's Gaussian. The map stays reversible and keeps volumes.
    """
    velocity, scale, momentum = step.work, step.metric.scale, point[MOMENTUM]
    factor = math.sqrt(1 - time * time / 4) if step.longest_step < 2 else 1.0
    drift, kick = time * factor, time / (2 * factor)
    add_scaled(momentum, kick, point[FORCE])
    correlate(step.metric, momentum, velocity, False)
    for i in range(len(velocity)):
        point[POSITION, i] += drift * scale[i] * velocity[i]
    log_density = _visit(chain, step, point)
    add_scaled(momentum, kick, point[FORCE])
    return dot(momentum, momentum) / 2 - log_density


@inner_summing_kernel
def join(older: Matrix, newer: Matrix) -> bool:
    """Make `newer` span both, and tell whether the trajectory may go on.

    A span has turned back once the momentum at either end points against the sum of its momenta. That is tested
    for the joined span, and for each half with the nearest point of the other: without these tests across the
    seam, a trajectory that has gone round a whole orbit seems not to have turned.
    """
    both_start = both_end = older_start = older_end = newer_start = newer_end = 0.0
    for i in range(older.shape[1]):
        old_sum, old_first, old_last = older[SUM, i], older[FIRST, i], older[LAST, i]
        new_sum, new_first, new_last = newer[SUM, i], newer[FIRST, i], newer[LAST, i]
        both_start += (old_sum + new_sum) * old_first
        both_end += (old_sum + new_sum) * new_last
        older_start += (old_sum + new_first) * old_first
        older_end += (old_sum + new_first) * new_first
        newer_start += (new_sum + old_last) * old_last
        newer_end += (new_sum + old_last) * new_last
        newer[SUM, i] = old_sum + new_sum
        newer[FIRST, i] = old_first
    seam = (older_start > 0) & (older_end > 0) & (newer_start > 0) & (newer_end > 0)
    return (both_start > 0) & (both_end > 0) & seam


@inner_kernel
def _grow(chain: Chain, step: NUTSState, end: Matrix, time: float, depth: int, energy: float) -> float:
    """Add 2**depth points beyond an end. Return their total weight, or -1 if they must be discarded."""
    spans, weight = step.spans, 0.0
    newest = spans[NEWEST_SPAN]
    for leaf in range(1 << depth):
        error = _leapfrog(chain, step, end, time) - energy
        step.leapfrogs += 1
        if not error < DIVERGENCE:
            chain.divergent = 1
            chain.nans += math.isnan(error) and step.lp > -math.inf  # The gradient was NaN.
            return -1.0
        own = math.exp(-error if error > -600 else 600.0)
        step.acceptance += min(own, 1.0)
        weight += own
        if chain.rng.random() * weight <= own:  # So each point ends up chosen in proportion to its weight.
            _copy_rows(step.chosen, end, 2)
            step.chosen_lp, step.chosen_energy = step.lp, energy + error
        for i in range(end.shape[1]):
            newest[SUM, i] = newest[FIRST, i] = newest[LAST, i] = end[MOMENTUM, i]
        # The points are the leaves of a binary tree. Each trailing 1 in the bits of `leaf` completes a subtree.
        waiting, bits = WAITING_SPANS, leaf
        while bits & 1:
            if not join(spans[waiting], newest):
                return -1.0
            waiting, bits = waiting + 1, bits >> 1
        _copy_rows(spans[waiting], newest, 3)
    return weight


@inner_kernel
def _search(chain: Chain, step: NUTSState, energy: float) -> None:
    """Double or halve the step size until one step's acceptance crosses the target."""
    sizes, point, factor = step.sizes.value, step.ends[0], 0.0
    for _ in range(100):
        if sizes[0] > step.longest_step:
            sizes[0] = step.longest_step
            if factor:
                break
        _copy_rows(point, step.current, 4)
        error = _leapfrog(chain, step, point, sizes[0]) - energy
        wanted = 2.0 if abs(error) < -2 * math.log(step.target_accept) else 0.5
        if wanted * factor == 1:  # It has crossed. Keep the smaller of the last two sizes.
            sizes[0] *= min(wanted, 1.0)
            break
        factor = wanted
        sizes[0] *= factor
    step.needs_search = 0


@entry
def nuts(chain: Chain, step: NUTSState) -> float:
    free, current, ends, rng = step.free, step.current, step.ends, chain.rng
    whole, newest, momentum = step.spans[WHOLE_SPAN], step.spans[NEWEST_SPAN], current[MOMENTUM]
    if step.seen_changes != chain.changes:  # Another step has moved, so the gradient is out of date.
        catch_up(chain, free)
        copy(current[POSITION], free.position)
        if not _visit(chain, step, current) > -math.inf:
            fail(chain, IMPOSSIBLE, step.density)
            return 1.0
        chain.lp = step.lp
    _find_force(step, current)
    for i in range(len(momentum)):
        momentum[i] = rng.standard_normal()
    energy = dot(momentum, momentum) / 2 - chain.lp - free.log_jacobian
    if step.needs_search:
        _search(chain, step, energy)

    _copy_rows(ends[0], current, 4)
    _copy_rows(ends[1], current, 4)
    copy(whole[SUM], momentum)
    step.acceptance, step.leapfrogs = 0.0, 0
    total, lp, selected_energy, step_size, doublings = 1.0, chain.lp, energy, step.sizes.value[0], 0
    is_whole = chain.iteration >= chain.warmup or step.stride < 2 or chain.iteration % step.stride == 0
    for depth in range(min(step.max_depth if is_whole else 1, len(step.spans) - WAITING_SPANS)):
        side = 1 if rng.random() < 0.5 else 0
        copy(whole[FIRST], ends[1 - side, MOMENTUM])
        copy(whole[LAST], ends[side, MOMENTUM])
        weight = _grow(chain, step, ends[side], (2 * side - 1) * step_size, depth, energy)
        if weight < 0:
            break
        doublings += 1
        if rng.random() * total < weight:  # Favouring the new half moves further, and is exact.
            _copy_rows(current, step.chosen, 2)
            lp, selected_energy = step.chosen_lp, step.chosen_energy
        total += weight
        if not join(whole, newest):
            break
        copy(whole[SUM], newest[SUM])

    copy(free.candidate, current[POSITION])
    try_candidate(chain, free)
    commit_candidate(chain, free, lp)
    step.seen_changes = chain.changes
    acceptance, statistics = step.acceptance / step.leapfrogs, step.statistics
    statistics[0], statistics[1], statistics[2] = selected_energy, acceptance, step_size
    statistics[3], statistics[4] = doublings, step.leapfrogs
    if chain.iteration < chain.warmup and is_whole:
        steer(step.sizes, 0, acceptance - step.target_accept)
        step.sizes.value[0] = min(step.sizes.value[0], step.longest_step)
        if is_due(step.window, chain.iteration):
            row = remember(step.window, current[POSITION], lp + free.log_jacobian)
            copy(step.window.gradients[row], current[GRADIENT])
    if chain.iteration + 1 == chain.warmup and step.longest_step < 2 and step.sizes.value[0] < FEWER_STEPS:
        step.sizes.value[0] = min(SAFETY * step.sizes.value[0], SEVEN_STEPS)
    return 1.0

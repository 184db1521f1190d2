"""The no-U-turn sampler with multinomial selection (Hoffman and Gelman 2014; Betancourt 2017).

Momenta live in the metric's standard coordinates. A *point* is four vectors: position, gradient,
standardised gradient and momentum. A *span* of trajectory is three: its summed, first and last momenta.
"""

import math

from xrmcmc.models.structs import Floats, Struct, at, entry, inner, summing
from xrmcmc.models.transforms import Block, constrain, pull_back
from xrmcmc.sampling._native.random import fill_normal, uniform
from xrmcmc.sampling._native.vectors import add_scaled, copy, dot
from xrmcmc.sampling.adaptation.tuning import History, Metric, Scales, is_due, remember, steer, stretch
from xrmcmc.sampling.steps.chain_kernel import (
    IMPOSSIBLE,
    Chain,
    catch_up,
    commit_candidate,
    evaluate,
    fail,
)

DIVERGENCE = 1000.0


class Hamiltonian(Struct):
    function: int
    scales: Scales  # The step size.
    metric: Metric
    history: History
    target_accept: float
    max_depth: int
    needs_search: int
    seen_changes: int  # The chain's count of changes when the gradient in `current` was computed.

    current: Floats  # A point.
    ends: Floats  # Two points.
    chosen: Floats  # The position and gradient that the growing half has chosen.
    spans: Floats  # The whole trajectory, the newest span, then one span per level of the growing half.
    velocity: Floats
    lp: float  # At the point evaluated last.
    chosen_lp: float
    chosen_energy: float

    energy: float
    accept_stat: float
    stepsize: float
    treedepth: float
    n_leapfrog: float

    SAVED = ("max_depth", "needs_search", "seen_changes", "current")


@inner
def _standardise(step: Hamiltonian, point: Floats, size: int) -> None:
    scale = step.metric.scale
    for i in range(size):
        step.velocity[i] = scale[i] * point[size + i]
    stretch(step.metric, step.velocity, at(point, 2 * size), False)


@inner
def _visit(chain: Chain, block: Block, step: Hamiltonian, point: Floats) -> float:
    """Fill in a point's gradients, and return its log density on the free scale."""
    copy(block.candidate, point, block.size)
    step.lp = evaluate(chain, step.function) if constrain(block) > -math.inf else -math.inf
    if step.lp > -math.inf:
        pull_back(block, chain.gradient, at(point, block.size))
        _standardise(step, point, block.size)
    return step.lp + block.candidate_jacobian


@inner
def _leapfrog(chain: Chain, block: Block, step: Hamiltonian, point: Floats, time: float) -> float:
    """Move a point in place, and return its energy."""
    size, velocity, scale = block.size, step.velocity, step.metric.scale
    force, momentum = at(point, 2 * size), at(point, 3 * size)
    add_scaled(momentum, time / 2, force, size)
    stretch(step.metric, momentum, velocity, False)
    for i in range(size):
        point[i] += time * scale[i] * velocity[i]
    height = _visit(chain, block, step, point)
    add_scaled(momentum, time / 2, force, size)
    return dot(momentum, momentum, size) / 2 - height


@summing
def _join(older: Floats, newer: Floats, size: int) -> bool:
    """Make `newer` span both. True unless they turn back, together or across their seam."""
    a = b = c = d = e = f = 0.0
    for i in range(size):
        old_sum, old_first, old_last = older[i], older[size + i], older[2 * size + i]
        new_sum, new_first, new_last = newer[i], newer[size + i], newer[2 * size + i]
        a += (old_sum + new_sum) * old_first
        b += (old_sum + new_sum) * new_last
        c += (old_sum + new_first) * old_first
        d += (old_sum + new_first) * new_first
        e += (new_sum + old_last) * old_last
        f += (new_sum + old_last) * new_last
        newer[i] = old_sum + new_sum
        newer[size + i] = old_first
    return (a > 0) & (b > 0) & (c > 0) & (d > 0) & (e > 0) & (f > 0)


@inner
def _grow(chain: Chain, block: Block, step: Hamiltonian, end: Floats, time: float, depth: int, energy: float) -> float:
    """Add 2**depth points beyond an end. Return their total weight, or -1 if they must be discarded."""
    size, weight = block.size, 0.0
    newest = at(step.spans, 3 * size)
    for leaf in range(1 << depth):
        error = _leapfrog(chain, block, step, end, time) - energy
        step.n_leapfrog += 1
        if not error < DIVERGENCE:
            chain.divergent = 1.0
            chain.nans += error != error and step.lp > -math.inf
            return -1.0
        own = math.exp(-error if error > -600 else 600.0)
        step.accept_stat += own if own < 1 else 1.0
        weight += own
        if uniform(chain.random) * weight <= own:
            copy(step.chosen, end, 2 * size)
            step.chosen_lp, step.chosen_energy = step.lp, energy + error
        for part in range(3):
            copy(at(newest, part * size), at(end, 3 * size), size)
        # Like a binary counter, each trailing 1 of `leaf` closes a subtree that has to be checked.
        waiting, bits = at(newest, 3 * size), leaf
        while bits & 1:
            if not _join(waiting, newest, size):
                return -1.0
            waiting, bits = at(waiting, 3 * size), bits >> 1
        copy(waiting, newest, 3 * size)
    return weight


@inner
def _search(chain: Chain, block: Block, step: Hamiltonian, energy: float) -> None:
    """Double or halve the step size until one step's acceptance crosses the target."""
    sizes, factor = step.scales.value, 0.0
    for _ in range(100):
        copy(step.ends, step.current, 4 * block.size)
        error = _leapfrog(chain, block, step, step.ends, sizes[0]) - energy
        wanted = 2.0 if abs(error) < -2 * math.log(step.target_accept) else 0.5
        if wanted * factor == 1:
            sizes[0] *= wanted if wanted < 1 else 1.0
            break
        factor = wanted
        sizes[0] *= factor
    step.needs_search = 0


@entry
def nuts(chain: Chain, block: Block, step: Hamiltonian) -> float:
    size, current, whole = block.size, step.current, step.spans
    newest, momentum = at(whole, 3 * size), at(current, 3 * size)
    if step.seen_changes != chain.changes:
        catch_up(chain, block)
        copy(current, block.position, size)
        if not _visit(chain, block, step, current) > -math.inf:
            fail(chain, IMPOSSIBLE, step.function)
            return 0.0
        chain.lp = step.lp
    _standardise(step, current, size)
    fill_normal(chain.random, momentum, size)
    energy = dot(momentum, momentum, size) / 2 - chain.lp - block.log_jacobian
    if step.needs_search:
        _search(chain, block, step, energy)

    copy(step.ends, current, 4 * size)
    copy(at(step.ends, 4 * size), current, 4 * size)
    copy(whole, momentum, size)
    step.energy, step.stepsize = energy, step.scales.value[0]
    step.accept_stat = step.n_leapfrog = step.treedepth = 0.0
    total, lp = 1.0, chain.lp
    for depth in range(step.max_depth):
        side = 1 if uniform(chain.random) < 0.5 else 0
        end = at(step.ends, 4 * size * side)
        copy(at(whole, size), at(step.ends, 4 * size * (1 - side) + 3 * size), size)
        copy(at(whole, 2 * size), at(end, 3 * size), size)
        weight = _grow(chain, block, step, end, (2 * side - 1) * step.stepsize, depth, energy)
        if weight < 0:
            break
        step.treedepth += 1
        if uniform(chain.random) * total < weight:  # Favouring the new half moves further, and is exact.
            copy(current, step.chosen, 2 * size)
            lp, step.energy = step.chosen_lp, step.chosen_energy
        total += weight
        if not _join(whole, newest, size):
            break
        copy(whole, newest, size)

    copy(block.candidate, current, size)
    constrain(block)
    commit_candidate(chain, block, lp)
    step.seen_changes = chain.changes
    step.accept_stat /= step.n_leapfrog
    if chain.iteration < chain.warmup:
        steer(step.scales, 0, step.accept_stat - step.target_accept)
        if is_due(step.history, chain.iteration):
            copy(remember(step.history, current, lp + block.log_jacobian, size), at(current, size), size)
    return 0.0

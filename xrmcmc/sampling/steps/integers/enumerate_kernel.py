"""Draws of bounded integers from their full conditionals: one element at a time, or all at once by their terms."""

import math

import numpy as np

from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import copy
from xrmcmc.sampling._native.calls import Callback, entry
from xrmcmc.sampling._native.structs import Matrix, Struct, Vector, array_of
from xrmcmc.sampling.steps.chain_kernel import (
    OBJECTED,
    RUNNING,
    Chain,
    Coordinates,
    accepts,
    call_user,
    commit,
    evaluate,
    fail,
    refresh,
)

FIRST_AUDITS = 1000  # The most values whose terms are compared with the density before a chain's first move.
AUDIT_EVERY = 8  # After that, one value is compared in every so many iterations.
NEGLIGIBLE = -30.0  # A value whose log odds are lower is never drawn, so it is no fault if one side underflows.


class EnumerateState(Struct):
    free: Coordinates
    heights: Matrix  # For each element, the log density of its values from the least upwards. One row without terms.
    weights: Vector

    terms: Callback
    written: Vector  # Where `terms` writes. If it is empty, they write over the trial values.
    owners: array_of(np.int64, 1)  # type: ignore[valid-type]  # The element that each number there is a term of, or -1.
    is_users: int  # Wrong terms are an error if the user wrote them, and are otherwise given up.
    is_given_up: int

    # The last disagreement: the element or -1 for a joint move, its trial value, and the two changes in log density.
    objects: int
    element: int
    value: float
    by_terms: float
    by_density: float

    SAVED = ("is_given_up",)


@inner_kernel
def _count(step: EnumerateState, i: int) -> int:
    return int(step.free.table[i].upper - step.free.table[i].lower) + 1


@inner_kernel
def _rank(step: EnumerateState, i: int, values: Vector) -> int:
    """The place of an element's value among all that it can take."""
    rank = int(values[step.free.table[i].slot] - step.free.table[i].lower)
    return max(0, min(rank, _count(step, i) - 1))  # A damaged checkpoint may hold any value.


@inner_kernel
def _draw(chain: Chain, step: EnumerateState, row: int, count: int) -> int:
    """A place in a row of heights, with probability in proportion to its exponential."""
    heights, weights, peak, total = step.heights, step.weights, -math.inf, 0.0
    for k in range(count):
        peak = max(peak, heights[row, k])
    for k in range(count):
        if heights[row, k] == peak:  # Most latent states have two values, so this saves half of the exponentials.
            total += 1.0
        elif heights[row, k] > -math.inf:
            total += math.exp(heights[row, k] - peak)
        weights[k] = total
    level, chosen = total * chain.rng.random(), 0
    for k in range(count - 1):
        chosen += weights[k] <= level
    return chosen


@inner_kernel
def _each_in_turn(chain: Chain, step: EnumerateState) -> None:
    table, heights = step.free.table, step.heights
    for i in range(len(table)):
        slot, count, now = table[i].slot, _count(step, i), _rank(step, i, chain.values)
        for k in range(count):
            chain.trial[slot] = table[i].lower + k
            heights[0, k] = chain.lp if k == now else evaluate(chain, chain.density)
        if chain.status != RUNNING:
            return
        chosen = _draw(chain, step, 0, count)
        chain.trial[slot] = table[i].lower + chosen
        if chosen != now:
            commit(chain, heights[0, chosen])


@inner_kernel
def _tabulate(chain: Chain, step: EnumerateState) -> None:
    """Fill the heights from the terms, with all elements at their least value, then all at the next, and so on."""
    table, heights, owners = step.free.table, step.heights, step.owners
    written = step.written if len(step.written) else chain.trial
    for k in range(heights.shape[1]):
        for i in range(len(table)):
            chain.trial[table[i].slot] = min(table[i].lower + k, table[i].upper)
            heights[i, k] = 0.0
        chain.evaluations += 1
        call_user(chain, step.terms)
        for j in range(len(owners)):
            if owners[j] >= 0:
                heights[owners[j], k] += written[j]
        for i in range(len(table)):
            if not heights[i, k] < math.inf:
                chain.nans += k < _count(step, i)
                heights[i, k] = -math.inf
    copy(chain.trial, chain.values)


@inner_kernel
def _agree(chain: Chain, step: EnumerateState, element: int, by_terms: float, by_density: float) -> bool:
    """Whether two changes in the log density, from the chain's values to the trial's, are the same but for rounding."""
    allowed = 1e-4 + 1e-7 * (abs(chain.lp) + min(abs(by_terms), abs(by_density)))
    is_same = abs(by_terms - by_density) < allowed or (by_terms < NEGLIGIBLE and by_density < NEGLIGIBLE)
    if not is_same and chain.status == RUNNING:
        step.element, step.by_terms, step.by_density = element, by_terms, by_density
        step.value = chain.trial[step.free.table[max(element, 0)].slot]
        step.objects, step.is_given_up = step.is_users, 1 - step.is_users
        if step.is_users:
            fail(chain, OBJECTED, step.terms)
    return is_same


@inner_kernel
def _audit(chain: Chain, step: EnumerateState) -> bool:
    """Compare the terms of some single values with the density. Joint moves never try one that the terms rule out."""
    table, heights = step.free.table, step.heights
    is_full = chain.iteration == 0 and heights.size <= FIRST_AUDITS
    audits = min(heights.size, FIRST_AUDITS) if chain.iteration == 0 else int(chain.iteration % AUDIT_EVERY == 0)
    for audit in range(audits):
        i = audit % len(table) if is_full else int(len(table) * chain.rng.random())
        k = audit // len(table) if is_full else int(_count(step, i) * chain.rng.random())
        now, slot = _rank(step, i, chain.values), table[i].slot
        if k != now and k < _count(step, i):
            chain.trial[slot] = table[i].lower + k
            by_density = evaluate(chain, chain.density) - chain.lp
            is_sound = _agree(chain, step, i, heights[i, k] - heights[i, now], by_density)
            chain.trial[slot] = chain.values[slot]
            if not is_sound:
                return False
    return True


@inner_kernel
def _all_at_once(chain: Chain, step: EnumerateState) -> None:
    """The heights do not depend on the elements' present values, so the draw is an independent proposal.

    Right terms make it certain to be accepted. The Metropolis test keeps it exact despite an error too small to see.
    """
    table, heights, by_terms, moves = step.free.table, step.heights, 0.0, 0
    for i in range(len(table)):
        now, chosen = _rank(step, i, chain.values), _draw(chain, step, i, _count(step, i))
        chain.trial[table[i].slot] = table[i].lower + chosen
        by_terms += heights[i, chosen] - heights[i, now]
        moves += chosen != now
    if moves:
        lp = evaluate(chain, chain.density)
        if _agree(chain, step, -1, by_terms, lp - chain.lp) and accepts(chain, lp - chain.lp - by_terms)[0]:
            commit(chain, lp)


@entry
def enumerate_values(chain: Chain, step: EnumerateState) -> float:
    refresh(chain)
    if not len(step.owners) or step.is_given_up or chain.is_weighted:
        _each_in_turn(chain, step)
        return 1.0
    _tabulate(chain, step)
    if chain.status == RUNNING and _audit(chain, step):
        _all_at_once(chain, step)
    return 1.0

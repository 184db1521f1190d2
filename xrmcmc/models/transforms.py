"""Maps between declared values and the free scale, on which every real number is allowed."""

import math

from xrmcmc.models.parameters import ABOVE, BELOW, BETWEEN, FREE, LAST_STICK, NEXT, STICK, WHOLE
from xrmcmc.models.structs import Floats, Ints, Struct, entry, inner


class Block(Struct):
    """The free coordinates that one step updates. The kinds are described in `parameters`."""

    size: int
    kind: Ints
    slot: Ints  # Each coordinate's place among the declared values of all parameters.
    lower: Floats
    upper: Floats
    values: Floats  # The chain's trial values.
    position: Floats
    log_jacobian: float
    candidate: Floats
    candidate_jacobian: float
    left: Floats  # The values as this block last left them.

    SAVED = ("position", "log_jacobian", "left")


@entry
def constrain(block: Block) -> float:
    """Set the trial values from the candidate. Return the log Jacobian, or -inf if off the support."""
    values, free, kinds, slots = block.values, block.candidate, block.kind, block.slot
    total, remaining = 0.0, 1.0
    for i in range(block.size):
        kind, slot, u = kinds[i], slots[i], free[i]
        lower, upper = block.lower[i], block.upper[i]
        if kind == FREE:
            x = u
        elif kind == WHOLE:
            x = u - u % 1.0
            lower, upper = lower - 1, upper + 1
        elif kind == BELOW:
            x = upper - math.exp(u)
            total += u
        elif kind == ABOVE or kind == NEXT:  # noqa: SIM109
            if kind == NEXT:
                lower = values[slot - 1]
            x = lower + math.exp(u)
            total += u
        else:
            if kind != BETWEEN:
                u -= math.log(upper)
                lower, upper = 0.0, remaining
            odds = math.exp(-abs(u))
            small = (upper - lower) * odds / (1 + odds)
            x = lower + small if u < 0 else upper - small
            total += math.log(small / (1 + odds))
            if kind != BETWEEN:
                remaining = upper - small if u < 0 else small
                upper = math.inf
                if kind == LAST_STICK:
                    values[slot + 1] = remaining
                    remaining = 1.0
        values[slot] = x
        if not lower < x < upper:  # Rounding reached a bound, or the value overflowed.
            total = -math.inf
    block.candidate_jacobian = total if total > -math.inf else -math.inf
    return block.candidate_jacobian


@entry
def unconstrain(block: Block) -> float:
    """Set the position and log Jacobian from the trial values."""
    values, total, rest = block.values, 0.0, 0.0
    for i in range(block.size - 1, -1, -1):
        kind, slot = block.kind[i], block.slot[i]
        x = u = values[slot]
        under, over = x - block.lower[i], block.upper[i] - x
        if kind == NEXT:
            under = x - values[slot - 1]
        if kind == LAST_STICK:
            rest = values[slot + 1]
        if kind == STICK or kind == LAST_STICK:  # noqa: SIM109
            u = math.log(x / rest * block.upper[i])
            total += math.log(x / (x + rest) * rest)
            rest += x
        elif kind == BETWEEN:
            u = math.log(under / over)
            total += math.log(under / (under + over) * over)
        elif kind == WHOLE:
            u = x + 0.5
        elif kind != FREE:
            u = math.log(over if kind == BELOW else under)
            total += u
        block.position[i] = u
        block.left[i] = x
    block.log_jacobian = total
    return total


@inner
def pull_back(block: Block, declared: Floats, free: Floats) -> None:
    """Turn a gradient in the trial values into one on the free scale, Jacobian included."""
    values = block.values
    carried = rest = later = 0.0
    for i in range(block.size - 1, -1, -1):
        kind, slot = block.kind[i], block.slot[i]
        x, slope = values[slot], declared[slot] + later
        later = 0.0
        if kind == FREE:
            free[i] = slope
        elif kind == ABOVE:
            free[i] = slope * (x - block.lower[i]) + 1
        elif kind == BELOW:
            free[i] = slope * (x - block.upper[i]) + 1
        elif kind == NEXT:
            free[i] = slope * (x - values[slot - 1]) + 1
            later = slope
        elif kind == BETWEEN:
            under, over = x - block.lower[i], block.upper[i] - x
            free[i] = (slope * under * over + over - under) / (under + over)
        else:
            if kind == LAST_STICK:
                rest = values[slot + 1]
                carried = declared[slot + 1] * rest
            free[i] = (rest * (slope * x + 1) - x * (carried + 1)) / (x + rest)
            carried += slope * x + 1
            rest += x


@entry
def is_inside(block: Block) -> float:
    """1 if the trial values obey their declarations, else 0. A value on a bound does."""
    values, total = block.values, 0.0
    for i in range(block.size):
        kind, slot = block.kind[i], block.slot[i]
        x = values[slot]
        lower = values[slot - 1] if kind == NEXT else block.lower[i]
        if not (lower <= x <= block.upper[i] and abs(x) < math.inf) or (kind == WHOLE and x % 1.0 != 0):
            return 0.0
        if kind == STICK:
            total += x
        elif kind == LAST_STICK:
            if not (values[slot + 1] >= 0 and abs(total + x + values[slot + 1] - 1) < 1e-8):
                return 0.0
            total = 0.0
    return 1.0

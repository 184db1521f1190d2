"""Maps between declared values and the free scale, on which every real number is allowed.

Each function takes a *table* with a row for each free coordinate, and the flat vector of all declared values.
"""

import math

import numpy as np

from xrmcmc.models.transforms.matrices import constrain_matrix, is_matrix, pull_back_matrix, unconstrain_matrix
from xrmcmc.numerics.compiled import inlined_kernel, inner_kernel

# A row of the table. `slot` is the coordinate's place among the declared values.
COORDINATE = np.dtype([("kind", np.int64), ("slot", np.int64), ("lower", float), ("upper", float)], align=True)

# The kinds: how a free coordinate u gives a declared value.
FREE = 0  # u
ABOVE = 1  # lower + exp(u)
BELOW = 2  # upper - exp(u)
BETWEEN = 3  # lower + (upper - lower) * logistic(u)
NEXT = 4  # The previous value + exp(u).
STICK = 5  # A share of what a simplex has left; `upper` counts the entries still to come.
LAST_STICK = 6  # The same, and the following entry takes the rest.
WHOLE = 7  # floor(u)
# A matrix is transformed as a whole, at its first row of the table. There `upper` is its size, and `lower` counts the
# variances among its coordinates.
MATRIX = 8
VARIANCE = 9  # A later coordinate of a matrix, on its diagonal.
PARTIAL = 10  # One below its diagonal.


@inner_kernel
def _matrix_at(table: np.ndarray, i: int) -> tuple[int, int, int]:
    """Where the matrix begins among the values, its size, and its number of variances."""
    size, variances = int(table[i].upper), int(table[i].lower)
    return table[i].slot - (size - variances), size, variances


@inner_kernel
def is_logarithmic(table: np.ndarray, i: int) -> bool:
    """Whether a coordinate is the log of a value that has no limit."""
    return table[i].kind in (ABOVE, BELOW, NEXT, VARIANCE) or (table[i].kind == MATRIX and table[i].lower > 0)


@inlined_kernel
def constrain(table: np.ndarray, free: np.ndarray, values: np.ndarray) -> float:
    """Write the declared values of free coordinates. Return the log Jacobian, or -inf if one rounds to a bound."""
    total, remaining = 0.0, 1.0
    for i in range(len(table)):
        kind, slot, u = table[i].kind, table[i].slot, free[i]
        lower, upper = table[i].lower, table[i].upper
        if kind == FREE:
            x = u
        elif kind >= MATRIX:
            if kind == MATRIX:
                start, size, variances = _matrix_at(table, i)
                total += constrain_matrix(free[i:], values[start:], size, variances)
            continue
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
    return total if total > -math.inf else -math.inf


@inlined_kernel
def unconstrain(table: np.ndarray, values: np.ndarray, free: np.ndarray) -> float:
    """Write the free coordinates of declared values, infinite for one on a bound. Return the log Jacobian."""
    total = rest = 0.0
    for i in range(len(table) - 1, -1, -1):
        kind, slot = table[i].kind, table[i].slot
        if kind >= MATRIX:
            if kind == MATRIX:
                start, size, variances = _matrix_at(table, i)
                total += unconstrain_matrix(values[start:], free[i:], size, variances)
            continue
        x = u = values[slot]
        under, over = x - table[i].lower, table[i].upper - x
        if kind == NEXT:
            under = x - values[slot - 1]
        if kind == LAST_STICK:
            rest = values[slot + 1]
        if kind == STICK or kind == LAST_STICK:  # noqa: SIM109
            u = math.log(x / rest * table[i].upper)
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
        free[i] = u
    return total


@inlined_kernel
def pull_back(table: np.ndarray, values: np.ndarray, declared: np.ndarray, free: np.ndarray) -> None:
    """Turn a gradient in the `declared` values into one on the `free` scale, that of the log Jacobian included."""
    # Going backwards, `later` is the slope in the higher entries of an ordered vector, which move with this one.
    # For a simplex, `rest` is the sum of its later entries, and `carried` the slope in the log of that sum.
    carried = rest = later = 0.0
    for i in range(len(table) - 1, -1, -1):
        kind, slot = table[i].kind, table[i].slot
        x, slope = values[slot], declared[slot] + later
        later = 0.0
        if kind == FREE:
            free[i] = slope
        elif kind >= MATRIX:
            if kind == MATRIX:
                start, size, variances = _matrix_at(table, i)
                pull_back_matrix(values[start:], declared[start:], free[i:], size, variances)
        elif kind == ABOVE:
            free[i] = slope * (x - table[i].lower) + 1
        elif kind == BELOW:
            free[i] = slope * (x - table[i].upper) + 1
        elif kind == NEXT:
            free[i] = slope * (x - values[slot - 1]) + 1
            later = slope
        elif kind == BETWEEN:
            under, over = x - table[i].lower, table[i].upper - x
            free[i] = (slope * under * over + over - under) / (under + over)
        else:
            if kind == LAST_STICK:
                rest = values[slot + 1]
                carried = declared[slot + 1] * rest
            free[i] = (rest * (slope * x + 1) - x * (carried + 1)) / (x + rest)
            carried += slope * x + 1
            rest += x


@inlined_kernel
def is_inside(table: np.ndarray, values: np.ndarray) -> bool:
    """Whether values obey their declarations. One on a bound does."""
    total = 0.0
    for i in range(len(table)):
        kind, slot = table[i].kind, table[i].slot
        if kind >= MATRIX:
            if kind == MATRIX:
                start, size, variances = _matrix_at(table, i)
                if not is_matrix(values[start:], size, variances):
                    return False
            continue
        x = values[slot]
        lower = values[slot - 1] if kind == NEXT else table[i].lower
        if not (lower <= x <= table[i].upper and abs(x) < math.inf) or (kind == WHOLE and x % 1.0 != 0):
            return False
        if kind == STICK:
            total += x
        elif kind == LAST_STICK:
            if not (values[slot + 1] >= 0 and abs(total + x + values[slot + 1] - 1) < 1e-8):
                return False
            total = 0.0
    return True


def to_declared(table: np.ndarray, free: np.ndarray, others: np.ndarray) -> np.ndarray | None:
    """A copy of the flat values `others`, with those of the table replaced. None if one rounds to a bound."""
    values = others.copy()
    return values if constrain(table, free, values) > -math.inf else None


def to_free(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The free coordinates of flat values."""
    free = np.empty(len(table))
    unconstrain(table, values, free)
    return free

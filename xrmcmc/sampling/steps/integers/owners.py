"""Automatic terms: finding which element of an integer parameter each summand of a log density depends on.

The summands are tried out at some positions, so any operation may connect them with the parameter. A dependence that
shows at none of those positions is missed here. The kernel's comparison with the density then gives up the terms.
"""

from weakref import WeakKeyDictionary

import numpy as np

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.parameters import Placed, coordinates_of, example_position
from xrmcmc.models.target import Target, Transformed
from xrmcmc.models.transforms import WHOLE
from xrmcmc.models.validation import attempt

RANDOM_TRIALS = 6
_found: WeakKeyDictionary[Placed, np.ndarray | None] = WeakKeyDictionary()


def summands_of(target: Target) -> UserFunction | None:
    """The summands of the log density that depend on an integer, as one vector, if the target can tell them apart."""
    return getattr(target, "summands", None)


def owners_of(target: Target, parameter: Placed) -> np.ndarray | None:
    """For each of the target's summands, the element that it depends on, or -1. None if one depends on several."""
    if parameter.size < 2 or (summands := summands_of(target)) is None:
        return None
    if parameter not in _found:
        try:
            _found[parameter] = _search(target, summands, parameter)
        except (IndexError, ValueError, ArithmeticError):  # The density may refuse values that a chain never has.
            _found[parameter] = None
    return _found[parameter]


def _search(target: Target, summands: UserFunction, parameter: Placed) -> np.ndarray | None:
    rng, table = np.random.default_rng(0), coordinates_of(target.parameters.values())
    whole = table[table["kind"] == WHOLE]
    is_transformed = isinstance(target, Transformed)
    position = example_position(target.parameters) + (target.centre if isinstance(target, Transformed) else 0)
    # An integer without two bounds stays near a value that it can have.
    typical = target.centre[whole["slot"]] if isinstance(target, Transformed) else position[whole["slot"]]
    is_narrow = whole["upper"] - whole["lower"] < 1e6
    least = np.where(is_narrow, whole["lower"], np.maximum(whole["lower"], typical - is_transformed))
    most = np.where(is_narrow, whole["upper"], np.minimum(whole["upper"], typical + 1))
    lower, count = parameter.table["lower"], parameter.table["upper"] - parameter.table["lower"] + 1
    owners = None
    for trial in range(2 + RANDOM_TRIALS):
        position[whole["slot"]] = (least, most)[trial] if trial < 2 else rng.integers(least, most, endpoint=True)
        shift = rng.integers(1, count) if trial else count - 1
        found = _trial(summands, position, parameter, lower + (position[parameter.span] - lower + shift) % count)
        if found is None or (owners is not None and np.any((owners != found) & (owners >= 0) & (found >= 0))):
            return None
        owners = found if owners is None else np.maximum(owners, found)
    return owners


def _trial(summands: UserFunction, position: np.ndarray, parameter: Placed, others: np.ndarray) -> np.ndarray | None:
    """The owners of the summands that change when elements take other values. Each pair of calls tells one bit."""
    base = attempt(summands, position)

    def changed(is_moved: np.ndarray) -> np.ndarray:
        moved = position.copy()
        moved[parameter.span][is_moved] = others[is_moved]
        return ~np.isclose(attempt(summands, moved), base, rtol=1e-13, atol=0, equal_nan=True)

    is_owned, owners = changed(np.ones(parameter.size, bool)), np.zeros(base.size, np.int64)
    for bit in range((parameter.size - 1).bit_length()):
        has_bit = np.arange(parameter.size) >> bit & 1 == 1
        with_bit, without = changed(has_bit), changed(~has_bit)
        if np.any((with_bit & without) | ((with_bit | without) != is_owned)):
            return None
        owners[with_bit] += 1 << bit
    return np.where(is_owned, owners, -1) if owners.max(initial=0) < parameter.size else None

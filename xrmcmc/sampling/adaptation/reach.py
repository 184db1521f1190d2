"""How far the proposals of warm-up may go: a margin beyond the positions that the chain has had.

Early step sizes and fits can be wrong by orders of magnitude, and so far out a density may be very slow to compute,
as that of a stiff ODE is. The margin grows with the range covered, so a distant posterior is still reached quickly.
"""

import math

import numpy as np

from xrmcmc.models.transforms import is_logarithmic
from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.sampling._native.structs import Struct, Vector
from xrmcmc.sampling.adaptation.windows import window_ends
from xrmcmc.sampling.steps.chain_kernel import Coordinates

LEAST_MARGIN = 1.0
SHARE = 0.5  # Of the range covered.
MOST_LOG_MARGIN = 1.5  # Above a coordinate that is the log of a value.


class Reach(Struct):
    """The least and greatest value that each free coordinate has had. It limits the iterations before `until`."""

    until: int
    lowest: Vector
    highest: Vector

    SAVED_IN_WARMUP = ("lowest", "highest")

    def __init__(self, size: int, warmup: int) -> None:
        until = max(window_ends(warmup), default=0)
        super().__init__(until=until, lowest=np.full(size, math.inf), highest=np.full(size, -math.inf))


@inner_kernel
def limits(reach: Reach, free: Coordinates, i: int) -> tuple[float, float]:
    """Take in a coordinate's present position, and return the ends of its proposals."""
    lowest = reach.lowest[i] = min(reach.lowest[i], free.position[i])
    highest = reach.highest[i] = max(reach.highest[i], free.position[i])
    margin = max(LEAST_MARGIN, SHARE * (highest - lowest), 1e-6 * abs(free.position[i]))
    return lowest - margin, highest + (min(margin, MOST_LOG_MARGIN) if is_logarithmic(free.table, i) else margin)

"""Step sizes, each steered towards a target rate of acceptance during warm-up."""

import math

from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.sampling._native.structs import Struct, Vector


class StepSizes(Struct):
    value: Vector
    reversals: Vector  # How often each size's error has changed sign.
    last_error: Vector

    SAVED = ("value", "reversals", "last_error")

    def __init__(self, count: int, value: float) -> None:
        super().__init__(value=(count,), reversals=(count,), last_error=(count,))
        self.value[:] = value


@inner_kernel
def steer(sizes: StepSizes, index: int, error: float) -> None:
    """Grow a step size for a positive error and shrink it for a negative one, by stochastic approximation.

    The gain falls only when the error changes sign (Kesten 1958), so a size that is wrong by many
    orders of magnitude is mended in a few dozen calls.
    """
    if error * sizes.last_error[index] < 0:
        sizes.reversals[index] += 1
    sizes.last_error[index] = error
    value = sizes.value[index] * math.exp(2 * error / (1 + sizes.reversals[index]) ** 0.7)
    if 1e-300 < value < 1e300:
        sizes.value[index] = value

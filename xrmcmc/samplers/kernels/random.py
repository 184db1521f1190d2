"""Random numbers from four words of state: the SFC64 generator, as NumPy has it."""

import math

import numpy as np

from xrmcmc.samplers.kernels.structs import Floats, Words, inner

_1, _3, _11, _24, _40 = (np.uint64(bits) for bits in (1, 3, 11, 24, 40))


@inner
def uniform(state: Words) -> float:
    """Uniform on [0, 1)."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    word = a + b + counter
    state[0] = b ^ (b >> _11)
    state[1] = c + (c << _3)
    state[2] = ((c << _24) | (c >> _40)) + word
    state[3] = counter + _1
    return (word >> _11) * 2.0**-53


@inner
def _polar_pair(state: Words) -> tuple[float, float]:
    while True:
        x, y = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        square = x * x + y * y
        if 0 < square < 1:
            factor = math.sqrt(-2 * math.log(square) / square)
            return x * factor, y * factor


@inner
def normal(state: Words) -> float:
    return _polar_pair(state)[0]


@inner
def fill_normal(state: Words, target: Floats, size: int) -> None:
    for i in range(size >> 1):
        target[2 * i], target[2 * i + 1] = _polar_pair(state)
    if size & 1:
        target[size - 1] = normal(state)


@inner
def chi_square(state: Words, degrees: float) -> float:
    """For 2 or more degrees of freedom, by Marsaglia and Tsang (2000)."""
    d = degrees / 2 - 1 / 3
    while True:
        x = normal(state)
        root = 1 + x / math.sqrt(9 * d)
        if root > 0:
            v, u = root * root * root, uniform(state)
            if u < 1 - 0.0331 * x * x * x * x or math.log(u) < x * x / 2 + d * (1 - v + math.log(v)):
                return 2 * d * v

"""Random numbers from four words of state: the SFC64 generator, as NumPy has it."""

import math

import numpy as np

from xrmcmc.models.structs import Floats, Words, inner

_1, _3, _11, _24, _40, _255 = (np.uint64(bits) for bits in (1, 3, 11, 24, 40, 255))


def _ziggurat(layers: int = 256, tail: float = 3.6541528853610088) -> tuple[np.ndarray, np.ndarray]:
    """The widths and floors of equal-area layers that cover exp(-x**2 / 2), from the bottom up."""
    height = math.exp(-tail * tail / 2)
    area = tail * height + math.sqrt(math.pi / 2) * math.erfc(tail / math.sqrt(2))
    widths, floors = [area / height, tail], [0.0, height]
    while len(widths) < layers:
        floors.append(floors[-1] + area / widths[-1])
        widths.append(math.sqrt(-2 * math.log(floors[-1])))
    return np.array([*widths, 0.0]), np.array([*floors, 1.0])


_WIDTHS, _FLOORS = _ziggurat()


@inner
def _word(state: Words) -> np.uint64:
    a, b, c, counter = state[0], state[1], state[2], state[3]
    word = a + b + counter
    state[0] = b ^ (b >> _11)
    state[1] = c + (c << _3)
    state[2] = ((c << _24) | (c >> _40)) + word
    state[3] = counter + _1
    return word


@inner
def uniform(state: Words) -> float:
    """Uniform on [0, 1)."""
    return float(_word(state) >> _11) * 2.0**-53


@inner
def normal(state: Words) -> float:
    """By Marsaglia and Tsang's ziggurat (2000). A word's low bits pick the layer, and its high bits the place."""
    while True:
        word = _word(state)
        layer = word & _255
        x = (float(word >> _11) * 2.0**-52 - 1) * _WIDTHS[layer]
        if abs(x) < _WIDTHS[layer + _1]:
            return x
        if layer == 0:
            while True:
                excess = -math.log1p(-uniform(state)) / _WIDTHS[1]
                if -2 * math.log1p(-uniform(state)) > excess * excess:
                    return math.copysign(_WIDTHS[1] + excess, x)
        if _FLOORS[layer] + uniform(state) * (_FLOORS[layer + _1] - _FLOORS[layer]) < math.exp(-x * x / 2):
            return x


@inner
def fill_normal(state: Words, target: Floats, size: int) -> None:
    for i in range(size):
        target[i] = normal(state)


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

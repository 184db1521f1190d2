"""Loops over bare vectors, kept apart so that each is compiled once and vectorised."""

from xrmcmc.models.structs import Floats, inner, summing


@inner
def copy(target: Floats, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@summing
def add_scaled(target: Floats, factor: float, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] += factor * source[i]


@summing
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += left[i] * right[i]
    return total

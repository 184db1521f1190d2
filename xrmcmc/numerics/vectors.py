"""Loops over vectors for other kernels, kept apart so that each is compiled once and vectorised."""

import numpy as np

from xrmcmc.numerics.compiled import inner_kernel, inner_summing_kernel


@inner_kernel
def copy(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner_summing_kernel
def add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] += factor * source[i]


@inner_summing_kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total

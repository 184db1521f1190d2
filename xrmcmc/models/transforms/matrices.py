"""Correlation and covariance matrices from free coordinates (Lewandowski, Kurowicka and Joe 2009).

A covariance's first coordinates are the logs of its variances. Then, for either kind, each entry below the diagonal
has a coordinate u, row by row. In column j of a matrix of size K, tanh(u / sqrt(K - j)) is the partial correlation
given the variables before j. The divisor gives u about unit spread under a flat prior, so that random starts are
far from singular at any size.

Each kernel takes the matrix's own stretch of the flat values, and of the free coordinates.
"""

import math
from functools import partial

import numpy as np

from xrmcmc.numerics.compiled import Kernel

SMALLEST_EIGENVALUE = 1e-12  # Of the correlations. Nearer to singular, the user's Cholesky factorisation may fail.
TOLERANCE = 1e-8  # For the rounding in a matrix that the user gives.

# These allocate, though their callers do not. They are not inlined, so other parameters pay nothing for them.
_kernel = partial(Kernel, _nrt=True, forceinline=False, no_cpython_wrapper=True)


@_kernel
def _factor(matrix: np.ndarray, size: int, shift: float) -> np.ndarray:
    """The Cholesky factor of the correlations, with `shift` added to their diagonal. Without one, it ends in NaN."""
    factor = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i * size + j] / math.sqrt(matrix[i * size + i]) / math.sqrt(matrix[j * size + j])
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = rest / factor[j, j] if j < i else math.sqrt(rest + shift)
    return factor


@_kernel
def constrain_matrix(free: np.ndarray, matrix: np.ndarray, size: int, variances: int) -> float:
    """Write the matrix. Return the log Jacobian, or -inf if it is all but singular. `variances` is 0 or the size."""
    factor, total, place = np.empty((size, size)), 0.0, variances
    for i in range(size):
        matrix[i * size + i] = math.exp(free[i]) if variances else 1.0
        total += (size + 1) / 2 * free[i] if variances else 0.0
        length = 1.0  # Of what is left of the factor's row.
        for j in range(i):
            angle = free[place] / math.sqrt(size - j)
            shrink = 1 / math.cosh(angle)
            factor[i, j] = length * math.tanh(angle)
            total += (size - j) * math.log(shrink) - math.log(size - j) / 2
            length *= shrink
            place += 1
        factor[i, i] = length
        for j in range(i):
            entry = 0.0
            for k in range(j + 1):
                entry += factor[i, k] * factor[j, k]
            entry *= math.sqrt(matrix[i * size + i]) * math.sqrt(matrix[j * size + j])
            matrix[i * size + j] = matrix[j * size + i] = entry
    return total if _factor(matrix, size, -SMALLEST_EIGENVALUE)[-1, -1] > 0 else -math.inf


@_kernel
def unconstrain_matrix(matrix: np.ndarray, free: np.ndarray, size: int, variances: int) -> float:
    """Write the free coordinates, which are not all finite for a singular matrix. Return the log Jacobian."""
    factor, total = _factor(matrix, size, 0.0), 0.0
    for i in range(size):
        if variances:
            free[i] = math.log(matrix[i * size + i])
            total += (size + 1) / 2 * free[i]
        later = factor[i, i] ** 2  # The squares of the row's entries after column j.
        for j in range(i - 1, -1, -1):
            free[variances + i * (i - 1) // 2 + j] = math.asinh(factor[i, j] / math.sqrt(later)) * math.sqrt(size - j)
            total += (size - j) / 2 * math.log(later / (later + factor[i, j] ** 2)) - math.log(size - j) / 2
            later += factor[i, j] ** 2
    return total


@_kernel
def pull_back_matrix(matrix: np.ndarray, declared: np.ndarray, free: np.ndarray, size: int, variances: int) -> None:
    """Write the gradient on the free scale. `declared` treats an entry and its mirror image as two numbers."""
    factor, slopes = _factor(matrix, size, 0.0), np.empty(size)
    for i in range(size):
        in_variance = (size + 1) / 2
        for k in range(size):
            both = declared[i * size + k] + declared[k * size + i]
            in_variance += both * matrix[i * size + k] / 2
            slopes[k] = 0.0 if k == i else both * math.sqrt(matrix[i * size + i]) * math.sqrt(matrix[k * size + k])
        if variances:
            free[i] = in_variance
        later = carried = 0.0  # Over the row's entries after column j: their squares, and the slopes in their logs.
        for j in range(i, -1, -1):
            entry, in_entry = factor[i, j], 0.0
            for k in range(j, size):
                in_entry += slopes[k] * factor[k, j]
            if j < i:
                in_angle = (in_entry * later - entry * (carried + size - j)) / math.sqrt(later + entry * entry)
                free[variances + i * (i - 1) // 2 + j] = in_angle / math.sqrt(size - j)
            later += entry * entry
            carried += in_entry * entry


@_kernel
def is_matrix(matrix: np.ndarray, size: int, variances: int) -> bool:
    """Whether it is symmetric and positive semi-definite, with a positive diagonal: of ones, if it has no variances."""
    for i in range(size):
        if not variances and not abs(matrix[i * size + i] - 1) < TOLERANCE:
            return False
        for j in range(i):
            scale = math.sqrt(matrix[i * size + i]) * math.sqrt(matrix[j * size + j])
            if not abs(matrix[i * size + j] - matrix[j * size + i]) < TOLERANCE * scale:
                return False
    return _factor(matrix, size, TOLERANCE)[-1, -1] > 0

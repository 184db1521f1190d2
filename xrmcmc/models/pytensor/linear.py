"""Loops for the linear algebra in which calling BLAS or LAPACK costs more than the arithmetic."""

import math
from collections.abc import Callable
from typing import Any

from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Dot

LARGEST = 16  # The longest side of a small matrix.

_BY_VECTOR = """
def function(left, right):
    matrix, column = {operands}
    rows, length = matrix.shape
    if len(column) != length:
        raise ValueError("The shapes in a matrix product do not fit.")
    vector, out = np.empty(length), np.zeros(rows)
    for j in range(length):
        vector[j] = column[j, 0]
    if matrix.strides[0] < matrix.strides[1]:
        for j in range(length):
            weight = vector[j]
            for i in range(rows):
                out[i] += matrix[i, j] * weight
    else:
        for i in range(rows):
            total = 0.0
            for j in range(length):
                total += matrix[i, j] * vector[j]
            out[i] = total
    return out.reshape({shape})
"""
_PRODUCT = """
def function(left, right):
    if left.shape[1] != len(right):
        raise ValueError("The shapes in a matrix product do not fit.")
    out = np.empty((len(left), right.shape[1]))
    for i in range(len(left)):
        for j in range(right.shape[1]):
            total = 0.0
            for k in range(len(right)):
                total += left[i, k] * right[k, j]
            out[i, j] = total
    return out
"""
# As in PyTensor, a matrix that is not positive definite, or is singular, gives NaN throughout.
_CHOLESKY = """
def function(given):
    matrix, size = given{turn}, len(given)
    root = np.zeros((size, size))
    for j in range(size):
        for i in range(j, size):
            total = matrix[i, j]
            for k in range(j):
                total -= root[i, k] * root[j, k]
            if i == j and not total > 0:
                return np.full((size, size), np.nan){turn}
            root[i, j] = np.sqrt(total) if i == j else total / root[j, j]
    return root{turn}
"""
_SOLVE = """
def function(matrix, given):
    size = len(matrix)
    if len(given) != size:
        raise ValueError("The shapes in a linear system do not fit.")
    out = np.empty(given.shape)
    for i in {rows}:
        pivot = {pivot}
        if pivot == 0:
            return np.full(given.shape, np.nan)
        for j in range({columns}):
            total = given[i{j}]
            for k in {known}:
                total -= matrix[i, k] * out[k{j}]
            out[i{j}] = total / pivot
    return out
"""


def is_matrix_by_vector(node: Any) -> bool:
    return type(node.op) is Dot and 1 in (node.inputs[0].type.shape[0], node.inputs[1].type.shape[1])


def _is_small(*variables: Any) -> bool:
    return all(length is not None and length <= LARGEST for each in variables for length in each.type.shape)


def _product(node: Any) -> str | None:
    if not is_matrix_by_vector(node):
        lengths = [*node.inputs[0].type.shape, node.inputs[1].type.shape[1]]
        return _PRODUCT if None not in lengths and math.prod(lengths) <= LARGEST**3 else None
    if node.inputs[1].type.shape[1] == 1:
        return _BY_VECTOR.format(operands="left, right", shape="rows, 1")
    return _BY_VECTOR.format(operands="right.T, left.T", shape="1, rows")


def _cholesky(node: Any) -> str | None:
    return _CHOLESKY.format(turn="" if node.op.lower else ".T") if _is_small(*node.inputs) else None


def _solve(node: Any) -> str | None:
    if not _is_small(*node.inputs):
        return None
    is_lower, is_vector = node.op.lower, node.inputs[1].ndim == 1
    return _SOLVE.format(
        rows="range(size)" if is_lower else "range(size - 1, -1, -1)",
        known="range(i)" if is_lower else "range(i + 1, size)",
        pivot="1.0" if node.op.unit_diagonal else "matrix[i, i]",
        columns="1" if is_vector else "given.shape[1]",
        j="" if is_vector else ", j",
    )


SOURCES: dict[type, Callable[[Any], str | None]] = {Dot: _product, Cholesky: _cholesky, SolveTriangular: _solve}


def source_of(node: Any) -> str | None:
    """The text of a node's Numba function, unless PyTensor's is the better."""
    is_double = node.outputs[0].type.dtype == "float64"
    return SOURCES[type(node.op)](node) if is_double and type(node.op) in SOURCES else None

"""How an adaptor takes in what a user's function returned: in Python, and overloaded for compiled code."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload


def total(terms: Any) -> float:
    """The sum of an array or sequence, or a number itself."""
    return terms if isinstance(terms, float) else float(np.add.reduce(np.asarray(terms), axis=None))


def weighted_total(terms: Any, weights: np.ndarray) -> float:
    """The sum of the terms times some flat weights. A term of weight 0 may be anything."""
    return float(np.add.reduce(np.ravel(terms) * weights, where=weights > 0))


def put(target: np.ndarray, start: int, value: Any, shape: tuple[int, ...]) -> None:
    """Write a value of the given shape into a vector, or raise."""
    if not shape:
        target[start] = float(value)
        return
    array = np.asarray(value)
    if array.shape != shape:
        raise ValueError(f"A function returned shape {array.shape} where {shape} was due.")
    target[start : start + array.size] = array.ravel()


@overload(total)
def _total(terms):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    def of_array(terms):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        result = 0.0
        for term in terms.flat:
            result += term
        return result

    if isinstance(terms, types.Number):
        return lambda terms: float(terms)
    return of_array if isinstance(terms, types.Array) else lambda terms: total(np.array(terms))


@overload(weighted_total)
def _weighted_total(terms, weights):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    def of_array(terms, weights):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if terms.size != weights.size:
            raise ValueError
        result = 0.0
        for i, term in enumerate(terms.flat):
            result += weights[i] * term if weights[i] > 0 else 0.0
        return result

    return (
        of_array if isinstance(terms, types.Array) else lambda terms, weights: weighted_total(np.array(terms), weights)
    )


@overload(put)
def _put(target, start, value, shape):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    def of_number(target, start, value, shape):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        target[start] = value

    def of_array(target, start, value, shape):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if value.shape != shape:
            raise ValueError
        for i, element in enumerate(value.flat):
            target[start + i] = element

    if isinstance(value, types.Number | types.Boolean):
        return of_number
    if isinstance(value, types.Array):
        return of_array
    return lambda target, start, value, shape: put(target, start, np.array(value), shape)

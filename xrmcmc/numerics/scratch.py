"""Working memory that one thread reuses from block to block."""

import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

Value = TypeVar("Value")

BLOCK_VALUES = 1 << 18  # What stays in a core's cache. A larger element is a block by itself.


class Scratch:
    """Hands out buffers in order; after `reset` it hands out the same ones, still in cache."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads  # Above 1 where there are too few blocks to occupy the cores.
        self._buffers: list[np.ndarray] = []
        self._taken = 0
        self.tables: dict[int, np.ndarray] = {}

    def reset(self, taken: int = 0) -> None:
        self._taken = taken

    @property
    def taken(self) -> int:
        return self._taken

    def take(self, *shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
        """An uninitialised array of 8-byte items, valid until the next reset."""
        array = self.borrow(*shape, dtype=dtype)
        self._taken += 1
        return array

    def borrow(self, *shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Like `take`, but valid only until the next `take` or `borrow`."""
        size = math.prod(shape)
        if self._taken == len(self._buffers):
            self._buffers.append(np.empty(size))
        elif self._buffers[self._taken].size < size:
            self._buffers[self._taken] = np.empty(size)
        return np.ndarray(shape, dtype, self._buffers[self._taken])


class once(Generic[Value]):
    """A cached property without the lock that Python 3.11 shares among all instances."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value

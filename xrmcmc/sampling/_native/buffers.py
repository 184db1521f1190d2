"""A chain's call of a function that JAX compiled, in a buffer that both write to.

Handing JAX a NumPy array and reading its answer cost more than the call itself. So the position is written straight
into a JAX array that nothing else knows of, and the call gives up that array to hold the result.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from xrmcmc.models.jax import Traced


def in_place(traced: Traced, trial: np.ndarray, out: np.ndarray) -> Callable[[], float]:
    """A call at `trial`, which writes as much of its result as fits to `out`, and returns the last number."""
    compiled, last = traced.compiled, math.prod(traced.shape) - 1
    buffer = traced.buffer(trial).block_until_ready()
    width, address, source, target = buffer.size, buffer.unsafe_buffer_pointer(), trial.data, out.data

    def views() -> tuple[Any, Any, Any]:
        whole = memoryview((ctypes.c_double * width).from_address(address)).cast("B").cast("d")
        return whole, whole[: trial.size], whole[: out.size]

    whole, position, result = views()

    def call() -> float:
        nonlocal buffer, address, whole, position, result
        position[:] = source
        buffer = compiled(buffer).block_until_ready()
        if (moved := buffer.unsafe_buffer_pointer()) != address:  # JAX may answer in other memory, and free this.
            address = moved
            whole, position, result = views()
        target[:] = result
        return whole[last]

    return call

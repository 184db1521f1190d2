"""Keeping BLAS to one thread. Its threads fight with ours for the cores, and their number can change a last bit."""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any

SMALLEST_THREADED = 20  # BLAS never spreads the matrices of so few parameters over threads.


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """Finding them takes milliseconds, so it is repeated only after an import, which may have loaded another."""
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which Numba uses too.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _OneThread:
    """A block that may be entered many times over, from any threads. The limit is lifted when the last one leaves."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit = _libraries(len(sys.modules)).limit(limits=1, user_api="blas")
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()


one_blas_thread = _OneThread()


def one_blas_thread_for(size: int) -> AbstractContextManager[None]:
    """The limit, where a model of so many elements needs it."""
    return one_blas_thread if size >= SMALLEST_THREADED else nullcontext()

"""One BLAS thread per compiled chain."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from xrmcmc.models.model import Model

SMALLEST_THREADED = 20  # BLAS never spreads the matrices of so few parameters over threads.


def single_threaded_blas(model: Model) -> AbstractContextManager[Any]:
    """Chains already fill the cores, and BLAS threads that fight them slow a metric's fit twentyfold.

    The limit holds whatever our own thread count is, because it can change the last bit of a result.
    """
    if not model.jit or model.size < SMALLEST_THREADED:
        return nullcontext()
    if "blas" not in model.cache:
        from threadpoolctl import ThreadpoolController

        model.cache["blas"] = ThreadpoolController()  # Made after compiling, which may load SciPy's BLAS.
    return model.cache["blas"].limit(limits=1, user_api="blas")

"""A trial, once per process, of all that this folder assumes about Numba and the machine."""

import ctypes
from functools import cache

import numba
import numpy as np

from xrmcmc.sampling._native.calls import Callback, entry, invoke, run_callback
from xrmcmc.sampling._native.structs import Matrix, Struct


class _Trial(Struct):
    rng: np.random.Generator
    cells: Matrix
    callback: Callback
    count: int


@entry
def _exercise(trial: _Trial) -> float:
    trial.cells[1, 0] = trial.rng.random()
    trial.cells[0][2] = run_callback(trial.callback)[0]
    trial.count += trial.cells.size
    return 1.0


def _holds() -> bool:
    ours, twin = (np.random.Generator(np.random.SFC64(1)) for _ in range(2))
    echo = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(float)
    callback = Callback(code=ctypes.cast(echo, ctypes.c_void_p).value)
    trial = _Trial(rng=ours, cells=(2, 3), callback=callback, count=1)
    invoke(_exercise, trial)
    expected = [[0, 0, float(callback.address)], [twin.random(), 0, 0]]
    return trial.cells.tolist() == expected and trial.count == 7 and ours.random() == twin.random()


@cache
def require_assumptions() -> None:
    """Refuse to sample unless kernels and Python agree on a struct's numbers, arrays, generator and callbacks."""
    problem = (
        f"xrmcmc's sampler does not work with Numba {numba.__version__} here. It needs a 64-bit Python, and "
        "NUMBA_DISABLE_JIT unset. If you have both, upgrade xrmcmc or install an earlier Numba."
    )
    try:
        holds = ctypes.sizeof(ctypes.c_void_p) == 8 and _holds()
    except Exception as error:  # Numba's refusals share no base class.
        raise RuntimeError(problem) from error
    if not holds:
        raise RuntimeError(problem)

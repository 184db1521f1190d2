"""A chain's call of a compiled graph, through its address, so that one cached kernel serves every graph."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from xrmcmc.sampling._native.calls import Callback, entry, load
from xrmcmc.sampling._native.structs import Matrix


@intrinsic
def _call(_: Any, code: Any, positions: Any, out: Any) -> Any:
    """Call a Numba function of two matrices by Numba's own convention: its result, and whether it returned."""
    result = types.Tuple([types.float64, types.boolean])

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = context.call_conv.get_function_type(types.float64, (positions, out))
        function = builder.inttoptr(given[0], kind.as_pointer())
        status, value = context.call_conv.call_function(builder, function, types.float64, (positions, out), given[1:])
        return context.make_tuple(builder, result, [value, status.is_ok])

    return result(types.int64, positions, out), emit


class ProgramCallback(Callback):
    program: int
    positions: Matrix
    out: Matrix

    def __init__(self, compiled: Any, positions: np.ndarray, out: np.ndarray) -> None:
        if compiled.signature != types.float64(types.float64[:, ::1], types.float64[:, ::1]):
            raise TypeError(f"A chain cannot call a function of the type {compiled.signature}.")
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        super().__init__(code=load(_run), program=address, positions=positions, out=out)
        self.alive = compiled


@entry
def _run(callback: ProgramCallback) -> float:
    result, returned = _call(callback.program, callback.positions, callback.out)
    callback.returned = returned
    return result

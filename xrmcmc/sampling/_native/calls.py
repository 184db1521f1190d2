"""Calls through C function pointers, from Python to a kernel and from a kernel to a step or a user's function."""

import ctypes
import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from xrmcmc.numerics.compiled import Kernel, inner_kernel
from xrmcmc.sampling._native.structs import Struct, array_of

# An entry takes the structs that its annotations name, and is called through its C address. It returns 1.0.
# No exception can cross such a call: Numba prints it and returns 0.0, which the callers here raise anew.
entry: Callable[..., Kernel] = partial(inner_kernel, no_cfunc_wrapper=False)


@intrinsic
def _call(_: Any, code: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of structs or their addresses."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [builder.extract_value(given[1], i) for i in range(len(arguments))]
        kind = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
        return builder.call(builder.inttoptr(given[0], kind.as_pointer()), values)

    return types.float64(types.int64, arguments), emit


def compile_entry(dispatcher: Any, *structs: type[Struct]) -> int:
    """The C address of a Numba function from structs to a float. It is valid while the dispatcher lives."""
    arguments = tuple(struct.numba_type for struct in structs)
    dispatcher.compile(arguments)
    compiled = dispatcher.overloads[arguments]
    if compiled.signature.return_type != types.float64:
        raise TypeError(f"{dispatcher.__name__} must return a float.")
    return int(types.CompileResultWAP(compiled).address)


@cache
def _loaded(kernel: Kernel) -> tuple[int, list[type], Callable[..., float]]:
    """Compile an entry, or fetch it from the disk cache: its address, its structs, and a way to call it."""
    structs = [parameter.annotation for parameter in inspect.signature(kernel.py_func).parameters.values()]
    address = compile_entry(kernel.dispatcher, *structs)
    prototype: Any = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_void_p] * len(structs))
    return address, structs, prototype(address)


def load(kernel: Kernel) -> int:
    """Make an entry ready now, so that its first call is as quick as any. Return its C address."""
    return _loaded(kernel)[0]


def invoke(kernel: Kernel, *structs: Struct) -> None:
    """Call an entry from Python, without the interpreter lock."""
    _, expected, function = _loaded(kernel)
    if [type(struct) for struct in structs] != expected:
        raise TypeError(f"{kernel.py_func.__name__} takes {expected}.")
    if not function(*(struct.address for struct in structs)):
        raise RuntimeError("A kernel of the sampler raised the exception printed above. Please report it.")


class Sweep(Struct):
    """Entries of the form `kernel(chain, state)`, each with its state."""

    addresses: array_of(np.int64, 2)  # type: ignore[valid-type]
    count: int

    def __init__(self, steps: Sequence[tuple[Kernel, Struct]]) -> None:
        for kernel, state in steps:
            if _loaded(kernel)[1][1:] != [type(state)]:
                raise TypeError(f"{kernel.py_func.__name__} does not take a {type(state).__name__}.")
        addresses = np.array([(_loaded(kernel)[0], state.address) for kernel, state in steps], np.int64)
        super().__init__(addresses=addresses, count=len(steps))
        self._alive = steps


@inner_kernel
def run_step(sweep: Sweep, index: int, chain: Struct) -> None:
    if not _call(sweep.addresses[index, 0], (chain, sweep.addresses[index, 1])):
        raise RuntimeError("A step raised an exception.")


class Callback(Struct):
    """A user's functions, bound to one chain's vectors. `adaptors` makes it, and adds their arguments as fields."""

    code: int
    number: int  # Its place among the chain's callbacks, by which a failure is reported.
    returned: int

    alive = None  # type: Any  # Not a field: whatever owns the code.


@inner_kernel
def run_callback(callback: Callback) -> tuple[float, bool]:
    """The callback's result, and whether it returned rather than raised."""
    callback.returned = 0  # Only an adaptor's last line sets it, so no exception can pass unseen.
    result = _call(callback.code, (callback,))
    return result, callback.returned != 0

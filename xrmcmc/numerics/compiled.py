"""Numba kernels that import Numba on first use and stay in its disk cache."""

import sys
import threading
from collections.abc import Callable
from functools import cache, partial, update_wrapper
from typing import Any

_creating = threading.RLock()
_kernel_functions: set[Callable[..., Any]] = set()  # Users' functions are compiled anew in each process, unannounced.


class Kernel:
    """A function that is compiled when first called, from Python or from another kernel.

    Numba notices edits only in a kernel's own file: after editing one that other files call,
    delete the `__pycache__` folders.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.py_func = function
        self._options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        self._dispatcher: Any = None
        update_wrapper(self, function)

    @property
    def dispatcher(self) -> Any:
        if self._dispatcher is None:
            with _creating:
                if self._dispatcher is None:
                    self._dispatcher = self._create()
        return self._dispatcher

    def _create(self) -> Any:
        import numba

        _listen_for_compilation()
        _kernel_functions.add(self.py_func)
        try:
            return numba.njit(self.py_func, cache=True, **self._options)
        except RuntimeError:  # Neither the install nor the user's cache folder is writable.
            return numba.njit(self.py_func, **self._options)

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    def __call__(self, *args: Any) -> Any:
        return self.dispatcher(*args)


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile with strict floating-point arithmetic, releasing the interpreter lock."""
    return Kernel(function)


# Reordered sums vectorise. The flags that assume no NaN or infinity stay off.
summing_kernel: Callable[[Callable[..., Any]], Kernel] = partial(Kernel, fastmath={"reassoc", "contract"})


@cache
def _say_compiling() -> None:
    print("xrmcmc: compiling on first use, which takes some seconds; the result is cached.", file=sys.stderr)


@cache
def _listen_for_compilation() -> None:
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, happening: Any) -> None:
            if happening.data["dispatcher"].py_func in _kernel_functions:
                _say_compiling()

        def on_end(self, happening: Any) -> None:
            pass

    event.register("numba:compile", Announcer())

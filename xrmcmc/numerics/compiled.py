"""Numba kernels that import Numba on first use and stay in its disk cache."""

import os
import re
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any

_NUMERICS = Path(__file__).parent
_PACKAGE = _NUMERICS.parent
_DEFINES_KERNELS = re.compile(rb"\n(from|import) (numba|xrmcmc\.numerics\.compiled)\b")
_PLAIN_ARITHMETIC = ("xrmcmc.numerics.", "xrmcmc.io.")
_creating = threading.RLock()
notice_given = threading.Event()  # Set once this process, or one that it works with, has said that it is compiling.
_kernel_functions: set[Callable[..., Any]] = set()  # Users' functions are compiled anew in each process, unannounced.
on_first_use: list[Callable[[], None]] = []  # Called once, if a kernel is not in the cache.


class Kernel:
    """A function that is compiled when first called, from Python or from another kernel.

    A compiled kernel contains the kernels that it calls, but Numba notices changes only in its own file.
    So its cache entry is named after a checksum of all the sources that it could contain.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.py_func = function
        # A kernel that does not allocate needs no reference counts, which cost more than arithmetic on short vectors.
        self._options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False, **options}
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
        source: Any = self.py_func
        stamp = _stamp(_NUMERICS if source.__module__.startswith("xrmcmc.numerics.") else _PACKAGE)
        function = FunctionType(source.__code__, source.__globals__, None, source.__defaults__, source.__closure__)
        function.__qualname__ = f"{source.__qualname__}_{stamp}"
        _kernel_functions.add(function)
        if not numba.config.BOUNDSCHECK:  # The cache cannot tell checked code from unchecked.
            with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
                dispatcher = numba.njit(function, cache=True, **self._options)
                if source.__module__.startswith("xrmcmc.") and dispatcher is not function:
                    _clear_stale(dispatcher.stats.cache_path, stamp)
                stored = getattr(dispatcher, "_cache", None)  # Private, so a later Numba may load in its usual way.
                if source.__module__.startswith(_PLAIN_ARITHMETIC) and hasattr(stored, "_load_overload"):
                    dispatcher._cache.load_overload = partial(_load_quickly, stored)
                return dispatcher
        return numba.njit(function, **self._options)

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

# Inlining spares a kernel's callers from passing each array as seven or more words.
inlined_kernel: Callable[..., Kernel] = partial(Kernel, forceinline=True)
# The same, where only other kernels call it. It compiles sooner without a wrapper for Python.
inner_kernel: Callable[..., Kernel] = partial(inlined_kernel, no_cpython_wrapper=True)
inner_summing_kernel: Callable[..., Kernel] = partial(inner_kernel, fastmath={"reassoc", "contract"})


def _load_quickly(stored: Any, signature: Any, context: Any) -> Any:
    """Numba first imports all that it could ever compile, for a fifth of a short script's time.

    Plain arithmetic that is already compiled needs none of that. If this fails, the kernel is compiled anew.
    """
    from numba.core.runtime import rtsys

    rtsys.initialize(context)
    with suppress(OSError):
        return stored._load_overload(signature, context)


@cache
def _stamp(folder: Path) -> str:
    """A checksum of all of `numerics`, and of the folder's other files that define compiled code."""
    checksum = 0
    for file in sorted(map(str, folder.rglob("*.py"))):
        with open(file, "rb") as stream:
            text = stream.read()
        if file.startswith(str(_NUMERICS)) or _DEFINES_KERNELS.search(text):
            checksum = zlib.crc32(text, checksum)
    return f"{checksum:08x}"


@cache
def _clear_stale(folder: str, stamp: str) -> None:
    """Delete what was compiled from other sources. Numba gives each of our folders a cache folder of its own."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith((".nbi", ".nbc")) and stamp not in name:
                os.remove(os.path.join(folder, name))


@cache
def _say_compiling() -> None:
    if not notice_given.is_set():
        notice_given.set()
        print("xrmcmc: compiling on first use, which takes some seconds; the result is cached.", file=sys.stderr)
    for call in on_first_use:
        call()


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

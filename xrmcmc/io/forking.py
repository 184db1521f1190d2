"""Make a fork wait until no other thread is loading a run or inside the netCDF library.

A forked child has only the thread that forked, so it could never take a lock that another thread held at that moment:
the netCDF library's, Numba's, or that of a module being imported.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

_gate = threading.RLock()  # Held during a fork, so that no new reading begins.
_change = threading.Condition()
_readers: list[int] = []


def library_lock() -> Any:
    """The lock that xarray holds around the netCDF library, which is not thread-safe."""
    from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

    return NETCDF4_PYTHON_LOCK


@contextlib.contextmanager
def delaying_forks() -> Iterator[None]:
    """A block that other threads do not fork during."""
    thread = threading.get_ident()
    with contextlib.nullcontext() if thread in _readers else _gate, _change:
        _readers.append(thread)
    try:
        yield
    finally:
        with _change:
            _readers.remove(thread)
            _change.notify_all()


def _before_fork() -> None:
    _gate.acquire()
    _change.acquire()
    _change.wait_for(lambda: set(_readers) <= {threading.get_ident()})
    library_lock().acquire()  # Saving and lazy reading hold this for one block at a time.


def _after_fork() -> None:
    library_lock().release()
    _change.release()
    _gate.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)

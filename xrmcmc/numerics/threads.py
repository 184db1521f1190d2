"""How many cores to use, and a thread pool that is safe under fork and inside other pools."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from xrmcmc.errors import require_count

Job = TypeVar("Job")

_limit: int | None = None


class set_threads:
    """Limit the threads that xrmcmc uses, for good or inside a `with` block.

    Results never depend on the number of threads.

    Parameters
    ----------
    threads
        The most to use. `None` restores the default: `XRMCMC_THREADS` if that is set, and otherwise every core
        that the process may use.

    Examples
    --------
    >>> with set_threads(1):
    ...     thread_count()
    1
    """

    def __init__(self, threads: int | None) -> None:
        global _limit
        self._previous = _limit
        _limit = None if threads is None else require_count("threads", threads)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        global _limit
        _limit = self._previous


def thread_count() -> int:
    """The number of threads that a call may use."""
    if _limit is not None:
        return _limit
    if setting := os.environ.get("XRMCMC_THREADS", "").strip():
        return require_count("XRMCMC_THREADS", int(setting) if setting.isdecimal() else setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def for_each(work: Callable[[Job], object], jobs: Sequence[Job], *, threads: int | None = None) -> None:
    """Do the jobs on several threads, the caller's among them, and raise the first error.

    Threads live for one call only: a lasting pool would be dead in a forked child.
    """
    waiting = list(reversed(jobs))
    errors: list[BaseException] = []

    def drain() -> None:
        try:
            while not errors:
                try:
                    job = waiting.pop()
                except IndexError:
                    return
                work(job)
        except BaseException as error:
            errors.append(error)

    others = [threading.Thread(target=drain) for _ in range(min(threads or thread_count(), len(jobs)) - 1)]
    for thread in others:
        thread.start()
    drain()
    for thread in others:
        thread.join()
    if errors:
        raise errors[0]

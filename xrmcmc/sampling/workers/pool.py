"""Workers, to which calls are submitted. A thread of ours sees each call through, and waits for its reply."""

import pickle
import sys
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from xrmcmc.errors import require_count
from xrmcmc.sampling.workers.cluster import Cluster
from xrmcmc.sampling.workers.messages import Reply, Shared, pickled
from xrmcmc.sampling.workers.processes import Processes

POLL_SECONDS = 0.05


class Pool:
    """What `workers=` stands for, as a context manager. Nothing starts before the first call, or outlives the block.

    `count` is None unless a number of processes was asked for.
    """

    def __init__(self, workers: Any = None) -> None:
        self.is_cluster = "distributed" in sys.modules and isinstance(workers, sys.modules["distributed"].Client)
        if not (workers is None or self.is_cluster or hasattr(workers, "__index__")):
            raise TypeError(f"workers must be a number of processes or a dask Client, not {workers!r:.80}.")
        self.count = None if workers is None or self.is_cluster else require_count("workers", workers)
        self._workers = workers
        self._carrier: Cluster | Processes | None = None
        self._warned: set[Any] = set()

    @property
    def is_given(self) -> bool:
        return self._workers is not None

    @property
    def is_elsewhere(self) -> bool:
        """Whether there are workers other than this process."""
        return self.is_cluster or (self.count or 1) > 1

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *exception: object) -> None:
        self.abandon()

    def abandon(self) -> None:
        """Drop the calls that are waiting, and end those under way."""
        if self._carrier is not None:
            carrier, self._carrier = self._carrier, None
            self._threads.shutdown(wait=False, cancel_futures=True)
            carrier.close()
            self._threads.shutdown()

    def submit(self, function: Callable[..., Any], *arguments: Any, shared: Shared | None = None) -> Future[Reply]:
        """Have a worker call the function. The arguments may be, or hold, a shared object."""
        if self._carrier is None:
            self._carrier = Processes(self.count) if self.count else Cluster(self._workers)
            self._threads = ThreadPoolExecutor(self._carrier.capacity, "xrmcmc-worker")
        return self._threads.submit(_see_through, self._carrier, function, arguments, shared)

    def result(self, future: Future[Reply]) -> Any:
        """What the call returned. Its warnings and its exception are raised here."""
        return future.result().result(self._warned)


def some_done(futures: Collection[Future[Reply]]) -> set[Future[Reply]]:
    """Wait a moment at most, so that the caller stays free to hear Ctrl-C."""
    return wait(futures, POLL_SECONDS, FIRST_COMPLETED).done


def _see_through(
    carrier: Cluster | Processes, function: Callable[..., Any], arguments: tuple[Any, ...], shared: Shared | None
) -> Reply:
    call, token = pickled((function, arguments), shared), shared.token if shared else None
    reply = carrier.carry(call, token, None)
    if reply is None and shared:
        reply = carrier.carry(call, token, shared.message)
    assert reply is not None
    return pickle.loads(reply)

"""Workers of a dask cluster, through the user's `Client`."""

import threading
from typing import Any

from xrmcmc.progress import on_each_round
from xrmcmc.sampling.workers.messages import WorkerDiedError, serve, this_process

FEWEST_SUBMITTED = 64  # A cluster that grows with its work must see some waiting.


class Cluster:
    """The scheduler chooses the worker, and repeats the call of one that dies."""

    def __init__(self, client: Any) -> None:
        if client.asynchronous or client.status != "running":
            raise ValueError("workers= needs a dask Client that is open, and not asynchronous. Make a new one.")
        self._client, self.capacity = client, max(FEWEST_SUBMITTED, 2 * sum(client.nthreads().values()))
        self._futures: set[Any] = set()
        self._lock, self._is_closed = threading.Lock(), False

    def carry(self, call: bytes, token: str | None, shared: bytes | None) -> bytes | None:
        """As `serve`."""
        from distributed import KilledWorker

        with self._lock:
            if self._is_closed:
                raise RuntimeError("The workers have been stopped.")
            future = self._client.submit(xrmcmc_sample, call, token, shared, this_process(), pure=False)
            self._futures.add(future)
        try:
            return future.result()
        except KilledWorker as death:
            raise WorkerDiedError from death
        finally:
            with self._lock:
                self._futures.discard(future)

    def close(self) -> None:
        with self._lock:
            self._is_closed, futures = True, list(self._futures)
        if futures:
            self._client.cancel(futures)


def xrmcmc_sample(call: bytes, token: str | None, shared: bytes | None, caller: str) -> bytes | None:
    """The task, under the name that dask's dashboard shows."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def require_wanted() -> None:
        """Dask cannot end a task that is cancelled, or whose client has gone. It would keep its archive locked."""
        if task.state == "cancelled":
            raise RuntimeError("Nobody waits for this run any longer.")

    with on_each_round(require_wanted):
        return serve(call, token, shared, worker.state.nthreads, caller)

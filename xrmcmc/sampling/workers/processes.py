"""Worker processes on this machine, by loky. It starts them afresh, and does not run the user's script again."""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from typing import Any

from xrmcmc.numerics.compiled import notice_given
from xrmcmc.numerics.threads import thread_count
from xrmcmc.sampling.workers.messages import WorkerDiedError, serve, this_process

TRIES = 2  # A call that kills two workers in a row is likely to kill any.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": str(2**62),  # A model's compiled code and data are no leak.
}


class Processes:
    """Each calling thread has an executor of one process, so that a death costs the call under way and no other."""

    def __init__(self, count: int) -> None:
        self.capacity, self._threads_each = count, max(1, thread_count() // count)
        self._executors: dict[int, Any] = {}
        self._lock, self._is_closed = threading.Lock(), False
        # Nothing is ever sent through it. However this process ends, the system closes its end, and workers see that.
        self._their_end, self._our_end = multiprocessing.Pipe(duplex=False)

    def carry(self, call: bytes, token: str | None, shared: bytes | None) -> bytes | None:
        """As `serve`. A worker that dies is replaced, and the call is made again."""
        from loky import BrokenProcessPool

        for _ in range(TRIES):
            try:
                return self._submit(call, token, shared).result()
            except BrokenProcessPool as error:
                death = error
                with self._lock:
                    self._executors.pop(threading.get_ident(), None)
        raise WorkerDiedError from death

    def _submit(self, *arguments: Any) -> Any:
        from loky import ProcessPoolExecutor

        with self._lock:
            if self._is_closed:
                raise RuntimeError("The workers have been stopped.")
            if (thread := threading.get_ident()) not in self._executors:
                is_quiet = notice_given.is_set() or bool(self._executors)  # All compile alike, so one speaks for all.
                self._executors[thread] = ProcessPoolExecutor(
                    1, initializer=_begin, initargs=(self._their_end, is_quiet), env=_ENVIRONMENT
                )
            # Ctrl-C in a terminal reaches every process. One that is still starting inherits this thread's mask.
            _mask_interrupts(True)
            return self._executors[thread].submit(serve, *arguments, self._threads_each, this_process())

    def close(self) -> None:
        with self._lock:
            self._is_closed, executors = True, list(self._executors.values())
        try:
            for executor in executors:
                executor.shutdown(kill_workers=True)
        finally:
            self._our_end.close()
            self._their_end.close()


def _mask_interrupts(is_masked: bool) -> None:
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if is_masked else signal.SIG_UNBLOCK, {signal.SIGINT})


def _begin(lifeline: Any, is_quiet: bool) -> None:
    """Leave Ctrl-C to the parent, and end when it does."""
    if is_quiet:
        notice_given.set()
    signal.signal(signal.SIGINT, lambda *_: None)
    _mask_interrupts(False)
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()


def _end_with_parent(lifeline: Any) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)

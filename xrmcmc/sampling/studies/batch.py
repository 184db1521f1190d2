"""Many independent runs, in turn or on workers. One that fails does not stop the others."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import xarray as xr

from xrmcmc.errors import for_each_variant, holding_warnings, warn
from xrmcmc.progress import Progress, on_each_round
from xrmcmc.sampling.settings import STATUS
from xrmcmc.sampling.workers.blas import one_blas_thread
from xrmcmc.sampling.workers.messages import Shared
from xrmcmc.sampling.workers.pool import POLL_SECONDS, Pool

Held = list[tuple[object, str]]  # Warnings, each after its kind.


class Job(NamedTuple):
    sample: Callable[[], xr.Dataset]
    review: Callable[[xr.Dataset], None]  # Refuses a run from a worker that is not of the model that was sent.


class Batch(NamedTuple):
    """The runs that were finished and the exceptions of those that failed, by name, in the order of the jobs."""

    runs: dict[Any, Any]
    errors: dict[Any, Exception]
    interrupted: bool

    def whole(self) -> dict[Any, xr.Dataset]:
        """The runs, for a caller that needs them all."""
        if self.interrupted:
            raise KeyboardInterrupt
        for error in self.errors.values():
            raise error
        return self.runs


def _to_the_end(sample: Callable[[], xr.Dataset]) -> tuple[xr.Dataset, Held]:
    with holding_warnings() as held:
        run = sample()
    if run.attrs[STATUS] == "interrupted":
        raise KeyboardInterrupt
    return run, held


def _in_turn(jobs: Mapping[Any, Job], pool: Pool, waiting: Callable[[], None]) -> Iterator[tuple[Any, Callable]]:
    def here(job: Job) -> tuple[xr.Dataset, Held]:
        with on_each_round(waiting), one_blas_thread if pool.is_given else nullcontext():
            return _to_the_end(job.sample)

    return ((name, partial(here, job)) for name, job in jobs.items())


def _as_done(
    jobs: Mapping[Any, Job], pool: Pool, waiting: Callable[[], None], common: Any
) -> Iterator[tuple[Any, Callable]]:
    shared = None if common is None else Shared(common)
    names = {pool.submit(_to_the_end, job.sample, shared=shared): name for name, job in jobs.items()}
    done: SimpleQueue[Future[Any]] = SimpleQueue()
    for future in names:
        future.add_done_callback(done.put)
    while names:
        try:
            future = done.get(timeout=POLL_SECONDS)
        except Empty:
            waiting()
        else:
            yield names.pop(future), partial(pool.result, future)


def run_batch(
    jobs: Mapping[Any, Job],
    pool: Pool,
    progress: Progress,
    *,
    shared: Any = None,
    keep_going: bool = True,
    keep: Callable[[Any, xr.Dataset], Any] | None = None,
) -> Batch:
    """Do the jobs. Warnings of one kind become one, at the end.

    `shared` is a model that many jobs hold, which each worker then compiles once. `keep` says what to hold of a run.
    """
    runs: dict[Any, Any] = {}
    errors: dict[Any, Exception] = {}
    warned, interrupted = {}, False

    def show() -> None:
        progress.draw(len(runs) + len(errors), len(jobs), f"sampling, {len(errors):,} failed" if errors else "sampling")

    try:
        show()
        for name, outcome in _as_done(jobs, pool, show, shared) if pool.is_elsewhere else _in_turn(jobs, pool, show):
            try:
                run, warned[name] = outcome()
            except Exception as error:
                error.add_note(f"This happened in {name!r}.")
                errors[name] = error
                if not keep_going:
                    break
            else:
                if pool.is_elsewhere:
                    jobs[name].review(run)
                runs[name] = keep(name, run) if keep else run
            show()
    except KeyboardInterrupt:
        interrupted = True
    pool.abandon()
    progress.outcome = "interrupted" if interrupted else f"{len(errors):,} failed" if errors else "complete"
    progress.close()
    for_each_variant(_give, _in_order(warned, jobs))
    return Batch(_in_order(runs, jobs), _in_order(errors, jobs), interrupted)


def _in_order(found: Mapping[Any, Any], jobs: Mapping[Any, Job]) -> dict[Any, Any]:
    return {name: found[name] for name in jobs if name in found}


def _give(held: Held) -> None:
    for kind, message in held:
        warn(message, kind=kind)

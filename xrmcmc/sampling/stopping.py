"""Sampling to the end: lengthening the run for `target_ess`, judging it, and saying how it ended."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xrmcmc.errors import warn
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY, is_summarised
from xrmcmc.sampling.progress import Progress
from xrmcmc.sampling.settings import STATUS
from xrmcmc.sampling.storage.memory import Store

if TYPE_CHECKING:
    from xrmcmc.sampling.driver import Sampler

SLAB_BYTES = 64_000_000
LONGEST = 100  # Without max_draws, target_ess may lengthen the run this many times over.


def conclude(
    sampler: "Sampler", store: Store, target_ess: float | None, max_draws: int | None, show_progress: bool
) -> xr.Dataset:
    from xrmcmc.models.validation import require_data_unchanged

    per_draw = sampler.recording.bytes_per_draw
    store.require_room(per_draw * (sampler.goal - sampler.settings.first_label))
    wished = max_draws or LONGEST * max(sampler.settings.draws, math.ceil((target_ess or 0) / sampler.settings.chains))
    progress, status, nans = Progress(show_progress), "failed", sampler.nans
    try:
        while (failure := sampler.advance(store, progress)) is None:
            require_data_unchanged(sampler.model)
            try:
                run = store.draft(sampler, "complete")
                failing = _failing_report(run, target_ess)
            except KeyboardInterrupt as interrupt:
                failure = interrupt
                break
            if failing is None or target_ess is None:
                break
            most = int(min(wished, store.room() / (2 * per_draw)))  # Lengthening copies the draws.
            if sampler.goal >= most:
                break
            needed = failing.draws_needed or 2 * sampler.goal
            sampler.goal = min(most, int(np.clip(1.1 * needed, 1.25 * sampler.goal + 1, 10 * sampler.goal)))
        if failure is not None:
            status = "interrupted" if isinstance(failure, KeyboardInterrupt) else "failed"
            if status == "interrupted":
                require_data_unchanged(sampler.model)
            return _cut_short(store.so_far(sampler, status), failure)
        status = "complete" if target_ess is None else "target_ess reached" if failing is None else "max_draws reached"
        run.attrs[STATUS] = status
        advice = _advice(run, sampler, target_ess) if failing is not None else ""
        run = store.finish(run)
    finally:
        progress.close(status)
    if nans := sampler.nans - nans:
        warn(
            f"The log density, its gradient or a proposal's ratio was NaN at {nans:,} proposals, which were "
            "rejected. If those places are not meant to be impossible, mend the function; else declare bounds."
        )
    if failing is not None:
        warn(f"{advice}\n{failing}")
    return run


def _cut_short(run: xr.Dataset, failure: BaseException) -> xr.Dataset:
    drawn = f"{int((run[DRAW] >= 0).sum()):,} draws per chain at most"
    if isinstance(failure, KeyboardInterrupt):
        warn(f"Sampling was interrupted, with {drawn}. The run has not been checked.")
        return run
    with suppress(AttributeError):
        failure.run = run  # type: ignore[attr-defined]
        failure.add_note(f"The run so far, {drawn}, is this exception's `.run` (at a prompt: sys.last_value.run).")
    raise failure


def _advice(run: xr.Dataset, sampler: "Sampler", target_ess: float | None) -> str:
    if LOG_DENSITY in run and np.isnan(run[LOG_DENSITY].values).any():
        return "The run has not converged: draws ran off to the largest numbers, so the posterior is improper."
    if target_ess is not None:
        return f"The run reached max_draws, {sampler.goal:,} per chain, before it passed at target_ess={target_ess:g}."
    return "The run has not converged, or is too short to tell. To lengthen it, use extend or target_ess=."


def _failing_report(run: xr.Dataset, target_ess: float | None) -> Any:
    """The report of `check` that asks for the most draws, or None if the run passes."""
    from xrmcmc.diagnostics.check import check

    options: dict[str, Any] = {} if target_ess is None else {"min_ess": target_ess}
    reports = [report for slab in _slabs(run) if not (report := check(slab, **options)).ok]
    return max(reports, key=lambda report: report.draws_needed or math.inf, default=None)


def _slabs(run: xr.Dataset) -> Iterator[xr.Dataset]:
    """The run, in pieces small enough to read at once if it is large, each with the sampler's statistics."""
    judged = [
        name for name, variable in run.data_vars.variables.items() if DRAW in variable.dims and is_summarised(name)
    ]
    if sum(run.variables[name].nbytes for name in judged) <= SLAB_BYTES:
        yield run
        return
    shared = run.drop_vars([name for name in judged if name != LOG_DENSITY])
    for name in judged:
        pieces = [run[name]]
        while pieces:
            piece = pieces.pop()
            dim = next((d for d, size in piece.sizes.items() if size > 1 and d not in (CHAIN, DRAW)), None)
            if dim is None or piece.nbytes <= SLAB_BYTES:
                yield shared.drop_dims(set(piece.dims) - {CHAIN, DRAW}).assign({name: piece.compute()})
            else:
                half = piece.sizes[dim] // 2
                pieces += piece.isel({dim: slice(half, None)}), piece.isel({dim: slice(half)})

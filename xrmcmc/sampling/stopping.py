"""Sampling to the end: lengthening the run for `target_ess`, judging it, and saying how it ended."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.diagnostics.check import check
from xrmcmc.errors import warn
from xrmcmc.models.target import Target, Transformed
from xrmcmc.progress import Progress
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY, MISSED_MASS, is_summarised
from xrmcmc.sampling.driver import Driver
from xrmcmc.sampling.modes.record import search, with_record
from xrmcmc.sampling.settings import COMPLETE, FUTILE, REACHED, STATUS, TOO_LONG, Settings
from xrmcmc.sampling.storage.memory import Store

SLAB_BYTES = 64_000_000
LONGEST = 100  # Without max_draws, target_ess may lengthen the run this many times over.


def conclude(driver: Driver, store: Store, progress: Progress) -> xr.Dataset:
    """Sample to the driver's goal, and beyond it for `target_ess`. Return the run, with warnings if it fails."""
    settings, per_draw = driver.settings, driver.recording.bytes_per_draw
    store.require_room(per_draw * (driver.goal - settings.first_label))
    target_ess, nans = settings.target_ess, driver.nans
    wished = settings.max_draws or LONGEST * max(settings.draws, math.ceil((target_ess or 0) / settings.chains))
    while (failure := driver.advance(store, progress)) is None:
        driver.density.require_data_unchanged()
        try:
            run = store.draft(driver.recording, driver.attributes(COMPLETE))
            run = with_record(run, search(driver, run))
            failing = _failing_report(run, target_ess)
        except KeyboardInterrupt as interrupt:
            failure = interrupt
            break
        if target_ess is None or failing is None or failing.draws_needed is None:
            status = COMPLETE if target_ess is None else REACHED if failing is None else FUTILE
            break
        most = int(min(wished, store.room() / (2 * per_draw)))  # Lengthening copies the draws.
        if driver.goal >= most:
            status = TOO_LONG
            break
        run.close()
        driver.goal = min(most, int(np.clip(1.1 * failing.draws_needed, 1.25 * driver.goal + 1, 10 * driver.goal)))
    if failure is not None:
        progress.outcome = status = "interrupted" if isinstance(failure, KeyboardInterrupt) else "failed"
        progress.close()
        if status == "interrupted":
            driver.density.require_data_unchanged()
        return _cut_short(store.so_far(driver.recording, driver.tail, driver.attributes(status)), failure)
    run.attrs[STATUS] = status
    run = store.finish(run)
    progress.outcome = status
    progress.close()
    if nans := driver.nans - nans:
        warn(
            f"The log density, its gradient or a proposal's ratio was NaN at {nans:,} proposals, which were "
            "rejected. If those places are not meant to be impossible, mend the function; else declare bounds."
        )
    _warn_if_failing(run, driver.density.target, settings, failing)
    return run


def judge_again(run: xr.Dataset, target: Target, settings: Settings) -> None:
    """Give a finished run the warning that it got when it was sampled."""
    _warn_if_failing(run, target, settings, _failing_report(run, settings.target_ess))


def _cut_short(run: xr.Dataset, failure: BaseException) -> xr.Dataset:
    drawn = f"{int((run[DRAW] >= 0).sum()):,} draws per chain at most"
    if isinstance(failure, KeyboardInterrupt):
        warn(f"Sampling was interrupted, with {drawn}. The run has not been checked.")
        return run
    with suppress(AttributeError):
        failure.run = run  # type: ignore[attr-defined]
        failure.add_note(f"The run so far, {drawn}, is this exception's `.run` (at a prompt: sys.last_value.run).")
    raise failure


def _warn_if_failing(run: xr.Dataset, target: Target, settings: Settings, failing: Any) -> None:
    if failing is None:
        return
    status, kept = run.attrs[STATUS], int((run[DRAW].values >= 0).sum())
    is_improper = LOG_DENSITY in run and not np.isfinite(run[LOG_DENSITY].values).all()
    if is_improper:
        advice = "The run has not converged: draws ran off to the largest numbers, so the posterior is improper."
    elif any(finding.kind == "missed_mode" for finding in failing.findings):
        advice = "The run has missed a mode."
    elif status == TOO_LONG:
        advice = (
            f"The run reached max_draws, {kept:,} per chain, before it passed at target_ess={settings.target_ess:g}."
        )
    elif status == FUTILE:
        advice = f"The run has not converged, and more draws will not help, so it stopped at {kept:,} per chain."
    elif failing.draws_needed is None:
        advice = "The run has not converged."
    else:
        advice = "The run has not converged, or is too short to tell. To lengthen it, use extend or target_ess=."
    is_smooth = not all(parameter.is_integer for parameter in target.parameters.values())
    is_smooth &= MISSED_MASS not in run
    if is_smooth and target.terms and not (target.gradient or is_improper or isinstance(target, Transformed)):
        advice += ' A gradient may help: Model(..., autodiff="pytensor") derives one from plain NumPy, for NUTS.'
    warn(f"{advice}\n{failing}")


def _failing_report(run: xr.Dataset, target_ess: float | None) -> Any:
    """The report of `check` that asks for the most draws, or None if the run passes."""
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

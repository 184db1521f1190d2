"""Dropping warm-up and thinning: steps that keep some of each chain's own draws."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xrmcmc.errors import count, require_count
from xrmcmc.numerics.gather import as_slice
from xrmcmc.runs.cells import at_once
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    DROPPED_ATTRIBUTE,
    PRESENT,
    RESAMPLED_ATTRIBUTE,
    is_mark,
)
from xrmcmc.runs.labels import chain_names, run_names, within
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import Marks, scope_of, write_marks
from xrmcmc.runs.variables import assigned, element_dims, is_numeric, with_draws


def warmup(run: xr.Dataset, draws: int | None = None, *, fraction: float | None = None) -> xr.Dataset:
    """Drop each chain's warm-up, and mark it as removed."""
    if draws is not None and fraction is not None:
        raise ValueError("Give warmup() a number of draws or a fraction, not both.")
    if isinstance(draws, float) and 0 < draws < 1:
        raise ValueError(f"warmup({draws}) counts draws. For a share of the run, use warmup(fraction={draws}).")
    if draws is not None:
        draws = require_count("The number of warm-up draws", draws, least=0)
    if fraction is not None and not 0 <= fraction < 1:
        raise ValueError(f"fraction must be at least 0 and less than 1, not {fraction!r}.")
    runs = Runs(run)
    if runs.is_split:
        raise ValueError("These chains are already split. Drop the warm-up first: warmup().split().")
    present, removed = runs.present, runs.marks.warmup_removed
    if RESAMPLED_ATTRIBUTE in runs.data.variables[DRAW].attrs and (
        draws or fraction or not (draws == 0 or removed.all())
    ):
        raise ValueError("These chains were pooled by resampling. Drop the warm-up first: warmup().resample().")
    lengths = present.sum(axis=2)
    if fraction is not None:
        dropped = np.minimum(np.floor(fraction * lengths + 1e-9).astype(np.intp), lengths - 1)
    elif draws is not None:
        dropped = np.full_like(lengths, draws)
    else:
        _require_marks_of_its_own(runs)
        marked = present[..., : np.searchsorted(runs.labels, 0)].sum(axis=2)
        dropped = np.where(
            (marked > 0) | (removed[:1, :1] if removed.all() or not removed.any() else removed), marked, lengths // 2
        )
    _require_draws_left(runs, *np.broadcast_arrays(lengths, dropped), is_marked=draws is None)

    keep = present & (present.cumsum(axis=2) > dropped[..., None])
    result = keep_draws(runs, keep, runs.marks.but(warmup_removed=np.ones_like(removed)))
    attributes = result.variables[DRAW].attrs
    if runs.dims or dropped.min() != dropped.max():
        attributes.pop(DROPPED_ATTRIBUTE, None)
    elif dropped.max():
        attributes[DROPPED_ATTRIBUTE] = str(dropped.max() + int(attributes.get(DROPPED_ATTRIBUTE, 0)))
    if runs.labels[0] < 0 and (first := (labels := result.variables[DRAW].values)[0]) < 0:
        result = result.assign_coords({DRAW: (DRAW, labels - first, attributes)})
    return result


def _require_marks_of_its_own(runs: Runs) -> None:
    """Refuse to take one run's word on its warm-up for others that may have been joined to it."""
    gained = runs.marks.gained
    if gained in runs.dims and runs.present[..., runs.labels < 0].any(axis=(1, 2)).all():
        gained = None  # Each run shows its own warm-up.
    if gained is None and runs.labels[0] < 0 and PRESENT not in runs.data.variables and not scope_of(runs.data):
        gained = _dimension_with_uneven_warmup(runs)
    if gained is not None:
        raise ValueError(
            f"These draws have no marks of their own, and {gained!r} may join runs that differ in their warm-up. "
            "Call warmup() on the whole Dataset, as in run.mcmc.select('mu').warmup(). Or say how much to drop, "
            "as in warmup(0) or warmup(fraction=0.5)."
        )


def _dimension_with_uneven_warmup(runs: Runs) -> object | None:
    for variable in with_draws(runs.data).values():
        if variable.dtype.kind == "f" and (elements := element_dims(variable, runs.dims)):
            early, late = (
                variable.isel({DRAW: own}).notnull().any([dim for dim in (CHAIN, DRAW) if dim in variable.dims])
                for own in (runs.labels < 0, runs.labels >= 0)
            )
            if ((late & ~early).any(elements) & early.any(elements)).any().compute(**at_once()):
                return elements[0]
    return None


def _require_draws_left(runs: Runs, lengths: np.ndarray, dropped: np.ndarray, *, is_marked: bool) -> None:
    lost = (lengths > 0) & (dropped >= lengths)
    if not lost.any():
        return
    position, chain = np.unravel_index(np.where(lost, lengths, lengths.max() + 1).argmin(), lost.shape)
    length, is_whole_run = int(lengths[position, chain]), lost[position, lengths[position] > 0].all()
    which = within("the run" if is_whole_run else f"chain {chain_names(runs.data)[chain]}", run_names(runs)[position])
    if is_marked:
        remedy = "To study the warm-up itself, call warmup(0)." if is_whole_run else "Leave that chain out with .sel."
        raise ValueError(f"There are no draws after warm-up in {which}. {remedy}")
    raise ValueError(
        f"A warm-up of {dropped[position, chain]:,} leaves nothing of {which}, which has {count(length, 'draw')}. "
        f"Choose 0 to {length - 1:,}."
    )


def thin(run: xr.Dataset, every: int | None = None, *, max_draws: int | None = None) -> xr.Dataset:
    """Keep every k-th draw, counting from each chain's first kept one."""
    if (every is None) == (max_draws is None):
        raise ValueError("Give thin() either a step, as in thin(10), or a total, as in thin(max_draws=1000).")
    runs = Runs(run)
    if every is not None:
        steps = np.array([require_count("The thinning step", every)])
    else:
        most = require_count("max_draws", max_draws)
        steps = np.array([_least_step(layout.kept.lengths, most) for layout in runs.layouts])
    present = runs.present
    marked = present[..., : np.searchsorted(runs.labels, 0)].sum(axis=2, keepdims=True)
    return keep_draws(runs, present & ((present.cumsum(axis=2) - 1 - marked) % steps[:, None, None] == 0), runs.marks)


def _least_step(lengths: np.ndarray, most: int) -> int:
    if most < len(lengths):
        raise ValueError(f"max_draws={most} is less than one draw for each of {len(lengths)} chains.")
    step, enough = 1, int(lengths.max(initial=1))
    while step < enough:
        middle = (step + enough) // 2
        step, enough = (step, middle) if (-(-lengths // middle)).sum() <= most else (middle + 1, enough)
    return step


def with_warmup_known(runs: Runs) -> Runs:
    """The same runs, marked so that chains with marked warm-up still know their kept draws once it is cut off."""
    if runs.labels[0] >= 0:
        return runs
    known = runs.holding(runs.data)
    known.marks = runs.marks.but(warmup_removed=runs.marks.warmup_removed | runs.present[..., runs.labels < 0].any(2))
    return known


def without_marked_warmup(runs: Runs) -> xr.Dataset:
    """The runs from draw label 0 on, with their marks."""
    return keep_draws(runs, runs.present & (runs.labels >= 0), runs.marks)


def keep_draws(runs: Runs, keep: np.ndarray, marks: Marks) -> xr.Dataset:
    """Slice off the draws that no chain keeps. What only some chains drop becomes padding.

    `keep` broadcasts to (run, chain, draw).
    """
    columns = np.asarray(keep.any(axis=(0, 1)))
    for position in np.flatnonzero(marks.unexplained):
        # Empty draws are why such a run fails `check`, so some of them stay.
        empty = (~runs.present[position]).any(axis=0) & (runs.labels >= 0)
        columns[np.flatnonzero(empty)[-1]] |= not (empty & columns).any()
    positions = as_slice(np.flatnonzero(columns))
    run, keep = runs.data.copy() if columns.all() else runs.data.isel({DRAW: positions}), keep[..., positions]
    if (runs.present[..., positions] & ~keep).any():
        run = assigned(run, _blanked(with_draws(run), runs.along_runs(keep)))
    return write_marks(run, marks.but(present=None if keep.all() else keep))


def _blanked(variables: dict[Hashable, xr.Variable], keep: xr.Variable) -> dict[Hashable, xr.Variable]:
    """The numeric variables, with NaN in the cells that are not kept."""
    return {
        name: variable.where(keep if CHAIN in variable.dims else keep.any(CHAIN))
        for name, variable in variables.items()
        if is_numeric(variable) and not is_mark(name)
    }

"""Dropping warm-up and thinning: steps that keep some of each run's draws."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import require_count
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import DRAW
from xrmcmc.runs.padding import Frame, Layout, as_slice, each_layout, layouts_of_chunk
from xrmcmc.runs.prepare import is_lazy, is_numeric, with_draws, without_marked_warmup
from xrmcmc.runs.survey import Survey

# From a run's layout, and whether its warm-up is already removed, to the positions of the draws to keep.
Choice = Callable[[Layout, bool], np.ndarray]


def warmup(run: xr.Dataset, draws: int | None = None, *, fraction: float | None = None) -> xr.Dataset:
    """Drop each run's warm-up and mark it as removed."""
    if draws is not None and fraction is not None:
        raise ValueError("Give warmup() a number of draws or a fraction, not both.")
    if isinstance(draws, float) and 0 < draws < 1:
        raise ValueError(f"warmup({draws}) counts draws. For a share of the run, use warmup(fraction={draws}).")
    if draws is not None:
        draws = require_count("The number of warm-up draws", draws, least=0)
    if fraction is not None and not 0 <= fraction < 1:
        raise ValueError(f"fraction must be at least 0 and less than 1, not {fraction!r}.")
    survey = Survey(run)
    if survey.is_split:
        raise ValueError("These chains are already split. Drop the warm-up first: warmup().split().")
    labels, removed = survey.frame.labels, survey.marked(names.WARMUP_REMOVED)
    automatic = draws is None and fraction is None
    if automatic and labels[-1] < 0:
        raise ValueError("There are no draws after warm-up. To study the warm-up itself, call warmup(0).")
    if automatic and not is_lazy(removed) and removed.values.all():
        result = survey.run
    else:
        result = _keep(survey, partial(_after_warmup, draws, fraction), removed.data)
    if automatic and labels[0] < 0:
        result = without_marked_warmup(result)
    elif labels[0] < 0 and (first := result.variables[DRAW].values[0]) < 0:
        result = result.assign_coords({DRAW: (DRAW, result.variables[DRAW].values - first, result[DRAW].attrs)})
    return _marked(result, survey)


def _marked(result: xr.Dataset, before: Survey) -> xr.Dataset:
    result = names.mark_warmup_removed(result)
    attributes = result.variables[DRAW].attrs
    attributes.pop(names.REMOVED_FROM_ATTRIBUTE, None)
    if before.dims:
        # A mark along the run dimensions is also what says that they count runs.
        result[names.WARMUP_REMOVED] = xr.Variable(before.dims, np.ones(before.shape, np.int8))
    elif (
        dropped := (len(before.layout(()).draws) if before.is_settled else before.run.sizes[DRAW]) - result.sizes[DRAW]
    ):
        attributes[names.DROPPED_ATTRIBUTE] = str(max(dropped, 0) + int(attributes.get(names.DROPPED_ATTRIBUTE, 0)))
    return result


def _after_warmup(draws: int | None, fraction: float | None, layout: Layout, removed: bool) -> np.ndarray:
    length = len(layout.draws)
    if fraction is not None:
        draws = min(math.floor(fraction * length + 1e-9), length - 1)
    elif draws is None:
        draws = layout.warmup if layout.warmup or removed else length // 2
    if length and draws >= length:
        raise ValueError(
            f"A warm-up of {draws:,} leaves nothing of a run of {length:,} draws. Choose 0 to {length - 1:,}."
        )
    return layout.draws[draws:]


def thin(run: xr.Dataset, every: int | None = None, *, max_draws: int | None = None) -> xr.Dataset:
    """Keep every k-th draw, counting from each run's first kept one."""
    if (every is None) == (max_draws is None):
        raise ValueError("Give thin() either a step, as in thin(10), or a total, as in thin(max_draws=1000).")
    every = None if every is None else require_count("The thinning step", every)
    max_draws = None if max_draws is None else require_count("max_draws", max_draws)
    return _keep(Survey(run), partial(_thinned, every, max_draws), None)


def _thinned(every: int | None, max_draws: int | None, layout: Layout, _removed: bool) -> np.ndarray:
    if every is None:
        assert max_draws is not None
        lengths = layout.kept.lengths
        if max_draws < len(lengths):
            raise ValueError(f"max_draws={max_draws} is less than one draw for each of {len(lengths)} chains.")
        every, enough = 1, int(lengths.max(initial=1))
        while every < enough:
            middle = (every + enough) // 2
            every, enough = (every, middle) if (-(-lengths // middle)).sum() <= max_draws else (middle + 1, enough)
    return layout.draws[layout.warmup % every :: every]


def _keep(survey: Survey, choose: Choice, removed: Any) -> xr.Dataset:
    """Slice where all runs keep the same draws; elsewhere what a run drops becomes padding."""
    run, frame = survey.run, survey.frame
    if not survey.is_settled or hasattr(removed, "dask"):
        return _keep_lazily(survey, choose, removed)
    keep, live = _masks(survey.layouts, choose, removed, len(frame.labels))
    union = keep.reshape(-1, keep.shape[-1]).any(axis=0)
    run = run.isel({DRAW: as_slice(np.flatnonzero(union))})
    if not (live & ~keep)[..., union].any():
        return names.mark_padded(run) if survey.has_variants and not survey.dims else run
    mask = xr.Variable((*frame.dims, DRAW), keep[..., union]).squeeze()
    return names.mark_padded(run.assign({name: v.where(mask) for name, v in with_draws(run).items() if is_numeric(v)}))


def _masks(layouts: np.ndarray, choose: Choice, removed: np.ndarray | None, draws: int) -> np.ndarray:
    """Per run, the draws to keep and the draws that it has."""
    if removed is None or removed.all() == removed.any():
        removed = np.array(removed is not None and removed.any())
    layouts, removed = np.broadcast_arrays(layouts, removed)
    masks = np.zeros((2, *layouts.shape, draws), np.bool_)
    for index, layout in each_layout(layouts):
        masks[0][index][..., choose(layout, bool(removed[index].any()))] = True
        masks[1][index][..., layout.draws] = True
    return masks


def _keep_lazily(survey: Survey, choose: Choice, removed: Any) -> xr.Dataset:
    """The padding is not known yet, so the shape of the result cannot depend on it."""
    run, frame = survey.run, survey.frame
    may_be_padded = bool(frame.dims) or survey.has_variants or frame.exact
    changed = {}
    for name, variable in with_draws(run).items():
        if is_numeric(variable) and variable.size and names.CHAIN in variable.dims:
            dtype = np.result_type(variable.dtype, np.float32) if may_be_padded else variable.dtype
            task = partial(_mask_chunk if may_be_padded else _confirm_chunk, frame=frame, choose=choose)
            data = survey.map_chunks(task, variable, (frame.chains, len(frame.labels)), dtype, removed)
            changed[name] = survey.restored(variable, data)
    run = run.assign(changed)
    if may_be_padded:
        return names.mark_padded(run)
    return run.isel({DRAW: as_slice(choose(survey.layout(()), removed is not None and bool(removed)))})


def _mask_chunk(values: np.ndarray, seen: Any, removed: Any, *, frame: Frame, choose: Choice) -> np.ndarray:
    keep, _ = _masks(layouts_of_chunk(values, seen, frame), choose, removed, values.shape[-1])
    keep = keep.reshape(*keep.shape[:-1], *(1,) * (values.ndim - keep.ndim), -1)
    return np.where(keep, values, np.float32("nan"))


def _confirm_chunk(values: np.ndarray, seen: Any, removed: Any, *, frame: Frame, choose: Choice) -> np.ndarray:
    found, assumed = (
        _masks(layouts_of_chunk(values, s, frame), choose, removed, values.shape[-1]) for s in (seen, None)
    )
    if (found[0] != (assumed[0] & found[1])).any() and found[1].any():
        raise ValueError(
            "This dask-backed run turned out to be padded with NaN, so its draws were counted wrongly. "
            "Keep its 'variant' coordinate, or call .load() or .dropna('draw', how='all') first."
        )
    return values

"""Splitting each chain into halves."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW, HALF
from xrmcmc.runs.crossing import survey_of
from xrmcmc.runs.labels import labels_along
from xrmcmc.runs.notices import announce_unequal
from xrmcmc.runs.padding import Frame, as_slice, each_layout, layouts_of_chunk
from xrmcmc.runs.prepare import is_lazy
from xrmcmc.runs.results import result_coordinates


def split(run: xr.Dataset) -> xr.Dataset:
    """Make chains 2j and 2j + 1 of the halves of chain j, leaving out marked warm-up."""
    survey = survey_of(run)
    run, frame = survey.run, survey.frame
    if survey.is_split:
        return run
    kept = [layout.kept for layout in survey.layouts.flat if len(layout.chains)]
    half = max((int(layout.lengths.min()) // 2 for layout in kept), default=0)
    if not half:
        raise ValueError("The chains are too short to split: each needs at least 2 draws after warm-up.")
    if any(layout.is_ragged for layout in kept):
        announce_unequal(survey)

    variables = {}
    for name, variable in run.variables.items():
        if name in (CHAIN, DRAW) or (DRAW in variable.dims and name in run.coords and survey.seen is not None):
            continue
        if DRAW in variable.dims:
            if CHAIN not in variable.dims and (name in run.coords or names.is_statistic(name)):
                variable = variable.set_dims({CHAIN: frame.chains, **variable.sizes})
            chains = 2 * variable.sizes.get(CHAIN, 1)
            dtype = _padded_type(variable.dtype, survey.seen is not None)
            if variable.size and (is_lazy(variable) or not survey.is_settled):
                task = partial(_halve_chunk, frame=frame, half=half, dtype=dtype)
                data = survey.map_chunks(task, variable, (chains, half), dtype)
            else:
                data = _halve(np.asarray(survey.arranged(variable)[0]), survey.layouts_of(variable), half, dtype)
            variable = survey.restored(variable, data, CHAIN if CHAIN in variable.dims else HALF)
        elif CHAIN in variable.dims:
            variable = variable.to_base_variable().isel({CHAIN: np.repeat(np.arange(frame.chains), 2)})
        variables[name] = variable

    moved = [name for name, v in run.variables.items() if CHAIN in v.dims or DRAW in v.dims]
    numbered = {CHAIN: np.arange(2 * frame.chains), DRAW: np.arange(half)}
    variables[names.PARENT_CHAIN] = xr.Variable(CHAIN, np.repeat(np.asarray(labels_along(run, CHAIN)), 2))
    along = {
        name: variables[name]
        for name in (*moved, names.PARENT_CHAIN)
        if name in variables and name not in run.data_vars
    }
    labels = result_coordinates(run, set(run.sizes) - {CHAIN, DRAW}, numbered | along)
    halves = xr.Dataset({name: variables[name] for name in run.data_vars}, labels, run.attrs)
    for dim in numbered.keys() & run.variables.keys():
        halves.variables[dim].attrs = dict(run.variables[dim].attrs)
    return names.mark_padded(halves) if survey.seen is not None and (frame.dims or frame.expected) else halves


def _padded_type(dtype: Any, padded: bool) -> np.dtype:
    dtype = dtype if isinstance(dtype, np.dtype) else np.dtype(object)
    return np.result_type(dtype, np.float32) if padded and dtype.kind in "biu" else dtype


def _halve_chunk(values: np.ndarray, seen: Any, *, frame: Frame, half: int, dtype: np.dtype) -> np.ndarray:
    return _halve(values, layouts_of_chunk(values, seen, frame), half, dtype)


def _halve(values: np.ndarray, layouts: np.ndarray, half: int, dtype: np.dtype) -> np.ndarray:
    shape = (*values.shape[:-2], 2 * values.shape[-2], half)
    lengths = {int(layout.kept.lengths.min(initial=values.shape[-1])) // 2 for layout in layouts.flat}
    full = lengths == {half} and all(len(layout.chains) == values.shape[-2] for layout in layouts.flat)
    out = np.empty_like(values, dtype, shape=shape)
    if not full:
        out[...] = np.nan if dtype.kind in "fc" else np.zeros((), dtype)
    for index, layout in each_layout(layouts):
        kept = layout.kept
        common = int(kept.lengths.min()) if len(kept.chains) else 0
        for part, start in enumerate((0, common - common // 2)):
            draws = as_slice(kept.draws[start : start + common // 2])
            source = values[index][..., draws][..., as_slice(kept.chains), :]
            out[index][..., as_slice(2 * kept.chains + part), : common // 2] = source
    return out

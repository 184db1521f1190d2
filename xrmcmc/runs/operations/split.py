"""Splitting each chain into halves."""

from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import warn
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    HALF,
    LOG_WEIGHT,
    MARKS,
    MARKS_COPY,
    PARENT_CHAIN,
    is_mark,
    is_statistic,
)
from xrmcmc.runs.description import unequal_chains
from xrmcmc.runs.labels import labelled, labels_along
from xrmcmc.runs.layout import Layout, Runs, with_kept_draws
from xrmcmc.runs.marks import mark_variables, with_copies
from xrmcmc.runs.variables import element_dims, is_numeric

_NONE = -1  # In place of a position, where a half-chain has no draw.


def split(run: xr.Dataset) -> xr.Dataset:
    """Make chains 2j and 2j + 1 of the halves of chain j, leaving out marked warm-up."""
    runs = with_kept_draws(run)
    run, marks = runs.data, runs.marks
    if runs.is_split:
        return run
    kept = [layout.kept for layout in runs.layouts]
    if any(len(layout.chains) and layout.shortest < 2 for layout in kept) or not any(k.size for k in kept):
        raise ValueError("The chains are too short to split: each needs at least 2 draws after warm-up.")
    if any(layout.shortest < layout.longest for layout in kept):
        warn(unequal_chains(runs))
    # Empty draws are why an unexplained run fails `check`, so its halves end in one.
    length = max(layout.shortest // 2 + bool(odd) for layout, odd in zip(kept, marks.unexplained))
    sources = np.array(
        [_sources(layout, runs.chains, length) for layout in kept[: 1 if marks.present is None else None]]
    )

    variables = {}
    for name, variable in run.variables.items():
        is_label = name in run.coords
        if name in (CHAIN, DRAW, *MARKS) or (
            DRAW in variable.dims and (is_mark(name) or (is_label and marks.present is not None and name != LOG_WEIGHT))
        ):
            continue
        if DRAW in variable.dims:
            if CHAIN not in variable.dims and (is_label or is_statistic(name)):
                variable = variable.set_dims({CHAIN: runs.chains, **variable.sizes})
            variable = _halved(runs, variable, sources)
        elif CHAIN in variable.dims:
            variable = variable.to_base_variable().isel({CHAIN: np.repeat(np.arange(runs.chains), 2)})
        variables[name] = variable

    present = None if marks.present is None else (sources != _NONE).reshape(len(runs), -1, length)
    removed, ensemble = (np.repeat(mark, 2, axis=1) for mark in (marks.warmup_removed, marks.ensemble))
    halved = marks.but(present=present, warmup_removed=removed, ensemble=ensemble)
    own_marks = mark_variables(
        halved, {**run.sizes, CHAIN: 2 * runs.chains, DRAW: length}, with_copy=MARKS_COPY in run.variables
    )
    numbered = {CHAIN: np.arange(2 * runs.chains), DRAW: np.arange(length)}
    moved = {
        n: variables[n] for n in run.coords if n in variables and (is_mark(n) or {CHAIN, DRAW} & set(variables[n].dims))
    }
    moved[PARENT_CHAIN] = xr.Variable(CHAIN, np.repeat(np.asarray(labels_along(run, CHAIN)), 2))
    if MARKS_COPY in own_marks:
        moved[MARKS_COPY] = own_marks.pop(MARKS_COPY)
    drawn = {name: variables[name] for name in run.data_vars if name in variables} | own_marks
    halves = labelled(drawn, run, set(run.sizes) - {CHAIN, DRAW}, numbered | moved, run.attrs)
    for dim in numbered.keys() & run.variables.keys():
        halves.variables[dim].attrs = dict(run.variables[dim].attrs)
    return with_copies(halves, halved, is_own=True)


def _sources(layout: Layout, chains: int, length: int) -> np.ndarray:
    """Shaped (chain, half, draw): the position of the draw that goes there. An odd length loses its middle."""
    sources, half = np.full((chains, 2, length), _NONE), layout.shortest // 2
    places = np.arange(half) + np.array([[0], [layout.shortest - half]])
    if layout.has is None:
        sources[layout.chains, :, :half] = layout.draws[places]
    else:
        sources[layout.chains, :, :half] = [own.draws[places] for own in layout.each_chain]
    return sources


def _halved(runs: Runs, variable: xr.Variable, sources: np.ndarray) -> xr.Variable:
    if CHAIN not in variable.dims:
        sources = sources[np.arange(len(sources)), sources[:, :, 0, 0].argmax(axis=1)][:, None]
    values, elements = runs.arranged(variable), element_dims(variable, runs.dims)
    if runs.marks.present is None:
        starts, length = sources[0, 0, :, 0], sources.shape[-1]
        halves = _side_by_side([values[..., start : start + length] for start in starts])
    else:
        parts = [
            _taken(values[index], own, is_numeric(variable)) for index, own in zip(np.ndindex(runs.shape), sources)
        ]
        halves = np.stack(parts).reshape(*runs.shape, *parts[0].shape)
    dims = (*runs.dims, *elements, CHAIN if CHAIN in variable.dims else HALF, DRAW)
    order = (*(dim for dim in dims if dim not in variable.dims), *variable.dims)
    return xr.Variable(order, halves.transpose([dims.index(dim) for dim in order]), variable.attrs)


def _side_by_side(halves: list[Any]) -> Any:
    """From two arrays shaped (..., chain, draw), one whose chains alternate between them."""
    *leading, chains, length = halves[0].shape
    if not isinstance(halves[0], np.ndarray):
        return np.stack(halves, axis=-2).reshape(*leading, 2 * chains, length)
    # This keeps the order in memory, so that the copy runs along cache lines.
    joined = np.empty_like(halves[0], shape=(*leading, 2 * chains, length))
    joined[..., ::2, :], joined[..., 1::2, :] = halves
    return joined


def _taken(values: Any, sources: np.ndarray, is_number: bool) -> Any:
    """One run's half-chains from values shaped (..., chain, draw), with NaN where they are padded."""
    rows = sources.reshape(-1, sources.shape[-1])
    halves = np.stack([values[..., row // 2, :][..., own] for row, own in enumerate(rows)], axis=-2)
    return np.where(rows != _NONE, halves, np.float32("nan")) if is_number and (rows == _NONE).any() else halves

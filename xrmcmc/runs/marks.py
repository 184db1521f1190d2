"""Writing a run's marks: which draws it has, whether its warm-up is gone, and whether its chains are walkers.

The marks are data variables. `run.mu` and `run[["mu"]]` leave those behind, so each run also has a copy
of them where such a piece keeps it:

- Several runs have the coordinate `marks__`, which follows them through renaming and relabelling.
- A single run has attributes on `draw` and `chain`, as a coordinate would make `xr.concat` fail.

`xr.concat` lends the first run's copy to all the others. So the attribute `marked_for` lists the dimensions,
coordinates and shapes that the run had, and a piece that has gained any is not believed. `runs.reading` reads all this.
"""

import json
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.runs import conventions as names
from xrmcmc.runs.cells import cells_with_values, per_cell, with_lone_gaps_closed
from xrmcmc.runs.conventions import CHAIN, DRAW, ENSEMBLE, MARKS_COPY, PRESENT, WARMUP_REMOVED
from xrmcmc.runs.variables import element_shape, run_dims, with_draws

SCOPE_ATTRIBUTE = "marked_for"
# For each mark: its attribute's dimension, name and value, and its bit in the copy, where bit 1 is presence.
COPIES = {WARMUP_REMOVED: (DRAW, "warmup", "removed", 2), ENSEMBLE: (CHAIN, "ensemble", "walkers", 4)}


@dataclass(frozen=True)
class Marks:
    """What is known of the runs in a Dataset. The first axis of each array counts the runs."""

    dims: tuple[Hashable, ...]
    present: np.ndarray | None  # (run, chain, draw), or None where every chain has every draw.
    unexplained: np.ndarray  # (run,): it has empty chains or draws that no mark calls padding.
    warmup_removed: np.ndarray  # (run, chain)
    ensemble: np.ndarray  # (run, chain)
    gained: Hashable | None = None  # A name that a piece of a run has gained, which puts its copied marks in doubt.
    are_changed: bool = False  # Whether arithmetic has been done on the whole Dataset, marks and all.

    def but(self, **changes: object) -> "Marks":
        return replace(self, **changes)  # type: ignore[arg-type]


def scope_of(run: xr.Dataset) -> dict[str, Any]:
    """What the run, or the one that it was cut from, was like when it was last marked; empty if it never was."""
    return json.loads(run.variables[DRAW].attrs.get(SCOPE_ATTRIBUTE, "{}")) if DRAW in run.variables else {}


def write_marks(run: xr.Dataset, marks: Marks) -> xr.Dataset:
    """The run with these marks in place of its own. An unexplained run stays without `present__`."""
    dims, sizes = marks.dims, run.sizes
    shape, cells = [sizes[dim] for dim in dims], (len(marks.unexplained), sizes[CHAIN], sizes[DRAW])
    present = np.ones(cells, np.bool_) if marks.present is None else np.broadcast_to(marks.present, cells)
    covered = ~marks.unexplained[:, None, None]
    variables = {}
    if dims or covered.any():
        values = presence_values(present & covered)
        variables[PRESENT] = xr.Variable((*dims, CHAIN, DRAW), values.reshape(*shape, *cells[1:]), fastpath=True)
    code, has_chain = np.ones(cells[:2], np.float32), present.any(axis=2)
    for mark, holds in ((WARMUP_REMOVED, marks.warmup_removed), (ENSEMBLE, marks.ensemble)):
        holds = holds & has_chain
        code += COPIES[mark][3] * holds
        whole_runs = holds.any(axis=1)
        if (holds != (whole_runs[:, None] & has_chain)).any():
            variables[mark] = xr.Variable((*dims, CHAIN), presence_values(holds).reshape(*shape, -1))
        elif whole_runs.any():
            values = np.ones(shape, np.int8) if whole_runs.all() else presence_values(whole_runs).reshape(shape)
            variables[mark] = xr.Variable(dims, values)
    wants_copy = bool(dims) or MARKS_COPY in run.variables
    if stale := [name for name in (*names.MARKS, MARKS_COPY) if name in run.variables and name not in variables]:
        run = run.drop_vars(stale)
    run = run.assign(variables)
    if wants_copy:
        copy = np.where(covered, code[..., None] * present, np.float32("nan"))
        run = run.assign_coords({MARKS_COPY: ((*dims, CHAIN, DRAW), copy.reshape(*shape, *cells[1:]))})
    return _with_copied_attributes(run, is_whole=bool(present.all()), is_padded=bool((~present & covered).any()))


def _with_copied_attributes(run: xr.Dataset, *, is_whole: bool, is_padded: bool) -> xr.Dataset:
    """Change a Dataset that nobody else holds yet."""
    for mark, (dim, attribute, value, _) in COPIES.items():
        variable = run.variables.get(mark)
        if variable is not None and variable.dtype.kind == "i":
            run = _with_attributes(run, dim, {attribute: value})
        elif dim in run.variables:
            run.variables[dim].attrs = {k: v for k, v in run.variables[dim].attrs.items() if k != attribute}
    scope = {
        "names": sorted({str(name) for name in (*run.sizes, *run.coords)} - {CHAIN, DRAW}),
        "shapes": {
            str(n): shape for n, v in with_draws(run).items() if (shape := element_shape(v)) and not names.is_mark(n)
        },
        "chains": run.sizes.get(CHAIN, 1),
        "cells": "whole" if is_whole else "padded" if is_padded else "unknown",
        "weighted": names.LOG_WEIGHT in run.variables,
        "divergences": names.DIVERGENT in run.variables or scope_of(run).get("divergences", False),
    }
    return _with_attributes(run, DRAW, {SCOPE_ATTRIBUTE: json.dumps(scope)})


def with_scope_renewed(run: xr.Dataset) -> xr.Dataset:
    """A marked run that has lost variables or labels, and is to count as whole, not as a piece."""
    cells = scope_of(run).get("cells")
    return _with_copied_attributes(run.copy(), is_whole=cells == "whole", is_padded=cells == "padded")


def mark_present(run: xr.Dataset) -> xr.Dataset:
    """Finish a run that we made or read. Unless it has `present__` already, every chain has every draw."""
    dims = run_dims(run)
    cells = tuple(dim for dim in (*dims, CHAIN, DRAW) if dim in run.sizes)
    if PRESENT not in run.variables:
        run = run.assign({PRESENT: (cells, np.ones([run.sizes[dim] for dim in cells], np.float32))})
    if not dims or CHAIN not in cells:
        is_whole = not np.isnan(run.variables[PRESENT].values).any()
        return _with_copied_attributes(run.copy(), is_whole=is_whole, is_padded=not is_whole)
    present = ~np.isnan(per_cell(run.variables[PRESENT], run, dims))
    removed, ensemble = (
        (per_cell(run.variables[mark], run, dims) == 1).any(axis=2)
        if mark in run
        else np.zeros(present.shape[:2], bool)
        for mark in (WARMUP_REMOVED, ENSEMBLE)
    )
    unmarked = ~present.any(axis=(1, 2))
    return write_marks(run, Marks(dims, present | unmarked[:, None, None], unmarked, removed, ensemble))


def mark_foreign(run: xr.Dataset) -> xr.Dataset:
    """Mark another program's Dataset, unless it has empty chains or draws, for which we know no reason."""
    if PRESENT in run.variables or not (run.sizes.get(CHAIN) and run.sizes.get(DRAW)):
        return run
    dims = run_dims(run)
    every = per_cell(xr.Variable((), True), run, dims)
    has = cells_with_values(run, dims, every, floats=False)
    return mark_present(run) if has.all() or with_lone_gaps_closed(has).all() else run


def mark_warmup_removed(run: xr.Dataset) -> xr.Dataset:
    """Record that every draw with a label of 0 or more is a kept draw."""
    return _mark(run, WARMUP_REMOVED)


def mark_ensemble(run: xr.Dataset) -> xr.Dataset:
    """Record that the chains are walkers of one ensemble, and so not independent."""
    return _mark(run, ENSEMBLE)


def _mark(run: xr.Dataset, mark: str) -> xr.Dataset:
    dim, attribute, value, _ = COPIES[mark]
    run = with_attributes(run, dim, {attribute: value})
    variable = run.variables.get(mark)
    if variable is None or variable.ndim or variable.dtype != np.int8 or variable.values != 1:
        run[mark] = xr.Variable((), np.int8(1))
    return run


def presence_values(present: np.ndarray) -> np.ndarray:
    """What a mark holds: 1 where it applies, and NaN, as `xr.concat` fills in, where it does not."""
    return np.where(present, np.float32(1), np.float32("nan"))


def with_attributes(run: xr.Dataset, dim: Hashable, attributes: dict[str, str]) -> xr.Dataset:
    """Add attributes to a dimension's coordinate, numbering it if it has none."""
    return _with_attributes(run.copy(), dim, attributes)


def _with_attributes(run: xr.Dataset, dim: Hashable, attributes: dict[str, str]) -> xr.Dataset:
    if dim not in run.variables:
        run = run.assign_coords({dim: np.arange(run.sizes[dim])})
    run.variables[dim].attrs = {**run.variables[dim].attrs, **attributes}
    return run

"""Writing a run's marks: which draws it has, whether its warm-up is gone, and whether its chains are walkers.

The marks are data variables. `run.mu` and `run[["mu"]]` leave those behind, so each run also has a copy
of them where such a piece keeps it:

- Several runs have the coordinate `marks__`, which follows them through renaming and relabelling.
- A single run has attributes on `draw` and `chain`, as a coordinate would make `xr.concat` fail.

`xr.concat` lends the first run's copy to all the others. So the attribute `marked_for` lists the dimensions,
coordinates and shapes that the run had, and a piece that has gained any is not believed. `runs.reading` reads all this.
"""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.runs import conventions as names
from xrmcmc.runs.cells import cells_with_values, per_cell, with_lone_gaps_closed
from xrmcmc.runs.conventions import CHAIN, DRAW, ENSEMBLE, MARKS_COPY, PRESENT, WARMUP_REMOVED
from xrmcmc.runs.variables import assigned, element_shape, run_dims, with_draws

SCOPE_ATTRIBUTE = "marked_for"
# For each mark: its attribute's dimension, name and value, and its bit in the copy, where bit 1 is presence.
COPIES = {WARMUP_REMOVED: (DRAW, "warmup", "removed", 2), ENSEMBLE: (CHAIN, "ensemble", "walkers", 4)}
_FAULTS = (names.DIVERGENT, names.MISSED_MASS)  # What `check` must say that it has not seen, if a piece lacks it.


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


def mark_variables(marks: Marks, sizes: Mapping[Hashable, int], *, with_copy: bool) -> dict[Hashable, xr.Variable]:
    """The variables that say what is known. A single unexplained run gets no `present__`."""
    dims = marks.dims
    shape, cells = [sizes[dim] for dim in dims], (len(marks.unexplained), sizes[CHAIN], sizes[DRAW])
    covered = ~marks.unexplained[:, None, None]
    present = np.ones((1, 1, 1), np.bool_) if marks.present is None else marks.present

    def along_cells(values: np.ndarray) -> xr.Variable:
        whole = np.empty(cells, np.float32)
        whole[...] = values
        return xr.Variable((*dims, CHAIN, DRAW), whole.reshape(*shape, *cells[1:]), fastpath=True)

    variables: dict[Hashable, xr.Variable] = {}
    if dims or covered.any():
        variables[PRESENT] = along_cells(presence_values(present & covered))
    code, has_chain = np.ones(cells[:2], np.float32), present.any(axis=2)
    for mark, holds in ((WARMUP_REMOVED, marks.warmup_removed), (ENSEMBLE, marks.ensemble)):
        if not (holds := holds & has_chain).any():
            continue
        code += COPIES[mark][3] * holds
        whole_runs = holds.any(axis=1)
        if (holds != (whole_runs[:, None] & has_chain)).any():
            variables[mark] = xr.Variable((*dims, CHAIN), presence_values(holds).reshape(*shape, -1))
        else:
            values = np.ones(shape, np.int8) if whole_runs.all() else presence_values(whole_runs).reshape(shape)
            variables[mark] = xr.Variable(dims, values)
    if dims or with_copy:
        variables[MARKS_COPY] = along_cells(np.where(covered, code[..., None] * present, np.float32("nan")))
    return variables


def write_marks(run: xr.Dataset, marks: Marks, *, is_own: bool = False) -> xr.Dataset:
    """The run with these marks in place of its own. If nobody else holds it, `is_own` lets it be changed in place."""
    variables = mark_variables(marks, run.sizes, with_copy=MARKS_COPY in run.variables)
    # Slicing a marked run slices its marks too, and then nothing need be built.
    changed = {name: new for name, new in variables.items() if not _is_same(run.variables.get(name), new)}
    if (stale := [name for name in names.MARKS if name in run.variables and name not in variables]) or changed:
        run, is_own = assigned(run, changed, stale), True
    if MARKS_COPY in run.data_vars:
        run = run.set_coords(MARKS_COPY)
    return with_copies(run, marks, is_own=is_own)


def with_copies(run: xr.Dataset, marks: Marks, *, is_own: bool) -> xr.Dataset:
    """A run that has its mark variables, with the attributes that repeat them."""
    if marks.present is None or marks.present.all():
        return _with_scope(run, "whole", is_own)
    is_padded = (~marks.present & ~marks.unexplained[:, None, None]).any()
    return _with_scope(run, "padded" if is_padded else "unknown", is_own)


def _is_same(old: xr.Variable | None, new: xr.Variable) -> bool:
    return (
        old is not None
        and (old.dims, old.dtype) == (new.dims, new.dtype)
        and old.values.tobytes() == new.values.tobytes()
    )


def _with_scope(run: xr.Dataset, cells: str, is_own: bool = False) -> xr.Dataset:
    """`cells` says whether the run is "whole", "padded" or "unknown"."""
    variables = run.variables
    attributes = {dim: dict(variables[dim].attrs) if dim in variables else {} for dim in (CHAIN, DRAW)}
    for mark, (dim, attribute, value, _) in COPIES.items():
        if mark in variables and variables[mark].dtype.kind == "i":
            attributes[dim][attribute] = value
        else:
            attributes[dim].pop(attribute, None)
    drawn = with_draws(run).items()
    scope = {
        "names": sorted({str(name) for name in (*run.sizes, *run.coords)} - {CHAIN, DRAW}),
        "shapes": {
            str(name): shape
            for name, v in drawn
            if v.ndim > 2 and not names.is_mark(name) and (shape := element_shape(v))
        },
        "chains": run.sizes.get(CHAIN, 1),
        "cells": cells,
        "weighted": names.LOG_WEIGHT in variables,
        "divergences": any(name in variables for name in _FAULTS) or scope_of(run).get("divergences", False),
    }
    attributes[DRAW][SCOPE_ATTRIBUTE] = json.dumps(scope)
    for dim, own in attributes.items():
        if _differ(own, variables[dim].attrs if dim in variables else {}):
            run, is_own = run if is_own and dim in variables else with_attributes(run, dim, {}), True
            run.variables[dim].attrs = own
    return run


def _differ(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> bool:
    return first.keys() != second.keys() or any(isinstance(v, str) and v != second[key] for key, v in first.items())


def with_scope_renewed(run: xr.Dataset) -> xr.Dataset:
    """A marked run that has lost variables or labels, and is to count as whole, not as a piece."""
    return _with_scope(run, scope_of(run).get("cells", "unknown"))


def mark_present(run: xr.Dataset) -> xr.Dataset:
    """Finish a run that we made or read. Unless it has `present__` already, every chain has every draw."""
    dims = run_dims(run)
    cells = tuple(dim for dim in (*dims, CHAIN, DRAW) if dim in run.sizes)
    if PRESENT not in run.variables:
        run = assigned(run, {PRESENT: xr.Variable(cells, np.ones([run.sizes[dim] for dim in cells], np.float32))})
    if not dims or CHAIN not in cells:
        return _with_scope(run, "padded" if np.isnan(run.variables[PRESENT].values).any() else "whole")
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
    """A copy with more attributes on a dimension's coordinate. A dimension without labels is numbered."""
    run = run.copy() if dim in run.variables else run.assign_coords({dim: np.arange(run.sizes[dim])})
    run.variables[dim].attrs = {**run.variables[dim].attrs, **attributes}
    return run

"""Reading a run's marks, from its variables or else from the copy that a piece of it keeps. See `runs.marks`."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.runs.cells import at_once, cells_with_values, keeping_first_look, per_cell, with_lone_gaps_closed
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    ENSEMBLE,
    LOG_WEIGHT,
    MARKS,
    MARKS_COPY,
    OWN_DRAW,
    PRESENT,
    VARIANT,
    VARIANT_RECORD,
    WARMUP_REMOVED,
    is_mark,
)
from xrmcmc.runs.marks import COPIES, Marks, scope_of
from xrmcmc.runs.variables import element_shape, is_lazy, run_dims, with_draws

_ALWAYS_READ = (*MARKS, MARKS_COPY, LOG_WEIGHT, VARIANT_RECORD, OWN_DRAW)


def read_marks(run: xr.Dataset, labels: np.ndarray) -> tuple[xr.Dataset, Marks]:
    """What a run's marks say, and the run with whatever had to be read for that in memory."""
    run, dims = _with_marks_loaded(run), run_dims(run)
    cells = (math.prod(run.sizes[dim] for dim in dims), run.sizes[CHAIN], run.sizes[DRAW])
    copy = run.variables.get(MARKS_COPY)
    codes = per_cell(copy, run, dims) if copy is not None and set(dims) <= set(copy.dims) else None
    one = _value_of_the_marks(run)
    gained = None if one is not None else _gained(run, dims)
    codes = None if gained else codes
    if one is not None and _has_lent_variable(run, dims):
        gained = CHAIN

    if one is not None and PRESENT in run.variables:
        marked = per_cell(run.variables[PRESENT], run, dims) == one
    elif codes is not None:
        marked = codes > 0
    else:
        _require_padding_left_as_nan(run, dims, gained)
        marked = np.full(cells, one is None and not gained and scope_of(run).get("cells") == "whole")
    present, unexplained = None, np.zeros(cells[0], np.bool_)
    if not marked.all():
        run, present, unexplained = _beyond_the_mark(run, dims, labels, marked, None if codes is None else codes == 0)

    holds = {}
    for name, (dim, attribute, _, bit) in COPIES.items():
        variable = run.variables.get(name)
        if one is not None and variable is not None and variable.ndim:
            holds[name] = abs(_at_first_draw(per_cell(variable, run, dims), present) - one) <= 1e-5 * abs(one)
        elif one is not None and variable is not None:
            holds[name] = np.full(cells[:2], math.isclose(variable.values.item(), one, rel_tol=1e-5))
        elif codes is not None:
            holds[name] = np.nan_to_num(_at_first_draw(codes, present)).astype(np.uint8) & bit != 0
        else:
            says_so = dim in run.variables and attribute in run.variables[dim].attrs
            holds[name] = np.full(cells[:2], says_so)
    removed = holds[WARMUP_REMOVED] & (gained is None)
    return run, Marks(
        dims, present, unexplained, removed, holds[ENSEMBLE], gained, PRESENT in run.variables and one != 1
    )


def _with_marks_loaded(run: xr.Dataset) -> xr.Dataset:
    variables = run.variables
    if lazy := [name for name in _ALWAYS_READ if name in variables and is_lazy(variables[name])]:
        run = run.copy()
        for name in lazy:
            run.variables[name].load(**at_once())
    return run


def _value_of_the_marks(run: xr.Dataset) -> float | None:
    """The number that stands for 1 in the mark variables; None if there are none, or they are spoilt.

    Arithmetic on a whole Dataset changes its marks too. After `run * 2` they hold 2 or NaN, and are still good.
    """
    present = run.variables.get(PRESENT)
    if present is None:
        held = [run.variables[mark] for mark in MARKS if mark in run.variables]
        return 1.0 if held and all(variable.dtype != bool for variable in held) else None
    if present.dtype.kind not in "iuf":
        return None
    low, high = np.fmin.reduce(present.values, axis=None), np.fmax.reduce(present.values, axis=None)
    return None if low < high else float(low) if low == high else 1.0


def _gained(run: xr.Dataset, dims: tuple[Hashable, ...]) -> Hashable | None:
    """A dimension or label by which a piece of a run may have been joined to pieces of others."""
    scope, copy = scope_of(run), run.variables.get(MARKS_COPY)
    if not scope:  # The user wrote the attributes, which can speak for one run only.
        return dims[0] if dims and copy is None and COPIES[WARMUP_REMOVED][1] in run.variables[DRAW].attrs else None
    if copy is None and run.sizes[CHAIN] > scope["chains"]:
        return CHAIN
    known = {CHAIN, DRAW, *scope["names"]}
    new = [dim for dim in run.sizes if str(dim) not in known and (copy is None or dim not in copy.dims)]
    if new and not all(element_shape(v) == scope["shapes"].get(str(n), []) for n, v in with_draws(run).items()):
        return new[0]  # Had every variable kept its shape, the dimension would only have been renamed.
    labels = () if copy is not None else run.coords
    return next((name for name in labels if not run.variables[name].ndim and str(name) not in known), None)


def _has_lent_variable(run: xr.Dataset, dims: tuple[Hashable, ...]) -> bool:
    """A concat along `chain` with data_vars="minimal" keeps only the first run's `warmup_removed__`."""
    mark = run.variables.get(WARMUP_REMOVED)
    if dims or mark is None or mark.ndim or mark.dtype.kind != "i":
        return False
    scope = scope_of(run)
    return (
        bool(scope) and run.sizes[CHAIN] > scope["chains"] and {*map(str, run.coords)} <= {CHAIN, DRAW, *scope["names"]}
    )


def _require_padding_left_as_nan(run: xr.Dataset, dims: tuple[Hashable, ...], gained: Hashable | None) -> None:
    """Without a mark, only NaN shows padding, and a comparison or `fillna` turns that into draws."""
    present, cells = run.variables.get(PRESENT), scope_of(run).get("cells")
    was_joined = bool(dims) or VARIANT in run.coords  # Selecting one variant leaves its label.
    may_be_padded = (
        cells == "padded" or gained is not None or (was_joined and (present is not None or cells != "whole"))
    )
    if present is None:
        kinds = "biu" if cells == "padded" or gained is not None else "b"
        refuse = may_be_padded and all(v.dtype.kind in kinds for n, v in with_draws(run).items() if not is_mark(n))
    else:
        values = present.values
        refuse = np.isin(values, (0, 1)).all() and (may_be_padded or values.any() != values.all())
    if refuse:
        raise ValueError(
            "These draws may have been padded with NaN, which a comparison or fillna turns into values, and they have "
            "no mark left to tell. Start from the whole Dataset: run.mcmc.expect(lambda d: d.mu > 0), "
            "or run.mcmc.derive(...)."
        )


def _beyond_the_mark(
    run: xr.Dataset, dims: tuple[Hashable, ...], labels: np.ndarray, marked: np.ndarray, padding: np.ndarray | None
) -> tuple[xr.Dataset, np.ndarray | None, np.ndarray]:
    """Which cells are draws, and which runs have empty ones for no known reason.

    `xr.concat` leaves the mark NaN for a run, chain or draw that came without one, so those are looked at.
    """
    has_mark: Any = marked.any(axis=(1, 2))
    unknown = ~marked
    if has_mark.any():
        anywhere: Any = marked.any(axis=0)
        unknown = ~has_mark[:, None, None] | ~anywhere.any(axis=1, keepdims=True) | ~anywhere.any(axis=0)
    unknown = unknown if padding is None else unknown & ~padding
    if not unknown.any():
        return run, marked, np.zeros(len(marked), np.bool_)
    run = keeping_first_look(run)
    present = marked | cells_with_values(run, dims, unknown, floats=bool(has_mark.any()))
    if present.all():
        return run, None, np.zeros(len(marked), np.bool_)
    present |= unknown & with_lone_gaps_closed(present)
    unmarked_chains = ~marked.any(axis=2) & (present.any(axis=2) | ~has_mark[:, None])
    empty = ~present & unmarked_chains[..., None] & (labels >= 0)
    return run, None if present.all() else present, empty.any(axis=(1, 2))


def _at_first_draw(cells: np.ndarray, present: np.ndarray | None) -> np.ndarray:
    if present is None:
        return cells[..., 0]
    return np.take_along_axis(cells, present.argmax(axis=2)[..., None], axis=2)[..., 0]

"""Ordering a mixture's components within each draw, which undoes label switching."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs.cells import at_once
from xrmcmc.runs.conventions import group_of, is_log_likelihood, is_statistic
from xrmcmc.runs.labels import labels_along
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.variables import assigned, element_dims, with_draws


def relabel(
    run: xr.Dataset,
    by: Hashable,
    dims: Sequence[Hashable],
    labels: Mapping[Hashable, int | None],
    unrelated: Collection[Hashable],
) -> xr.Dataset:
    """Put the components in rising order of `by`. `labels` gives each latent label's first value, if it is known."""
    runs = Runs(run)
    run = runs.data
    variables = {name: v for name, v in with_draws(run).items() if not is_statistic(name) or group_of(name)}
    every_dim = list(dict.fromkeys(dim for v in variables.values() for dim in element_dims(v, runs.dims)))
    for name in (by, *labels):
        require_choice("variable", name, variables)
    for dim in dims:
        require_choice("dimension", dim, every_dim)
    for name in unrelated:
        require_choice("variable or dimension", name, [*variables, *every_dim])
    own = element_dims(variables[by], runs.dims)
    if len(own) != 1 or (dims and own[0] not in dims) or variables[by].dtype.kind not in "biuf":
        raise ValueError(
            f"by= needs one real number for each component, along dim=, but {by!r} lies along {own}. "
            "Make such a variable with derive(), as in derive(key=lambda d: d.mu.isel(feature=0))."
        )
    dim, dims = own[0], list(dict.fromkeys([*own, *dims]))
    size = run.sizes[dim]
    _require_known_dims(run, dims, [each for each in every_dim if each not in (*dims, *unrelated)])
    others = {n: v for n, v in variables.items() if n not in (*labels, *unrelated) and not set(dims) & set(v.dims)}
    _require_no_other_labels(others, runs.dims, size)

    order = _along(dim, _order, np.intp, variables[by])
    changed = {}
    for name, variable in variables.items():
        for each in [each for each in dims if each in variable.dims]:
            sources = xr.Variable([each if d == dim else d for d in order.dims], order.data)
            variable = _along(each, _taken, variable.dtype, variable, sources)
        if name in labels:
            rename = partial(_renamed, _first_label(name, variable, size, labels[name]))
            sources = xr.Variable(["component__" if d == dim else d for d in order.dims], order.data)
            variable = _apply(rename, variable.dtype, [variable, sources], [[], ["component__"]], [])
        if variable is not variables[name]:
            changed[name] = variable.transpose(..., *variables[name].dims)
            changed[name].attrs = variables[name].attrs
    return marked_like(assigned(run, changed), runs)


def _require_known_dims(run: xr.Dataset, dims: list[Hashable], others: list[Hashable]) -> None:
    """A Stan file gives each variable a dimension of its own, and a matrix has two names for the components."""
    size, first = run.sizes[dims[0]], labels_along(run, dims[0])

    def may_match(dim: Hashable) -> bool:
        own = labels_along(run, dim)
        return run.sizes[dim] == size and (set(own) == set(first) or "i" in (own.dtype.kind, first.dtype.kind))

    for dim in dims[1:]:
        own = labels_along(run, dim)
        if len(own) != size or (set(own) == set(first) and not own.equals(first)):
            raise ValueError(f"{dim!r} and {dims[0]!r} must list the same {size} components, in the same order.")
    if doubtful := list(filter(may_match, others)):
        raise ValueError(
            f"{first_few(map(repr, doubtful), shown=12)} may count the components too, being as long as {dims[0]!r}. "
            f"List each in dim= if it does, as in dim={[*dims, *doubtful][:12]!r}, or in unrelated= if not."
        )


def _require_no_other_labels(variables: Mapping[Hashable, xr.Variable], runs: tuple[Hashable, ...], size: int) -> None:
    doubtful = []
    for name, variable in variables.items():
        if variable.dtype.kind in ("biuf" if size == 2 else "iuf") and variable.size and not is_log_likelihood(name):
            first = variable.isel(dict.fromkeys(element_dims(variable, runs), 0))
            # One element rules out nearly every variable.
            if _range(first) is not None and (ends := _range(variable)) is not None and _may_start_at(ends, size):
                doubtful.append(name)
    if doubtful:
        raise ValueError(
            f"The values of {first_few(map(repr, doubtful), shown=12)} may be the numbers of components. List each "
            f"in labels= if they are, as in labels={doubtful[:12]!r}, or in unrelated= if not."
        )


def _range(variable: xr.Variable) -> tuple[float, float] | None:
    """The least and the greatest value, or None unless all are whole numbers or NaN."""
    values: Any = variable.data
    if variable.dtype.kind == "f":
        fractions = (np.floor(values) != values) & ~np.isnan(values)
        if xr.Variable((), fractions.any()).compute(**at_once()):
            return None
    low, high = (float(end.compute(**at_once()).values) for end in (variable.min(), variable.max()))
    return low, high


def _may_start_at(ends: tuple[float, float], size: int) -> list[int]:
    return [first for first in (0, 1) if first <= ends[0] and ends[1] < first + size]


def _first_label(name: Hashable, variable: xr.Variable, size: int, given: int | None) -> int:
    """The value that stands for the first component."""
    ends = _range(variable) if variable.dtype.kind in "biuf" else None
    if ends is not None and given is not None:
        possible = [given] if given <= ends[0] and ends[1] < given + size else []
    else:
        possible = [] if ends is None else _may_start_at(ends, size)
    if not possible or (variable.dtype == bool and size > 2):
        start = "0 or 1" if given is None else given
        raise ValueError(f"{name!r} does not number {size} components: it must hold whole numbers from {start} on.")
    if len(possible) > 1:
        raise ValueError(f"{name!r} may count the components from 0 or from 1. Say which, as in labels={ {name: 0}!r}.")
    return possible[0]


def _along(dim: Hashable, function: Callable[..., np.ndarray], dtype: Any, *variables: xr.Variable) -> xr.Variable:
    return _apply(function, dtype, list(variables), [[dim]] * len(variables), [dim])


def _apply(
    function: Callable[..., np.ndarray], dtype: Any, variables: list[xr.Variable], inputs: Any, outputs: Any
) -> xr.Variable:
    return xr.apply_ufunc(
        function,
        *variables,
        input_core_dims=inputs,
        output_core_dims=[outputs],
        dask="parallelized",
        output_dtypes=[dtype],
        dask_gufunc_kwargs={"allow_rechunk": True},
    )


def _order(keys: np.ndarray) -> np.ndarray:
    """Which component goes to each place. One that is NaN, as where a variant has fewer, stays where it is."""
    keys = np.asarray(keys)
    order = np.argsort(keys, axis=-1, kind="stable")
    if keys.dtype.kind == "f" and (missing := np.isnan(keys)).any():
        np.put_along_axis(order, np.argsort(missing, axis=-1, kind="stable"), order.copy(), axis=-1)
    return order


def _taken(values: np.ndarray, sources: np.ndarray) -> np.ndarray:
    rank = max(values.ndim, sources.ndim)
    values, sources = (np.asarray(array)[(None,) * (rank - array.ndim)] for array in (values, sources))
    return np.take_along_axis(values, sources, axis=-1)


def _renamed(first: int, labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each label's new value, which is the place that its component has moved to."""
    missing = np.isnan(labels)
    old = np.where(missing, first, labels).astype(np.intp) - first
    new = _taken(np.argsort(order, axis=-1), old[..., None])[..., 0] + first
    return np.where(missing, labels, new.astype(labels.dtype))

"""Pairing the elements of one array with those of another, by their labels where they have any."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.comparison.pointwise import merely_counts
from xrmcmc.errors import first_few
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.variables import element_dims, is_numeric

_SERIES = "index__"  # The dimension that a Series gets.


def as_array(values: Any, what: str) -> xr.DataArray:
    """Numbers as a DataArray. What has no dimension names gets ones that no run has; a Series keeps its index."""
    if isinstance(values, pd.Series):
        numbers = values.to_numpy(na_value=np.nan) if values.hasnans else values.to_numpy()
        values = xr.DataArray(numbers, {_SERIES: values.index.to_numpy()}, _SERIES)
    try:
        if isinstance(values, xr.DataArray):
            return values if is_numeric(values.variable) else values.astype(float)
        plain: np.ndarray = np.ma.filled(np.ma.asarray(values, float), np.nan)
    except (TypeError, ValueError):
        raise ValueError(f"{what} must be numbers. Code any categories as 0, 1, 2 and so on.") from None
    return xr.DataArray(plain, dims=[f"{axis}__" for axis in range(plain.ndim)])


def matched(array: xr.DataArray, like: xr.DataArray, run_dims: tuple[Hashable, ...], what: str) -> xr.Variable:
    """The array with the element dimensions of `like`, and its elements and runs in the same order.

    Dimensions pair by name, and the rest in order. A flat array also fits one of several dimensions.
    `what` names the two arrays in an error.
    """
    own, wanted = element_dims(array.variable, run_dims), element_dims(like.variable, run_dims)
    sizes = {dim: like.sizes[dim] for dim in wanted}
    outer = [dim for dim in array.dims if dim not in own]
    for dim in set(outer) & set(like.dims) - {CHAIN, DRAW}:
        array = aligned_along(array, dim, like, dim, what)
    shapes = tuple(array.sizes[dim] for dim in own), tuple(sizes.values())
    if len(own) == len(wanted):
        unnamed = iter(dim for dim in own if dim not in wanted)
        own = tuple(dim if dim in own else next(unnamed) for dim in wanted)
        for dim, other in zip(own, wanted):
            array = _by_labels(array, dim, like, other, what)
        fits = [array.sizes[dim] for dim in own] == list(sizes.values())
    else:
        array = _in_order(array, what)
        fits = min(len(own), len(wanted)) <= 1 and math.prod(shapes[0]) == math.prod(shapes[1])
    if not fits:
        raise ValueError(f"{what} do not pair: they are shaped {shapes[0]} and {shapes[1]}.")
    data: Any = array.variable.transpose(*outer, *own).data
    return xr.Variable((*outer, *wanted), data.reshape((*data.shape[: len(outer)], *sizes.values())))


def aligned_along(array: xr.DataArray, dim: Hashable, like: Any, other: Hashable, what: str) -> xr.DataArray:
    """The array at the labels that `like` has along its dimension `other`; as it is, if either has no labels."""
    array = _by_labels(array, dim, like, other, what)
    if array.sizes[dim] != like.sizes[other]:
        raise ValueError(f"{what} differ in size along {other!r}: {array.sizes[dim]:,} and {like.sizes[other]:,}.")
    return array


def _by_labels(array: xr.DataArray, dim: Hashable, like: Any, other: Hashable, what: str) -> xr.DataArray:
    if dim not in array.indexes or other not in like.indexes:
        return _in_order(array, what)
    own, wanted = array.indexes[dim], like.indexes[other]
    if own.equals(wanted):
        return array
    # Under another name, numbers that only count are no labels: a Series counts from 0, and Stan from 1.
    counting = [merely_counts(labels) for labels in (own, wanted)] if dim != other else [False, False]
    if all(counting) or (dim == _SERIES and counting[1]):
        return _in_order(array, what)
    places = own.get_indexer(wanted) if own.is_unique else np.array([-1])
    if (places >= 0).all() and (dim == other or len(own) == len(wanted) or not any(counting)):
        is_stretch = len(places) and (np.diff(places) == 1).all()  # A slice copies nothing.
        return array.isel({dim: slice(places[0], places[-1] + 1) if is_stretch else places})
    # A Series's index may be the row numbers of a table that was filtered.
    if any(counting) or (dim == _SERIES and not own.isin(wanted).any()):
        return _in_order(array, what)
    lacking = first_few(wanted[~wanted.isin(own)]) or "their order"
    raise ValueError(f"{what} differ in their labels along {other!r}: {lacking}.")


def _in_order(array: xr.DataArray, what: str) -> xr.DataArray:
    """An array that no labels pair. A Series whose numbers or dates are shuffled has two orders, and is refused."""
    index = array.indexes.get(_SERIES)
    if index is not None and index.dtype.kind in "iufM" and not index.is_monotonic_increasing:
        raise ValueError(
            f"{what} may pair in order or by the Series's index, which is shuffled, and no labels say which. "
            "Give its .values for the first, or its .sort_index() for the second."
        )
    return array

"""An outer concat of Datasets that may differ in variables, labels and sizes.

It works on plain arrays, since xarray's alignment takes milliseconds for each Dataset, and there may be thousands.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.numerics.gather import as_slice
from xrmcmc.runs.conventions import is_statistic
from xrmcmc.runs.variables import is_lazy

_TREE_HINT = "Keep such runs in a tree, xr.DataTree.from_dict(runs), where .mcmc works too."

Places: TypeAlias = tuple[np.ndarray | None, ...]  # Where an array goes along each axis; None where it fills the axis.


@dataclass
class Part:
    """The contents of a Dataset, in a form that is quick to change."""

    variables: dict[Hashable, xr.Variable]
    coordinates: set[Hashable]
    sizes: dict[Hashable, int]
    attrs: dict[Any, Any]

    @staticmethod
    def of(data: xr.Dataset) -> "Part":
        return Part(dict(data.variables), set(data.coords), dict(data.sizes), data.attrs)

    def labels(self, dim: Hashable) -> pd.Index:
        return self.variables[dim].to_index() if dim in self.variables else pd.RangeIndex(self.sizes[dim])


@dataclass(frozen=True)
class Frame:
    """The shape and type in which one variable of every part fits, and what pads it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    filler: Any

    def filled(self, places: Sequence[Places], *arrays: Any) -> np.ndarray:
        """The arrays along a new first axis. None stands for a variable that a part lacks."""
        out = np.empty((len(arrays), *self.shape), self.dtype)
        for row, (array, own) in enumerate(zip(arrays, places)):
            if array is None or np.shape(array) != self.shape:
                out[row] = self.filler
            if array is not None:
                out[row, ...][self._index(own)] = array
        return out

    def _index(self, places: Places) -> Any:
        index = [slice(None) if own is None else _compact(own) for own in places]
        if sum(isinstance(each, np.ndarray) for each in index) < 2:
            return (*index, ...)
        return np.ix_(*(np.arange(size)[each] for size, each in zip(self.shape, index)))

    def padded(self, array: Any, places: Places) -> Any:
        """One array in this shape, and still lazy if it was."""
        array = array.astype(self.dtype)
        for axis, own in enumerate(places):
            if own is not None:
                sources = np.full(self.shape[axis], -1)
                sources[own] = np.arange(len(own))
                array = np.take(array, sources, axis=axis)
                if len(own) < len(sources):
                    is_own = (sources >= 0).reshape(-1, *[1] * (len(places) - axis - 1))
                    array = np.where(is_own, array, np.array(self.filler, self.dtype))
        return array


def _compact(positions: np.ndarray) -> slice | np.ndarray:
    return as_slice(positions) if len(positions) and (positions[1:] > positions[:-1]).all() else positions


# Stacks arrays of which some are lazy, or gives None to leave them to `np.stack`.
Gather: TypeAlias = Callable[[Frame, Sequence[Places], Sequence[Any]], Any]


def stack(datasets: Mapping[Any, xr.Dataset], dim: Hashable) -> xr.Dataset:
    """An outer concat that keeps the order of labels, and only the attributes that all share."""
    return stack_parts({label: Part.of(dataset) for label, dataset in datasets.items()}, dim)


def stack_parts(parts: Mapping[Any, Part], dim: Hashable, gather: Gather | None = None) -> xr.Dataset:
    """As `stack`."""
    sizes, indexes, places = {}, {}, {}
    for each in dict.fromkeys(each for part in parts.values() for each in part.sizes):
        holders = {label: part for label, part in parts.items() if each in part.sizes}
        sizes[each], index, places[each] = _united(each, holders)
        if index is not None:
            indexes[each] = index
    labels = xr.Coordinates()
    for each, index in indexes.items():
        labels = labels.assign(_coordinates_of(index, each, parts))

    coordinates = set().union(*(part.coordinates for part in parts.values()))
    variables = {}
    for name in dict.fromkeys(name for part in parts.values() for name in part.variables):
        found = {label: part.variables[name] for label, part in parts.items() if name in part.variables}
        attributes = _shared([variable.attrs for variable in found.values()])
        if name in labels:
            labels.variables[name].attrs = attributes
            continue
        dims = _common_dims(name, found)
        own = {label: tuple(places[each].get(label) for each in dims) for label in found}
        arrays = {label: _data(variable, dims) for label, variable in found.items()}
        shape = tuple(sizes[each] for each in dims)
        # A label that some lack may be lent to them. A weight or a mark may not.
        may_be_shared = name in coordinates and (len(found) == len(parts) or not is_statistic(name))
        if may_be_shared and (only := _if_same(dims, shape, found, [*own.values()], [*arrays.values()])) is not None:
            variables[name] = xr.Variable(dims, only, attributes)
            continue
        each_place, each_array = [own.get(label, ()) for label in parts], [arrays.get(label) for label in parts]
        frame = _frame(shape, each_array)
        if any(map(is_lazy, found.values())):
            stacked = _lazily(frame, each_place, each_array, gather)
        else:
            stacked = frame.filled(each_place, *each_array)
        variables[name] = xr.Variable((dim, *dims), stacked, attributes)
    labels = labels.assign({name: variables.pop(name) for name in list(variables) if name in coordinates})
    return xr.Dataset(variables, labels.assign({dim: list(parts)}), _shared([part.attrs for part in parts.values()]))


def _united(dim: Hashable, holders: Mapping[Any, Part]) -> tuple[int, pd.Index | None, dict[Any, np.ndarray]]:
    """A dimension's size; its labels, if it has any or its size differs; and the places of those that differ."""
    labelled = [part.labels(dim) for part in holders.values() if dim in part.variables]
    sizes = {part.sizes[dim] for part in holders.values()}
    if len(sizes) == 1 and all(labelled[0].equals(other) for other in labelled):
        return sizes.pop(), labelled[0] if labelled else None, {}
    each = [part.labels(dim) for part in holders.values()]
    if len({index.dtype.kind in "iuf" for index in each}) > 1 or not all(index.is_unique for index in each):
        examples = first_few(f"{list(index[:2])} in {label!r}" for label, index in zip(holders, each))
        raise ValueError(f"The labels along {dim!r} repeat or are of different kinds: {examples}. {_TREE_HINT}")
    union = each[0].append(each[1:]).unique()
    union = union.sort_values() if union.dtype.kind in "iufmM" else union
    places = {label: union.get_indexer(own) for label, own in zip(holders, each) if not own.equals(union)}
    return len(union), union, places


def _coordinates_of(index: pd.Index, dim: Hashable, parts: Mapping[Any, Part]) -> xr.Coordinates:
    if isinstance(index, pd.MultiIndex):
        return xr.Coordinates.from_pandas_multiindex(index, dim)
    dtypes = {part.variables[dim].dtype for part in parts.values() if dim in part.variables}
    is_text = bool(dtypes) and all(dtype.kind == "U" for dtype in dtypes)  # pandas holds these as objects.
    return xr.Coordinates({dim: np.array(index.tolist(), str) if is_text else index.rename(dim)})


def _common_dims(name: Hashable, found: Mapping[Any, xr.Variable]) -> tuple[Hashable, ...]:
    first_label, first = next(iter(found.items()))
    for label, variable in found.items():
        if set(variable.dims) != set(first.dims) or _is_text(variable.dtype) != _is_text(first.dtype):
            raise ValueError(
                f"{name!r} is {first.dtype} along {first.dims} in {first_label!r} but {variable.dtype} along "
                f"{variable.dims} in {label!r}, so one array cannot hold both. {_TREE_HINT}"
            )
    return first.dims


def _data(variable: xr.Variable, dims: tuple[Hashable, ...]) -> Any:
    variable = variable if variable.dims == dims else variable.transpose(*dims)
    return variable.data if is_lazy(variable) else np.asarray(variable.values)


def _if_same(
    dims: tuple[Hashable, ...],
    shape: tuple[int, ...],
    found: Mapping[Any, xr.Variable],
    places: list[Places],
    arrays: list[Any],
) -> Any:
    """A coordinate's values, if they are the same in every part that has it."""
    if all(place is None for own in places for place in own):
        first = next(iter(found.values()))
        return first.data if all(first.equals(other.transpose(*dims)) for other in found.values()) else None
    each = map(_frame(shape, arrays).padded, arrays, places)
    first = xr.Variable(dims, next(each))
    return first.data if all(first.equals(xr.Variable(dims, other)) for other in each) else None


def _frame(shape: tuple[int, ...], arrays: Sequence[Any]) -> Frame:
    dtype = np.result_type(*{array.dtype for array in arrays if array is not None})
    if dtype.kind in "biu" and any(array is None or array.shape != shape for array in arrays):
        dtype = np.result_type(dtype, np.float32)
    return Frame(shape, dtype, "" if _is_text(dtype) else "NaT" if dtype.kind in "mM" else np.nan)


def _lazily(frame: Frame, places: Sequence[Places], arrays: Sequence[Any], gather: Gather | None) -> Any:
    if gather is not None and (gathered := gather(frame, places, arrays)) is not None:
        return gathered
    padded = [None if array is None else frame.padded(array, own) for array, own in zip(arrays, places)]
    if any(array is None for array in padded):
        blank = np.full_like(next(array for array in padded if hasattr(array, "chunks")), frame.filler)
        padded = [blank if array is None else array for array in padded]
    return np.stack(padded)  # type: ignore[arg-type]


def _is_text(dtype: Any) -> bool:
    return dtype.kind in "OUST"


def _shared(attributes: list[dict[Any, Any]]) -> dict[Any, Any]:
    first, *others = attributes
    texts = {key: repr(value) for key, value in first.items()}
    return {key: first[key] for key, text in texts.items() if all(key in o and repr(o[key]) == text for o in others)}

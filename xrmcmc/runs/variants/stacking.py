"""An outer concat of Datasets that may differ in variables, labels and sizes."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.runs.labels import labels_along

_TREE_HINT = "Keep such runs in a tree, xr.DataTree.from_dict(runs), where .mcmc works too."


def stack(datasets: Mapping[Any, xr.Dataset], dim: Hashable) -> xr.Dataset:
    """An outer concat that keeps the order of labels, and only the attributes that all share."""
    indexes = _united_indexes(datasets)
    padded = [_reindexed(dataset, indexes) for dataset in datasets.values()]
    variables, coordinates = {}, {name for dataset in padded for name in dataset.coords}
    for name in dict.fromkeys(name for dataset in padded for name in dataset.variables):
        found = {
            label: dataset.variables[name] for label, dataset in zip(datasets, padded) if name in dataset.variables
        }
        first_label, first = next(iter(found.items()))
        for label, variable in found.items():
            if set(variable.dims) != set(first.dims) or _is_text(variable) != _is_text(first):
                raise ValueError(
                    f"{name!r} is {first.dtype} along {first.dims} in {first_label!r} but {variable.dtype} along "
                    f"{variable.dims} in {label!r}, so one array cannot hold both. {_TREE_HINT}"
                )
        attributes = _shared([variable.attrs for variable in found.values()])
        if name in coordinates and (name in indexes or all(first.equals(variable) for variable in found.values())):
            variables[name] = first.copy(deep=False)
        else:
            blank = None if len(found) == len(padded) else _blank(first)
            parts = [found.get(label, blank).transpose(*first.dims).data for label in datasets]  # type: ignore[union-attr]
            variables[name] = xr.Variable((dim, *first.dims), np.stack(parts))
        variables[name].attrs, variables[name].encoding = attributes, {}
    stacked = {name: index for dataset in padded for name, index in dataset.xindexes.items()}
    labels = xr.Coordinates({name: variables[name] for name in variables if name in coordinates}, stacked)
    data = {name: variable for name, variable in variables.items() if name not in coordinates}
    result = xr.Dataset(data, labels, _shared([dataset.attrs for dataset in padded]))
    return result.assign_coords({dim: list(datasets)})


def _united_indexes(datasets: Mapping[Any, xr.Dataset]) -> dict[Hashable, pd.Index]:
    """The labels of every dimension that has any or whose size differs, in order of appearance."""
    united = {}
    for dim in dict.fromkeys(dim for dataset in datasets.values() for dim in dataset.sizes):
        holders = {label: dataset for label, dataset in datasets.items() if dim in dataset.sizes}
        labelled = [labels_along(dataset, dim) for dataset in holders.values() if dim in dataset.variables]
        if len({dataset.sizes[dim] for dataset in holders.values()}) == 1:
            if not labelled:
                continue
            if all(labelled[0].equals(other) for other in labelled):
                united[dim] = labelled[0]
                continue
        each = [labels_along(dataset, dim) for dataset in holders.values()]
        if len({index.dtype.kind in "iuf" for index in each}) > 1 or not all(index.is_unique for index in each):
            examples = first_few(f"{list(index[:2])} in {label!r}" for label, index in zip(holders, each))
            raise ValueError(f"The labels along {dim!r} repeat or are of different kinds: {examples}. {_TREE_HINT}")
        union = each[0].append(each[1:]).unique()
        united[dim] = union.sort_values() if union.dtype.kind in "iufmM" else union
    return united


def _reindexed(dataset: xr.Dataset, indexes: dict[Hashable, pd.Index]) -> xr.Dataset:
    wanted = {}
    for dim, index in indexes.items():
        if dim in dataset.sizes and dim not in dataset.variables:
            own = index if len(index) == dataset.sizes[dim] else np.arange(dataset.sizes[dim])
            dataset = dataset.assign_coords({dim: own})
        if dim in dataset.sizes and not labels_along(dataset, dim).equals(index):
            wanted[dim] = index.rename(dim)
    if not wanted:
        return dataset
    touched = {name: v for name, v in dataset.variables.items() if name not in indexes and set(v.dims) & set(wanted)}
    dataset = dataset.assign({name: v.astype(np.float32) for name, v in touched.items() if v.dtype == bool})
    return dataset.reindex(wanted, copy=False, fill_value={name: "" for name, v in touched.items() if _is_text(v)})


def _is_text(variable: xr.Variable) -> bool:
    return variable.dtype.kind in "OUST"


def _blank(like: xr.Variable) -> xr.Variable:
    if like.dtype.kind in "biu":
        return xr.full_like(like, np.nan, np.result_type(like.dtype, np.float32))
    return xr.full_like(like, "" if _is_text(like) else "NaT" if like.dtype.kind in "mM" else np.nan)


def _shared(attributes: list[dict[Any, Any]]) -> dict[Any, Any]:
    first, *others = attributes
    return {key: value for key, value in first.items() if all(key in o and repr(o[key]) == repr(value) for o in others)}

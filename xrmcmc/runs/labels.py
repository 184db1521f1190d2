"""Labels of elements, chains and runs."""

import json
from collections.abc import Collection, Container, Hashable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from xrmcmc.runs.conventions import (
    CHAIN,
    FACTOR_ATTRIBUTE,
    GROUP_ATTRIBUTE,
    KEYED_ATTRIBUTE,
    PARENT_CHAIN,
    PART,
    is_mark,
)
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variables import element_dims


def labels_along(run: xr.Dataset, dim: Hashable) -> pd.Index:
    """A dimension's labels; positions where it has none."""
    if dim in run.variables:
        return run.variables[dim].to_index()
    return pd.RangeIndex(run.sizes[dim], name=dim) if dim in run.sizes else pd.Index(["real", "imag"], name=PART)


def element_labels(run: xr.Dataset, name: Hashable, dims: tuple[Hashable, ...] | None = None) -> list[str]:
    """Labels such as `theta[Choate]`, in C order of the variable's dimensions other than chain and draw."""
    dims = element_dims(run.variables[name]) if dims is None else dims
    if not dims:
        return [str(name)]
    texts = [_texts(labels_along(run, dim)) for dim in dims]
    inner = texts[0] if len(dims) == 1 else map(",".join, product(*texts))
    start = f"{name}["
    return [f"{start}{text}]" for text in inner]


def _texts(labels: pd.Index) -> list[str]:
    if isinstance(labels, pd.MultiIndex):
        return [",".join(map(str, label)) for label in labels]
    if isinstance(labels, pd.DatetimeIndex) or labels.dtype == np.float32:
        return list(labels.astype(str))
    return list(map(str, labels.tolist()))


def chain_names(run: xr.Dataset) -> list[str]:
    """What to call each chain in a message: a half-chain goes by its parent's label."""
    parents = run.variables.get(PARENT_CHAIN)
    if parents is not None and parents.dims == (CHAIN,):
        return list(map(str, parents.values.tolist()))
    return _texts(labels_along(run, CHAIN))


def factor_names(run: xr.Dataset, dims: tuple[Hashable, ...]) -> list[Hashable]:
    """The factors that lie along exactly these dimensions, in their order."""
    found = {name: v for name, v in run.variables.items() if v.dims == dims and FACTOR_ATTRIBUTE in v.attrs}
    return sorted((name for name in found if name in run.coords), key=lambda n: str(found[n].attrs[FACTOR_ATTRIBUTE]))


def groups_along(run: xr.Dataset, dim: Hashable) -> list[Hashable]:
    """The coordinates along a dimension that were given to `groupby`: one name, or several as JSON."""
    text = run.variables[dim].attrs.get(GROUP_ATTRIBUTE, "") if dim in run.variables else ""
    names = json.loads(text) if text.startswith('["') and text not in run.variables else [text]
    return [name for name in names if name != dim and name in run.variables and run.variables[name].dims == (dim,)]


def run_groups(runs: Runs) -> list[Hashable]:
    """The coordinates that the runs were grouped by."""
    return [name for dim in runs.dims for name in groups_along(runs.data, dim)]


def run_factors(runs: Runs) -> dict[Hashable, pd.Index]:
    """Each run's level of each factor, those that it was grouped by first."""
    names = [*run_groups(runs), *(name for dim in runs.dims for name in factor_names(runs.data, (dim,)))]
    return {name: _of_each_run(runs, name) for name in dict.fromkeys(names)}


def _of_each_run(runs: Runs, name: Hashable) -> pd.Index:
    """Each run's label in a run dimension, or in a coordinate along one."""
    if name in runs.dims:
        dim, labels = name, labels_along(runs.data, name).to_flat_index()
    else:
        (dim,), labels = runs.data.variables[name].dims, pd.Index(runs.data.variables[name].values)
    return labels if len(runs.dims) == 1 else labels[np.indices(runs.shape)[runs.dims.index(dim)].ravel()]


def run_levels(runs: Runs, taken: Container[Hashable] = (), *, with_names: bool = False) -> dict[Hashable, pd.Index]:
    """Each run's labels in a table: along each run dimension, its groups, its name and its other factors.

    A factor is left out if the table has `taken` its name. A name that only spells out the factors is left out too,
    unless `with_names` is set.
    """
    data, levels = runs.data, dict[Hashable, pd.Index]()
    for dim in runs.dims:
        groups = groups_along(data, dim)
        factors = [name for name in factor_names(data, (dim,)) if name not in groups and name not in taken]
        own = {name: _of_each_run(runs, name) for name in (*groups, dim, *factors)}
        if not with_names and len(own) > 1 and dim in data.variables and KEYED_ATTRIBUTE in data.variables[dim].attrs:
            told_apart = len(set(zip(*(labels.tolist() for name, labels in own.items() if name != dim))))
            if told_apart == data.sizes[dim]:
                del own[dim]
        levels |= own
    return levels


def run_names(runs: Runs) -> list[str]:
    """What to call each run in a message; empty for a single run."""
    return [", ".join(map(str, labels)) for labels in zip(*(_of_each_run(runs, dim) for dim in runs.dims))] or [""]


def within(text: str, run_name: str) -> str:
    """Say in which run something is, where there are several.

    >>> within("mu", "pooled"), within("mu", "")
    ('mu in pooled', 'mu')
    """
    return f"{text} in {run_name}" if run_name else text


def coordinates_along(
    run: xr.Dataset, dims: Collection[Hashable], new: Mapping[Any, Any] | None = None
) -> xr.Coordinates:
    """The run's coordinates that lie along the given dimensions only, and new ones. A 1-D array makes a dimension."""
    return xr.Coordinates(*_coordinates(run, dims, new or {}))


def labelled(
    variables: Mapping[Hashable, xr.Variable],
    run: xr.Dataset,
    dims: Collection[Hashable],
    new: Mapping[Any, Any],
    attributes: Mapping[Any, Any],
) -> xr.Dataset:
    """A Dataset of the variables, with the `coordinates_along` those dimensions."""
    coordinates, indexes = _coordinates(run, dims, new)
    # Unlike Dataset's constructor this route aligns nothing, which saves a small call a fifth of its time.
    result = xr.Coordinates({**variables, **coordinates}, indexes).to_dataset().reset_coords(list(variables))
    result.attrs = dict(attributes)
    return result


def _coordinates(
    run: xr.Dataset, dims: Collection[Hashable], new: Mapping[Any, Any]
) -> tuple[dict[Hashable, xr.Variable], dict[Hashable, xr.Index]]:
    dims, coordinates = set(dims), run.coords
    variables = {
        name: variable
        for name, variable in run.variables.items()
        if dims.issuperset(variable.dims) and name in coordinates and name not in new and not is_mark(name)
    }
    indexes = {name: index for name, index in run.xindexes.items() if name in variables} if variables else {}
    for name, labels in new.items():
        if isinstance(labels, xr.Variable):
            variables[name] = labels
        elif labels.ndim:
            indexes[name] = PandasIndex(labels, name, labels.dtype)
            variables.update(indexes[name].create_variables())
        else:
            variables[name] = xr.Variable((), labels)
    return variables, indexes

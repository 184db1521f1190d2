"""Stacking unlike runs along one dimension, and grouping."""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.problems import first_few, require_choice
from xrmcmc.run import conventions as names
from xrmcmc.run.conventions import CHAIN, DRAW, VARIANT
from xrmcmc.run.labels import element_labels, labels_along
from xrmcmc.run.prepare import as_run, element_dims, is_lazy, with_draws
from xrmcmc.run.survey import Survey

_TREE_HINT = "Keep such runs in a tree, xr.DataTree.from_dict(runs), where .mcmc works too."


def combine_runs(runs: Mapping[Any, xr.Dataset], dim: str = VARIANT) -> xr.Dataset:
    """One Dataset with the runs along `dim`, padded with NaN and marked where they have draws."""
    if not runs:
        raise ValueError("There are no runs to combine. Pass a dict such as {'pooled': run}.")
    surveys = {name: Survey(run) for name, run in runs.items()}
    for name, survey in surveys.items():
        if dim in survey.run.sizes:
            raise ValueError(f"{name!r} already has a {dim!r} dimension. Select one run of it with .sel({dim}=...).")
    if len({survey.is_split for survey in surveys.values()}) > 1:
        raise ValueError("Some of these runs are split and some are not. Combine them first, then split().")
    every = list(dict.fromkeys(name for survey in surveys.values() for name in survey.run.data_vars))
    prepared = {name: _with_marks(survey, every, dim) for name, survey in surveys.items()}
    result = stack(prepared, dim)

    removed = [str(name) for name, run in prepared.items() if names.WARMUP_REMOVED in run.variables]
    if 0 < len(removed) < len(runs):
        result = names.with_attributes(result, DRAW, {names.REMOVED_FROM_ATTRIBUTE: json.dumps(removed)})
    return result


def with_variant_coordinates(runs: xr.Dataset, coordinates: Mapping[str, Any]) -> xr.Dataset:
    """Add labels along `variant`, each given as a list in order or as a dict by name."""
    variants = runs[VARIANT].values.tolist()
    for name, labels in coordinates.items():
        if name in runs.data_vars or name in runs.sizes:
            raise ValueError(f"{name!r} is already a variable or a dimension of the runs. Choose another name.")
        if isinstance(labels, Mapping):
            labels = [labels[variant] for variant in variants if variant in labels]
        if isinstance(labels, str) or np.shape(labels) != (len(variants),):
            raise ValueError(f"{name!r} needs one label for each of {first_few(map(repr, variants), shown=8)}.")
        runs = runs.assign_coords({name: (VARIANT, list(labels))})
    return runs


def _with_marks(survey: Survey, every_variable: list[Hashable], dim: str) -> xr.Dataset:
    run = survey.run.drop_vars([dim, *names.MARKS], errors="ignore")
    if not labels_along(run, CHAIN).is_unique:
        run = run.assign_coords({CHAIN: np.arange(run.sizes[CHAIN])})
    unexplained = survey.is_settled and any(layout.unexplained for layout in survey.layouts.flat)
    for mark, place in (
        (names.WARMUP_REMOVED, names.mark_warmup_removed),
        (names.ENSEMBLE, names.mark_ensemble),
    ):
        if (has := survey.marked(mark).values).all():
            run = place(run)
        elif has.any():
            run[mark] = xr.Variable(survey.frame.dims, np.where(has, 1.0, np.nan))
    if names.VARIANT_RECORD not in run.variables:
        record = {
            "attrs": run.attrs,
            "lacks": [name for name in every_variable if name not in run.variables and name not in names.MARKS],
            "undefined": [] if survey.has_variants else _all_nan_labels(run),
            "unexplained": unexplained,
        }
        run[names.VARIANT_RECORD] = xr.Variable((), np.array(json.dumps(record, default=_plain), dtype=object))
    return run.assign({names.PRESENT: survey.presence()})


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") and not np.iscomplexobj(value) else str(value)


def _all_nan_labels(run: xr.Dataset) -> list[str]:
    """Once padded, an element that is all NaN would pass for one that the run lacks."""
    found = []
    for name, variable in with_draws(run).items():
        if variable.dtype.kind == "f" and not is_lazy(variable):
            values = variable.transpose(*element_dims(variable), ...).values
            axes = tuple(range(len(element_dims(variable)), values.ndim))
            first_draw: Any = (..., *(0,) * len(axes))
            if np.isnan(values[first_draw]).any():
                found += list(np.compress(np.isnan(values).all(axis=axes).ravel(), element_labels(run, name)))
    return found


def stack(datasets: Mapping[Any, xr.Dataset], dim: str) -> xr.Dataset:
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


def groupby(run: xr.Dataset, name: Hashable) -> xr.Dataset:
    """Make each group a run of its own, and have results labelled by group."""
    run = as_run(run)
    labels = [key for key, v in run.variables.items() if v.ndim == 1 and not names.is_statistic(key)]
    if name in run.coords and not run.variables[name].ndim:
        run = run.expand_dims(name)
    else:
        require_choice("group", name, list(dict.fromkeys([*run.sizes, *labels])))
    if name == DRAW:
        raise ValueError("Single draws cannot be groups. Group by a coordinate along 'draw', or use running().")
    dim = name if name in run.sizes else run.variables[name].dims[0]
    if dim in (CHAIN, DRAW):
        codes, groups = pd.factorize(run[name].values, use_na_sentinel=False)
        new = "group" if name in (CHAIN, names.PARENT_CHAIN) else str(name)
        parts = {group: run.isel({dim: codes == code}) for code, group in enumerate(groups.tolist())}
        parts = {group: _renumbered(part.drop_vars(new, errors="ignore"), dim) for group, part in parts.items()}
        run, dim, name = combine_runs(parts, new), new, new
    elif name != dim and name not in run.xindexes:
        run = run.set_coords(name).set_xindex([name])
    return names.with_attributes(run, dim, {names.GROUP_ATTRIBUTE: str(name)})


def _renumbered(part: xr.Dataset, dim: Hashable) -> xr.Dataset:
    """Groups of chains that keep their labels would need padding as large as the run times the groups."""
    if dim != CHAIN or part.sizes[CHAIN] > 1:
        return part
    return part.assign_coords({CHAIN: (CHAIN, [0], part[CHAIN].attrs)})

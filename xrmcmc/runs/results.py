"""The coordinates and row labels of results."""

import json
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.runs.conventions import CHAIN, GROUP_ATTRIBUTE, VARIANT, VARIANT_RECORD
from xrmcmc.runs.labels import PARAMETER, element_labels, labels_along
from xrmcmc.runs.prepare import element_dims, is_lazy
from xrmcmc.runs.survey import Survey


def result_coordinates(
    run: xr.Dataset, dims: Collection[Hashable], new: Mapping[Any, Any] | None = None
) -> xr.Coordinates:
    """The run's coordinates that lie along the given dimensions only, and new ones. A 1-D array makes a dimension."""
    new, dims = new or {}, set(dims)
    variables = {
        name: variable
        for name, variable in run.variables.items()
        if dims.issuperset(variable.dims) and name in run.coords and name not in new
    }
    indexes = {name: index for name, index in run.xindexes.items() if name in variables} if variables else {}
    for name, labels in new.items():
        if isinstance(labels, xr.Variable):
            variables[name] = labels
        elif labels.ndim:
            indexes[name] = xr.indexes.PandasIndex(labels, name, labels.dtype)
            variables.update(indexes[name].create_variables())
        else:
            variables[name] = xr.Variable((), labels)
    return xr.Coordinates(variables, indexes)


def run_levels(survey: Survey) -> dict[Hashable, pd.Index]:
    """Each run's label along each run dimension, after its group's where it was grouped."""
    run, levels = survey.run, {}
    for dim, positions in zip(survey.dims, np.indices(survey.shape)):
        group = run.variables[dim].attrs.get(GROUP_ATTRIBUTE) if dim in run.variables else None
        if group in run.variables and group != dim:
            levels[group] = pd.Index(run.variables[group].values)[positions.ravel()]
        levels[dim] = labels_along(run, dim).to_flat_index()[positions.ravel()]
    return levels


def run_names(survey: Survey) -> list[str]:
    """What to call each run in a message; empty for a lone run."""
    levels = run_levels(survey)
    return [", ".join(map(str, labels)) for labels in zip(*(levels[dim] for dim in survey.dims))] or [""]


def row_index(survey: Survey, rows: tuple[np.ndarray, ...], labels: list[str], chains: pd.Index | None) -> pd.Index:
    """The index of a table with rows at (run, element[, chain])."""
    parameters = pd.Index(labels, name=PARAMETER)
    parts = [(name, level, rows[0]) for name, level in run_levels(survey).items()]
    parts.append((PARAMETER, parameters, rows[1]))
    if chains is not None:
        parts.append((CHAIN, chains, rows[2]))
    if len(parts) == 1:
        return parameters if len(rows[1]) == len(labels) else parameters[rows[1]]
    # Levels in order of appearance keep the codes sorted, so that .loc needs no sort_index first.
    factors = [level.factorize(use_na_sentinel=False) for _, level, _ in parts]
    return pd.MultiIndex(
        [uniques for _, uniques in factors],
        [codes[positions] for (codes, _), (_, _, positions) in zip(factors, parts)],
        names=[name for name, _, _ in parts],
        verify_integrity=False,
    )


def variant_records(survey: Survey) -> list[dict[str, Any]]:
    """What `combine` recorded of each run."""
    record = survey.run.variables.get(VARIANT_RECORD)
    if record is None or is_lazy(record) or not set(record.dims) <= set(survey.dims):
        return [{} for _ in np.ndindex(survey.shape)]
    texts = record.set_dims(dict(zip(survey.dims, survey.shape))).values.ravel()
    return [json.loads(text) if isinstance(text, str) and text else {} for text in texts]


def undefined_labels(survey: Survey) -> list[list[str]]:
    """Per run, the elements that it has, but only as NaN."""
    return [record.get("undefined", []) for record in variant_records(survey)]


def may_lack(survey: Survey, labels: Sequence[str]) -> np.ndarray:
    """Per (run, element), whether nothing but NaN would mean that the run lacks it, and so is no fault."""
    undefined = undefined_labels(survey)
    lacks = np.full((len(undefined), len(labels)), survey.has_variants)
    for row, own in zip(lacks, undefined):
        if own:
            row &= ~np.isin(labels, own)
    return lacks


def labels_of(survey: Survey, variables: Mapping[Hashable, xr.Variable]) -> list[str]:
    """The labels of one run's elements, variable by variable."""
    run, runs = survey.run, survey.dims
    return [label for name, v in variables.items() for label in element_labels(run, name, element_dims(v, runs))]


def join_tables(survey: Survey, tables: Sequence[pd.DataFrame | None]) -> pd.DataFrame:
    """Each run's table, where it has one, under the run's labels."""
    present = [position for position, table in enumerate(tables) if table is not None]
    if not survey.dims:
        return tables[0]
    levels = run_levels(survey)
    keys = [tuple(level[position] for level in levels.values()) for position in present]
    return pd.concat([tables[position] for position in present], keys=keys, names=list(levels))


def under_variants(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The tables of a tree's children as one. A child's own variants are named like paths: `child/variant`."""
    parts = {}
    for name, table in tables.items():
        if VARIANT in table.index.names:
            groups = table.groupby(level=VARIANT, sort=False)
            parts.update({f"{name}/{inner}": rows.droplevel(VARIANT) for inner, rows in groups})
        else:
            parts[name] = table
    return pd.concat(parts, names=[VARIANT])

"""Combining unlike runs along one dimension, with the marks that keep each as it was."""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT
from xrmcmc.runs.labels import element_labels, labels_along
from xrmcmc.runs.prepare import element_dims, is_lazy, with_draws
from xrmcmc.runs.stacking import stack
from xrmcmc.runs.survey import Survey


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

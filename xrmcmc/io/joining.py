"""Several files as the chains of one run, unless they show that they come from different models."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.runs.conventions import CHAIN, DRAW, KEY_ATTRIBUTE, PRESENT, VARIANT_RECORD, group_of
from xrmcmc.runs.marks import mark_foreign, mark_present

_REMEDY = "Load them apart, and join them with xrmcmc.combine."
# Words in the names of attributes that differ between two runs of one model.
_PER_RUN = (
    "source_files",
    "seed",
    "time",
    "created",
    "date",
    "version",
    "sampler",
    "status",
    "tuning",
    "chain",
    "draws",
    "warmup",
)


def join_chains(runs: Sequence[xr.Dataset], paths: Sequence[Path]) -> xr.Dataset:
    """One run from several files' chains, which are renumbered if their labels collide."""
    if len(runs) == 1:
        return runs[0]
    for run, path in zip(runs, paths):
        if DRAW not in run.dims:
            raise ValueError(f"{path} has no dimension {DRAW!r}, so it is no chain. Load it on its own.")
    groups = dict.fromkeys(place[0] for run in runs for name in run.data_vars if (place := group_of(name)))
    own_chains = [f"{group}_{CHAIN}" for group in groups if any(f"{group}_{CHAIN}" in run.dims for run in runs)]
    own_dims = [*own_chains, *(f"{group}_{DRAW}" for group in groups)]
    posteriors = [run.drop_dims(own_dims, errors="ignore") for run in runs]
    for run, path in zip(posteriors[1:], paths[1:]):
        _require_same_model(posteriors[0], run, (paths[0], path))
    _warn_of_other_attributes(runs, paths)

    posteriors = [mark_foreign(_with_chain_dimension(run)) for run in posteriors]
    if not all(PRESENT in run and run[PRESENT].notnull().any() for run in posteriors):
        # One file has empty chains or draws for no known reason, and a mark would call them padding.
        posteriors = [run.drop_vars(PRESENT, errors="ignore") for run in posteriors]
    joined = _concatenate(posteriors, CHAIN)
    for dim in own_chains:  # Such as the draws from the prior.
        parts = [run[[name for name in run.data_vars if dim in run[name].dims]] for run in runs if dim in run.dims]
        joined = joined.assign(_concatenate(parts, dim))
    return mark_present(joined) if PRESENT in joined else joined


def require_same_names(first: Iterable[Hashable], other: Iterable[Hashable], paths: tuple[object, object]) -> None:
    """Refuse to take files for chains of one run unless they hold the same quantities."""
    if differing := set(first) ^ set(other):
        raise ValueError(
            f"{paths[0]} and {paths[1]} come from different models: only one of them has "
            f"{first_few(sorted(map(str, differing)))}. {_REMEDY}"
        )


def _concatenate(runs: Sequence[xr.Dataset], dim: str) -> xr.Dataset:
    joined = xr.concat(runs, dim, data_vars="minimal", coords="minimal", compat="override", join="outer")
    if not joined.get_index(dim).is_unique:
        joined[dim] = dim, np.arange(joined.sizes[dim]), joined[dim].attrs
    return joined


def _require_same_model(first: xr.Dataset, other: xr.Dataset, paths: tuple[Path, Path]) -> None:
    require_same_names(_contents(first), _contents(other), paths)
    ours, theirs = _model_record(first.attrs), _model_record(other.attrs)
    differing = [key for key in ours if ours[key] != theirs.get(key, ours[key])]
    for name, variable in first.variables.items():
        is_fixed = name not in (CHAIN, VARIANT_RECORD) and not {CHAIN, DRAW} & set(variable.dims)
        if is_fixed and not variable.equals(other.variables.get(name, variable)):
            differing.insert(0, (repr(name),))
    if differing:
        raise ValueError(
            f"{paths[0]} and {paths[1]} come from different models: they differ in {differing[0][0]}. {_REMEDY}"
        )


def _contents(run: xr.Dataset) -> list[str]:
    """Each variable with its element dimensions. Marks count, as they change what a chain means."""
    sizes = {
        name: {dim: size for dim, size in run.variables[name].sizes.items() if dim not in (CHAIN, DRAW)}
        for name in run.data_vars
    }
    return [f"{name}{own or ''}" for name, own in sizes.items() if name != PRESENT]


def _model_record(attrs: Mapping[Any, Any]) -> dict[tuple[str, ...], object]:
    """What the attributes say of the model. A key names an entry for a message, then what two files must share for
    it to be compared: checksums of code hold for one version of Python, and densities for one point.
    """
    record: dict[tuple[str, ...], object] = {(repr(key),): str(attrs.get(key)) for key in ("model", KEY_ATTRIBUTE)}
    try:
        fingerprint = dict(json.loads(attrs["sampler_settings"])["fingerprint"])
    except (KeyError, TypeError, ValueError):
        return record
    record |= {(f"their {key}",): fingerprint[key] for key in ("parameters", "data") if key in fingerprint}
    record |= {("their functions", python): code for python, code in fingerprint.get("code", {}).items()}
    if "start" in fingerprint and fingerprint.get("probes"):
        record["their density at one point", str(fingerprint["start"])] = f"{fingerprint['probes'][0]:.8g}"
    return record


def _warn_of_other_attributes(runs: Sequence[xr.Dataset], paths: Sequence[Path]) -> None:
    """An attribute such as `prior_scale` may tell two models apart, but only its author knows."""
    keys = dict.fromkeys(key for run in runs for key in run.attrs if not any(w in str(key).lower() for w in _PER_RUN))
    if differing := [repr(key) for key in keys if len({repr(run.attrs.get(key)) for run in runs}) > 1]:
        warn(
            f"The files {first_few(paths)} are read as chains of one run, but their attributes differ in "
            f"{first_few(differing)}. If they come from different models, use xrmcmc.combine."
        )


def _with_chain_dimension(run: xr.Dataset) -> xr.Dataset:
    if CHAIN not in run.dims:
        label = run[CHAIN].item() if CHAIN in run.coords else 0
        run = run.drop_vars(CHAIN, errors="ignore")
        run = run.assign({k: v.expand_dims(CHAIN) for k, v in run.data_vars.items() if DRAW in v.dims})
        run = run.assign_coords({CHAIN: [label]})
    return run.assign_coords({dim: run[dim] for dim in (CHAIN, DRAW)})

"""From a matrix of draws to the variables, coordinates and marks of a run."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.io.tables.names import Group, require_same_columns
from xrmcmc.runs.conventions import CHAIN, DRAW, PRESENT
from xrmcmc.runs.marks import presence_values

Variables = dict[Hashable, xr.Variable]
_FEW_COLUMNS = 64


def element_dims(name: Hashable, rank: int) -> tuple[str, ...]:
    """The names of dimensions that came without any."""
    return tuple(f"{name}_dim_{axis}" for axis in range(rank))


def empty_matrix(rows: int, columns: int) -> np.ndarray:
    """Room for rows of draws. In a narrow one each column is contiguous, as its variable will want."""
    return np.empty((rows, columns), order="F" if columns <= _FEW_COLUMNS else "C")


def cut_variables(matrix: Any, groups: Mapping[str, Group], dims: tuple[Hashable, ...]) -> Variables:
    """Views of a matrix whose last axis holds each group's columns in turn, with their coordinates."""
    variables: Variables = {}
    stop = 0
    for name, group in groups.items():
        start, stop = stop, stop + len(group.columns)
        if not (group.labels or group.is_complex):
            variables[name] = xr.Variable(dims, matrix[..., start], fastpath=True)
            continue
        values = join_parts(matrix[..., start:stop]) if group.is_complex else matrix[..., start:stop]
        values = values.reshape(*matrix.shape[:-1], *map(len, group.labels))
        own = element_dims(name, len(group.labels))
        variables[name] = xr.Variable(dims + own, values, fastpath=True)
        variables.update({dim: xr.Variable(dim, labels) for dim, labels in zip(own, group.labels)})
    return variables


def join_parts(parts: Any) -> Any:
    """Complex numbers from real and imaginary parts that alternate along the last axis."""
    dtype = np.result_type(parts.dtype, np.complex64)
    if not isinstance(parts, np.ndarray):
        return parts.rechunk({parts.ndim - 1: -1}).view(dtype)
    return (parts if parts.strides[-1] == parts.itemsize else np.ascontiguousarray(parts)).view(dtype)


def presence(present: np.ndarray, dims: tuple[Hashable, ...]) -> Variables:
    """The mark that tells padding from a sampler's NaN, if there is any padding."""
    if present.all():
        return {}
    return {PRESENT: xr.Variable(dims, presence_values(present))}


def join_chains(runs: Sequence[xr.Dataset], paths: Sequence[Path]) -> xr.Dataset:
    """One run from several files' chains, which are renumbered if their labels collide."""
    if len(runs) == 1:
        return runs[0]
    first = runs[0]
    for run, path in zip(runs, paths):
        if DRAW not in run.dims:
            raise ValueError(f"{path} has no dimension {DRAW!r}, so it is no chain. Load it on its own.")
        require_same_columns(_contents(first), _contents(run), (paths[0], path))
        differing = ["model"] if str(first.attrs.get("model")) != str(run.attrs.get("model")) else []
        for name, variable in first.variables.items():
            fixed = name != CHAIN and not {CHAIN, DRAW} & set(variable.dims)
            if fixed and not variable.equals(run.variables.get(name, variable)):
                differing.append(str(name))
        if differing:
            raise ValueError(
                f"{paths[0]} and {path} come from different models: they differ in {differing[0]!r}. "
                "Load them apart, and join them with xrmcmc.combine."
            )
    runs = [_with_chain_dimension(run) for run in runs]
    if any(PRESENT in run or not run[DRAW].variable.equals(runs[0][DRAW].variable) for run in runs):
        runs = [_with_presence(run) for run in runs]
    joined = xr.concat(runs, CHAIN, data_vars="minimal", coords="minimal", compat="override", join="outer")
    if not joined.get_index(CHAIN).is_unique:
        joined[CHAIN] = CHAIN, np.arange(joined.sizes[CHAIN]), joined[CHAIN].attrs
    return joined


def _contents(run: xr.Dataset) -> list[str]:
    """Each variable with its element dimensions. Marks count, as they change what a chain means."""
    sizes = {
        name: {dim: size for dim, size in run.variables[name].sizes.items() if dim not in (CHAIN, DRAW)}
        for name in run.data_vars
    }
    return [f"{name}{own or ''}" for name, own in sizes.items() if name != PRESENT]


def _with_chain_dimension(run: xr.Dataset) -> xr.Dataset:
    if CHAIN not in run.dims:
        label = run[CHAIN].item() if CHAIN in run.coords else 0
        run = run.drop_vars(CHAIN, errors="ignore")
        run = run.assign({k: v.expand_dims(CHAIN) for k, v in run.data_vars.items() if DRAW in v.dims})
        run = run.assign_coords({CHAIN: [label]})
    return run.assign_coords({dim: run[dim] for dim in (CHAIN, DRAW)})


def _with_presence(run: xr.Dataset) -> xr.Dataset:
    if PRESENT in run:
        return run
    return run.assign({PRESENT: ((CHAIN, DRAW), np.ones((run.sizes[CHAIN], run.sizes[DRAW]), np.float32))})

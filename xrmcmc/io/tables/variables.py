"""From a matrix of draws to the variables and coordinates of a run."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.io.tables.names import Group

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

"""What a run records, and how the recorded arrays become a labelled Dataset."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xrmcmc.models.model import Model
from xrmcmc.models.parameters import LARGEST_INTEGER
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY, PRESENT, WARMUP_REMOVED, is_log_likelihood, is_statistic
from xrmcmc.runs.marks import mark_warmup_removed, presence_values
from xrmcmc.sampling.settings import Settings
from xrmcmc.sampling.steps.base import Step

Part = dict[str, np.ndarray]  # A stretch of draws: the labels under DRAW, and (chain, draw, ...) arrays.

LARGEST_CARRIED = 1_000_000  # Bigger data stay out of the run.
_COUNTS = {"treedepth": np.int64, "n_leapfrog": np.int64}


class Column(NamedTuple):
    """A recorded variable, read from `field` of the chain, or of the state of step number `step`."""

    name: str
    field: str
    step: int | None = None
    offset: int = 0
    dims: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()
    dtype: Any = float


class Recording:
    def __init__(
        self, model: Model, sweep: Sequence[Step], settings: Settings, log_lik_shape: tuple[int, ...] | None
    ) -> None:
        self.model, self.settings = model, settings
        self._labelled = {dim: len(labels) for dim, labels in model.coords.items()}
        for parameter in model.parameters.values():
            self._labelled.update(zip(parameter.declaration.dims or (), parameter.shape))
        self.columns = [
            Column(p.name, "values", None, p.start, p.dims, p.shape, np.int64 if p.is_integer else float)
            for p in model.parameters.values()
        ]
        if model.has_density:
            self.columns += [
                Column(LOG_DENSITY, "lp"),
                Column("evaluations__", "evaluations", dtype=np.int64),
            ]
        uses = Counter(field for step in sweep for field in step.statistics)
        if uses["energy"]:
            self.columns.append(Column("divergent__", "divergent", dtype=bool))
        for index, step in enumerate(sweep):
            for field in step.statistics:
                name = f"{field}__" if uses[field] == 1 else f"{field}_{step.names[0]}__"
                if any(column.name == name for column in self.columns):
                    name = f"{name[:-1]}{index}__"
                self.columns.append(Column(name, field, index, dtype=_COUNTS.get(field, float)))
        if log_lik_shape is not None:
            dims = self._dims(log_lik_shape, "observation" if len(log_lik_shape) == 1 else "log_lik_dim_{}")
            self._labelled.update(zip(dims, log_lik_shape))
            self.columns.append(Column("log_lik", "log_lik", dims=dims, shape=log_lik_shape))

    @property
    def bytes_per_draw(self) -> int:
        """For all chains together."""
        return 8 * self.settings.chains * sum(math.prod(column.shape) for column in self.columns)

    def _dims(self, shape: tuple[int, ...], otherwise: str) -> tuple[str, ...]:
        """The labelled dimension of each axis, where only one has its length."""
        dims = []
        for axis, length in enumerate(shape):
            matches = [dim for dim, size in self._labelled.items() if size == length]
            dim = matches[0] if len(matches) == shape.count(length) == 1 else otherwise.format(axis)
            while dim not in matches[:1] and self._is_taken(dim):
                dim += "_1"
            dims.append(dim)
        return tuple(dims)

    def _is_taken(self, name: str) -> bool:
        in_columns = any(name == column.name or name in column.dims for column in self.columns)
        return in_columns or name in self._labelled or name in self.model.data

    def nothing(self) -> Part:
        """A part with no draws."""
        raw = {column.name: np.empty((self.settings.chains, 0, *column.shape)) for column in self.columns}
        return self.typed(raw, 0, slice(0, 0))

    def typed(self, raw: Mapping[str, np.ndarray], first_label: int, rows: slice) -> Part:
        """Some rows of the kernels' float buffers, as a part."""
        part = {column.name: raw[column.name][:, rows].astype(column.dtype, copy=False) for column in self.columns}
        part[DRAW] = np.arange(first_label + rows.start, first_label + rows.stop)
        if LOG_DENSITY in part:
            # Among floats even an improper posterior has an edge, where chains would seem to converge.
            for name, parameter in self.model.parameters.items():
                values, edge = part[name], LARGEST_INTEGER / 16 if parameter.is_integer else 1e290
                if values.size and max(values.max(), -values.min()) > edge:
                    at_edge = (np.abs(values) > edge).reshape(*values.shape[:2], -1).any(axis=2)
                    part[LOG_DENSITY][at_edge] = np.nan
        return part

    def dataset(self, parts: Sequence[Part], attrs: Mapping[str, Any]) -> xr.Dataset:
        parts = [part for part in parts if part[DRAW].size] or parts[:1]
        variables: dict[str, Any] = {
            column.name: ((CHAIN, DRAW, *column.dims), _joined([part[column.name] for part in parts], 1))
            for column in self.columns
        }
        if any(PRESENT in part for part in parts):
            whole = [part.get(PRESENT, np.ones((self.settings.chains, part[DRAW].size), "f4")) for part in parts]
            variables[PRESENT] = (CHAIN, DRAW), _joined(whole, 1)
        variables |= self._carried()
        coords = {CHAIN: np.arange(self.settings.chains), DRAW: _joined([part[DRAW] for part in parts], 0)}
        for dims, values in variables.values():
            for dim, length in zip(dims, values.shape):
                if dim not in coords:
                    coords[dim] = self.model.coords.get(dim, np.arange(length))
        if self.settings.warmup:
            variables[WARMUP_REMOVED] = (), np.int8(1)  # Cheaper now than by assignment.
        run = xr.Dataset(variables, coords, attrs)
        return mark_warmup_removed(run) if self.settings.warmup else run

    def _carried(self) -> dict[str, Any]:
        """The model's numeric arrays, which ride along."""
        taken = {CHAIN, DRAW, *self._labelled, *(dim for column in self.columns for dim in column.dims)}
        carried = {}
        for name, value in self.model.data.items():
            is_free = isinstance(name, str) and name.isidentifier() and name not in taken
            is_free = is_free and not (is_statistic(name) or is_log_likelihood(name))
            is_array = type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype != np.float16
            if is_free and is_array and 0 < value.size <= LARGEST_CARRIED:
                dims = self.model.data_dims.get(name) or self._dims(value.shape, name + "_dim_{}")
                carried[name] = dims, value.copy()
        return carried


def _joined(arrays: Sequence[np.ndarray], axis: int) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=axis)


def padded(raw: Mapping[str, np.ndarray], first_label: int, start: int, ends: Sequence[int]) -> Part:
    """The rows from `start` on, which each chain has filled as far as its own end."""
    present = np.arange(start, max(ends)) < np.array(ends)[:, None]
    part = {name: values[:, start : max(ends)].copy() for name, values in raw.items()}
    for values in part.values():
        values[~present] = np.nan
    part[PRESENT] = presence_values(present)
    part[DRAW] = np.arange(first_label + start, first_label + max(ends))
    return part

"""What a run records, and how the recorded arrays become a labelled Dataset."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.models.functions import GraphFunction
from xrmcmc.models.parameters import LARGEST_INTEGER
from xrmcmc.models.target import Recorded, Target, Transformed, has_density
from xrmcmc.runs.conventions import CHAIN, DIVERGENT, DRAW, LOG_DENSITY, LOG_PRIOR, MARKS, PRESENT, WARMUP_REMOVED
from xrmcmc.runs.marks import mark_present, presence_values
from xrmcmc.sampling.settings import Settings
from xrmcmc.sampling.steps.base import Step

Part = dict[str, np.ndarray]  # A stretch of draws: the labels under DRAW, and (chain, draw, ...) arrays.

CHAIN_STATISTICS = 3  # In a chain's rows, lp, evaluations and divergent come before the steps' statistics.


def width_of(step: Step) -> int:
    """The numbers that a step's statistics take in a chain's rows. One that is an array is given as `Recorded`."""
    return sum(math.prod(kind.shape) if isinstance(kind, Recorded) else 1 for kind in step.statistics.values())


class Recording:
    """The variables that have draws, as `columns`, and everything else that the run holds."""

    def __init__(
        self,
        target: Target,
        sweep: Sequence[Step],
        settings: Settings,
        log_lik_shape: tuple[int, ...] | None,
        data: Mapping[str, xr.Variable],
    ) -> None:
        self.target, self.settings = target, settings
        self._variables = target.variables()
        self.columns = list(self._variables)
        self._places: dict[str, int | slice] = {}  # Where in a chain's row the further columns lie.
        if has_density(target):
            self._add(Recorded(LOG_DENSITY), target.size)
            self._add(Recorded("evaluations__", dtype=np.int64), target.size + 1)
        if any(step.can_diverge for step in sweep):
            self._add(Recorded(DIVERGENT, dtype=bool), target.size + 2)
        place, uses = target.size + CHAIN_STATISTICS, Counter(field for step in sweep for field in step.statistics)
        for index, step in enumerate(sweep):
            for field, kind in step.statistics.items():
                name = f"{field}__" if uses[field] == 1 else f"{field}_{step.names[0]}__"
                name = f"{name[:-1]}{index}__" if name in self._places else name
                column = kind if isinstance(kind, Recorded) else Recorded(name, dtype=kind)
                self._add(column, slice(place, place := place + math.prod(column.shape)))
        # A compiled graph writes the likelihood of many draws straight into the run, which spares it two copies.
        self._graph = (
            target.likelihood if target.records_log_lik and isinstance(target.likelihood, GraphFunction) else None
        )
        self.log_lik_in_rows = None if self._graph else log_lik_shape  # Its shape, if chains are to compute it.
        if log_lik_shape is not None:
            self.columns.append(Recorded("log_lik", target.log_lik_dims(log_lik_shape), log_lik_shape))
            if target.parts():
                self.columns.append(Recorded(LOG_PRIOR))
        if self.log_lik_in_rows is not None:
            self._places["log_lik"] = slice(place, None)

        everything: list[Any] = [*self.columns, *data.values()]
        lengths = {dim: length for each in everything for dim, length in zip(each.dims, each.shape)}
        self._coords: dict[Any, Any] = {CHAIN: np.arange(settings.chains)}
        self._coords |= {dim: target.coords.get(str(dim), np.arange(length)) for dim, length in lengths.items()}
        self._fixed: dict[Any, xr.Variable] = {name: value for name, value in data.items() if name not in lengths}
        self._attrs: dict[Any, Any] = {}
        self._variable_attrs: dict[Any, Any] = {column.name: column.attrs for column in self.columns}

    def _add(self, column: Recorded, place: int | slice) -> None:
        self.columns.append(column)
        self._places[column.name] = place

    def follow(self, earlier: xr.Dataset) -> None:
        """Keep the dimensions, data and attributes of the run that is being continued, whoever gave it them."""
        # An earlier release did not record the log prior.
        self.columns = [column for column in self.columns if column.name != LOG_PRIOR or LOG_PRIOR in earlier]
        for index, column in enumerate(self.columns):
            dims = tuple(str(dim) for dim in earlier.variables[column.name].dims if dim not in (CHAIN, DRAW))
            if set(dims) != set(column.dims):
                self.columns[index] = column._replace(dims=dims)
        fixed = {name: v for name, v in earlier.variables.items() if DRAW not in v.dims and name not in MARKS}
        self._coords = {name: variable for name, variable in fixed.items() if name in earlier.coords}
        self._fixed = {name: variable for name, variable in fixed.items() if name not in earlier.coords}
        self._attrs = earlier.attrs
        self._variable_attrs = {name: earlier.variables[name].attrs for name in (DRAW, *(c.name for c in self.columns))}

    @property
    def bytes_per_draw(self) -> int:
        """For all chains together."""
        return 8 * self.settings.chains * sum(math.prod(column.shape) for column in self.columns)

    def empty(self, first_label: int, draws: int) -> Part:
        """A part for the chains to fill."""
        part = {c.name: np.empty((self.settings.chains, draws, *c.shape), c.dtype) for c in self.columns}
        return {**part, DRAW: np.arange(first_label, first_label + draws)}

    def write(self, part: Part, chain: int, start: int, rows: np.ndarray) -> None:
        """Put a chain's rows into a part, from draw `start` of it on."""
        positions, draws = rows[:, : self.target.size], slice(start, start + len(rows))
        if isinstance(self.target, Transformed):
            self.target.expand_into(positions, {v.name: part[v.name][chain, draws] for v in self._variables})
        else:
            for name, values in self.target.expand(positions).items():
                part[name][chain, draws] = values
        if self._graph:
            self._graph.program(positions, part["log_lik"][chain, draws].reshape(len(rows), -1))
        for name, place in self._places.items():
            part[name][chain, draws] = rows[:, place].reshape(len(rows), *part[name].shape[2:])
        if LOG_PRIOR in part:  # It is what the likelihood leaves of the density, so it takes no call.
            likelihood = part["log_lik"][chain, draws].reshape(len(rows), -1).sum(axis=1)
            part[LOG_PRIOR][chain, draws] = part[LOG_DENSITY][chain, draws] - likelihood
        if LOG_DENSITY in part and max(positions.max(), -positions.min()) > LARGEST_INTEGER / 16:
            # Among floats even an improper posterior has an edge, where chains would seem to converge.
            # An infinite `lp__` there fails `check`. One that was NaN throughout would only count as absent.
            for parameter in self.target.parameters.values():
                edge = LARGEST_INTEGER / 16 if parameter.is_integer else 1e290
                part[LOG_DENSITY][chain, draws][(np.abs(positions[:, parameter.span]) > edge).any(axis=1)] = np.inf

    def dataset(self, parts: Sequence[Part], attrs: Mapping[str, Any]) -> xr.Dataset:
        """The run that consists of these parts."""
        parts = [part for part in parts if part[DRAW].size] or [self.empty(0, 0)]
        variables: dict[str, Any] = {}
        for name, dims, *_ in self.columns:
            values = _joined([part[name] for part in parts], 1)
            variables[name] = xr.Variable((CHAIN, DRAW, *dims), values, self._variable_attrs.get(name), fastpath=True)
        variables |= self._fixed
        # The marks are cheaper to make now than by assignment. `mark_present` copies them to the coordinates.
        if self.settings.warmup:
            variables[WARMUP_REMOVED] = (), np.int8(1)
        present = [part.get(PRESENT, np.ones((self.settings.chains, part[DRAW].size), "f4")) for part in parts]
        variables[PRESENT] = (CHAIN, DRAW), _joined(present, 1)
        labels = DRAW, _joined([part[DRAW] for part in parts], 0), self._variable_attrs.get(DRAW)
        run = xr.Dataset(variables, {CHAIN: None, DRAW: labels, **self._coords}, {**self._attrs, **attrs})
        return mark_present(run)


def _joined(arrays: Sequence[np.ndarray], axis: int) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=axis)


def stretch_of(part: Part, start: int, end: int) -> Part:
    """Some of a part's draws."""
    return {name: values[start:end] if name == DRAW else values[:, start:end] for name, values in part.items()}


def padded(part: Part, start: int, ends: Sequence[int]) -> Part:
    """The draws from `start` on, which each chain has filled as far as its own end."""
    present, part = np.arange(start, max(ends)) < np.array(ends)[:, None], stretch_of(part, start, max(ends))
    for name in part.keys() - {DRAW}:
        part[name] = part[name].astype(float)
        part[name][~present] = np.nan
    return {**part, PRESENT: presence_values(present)}

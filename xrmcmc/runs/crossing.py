"""The one crossing from labels to arrays, and back."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.numerics.block import EMPTY
from xrmcmc.numerics.scratch import once
from xrmcmc.runs import notices
from xrmcmc.runs.blocks import Estimator, evaluate, evaluate_chunk
from xrmcmc.runs.conventions import CHAIN, DRAW, HALF
from xrmcmc.runs.labels import labels_along
from xrmcmc.runs.prepare import PART, as_numbers, covered_names, element_dims, is_lazy, say_left_out
from xrmcmc.runs.results import labels_of, may_lack, result_coordinates, row_index
from xrmcmc.runs.survey import Survey


def survey_of(run: xr.Dataset | Survey) -> Survey:
    """Survey a run that must have kept draws."""
    survey = run if isinstance(run, Survey) else Survey(run)
    if survey.frame.labels[-1] < 0:
        raise ValueError("There are no draws after warm-up. To study the warm-up itself, call warmup(0) first.")
    return survey


class Measurement:
    """An estimator's numbers for every element of every run, ready to be labelled."""

    def __init__(self, run: xr.Dataset | Survey, estimator: Estimator, names: Sequence[Hashable] | None = None) -> None:
        self.survey = survey = survey_of(run)
        self.estimator = estimator
        self.variables, self.left_out = as_numbers(survey.run, list(names or covered_names(survey.run)))
        self._dims: dict[Hashable, tuple[Hashable, ...]] = {}
        self._numbers: dict[Hashable, Any] = dict.fromkeys(self.variables)
        at_hand = {}
        for name, variable in self.variables.items():
            values, self._dims[name] = survey.arranged(variable)
            if survey.is_settled and not is_lazy(variable):
                at_hand[name] = (values, survey.layouts_of(variable))
            elif 0 in values.shape:
                self._numbers[name] = np.empty(values.shape[:-2] + estimator.tail(values.shape[-2]))
            else:
                task = partial(evaluate_chunk, estimator=estimator, frame=survey.frame, is_split=survey.is_split)
                self._numbers[name] = survey.map_chunks(task, variable, estimator.tail(values.shape[-2]), float)
        self.is_lazy = len(at_hand) < len(self.variables)
        self._numbers.update(zip(at_hand, evaluate(estimator, list(at_hand.values()), survey.is_split)))

    def load(self) -> "Measurement":
        if self.is_lazy:
            self._numbers = dict(zip(self._numbers, self.survey.settle(list(self._numbers.values()))))
            self.is_lazy = False
        return self

    def _ordered(self, name: Hashable, dims: tuple[Hashable, ...]) -> Any:
        numbers, have = self._numbers[name], self._dims[name]
        if dims != have:
            numbers = numbers.transpose([*map(have.index, dims), *range(len(have), numbers.ndim)])
        if self.estimator.per_chain and numbers.shape[-2] < self.survey.frame.chains:
            missing = (*numbers.shape[:-2], self.survey.frame.chains - numbers.shape[-2], numbers.shape[-1])
            padding = np.broadcast_to([np.nan] * self.estimator.width + [notices.ABSENT], missing)
            numbers = np.concatenate([numbers, padding], axis=-2)
        return numbers

    def arrays(
        self,
        attributes: Mapping[str, Any],
        coordinates: Mapping[str, Any] | None = None,
        *,
        keep_units: bool = False,
    ) -> xr.Dataset:
        """A Dataset labelled like the input. The estimator's columns fill the new 1-D coordinates."""
        new = {dim: np.asarray(labels) for dim, labels in (coordinates or {}).items()}
        added = {dim: len(labels) for dim, labels in new.items() if labels.ndim}
        chain = (CHAIN,) if self.estimator.per_chain else ()
        variables = {}
        for name, variable in self.variables.items():
            dims = (*(dim for dim in self._dims[name] if dim not in variable.dims), *element_dims(variable))
            numbers = self._ordered(name, dims)
            numbers = numbers[..., :-1].reshape(*numbers.shape[:-1], *added.values()) if added else numbers[..., 0]
            units = {"units": variable.attrs["units"]} if keep_units and "units" in variable.attrs else {}
            variables[name] = xr.Variable((*dims, *chain, *added), numbers, {**attributes, **units}, fastpath=True)
        used = {dim for variable in variables.values() for dim in variable.dims}
        taken = {dim for name in self._dims for dim in self._dims[name]} | set(variables)
        if clashes := [dim for dim in new if dim in taken]:
            raise ValueError(f"The result needs the name {clashes[0]!r}, which the run already uses. Rename it first.")
        if PART in used and PART not in self.survey.run.sizes:
            new[PART] = np.array(["real", "imag"])
        labels = result_coordinates(self.survey.run, used - set(added) - {DRAW, HALF}, new)
        return xr.Dataset(variables, labels, dict(attributes))

    @once
    def stacked(self) -> Any:
        """All numbers as (run, element, [chain,] column), the flags last."""
        runs, parts = self.survey.dims, []
        count = math.prod(self.survey.shape)
        tail = self.estimator.tail(self.survey.frame.chains)
        for name, variable in self.variables.items():
            numbers = self._ordered(name, runs + element_dims(variable, runs))
            if numbers.size:
                parts.append(numbers.reshape(count, -1, *tail))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts, axis=1) if parts else np.empty((count, 0, *tail))

    @once
    def labels(self) -> list[str]:
        return labels_of(self.survey, self.variables)

    @once
    def flags(self) -> np.ndarray:
        """Shaped (run, element[, chain]). What a variant lacks is `ABSENT`, not a fault."""
        flags = self.load().stacked[..., -1].astype(np.uint8)
        empty = flags & EMPTY != 0
        if not empty.any():
            return flags
        if self.estimator.per_chain:
            for run, index in enumerate(np.ndindex(self.survey.shape)):
                padding = np.setdiff1d(np.arange(flags.shape[-1]), self.survey.layout(index).chains)
                flags[run, :, padding] = notices.ABSENT
            empty = (flags & (EMPTY | notices.ABSENT) != 0).all(axis=-1)
        flags[empty & may_lack(self.survey, self.labels)] = notices.ABSENT
        return flags

    @once
    def rows(self) -> tuple[np.ndarray, ...]:
        """The run, element and (per chain) chain of each row of a table."""
        return np.nonzero(self.flags != notices.ABSENT)

    def index(self) -> pd.Index:
        chains = labels_along(self.survey.run, CHAIN) if self.estimator.per_chain else None
        return row_index(self.survey, self.rows, self.labels, chains)

    def table(self, columns: Sequence[str]) -> pd.DataFrame:
        """One row per element (and chain) that a run has. Lazy input is read once."""
        rows = self.rows
        return pd.DataFrame(self.stacked[rows][:, :-1], self.index(), list(columns), copy=False)

    def announce(self) -> "Measurement":
        """Warn once per kind of problem. A lazy result has found none yet."""
        say_left_out(self.left_out)
        if not self.is_lazy:
            notices.announce(self.survey, self.flags, lambda: self.labels)
        return self


def per_element(
    run: xr.Dataset,
    estimator: Estimator,
    attributes: Mapping[str, Any],
    coordinates: Mapping[str, Any] | None = None,
    *,
    keep_units: bool = False,
) -> xr.Dataset:
    """An estimator's result as a Dataset, lazy if the run is."""
    return Measurement(run, estimator).announce().arrays(attributes, coordinates, keep_units=keep_units)


def as_table(run: xr.Dataset, estimator: Estimator, columns: Sequence[str]) -> pd.DataFrame:
    """An estimator's result as a table."""
    return Measurement(run, estimator).load().announce().table(columns)

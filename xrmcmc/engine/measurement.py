"""Applying an estimator to every element of every run, and labelling its numbers."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.engine import lazy, notices
from xrmcmc.engine.batching import evaluate, evaluate_chunk
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.results import column_index, labels_of, row_index
from xrmcmc.numerics.block import EMPTY, NO_CHAIN
from xrmcmc.numerics.scratch import once
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_WEIGHT, PART, require_free
from xrmcmc.runs.labels import coordinates_along, labelled, labels_along
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.variables import arranged, as_numbers, covered_names, element_dims


def require_equal_weights(runs: Runs) -> None:
    """Refuse a weighted run, for a statistic that would ignore its weights."""
    if runs.is_weighted:
        raise ValueError(
            f"This statistic cannot take account of the importance weights in {LOG_WEIGHT!r}. "
            "Call resample() first, which gives equally weighted draws."
        )


def _arranged_like(runs: Runs, variable: xr.Variable, other: xr.Variable) -> Any:
    dims = (*runs.dims, *element_dims(variable, runs.dims), *((CHAIN, DRAW) if DRAW in other.dims else ()))
    return arranged(other, dims, {CHAIN: 1, **dict(zip(runs.dims, runs.shape)), **variable.sizes})


class Measurement:
    """An estimator's numbers for every element of every run. They are lazy where the draws are.

    `beside` gives each variable further arguments for the estimator, which broadcast to its dimensions. One with draws
    arrives as a block, and one without as a number for each element.
    """

    def __init__(
        self,
        run: xr.Dataset | Runs,
        estimator: Estimator,
        names: Sequence[Hashable] | None = None,
        beside: Mapping[Hashable, Sequence[xr.Variable]] | None = None,
    ) -> None:
        self.runs = runs = with_kept_draws(run)
        self.estimator = estimator
        if estimator.weights == "refuse":
            require_equal_weights(runs)
        self.variables, self.left_out = as_numbers(runs.data, list(names or covered_names(runs.data)))
        # Each variable's numbers are shaped (run dimensions..., element dimensions..., [chain,] column).
        self._numbers: dict[Hashable, Any] = dict.fromkeys(self.variables)
        at_hand = {}
        for name, variable in self.variables.items():
            values, layouts = runs.arranged(variable), runs.layouts_of(variable)
            others = [_arranged_like(runs, variable, other) for other in beside[name]] if beside else []
            if any(map(lazy.is_pending, (values, *others))) and values.size:
                task = partial(evaluate_chunk, estimator=estimator, is_split=runs.is_split)
                tail = estimator.tail(values.shape[-2])
                self._numbers[name] = lazy.on_whole_chains(task, values, layouts, tail, *others)
            else:
                at_hand[name] = (values, layouts, *others) if values.size else (np.empty(values.shape), layouts)
        self.is_lazy = len(at_hand) < len(self.variables)
        self._numbers.update(zip(at_hand, evaluate(estimator, list(at_hand.values()), runs.is_split)))

    def load(self, *others: "Measurement") -> "Measurement":
        """Compute what is lazy, here and in the other measurements, in one pass over the draws."""
        if waiting := [each for each in (self, *others) if each.is_lazy]:
            arrays = iter(lazy.computed([numbers for each in waiting for numbers in each._numbers.values()]))
            for each in waiting:
                each._numbers, each.is_lazy = dict(zip(each._numbers, arrays)), False
        return self

    def _with_every_chain(self, name: Hashable) -> Any:
        """A variable without a chain dimension has fewer chains than its run."""
        numbers = self._numbers[name]
        if not self.estimator.per_chain or numbers.shape[-2] == self.runs.chains:
            return numbers
        missing = (*numbers.shape[:-2], self.runs.chains - numbers.shape[-2], numbers.shape[-1])
        return np.concatenate([numbers, np.broadcast_to([np.nan] * self.estimator.width + [NO_CHAIN], missing)], -2)

    def arrays(
        self, attributes: Mapping[str, Any], coordinates: Mapping[str, Any] | None = None, *, keep_units: bool = False
    ) -> xr.Dataset:
        """A Dataset labelled like the input. The estimator's columns fill the new 1-D coordinates."""
        new = {dim: np.asarray(labels) for dim, labels in (coordinates or {}).items()}
        added = {dim: len(labels) for dim, labels in new.items() if labels.ndim}
        chain, runs = (CHAIN,) if self.estimator.per_chain else (), self.runs
        variables, used = {}, {*chain, *runs.dims, *(dim for v in self.variables.values() for dim in element_dims(v))}
        if new:
            require_free(new, {*used, *self.variables, *coordinates_along(runs.data, used)})
        for name, variable in self.variables.items():
            numbers, have = self._with_every_chain(name), runs.dims + element_dims(variable, runs.dims)
            dims = (*(dim for dim in runs.dims if dim not in variable.dims), *element_dims(variable))
            if dims != have:
                numbers = numbers.transpose([*map(have.index, dims), *range(len(have), numbers.ndim)])
            numbers = numbers[..., :-1].reshape(*numbers.shape[:-1], *added.values()) if added else numbers[..., 0]
            units = {"units": variable.attrs["units"]} if keep_units and "units" in variable.attrs else {}
            variables[name] = xr.Variable((*dims, *chain, *added), numbers, {**attributes, **units}, fastpath=True)
        if PART in used and PART not in runs.data.sizes:
            new[PART] = np.array(["real", "imag"])
        return labelled(variables, runs.data, used, new, attributes)

    @once
    def stacked(self) -> Any:
        """All numbers as (run, element, [chain,] column), the flags last."""
        count, tail = len(self.runs), self.estimator.tail(self.runs.chains)
        parts = [each.reshape(count, -1, *tail) for each in map(self._with_every_chain, self.variables) if each.size]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts, axis=1) if parts else np.empty((count, 0, *tail))

    @once
    def labels(self) -> list[str]:
        return labels_of(self.runs, self.variables)

    @once
    def flags(self) -> np.ndarray:
        """Shaped (run, element). Where each chain has its own, an element is `EMPTY` only if all its chains are."""
        flags = self.load().stacked[..., -1].astype(np.uint8)
        if not self.estimator.per_chain:
            return flags
        is_empty = (flags & (EMPTY | NO_CHAIN) != 0).all(axis=2)
        return np.bitwise_or.reduce(flags, axis=2) & ~np.uint8(EMPTY) | np.uint8(EMPTY) * is_empty

    @once
    def absent(self) -> np.ndarray:
        """Shaped (run, element): whether every kept draw is NaN."""
        return self.flags & EMPTY != 0

    @once
    def rows(self) -> tuple[np.ndarray, ...]:
        """The run, element and (per chain) chain of each row of a table. An absent element has none."""
        has = ~self.absent
        return np.nonzero(has[..., None] & (self.stacked[..., -1] != NO_CHAIN) if self.estimator.per_chain else has)

    def index(self, columns: Collection[Hashable]) -> pd.Index:
        """The index of a table with these columns."""
        chains = labels_along(self.runs.data, CHAIN) if self.estimator.per_chain else None
        return row_index(self.runs, self.rows, self.labels, chains, columns)

    def table(self, columns: Sequence[str], kind: type[pd.DataFrame] = pd.DataFrame) -> Any:
        """The numbers as a table of this class."""
        header = column_index(tuple(columns)).copy(deep=True)
        return kind(self.stacked[self.rows][:, :-1], self.index(columns), header, copy=False)

    def announce(self) -> "Measurement":
        """Warn once for each kind of problem. Lazy numbers have shown none of their own yet."""
        notices.announce_runs(self.runs, self.left_out)
        if not self.is_lazy and self.flags.any():
            notices.announce_flags(self.runs, self.flags, lambda: self.labels)
        return self


def per_element(
    run: xr.Dataset | Runs,
    estimator: Estimator,
    attributes: Mapping[str, Any],
    coordinates: Mapping[str, Any] | None = None,
    *,
    keep_units: bool = False,
) -> xr.Dataset:
    """An estimator's result as a Dataset, lazy if the run is."""
    return Measurement(run, estimator).announce().arrays(attributes, coordinates, keep_units=keep_units)


def measure(run: xr.Dataset, estimator: Estimator, along: Mapping[str, Sequence[Any]] | None = None) -> xr.Dataset:
    """A user's estimator as a Dataset."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"measure() takes an xrmcmc.Estimator, such as Estimator(function), not {estimator!r}.")
    if along is None:
        along = {"column": range(estimator.width)} if estimator.width > 1 else {}
    if np.prod([len(labels) for labels in along.values()]) != estimator.width:
        raise ValueError(f"along= must label the estimator's {estimator.width} numbers for each element: {along!r}.")
    return per_element(run, estimator, {"statistic": getattr(estimator.function, "__name__", "estimator")}, along)

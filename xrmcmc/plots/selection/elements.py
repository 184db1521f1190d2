"""The draws of single elements as plain arrays, whatever held them."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from xrmcmc.comparison.terms import log_likelihood_names
from xrmcmc.containers import Flat
from xrmcmc.criticism.sensitivity import log_prior_names
from xrmcmc.errors import MCMCWarning, count, for_each_variant
from xrmcmc.io.tables.names import spellings
from xrmcmc.plots.selection.samples import Sample, by_weight, effective_size, normalised
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW, HALF, VARIANT
from xrmcmc.runs.labels import chain_names, element_labels, run_factors, run_groups, run_levels
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.marks import presence_values
from xrmcmc.runs.operations.selection import owners
from xrmcmc.runs.variables import as_numbers, covered_names, element_dims, is_lazy, is_numeric, with_draws
from xrmcmc.runs.variants.each import each_run, holds_variants, one_run

LARGEST = 1e300  # Matplotlib overflows on a range much wider.
Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Chains:
    """Where the draws of a run's elements sit."""

    names: list[str]
    draws: np.ndarray
    present: np.ndarray  # Shaped (chain, draw).
    warmup: int
    divergent: np.ndarray  # Shaped (chain, draw).
    is_split: bool
    has_empty_draws: bool = False  # Which were left out.
    log_weights: np.ndarray | None = None  # Shaped (chain, kept draw), with -inf at padding; None if all are equal.
    is_nested: bool = False

    @cached_property
    def likeness(self) -> Hashable:
        """Runs for which this is equal differ in nothing but their values."""
        is_plain = self.log_weights is None and self.present.all()
        return (self.present.shape, self.warmup, self.is_split) if is_plain else self

    def chosen_by_weight(self, most: int, least: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The chains and positions of as many equally weighted draws as a weighted run is worth, within limits."""
        assert self.log_weights is not None
        weights = normalised(self.log_weights.ravel())
        number = min(most, max(least, round(effective_size(weights))))
        chains, draws = np.unravel_index(by_weight(weights, number), self.log_weights.shape)
        return chains, self.warmup + draws


@dataclass(frozen=True, eq=False)
class Element:
    """One element of one run. `values` is shaped (chain, draw), with warm-up and padding."""

    label: str
    variant: str
    values: np.ndarray
    chains: Chains
    variable: Hashable = None
    position: int = 0  # Among the variable's elements.

    @property
    def title(self) -> str:
        return f"{self.label} in {self.variant}" if self.variant else self.label

    @cached_property
    def drawable(self) -> np.ndarray:
        """The values, with NaN for any that no axis can show."""
        if self.values.min() >= -LARGEST and self.values.max() <= LARGEST:
            return self.values
        return np.where(abs(self.values) <= LARGEST, self.values, np.nan)

    @cached_property
    def kept(self) -> list[np.ndarray]:
        """Each chain's finite draws after warm-up."""
        rows = self.drawable[:, self.chains.warmup :]
        return list(rows) if self.drawable is self.values else [row[row == row] for row in rows]

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest of `kept`; NaN if there are none."""
        rows = self.drawable[:, self.chains.warmup :]
        return float(np.fmin.reduce(rows, None, initial=np.nan)), float(np.fmax.reduce(rows, None, initial=np.nan))

    @property
    def per_chain(self) -> list[Sample]:
        """Each chain's view of the posterior: `kept`, with any weights."""
        if self.chains.log_weights is None:
            return list(map(Sample, self.kept))
        return list(map(finite_sample, self.drawable[:, self.chains.warmup :], self.chains.log_weights))

    @cached_property
    def pooled(self) -> Sample:
        """The posterior: all of `kept`, with any weights."""
        if self.chains.log_weights is None:
            return Sample(np.concatenate(self.kept))
        return finite_sample(self.drawable[:, self.chains.warmup :], self.chains.log_weights)

    @property
    def remark(self) -> str:
        """What is odd about the kept draws, if anything."""
        expected = int(self.chains.present[:, self.chains.warmup :].sum())
        if lost := expected - sum(map(len, self.kept)):
            if np.isnan(self.values[:, self.chains.warmup :]).all():
                return "absent"
            return "no finite draws" if lost == expected else count(lost, "non-finite draw")
        if self.chains.has_empty_draws:
            return "empty draws left out"
        return f"constant at {self.bounds[0]:.4g}" if self.bounds[0] == self.bounds[1] else ""


def finite_sample(values: np.ndarray, log_weights: np.ndarray | None) -> Sample:
    """The values that an axis can show, with their weights."""
    shown = abs(values) <= LARGEST
    return Sample.of(values[shown], None if log_weights is None else log_weights[shown])


class Source:
    """One run as it was alone. Nothing is read until it is asked for."""

    def __init__(self, name: str, run: xr.Dataset, *, is_variant: bool) -> None:
        runs = Runs(run)
        self.name, self.as_given, self._has_empty_draws = name, run, bool(runs.marks.unexplained[0])
        self.run = run = one_run(runs, 0, trim=True) if self._has_empty_draws else run
        self.is_variant = is_variant
        self.is_weighted, self.is_nested = runs.is_weighted, runs.layouts[0].is_nested
        self.variables = {
            key: v for key, v in with_draws(run).items() if not names.is_mark(key) and _may_hold_numbers(v)
        }
        self.levels: dict[Hashable, str] = {}  # What a table has in the index of its rows.
        self.factors: dict[Hashable, Any] = {}  # Its level of each of the study's factors.
        self.grouped_by: list[Hashable] = []  # The factors that were given to `groupby`.
        self._labels: dict[Hashable, list[str]] = {}

    @property
    def covered(self) -> list[Hashable]:
        return [name for name in covered_names(self.run) if name in self.variables] if self.variables else []

    @property
    def is_prior(self) -> bool:
        """Among lazy variants, a posterior still has the variable of a neighbouring prior, as NaN."""
        return names.PRIOR_ONLY in self.run.variables and bool((self.run.variables[names.PRIOR_ONLY] == 1).all())

    @cached_property
    def recorded(self) -> xr.Dataset:
        """The run, for asking whether it has a log-likelihood, a log prior or energies.

        A lazy variant still lists those that only its neighbours have, and only reading them can tell.
        """
        asked = [*log_likelihood_names(self.run), *log_prior_names(self.run), names.ENERGY] if self.is_variant else []
        lazy = {name: v for name, v in self.variables.items() if name in asked and is_lazy(v)}
        # One value nearly always settles it.
        absent = [name for name, v in lazy.items() if v[(0,) * v.ndim].isnull() and v.isnull().all()]
        return self.run.drop_vars(absent) if absent else self.run

    @property
    def has_energy(self) -> bool:
        return names.ENERGY in self.variables and names.ENERGY in self.recorded

    def numbers(self, name: Hashable) -> xr.Variable:
        """The variable as real numbers, shaped (chain, draw, ...)."""
        variable = as_numbers(self.run, [name])[0][name]
        chain = HALF if HALF in variable.dims else CHAIN
        if chain not in variable.dims:
            variable = variable.set_dims((CHAIN, *variable.dims))
        return variable if variable.dims[:2] == (chain, DRAW) else variable.transpose(chain, DRAW, ...)

    def labels(self, name: Hashable) -> list[str]:
        if name not in self._labels:
            self._labels[name] = element_labels(self.run, name, element_dims(self.numbers(name)))
        return self._labels[name]

    def find(self, name: Any) -> dict[str, tuple[Hashable, int]]:
        """The variable and the flat position of the elements that a name stands for."""
        if name in self.variables:
            return {label: (name, position) for position, label in enumerate(self.labels(name))}
        for variable, label in self.owners(name):
            if label in self.labels(variable):
                return {label: (variable, self.labels(variable).index(label))}
        return {}

    def owners(self, name: Any) -> list[tuple[Hashable, str]]:
        return owners(spellings(str(name)), self.variables)

    def read(self, places: dict[str, tuple[Hashable, int]]) -> Iterator[Element]:
        wanted: dict[Hashable, dict[str, int]] = {}
        for label, (name, position) in places.items():
            wanted.setdefault(name, {})[label] = position
        for name, positions in wanted.items():
            variable = self.numbers(name)
            chains = self.chains_of(name)
            indexes = zip(*np.unravel_index(list(positions.values()), variable.shape[2:] or (1,)))
            data = variable.data if variable.ndim > 2 else variable.data[..., None]
            # One stack makes one computation of what is dask-backed.
            rows = np.asarray(np.stack([data[:, :, *map(int, index)] for index in indexes]), dtype=float)
            if not chains.present.all():  # Whatever a padded cell holds, it is no draw.
                rows = np.where(chains.present, rows, np.nan)
            for (label, position), values in zip(positions.items(), rows):
                if not self._lacks(label, values):
                    yield Element(label, self.name, values, chains, name, position)

    def _lacks(self, label: str, values: np.ndarray) -> bool:
        """A variant gets no panel for an element that only the others have."""
        return self.is_variant and bool(np.isnan(values[0, 0]) and np.isnan(values).all())

    @cached_property
    def chains(self) -> Chains:
        runs = Runs(self.run)
        draws, is_split = runs.labels, runs.is_split
        titles = chain_names(self.run)
        if is_split:
            titles = [title + "ab"[position % 2] for position, title in enumerate(titles)]
        divergent = np.zeros((len(titles), len(draws)), np.bool_)
        if names.DIVERGENT in self.variables:
            flags = self.numbers(names.DIVERGENT).values > 0
            divergent |= flags.reshape(*flags.shape[:2], -1).any(axis=2)
        present = np.broadcast_to(runs.present[0], divergent.shape)
        divergent &= present
        warmup, kept, log_weights = int(np.searchsorted(draws, 0)), runs.layouts[0].kept, None
        if kept.log_weights is not None:
            log_weights = np.full(present.shape, -np.inf)
            log_weights[kept.cells] = kept.pooled_log_weights
            log_weights = log_weights[:, warmup:]
        return Chains(
            titles, draws, present, warmup, divergent, is_split, self._has_empty_draws, log_weights, self.is_nested
        )

    def chains_of(self, name: Hashable) -> Chains:
        """The run's chains, unless the variable has no chain dimension."""
        if CHAIN in self.variables[name].dims:
            return self.chains
        if self.is_weighted:
            raise ValueError(f"The weights belong to chains, so {name!r} needs a 'chain' dimension. Add it.")
        draws, number = self.chains.draws, self.numbers(name).shape[0]
        nowhere = np.zeros((number, len(draws)), np.bool_)
        return Chains(self.chains.names[:number], draws, ~nowhere, self.chains.warmup, nowhere, self.chains.is_split)


def _may_hold_numbers(variable: xr.Variable) -> bool:
    if variable.dtype == object and variable.size and isinstance(variable.data, np.ndarray):
        return isinstance(variable.data.flat[0], bool | np.bool_)
    return is_numeric(variable)


def sources_of(runs: Flat) -> list[Source]:
    """Each run, named as `check` names it."""
    sources = []
    for key, whole in runs.items() if isinstance(runs, dict) else [(None, runs)]:
        several = with_kept_draws(whole)
        # A table that leaves out a factor, as one called `sd`, may go by the runs' names instead.
        levels, factors = (
            {name: labels.tolist() for name, labels in each.items()}
            for each in (run_levels(several, with_names=key is None), run_factors(several))
        )
        for position, (layout, (name, run)) in enumerate(zip(several.layouts, each_run(several))):
            if not layout.size:
                continue
            source = Source("/".join(filter(None, (key, name))), run, is_variant=holds_variants(several))
            source.levels = {level: str(labels[position]) for level, labels in levels.items()}
            if key is not None:
                source.levels[VARIANT] = f"{key}/{source.levels[VARIANT]}" if VARIANT in levels else key
            source.factors = {factor: labels[position] for factor, labels in factors.items()}
            source.grouped_by = [name for name in run_groups(several) if name not in several.dims]
            sources.append(source)
    return sources


def for_each_named(function: Callable[[Any], Item], runs: Mapping[str, Any]) -> dict[str, Item]:
    """As `for_each_variant`, but a single run has no name to put in an error."""
    return {"": function(runs[""])} if "" in runs else for_each_variant(function, runs)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the statistics' warnings, since a picture notes the same faults above its panels."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MCMCWarning)
        yield


def measure(
    elements: Sequence[Element], statistic: Callable[[xr.Dataset], xr.Dataset], *, whole_chains: bool = False
) -> dict[Element, tuple[np.ndarray, np.ndarray]]:
    """For each element, the labels of a statistic's last dimension and its values. Like runs share one call."""
    results = {}
    for own in gathered(elements, lambda element: element.chains.likeness).values():
        chains = own[0].chains
        number = len(chains.present)
        shape = (number // 2 if whole_chains and chains.is_split and number % 2 == 0 else number, -1)
        values = np.stack([element.values[:, chains.warmup :].reshape(shape) for element in own])
        present = presence_values(chains.present[:, chains.warmup :]).reshape(shape)
        run = xr.Dataset({"x": (("element", CHAIN, DRAW), values), names.PRESENT: ((CHAIN, DRAW), present)})
        if chains.log_weights is not None:
            run[names.LOG_WEIGHT] = (CHAIN, DRAW), chains.log_weights.reshape(shape)
        with quietly():
            result = statistic(run)["x"]
        along = result[result.dims[-1]].values
        results.update({element: (along, row) for element, row in zip(own, result.values)})
    return results


def gathered(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    """The items that share each key, in their order."""
    groups: dict[Any, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def joined_remark(elements: list[Element]) -> str:
    """The first remark on any variant of one element, with that variant's name."""
    return next((f"{e.variant}: {e.remark}" if e.variant else e.remark for e in elements if e.remark), "")

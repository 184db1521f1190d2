"""Each run's replicated and observed data, as the predictive pictures need them."""

import math
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.containers import Flat, flatten
from xrmcmc.criticism.matching import matched
from xrmcmc.criticism.replicates import PRIOR_GROUP, observations, only_variable, replicates_in
from xrmcmc.errors import require_choice
from xrmcmc.plots.drawing.sheet import Caption, Grid, Sheet
from xrmcmc.plots.selection.catalogue import Catalogue, caption_of
from xrmcmc.plots.selection.elements import LARGEST, Source
from xrmcmc.runs.conventions import DRAW, LOG_WEIGHT, RESAMPLED_ATTRIBUTE, VARIANT, in_group
from xrmcmc.runs.labels import within
from xrmcmc.runs.variables import element_dims

FEW, MANY = 40, 1000  # How many replicates get a curve each, and how many an interval or a statistic rests on.
_MOST_READ = 1 << 22


@dataclass(frozen=True, eq=False)
class Case:
    """The replicates `key` of one source, and the run that they came from."""

    source: Source
    key: Hashable
    run: Source
    given: xr.DataArray | None
    observed_name: Hashable
    is_prior: bool

    @property
    def title(self) -> str:
        """The observations' name stands in for the one that `predict` gives to everything."""
        return within(str(self.observed_name if self.key == "predicted" else self.key), self.source.name)

    @cached_property
    def size(self) -> int:
        return math.prod(self.source.numbers(self.key).shape[2:])

    @cached_property
    def observed(self) -> np.ndarray | None:
        """In the order of the replicated elements, with NaN where one is missing. One element may face many."""
        if self.given is None:
            return None
        values = self.given.values
        if self.size > 1 or self.given.size == 1:
            like = xr.DataArray(variable := self.source.numbers(self.key))
            like = like.assign_coords(
                {d: self.source.run[d].variable for d in element_dims(variable) if d in self.source.run.indexes}
            )
            values = matched(self.given, like, (), "The observed and the replicated data").values
        return np.where(abs(values.astype(float)) <= LARGEST, values, np.nan).ravel()

    @property
    def is_paired(self) -> bool:
        return self.observed is None or len(self.observed) == self.size

    @cached_property
    def used(self) -> np.ndarray:
        """Which elements are observed, and not absent."""
        used = ~np.isnan(next(self._read(FEW))).all(axis=0)
        return used if self.observed is None or not self.is_paired else used & ~np.isnan(self.observed)

    @cached_property
    def data(self) -> np.ndarray:
        """The observations that `replicates` stand for; empty if there are none."""
        if self.observed is None:
            return np.empty(0)
        return self.observed[self.used if self.is_paired else ~np.isnan(self.observed)]

    @cached_property
    def few(self) -> np.ndarray:
        return np.concatenate(list(self.replicates(FEW)))

    def replicates(self, number: int) -> Iterator[np.ndarray]:
        """Up to so many kept draws, spread evenly or else chosen by weight, in batches shaped (replicate, element)."""
        return (batch if self.used.all() else batch[:, self.used] for batch in self._read(number))

    def _read(self, number: int) -> Iterator[np.ndarray]:
        data, chains = self.source.numbers(self.key).data, self.source.chains_of(self.key)
        if chains.log_weights is None:
            chain, draw = np.nonzero(chains.present[:, chains.warmup :])
            chosen = np.unique(np.linspace(0, len(chain) - 1, number).astype(np.intp))
            chain, draw = chain[chosen], chains.warmup + draw[chosen]
        else:
            chain, draw = chains.chosen_by_weight(number, number)
        step = max(1, _MOST_READ // self.size)
        for first in range(0, len(chain), step):
            rows, draws = chain[first : first + step], draw[first : first + step]
            batch = np.concatenate([data[int(row)][draws[rows == row]] for row in np.unique(rows)])
            yield np.asarray(batch, dtype=float).reshape(len(rows), -1)


def with_prior_as_run(runs: Flat) -> Flat:
    """An ArviZ tree that has no posterior yet reads as a tree of variants. Make one run of its predictive draws."""
    if not isinstance(runs, dict) or PRIOR_GROUP not in runs:
        return runs
    drawn = runs[PRIOR_GROUP]
    return drawn.rename({name: in_group(PRIOR_GROUP, name) for name in drawn}).merge(
        runs.get("observed_data", {}), join="left", compat="override"
    )


def cases_of(catalogue: Catalogue, replicated: Any, observed: Any, *, prior: bool) -> tuple[Catalogue, list[Case]]:
    """The catalogue that holds the replicates, and a case for each of its runs that has them."""
    if isinstance(replicated, xr.DataArray | xr.Dataset | xr.DataTree):
        flat = flatten(replicated)
        key = name = only_variable(next(iter(flat.values())) if isinstance(flat, dict) else flat)
    else:
        flat, key, name = _named(catalogue.runs, replicated, prior)
    holder = catalogue if flat is catalogue.runs else Catalogue(flat)
    sources = [source for source in holder.sources if key in source.variables and source.variables[key].size]
    if not sources:
        raise ValueError(f"There is nothing to draw: {name!r} holds no numbers.")
    cases, runs = [], {source.name: source for source in catalogue.sources}
    for source in sources:
        run = _run_behind(source, runs)
        _require_weights(source, run)
        given = observations(run.run, observed, name)
        if given is not None and source.name:  # The array may hold the observations of all variants.
            given = given.sel(
                {dim: run.run[dim] for dim in given.dims if dim in run.run.coords and not run.run[dim].ndim}
            )
        is_prior = prior or run.is_prior
        cases.append(Case(source, key, run, given, observed if isinstance(observed, str) else name, is_prior))
    of_prior = [case for case in cases if case.run.is_prior]
    return holder, of_prior if prior and of_prior else cases


def _named(runs: Flat, name: Any, prior: bool) -> tuple[Flat, Hashable, Hashable]:
    """The runs that hold the named replicates, their variable there, and the name that they go by."""
    if isinstance(runs, dict):
        found = {}
        for child, run in runs.items():
            with suppress(ValueError):  # A name need only be in some variant.
                found[child] = _named(run, name, prior)
        _, key, name = next(iter(found.values()), None) or _named(next(iter(runs.values())), name, prior)
        return {child: run for child, (run, _, _) in found.items()}, key, name  # type: ignore[misc]
    run, key, name = replicates_in(runs, name, prior=prior)
    if key == name or name in run.coords or name in run.dims:
        return run, key, name
    return run.drop_vars([name], errors="ignore").rename({key: name}), name, name


def _run_behind(replicates: Source, runs: dict[str, Source]) -> Source:
    """The run of the same name. Replicates that were selected from several still bear theirs."""
    label = replicates.run.coords.get(VARIANT)
    name = replicates.name or ("" if label is None else str(label.item()))
    if name and len(runs) > 1:
        require_choice("variant of the replicates", name, runs)
    return runs.get(name) or next(iter(runs.values()))


def _require_weights(replicates: Source, run: Source) -> None:
    """Refuse one replicate for each draw of a weighted run, if they have left the weights behind."""
    if not run.is_weighted or replicates.is_weighted or run.name != replicates.name:
        return
    own, others = (each.chains.present[:, each.chains.warmup :].shape for each in (replicates, run))
    if own == others and RESAMPLED_ATTRIBUTE not in replicates.run[DRAW].attrs:
        raise ValueError(
            f"The run has importance weights, but the replicates have no {LOG_WEIGHT!r}. Give the name of a variable "
            "of the run, or what predict() returns. To draw them unweighted, use their own .mcmc.plot.predictive."
        )


def replicates_label(cases: list[Case]) -> str:
    return "replicated from the prior" if all(case.is_prior for case in cases) else "replicated"


def panel_for_each(
    sheet: Sheet, cases: list[Case], left: float, legend: dict[str, Any], *notes: str
) -> tuple[Any, list]:
    """A figure, and its axes for each case."""
    caption: Caption = (*caption_of([case.source for case in cases]), *notes)
    return sheet.panels(Grid.of_runs(len(cases), left), range(len(cases)), legend, caption)

"""Finding a run's replicated data, the observations that they stand for, and the log-likelihood of those."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.comparison.terms import Name, chosen_terms, log_likelihood_of, name_in_arviz, warn_of_latent_states
from xrmcmc.criticism.matching import aligned_along, as_array, matched
from xrmcmc.engine.functions import values_of
from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW, group_of, in_group
from xrmcmc.runs.form import as_run
from xrmcmc.runs.labels import coordinates_along
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.operations.trimming import without_marked_warmup
from xrmcmc.runs.variables import element_dims, is_numeric, run_dims, with_draws
from xrmcmc.runs.variants.each import runs_that_have

POSTERIOR_GROUP, PRIOR_GROUP = "posterior_predictive", "prior_predictive"


def replicated_names(run: xr.Dataset, *, prior: bool = False) -> list[str]:
    """The names in the run's group of posterior, or prior, predictive draws."""
    places = filter(None, map(group_of, run.data_vars))
    return [name for group, name in places if group == (PRIOR_GROUP if prior else POSTERIOR_GROUP)]


def observed_variable(run: xr.Dataset, name: Hashable) -> Hashable | None:
    """The variable without draws that holds the observations of this name, if there is one."""
    for key, variable in run.data_vars.variables.items() if name is not None else ():
        if name_in_arviz(variable, "observed_data") == name:
            return key
    return name if name in run.data_vars and DRAW not in run.variables[name].dims else None


def replicates_in(
    run: xr.Dataset, name: Hashable | None, *, prior: bool = False
) -> tuple[xr.Dataset, Hashable, Hashable]:
    """The run in which the named replicates are draws, their variable in it, and the name that they go by."""
    if not (name is None or isinstance(name, str)):
        raise ValueError(
            f"Give the name of the replicated variable, or what predict() returns, not {type(name).__name__}."
        )
    grouped = replicated_names(run, prior=prior)
    group = PRIOR_GROUP if prior else POSTERIOR_GROUP
    if name is None:
        if len(grouped) != 1:
            raise ValueError(
                f"Say which replicated data to use: {first_few(map(repr, grouped))}."
                if grouped
                else f"There is no group {group!r}. Give the replicates' name, or what predict() returns."
            )
        name = grouped[0]
    if (place := group_of(name)) is not None and place[0] in (POSTERIOR_GROUP, PRIOR_GROUP) and name in run.data_vars:
        group, name = place
    elif name not in grouped and prior and names.PRIOR_ONLY not in run.variables:
        if in_group("prior", name) not in run.data_vars:
            raise ValueError(
                f"There are no prior draws of {name!r}. Use a tree with the group {group!r}, "
                "or call predict() on the run from sample(model, prior_only=True)."
            )
        group = "prior"
    elif name not in grouped:
        drawn = [key for key in with_draws(run) if not names.is_statistic(key)]
        require_choice(
            "replicated variable", name, [*grouped, *drawn] if name not in run.data_vars else with_draws(run)
        )
        return run, name, name
    key = in_group(group, name)
    if DRAW in run.variables[key].dims:
        return run, key, name
    own = {f"{group}_{dim}": dim for dim in (CHAIN, DRAW) if f"{group}_{dim}" in run.variables[key].dims}
    array = run[key].drop_vars([CHAIN, DRAW, names.MARKS_COPY, names.VARIANT_RECORD], errors="ignore")
    return array.rename(own).to_dataset(name=key), key, name


def only_variable(replicated: xr.Dataset) -> Hashable:
    """The name of the one variable in what was given as replicates."""
    found = [key for key, v in with_draws(as_run(replicated)).items() if is_numeric(v) and not names.is_mark(key)]
    found = [key for key in found if key not in (names.LOG_WEIGHT, names.PARETO_K)]
    if len(found) != 1:
        raise ValueError(f"The replicated data must be one numeric variable, not {len(found)}. Pick one.")
    return found[0]


def for_child(replicated: Any, child: str) -> Any:
    """The replicates for one child of a tree of variants."""
    if isinstance(replicated, xr.Dataset):
        raise ValueError("Each variant needs its own replicates. Call predict() on the whole tree.")
    if isinstance(replicated, dict):
        require_choice("variant among the replicates", child, replicated)
        return replicated[child]
    return replicated


def observations(run: xr.Dataset, observed: Any, name: Hashable) -> xr.DataArray | None:
    """The observations as they were given, or else those that go by the replicates' name, if any do."""
    if observed is None and observed_variable(run, name) is None:
        return None
    if observed is None or isinstance(observed, str):
        key = observed_variable(run, name if observed is None else observed)
        if key is None:
            known = [key for key, variable in run.variables.items() if DRAW not in variable.dims]
            require_choice("observed variable", observed, [key for key in known if not names.is_statistic(key)])
        observed = run[observed if key is None else key]
    array = as_array(observed, "The observed data")
    if {CHAIN, DRAW} & set(array.dims):
        raise ValueError(
            "The observed data have chains or draws. Give the replicates first, and then the observations."
        )
    return array


class Replicates:
    """Replicates at the kept draws of a run, with what else is known of each observation.

    `replicated` is a name, None for the only name, or a flat Dataset of one variable. `observed_name` is that of the
    observations, where they are given as an array.
    """

    def __init__(self, run: xr.Dataset, replicated: Any, observed: Any, observed_name: Hashable = None) -> None:
        self._whole = runs = with_kept_draws(run)
        if runs.labels[0] < 0:
            self._whole = runs = Runs(without_marked_warmup(runs))
        if isinstance(replicated, xr.Dataset):
            source, key = replicated, only_variable(replicated)
            self.name = key
        else:
            source, key, self.name = replicates_in(runs.data, replicated)
        self.are_predictions = group_of(key) is not None
        self.array = source[key] if source is runs.data else _at_draws_of(runs, as_run(source)[key])
        if (not is_numeric(self.array.variable) and self.array.dtype != object) or self.array.dtype.kind == "c":
            raise ValueError(f"The replicates {self.name!r} must be real numbers.")
        cells = (*runs.dims, CHAIN, DRAW)
        own = coordinates_along(source, set(self.array.dims) - set(cells))
        labels = {name: own[name] for name in own if own[name].ndim}
        self.name = f"{self.name}_" if self.name in labels or self.name in self.array.dims else self.name
        data = xr.Dataset({self.name: self.array.variable}, coordinates_along(runs.data, cells)).assign_coords(labels)
        self.runs = runs.holding(data)
        self._observed = observations(runs.data, observed, self.name)
        self._observed_name = observed if isinstance(observed, str) else observed_name or self.name

    @property
    def has_observed(self) -> bool:
        return self._observed is not None

    @cached_property
    def observed(self) -> xr.Variable:
        """The observations, paired with the replicates. NaN marks a missing one."""
        if self._observed is None:
            raise ValueError(
                f"The run has no observations named {self.name!r}. Give them after the replicates, as an array or as "
                "the name of a variable without draws."
            )
        return matched(self._observed, self.array, self.runs.dims, "The observed and the replicated data").astype(float)

    def beside(self, values: Any, what: str) -> xr.Variable:
        """A name in the run, a function of it, or numbers: for each draw or for all, and likewise for observations."""
        runs = self._whole
        if isinstance(values, str):
            require_choice("variable", values, list(runs.data.variables))
            values = runs.data[values]
        array = as_array(values_of(runs, values, what) if callable(values) else values, what)
        for dim in {*runs.dims, CHAIN, DRAW} & set(array.dims):
            array = aligned_along(array, dim, runs.data, dim, f"{what} and the run")
        if not element_dims(array.variable, runs.dims):
            return array.variable
        return matched(array, self.array, runs.dims, f"{what} and the replicates")

    def log_likelihood(self, name: Name) -> xr.Variable:
        """Each observation's log-likelihood, paired with the replicates."""
        runs = self._whole
        if any(layout.kept.size == 1 for layout in runs.layouts):
            raise ValueError("The run is too short: leaving out needs at least 2 draws after warm-up.")
        own = log_likelihood_of(runs.data, self._observed_name) if name is None else None
        if own is not None and runs_that_have(runs, runs.data.variables[own]).all():
            name = own
        terms = chosen_terms(runs, name)
        if np.sum(list(terms.values()), axis=0).max() > 1:
            raise ValueError(
                f"There are several log-likelihoods: {first_few(map(repr, terms))}. "
                f"Say which is that of {self.name!r}, as in name={next(iter(terms))!r}."
            )
        whole = None
        for key, used in terms.items():
            other = name_in_arviz(runs.data.variables[key])
            if (
                name is None
                and key != own
                and observed_variable(runs.data, self._observed_name)
                and observed_variable(runs.data, other)
            ):
                raise ValueError(
                    f"The log-likelihood is that of {other!r}, not of {self._observed_name!r}. "
                    f"If it serves for both, give name={other!r}."
                )
            part = matched(runs.data[key], self.array, runs.dims, f"The log-likelihood {key!r} and the replicates")
            whole = part if whole is None else part.where(xr.Variable(runs.dims, used.reshape(runs.shape)), whole)
        warn_of_latent_states(runs, list(terms), other_than=self.name)
        assert whole is not None
        return whole


def _at_draws_of(runs: Runs, array: xr.DataArray) -> xr.DataArray:
    """Replicates from outside a run, one for each of its draws."""
    try:
        for dim in (*runs.dims, CHAIN, DRAW):
            if dim not in array.dims:
                raise ValueError(f"The replicates have no dimension {dim!r}.")
            array = aligned_along(array, dim, runs.data, dim, "The replicates and the run")
    except ValueError as error:
        raise ValueError(f"{error} Each draw needs its own replicate, so call predict() on this very run.") from None
    if others := set(run_dims(array.to_dataset(name=POSTERIOR_GROUP))) - set(runs.dims):
        raise ValueError(f"The replicates hold several runs, along {others.pop()!r}, but this is one. Select it.")
    return array

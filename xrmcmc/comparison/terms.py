"""Which variables make up a run's log-likelihood."""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.runs.conventions import SELECTED_ATTRIBUTE, SIMULATED_ATTRIBUTE, is_log_likelihood, is_mark, is_summarised
from xrmcmc.runs.labels import run_names, within
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variables import element_dims, element_shape, with_draws
from xrmcmc.runs.variants.each import runs_that_have

Name: TypeAlias = Hashable | Sequence[Hashable] | None
_ARVIZ_SOURCE = "arviz_source"


def log_likelihood_names(run: xr.Dataset) -> list[Hashable]:
    """The variables that are named as log-likelihoods."""
    return [name for name in with_draws(run) if is_log_likelihood(name)]


def chosen_terms(runs: Runs, name: Name) -> dict[Hashable, np.ndarray]:
    """The variables to sum over, each with whether each run uses it."""
    drawn, everywhere = with_draws(runs.data), np.ones(len(runs), np.bool_)
    candidates = log_likelihood_names(runs.data)
    if name is not None:
        wanted = name if isinstance(name, list | tuple) else [name]
        return {_resolved(each, runs.data, candidates): everywhere for each in wanted or [name]}
    if not candidates:
        others = first_few((name for name in drawn if not is_mark(name)), shown=8)
        raise ValueError(
            f"There is no pointwise log-likelihood among {others}. Record it as 'log_lik', give its name=, "
            "or add it with derive(log_lik=...)."
        )
    if len(candidates) == 1:
        return {candidates[0]: everywhere}
    has = {each: runs_that_have(runs, drawn[each]) for each in candidates}
    used = dict(zip(candidates, np.zeros((len(candidates), len(runs)), np.bool_)))
    for position, run_name in enumerate(run_names(runs)):
        for each in _default({key: drawn[key] for key in candidates if has[key][position]}, run_name):
            used[each][position] = True
    return {each: where for each, where in used.items() if where.any()} or {candidates[0]: everywhere}


def _resolved(name: Hashable, run: xr.Dataset, candidates: list[Hashable]) -> Hashable:
    """`name` may be the variable's own, or that of the observed variable, as in ArviZ."""
    drawn = with_draws(run)
    for found in (name if name in candidates else None, log_likelihood_of(run, name), name):
        if isinstance(found, Hashable) and found in drawn and not is_mark(found):
            return found
    raise ValueError(
        f"There is no log-likelihood {name!r}. Choose from {first_few(map(repr, candidates)) or 'nothing'}."
    )


def name_in_arviz(variable: xr.Variable, group: str = "log_likelihood") -> str | None:
    """What a variable was called in this group of ArviZ's, if its name in the run does not tell."""
    own, _, name = str(variable.attrs.get(_ARVIZ_SOURCE, "")).partition("/")
    return name if own == group else None


def log_likelihood_of(run: xr.Dataset, observed: Hashable) -> Hashable | None:
    """The log-likelihood that is named after an observed variable, here or in ArviZ, if there is one."""
    candidates = log_likelihood_names(run)
    if f"log_lik_{observed}" in candidates:
        return f"log_lik_{observed}"
    return next((each for each in candidates if name_in_arviz(run.variables[each]) == str(observed)), None)


def _default(candidates: dict[Hashable, xr.Variable], run_name: str) -> list[Hashable]:
    if selected := [name for name, variable in candidates.items() if SELECTED_ATTRIBUTE in variable.attrs]:
        return selected
    if "log_lik" in candidates:
        return ["log_lik"]
    # A derived copy inherits the attribute, but not the name that goes with it.
    parts = [name for name, v in candidates.items() if name in (source := name_in_arviz(v), f"log_lik_{source}")]
    if len(candidates) < 2 or len(parts) == len(candidates):
        return list(candidates)
    raise ValueError(
        f"{within('There are several log-likelihoods', run_name)}: {first_few(map(repr, candidates))}. They may be "
        f"parts of the data, or copies. Say which to use, as in name={next(iter(candidates))!r} or "
        f"name={list(candidates)[:4]!r}."
    )


def require_one_run_each(runs: Runs, names: Sequence[Hashable]) -> None:
    """A criterion sums over every other dimension, so none of those may turn out to count runs."""
    gained = runs.marks.gained
    if any(gained in (dims := element_dims(runs.data.variables[name], runs.dims)) and len(dims) > 1 for name in names):
        raise ValueError(
            f"This log-likelihood lacks the marks of its Dataset, so {gained!r} may count runs or observations. "
            f"For runs, add groupby({gained!r}). For observations, call this on the whole Dataset."
        )


def warn_of_latent_states(runs: Runs, names: Sequence[Hashable], *, other_than: Hashable = None) -> bool:
    """Warn, and say so, if an integer parameter has an element for each observation."""
    shapes = [element_shape(runs.data.variables[name], runs.dims) for name in names]
    latent = [
        name
        for name, variable in with_draws(runs.data).items()
        if variable.dtype.kind in "iu"
        and is_summarised(name)
        and name != other_than
        and SIMULATED_ATTRIBUTE not in variable.attrs
        and (shape := element_shape(variable, runs.dims)) in shapes
        if np.prod(shape) > 1
    ]
    if latent:
        warn(latent_states(latent))
    return bool(latent)


def latent_states(names: Sequence[Hashable]) -> str:
    """The sentence for a likelihood that is conditional on an integer for each observation."""
    return (
        f"{first_few(names)} has a whole number for each observation. If the likelihood is conditional on such latent "
        "states, neither DIC, WAIC nor LOO can be trusted: sum the states out of the log-likelihood first."
    )

"""A model's observations in one flat order, and runs that leave some of them out."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xrmcmc.diagnostics.check import check
from xrmcmc.errors import first_few
from xrmcmc.io.arviz.names import SOURCE_ATTRIBUTE
from xrmcmc.models.data import LOG_LIK
from xrmcmc.models.pymc.recognition import compiled_if_pymc
from xrmcmc.models.target import Target
from xrmcmc.runs.layout import Layout, Runs
from xrmcmc.runs.variables import element_shape
from xrmcmc.sampling.sample import sample_each
from xrmcmc.sampling.settings import checked_seed, seed_for
from xrmcmc.sampling.tempering.options import parts_for, require_no_conditionals, suited_to


def refittable(model: Any, options: Mapping[str, Any]) -> Target:
    """The target of a model whose observations can be left out, under these options of `sample`."""
    target = compiled_if_pymc(model)
    if not callable(target) and not isinstance(target, Target):
        raise TypeError(f"Refitting takes an xrmcmc.Model or a pymc.Model, not {type(model).__name__}.")
    parts_for("Refitting", target)
    if not term_names(target):
        raise ValueError(
            "Refitting needs the model to record a pointwise log-likelihood. Give it log_likelihood= or an observed "
            "variable, and leave out log_lik=False."
        )
    if wrong := [option for option in ("to", "prior_only") if options.get(option)]:
        raise ValueError(f"Refits cannot take {wrong[0]}=.")
    require_no_conditionals("A refit", options.get("steps"))
    return target


def term_names(target: Target) -> list[str]:
    """The variables that record the model's likelihood, in the order in which it joins their terms."""
    sources = {v.name: (v.attrs or {}).get(SOURCE_ATTRIBUTE, "") for v in target.variables()}
    return [LOG_LIK] if target.records_log_lik else [n for n, s in sources.items() if s.startswith("log_likelihood/")]


def pooled_terms(runs: Runs, names: Sequence[Hashable], chosen: np.ndarray) -> np.ndarray:
    """Some terms of a single run's log-likelihood, by their places in the flat order, as (term, pooled draw)."""
    rows, start = np.empty((len(chosen), runs.layouts[0].kept.size)), 0
    for name in names:
        values = runs.arranged(runs.data.variables[name])
        values = values.reshape(-1, *values.shape[-2:])
        own = (chosen >= start) & (chosen < start + len(values))
        rows[own] = runs.layouts[0].kept.pooled(np.asarray(values[chosen[own] - start]))
        start += len(values)
    return rows


class Refit(NamedTuple):
    """What a run without some observations says of them."""

    figures: Any
    converged: bool


class Observations:
    """The terms of a model's likelihood, as one of its runs has them. A criterion covers the variables `covered`."""

    def __init__(self, target: Target, run: xr.Dataset, covered: Sequence[Hashable]) -> None:
        self._target, self.names = target, term_names(target)
        if unknown := [name for name in covered if name not in self.names]:
            raise ValueError(
                f"The model cannot leave out terms of {first_few(unknown)}. "
                f"Its own log-likelihood is {first_few(self.names)}."
            )
        shapes = {v.name: v.shape for v in target.variables()}
        if target.records_log_lik:
            shapes[LOG_LIK] = tuple(element_shape(run.variables[LOG_LIK]))
        sizes = [math.prod(shapes[name]) for name in self.names]
        spans = dict(zip(self.names, np.split(np.arange(sum(sizes)), np.cumsum(sizes))))
        self._shape = shapes[LOG_LIK] if target.records_log_lik else (sum(sizes),)
        self.places = np.concatenate([spans[str(name)] for name in covered])  # In the model's order, of those covered.

    def refit(
        self,
        left_out: Mapping[str, np.ndarray],
        judge: Callable[[np.ndarray, Layout], Any],
        options: Mapping[str, Any],
        remaining: Mapping[str, float] | None = None,
        **batch: Any,
    ) -> dict[str, Refit]:
        """Sample without each set of covered observations. `judge` makes figures of their terms in that run.

        `remaining` gives the weight that a set still has, where that is not 0.
        """
        from xrmcmc.sampling.tempering.partial import weighting  # It imports Numba.

        seed, calls = checked_seed(options.get("seed")), {}
        for name, chosen in left_out.items():
            weight = remaining[name] if remaining else False  # Booleans take an eighth of the memory.
            weights = np.ones(self._shape, type(weight))
            weights.flat[self.places[chosen]] = weight
            model = weighting(self._target, weights)
            steps = suited_to(model, options.get("steps"))
            calls[name] = {**options, "model": model, "steps": steps, "seed": seed_for(seed, name)}

        def keep(name: str, run: xr.Dataset) -> Refit:
            terms = pooled_terms(runs := Runs(run), self.names, self.places[left_out[name]])
            if not (terms < np.inf).all():
                raise ValueError(f"In {name!r}, the log-likelihood of what was left out is NaN or +inf at some draws.")
            return Refit(judge(terms, runs.layouts[0].kept), check(run).ok)

        done: Any = sample_each(calls, keep=keep, keep_going=False, shared=self._target, **batch).whole()
        return done

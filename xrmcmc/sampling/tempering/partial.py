"""Targets that lack all or some of a model's likelihood. Their compiled code is kept with the model."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
import xarray as xr

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.target import Densities, Parts, Recorded, Target, Transformed
from xrmcmc.runs.conventions import PRIOR_ONLY, is_log_likelihood
from xrmcmc.sampling._native import adaptors
from xrmcmc.sampling._native.bindings import WeightedAdaptor
from xrmcmc.sampling.density import Density


def _parts(target: Target) -> Parts:
    parts = target.parts()
    assert parts is not None
    return parts


def prior_of(target: Target) -> Target:
    """The target without its likelihood."""
    made = Density(target).prepared.partials
    if "prior" not in made:
        kind = _TransformedPrior if isinstance(target, Transformed) else _Prior
        densities = _parts(target).prior()
        made["prior"] = kind(target, densities, _adaptors(target, densities, None))
    return made["prior"]


def weighting(target: Target, weights: np.ndarray) -> Target:
    """The target with these weights, from 0 to 1, on the terms of its pointwise likelihood."""
    made = Density(target).prepared.partials
    if weights.shape not in made:
        densities = _parts(target).weighted(weights.shape)
        made[weights.shape] = densities, _adaptors(target, densities, target.size)
    densities, shared = made[weights.shape]
    weighted = {inner: inner and WeightedAdaptor(inner, weights) for inner in shared}
    kind = _TransformedWeighted if isinstance(target, Transformed) else _Weighted
    result = kind(target, densities, [weighted[inner] for inner in shared])
    result.weights = weights
    return cast(Target, result)


def _adaptors(target: Target, densities: Densities, weights_from: int | None) -> list[Any]:
    """Those of the density and of its gradient."""
    gradient = densities.gradient and adaptors.for_gradient(densities.gradient, list(target.parameters.values()))
    return [adaptors.for_density(densities.terms, weights_from) if densities.terms else gradient, gradient]


@Target.register
class _Partial:
    """Another density for a target, which answers for all the rest."""

    def __init__(self, whole: Target, densities: Densities, bound: Sequence[Any]) -> None:
        self.whole, (self.terms, self.gradient) = whole, densities
        self.prepared = prepared = copy.copy(whole.prepared)
        prepared.density, prepared.gradient = bound
        prepared.sweeps, prepared.partials = {}, {}
        prepared.is_weighted = prepared.is_gradient_checked = True

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "whole":
            raise AttributeError(name)
        return getattr(self.whole, name)

    def parts(self) -> None:
        """So no log prior is recorded, and tempering treats the density as a whole."""


class _Weighted(_Partial):
    weights: np.ndarray

    def __reduce__(self) -> tuple[Any, ...]:
        return weighting, (self.whole, self.weights)


class _Prior(_Partial):
    likelihood, records_log_lik = None, False

    def __reduce__(self) -> tuple[Any, ...]:
        return prior_of, (self.whole,)

    def recorded_data(self, updates: Iterable[UserFunction]) -> dict[str, xr.Variable]:
        return {**self.whole.recorded_data(updates), PRIOR_ONLY: xr.Variable((), np.int8(1))}


@Transformed.register
class _TransformedWeighted(_Weighted):
    pass


@Transformed.register
class _TransformedPrior(_Prior):
    """Such a target has its likelihood among its variables."""

    expand = Transformed.expand

    def variables(self) -> list[Recorded]:
        return [variable for variable in self.whole.variables() if not is_log_likelihood(variable.name)]

    def expand_into(self, positions: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        whole = cast(Transformed, self.whole)
        unwanted = {
            v.name: np.empty((len(positions), *v.shape), v.dtype) for v in whole.variables() if v.name not in arrays
        }
        whole.expand_into(positions, {**arrays, **unwanted})

"""Gradients by JAX of a density that also takes the weights of its observations."""

import copy
from collections.abc import Mapping
from typing import Any

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.jax import differentiate
from xrmcmc.models.parameters import Placed
from xrmcmc.models.target import WEIGHTS, Densities, with_weights


def weighted_by_jax(
    prior: UserFunction, likelihood: UserFunction, parameters: Mapping[str, Placed], shape: tuple[int, ...]
) -> Densities:
    """The density of a `Model` whose functions are written in JAX."""
    from jax.numpy import where

    def weighted_terms(*arguments: Any, **keywords: Any) -> Any:
        weights = keywords.pop(WEIGHTS)
        return where(weights > 0, weights * likelihood.function(*arguments, **keywords), 0.0)

    weighted = copy.copy(likelihood)
    weighted.function, weighted.keywords = weighted_terms, [*likelihood.keywords, WEIGHTS]
    return without_weights(Densities([], differentiate([prior, weighted], with_weights(parameters, shape))))


def without_weights(densities: Densities) -> Densities:
    """The same, with no slopes for the weights."""
    if densities.gradient is None:
        return densities
    gradient, whole = copy.copy(densities.gradient), densities.gradient.function

    def shortened(**values: Any) -> tuple[float, tuple[Any, ...]]:
        value, slopes = whole(**values)
        return value, slopes[:-1]

    gradient.function = shortened
    return densities._replace(gradient=gradient)

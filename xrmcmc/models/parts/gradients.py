"""Gradients by JAX of a density that also takes a mask of its observations."""

import copy
from collections.abc import Mapping
from typing import Any

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.jax import differentiate
from xrmcmc.models.parameters import Placed
from xrmcmc.models.target import KEPT, Densities, with_kept


def masked_by_jax(
    prior: UserFunction, likelihood: UserFunction, parameters: Mapping[str, Placed], shape: tuple[int, ...]
) -> Densities:
    """The density of a `Model` whose functions are written in JAX."""
    from jax.numpy import where

    def kept_terms(*arguments: Any, **keywords: Any) -> Any:
        return where(keywords.pop(KEPT) > 0, likelihood.function(*arguments, **keywords), 0.0)

    masked = copy.copy(likelihood)
    masked.function, masked.keywords = kept_terms, [*likelihood.keywords, KEPT]
    return without_kept(Densities([], differentiate([prior, masked], with_kept(parameters, shape))))


def without_kept(densities: Densities) -> Densities:
    """The same, with no slopes for the mask."""
    if densities.gradient is None:
        return densities
    gradient, whole = copy.copy(densities.gradient), densities.gradient.function

    def shortened(**values: Any) -> tuple[float, tuple[Any, ...]]:
        value, slopes = whole(**values)
        return value, slopes[:-1]

    gradient.function = shortened
    return densities._replace(gradient=gradient)

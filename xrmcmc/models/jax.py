"""Gradients by JAX, in 64 bits whatever the user's own JAX settings are."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.parameters import Placed


class _Traced:
    """A function of named parameters, compiled by JAX for one flat argument, which is cheapest to pass."""

    def __init__(self, function: Callable[[dict[str, Any]], Any], parameters: Mapping[str, Placed]) -> None:
        jax = _jax()
        self._parameters = parameters
        self._in_64_bits = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
        self._compiled = jax.jit(function)

    def __call__(self, **values: Any) -> np.ndarray:
        flat = np.concatenate([np.ravel(values[name]) for name in self._parameters], dtype=float)
        with self._in_64_bits(True):
            return np.asarray(self._compiled(flat))


def _jax() -> Any:
    try:
        import jax
        import jax.experimental
    except ImportError:
        raise ImportError('autodiff="jax" needs JAX: pip install "xrmcmc[jax]".') from None
    return jax


def _apply(term: UserFunction, parameters: Mapping[str, Placed], flat: Any) -> Any:
    jax = _jax()
    given = {
        name: jax.numpy.asarray(value) if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else value
        for name, value in term.constants.items()
    }
    for name, parameter in parameters.items():
        given[name] = flat[parameter.span].reshape(parameter.shape).astype(int if parameter.is_integer else float)
    try:
        result = term.function(*(given[name] for name in term.positional), **{n: given[n] for n in term.keywords})
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise TypeError(
            f"JAX cannot trace {term.label}: {str(error).splitlines()[0]} "
            "Write it with jax.numpy and no `if` on a parameter, or leave out autodiff."
        ) from None
    if term.role != "log_likelihood" and jax.numpy.size(result) != 1:
        raise ValueError(f"{term.label} must return one number, not shape {result.shape}. Sum each term.")
    return result


def traced(term: UserFunction, parameters: Mapping[str, Placed]) -> UserFunction:
    """The same function, run by JAX."""
    result = copy.copy(term)
    result.function = _Traced(lambda flat: _apply(term, parameters, flat), parameters)
    result.positional, result.keywords, result.constants = [], list(parameters), {}
    return result


def differentiate(terms: Sequence[UserFunction], parameters: Mapping[str, Placed]) -> UserFunction:
    """The `value_and_gradient` of the sum of the terms."""
    if not terms:
        raise ValueError('autodiff="jax" needs a log_density, log_prior or log_likelihood to differentiate.')
    jax = _jax()

    def total(flat: Any) -> Any:
        return sum(jax.numpy.sum(_apply(term, parameters, flat)) for term in terms)

    def together(flat: Any) -> Any:
        value, gradient = jax.value_and_grad(total)(flat)
        return jax.numpy.append(gradient, value)

    compiled = _Traced(together, parameters)

    def by_jax(**values: Any) -> tuple[float, tuple[np.ndarray, ...]]:
        flat = compiled(**values)
        return flat[-1], tuple(flat[p.span].reshape(p.shape) for p in parameters.values())

    return UserFunction("value_and_gradient", by_jax, parameters, {})

"""Gradients by JAX, on the CPU and in 64 bits, whatever the user's own JAX settings are."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import numpy as np

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.parameters import Placed


def _jax() -> Any:
    try:
        import jax
        import jax.experimental
    except ImportError:
        raise ImportError('autodiff="jax" needs JAX: pip install "xrmcmc[jax]".') from None
    return jax


@cache
def _device() -> Any:
    """A CPU that computes on the calling thread.

    JAX's own hands each call to another thread, which costs more than most gradients. The setting against that
    is global, and works only before JAX's first use. A client of our own leaves the user's as it is.
    """
    try:
        from jaxlib.xla_client import make_cpu_client

        return make_cpu_client(asynchronous=False).local_devices()[0]
    except (ImportError, TypeError):  # It is not public, so a release may move it.
        return _jax().devices("cpu")[0]


@contextmanager
def in_64_bits() -> Iterator[None]:
    """Holds for the calling thread alone."""
    jax = _jax()
    with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True):
        yield


def on_device(array: np.ndarray) -> Any:
    """A copy that compiled functions run beside."""
    with in_64_bits():
        return _jax().device_put(array.copy(), _device())


def named(parameters: Mapping[str, Placed], flat: Any) -> dict[str, Any]:
    """The parts of a traced position."""
    return {n: flat[p.span].reshape(p.shape).astype(int if p.is_integer else float) for n, p in parameters.items()}


class Traced:
    """A function of a position, compiled when first needed to overwrite one buffer: the cheapest call that JAX has."""

    def __init__(self, function: Callable[[Any], Any], parameters: Mapping[str, Placed]) -> None:
        self._function, self._parameters = _jax().jit(function), parameters  # With `jit`, it is traced but once.
        self.size = sum(parameter.size for parameter in parameters.values())

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """That of the result."""
        with in_64_bits():
            return _jax().eval_shape(self._function, np.zeros(self.size)).shape

    def buffer(self, flat: np.ndarray) -> Any:
        """A new one, which begins with the position."""
        values = np.zeros(max(self.size, math.prod(self.shape)))
        values[: self.size] = flat
        return on_device(values)

    @cached_property
    def compiled(self) -> Any:
        """Uses up a buffer, and returns one that begins with the result."""

        def overwrite(buffer: Any) -> Any:
            result = _jax().numpy.ravel(self._function(buffer[: self.size])).astype(float)
            return _jax().numpy.pad(result, (0, buffer.size - result.size))

        example = self.buffer(np.zeros(self.size))
        with in_64_bits():
            return _jax().jit(overwrite, donate_argnums=0).lower(example).compile()

    def __call__(self, /, **values: Any) -> np.ndarray:
        flat = np.concatenate([np.ravel(values[name]) for name in self._parameters], dtype=float)
        return np.array(self.compiled(self.buffer(flat)))[: math.prod(self.shape)].reshape(self.shape)


class JaxFunction(UserFunction):
    """A function that chains call through `traced`. A gradient's result there is the slopes, then the density."""

    def __init__(
        self, role: str, function: Callable[..., Any], parameters: Mapping[str, Placed], traced: Traced
    ) -> None:
        super().__init__(role, function, parameters, {})
        self.traced = traced


def by_position(role: str, function: Callable[[Any], Any], parameters: Mapping[str, Placed]) -> UserFunction:
    """A density or a likelihood, from a function of the position that JAX can trace."""
    compiled = Traced(function, parameters)
    return JaxFunction(role, compiled, parameters, compiled)


def _apply(term: UserFunction, parameters: Mapping[str, Placed], flat: Any) -> Any:
    jax = _jax()
    given = {
        name: jax.numpy.asarray(value) if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else value
        for name, value in term.constants.items()
    }
    given |= named(parameters, flat)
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
    result = by_position(term.role, lambda flat: _apply(term, parameters, flat), parameters)
    result.label = term.label
    return result


def differentiate(terms: Sequence[UserFunction], parameters: Mapping[str, Placed]) -> UserFunction:
    """The `value_and_gradient` of the sum of the terms."""
    if not terms:
        raise ValueError('autodiff="jax" needs a log_density, log_prior or log_likelihood to differentiate.')
    return gradient_of(lambda flat: sum(_jax().numpy.sum(_apply(term, parameters, flat)) for term in terms), parameters)


def gradient_of(density: Callable[[Any], Any], parameters: Mapping[str, Placed]) -> UserFunction:
    """The `value_and_gradient` of a function of the position."""
    jax = _jax()

    def together(flat: Any) -> Any:
        value, gradient = jax.value_and_grad(density)(flat)
        return jax.numpy.append(gradient, value)

    compiled = Traced(together, parameters)

    # The fingerprints of stored runs hold a checksum of this function's code.
    def by_jax(**values: Any) -> tuple[float, tuple[np.ndarray, ...]]:
        flat = compiled(**values)
        return flat[-1], tuple(flat[p.span].reshape(p.shape) for p in parameters.values())

    return JaxFunction("value_and_gradient", by_jax, parameters, compiled)

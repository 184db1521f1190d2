"""Calls of the user's functions from Python, which check what they return before a chain relies on it."""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xrmcmc.models.compilation import compile_function
from xrmcmc.models.functions import UserFunction, describe
from xrmcmc.models.model import Model
from xrmcmc.models.parameters import Placed

Values = Mapping[str, Any]


def attempt(model: Model, function: UserFunction, values: Values, rng: np.random.Generator | None = None) -> Any:
    """Call a function as a chain would. Its exception gains the position."""
    if model.jit:
        arguments = list(function.arguments(values, rng).values())
        if function.compiled is None:
            function.compiled = compile_function(function, arguments)
    try:
        return function.compiled(*arguments) if model.jit else function(values, rng)
    except Exception as error:
        failure: BaseException = error
    if model.jit:
        try:  # Compiled code leaves no traceback, but the same call in Python has one.
            function.as_python()(values, rng)
        except Exception as error:
            failure = error
    raise located(failure, function.label, values)


def located(error: BaseException, label: str, values: Values) -> BaseException:
    error.add_note(f"Raised by {label} at {describe(values)}.")
    if "read-only" in str(error):
        error.add_note("A model's data are read-only, since a change would alter the density. Work on a copy.")
    return error


def _numbers(function: UserFunction, result: Any, what: str = "") -> np.ndarray:
    try:
        array = np.asarray(result)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{function.label} must return real numbers{what}, not {result!r:.80}.")
    return array.astype(float)


def _number(function: UserFunction, result: Any) -> float:
    array = _numbers(function, result)
    if array.size != 1:
        raise ValueError(
            f"{function.label} must give its log density as one number, not shape {array.shape}. "
            "Sum each term before adding them."
        )
    return array.item()


def _shaped(function: UserFunction, result: Any, target: Placed) -> np.ndarray:
    array = _numbers(function, result, f" for {target.name}")
    if array.shape != target.shape:
        raise ValueError(
            f"{function.label} returned shape {array.shape} for {target.name}, which has shape {target.shape}."
        )
    return array


def _parts(function: UserFunction, result: Any, names: Sequence[str]) -> Sequence[Any]:
    if not isinstance(result, tuple | list) or len(result) != len(names):
        wanted = ", ".join(names) + "," * (len(names) == 1)
        raise ValueError(f"{function.label} must return a tuple ({wanted}), not {result!r:.80}.")
    return result


def pointwise(model: Model, values: Values) -> np.ndarray:
    assert model.likelihood is not None
    return _numbers(model.likelihood, attempt(model, model.likelihood, values))


def value_and_gradient(model: Model, values: Values) -> tuple[float, np.ndarray]:
    """The log density and its flat gradient, which is 0 for integers."""
    function, gradient = model.gradient, np.zeros(model.size)
    assert function is not None
    value, slopes = _parts(function, attempt(model, function, values), ["log density", "gradients"])
    lp = _number(function, value)
    if lp > -math.inf:
        slopes = _parts(function, slopes, [f"gradient in {name}" for name in model.parameters])
        for parameter, slope in zip(model.parameters.values(), slopes):
            if not parameter.is_integer:
                gradient[parameter.span] = _shaped(function, slope, parameter).ravel()
    return lp, gradient


def log_density(model: Model, values: Values) -> float:
    if model.gradient and not model.terms:
        return value_and_gradient(model, values)[0]
    lp = 0.0
    for term in model.terms:
        if lp > -math.inf and term is model.likelihood:
            with np.errstate(all="ignore"):
                lp += float(pointwise(model, values).sum())
        elif lp > -math.inf:
            lp += _number(term, attempt(model, term, values))
    return lp


def update(model: Model, function: UserFunction, targets: Sequence[Placed], values: Values) -> np.ndarray:
    """All that a conditional or proposal returns, flat, from a generator with a fixed seed."""
    result = attempt(model, function, values, np.random.Generator(np.random.SFC64(0)))
    names = [target.name for target in targets]
    if function.role == "proposal":
        names.append("log q(current | candidate) - log q(candidate | current)")
    parts = _parts(function, result, names) if len(names) > 1 else [result]
    drawn = [_shaped(function, part, target).ravel() for part, target in zip(parts, targets)]
    return np.concatenate([*drawn, *([_number(function, part)] for part in parts[len(targets) :])])


def data_checksum(model: Model) -> int:
    checksum = 0
    for name, value in sorted(model.data.items(), key=lambda item: str(item[0])):
        if isinstance(value, np.ndarray) and value.dtype.kind not in "OT":
            checksum = zlib.crc32(
                value.ravel().view(np.uint8).data, zlib.crc32(f"{name}{value.shape}".encode(), checksum)
            )
        elif np.isscalar(value):
            checksum = zlib.crc32(f"{name}={value!s}".encode(), checksum)
    return checksum


def require_data_unchanged(model: Model) -> int:
    """The data's checksum. Compiled code has a few ways to write even to a read-only array."""
    if "data" not in model.cache:
        model.cache["data"] = data_checksum(model)
    elif model.jit and data_checksum(model) != model.cache["data"]:
        raise ValueError("A function changed the model's data in place. Make it work on a copy, in a new Model.")
    return model.cache["data"]

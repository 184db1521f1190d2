"""Calls of the user's functions from Python, which check what they return before a chain relies on it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xrmcmc.models.functions import UserFunction, describe
from xrmcmc.models.parameters import Placed, unpack

Values = Mapping[str, Any]
_HASTINGS = "log q(current | candidate) - log q(candidate | current)"


def compiled(function: UserFunction, flat: np.ndarray, rng: np.random.Generator | None) -> Any:
    """The function as Numba compiles it for values like these."""
    if function.compiled is None:
        arguments = function.arguments(unpack(function.parameters, flat), rng)
        function.compiled = compiled_for(function, list(arguments.values()))
    return function.compiled


def compiled_for(function: UserFunction, arguments: list[Any]) -> Any:
    """The function as Numba compiles it for arguments like these."""
    from xrmcmc.models.compilation import compile_function  # It imports Numba.

    return compile_function(function.for_numba(), arguments)


def attempt(
    function: UserFunction, flat: np.ndarray, rng: np.random.Generator | None = None, moved: Sequence[Placed] = ()
) -> Any:
    """Call a function as a chain would, and refuse a result that does not suit its role.

    `moved` holds the parameters that it draws, or that its gradients are in.
    """
    result = _call(function, flat, rng)
    if function.role == "log_likelihood":
        return as_numbers(function, result)
    if function.role == "value_and_gradient":
        value, slopes = _parts(function, result, ["log density", "gradients"])
        if (value := _number(function, value)) > -math.inf:
            for parameter, slope in zip(moved, _parts(function, slopes, [f"gradient in {p.name}" for p in moved])):
                if not parameter.is_integer:
                    _require_shape(function, slope, parameter)
        return value, slopes
    if not moved:
        return _number(function, result)
    names = [parameter.name for parameter in moved] + [_HASTINGS] * (function.role == "proposal")
    parts = _parts(function, result, names) if len(names) > 1 else [result]
    for parameter, part in zip(moved, parts):
        _require_shape(function, part, parameter)
    if function.role == "proposal":
        _number(function, parts[-1])
    return result


def _call(function: UserFunction, flat: np.ndarray, rng: np.random.Generator | None) -> Any:
    values = unpack(function.parameters, flat)
    dispatcher = compiled(function, flat, rng) if function.jit else None
    try:
        return dispatcher(*function.arguments(values, rng).values()) if dispatcher else function(values, rng)
    except Exception as error:
        failure: BaseException = error
    if function.jit:
        try:  # Compiled code leaves no traceback, but the same call in Python has one.
            function.as_python()(values, rng)
        except Exception as error:
            failure = error
    raise located(failure, function.label, values)


def located(error: BaseException, label: str, values: Values) -> BaseException:
    """The error, with a note of the function that raised it and the position."""
    error.add_note(f"Raised by {label} at {describe(values)}.")
    if "read-only" in str(error):
        error.add_note("A model's data are read-only, since a change would alter the density. Work on a copy.")
    return error


def as_numbers(function: UserFunction, result: Any, what: str = "") -> np.ndarray:
    """A function's result as floats, or an error."""
    try:
        array = np.asarray(result)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{function.label} must return real numbers{what}, not {result!r:.80}.")
    return array.astype(float)


def _number(function: UserFunction, result: Any) -> float:
    array = as_numbers(function, result)
    if array.size != 1:
        raise ValueError(
            f"{function.label} must give its log density as one number, not shape {array.shape}. "
            "Sum each term before adding them."
        )
    return array.item()


def _require_shape(function: UserFunction, result: Any, parameter: Placed) -> None:
    shape = as_numbers(function, result, f" for {parameter.name}").shape
    if shape != parameter.shape:
        raise ValueError(
            f"{function.label} returned shape {shape} for {parameter.name}, which has shape {parameter.shape}."
        )


def _parts(function: UserFunction, result: Any, names: Sequence[str]) -> Sequence[Any]:
    if not isinstance(result, tuple | list) or len(result) != len(names):
        wanted = ", ".join(names) + "," * (len(names) == 1)
        raise ValueError(f"{function.label} must return a tuple ({wanted}), not {result!r:.80}.")
    return result

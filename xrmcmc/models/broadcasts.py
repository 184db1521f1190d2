"""Noticing a column of shape (n, 1) that meets a vector of shape (n,), which silently gives n x n terms."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from xrmcmc.errors import warn
from xrmcmc.models.functions import UserFunction


class _CrossedError(Exception):
    """Ends the trial call before it builds the n x n array."""


class _Column(np.ndarray):
    """A datum, or a result of arithmetic on it, that raises when it is broadcast against a vector as long."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        plain = [each.view(np.ndarray) if isinstance(each, _Column) else each for each in inputs]
        if method == "__call__" and ufunc.signature is None:
            shapes = [np.shape(each) for each in plain]
            if any(_is_column(each) and each.shape[:1] in shapes for each in inputs if isinstance(each, _Column)):
                raise _CrossedError
        if "out" in options:
            options["out"] = tuple(np.asarray(each) for each in options["out"])
        result = getattr(ufunc, method)(*plain, **options)
        return result.view(_Column) if _is_column(result) else result


def _is_column(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2 and value.shape[1] == 1 < value.shape[0]


def warn_of_broadcasts(function: UserFunction, values: Mapping[str, Any]) -> bool:
    """Call the function once for each datum that is a column, watching its arithmetic. Tell whether it warned."""
    for name, value in function.constants.items():
        if not _is_column(value):
            continue
        watched = function.as_python()
        watched.constants = {**function.constants, name: value.view(_Column)}
        with suppress(Exception):  # The function's own faults are reported where it is really called.
            try:
                watched(values)
            except _CrossedError:
                break
    else:
        return False
    length = len(value)
    warn(
        f"In {function.label}, {name} has shape ({length}, 1) and is broadcast against shape ({length},), which "
        f"gives {length} x {length} terms. Pass {name}.ravel() as data. If you mean every pair, give the other "
        f"array the shape (1, {length})."
    )
    return True

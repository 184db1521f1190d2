"""A user's function, with its arguments matched by name to parameters and data."""

import copy
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from xrmcmc.errors import first_few

RNG = "<rng>"  # Stands for the generator, whatever the function calls its first argument.


class UserFunction:
    """`role` is the keyword under which the function was given, and names it in errors."""

    def __init__(
        self,
        role: str,
        function: Callable[..., Any],
        parameters: Collection[str],
        data: Mapping[str, Any],
        *,
        takes_rng: bool = False,
    ) -> None:
        if not callable(function):
            raise TypeError(f"{role} must be a function, not {function!r}.")
        self.role, self.function = role, function
        self.python = getattr(function, "py_func", function)  # The original, if Numba has wrapped it.
        name = getattr(function, "__name__", type(function).__name__)
        self.label = role if name == role else f"{role} ({name})"
        self.compiled: Any = None
        self.constants: dict[str, Any] = {}
        self.positional: list[str] = [RNG] if takes_rng else []
        self.keywords: list[str] = []
        self._match(parameters, data, takes_rng)

    def _match(self, parameters: Collection[str], data: Mapping[str, Any], takes_rng: bool) -> None:
        arguments = list(inspect.signature(self.python).parameters.values())
        known = [*parameters, *data]
        if takes_rng:
            if not arguments or arguments[0].name in known:
                raise TypeError(f"The first argument of {self.label} must be the random generator: f(rng, ...).")
            del arguments[0]
        for argument in arguments:
            name = argument.name
            if argument.kind is argument.VAR_KEYWORD:
                self.keywords += [other for other in known if other not in self.names]
                continue
            if name not in known:
                if argument.default is argument.empty:
                    raise TypeError(
                        f"The argument {name!r} of {self.label} names no parameter or datum. "
                        f"The model has {first_few(known, shown=12)}; rename it or add it to data=."
                    )
                if argument.kind is argument.KEYWORD_ONLY and not inspect.isfunction(self.python):
                    continue
                self.constants[name] = argument.default
            (self.keywords if argument.kind is argument.KEYWORD_ONLY else self.positional).append(name)
        self.constants |= {name: data[name] for name in self.names if name in data}

    @property
    def names(self) -> list[str]:
        return self.positional + self.keywords

    def arguments(self, values: Mapping[str, Any], rng: np.random.Generator | None) -> dict[str, Any]:
        """Every argument in order, with its own copy of each parameter."""
        own = {name: value.copy() if np.ndim(value) else value for name, value in values.items()}
        known = {**self.constants, **own, RNG: rng}
        return {name: known[name] for name in self.names}

    def as_python(self) -> "UserFunction":
        """The same without Numba's wrapper, if it was given with one."""
        twin = copy.copy(self)
        twin.function = self.python
        return twin

    def __call__(self, values: Mapping[str, Any], rng: np.random.Generator | None = None) -> Any:
        """Call the function as it was given."""
        given = self.arguments(values, rng)
        with np.errstate(all="ignore"):
            return self.function(
                *(given[name] for name in self.positional), **{name: given[name] for name in self.keywords}
            )


def describe(values: Mapping[str, Any]) -> str:
    """A position, for a message.

    >>> describe({"mu": 0.5, "z": np.arange(2)})
    'mu=0.5, z=[0, 1]'
    """
    shown = (
        f"{name}={np.array2string(np.asarray(value), separator=', ', threshold=20, floatmode='unique')}"
        for name, value in values.items()
    )
    return first_few(shown, len(values), shown=20)

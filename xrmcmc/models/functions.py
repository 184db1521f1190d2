"""A user's function, with its arguments matched by name to parameters and data."""

import copy
import inspect
import keyword
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from xrmcmc.errors import first_few
from xrmcmc.models.parameters import Placed

RNG = "<rng>"  # Stands for the generator, whatever the function calls its first argument.


class UserFunction:
    """A function of a flat vector of values, from which `parameters` cuts its arguments by name.

    `role` is the keyword under which it was given. That names it in errors, and decides what it must return.
    """

    def __init__(
        self,
        role: str,
        function: Callable[..., Any],
        parameters: Mapping[str, Placed],
        data: Mapping[str, Any],
        *,
        jit: bool = False,
    ) -> None:
        if not callable(function):
            raise TypeError(f"{role} must be a function, not {function!r}.")
        self.role, self.function, self.parameters, self.jit = role, function, parameters, jit
        takes_rng = role in ("conditional", "proposal")
        self.python: Any = getattr(function, "py_func", function)  # The original, if Numba has wrapped it.
        name = getattr(function, "__name__", type(function).__name__)
        self.label = role if name == role else f"{role} ({name})"
        self.compiled: Any = None
        self.constants: dict[str, Any] = {}
        self.positional: list[str] = [RNG] if takes_rng else []
        self.keywords: list[str] = []
        self._match(data, takes_rng)

    def _match(self, data: Mapping[str, Any], takes_rng: bool) -> None:
        arguments = list(inspect.signature(self.python).parameters.values())
        known = [*self.parameters, *data]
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
                is_compiled_array = self.jit and isinstance(argument.default, np.ndarray)
                self.constants[name] = (
                    np.asarray(argument.default, order="C") if is_compiled_array else argument.default
                )
            (self.keywords if argument.kind is argument.KEYWORD_ONLY else self.positional).append(name)
        self.constants |= {name: data[name] for name in self.names if name in data}

    @property
    def names(self) -> list[str]:
        return self.positional + self.keywords

    def arguments(self, values: Mapping[str, Any], rng: np.random.Generator | None) -> dict[str, Any]:
        """Every argument in order, with its own copy of each parameter."""
        own = {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in values.items()}
        known = {**self.constants, **own, RNG: rng}
        return {name: known[name] for name in self.names}

    def as_python(self) -> "UserFunction":
        """The same without Numba's wrapper, if it was given with one."""
        twin = copy.copy(self)
        twin.function = self.python
        return twin

    def for_numba(self) -> "UserFunction":
        """The same in the form that Numba is to compile."""
        return self

    def __call__(self, values: Mapping[str, Any], rng: np.random.Generator | None = None) -> Any:
        """Call the function as it was given."""
        given = self.arguments(values, rng)
        with np.errstate(all="ignore"):
            return self.function(
                *(given[name] for name in self.positional), **{name: given[name] for name in self.keywords}
            )


class GraphFunction(UserFunction):
    """A compiled graph in the place of a user's function. Chains call its `program` on their flat vector directly.

    The program is built when it is first needed. A likelihood gives the `shape` of its terms.
    """

    def __init__(
        self, role: str, parameters: Mapping[str, Placed], build: Callable[[], Any], shape: tuple[int, ...] = ()
    ) -> None:
        super().__init__(role, self._evaluate, parameters, {})
        self.label, self.python, self._build, self._shape = role, None, build, shape

    @cached_property
    def program(self) -> Any:
        return self._build()

    def _evaluate(self, /, **values: Any) -> Any:
        flat = np.zeros((1, sum(parameter.size for parameter in self.parameters.values())))
        for name, value in values.items():
            flat[0, self.parameters[name].span] = np.ravel(value)
        out = np.empty((1, self.program.widths[0]))
        value = self.program(flat, out)
        if self.role == "value_and_gradient":
            return value, tuple(out[0, p.span].reshape(p.shape) for p in self.parameters.values())
        return out.reshape(self._shape) if self.role == "log_likelihood" else value


def beside_graphs(function: UserFunction) -> UserFunction:
    """Make a step's function fit for chains on threads: compiled if it came from Numba, and else run one at a time."""
    function.jit = function.python is not function.function
    plain, lock = function.function, threading.Lock()

    def in_turn(*arguments: Any, **keywords: Any) -> Any:
        with lock, np.errstate(all="ignore"):
            return plain(*arguments, **keywords)

    function.function = plain if function.jit else in_turn
    return function


def is_identifier(name: Any) -> bool:
    """Whether a function's argument can have this name."""
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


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

"""Derived quantities: functions of the parameters that a run records, and that other functions take by name."""

import copy
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from itertools import repeat
from typing import Any

import numpy as np

from xrmcmc.models.functions import RNG, UserFunction, is_identifier
from xrmcmc.models.jax import in_64_bits
from xrmcmc.models.parameters import Placed, example_position, unpack
from xrmcmc.models.target import recorded_dtype
from xrmcmc.models.validation import as_numbers, compiled_for, located

_in_turn = threading.RLock()  # Chains on threads record their draws at once, which a plain function may not allow.


class Composed(UserFunction):
    """A function that takes derived quantities, as one that takes only parameters and data and computes those first.

    So compiling, tracing and differentiating need to know nothing of derived quantities. `parts` holds the functions
    in the order of their calls, each under the name of its result.
    """

    def __init__(self, parts: Mapping[str, UserFunction], data: Mapping[str, Any]) -> None:
        self._parts, self._data, last = parts, data, list(parts.values())[-1]
        self.parameters = last.parameters
        super().__init__(last.role, self._joined(lambda function: function), last.parameters, data, jit=last.jit)
        self.label = last.label

    def __reduce__(self) -> tuple[Any, ...]:
        return Composed, (self._parts, self._data)

    def for_numba(self) -> UserFunction:
        import numba

        twin = copy.copy(self)
        twin.function = self._joined(lambda f: f if hasattr(f, "py_func") else numba.njit(f, error_model="numpy"))
        return twin

    def _joined(self, wrap: Callable[[Any], Any]) -> Any:
        """The calls as one function. Only identifiers enter its source, and ours end in two underscores."""
        scope: dict[str, Any] = {"__name__": "derived"}
        taken: dict[str, None] = {}
        lines = []

        def held(value: Any) -> str:
            scope[name := f"held_{len(scope)}__"] = value
            return name

        def argument(part: UserFunction, name: str) -> str:
            if name == RNG:
                return "rng__"
            if name in self.parameters or name in self._data:
                taken[name] = None
                return name + ".copy()" * bool(name in self.parameters and self.parameters[name].shape)
            return name if name in self._parts else held(part.constants[name])

        for result, part in self._parts.items():
            given = [argument(part, name) for name in part.positional]
            given += [f"{name}={argument(part, name)}" for name in part.keywords if is_identifier(name)]
            lines.append(f"    {result} = {held(wrap(part.function))}({', '.join(given)})")
        header = f"def joined({', '.join(['rng__'] * (RNG in part.names) + list(taken))}):"
        exec("\n".join([header, *lines, f"    return {result}"]), scope)
        return scope["joined"]


class Derived(dict[str, UserFunction]):
    """The functions by name, in order. Each may take parameters, data and the quantities before it."""

    def __init__(
        self,
        given: Mapping[str, Callable[..., Any]],
        parameters: Mapping[str, Placed],
        data: Mapping[str, Any],
        *,
        jit: bool,
        by_jax: bool,
    ) -> None:
        self._parameters, self._data, self._by_jax = parameters, data, by_jax
        self._examples: dict[str, np.ndarray] | None = None
        self._calls: dict[str, Callable[..., Any]] = {}
        for name, function in given.items():
            arguments = (
                inspect.signature(getattr(function, "py_func", function)).parameters if callable(function) else ()
            )
            if later := [other for other in arguments if other in given and other not in self]:
                raise ValueError(f"The derived {name!r} takes {later[0]!r}, which must come before it in derived=.")
            self[name] = part = self._matched(f"derived[{name!r}]", function, jit)
            part.label = part.role

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_calls": {}}

    def _matched(self, role: str, function: Callable[..., Any], jit: bool) -> UserFunction:
        return UserFunction(role, function, self._parameters, {**self._data, **dict.fromkeys(self)}, jit=jit)

    def bind(self, role: str, function: Callable[..., Any], *, jit: bool) -> UserFunction:
        """A function of parameters and data alone, which computes the quantities that it needs and no others."""
        parts = {"result__": self._matched(role, function, jit)}
        for name in reversed(self):
            if any(name in part.names for part in parts.values()):
                parts = {name: self[name], **parts}
        return Composed(parts, self._data) if len(parts) > 1 else parts["result__"]

    def examples(self, position: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """A value of each, for its shape and type. They are found once, at this position if one is given."""
        if self._examples is None:
            position = example_position(self._parameters) if position is None and self else position
            results = {name: each[0] for name, each in self._results(np.array([position])).items()} if self else {}
            self._examples = {name: _typed(self[name], result) for name, result in results.items()}
        return self._examples

    def at(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The quantities for positions in rows, each with a leading axis for the rows."""
        arrays = {}
        for name, results in self._results(positions).items() if self else ():
            example = self.examples(positions[0])[name]
            try:
                array = np.array(results, dtype=float)
            except (ValueError, TypeError):
                array = np.empty(0)
            with np.errstate(invalid="ignore"):
                arrays[name] = array.astype(example.dtype, copy=False)
            if array.shape != (len(results), *example.shape) or not np.array_equal(array, arrays[name], equal_nan=True):
                raise ValueError(
                    f"{self[name].label} first gave {example.dtype} of shape {example.shape}, and later something "
                    "else. Its shape and type must be the same at every draw."
                )
        return arrays

    def _results(self, positions: np.ndarray) -> dict[str, list[Any]]:
        results: dict[str, list[Any]] = {}
        with _in_turn, np.errstate(all="ignore"), in_64_bits() if self._by_jax else nullcontext():
            for name, part in self.items():
                done = results[name] = []
                columns = [results[a] if a in self else self._column(part, a, positions) for a in part.names]
                call = self._calls.get(name)
                try:
                    for _, *arguments in zip(positions, *columns):
                        call = call or self._calls.setdefault(name, self._call(part, arguments))
                        done.append(call(*arguments))
                except Exception as error:
                    raise located(error, part.label, unpack(self._parameters, positions[len(done)])) from None
        return results

    def _column(self, part: UserFunction, name: str, positions: np.ndarray) -> Any:
        """An argument's value for each row."""
        if (parameter := self._parameters.get(name)) is None:
            return repeat(part.constants[name])
        values = positions[:, parameter.span].astype(np.int64 if parameter.is_integer else float, order="C")
        values = values.reshape(len(positions), *parameter.shape)
        return values.tolist() if parameter.is_integer and not parameter.shape else values

    def _call(self, part: UserFunction, arguments: Sequence[Any]) -> Callable[..., Any]:
        """The function with all its arguments in order, compiled as the model's other functions are."""
        if part.jit:
            return compiled_for(part, list(arguments))
        count = len(part.positional)

        def call(*given: Any) -> Any:
            return part.function(*given[:count], **dict(zip(part.keywords, given[count:])))

        if not self._by_jax:
            return call if part.keywords else part.function
        import jax

        varies = [name in self._parameters or name in self for name in part.names]
        fixed = [jax.numpy.asarray(a) if type(a) is np.ndarray and a.dtype.kind in "biuf" else a for a in arguments]
        compiled = jax.jit(lambda given: call(*(a if v else b for a, b, v in zip(given, fixed, varies))))
        return lambda *given: np.asarray(compiled([a if v else None for a, v in zip(given, varies)]))


def _typed(function: UserFunction, result: Any) -> np.ndarray:
    """A result in the type that a run is to hold. A plain function that gives Python's 0 may give 0.5 elsewhere."""
    numbers = as_numbers(function, result)
    is_typed = function.jit or hasattr(result, "dtype")
    return numbers.astype(recorded_dtype(np.asarray(result).dtype)) if is_typed else numbers

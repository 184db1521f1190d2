"""Generated functions that pass a flat vector to the user's functions as named arguments.

Each of density, gradient, likelihood and update is written once, as a few lines in which `{0}` and `{1}` stand for
calls. The lines read `trial`, may write to `out`, and set `result`. They run in three ways, which differ only in
how a call is spelt: checked, before sampling; as a plain callback; or compiled. No name, text or address enters
the source, only counts and generated names.
"""

import ctypes
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from textwrap import indent
from types import CodeType
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError

from xrmcmc.models.compilation import constant_key, once, refusal
from xrmcmc.models.functions import RNG, GraphFunction, UserFunction
from xrmcmc.models.jax import JaxFunction
from xrmcmc.models.parameters import Placed, unpack
from xrmcmc.models.validation import attempt, compiled, located
from xrmcmc.numerics.vectors import copy
from xrmcmc.sampling._native.buffers import in_place
from xrmcmc.sampling._native.calls import Callback, compile_entry
from xrmcmc.sampling._native.programs import ProgramCallback
from xrmcmc.sampling._native.returns import put, total, weighted_total
from xrmcmc.sampling._native.structs import array_like
from xrmcmc.sampling.interruption import ADAPTOR_FILENAME

_C_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)
_CHECKED = """
def adaptor(trial, out, rng):
{body}
    return result
"""
_PLAIN = """
def adaptor(callback, trial, out, rng, errors):
    def bound(_):
        try:
{body}
            callback.returned = 1
            return result
        except BaseException as error:
            errors.append(error)
            return 0.0
    return bound
"""
_COMPILED = """
def adaptor(callback):
    trial, out, result = callback.trial, callback.out, 0.0
    try:
{body}
        callback.returned = 1
    except Exception:
        pass
    return result
"""


@lru_cache(maxsize=64)
def _code(source: str) -> CodeType:
    return compile(source, ADAPTOR_FILENAME, "exec")


class _Scope(dict[str, Any]):
    """The globals of a generated function."""

    def __init__(self) -> None:
        super().__init__(total=total, weighted_total=weighted_total, put=put, copy=copy)
        self.update(inf=math.inf, int64=np.int64, __name__="adaptor")

    def name(self, value: Any) -> str:
        name = f"_{len(self)}"
        self[name] = value
        return name

    def define(self, template: str, depth: int, lines: Sequence[str], calls: Sequence[str]) -> Any:
        scope = dict(self)
        exec(_code(template.format(body=indent("\n".join(lines).format(*calls), " " * depth))), scope)
        return scope["adaptor"]


class Adaptor:
    """Some lines, and the functions that they call. `moved` holds the parameters that an update draws.

    `lengths` fill the lines' places after those of the calls. Compiled code serves for any values of them.
    """

    def __init__(
        self,
        lines: Sequence[str],
        functions: Sequence[UserFunction],
        moved: Sequence[Placed] = (),
        lengths: Sequence[int] = (),
    ) -> None:
        self._lines, self.functions, self._moved = lines, functions, moved
        self._lengths = {f"length_{axis}": int(length) for axis, length in enumerate(lengths)}
        self._entry: Any = None

    @property
    def label(self) -> str:
        return " or ".join(function.label for function in self.functions)

    @cached_property
    def _checked(self) -> Any:
        scope = _Scope()
        check, moved = scope.name(attempt), scope.name(self._moved)
        calls = [f"{check}({scope.name(function)}, trial, rng, {moved})" for function in self.functions]
        return scope.define(_CHECKED, 4, self._lines, [*calls, *map(str, self._lengths.values())])

    def __call__(self, flat: np.ndarray, out: np.ndarray, rng: np.random.Generator | None = None) -> float:
        """Run from Python, checking what each function returns. An exception gains the position."""
        with np.errstate(all="ignore"):
            return float(self._checked(flat, out, rng))

    def bind(self, trial: np.ndarray, out: np.ndarray, rng: np.random.Generator, errors: list[Any]) -> Callback:
        """What one chain's kernels call. A plain function's exceptions go to `errors`."""
        if any(function.jit for function in self.functions):
            return self._bind_compiled(trial, out, rng)
        callback = Callback()
        function = _C_FUNCTION(self._bind_plain(callback, trial, out, rng, errors))
        callback.code, callback.alive = ctypes.cast(function, ctypes.c_void_p).value or 0, function
        return callback

    def _bind_plain(self, callback: Callback, trial: np.ndarray, out: np.ndarray, rng: Any, errors: list[Any]) -> Any:
        if not self.functions or not isinstance(function := self.functions[0], JaxFunction):
            return self._plain(callback, trial, out, rng, errors)
        scope = _Scope()  # JAX takes the flat vector as it is, so it needs none of the lines.
        call = scope.name(in_place(function.traced, trial, out[:0] if function.role == "log_density" else out))
        return scope.define(_PLAIN, 12, ["result = {0}()"], [call])(callback, trial, out, rng, errors)

    @cached_property
    def _plain(self) -> Any:
        scope, calls = _Scope(), []
        for function in self.functions:
            given = {name: _plain_argument(function, name, scope) for name in function.names}
            arguments = [given[name] for name in function.positional]
            if function.keywords:
                arguments.append("**{" + ", ".join(f"{scope.name(n)}: {given[n]}" for n in function.keywords) + "}")
            calls.append(f"{scope.name(function.function)}({', '.join(arguments)})")
        return scope.define(_PLAIN, 12, self._lines, [*calls, *map(str, self._lengths.values())])

    def _bind_compiled(self, trial: np.ndarray, out: np.ndarray, rng: np.random.Generator) -> Callback:
        scratch = np.empty(trial.size + 16)[: trial.size]  # The spare words keep two chains off one cache line.
        fields: dict[str, Any] = {"trial": trial, "out": out, "scratch": scratch, **self._lengths}
        scope, calls = _Scope(), []
        for function in self.functions:
            arguments = [_compiled_argument(function, name, scope, fields, rng) for name in function.names]
            call = f"{scope.name(compiled(function, trial, rng))}({', '.join(arguments)})"
            # Array parameters are views of `scratch`, renewed before each call in case a function writes to them.
            takes_arrays = any(
                name in function.parameters and function.parameters[name].shape for name in function.names
            )
            calls.append(f"(copy(callback.scratch, trial), {call})[1]" if takes_arrays else call)
        if self._entry is None:
            calls += [f"callback.{field}" for field in self._lengths]
            kinds = {name: _kind(name, value) for name, value in fields.items()}
            key = tuple(self._lines), tuple(calls), tuple(kinds.items()), constant_key(tuple(scope.values()))
            self._entry = once(key, lambda: self._compile(scope, calls, kinds))
        struct, address, _ = self._entry
        return struct(code=address, **fields)

    def _compile(self, scope: _Scope, calls: Sequence[str], kinds: dict[str, Any]) -> tuple[Any, int, Any]:
        """The class of the callback, the address of its code, and what keeps that code alive."""
        struct = type("Arguments", (Callback,), {"__annotations__": kinds})
        adaptor = scope.define(_COMPILED, 8, self._lines, calls)
        dispatcher = numba.njit(adaptor, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=False)
        try:
            return struct, compile_entry(dispatcher, struct), dispatcher
        except NumbaError as error:
            raise refusal(self.label, error) from None


def _kind(field: str, value: Any) -> Any:
    """A field's annotation. Parameters have fixed shapes. Data have none, so that other data reuse the code."""
    if not isinstance(value, np.ndarray):
        return type(value)
    return array_like(value)._replace(shape=None) if field.startswith(("datum", "out")) else array_like(value)


class GraphAdaptor(Adaptor):
    """A compiled graph takes the flat vector as it is, so it needs no lines."""

    def __init__(self, function: GraphFunction) -> None:
        super().__init__((), [function])
        self._function = function

    def __call__(self, flat: np.ndarray, out: np.ndarray, rng: np.random.Generator | None = None) -> float:
        program = self._function.program
        try:
            return program(flat[None], out[None, : program.widths[0]])
        except Exception as error:
            raise located(error, self.label, unpack(self._function.parameters, flat)) from None

    def bind(self, trial: np.ndarray, out: np.ndarray, rng: np.random.Generator, errors: list[Any]) -> Callback:
        program = self._function.program
        self(trial, out.copy())  # The compiled code checks no index, and this call does check the sizes.
        return ProgramCallback(program.compiled, trial[None], out[None, : program.widths[0]])


def _number(parameter: Placed) -> str:
    return f"int(trial[{parameter.start}])" if parameter.is_integer else f"trial[{parameter.start}]"


def _plain_argument(function: UserFunction, name: str, scope: _Scope) -> str:
    """Each call gets its own copy of a parameter, so a function that writes to it harms nothing."""
    if name not in function.parameters:
        return "rng" if name == RNG else scope.name(function.constants[name])
    parameter = function.parameters[name]
    if not parameter.shape:
        return _number(parameter)
    view = f"trial[{parameter.span.start}:{parameter.span.stop}]"
    view += f".reshape({parameter.shape})" * (len(parameter.shape) > 1)
    return f"{view}.astype(int64)" if parameter.is_integer else f"{view}.copy()"


def _compiled_argument(
    function: UserFunction, name: str, scope: _Scope, fields: dict[str, Any], rng: np.random.Generator
) -> str:
    """Arrays, numbers and the generator become `fields` of the callback. Other constants are compiled in."""
    field = f"argument_{len(fields)}"
    if parameter := function.parameters.get(name):
        if not parameter.shape:
            return _number(parameter)
        fields[field] = fields["scratch"][parameter.span].reshape(parameter.shape)
        return f"callback.{field}" + ".astype(int64)" * parameter.is_integer
    value: Any = rng if name == RNG else function.constants[name]
    field = f"datum_{len(fields)}"
    if type(value) in (float, np.float64, int, np.int64) and -(2**63) <= value < 2**63:
        value = float(value) if isinstance(value, float) else int(value)
    elif name != RNG and not isinstance(value, np.ndarray):
        return scope.name(value)
    fields[field] = value
    return f"callback.{field}"


def for_density(terms: Sequence[UserFunction], weights_from: int | None = None) -> Adaptor:
    """The result is the sum of the terms. The likelihood is not called where the prior is zero.

    From the place `weights_from` on, the trial values are the weights of the likelihood's terms.
    """
    if terms and isinstance(terms[0], GraphFunction):
        return GraphAdaptor(terms[0])
    lines = ["result = 0.0"]
    for index, term in enumerate(terms):
        is_weighted = weights_from is not None and term.role == "log_likelihood"
        summed = f"weighted_total({{{index}}}, trial[{weights_from}:])" if is_weighted else f"total({{{index}}})"
        lines.append(f"if result > -inf: result += {summed}")
    return Adaptor(lines, terms)


def for_gradient(function: UserFunction, parameters: Sequence[Placed]) -> Adaptor:
    """The result is the log density, and `out` takes its gradient in all but the integers."""
    if isinstance(function, GraphFunction):
        return GraphAdaptor(function)
    lines = [
        f"if result > -inf: put(out, {parameter.start}, slopes[{index}], {parameter.shape})"
        for index, parameter in enumerate(parameters)
        if not parameter.is_integer
    ]
    return Adaptor(["value, slopes = {0}", "result = total(value)", *lines], [function], parameters)


def for_likelihood(function: UserFunction, shape: tuple[int, ...]) -> Adaptor:
    """`out` takes the pointwise log-likelihood."""
    lengths = "".join(f"{{{1 + axis}}}, " for axis in range(len(shape)))
    return Adaptor([f"put(out, 0, {{0}}, ({lengths}))", "result = 0.0"], [function], lengths=shape)


def for_update(function: UserFunction, moved: Sequence[Placed]) -> Adaptor:
    """`out` takes the values that a conditional or a proposal draws. The result is a proposal's Hastings term."""
    is_proposal = function.role == "proposal"
    lines = ["new = {0}" if is_proposal or len(moved) > 1 else "new = ({0},)"]
    lines += [f"put(out, {parameter.start}, new[{index}], {parameter.shape})" for index, parameter in enumerate(moved)]
    lines.append(f"result = total(new[{len(moved)}])" if is_proposal else "result = 0.0")
    return Adaptor(lines, [function], moved)

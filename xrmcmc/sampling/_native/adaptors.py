"""Generated functions that pass a chain's flat vector to the user's functions as named arguments.

One body serves both paths. With `jit=True` Numba compiles it; otherwise the driver calls it through
ctypes. No name or text of the user's enters the source: only numbers and generated names do.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from textwrap import indent
from typing import Any

import numpy as np

from xrmcmc.models.functions import RNG, UserFunction
from xrmcmc.models.model import Model
from xrmcmc.models.parameters import Placed
from xrmcmc.sampling._native import bridge
from xrmcmc.sampling.steps.chain_kernel import Chain

FILENAME = "<xrmcmc adaptor>"
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)

_COMPILED = """
def adaptor(chain):
    trial = chain.trial
    try:
{body}
        chain.returned = 1
    except Exception:
        pass
    return 0.0
"""
_PLAIN = """
def bind(chain, rng, errors):
    trial = chain.trial
    def adaptor(_):
        try:
{body}
            chain.returned = 1
        except BaseException as error:
            errors.append(error)
        return 0.0
    return adaptor
"""


def _total(terms: Any) -> float:
    return terms if isinstance(terms, float) else float(np.add.reduce(np.asarray(terms), axis=None))


def _put(target: np.ndarray, start: int, value: Any, shape: tuple[int, ...]) -> None:
    if not shape:
        target[start] = float(value)
        return
    array = np.asarray(value)
    if array.shape != shape:
        raise ValueError(f"A function returned shape {array.shape} where {shape} was due.")
    target[start : start + array.size] = array.ravel()


class Adaptor:
    """Written line by line, then finished, then bound to any number of chains."""

    def __init__(self, model: Model) -> None:
        self._parameters, self._jit = model.parameters, model.jit
        self.functions: list[UserFunction] = []
        self._lines: list[str] = []
        helpers = bridge.HELPERS if self._jit else {"total": _total, "put": _put}
        self._names: dict[str, Any] = {**helpers, "inf": math.inf, "int64": np.int64, "__name__": "adaptor"}

    def write(self, line: str) -> None:
        self._lines.append(line)

    def call(self, function: UserFunction, template: str) -> None:
        """Write a statement in which `{}` stands for a call of the function."""
        self.functions.append(function)
        arguments = [self._argument(function, name) for name in function.names]
        if self._jit:
            if any(name in self._parameters and self._parameters[name].shape for name in function.names):
                self.write("copy(chain.scratch, trial, chain.size)")
            callee = function.compiled
        else:
            if function.keywords:
                first = len(function.positional)
                pairs = (f"{self._name(n)}: {a}" for n, a in zip(function.keywords, arguments[first:]))
                arguments[first:] = ["**{" + ", ".join(pairs) + "}"]
            callee = function.function
        self.write(template.format(f"{self._name(callee)}({', '.join(arguments)})"))

    def _name(self, value: Any) -> str:
        name = f"_{len(self._names)}"
        self._names[name] = value
        return name

    def _argument(self, function: UserFunction, name: str) -> str:
        if name == RNG:
            return "generator_at(chain.generator)" if self._jit else "rng"
        if name in self._parameters:
            return self._parameter(self._parameters[name])
        value = function.constants[name]
        if self._jit and isinstance(value, np.ndarray):
            return f"{self._name(bridge.viewer(value))}(floats_at({value.ctypes.data}))"
        return self._name(value)

    def _parameter(self, parameter: Placed) -> str:
        """Each call gets its own copy, so a function that writes to it harms nothing."""
        start, shape = parameter.start, parameter.shape
        if not shape:
            return f"int(trial[{start}])" if parameter.is_integer else f"trial[{start}]"
        if self._jit:
            view = f"{self._name(bridge.viewer(np.empty(shape)))}(at(chain.scratch, {start}))"
            return f"{view}.astype(int64)" if parameter.is_integer else view
        view = f"trial[{start}:{start + parameter.size}]" + (f".reshape({shape})" if len(shape) > 1 else "")
        return f"{view}.astype(int64)" if parameter.is_integer else f"{view}.copy()"

    def finish(self) -> "Adaptor":
        template, depth = (_COMPILED, 8) if self._jit else (_PLAIN, 12)
        source = template.format(body=indent("\n".join(self._lines), " " * depth))
        exec(compile(source, FILENAME, "exec"), self._names)
        if self._jit:
            self._compiled = bridge.compile_adaptor(self._names["adaptor"], self.functions)
        return self

    def bind(self, chain: Chain, rng: np.random.Generator | None, errors: list[BaseException]) -> tuple[Any, int]:
        """Something to keep alive, and the address to call. A plain function's exceptions go to `errors`."""
        if self._jit:
            return self._compiled
        callback = _CALLBACK(self._names["bind"](chain, rng, errors))
        return callback, ctypes.cast(callback, ctypes.c_void_p).value or 0


def _kept(model: Model, key: Any, write: Callable[[Adaptor], None]) -> Adaptor:
    if key not in model.cache:
        adaptor = Adaptor(model)
        write(adaptor)
        model.cache[key] = adaptor.finish()
    return model.cache[key]


def for_density(model: Model) -> Adaptor:
    """Sets `result`. The likelihood is not called where the prior is zero."""
    if model.gradient and not model.terms:
        return for_gradient(model)

    def write(adaptor: Adaptor) -> None:
        adaptor.write("lp = 0.0")
        for term in model.terms:
            adaptor.call(term, "if lp > -inf: lp += total({})")
        adaptor.write("chain.result = lp")

    return _kept(model, "density", write)


def for_gradient(model: Model) -> Adaptor:
    """Sets `result` and `gradient`."""

    def write(adaptor: Adaptor) -> None:
        assert model.gradient is not None
        adaptor.call(model.gradient, "value, slopes = {}")
        adaptor.write("chain.result = lp = total(value)")
        for index, parameter in enumerate(model.parameters.values()):
            if not parameter.is_integer:
                adaptor.write(
                    f"if lp > -inf: put(chain.gradient, {parameter.start}, slopes[{index}], {parameter.shape})"
                )

    return _kept(model, "gradient", write)


def for_likelihood(model: Model, shape: tuple[int, ...]) -> Adaptor:
    """Sets `log_lik`."""

    def write(adaptor: Adaptor) -> None:
        assert model.likelihood is not None
        adaptor.call(model.likelihood, f"put(chain.log_lik, 0, {{}}, {shape})")

    return _kept(model, ("likelihood", shape), write)


def for_update(model: Model, function: UserFunction, targets: Sequence[Placed]) -> Adaptor:
    """Sets the targets' trial values from a conditional or a proposal, and `result` from a proposal."""

    def write(adaptor: Adaptor) -> None:
        is_proposal = function.role == "proposal"
        adaptor.call(function, "new = {}" if is_proposal or len(targets) > 1 else "new = ({},)")
        for index, target in enumerate(targets):
            adaptor.write(f"put(trial, {target.start}, new[{index}], {target.shape})")
        if is_proposal:
            adaptor.write(f"chain.result = total(new[{len(targets)}])")

    return _kept(model, (function, *targets), write)

"""From a model's plain functions to compiled ones with a gradient, and the proof that they agree."""

import linecache
import os
import sysconfig
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError

from xrmcmc.models.functions import UserFunction, describe
from xrmcmc.models.parameters import Placed, example_position, unpack
from xrmcmc.models.pytensor.graphs import Inputs, stabilised
from xrmcmc.models.pytensor.mixtures import with_mixtures_written_out
from xrmcmc.models.pytensor.summands import split_sum, summands_among
from xrmcmc.models.tracing.array import Datum, Traced, UntraceableError, as_expression
from xrmcmc.models.tracing.namespace import with_stand_ins
from xrmcmc.models.validation import attempt

_NOT_THE_USERS = (f"{Path(__file__).parents[2]}{os.sep}", sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))


class Tracing:
    """The compiled `terms`, `gradient` and `likelihood` of a model, as `Target` describes them, and its `summands`."""

    def __init__(
        self, terms: Sequence[UserFunction], likelihood: UserFunction | None, parameters: Mapping[str, Placed]
    ) -> None:
        if not terms:
            raise ValueError('autodiff="pytensor" needs a log_density, log_prior or log_likelihood to differentiate.')
        self._plain_terms, self._plain_likelihood, self._parameters = terms, likelihood, parameters
        inputs, example = Inputs(parameters), unpack(parameters, example_position(parameters))
        functions = list(dict.fromkeys(function for function in (*terms, likelihood) if function))
        traced = [trace(function, inputs, example) for function in functions]
        expressions = dict(zip(functions, with_mixtures_written_out(traced)))
        self.inputs, self.expressions = inputs, {function.role: each for function, each in expressions.items()}
        sums = [expressions[term].sum() for term in terms]
        total = pt.add(*sums) if len(sums) > 1 else sums[0]
        # Where the prior is zero, the likelihood may be NaN.
        value = pt.switch(pt.eq(sums[0], -np.inf), -np.inf, total)
        shape = traced[functions.index(likelihood)].type.shape if likelihood else ()
        self.likelihood = likelihood and inputs.likelihood([pt.specify_shape(expressions[likelihood], shape)], shape)
        total, value = stabilised([total, value])
        is_whole = [parameter.is_integer for parameter in parameters.values()]
        self.terms = [inputs.density(value)] if any(is_whole) else []
        parts = [part for each in sums for part in split_sum(each)] if any(is_whole) else []
        self.summands = summands_among(inputs, parts, example.values())
        try:
            self.gradient = None if all(is_whole) else inputs.gradient(total, value)
        except (NotImplementedError, NullTypeGradError) as error:
            raise TypeError(f"PyTensor cannot differentiate the density: {error} Leave out autodiff.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Tracing, (self._plain_terms, self._plain_likelihood, self._parameters)

    def verify(self, position: np.ndarray, *, log_lik: bool) -> None:
        """Compare with the plain functions, which may do what a trace cannot see."""
        values = unpack(self._parameters, position)
        compiled = self.gradient(values)[0] if self.gradient else self.terms[0](values)
        pairs = [("the log density", sum(np.sum(attempt(term, position)) for term in self._plain_terms), compiled)]
        if log_lik and self.likelihood and self._plain_likelihood:
            pairs.append(
                ("log_likelihood", attempt(self._plain_likelihood, position), attempt(self.likelihood, position))
            )
        for label, plain, ours in pairs:
            # Where NumPy overflows, the rewritten graph may not.
            if np.any(wrong := np.isfinite(plain) & ~np.isclose(ours, plain, rtol=1e-6, atol=1e-6)):
                raise ValueError(
                    f"Traced, {label} gives {np.asarray(ours)[wrong][0]}, but in NumPy {np.asarray(plain)[wrong][0]}, "
                    f"at {describe(values)}. A function must not be random, nor change an "
                    "array in place that has another name too. If a global has changed, make a new Model."
                )


def trace(function: UserFunction, inputs: Inputs, example: Mapping[str, Any]) -> Any:
    """The expression that a function computes, found by calling it once."""
    twin = function.as_python()
    twin.function = with_stand_ins(function.python, {})
    twin.constants = {n: v.view(Datum) if type(v) is np.ndarray else v for n, v in function.constants.items()}
    try:
        result = as_expression(twin({name: Traced(symbol, example[name]) for name, symbol in inputs.symbols.items()}))
    except Exception as error:
        reason = _reason(error)
        if reason is None:
            # A fault that the plain function has too is best shown by its own traceback.
            attempt(function, np.concatenate([np.ravel(value) for value in example.values()], dtype=float))
        raise TypeError(
            f"PyTensor cannot trace {function.label}{_place(error)}\n{reason or f'{type(error).__name__}: {error}'}\n"
            "Or leave out autodiff, to sample without a gradient."
        ) from None
    if function.role != "log_likelihood" and result.type.shape != (1,) * result.ndim:
        raise ValueError(f"{function.label} must return one number, not shape {result.type.shape}. Sum each term.")
    return result


def _reason(error: BaseException | None) -> UntraceableError | None:
    """NumPy wraps some of our refusals in errors of its own."""
    while error is not None and not isinstance(error, UntraceableError):
        error = error.__cause__ or error.__context__
    return error


def _place(error: Exception) -> str:
    """The innermost line of the user's, or else the outermost that is not ours."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_NOT_THE_USERS[0])
    ]
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)] or frames[:1]
    if not own:
        return "."
    line = linecache.getline(own[-1].filename, own[-1].lineno or 0).strip()
    return f", at line {own[-1].lineno} of {own[-1].filename}:\n    {line}"

"""What a traced function gets in the place of a parameter: an array that records what is done with it."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from numpy.lib.mixins import NDArrayOperatorsMixin
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import graph_inputs

from xrmcmc.models.tracing.operations import OPERATIONS

_REDUCTIONS: dict[Any, Any] = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
_ACCUMULATIONS: dict[Any, Any] = {np.add: np.cumsum, np.multiply: np.cumprod}
_BRANCH = (
    "It branches on a parameter, as if, and, or, min and max do. Use np.where, & and |, np.minimum or np.maximum; "
    "and declare bounds, as in Real(lower=0), rather than test for them."
)
_NUMBER = (
    "It makes a plain number of a parameter, as math's functions and float() do. Use NumPy's or scipy.special's, "
    "and fill only arrays that np.zeros, np.ones or np.empty made within the function."
)
_INDEX = (
    "It uses a parameter as a length, a slice's end or an index into a plain list or array. Pass that array "
    "through data=, or use np.take or np.where(np.arange(n) < k, ...)."
)
_ARRAY = (
    "It makes a plain array of a parameter, as scipy.stats and most other libraries do. Write the formula with "
    "NumPy and scipy.special, and join values with np.stack or np.concatenate."
)


class UntraceableError(Exception):
    """Says what cannot be traced, and what to write instead."""


class Traced(NDArrayOperatorsMixin):
    """`tensor` is the expression, and `example` its value at one position, which gives NumPy's shape and type."""

    def __init__(self, tensor: Any, example: Any) -> None:
        self.example = np.asarray(example)
        tensor = pt.as_tensor(tensor).astype(self.example.dtype.name)
        self.tensor = tensor if tensor.type.shape == self.shape else pt.specify_shape(tensor, self.shape)

    __pandas_priority__ = 5000  # So that a Series leaves arithmetic to us.
    shape = property(lambda self: self.example.shape)
    ndim = property(lambda self: self.example.ndim)
    size = property(lambda self: self.example.size)
    dtype = property(lambda self: self.example.dtype)
    T = property(np.transpose)

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if outs := options.pop("out", None):
            result = self.__array_ufunc__(ufunc, method, *inputs, **options)
            # `x += y` makes a new array. If the function relies on the old one changing, the final comparison tells.
            if outs[0] is inputs[0]:
                return result
            raise UntraceableError("out= cannot be traced. Use the result.")
        if method == "__call__":
            return apply(ufunc, inputs, options)
        if method == "outer":
            return ufunc(np.reshape(inputs[0], np.shape(inputs[0]) + (1,) * np.ndim(inputs[1])), inputs[1])
        if method == "reduce" and ufunc is np.logaddexp:
            return apply(ufunc.reduce, inputs, {"axis": 0} | options, {ufunc.reduce: pt.logsumexp})
        if function := {"reduce": _REDUCTIONS, "accumulate": _ACCUMULATIONS}.get(method, {}).get(ufunc):
            return function(*inputs, **{"axis": 0} | options)
        raise UntraceableError(f"{ufunc.__name__}.{method} cannot be traced. Write it with other functions.")

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in (np.shape, np.ndim, np.size):
            return function(self.example, *arguments[1:], **options)
        return apply(function, arguments, options)

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.tensor[_index(index)], self.example[_examples(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        place, example = _index(index), self.example.copy()
        example[_examples(index)] = _examples(value)
        value = _stacked(value).astype(self.dtype.name)
        self.tensor, self.example = Traced(self.tensor[place].set(value), example).tensor, example

    def __len__(self) -> int:
        return len(self.example)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[index] for index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        """A method such as `sum` is NumPy's function of that name."""
        function = getattr(np, {"flatten": "ravel"}.get(name, name), None) if name[0] != "_" else None
        if function is None or not hasattr(np.ndarray, name) or function is np.sort:
            raise AttributeError(f"A traced array has no {name!r}.")
        return lambda *arguments, **options: function(self, *arguments, **options)

    def reshape(self, *shape: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)  # type: ignore[call-overload]

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[call-overload]

    def astype(self, dtype: Any) -> "Traced":
        return Traced(self.tensor, self.example.astype(dtype))

    def _plain(self, refusal: str) -> np.ndarray:
        """The value, if no parameter has entered it."""
        if all(isinstance(each, Constant) for each in graph_inputs([self.tensor])):
            return self.example
        raise UntraceableError(refusal)

    def __bool__(self) -> bool:
        return bool(self._plain(_BRANCH))

    def __float__(self) -> float:
        return float(self._plain(_NUMBER))

    def __int__(self) -> int:
        return int(self._plain(_NUMBER))

    def item(self) -> Any:
        return self.reshape(())

    def __index__(self) -> int:
        return operator.index(self._plain(_INDEX))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self._plain(_ARRAY), dtype)


class Datum(np.ndarray):
    """Data as a traced function sees them: plain arrays, but for taking a parameter as an index."""

    def __getitem__(self, index: Any) -> Any:
        if not holds_traced(index):
            return super().__getitem__(index)
        return Traced(_tensors(self), self)[index]


def apply(function: Any, arguments: Any, options: Any, table: Mapping[Any, Callable[..., Any]] = OPERATIONS) -> Any:
    """Call a function on the examples, and its counterpart on the expressions."""
    name = getattr(function, "__name__", repr(function))
    if function not in table:
        raise UntraceableError(f"The function {name} has no counterpart in PyTensor. Write it with other functions.")
    examples = function(*_examples(arguments), **{key: _examples(value) for key, value in options.items()})
    if isinstance(function, np.ufunc):
        arguments = _promoted(arguments, examples)
    try:
        results = table[function](*_tensors(arguments), **{key: _tensors(value) for key, value in options.items()})
    except (TypeError, ValueError, NotImplementedError) as error:
        raise UntraceableError(f"{name} cannot be traced with these arguments ({error}).") from None
    if not isinstance(examples, tuple):
        return Traced(results, examples)
    traced = [Traced(result, example) for result, example in zip(results, examples)]
    return examples._make(traced) if hasattr(examples, "_make") else tuple(traced)


def _promoted(arguments: Any, result: Any) -> list[Any]:
    """PyTensor would compute on small integers and round numbers in less than double precision."""
    traced = [each if isinstance(each, Traced) else lifted(each) for each in arguments]
    return [each.astype(float) for each in traced] if result.dtype == float else traced


def lifted(value: Any) -> Traced:
    example = np.asarray(_examples(value))
    return Traced(_stacked(value), example)


def _stacked(value: Any) -> Any:
    if isinstance(value, list | tuple) and holds_traced(value):
        return pt.stack([_stacked(each) for each in value])
    return value.tensor if isinstance(value, Traced) else pt.constant(np.array(value))


def holds_traced(value: Any) -> bool:
    return any(map(holds_traced, value)) if isinstance(value, list | tuple) else isinstance(value, Traced)


def _examples(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_examples, value))
    return value.example if isinstance(value, Traced) else value


def _tensors(value: Any) -> Any:
    """Whole numbers and text stay as they are, since they may be axes, shapes or options."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_tensors, value))
    if isinstance(value, Traced | np.ndarray | float | pd.Series):
        return _stacked(value)
    return value


def _index(index: Any) -> tuple[Any, ...]:
    parts: list[Any] = []
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, Traced) and part.dtype == bool:
            raise UntraceableError("It selects by a condition on a parameter, so a shape would vary. Use np.where.")
        if isinstance(part, list | np.ndarray) and not holds_traced(part) and np.asarray(part).dtype == bool:
            parts += np.nonzero(part)
        else:
            if isinstance(part, slice):
                part = slice(
                    *(end if end is None else operator.index(end) for end in (part.start, part.stop, part.step))
                )
            parts.append(_stacked(part) if isinstance(part, list | np.ndarray | Traced) else part)
    return tuple(parts)


def as_expression(result: Any) -> Variable:
    """What a function returned, as doubles."""
    return (result if isinstance(result, Traced) else lifted(result)).astype(float).tensor

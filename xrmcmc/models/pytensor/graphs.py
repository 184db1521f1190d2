"""Expressions in a flat position, and the functions that a target makes of them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors

from xrmcmc.models.functions import GraphFunction
from xrmcmc.models.parameters import Placed
from xrmcmc.models.pytensor.compilation import Program, without_c
from xrmcmc.models.target import WEIGHTS, Densities, with_weights


class Inputs:
    """A symbol for each parameter, and the flat position from which compiled code cuts them."""

    def __init__(self, parameters: Mapping[str, Placed], rewrites: Sequence[str] = ()) -> None:
        self.parameters, self._rewrites = parameters, rewrites
        self.symbols = {
            name: pt.tensor(name, shape=p.shape, dtype="int64" if p.is_integer else "float64")
            for name, p in parameters.items()
        }
        self._position = pt.tensor("position", shape=(sum(p.size for p in parameters.values()),), dtype="float64")

    def program(self, value: Any, outputs: Sequence[Sequence[Any]]) -> Program:
        """The code for a number, and for some arrays that each join several expressions."""
        cut = {}
        for name, symbol in self.symbols.items():
            p = self.parameters[name]
            part = self._position[p.span].reshape(p.shape) if p.shape else self._position[p.start]
            cut[symbol] = pt.specify_shape(part.astype(symbol.dtype), p.shape)
        flat = iter(graph_replace([pt.as_tensor(value), *(v for group in outputs for v in group)], cut, strict=False))
        return Program(self._position, next(flat), [[next(flat) for _ in group] for group in outputs], self._rewrites)

    def density(self, total: Any) -> GraphFunction:
        return GraphFunction("log_density", self.parameters, lambda: self.program(total, [[]]))

    def gradient(self, total: Any, value: Any = None) -> GraphFunction:
        """The gradient of `total`, which is 0 in integers. It comes with `value`, by default the total itself."""
        moved = {name: p for name, p in self.parameters.items() if name != WEIGHTS}
        smooth = [name for name, p in moved.items() if not p.is_integer]
        found = pytensor.grad(total, [self.symbols[name] for name in smooth], disconnected_inputs="ignore")
        slopes = {name: pt.zeros(p.shape) for name, p in moved.items()} | dict(zip(smooth, found))
        value = total if value is None else value
        return GraphFunction("value_and_gradient", self.parameters, lambda: self.program(value, [[*slopes.values()]]))

    def densities(self, total: Any, like: Any) -> Densities:
        """A log density, in the forms that another has."""
        return Densities([self.density(total)] if like.terms else [], like.gradient and self.gradient(total))

    def weighted(self, terms: Sequence[Any]) -> tuple["Inputs", Any]:
        """The inputs that `with_weights` describes, and the weighted sum of the terms."""
        sizes = [math.prod(term.type.shape) for term in terms]
        longer = Inputs(with_weights(self.parameters, (sum(sizes),)), self._rewrites)
        longer.symbols |= self.symbols
        total = pt.zeros((), "float64")
        for term, size, end in zip(terms, sizes, np.cumsum(sizes).tolist()):
            weights = pt.specify_shape(
                longer.symbols[WEIGHTS][end - size : end].reshape(term.type.shape), term.type.shape
            )
            total += pt.switch(weights > 0, weights * term, 0.0).sum()
        return longer, total

    def likelihood(self, terms: Sequence[Any], shape: tuple[int, ...]) -> GraphFunction:
        """The terms, one after another, as an array of that shape."""
        function = GraphFunction("log_likelihood", self.parameters, lambda: self.program(0.0, [terms]), shape)
        function.keywords = self.taken_by(terms)
        return function

    def taken_by(self, expressions: Iterable[Any]) -> list[str]:
        """The parameters on which some expressions depend."""
        found = set(ancestors(list(expressions)))
        return [name for name, symbol in self.symbols.items() if symbol in found]


def stabilised(expressions: list[Any]) -> list[Any]:
    """Copies in a form that does not overflow. Their gradients then do not either."""
    with without_c():
        return rewrite_graph(clone_replace(expressions), include=("canonicalize", "stabilize"))


def interpreted(inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[np.ndarray]]:
    """A function that NumPy evaluates, for what is called too seldom to be worth compiling."""
    with without_c():
        function = pytensor.function(inputs, outputs, mode=Mode("py", "fast_compile"), on_unused_input="ignore")

    def quietly(*arguments: Any) -> list[np.ndarray]:
        with without_c(), np.errstate(all="ignore"):
            return function(*arguments)

    return quietly

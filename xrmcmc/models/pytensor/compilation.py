"""From a graph to machine code that needs no interpreter, and that any number of threads can run at once."""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pytensor
from pytensor.compile.aliasing import add_supervisor_to_fgraph
from pytensor.compile.io import In
from pytensor.compile.mode import get_mode
from pytensor.graph.fg import FunctionGraph

from xrmcmc.models.pytensor.loops import INDEXING_APART
from xrmcmc.models.pytensor.lowering import defined, lowered

_ROWS = """
def function(positions, {outs}):
    total = 0.0
    for row in range(len(positions)):
        value, {parts} = graph(positions[row])
        total += value.item()
{stores}
    return total
"""
_STORE = """
        if {part}.size != {size}:
            raise ValueError("An expression's shape changes with the parameters' values. A run needs it fixed.")
        for index, element in enumerate({part}.flat):
            {out}[row, {start} + index] = element
"""


def without_c() -> Any:
    """PyTensor would otherwise start a C compiler for some expressions that it evaluates only once.

    It is not for the final rewrites, which fuse fewer loops when there is no compiler.
    """
    return pytensor.config.change_flags(cxx="")


class Program:
    """Evaluates a number and some outputs for positions in rows. Each output joins several expressions.

    The code keeps nothing between calls, and writes neither to the positions nor to its constants.
    """

    def __init__(self, position: Any, value: Any, outputs: Sequence[Sequence[Any]], rewrites: Sequence[str]) -> None:
        parts = [part for group in outputs for part in group]
        graph = FunctionGraph([position], [value, *parts], clone=True)
        add_supervisor_to_fgraph(graph, [In(graph.inputs[0])], accept_inplace=True)
        get_mode("NUMBA").including(*rewrites).register(INDEXING_APART).optimizer.rewrite(graph)
        function, key = lowered(graph)

        self.widths, stores, index = [], [], 0
        for number, group in enumerate(outputs):
            start = 0
            for part in group:
                size = math.prod(part.type.shape)
                store = _STORE if part.ndim else "        {out}[row, {start}] = {part}.item()"
                stores.append(store.format(part=f"part_{index}", size=size, out=f"out_{number}", start=start))
                start, index = start + size, index + 1
            self.widths.append(start)
        source = _ROWS.format(
            outs=", ".join(f"out_{number}" for number in range(len(outputs))),
            parts=", ".join(f"part_{index}" for index in range(len(parts))),
            stores="\n".join(stores),
        )
        # Each layer of calls makes LLVM optimise all that lies below it again, so the graph is inlined.
        scope = {"graph": numba.njit(function.py_func, inline="always")}
        keys = [key, pytensor.__version__, pytensor.config.numba__fastmath]
        options = {"final_function": True, "no_cfunc_wrapper": True, "cache": pytensor.config.numba__cache}
        self._rows, _ = defined(source, scope, keys, nogil=True, **options)
        matrices = (numba.float64[:, ::1],) * (1 + len(outputs))
        self._rows.compile(matrices)
        self._rows.disable_compile()
        self.compiled = self._rows.overloads[matrices]
        self._size = position.type.shape[0]

    def __call__(self, positions: np.ndarray, *outs: np.ndarray) -> float:
        """Fill a row of each output for each position. Return the sum of the numbers."""
        if [array.shape for array in (positions, *outs)] != [(len(positions), n) for n in (self._size, *self.widths)]:
            raise ValueError("The arrays do not fit the compiled graph.")
        return self._rows(np.require(positions, float, ["C", "W"]), *outs)

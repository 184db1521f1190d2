"""Numba functions of our own for the few operations on which a gradient spends most of its time.

PyTensor makes a separately compiled function of each scalar operation, allocates an array for each number in a
scan, and multiplies by a vector as by a matrix. It asks here first, but only while `lowered` runs, so every other
use of PyTensor in the process is as it was.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from hashlib import sha256
from pathlib import Path
from threading import RLock
from typing import Any
from unittest.mock import patch

import numpy as np
import pytensor.scalar as ps
from pytensor.compile.ops import DeepCopyOp
from pytensor.graph.basic import Constant
from pytensor.graph.fg import AbstractFunctionGraph
from pytensor.graph.traversal import toposort
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch import basic
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key, numba_funcify_ensure_cache, numba_njit
from pytensor.scan.op import Scan
from pytensor.tensor.basic import ScalarFromTensor, TensorFromScalar
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.rewriting.fused_elemwise import FusedElemwise
from pytensor.tensor.rewriting.scalarize import ScalarizedElemwise

from xrmcmc.models.pytensor import linear
from xrmcmc.models.pytensor.loops import ELEMENTARY, is_wide
from xrmcmc.numerics import elementary

Lowered = tuple[Any, str | None]  # A Numba function, and its key in PyTensor's cache if it can be cached.

_LOCK = RLock()
_ACTIVE: ContextVar[bool] = ContextVar("active", default=False)
_SCALAR_SCAN: ContextVar[Any] = ContextVar("scalar_scan", default=None)
_VERSION = sha256(Path(__file__).read_bytes() + Path(elementary.__file__).read_bytes()).hexdigest()
_IS_WIDE: ContextVar[bool] = ContextVar("is_wide", default=False)
_JOINED = {ps.Add: " + ", ps.Mul: " * ", ps.Sub: " - ", ps.TrueDiv: " / "}
_OF_FLOATS = {
    ps.Neg: "-{0}",
    ps.Sqr: "{0} * {0}",
    ps.Reciprocal: "1.0 / {0}",
    ps.Abs: "abs({0})",
    ps.Sqrt: "np.sqrt({0})",
    ps.Cast: "{0}",
    ps.Identity: "{0}",
    ps.Second: "{1}",
    ps.Switch: "select({0}, {1}, {2})",
    **{kind: name + "({0})" for kind, name in ELEMENTARY.items()},
}
_COMPARISONS = {ps.LT: " < ", ps.LE: " <= ", ps.GT: " > ", ps.GE: " >= ", ps.EQ: " == ", ps.NEQ: " != "}
_LOGIC = {ps.AND: " & ", ps.OR: " | "}
_SAME_NUMBER = ScalarFromTensor | TensorFromScalar | DeepCopyOp


def lowered(graph: Any) -> Lowered:
    """The function of a rewritten graph. Each constant matrix is first stored with its longer axis contiguous."""
    for node in graph.toposort():
        for index, given in enumerate(node.inputs if linear.is_matrix_by_vector(node) else ()):
            if isinstance(given, Constant) and given.data.shape[0] > given.data.shape[1]:
                graph.change_node_input(node, index, type(given)(given.type, np.asfortranarray(given.data)))
    with _LOCK, _setting(_ACTIVE, True), patch.object(basic, "numba_njit", _inlining_loop_bodies):
        return numba_funcify_and_cache_key(graph)


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _inlining_loop_bodies(*arguments: Any, **options: Any) -> Any:
    """PyTensor wraps a loop's body to reorder its arguments. Left as a call, that stops the loop being vectorised."""
    if _ACTIVE.get() and arguments and getattr(arguments[0], "__name__", "") == "scalar_core":
        options["forceinline"] = True
    return numba_njit(*arguments, **options)


def defined(source: str, scope: dict[str, Any], keys: Sequence[Any], **options: Any) -> Lowered:
    """The Numba function `function` in some source. `keys` must tell all that the scope adds to it."""
    key = None if None in keys else sha256(repr((_VERSION, source, keys)).encode()).hexdigest()
    function = compile_numba_function_src(source, "function", {**scope, "__name__": __name__}, cache_key=key)
    return numba_njit(function, **options | {"cache": bool(key and options.get("cache"))}), key


def _instead(*kinds: type) -> Callable[[Callable[..., Lowered | None]], None]:
    """Register a function of an operation, its node and PyTensor's function. It returns None to decline."""

    def either(ours: Any, original: Any, op: Any, node: Any = None, **options: Any) -> Lowered:
        theirs = partial(original, op, node=node, **options)
        return (ours(op, node, theirs) if _ACTIVE.get() else None) or theirs()

    def register(ours: Callable[..., Lowered | None]) -> None:
        for kind in kinds:
            numba_funcify_and_cache_key.register(
                kind, partial(either, ours, numba_funcify_and_cache_key.dispatch(kind))
            )

    return register


class _Scalars:
    """The lines of one function of numbers."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._keys: list[Any] = [_IS_WIDE.get()]
        self._scope = {"np": np, "select": elementary.select}
        # One element at a time, the C library is the faster.
        self._scope |= elementary.WIDE if _IS_WIDE.get() else elementary.NARROW

    def function(self, count: int, results: str) -> Lowered:
        body = "\n    ".join([*self._lines, f"return {results}"])
        source = f"def function({', '.join(f'x{i}' for i in range(count))}):\n    {body}"
        return defined(source, self._scope, self._keys, error_model="numpy", forceinline=True)

    def graph(self, graph: Any, arguments: Sequence[str]) -> list[str]:
        """Add a graph's operations, and return the names of its results."""
        names = dict(zip(graph.inputs, arguments))

        def name(variable: Any) -> str:
            if variable in names:
                return names[variable]
            value = np.dtype(variable.type.dtype).type(variable.data)
            return self._global(value, (value.dtype.name, value.tobytes()))

        for node in toposort(graph.outputs, blockers=graph.inputs):
            names.update(zip(node.outputs, self.node(node, [name(given) for given in node.inputs])))
        return [name(result) for result in graph.outputs]

    def node(self, node: Any, arguments: list[str]) -> list[str]:
        if isinstance(node.op, _SAME_NUMBER):
            return arguments
        if isinstance(node.op, Elemwise):
            node = node.op.make_scalar_node(*node.inputs)
        if isinstance(node.op, ps.Composite):
            return self.graph(node.op.fgraph, arguments)
        expression = _expression(node, arguments)
        if expression is None:
            expression = f"{self._global(*numba_funcify_ensure_cache(node.op, node=node))}({', '.join(arguments)})"
        results = [f"v{len(self._lines)}_{index}" for index in range(len(node.outputs))]
        self._lines.append(f"{', '.join(results)} = {expression}")
        return results

    def _global(self, value: Any, key: Any) -> str:
        self._keys.append(key)
        self._scope[name := f"g{len(self._keys)}"] = value
        return name


def _expression(node: Any, arguments: list[str]) -> str | None:
    """A scalar operation in Python, if it is a common one on doubles or booleans."""
    kind, given, result = type(node.op), [each.type.dtype for each in node.inputs], node.outputs[0].type.dtype
    if any(dtype.startswith("complex") for dtype in given):
        return None
    if kind in _COMPARISONS or (kind in _LOGIC and set(given) == {"bool"}):
        return (_COMPARISONS | _LOGIC)[kind].join(arguments)
    if result != "float64" or not (kind in _JOINED or kind in _OF_FLOATS):
        return None
    floats = [name if dtype == result else f"np.float64({name})" for name, dtype in zip(arguments, given)]
    if kind is ps.Switch:
        floats[0] = arguments[0] if given[0] == "bool" else f"{arguments[0]} != 0"
    return _JOINED[kind].join(floats) if kind in _JOINED else _OF_FLOATS[kind].format(*floats)


@_instead(ps.Composite, *ELEMENTARY)
def _scalar_operation(op: Any, node: Any, theirs: Any) -> Lowered | None:
    arguments, lines = [f"x{i}" for i in range(len(node.inputs))], _Scalars()
    if not isinstance(op, ps.Composite) and _expression(node, arguments) is None:
        return None
    return lines.function(len(arguments), ", ".join(lines.node(node, arguments)))


@_instead(Elemwise, FusedElemwise, ScalarizedElemwise)
def _loop(op: Any, node: Any, theirs: Any) -> Lowered:
    inner = (
        [node]
        if isinstance(op, Elemwise)
        else [each for each in op.fgraph.apply_nodes if isinstance(each.op, Elemwise)]
    )
    with _setting(_IS_WIDE, is_wide(inner[0])):
        return theirs()


@_instead(Scan)
def _scan_of_numbers(op: Any, node: Any, theirs: Any) -> Lowered | None:
    """PyTensor's loop around our body. The states that it carries from step to step go in and out as numbers."""
    body = op.fgraph
    is_scalar = all(getattr(each.type, "ndim", None) == 0 for each in (*body.inputs, *body.variables))
    is_plain = all(isinstance(each.op, Elemwise | ps.ScalarOp | _SAME_NUMBER) for each in body.toposort())
    if op.info.as_while or not is_scalar or not is_plain:
        return None
    with _setting(_SCALAR_SCAN, body):
        loop, key = theirs()
    inputs, outputs = [f"x{i}" for i in range(len(node.inputs))], [f"y{i}" for i in range(len(node.outputs))]
    carried = {*op.outer_untraced_sit_sot(inputs), *op.outer_untraced_sit_sot_outs(outputs)}
    source = f"""
def function({", ".join(inputs)}):
    {", ".join(outputs)} = loop({", ".join(f"{x}.item()" if x in carried else x for x in inputs)})
    return {", ".join(f"np.asarray({y})" if y in carried else y for y in outputs)}
"""
    return defined(source, {"loop": loop, "np": np}, [key])


@_instead(AbstractFunctionGraph)
def _body_of_scan(graph: Any, node: Any, theirs: Any) -> Lowered | None:
    if graph is not _SCALAR_SCAN.get():
        return None
    lines = _Scalars()
    results = lines.graph(graph, [f"x{i}.item()" for i in range(len(graph.inputs))])
    return lines.function(len(graph.inputs), ", ".join(results) + ",")


@_instead(*linear.SOURCES)
def _linear_algebra(op: Any, node: Any, theirs: Any) -> Lowered | None:
    source = linear.source_of(node)
    return defined(source, {"np": np}, [], error_model="numpy") if source else None

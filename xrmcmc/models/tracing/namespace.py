"""Stand-ins for the few functions that NumPy cannot hand over, such as `np.array` and SciPy's `logsumexp`.

They go into a copy of the user's function with globals of its own, so no module is ever changed.
"""

from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from xrmcmc.models.compilation import global_names
from xrmcmc.models.tracing.array import apply, holds_traced, lifted
from xrmcmc.models.tracing.operations import OPERATIONS, UNDISPATCHED

_LIBRARIES = ("numpy", "scipy")
_TABLE = {**OPERATIONS, **UNDISPATCHED}
_KNOWN = {id(function) for function in _TABLE}
_BLANKS = {id(np.zeros): np.zeros, id(np.empty): np.zeros, id(np.ones): np.ones, id(np.eye): np.eye}


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return with_stand_ins(getattr(self._module, name), {})


class _Function:
    """Also serves the functions that NumPy does hand over, which miss a parameter in a list or an index."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if "out" not in options and holds_traced([arguments, list(options.values())]):
            return apply(self._function, arguments, options, _TABLE)
        return self._function(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)


def _blank(make: Any, *arguments: Any, **options: Any) -> Any:
    """A new array of floats, into which the function may go on to write parameters."""
    array = make(*arguments, **options)
    return lifted(array) if array.dtype == float else array


def with_stand_ins(value: Any, copies: dict[int, Any]) -> Any:
    """A module or function as a traced function should see it. The user's helpers are followed."""
    if id(value) in _BLANKS:
        return partial(_blank, _BLANKS[id(value)])
    if id(value) in _KNOWN:
        return _Function(value)
    if isinstance(value, ModuleType):
        return _Module(value) if value.__name__.partition(".")[0] in _LIBRARIES else value
    if type(value) is partial:
        return partial(with_stand_ins(value.func, copies), *value.args, **value.keywords)
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
        value = value.py_func
    if not isinstance(value, FunctionType) or (value.__module__ or "").partition(".")[0] in _LIBRARIES:
        return value
    if id(value) not in copies:
        scope, originals = dict(value.__globals__), value.__closure__ or ()
        cells = tuple(CellType() for _ in originals)
        copies[id(value)] = twin = FunctionType(value.__code__, scope, value.__name__, value.__defaults__, cells)
        twin.__kwdefaults__, twin.__dict__ = value.__kwdefaults__, value.__dict__
        for name in global_names(value.__code__) & scope.keys():
            scope[name] = with_stand_ins(scope[name], copies)
        for cell, original in zip(cells, originals):
            with suppress(ValueError):  # The cell may still be empty.
                cell.cell_contents = with_stand_ins(original.cell_contents, copies)
    return copies[id(value)]

"""Compiling a user's function with Numba."""

import linecache
import re
from types import CellType, CodeType, FunctionType
from typing import Any

import numba
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from xrmcmc.models.functions import UserFunction


def compile_function(function: UserFunction, arguments: list[Any]) -> Any:
    """Compile a user's function, with bounds checks, for arguments like these."""
    try:
        if not isinstance(function.python, FunctionType):
            raise TypeError("It is not a plain function.")
        dispatcher = _checked(function.function, {})
        if not dispatcher.signatures:
            dispatcher.compile(tuple(numba.typeof(argument) for argument in arguments))
    except Exception as error:  # Numba's refusals share no base class.
        raise refusal(function.label, error) from None
    dispatcher.disable_compile()
    return dispatcher


def _checked(original: Any, copies: dict[Any, Any]) -> Any:
    """A bounds-checked copy of a function or a Numba helper, which calls such copies of its own helpers.

    By default a helper would read past an array's end unnoticed. The copy keeps whatever decides the
    helper's results: the types declared for its arguments, its result and its local variables.
    """
    if original in copies:
        return copies[original]
    function = getattr(original, "py_func", original)
    scope = dict(function.__globals__)
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    twin = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
    twin.__kwdefaults__ = function.__kwdefaults__
    options = {"error_model": "numpy", "boundscheck": True, "no_cfunc_wrapper": True}
    if is_jitted(original):
        options |= {"locals": original.locals, "error_model": original.targetoptions.get("error_model", "numpy")}
    copies[original] = dispatcher = numba.njit(twin, **options)
    for name in global_names(function.__code__):
        if is_jitted(scope.get(name)):
            scope[name] = _checked(scope[name], copies)
    for cell in cells:
        if is_jitted(cell.cell_contents):
            cell.cell_contents = _checked(cell.cell_contents, copies)
    if is_jitted(original) and not original._can_compile:  # It was given signatures. Nothing public tells this.
        for signature in original.nopython_signatures:
            _compile_declared(dispatcher, signature)
        dispatcher.disable_compile()
    return dispatcher


def _compile_declared(dispatcher: Any, signature: Any) -> None:
    """Compile a signature, with read-only arrays if the function allows, since a model's data are read-only."""
    kinds = [kind.copy(readonly=True) if isinstance(kind, numba.types.Array) else kind for kind in signature.args]
    try:
        dispatcher.compile(signature.return_type(*kinds))
    except NumbaError:
        dispatcher.compile(signature)


def global_names(code: CodeType) -> set[str]:
    """The names that some code, or code within it, may look up in its module."""
    return set(code.co_names).union(*(global_names(c) for c in code.co_consts if isinstance(c, CodeType)))


def refusal(label: str, error: Exception) -> TypeError:
    """Numba's long complaint, cut to its reason and the user's line."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    reason = lines[0][:200] if lines else type(error).__name__
    if place := re.search(r'File "([^<].*)", line (\d+)', text):
        reason += f"\n  at line {place[2]}: {linecache.getline(place[1], int(place[2])).strip()}"
    return TypeError(
        f"Numba cannot compile {label}: {reason}\n"
        "Leave out jit=True to run it as plain Python, or keep to the NumPy and math that Numba supports, "
        "with data as read-only arrays or numbers and helper functions under @numba.njit."
    )

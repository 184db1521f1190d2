"""Compiling a user's function with Numba, once for all the models that share it."""

import dis
import hashlib
import linecache
import re
from collections.abc import Callable, Collection, Hashable
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from xrmcmc.models.functions import UserFunction

Compiled = TypeVar("Compiled")
LARGEST_COPIED = 10**6  # Bytes. Numba compiles in the address of a larger global array, and not its values.


def compile_function(function: UserFunction, arguments: list[Any]) -> Any:
    """Compile a user's function, with bounds checks, for arguments like these."""

    def build() -> Any:
        dispatcher = _checked(function.function, {})
        if not dispatcher.signatures:
            dispatcher.compile(kinds)
        dispatcher.disable_compile()
        return dispatcher

    try:
        if not isinstance(function.python, FunctionType):
            raise TypeError("It is not a plain function.")
        kinds = tuple(numba.typeof(argument) for argument in arguments)
        return once((_function_key(function.function, []), kinds), build)
    except Exception as error:  # Numba's refusals share no base class.
        raise refusal(function.label, error) from None


def once(key: Hashable, build: Callable[[], Compiled]) -> Compiled:
    """What was built lately under an equal key, or else what is built now."""
    if not (place := _place_of(key)):
        place.append(build())
    return place[0]


@lru_cache(maxsize=256)
def _place_of(key: Hashable) -> list[Any]:
    return []


class _Itself:
    """Equal only for the same object, which it keeps alive."""

    def __init__(self, held: Any) -> None:
        self.held = held

    def __hash__(self) -> int:
        return id(self.held)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Itself) and other.held is self.held


def constant_key(value: Any, otherwise: Callable[[Any], Hashable] = _Itself) -> Any:
    """Equal for two values only if compiling either in gives the same code."""
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        is_copied = value.nbytes <= LARGEST_COPIED and (value.flags.c_contiguous or value.flags.f_contiguous)
        held = hashlib.sha256(value.tobytes()).digest() if is_copied else _Itself(value)
        return type(value), value.dtype, value.shape, value.strides, held
    if isinstance(value, tuple):
        return type(value), *(constant_key(part, otherwise) for part in value)
    if type(value) in (bool, int, float, complex, str, bytes):
        return type(value), repr(value)
    return otherwise(value)


def _function_key(original: Any, seen: list[Any]) -> Hashable:
    """A function's code, and the present value of all that Numba would compile into it.

    The function itself will not do: its globals may have changed, and a worker gets a new copy with each model.
    """
    if original in seen:
        return seen.index(original)
    seen.append(original)
    function = getattr(original, "py_func", original)
    loaded, attributes = _names_in(function.__code__)

    def key(value: Any, within: Collection[ModuleType] = ()) -> Hashable:
        if isinstance(value, ModuleType) and value not in within:
            members = [(name, vars(value)[name]) for name in attributes if name in vars(value)]
            return value, *((name, key(member, (*within, value))) for name, member in members)
        if isinstance(value, tuple):
            return constant_key(value, key)
        return _function_key(value, seen) if is_jitted(value) else constant_key(value)

    values = [function.__globals__.get(name) for name in loaded]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__defaults__, tuple((function.__kwdefaults__ or {}).items())]
    if is_jitted(original):
        declared = () if original._can_compile else original.nopython_signatures
        values.append(repr((original.locals, original.targetoptions, declared)))
    return function.__code__, *map(key, values)


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> tuple[list[str], list[str]]:
    """The globals that some code reads, and every name that may be an attribute of one."""
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in _names_in(part)[0]]
    loaded = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    return sorted({*loaded, *inner}), sorted(global_names(code))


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

"""Named fields in one flat buffer, read the same way from Python and from kernels."""

import ctypes
import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from xrmcmc.numerics.compiled import Kernel

# A vector is an ndarray in Python and a bare pointer in a kernel.
if TYPE_CHECKING:
    Floats: TypeAlias = Any
    Ints: TypeAlias = Any
    Words: TypeAlias = Any
else:
    Floats, Ints, Words = (types.CPointer(kind) for kind in (types.float64, types.int64, types.uint64))
_VECTORS = {Floats: np.float64, Ints: np.int64, Words: np.uint64}
_SCALARS = {int: types.int64, float: types.float64}
_PADDING = 16  # Words that keep two chains off one cache line.

inner = partial(Kernel, no_cpython_wrapper=True)
summing = partial(inner, fastmath={"reassoc", "contract"})
# An entry takes structs, returns a float, and is called through its C address.
entry = partial(inner, no_cfunc_wrapper=False)


class StructType(types.Type):
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self.name, tuple(self.fields.items())


class Struct:
    """A subclass's annotations are its fields, 8 bytes each. A vector is given as values or a length."""

    numba_type: ClassVar[StructType]
    _kinds: ClassVar[dict[str, Any]]
    _slots: ClassVar[dict[str, int]]
    SAVED: ClassVar[tuple[str, ...]] = ()  # The fields that carry over from one iteration to the next.

    def __init_subclass__(cls) -> None:
        cls._kinds = inspect.get_annotations(cls)
        cls._slots = {name: slot for slot, name in enumerate(cls._kinds)}
        fields = {}
        for slot, (name, kind) in enumerate(cls._kinds.items()):
            fields[name] = kind if kind in _VECTORS else _SCALARS.get(kind) or kind.numba_type
            if kind in _SCALARS:
                setattr(cls, name, _scalar(slot, "_floats" if kind is float else "_ints"))
        cls.numba_type = StructType(cls.__name__, fields)

    def __init__(self, **given: Any) -> None:
        lengths = {
            name: value if isinstance(value, int) else len(value)
            for name, value in given.items()
            if self._kinds[name].__class__ is types.CPointer
        }
        end = len(self._kinds)
        self._floats = np.zeros(end + sum(lengths.values()) + _PADDING)
        self._ints = self._floats.view(np.int64)
        self.address: int = self._floats.ctypes.data
        self._nested: list[Struct] = []
        for name, value in given.items():
            slot, kind = self._slots[name], self._kinds[name]
            if name in lengths:
                vector = self._floats[end : end + lengths[name]].view(_VECTORS[kind])
                if not isinstance(value, int):
                    vector[:] = value
                self._ints[slot] = self.address + 8 * end
                end += lengths[name]
                value = vector
            elif isinstance(value, Struct):
                self._ints[slot] = value.address
                self._nested.append(value)
            setattr(self, name, value)

    def share(self, name: str, owner: "Struct", its_name: str) -> None:
        """Make a vector the same memory as another struct's."""
        self._ints[self._slots[name]] = owner.address_of(its_name)
        setattr(self, name, getattr(owner, its_name))

    def address_of(self, name: str) -> int:
        """Where a scalar, or a vector's first element, lies."""
        slot = self._slots[name]
        return self.address + 8 * slot if self._kinds[name] in _SCALARS else int(self._ints[slot])

    def saved(self) -> list[np.ndarray]:
        """Writable views, as raw words, of the state here and in nested structs."""
        views = []
        for name in self.SAVED:
            first = (self.address_of(name) - self.address) // 8
            views.append(self._ints[first : first + getattr(getattr(self, name), "size", 1)])
        return views + [view for struct in self._nested for view in struct.saved()]


def _scalar(slot: int, view: str) -> property:
    return property(
        lambda self: getattr(self, view).item(slot),
        lambda self, value: getattr(self, view).__setitem__(slot, value),
    )


register_model(StructType)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.fields.get(name)


def _field(context: Any, builder: Any, struct: StructType, base: Any, name: str) -> Any:
    place = builder.gep(base, [ir.IntType(64)(8 * list(struct.fields).index(name))], inbounds=True)
    return builder.bitcast(place, context.get_value_type(struct.fields[name]).as_pointer())


@lower_getattr_generic(StructType)
def _read(context: Any, builder: Any, struct: StructType, base: Any, name: str) -> Any:
    return builder.load(_field(context, builder, struct, base, name))


@lower_setattr_generic(StructType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct, kind = signature.args
    value = context.cast(builder, arguments[1], kind, struct.fields[name])
    builder.store(value, _field(context, builder, struct, arguments[0], name))


@intrinsic
def at(_: Any, vector: Any, offset: Any) -> Any:
    """The part of a vector from `offset` on."""
    return vector(vector, types.int64), lambda _, builder, __, given: builder.gep(given[0], [given[1]])


@intrinsic
def floats_at(_: Any, address: Any) -> Any:
    """The vector at an address."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.inttoptr(given[0], context.get_value_type(Floats))

    return Floats(types.int64), emit


@intrinsic
def call(_: Any, function: Any, arguments: Any) -> Any:
    """Call the entry at an address with a tuple of structs or their addresses."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [builder.extract_value(given[1], i) for i in range(len(arguments))]
        kind = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
        return builder.call(builder.inttoptr(given[0], kind.as_pointer()), values)

    return types.float64(types.int64, arguments), emit


@cache
def address_of(kernel: Kernel) -> int:
    """Compile an entry, or fetch it from the disk cache, for the structs that its annotations name."""
    parameters = inspect.signature(kernel.py_func).parameters.values()
    return compile_entry(kernel.dispatcher, *(parameter.annotation for parameter in parameters))


def compile_entry(dispatcher: Any, *structs: type[Struct]) -> int:
    """The C address of a Numba function of structs. It is valid while the dispatcher lives."""
    arguments = tuple(struct.numba_type for struct in structs)
    dispatcher.compile(arguments)
    return int(types.CompileResultWAP(dispatcher.overloads[arguments]).address)


@cache
def _callable(kernel: Kernel, count: int) -> Callable[..., float]:
    prototype: Any = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_void_p] * count)
    return prototype(address_of(kernel))


def invoke(kernel: Kernel, *structs: Struct) -> float:
    """Call an entry from Python, without the interpreter lock."""
    return _callable(kernel, len(structs))(*(struct.address for struct in structs))

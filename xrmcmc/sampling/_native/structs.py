"""Mutable records that Python and kernels share: Numba's `structref` without its reference counts.

A struct is one buffer of 8-byte words. A number lies in it; an array or another struct is held by its address.
The Python object keeps alive all that the words point to, and checks each value against its field's type.
"""

import inspect
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from xrmcmc.numerics.compiled import kernel

_GENERATOR = numba.typeof(np.random.default_rng(0))
_GENERATOR_WORDS = 16  # Room for Numba's handle on a generator. `_store_generator` checks that it is enough.
_PADDING = 16  # Words that keep two chains off one cache line.
_WORD = ir.IntType(64)


class Field(NamedTuple):
    """A field's Numba type and the words that it takes. An array also has a dtype."""

    kind: Any
    words: int = 1
    dtype: Any = None
    shape: tuple[int, ...] | None = None  # If it is fixed.
    struct: Any = None  # The class of a nested struct.


def array_of(dtype: Any, ndim: int) -> Field:
    """The annotation of a C-ordered array of any shape. Its words are its address and its shape."""
    return Field(types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C"), 1 + ndim, np.dtype(dtype))


def array_like(example: np.ndarray) -> Field:
    """The annotation of an array whose shape the compiler may rely on."""
    kind = numba.typeof(example)
    return Field(kind, 1 + example.ndim, example.dtype, example.shape)


if TYPE_CHECKING:
    Vector: TypeAlias = np.ndarray
    Matrix: TypeAlias = np.ndarray
    Matrices: TypeAlias = np.ndarray
else:
    Vector, Matrix, Matrices = (array_of(float, ndim) for ndim in (1, 2, 3))
_FIELDS = {
    int: Field(types.int64),
    float: Field(types.float64),
    np.random.Generator: Field(_GENERATOR, _GENERATOR_WORDS),
}


class StructType(types.Type):
    """Numba's type of a struct. `places` holds each field's first word, and the field."""

    def __init__(self, name: str, places: Mapping[str, tuple[int, Field]]) -> None:
        self.places = places
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self.name, tuple((name, field.kind, field.shape) for name, (_, field) in self.places.items())


class Struct:
    """A subclass's annotations are its fields, after those of its parent. Only numbers can be reassigned.

    An array is given as itself, to be shared, or as a shape, to be filled with zeros. A number left out is 0.
    """

    numba_type: ClassVar[StructType] = StructType("Struct", {})
    _length: ClassVar[int] = 0
    SAVED: ClassVar[tuple[str, ...]] = ()  # The fields that carry over from one iteration to the next.
    SAVED_IN_WARMUP: ClassVar[tuple[str, ...]] = ()  # Those that do so only while steps adapt.

    def __init_subclass__(cls) -> None:
        places = dict(cls.numba_type.places)
        for name, annotation in inspect.get_annotations(cls).items():
            field = annotation if isinstance(annotation, Field) else _FIELDS.get(annotation)
            field = field or Field(annotation.numba_type, struct=annotation)
            places[name] = cls._length, field
            if annotation is int or annotation is float:
                setattr(cls, name, _number(cls._length, annotation))
            cls._length += field.words
        cls.numba_type = StructType(cls.__name__, places)
        cls._required = {name for name in places if not hasattr(cls, name)}  # type: ignore[attr-defined]

    def __init__(self, **given: Any) -> None:
        if missing := self._required - given.keys():  # type: ignore[attr-defined]
            raise TypeError(f"{type(self).__name__} needs {', '.join(sorted(missing))}.")
        places, end = self.numba_type.places, self._length
        own = sum(math.prod(value) for value in given.values() if type(value) is tuple)
        self._buffer = buffer = np.zeros(end + own + _PADDING)
        self._floats, self._ints = buffer.data, buffer.view(np.int64).data
        self.address: int = buffer.ctypes.data
        ints = self._ints
        for name, value in given.items():
            word, field = places[name]
            if field.dtype is not None:
                if type(value) is tuple:
                    ints[word] = self.address + 8 * end
                    value = np.ndarray(value, float, buffer, 8 * end)
                    end += value.size
                else:
                    ints[word] = value.ctypes.data
                fits = value.dtype == field.dtype and value.ndim == field.words - 1 and value.flags.c_contiguous
                if not fits or field.shape not in (None, value.shape):
                    raise TypeError(f"{type(self).__name__}.{name} must be {field.kind}.")
                for axis, length in enumerate(value.shape, word + 1):
                    ints[axis] = length
            elif field.struct:
                if not isinstance(value, field.struct):
                    raise TypeError(f"{type(self).__name__}.{name} must be a {field.kind}.")
                ints[word] = value.address
            elif field.kind is _GENERATOR:
                _lend_generator(value, self.address + 8 * word)
            setattr(self, name, value)

    def saved(self, *, in_warmup: bool) -> list[np.ndarray]:
        """Writable views of the fields that carry over, nested ones too. Their bits count, not their type."""
        views = []
        for name in self.SAVED + self.SAVED_IN_WARMUP * in_warmup:
            word, field = self.numba_type.places[name]
            if field.struct:
                views += getattr(self, name).saved(in_warmup=in_warmup)
            else:
                views.append(self._buffer[word : word + 1] if field.dtype is None else getattr(self, name).ravel())
        return views


def _number(word: int, kind: type) -> property:
    def set_float(self: Any, value: float) -> None:
        self._floats[word] = value

    def set_int(self: Any, value: int) -> None:
        self._ints[word] = value

    if kind is float:
        return property(lambda self: self._floats[word], set_float)
    return property(lambda self: self._ints[word], set_int)


register_model(StructType)(models.OpaqueModel)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.places[name][1].kind if name in struct.places else None


def _pointer(builder: Any, base: Any, word: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(base, [_WORD(8 * word)], inbounds=True), kind.as_pointer())


@lower_getattr_generic(StructType)
def _read(context: Any, builder: Any, struct: StructType, base: Any, name: str) -> Any:
    word, field = struct.places[name]
    if field.dtype is None:
        return builder.load(_pointer(builder, base, word, context.get_value_type(field.kind)))
    if field.shape is None:
        shape = [builder.load(_pointer(builder, base, word + axis, _WORD)) for axis in range(1, field.words)]
    else:
        shape = [_WORD(length) for length in field.shape]
    strides = [_WORD(field.dtype.itemsize)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(field.kind)(context, builder)
    data = builder.load(_pointer(builder, base, word, array.data.type))
    itemsize = _WORD(field.dtype.itemsize)
    context.populate_array(
        array, data=data, shape=shape, strides=strides[: len(shape)], itemsize=itemsize, meminfo=None
    )
    return array._getvalue()


@lower_setattr_generic(StructType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct, given = signature.args
    word, field = struct.places[name]
    if not isinstance(field.kind, types.Number):
        raise TypeError(f"A kernel cannot replace {struct}.{name}, only write into it.")
    value = context.cast(builder, arguments[1], given, field.kind)
    builder.store(value, _pointer(builder, arguments[0], word, value.type))


@intrinsic
def _store_generator(_: Any, generator: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        borrowed = cgutils.create_struct_proxy(generator)(context, builder, value=given[0])
        borrowed.meminfo = borrowed.meminfo.type(None)  # The struct's Python object is the owner.
        value = borrowed._getvalue()
        if context.get_abi_sizeof(value.type) > 8 * _GENERATOR_WORDS:
            raise TypeError("Numba's handle on a Generator has outgrown the room that a struct gives it.")
        builder.store(value, builder.inttoptr(given[1], value.type.as_pointer()))
        return context.get_dummy_value()

    return types.none(generator, types.int64), emit


@kernel
def _lend_generator(generator: np.random.Generator, address: int) -> None:
    _store_generator(generator, address)

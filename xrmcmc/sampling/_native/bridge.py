"""What a compiled adaptor needs to call a user's function: views of raw memory, and the generator."""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaError
from numba.extending import intrinsic, overload

from xrmcmc.models.compilation import refusal
from xrmcmc.models.functions import UserFunction
from xrmcmc.models.structs import at, compile_entry, floats_at
from xrmcmc.numerics.compiled import kernel
from xrmcmc.sampling._native.vectors import copy
from xrmcmc.sampling.steps.chain_kernel import Chain

GENERATOR_WORDS = 32
_GENERATOR = numba.typeof(np.random.default_rng(0))


def compile_adaptor(adaptor: Any, functions: list[UserFunction]) -> tuple[Any, int]:
    """The dispatcher of a generated adaptor, and its C address."""
    dispatcher = numba.njit(adaptor, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=False)
    try:
        return dispatcher, compile_entry(dispatcher, Chain)
    except NumbaError as error:
        raise refusal(" and ".join(function.label for function in functions), error) from None


def viewer(example: np.ndarray) -> Any:
    """A function from a pointer to an array like the example. Nobody owns it, so nothing counts references."""
    kind = numba.typeof(example)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        shape, strides, (itemsize,) = (
            [context.get_constant(types.intp, number) for number in numbers]
            for numbers in (example.shape, example.strides, [example.itemsize])
        )
        data = builder.bitcast(given[0], array.data.type)
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
        return array._getvalue()

    return intrinsic(lambda _, pointer: (kind(pointer), emit))


@intrinsic
def _store_generator(_: Any, generator: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        borrowed = cgutils.create_struct_proxy(generator)(context, builder, value=given[0])
        borrowed.meminfo = borrowed.meminfo.type(None)
        value = borrowed._getvalue()
        builder.store(value, builder.inttoptr(given[1], value.type.as_pointer()))
        return context.get_dummy_value()

    return types.none(generator, types.int64), emit


@kernel
def lend_generator(generator: np.random.Generator, address: int) -> None:
    """Put Numba's handle on a generator at an address. The caller keeps the generator alive."""
    _store_generator(generator, address)


@intrinsic
def generator_at(_: Any, words: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(builder.bitcast(given[0], context.get_value_type(_GENERATOR).as_pointer()))

    return _GENERATOR(words), emit


def total(terms: Any) -> float:
    """The sum of an array or sequence, or a number itself. For compiled code only."""
    raise NotImplementedError


@overload(total)
def _total(terms):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    def of_array(terms):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        result = 0.0
        for term in terms.flat:
            result += term
        return result

    if isinstance(terms, types.Number):
        return lambda terms: float(terms)
    return of_array if isinstance(terms, types.Array) else lambda terms: total(np.array(terms))


def put(target: Any, start: int, value: Any, shape: tuple[int, ...]) -> None:
    """Write a value of the given shape into a vector, or raise. For compiled code only."""
    raise NotImplementedError


@overload(put)
def _put(target, start, value, shape):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    def of_number(target, start, value, shape):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        target[start] = value

    def of_array(target, start, value, shape):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if value.shape != shape:
            raise ValueError
        for i, element in enumerate(value.flat):
            target[start + i] = element

    if isinstance(value, types.Number | types.Boolean):
        return of_number
    if isinstance(value, types.Array):
        return of_array
    return lambda target, start, value, shape: put(target, start, np.array(value), shape)


HELPERS = {
    "at": at,
    "copy": copy,
    "floats_at": floats_at,
    "generator_at": generator_at,
    "put": put,
    "total": total,
}

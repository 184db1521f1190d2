"""The exponential, the logarithm and their relatives, without branches or calls.

A loop that calls the C library takes one element at a time. With these, LLVM takes several. They are within a few
units in the last place, and agree with NumPy on infinities and NaN.
"""

import math
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

# The order of operations carries the accuracy, so it must survive inlining into code that may be reordered.
_strict = numba.njit(
    fastmath={"contract"}, error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
_LN2_HIGH = math.ldexp(math.floor(math.ldexp(math.log(2), 32)), -32)  # Its product with an exponent is exact.
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest whole number in the lowest bits.
_ROUNDER_BITS = 0x4338000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(2, 14))
_ATANH_SERIES = tuple(2 / n for n in range(3, 22, 2))


@intrinsic
def select(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """A choice between two floats that are both computed."""
    return types.float64(types.boolean, types.float64, types.float64), lambda _, builder, __, given: builder.select(
        *given
    )


def _reinterpreting(source: Any, result: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.bitcast(given[0], context.get_value_type(result))

    return intrinsic(lambda _, value: (result(source), emit))


_bits, _float = _reinterpreting(types.float64, types.int64), _reinterpreting(types.int64, types.float64)


@intrinsic
def _polynomial(_: Any, coefficients: Any, x: Any) -> Any:
    """Estrin's scheme, from the constant term up. Its products need not wait for each other, as Horner's do."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        terms, power = [builder.extract_value(given[0], index) for index in range(len(coefficients))], given[1]
        while len(terms) > 1:
            pairs = [builder.fadd(builder.fmul(high, power), low) for low, high in zip(terms[::2], terms[1::2])]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return terms[0]

    return types.float64(coefficients, types.float64), emit


@_strict
def exp(x: float) -> float:
    x = select(x > 710.0, 710.0, select(x < -746.0, -746.0, x))
    rounded = x * (1 / 0.6931471805599453) + _ROUNDER
    whole = rounded - _ROUNDER
    rest = x - whole * _LN2_HIGH - whole * _LN2_LOW
    near_one = 1.0 + (rest + rest * rest * _polynomial(_EXP_SERIES, rest))
    # Two factors reach the subnormal numbers and infinity, which one power of two cannot.
    biased = (_bits(rounded) - _ROUNDER_BITS + 2046) & 4095
    half = biased >> 1
    return near_one * _float(half << 52) * _float((biased - half) << 52)


@_strict
def log(x: float) -> float:
    is_tiny = x < 2.0**-1022
    bits = _bits(select(is_tiny, x * 2.0**54, x))
    biased = ((bits - _ROOT_HALF_BITS + (1023 << 52)) >> 52) & 4095
    excess = _float(bits - ((biased - 1023) << 52)) - 1.0  # The mantissa lies between sqrt(1/2) and sqrt(2).
    whole = _float(biased + _ROUNDER_BITS) - select(is_tiny, _ROUNDER + 1077, _ROUNDER + 1023)
    ratio = excess / (2.0 + excess)
    series = ratio * ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    result = whole * _LN2_HIGH + (excess - (ratio * (excess - series) - whole * _LN2_LOW))
    return select(x > 0.0, select(x < math.inf, result, x), select(x == 0.0, -math.inf, math.nan))


@_strict
def log1p(x: float) -> float:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + select(lost == lost, lost, 0.0)


def _with_relatives(exp: Any, log: Any, log1p: Any) -> dict[str, Any]:
    @_strict
    def softplus(x: float) -> float:
        return select(x > 0.0, x, 0.0) + log1p(exp(-abs(x)))

    @_strict
    def sigmoid(x: float) -> float:
        odds = exp(-abs(x))
        return select(x >= 0.0, 1.0, odds) / (1.0 + odds)

    return {"exp": exp, "log": log, "log1p": log1p, "softplus": softplus, "sigmoid": sigmoid}


WIDE, NARROW = _with_relatives(exp, log, log1p), _with_relatives(np.exp, np.log, np.log1p)

"""The exponential, the logarithm, the log-gamma function and their relatives, without branches or calls.

A loop that calls the C library takes one element at a time. With these, LLVM takes several. They are within a few
units in the last place, and agree with NumPy and SciPy on infinities and NaN. Near their zeros, log-gamma and
digamma are within 1e-14 instead.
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

_BERNOULLI = dict(zip(range(2, 16, 2), (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)))
_GAMMALN_SERIES = tuple(b / (n * (n - 1)) for n, b in _BERNOULLI.items())
_PSI_SERIES = tuple(b / n for n, b in _BERNOULLI.items())
_SINE_SERIES = tuple((-(math.pi**2)) ** n / math.factorial(2 * n + 1) for n in range(11))  # Of sin(pi x) / (pi x).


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


@_strict
def _sine(x: float) -> float:
    """sin(pi x) / pi, for x up to 1/2 in size."""
    return x * _polynomial(_SINE_SERIES, x * x)


@_strict
def _raised(x: float) -> tuple[float, float, float]:
    """Reflect x to y > 0, and add 10 if y is too small for Stirling's series.

    Also give y (y + 1) ... (y + 9), by which that multiplies the gamma function, and its derivative.
    """
    y = select(x > 0.0, x, 1.0 - x)
    outer = y * (y + 9.0)  # The other pairs of factors, from the outside in, exceed it by 8, 14, 18 and 20.
    left, right = outer * (outer + 8.0), (outer + 14.0) * (outer + 18.0)
    inner_slope = (2.0 * outer + 8.0) * right + left * (2.0 * outer + 32.0)
    product, slope = left * right * (outer + 20.0), (inner_slope * (outer + 20.0) + left * right) * (2.0 * y + 9.0)
    return select(y < 10.0, y + 10.0, y), select(y < 10.0, product, 1.0), select(y < 10.0, slope, 0.0)


def _with_relatives(exp: Any, log: Any, log1p: Any) -> dict[str, Any]:
    @_strict
    def softplus(x: float) -> float:
        return select(x > 0.0, x, 0.0) + log1p(exp(-abs(x)))

    @_strict
    def sigmoid(x: float) -> float:
        odds = exp(-abs(x))
        return select(x >= 0.0, 1.0, odds) / (1.0 + odds)

    @_strict
    def gammaln(x: float) -> float:
        z, product, _ = _raised(x)
        series = _polynomial(_GAMMALN_SERIES, 1.0 / (z * z)) / z
        stirling = (z - 0.5) * (log(z) - 1.0) + (0.4189385332046727 + series)  # The constant is (log(2 pi) - 1) / 2.
        # Euler's reflection formula shares the one logarithm.
        rest = stirling - log(select(x > 0.0, product, product / abs(_sine(x - np.rint(x)))))
        return select(abs(x) < math.inf, select(x > 0.0, rest, select(x == np.rint(x), math.inf, -rest)), x)

    @_strict
    def psi(x: float) -> float:
        z, product, slope = _raised(x)
        inverse, fraction = 1.0 / z, x - np.rint(x)
        result = log(z) - inverse * (0.5 + inverse * _polynomial(_PSI_SERIES, inverse * inverse))
        above = select(x > 0.0, slope, math.pi * _sine(0.5 - abs(fraction)) * product + slope * _sine(fraction))
        result -= above / select(x > 0.0, product, product * _sine(fraction))
        return select((x >= 0.0) | (fraction != 0.0), select(x == 0.0, -1.0 / x, result), math.nan)

    relatives = {"softplus": softplus, "sigmoid": sigmoid, "gammaln": gammaln, "psi": psi}
    return {"exp": exp, "log": log, "log1p": log1p, **relatives}


WIDE, NARROW = _with_relatives(exp, log, log1p), _with_relatives(np.exp, np.log, np.log1p)

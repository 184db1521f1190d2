"""The PyTensor counterpart of each NumPy and SciPy function that can be traced. Arguments keep NumPy's names."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
import scipy.linalg
from pytensor.gradient import disconnected_grad
from scipy import special

from xrmcmc.models.pytensor.mixtures import log_sum_exp


def _log_ndtr(x: Any) -> Any:
    """Each branch sees only its own side, since an overflow in the other would make the gradient NaN."""
    is_low = x < -1
    low, high = pt.switch(is_low, x, -1.0) / math.sqrt(2), pt.switch(is_low, 0.0, x) / math.sqrt(2)
    return pt.switch(is_low, pt.log(pt.erfcx(-low) / 2) - low**2, pt.log1p(-pt.erfc(high) / 2))


def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = pt.as_tensor(a)
    if b is None:
        return pt.logsumexp(a, axis=axis, keepdims=keepdims)
    a, b = pt.broadcast_arrays(a, pt.as_tensor(b))
    peak = a.max(axis=axis, keepdims=True)
    shift = disconnected_grad(pt.switch(pt.isinf(peak), 0.0, peak))
    total = pt.log((b * pt.exp(a - shift)).sum(axis=axis, keepdims=True)) + shift
    return total if keepdims else total.squeeze(axis)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for ends, limit in (((a_min, min), pt.maximum), ((a_max, max), pt.minimum)):
        a = reduce(limit, [end for end in ends if end is not None], a)
    return a


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is None:
        return pt.sqrt(pt.sum(x * x, axis=axis, keepdims=keepdims))
    return pt.linalg.norm(x, ord=ord, axis=axis, keepdims=keepdims)


def _solve(a: Any, b: Any) -> Any:
    return pt.linalg.solve(a, b, b_ndim=min(2, pt.as_tensor(b).ndim))


def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False, check_finite: bool = True
) -> Any:
    return pt.linalg.solve_triangular(a, b, trans=trans, lower=lower, unit_diagonal=unit_diagonal)


def _inner(a: Any, b: Any) -> Any:
    a, b = pt.as_tensor(a), pt.as_tensor(b)
    return pt.tensordot(a, b, axes=[[a.ndim - 1], [b.ndim - 1]]) if a.ndim and b.ndim else a * b


def _append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return _concatenate([arr, values], axis)


def _concatenate(arrays: Any, axis: int | None = 0) -> Any:
    return pt.concatenate([pt.flatten(pt.as_tensor(each)) for each in arrays] if axis is None else arrays, axis or 0)


def _reduction(function: Any) -> Callable[..., Any]:
    return lambda a, axis=None, *, keepdims=False: function(a, axis=axis, keepdims=keepdims)


def _spread(function: Any) -> Callable[..., Any]:
    return lambda a, axis=None, *, ddof=0, keepdims=False: function(a, axis=axis, ddof=ddof, keepdims=keepdims)


def _logical(function: Any) -> Callable[..., Any]:
    return lambda *given: function(*(pt.neq(each, 0) for each in given))


def _filled(value: float) -> Callable[..., Any]:
    return lambda a, dtype=None: pt.full_like(a, value, dtype=dtype and np.dtype(dtype).name)


_SAME_IN_NUMPY = """
    add exp exp2 expm1 log log2 log10 log1p sqrt square reciprocal sin cos tan arcsin arccos arctan arctan2 sinh cosh
    tanh arcsinh arccosh arctanh sign floor ceil trunc maximum minimum isnan isinf isfinite deg2rad rad2deg matmul dot
    outer tensordot where transpose swapaxes moveaxis expand_dims squeeze broadcast_to tile repeat roll flip diag
    diagonal trace tril triu diff take take_along_axis cumsum cumprod stack atleast_1d atleast_2d einsum
"""
_SAME_IN_SCIPY = "gammaln gamma digamma erf erfc erfcx erfinv erfcinv i0 i1 iv ive j0 j1 gammainc gammaincc"

OPERATIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(pt, name) for name in _SAME_IN_NUMPY.split()},
    **{getattr(special, name): getattr(pt, name) for name in _SAME_IN_SCIPY.split()},
    **{
        getattr(np, name): _reduction(getattr(pt, name)) for name in ("sum", "prod", "mean", "max", "min", "all", "any")
    },
    **{np.amax: _reduction(pt.max), np.amin: _reduction(pt.min), np.var: _spread(pt.var), np.std: _spread(pt.std)},
    **{np.argmax: _reduction(pt.argmax), np.argmin: _reduction(pt.argmin)},
    **{np.subtract: pt.sub, np.multiply: pt.mul, np.divide: pt.true_div, np.floor_divide: operator.floordiv},
    **{np.power: pt.pow, np.float_power: pt.pow, np.remainder: pt.mod, np.negative: pt.neg, np.positive: pt.identity},
    **{np.absolute: pt.abs, np.fabs: pt.abs, np.rint: pt.round},
    **{np.less: pt.lt, np.less_equal: pt.le, np.greater: pt.gt, np.greater_equal: pt.ge},
    **{np.equal: pt.eq, np.not_equal: pt.neq},
    **{np.bitwise_and: pt.and_, np.bitwise_or: pt.or_, np.bitwise_xor: pt.xor, np.invert: pt.invert},
    **{np.logical_and: _logical(pt.and_), np.logical_or: _logical(pt.or_), np.logical_not: _logical(pt.invert)},
    **{np.zeros_like: _filled(0), np.ones_like: _filled(1), np.empty_like: _filled(0)},
    np.full_like: lambda a, fill_value: pt.full_like(a, fill_value),
    np.logaddexp: lambda a, b: log_sum_exp([a, b]),
    np.hypot: lambda a, b: pt.sqrt(a * a + b * b),
    np.cbrt: lambda x: pt.sign(x) * pt.abs(x) ** (1 / 3),
    np.clip: _clip,
    np.copy: pt.as_tensor,
    np.ravel: lambda a: pt.flatten(a),
    np.reshape: lambda a, shape: a.reshape(np.atleast_1d(shape).tolist()),
    np.sort: lambda a, axis=-1: pt.sort(a, axis=axis),
    np.inner: _inner,
    np.append: _append,
    np.concatenate: _concatenate,
    np.hstack: lambda tup: pt.concatenate(parts := [pt.atleast_1d(each) for each in tup], min(1, parts[0].ndim - 1)),
    np.vstack: lambda tup: pt.concatenate([pt.atleast_2d(each) for each in tup]),
    np.column_stack: lambda tup: pt.concatenate([pt.atleast_2d(each, left=False) for each in tup], 1),
    np.linalg.cholesky: lambda a: pt.linalg.cholesky(a),
    np.linalg.solve: _solve,
    np.linalg.inv: pt.linalg.inv,
    np.linalg.det: pt.linalg.det,
    np.linalg.slogdet: pt.linalg.slogdet,
    np.linalg.norm: _norm,
    special.logit: lambda p: pt.log(p) - pt.log1p(-p),
    special.expit: pt.sigmoid,
    special.log_expit: lambda x: -pt.softplus(-x),
    special.loggamma: pt.gammaln,
    special.log1p: pt.log1p,
    special.expm1: pt.expm1,
    special.beta: lambda a, b: pt.exp(pt.special.betaln(a, b)),
    special.betaln: pt.special.betaln,
    special.betainc: pt.betainc,
    special.ndtr: lambda x: pt.erfc(-x / math.sqrt(2)) / 2,
    special.ndtri: lambda p: -math.sqrt(2) * pt.erfcinv(2 * p),
    special.log_ndtr: _log_ndtr,
    special.xlogy: lambda x, y: x * pt.log(pt.switch(pt.eq(x, 0), 1.0, y)),
    special.xlog1py: lambda x, y: x * pt.log1p(pt.switch(pt.eq(x, 0), 0.0, y)),
}

# These make arrays of their arguments before NumPy can hand them over, so `namespace` puts stand-ins in their place.
UNDISPATCHED: dict[Any, Any] = {
    np.array: lambda object, dtype=None: _converted(object, dtype),
    np.asarray: lambda a, dtype=None: _converted(a, dtype),
    np.full: lambda shape, fill_value: pt.full(shape, fill_value),
    special.logsumexp: _logsumexp,
    special.softmax: lambda x, axis=None: pt.special.softmax(x, axis=axis),
    special.log_softmax: lambda x, axis=None: pt.special.log_softmax(x, axis=axis),
    scipy.linalg.cholesky: lambda a, lower=False: pt.linalg.cholesky(a, lower=lower),
    scipy.linalg.solve_triangular: _solve_triangular,
    scipy.linalg.cho_solve: lambda c_and_lower, b: pt.linalg.cho_solve(c_and_lower, b),
}
if hasattr(special, "softplus"):
    UNDISPATCHED[special.softplus] = pt.softplus


def _converted(value: Any, dtype: Any) -> Any:
    tensor = pt.stack([_converted(each, None) for each in value]) if isinstance(value, list | tuple) else value
    return pt.as_tensor(tensor) if dtype is None else pt.as_tensor(tensor).astype(np.dtype(dtype).name)

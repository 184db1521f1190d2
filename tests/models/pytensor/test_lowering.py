"""Our own functions for some operations, against NumPy and against PyTensor's interpreter."""

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special

from xrmcmc.models.parameters import Real, place
from xrmcmc.models.pytensor.graphs import Inputs, interpreted
from xrmcmc.models.pytensor.mixtures import with_mixtures_written_out
from xrmcmc.numerics import elementary

RNG = np.random.default_rng(1)
EDGES = [0, 1, np.inf, np.nan, 5e-324, 1e-310, 1e-17, 2**0.5, 709.78, 709.79, 745.1, 745.2, 1e300, 1.79e308]
POINTS = np.concatenate(
    [EDGES, np.exp(RNG.uniform(-740, 709, 9999)), RNG.uniform(0, 750, 9999), RNG.uniform(0, 2, 9999)]
)
EXACT = {"exp": np.exp, "log": np.log, "log1p": np.log1p, "softplus": lambda x: np.logaddexp(0, x)}
EXACT["sigmoid"] = lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


@pytest.mark.parametrize("name", EXACT)
def test_elementary_functions_are_within_a_few_units_in_the_last_place(name):
    function = elementary.WIDE[name]

    @numba.njit(fastmath={"reassoc", "arcp", "contract", "afn", "nsz"})
    def in_place(x):
        for i in range(len(x)):
            x[i] = function(x[i])

    ours = np.concatenate([POINTS, -POINTS])
    with np.errstate(all="ignore"):
        exact = EXACT[name](ours)
    in_place(ours)
    np.testing.assert_allclose(ours, exact, rtol=4 * 2.0**-52, atol=1e-323)


def recursion(x):
    def step(y, older, last, x0, x1):
        return pt.switch(y > 0, x0, x1) * pt.tanh(last) - 0.3 * older + y, pt.exp(-last * last)

    taps = [{"initial": x[2:], "taps": [-2, -1]}, None]
    states = pytensor.scan(step, pt.as_tensor(RNG.normal(size=20)), taps, [x[0], x[1]], return_updates=False)
    return (states[0] ** 2).sum() + states[1][-1]


def products(x):
    tall, wide = RNG.normal(size=(30, 4)), RNG.integers(-2, 3, (4, 3))
    rates = (tall @ x) + x[RNG.integers(4, size=30)]
    return pt.softplus(rates).sum() + pt.exp(x @ wide).sum() + (x.reshape((2, 2)) @ x[:2]) @ x[2:]


def factors(x):
    matrix = pt.outer(x, x) + pt.diag(pt.exp(x))
    lower, upper, solve = (
        pt.linalg.cholesky(matrix),
        pt.linalg.cholesky(2 * matrix, lower=False),
        pt.linalg.solve_triangular,
    )
    solved = solve(lower, x + 1, lower=True) + solve(upper, lower @ matrix, lower=False)
    return pt.sin(solved + solve(matrix, x, lower=True, unit_diagonal=True)).sum()


def mixture(x):
    y = RNG.normal(size=(60, 1))
    return pt.logsumexp(pt.broadcast_to(x[:2] - (y - x[2:]) ** 2, (60, 2)) + special.log1p([0.5, 0.2]), axis=-1).sum()


@pytest.mark.parametrize("build", [recursion, products, factors, mixture])
def test_the_compiled_gradient_is_the_interpreted_one(build):
    inputs, x = Inputs({"x": place("x", Real(shape=4), 0, {})}), np.array([0.3, -0.8, 0.5, 1.1])
    total = build(inputs.symbols["x"])
    value, gradient = interpreted([inputs.symbols["x"]], [total, pytensor.grad(total, inputs.symbols["x"])])(x)
    ours, (slopes,) = inputs.gradient(with_mixtures_written_out([total])[0])({"x": x})
    assert ours == pytest.approx(value, rel=1e-12) and slopes == pytest.approx(gradient, rel=1e-11)


def test_a_matrix_that_is_not_positive_definite_has_no_factor():
    inputs = Inputs({"x": place("x", Real(shape=(2, 2)), 0, {})})
    factor = inputs.likelihood([pt.linalg.cholesky(inputs.symbols["x"])], (2, 2))
    assert np.isnan(factor({"x": [[1, 2], [2, 1]]})).all()
    assert factor({"x": [[4, 2], [2, 2]]}).tolist() == [[2, 0], [1, 1]]


def test_other_uses_of_pytensor_are_as_they_were():
    from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

    node = pytensor.scalar.exp(pytensor.scalar.float64()).owner
    assert numba_funcify_and_cache_key(node.op, node=node)[0].py_func.__name__ == "exp"


@pytest.mark.parametrize("functions", [elementary.WIDE, elementary.NARROW], ids=["wide", "narrow"])
@pytest.mark.parametrize("name", ["gammaln", "psi"])
def test_the_gamma_functions_agree_with_scipy(functions, name):
    function, rng = functions[name], np.random.default_rng(1)
    over_all = numba.njit(lambda values: np.array([function(value) for value in values]), error_model="numpy")
    edges = [0.0, -0.0, 1.0, 2.0, 10.0, -1.0, -2.0, -0.5, -1e17, np.inf, -np.inf, np.nan, 1e308]
    x = np.concatenate([rng.uniform(0, 25, 5000), 10 ** rng.uniform(-300, 300, 5000), edges])
    np.testing.assert_allclose(over_all(x), getattr(special, name)(x), rtol=1e-15, atol=1e-14)
    negative = np.concatenate([rng.uniform(-40, 0, 5000), -(10 ** rng.uniform(-300, 0, 500))])
    # Near its poles, SciPy's digamma loses digits that Euler's formula keeps.
    reflected = special.psi(1 - negative) - np.pi / np.tan(np.pi * (negative - np.rint(negative)))
    exact = reflected if name == "psi" else special.gammaln(negative)
    np.testing.assert_allclose(over_all(negative), exact, rtol=1e-13, atol=1e-13)

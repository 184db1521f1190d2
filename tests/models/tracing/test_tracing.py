"""`autodiff="pytensor"`, against the plain functions, finite differences and exact posteriors."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import xarray as xr
from scipy import special, stats
from scipy.special import logsumexp

import xrmcmc
from xrmcmc import Integer, Model, Real
from xrmcmc.models.functions import UserFunction
from xrmcmc.models.parameters import place
from xrmcmc.models.pytensor.graphs import Inputs, interpreted
from xrmcmc.models.tracing.functions import trace
from xrmcmc.models.tracing.operations import OPERATIONS

V, M = np.array([0.3, 0.7, 0.45]), np.array([[2.0, 0.3, 0.1], [0.3, 1.5, -0.2], [0.1, -0.2, 1.0]])
Y, GROUP = np.array([2, 0, 3, 7, 4]), np.array([0, 0, 0, 1, 1])
UFUNCS = [function for function in OPERATIONS if isinstance(function, np.ufunc) and not function.signature]


def traced_value(function):
    """At other values than those that it was traced at."""
    parameters = {"v": place("v", Real(shape=3), 0, {}), "m": place("m", Real(shape=(3, 3)), 3, {})}
    inputs = Inputs(parameters)
    plain = UserFunction("log_likelihood", function, parameters, {})
    expression = trace(plain, inputs, {"v": V[::-1] * 0.9, "m": M + np.eye(3)})
    return interpreted(list(inputs.symbols.values()), [expression])(V, M)[0]


def test_every_elementwise_function_is_numpys():
    def each(v, m):
        floats, flags = (v, m[0], 0.2), (v > 0.4, m[0] > 0.2)
        return np.stack([f(*(flags if "d" not in "".join(f.types) else floats)[: f.nin]) for f in UFUNCS])

    with np.errstate(all="ignore"):
        for function, ours, exact in zip(UFUNCS, traced_value(each), each(V, M)):
            np.testing.assert_allclose(ours, exact, rtol=1e-12, err_msg=function.__name__)


def filled(v, m):
    out = np.zeros(4)
    out[1:] = v
    out[0] += m[0, 1]
    out *= 2
    return out


def helper(x):
    return logsumexp(x, axis=0) + special.logsumexp(x, axis=1, b=V)


@pytest.mark.parametrize(
    "function",
    [
        filled,
        lambda v, m: pd.Series(V) * v + v / pd.Series(V),
        lambda v, m: helper(m) + special.softmax(v) + special.log_softmax(m, axis=1)[0],
        lambda v, m: np.array([v[0], 1.0, 2 * v[2]]) + np.asarray(v) + np.log([v[0], v[1], 2]) + np.sum([v, v], axis=0),
        lambda v, m: m @ v + v @ M + M @ v + np.dot(m, v) + m.dot(v) + np.inner(v, v) + np.einsum("ij,j->i", m, v),
        lambda v, m: m.sum(0) + m.mean(axis=1) + m.max() + np.min(m, 1) + v.prod() + np.std(v, ddof=1) + m.var(),
        lambda v, m: np.concatenate([[0.0], v, m.ravel(), np.diff(v), v.cumsum(), np.append(v, 1), np.hstack([v, 2])]),
        lambda v, m: np.vstack([v, m]).T + np.column_stack([m, v]) + np.stack([v] * 4, axis=1) + v[:, None],
        lambda v, m: m[[0, 2], [1, 1]] + v[np.array([True, False, True])] + v[::-1][:2] + m[..., -1].take([0, 2]),
        lambda v, m: np.where(v > 0.4, v, -np.inf) + np.clip(v, 0.4, None) + v.clip(max=0.5) + (v > 0.4) + np.sort(v),
        lambda v, m: np.linalg.cholesky(m) + np.linalg.inv(m) + np.linalg.solve(m, v) + np.linalg.slogdet(m)[1],
        lambda v, m: scipy.linalg.solve_triangular(m, v, lower=True) + scipy.linalg.cholesky(m) + np.linalg.norm(m),
        lambda v, m: np.outer(v, v) + np.subtract.outer(v, V) + np.diag(v) + np.diag(m) + np.trace(m) + np.tril(m),
        lambda v, m: m.reshape(9)[:6] + np.repeat(v, 2) + np.tile(v, 2) + np.roll(m, 1).flatten()[3:] + len(v),
        lambda v, m: sum(x**2 for x in v) + np.logaddexp.reduce(v) + np.add.reduce(m) + np.full(3, v[0]) + v.size,
        lambda v, m: special.log_ndtr(-40 * v) + special.xlogy(np.array([0, 1, 2]), v - 0.3 * np.array([1, 0, 0])),
        lambda v, m: np.ones_like(v) / 3 + np.exp((v > 0.4).astype(np.int8) * 1.0) + np.eye(3) * v[np.argmax(v)],
    ],
)
def test_array_functions_are_numpys(function):
    np.testing.assert_allclose(traced_value(function), function(V, M), rtol=1e-12)


def log_prior(rate):
    return np.sum(np.log(rate) - rate)


def log_likelihood(rate, y, group):
    return special.xlogy(y, rate[group]) - rate[group] - special.gammaln(y + 1)


@pytest.fixture(scope="module")
def counts():
    functions = {"log_prior": log_prior, "log_likelihood": log_likelihood}
    return Model({"rate": Real(lower=0, shape=2)}, **functions, data={"y": Y, "group": GROUP}, autodiff="pytensor")


def test_a_traced_model_has_the_exact_posterior(counts):
    run = xrmcmc.sample(counts, seed=1)
    assert run.attrs["steps"] == "NUTS(['rate'])"
    assert np.all(np.abs(run.rate.mean(["chain", "draw"]) - [7 / 4, 13 / 3]) < 4 * run.mcmc.mcse()["rate"])
    np.testing.assert_allclose(run.log_lik, stats.poisson.logpmf(Y, run.rate.values[..., GROUP]), rtol=1e-12)
    assert counts.maximum_likelihood(run)["estimate"].tolist() == pytest.approx([5 / 3, 11 / 2], rel=1e-4)
    longer = xrmcmc.extend(run, pickle.loads(pickle.dumps(counts)), draws=100)
    xr.testing.assert_equal(longer, xrmcmc.sample(counts, seed=1, draws=1100))


def test_an_integer_may_index_data():
    def log_density(k, x, levels):
        return -0.5 * (x - levels[k]) ** 2 - 0.5 * (x - 1) ** 2

    levels = np.array([-1.0, 0.5, 2.0])
    params = {"k": Integer(lower=0, upper=2), "x": Real()}
    run = xrmcmc.sample(Model(params, log_density=log_density, data={"levels": levels}, autodiff="pytensor"), seed=1)
    assert abs(run.k.mean() - special.softmax(-0.25 * (1 - levels) ** 2) @ np.arange(3)) < 4 * run.mcmc.mcse()["k"]


def branching(x):
    if x[0] < 0:
        return -np.inf
    return -x[0]


@pytest.mark.parametrize(
    ("function", "line", "remedy"),
    [
        (branching, r"if x\[0\] < 0:", "np.where"),
        (lambda x: -math.exp(x[0]), r"math.exp", "NumPy's"),
        (lambda x: np.median(x), "np.median", "median has no counterpart"),
        (lambda x: stats.norm.logpdf(x).sum(), "stats.norm", "Write the formula"),
        (lambda x: x[x > 0].sum(), r"x\[x > 0\]", "np.where"),
    ],
)
def test_what_cannot_be_traced_is_shown_with_its_line(function, line, remedy):
    with pytest.raises(TypeError, match=rf"at line \d+ of .*test_tracing.py:\n.*{line}.*\n.*{remedy}"):
        Model({"x": Real(shape=2)}, log_density=function, autodiff="pytensor")


def test_a_fault_of_the_plain_function_is_raised_as_it_is():
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        Model({"x": Real(shape=2)}, log_density=lambda x: x[5], autodiff="pytensor")
    with pytest.raises(ValueError, match="must return one number"):
        Model({"x": Real(shape=2)}, log_density=lambda x: -x, autodiff="pytensor")


def test_a_trace_that_differs_from_the_function_is_refused():
    def aliasing(x):
        first = x[:1]
        first -= 3
        return -np.sum(x**2)

    with pytest.raises(ValueError, match=r"Traced, the log density gives .* but in NumPy"):
        xrmcmc.sample(Model({"x": Real(shape=2)}, log_density=aliasing, autodiff="pytensor"), seed=1)

"""Bad models and bad requests: a clear error or warning, and never wrong draws."""

import math
import traceback

import numba
import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling import models
from tests.sampling.models import eight_schools, quietly, short
from xrmcmc import NUTS, Gibbs, Integer, MCMCWarning, Metropolis, Model, Ordered, Real, Simplex, Slice

both_paths = pytest.mark.parametrize("jit", [False, True], ids=["plain", "compiled"])


def scalar(log_density=lambda x: -x * x / 2, declaration=None, **options):
    return Model({"x": declaration or Real()}, log_density=log_density, **options)


@pytest.mark.parametrize("value", [math.nan, -math.inf])
def test_a_given_start_must_have_a_density_and_automatic_ones_retry(value):
    visited = []

    def log_density(x):
        visited.append(x)
        return -x if x > 5 else value

    with pytest.raises(ValueError, match=rf"log density is {value} at chain 1's start x=-1.5\b"):
        xrmcmc.sample(scalar(log_density), chains=2, init=[{"x": 6}, {"x": -1.5}])
    assert visited == [6, -1.5]
    assert short(scalar(log_density), Metropolis("x", scale=1e-6))["x"].min() > 5
    with pytest.raises(ValueError, match=r"other random starts\. Give an init="):
        xrmcmc.sample(scalar(lambda x: value))


@pytest.mark.parametrize("step", [Metropolis("x"), Metropolis("x", scale=2), Slice("x"), NUTS("x")], ids=repr)
def test_nan_is_rejected_counted_and_kept_from_adaptation(step):
    def model(beyond):
        return Model({"x": Real()}, value_and_gradient=lambda x: (-x * x / 2 if x < 1 else beyond, (-x,)))

    with pytest.warns(MCMCWarning, match=r"NaN at [\d,]+ proposals, which were rejected") as caught:
        run = short(model(math.nan), step, init={"x": 0.0})
    assert len(caught) == 1
    xr.testing.assert_equal(run, short(model(-math.inf), step, init={"x": 0.0}))


def test_plus_infinity_within_a_trajectory_is_a_divergence():
    def model(edge):
        return Model({"x": Real()}, value_and_gradient=lambda x: (math.inf if abs(x) > edge else -x * x / 2, (-x,)))

    assert short(model(2), init={"x": 0.0})["divergent__"].any()
    run = xrmcmc.sample(model(6), init={"x": 0.0}, seed=1)  # Only the first steps of warm-up go so far.
    assert run.mcmc.check().ok


def test_plus_infinity_is_an_error():
    with pytest.raises(ValueError, match=r"log_density .* gave \+inf at x=\d"):
        short(scalar(lambda x: math.inf if x > 1 else -x * x), init={"x": 0.0})


@both_paths
def test_an_exception_keeps_its_traceback_position_and_the_draws(jit):
    def fragile(x, edge):
        if x > edge:
            raise ArithmeticError("too far")
        return -x * x / 2

    options = {"steps": Metropolis("x", scale=0.5), "init": {"x": 0.0}, "warmup": 0, "draws": 20_000}
    with pytest.raises(ArithmeticError, match="too far") as caught:
        short(scalar(fragile, data={"edge": 4.0}, jit=jit), **options)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "fragile"
    assert "Raised by log_density (fragile) at x=4." in caught.value.__notes__[0]
    run = caught.value.run
    assert run.attrs["status"] == "failed"
    assert run.sizes["draw"] > 100
    unbroken = short(scalar(), **{**options, "draws": run.sizes["draw"]})
    xr.testing.assert_equal(run["x"], unbroken["x"].where(run["present__"] == 1))


def test_an_interrupted_run_extends_to_the_unbroken_one():
    calls = []

    def log_density(x):
        calls.append(x)
        if len(calls) == 900:
            raise KeyboardInterrupt
        return -x * x / 2

    with pytest.warns(MCMCWarning, match="interrupted"):
        run = short(log_density, init={"x": 0.0}, warmup=20, draws=400)
    assert run.attrs["status"] == "interrupted"
    assert 0 < run.sizes["draw"] < 400
    longer = quietly(xrmcmc.extend, run, log_density, draws=400 - run.sizes["draw"])
    xr.testing.assert_equal(longer, short(log_density, init={"x": 0.0}, warmup=20, draws=400))


def wrong_gradient(change):
    def value_and_gradient(mu, tau, z, y, sigma):
        lp, slopes = models.schools_gradient(mu, tau, z, y, sigma)
        return change(lp, *slopes)

    return eight_schools(value_and_gradient=value_and_gradient)


def run_with(step):
    return lambda: short(eight_schools(), step)


REFUSALS = {
    "argument 'sigam' of log_density .* names no parameter or datum": lambda: scalar(lambda x, sigam: 0),
    "argument 'nu' of conditional": run_with(Gibbs("mu", lambda rng, nu: 0)),
    "first argument of conditional .* must be the random generator": run_with(Gibbs("mu", lambda tau: 0)),
    r"conditional .* returned shape \(7,\) for z, which has shape \(8,\)": run_with(Gibbs("z", lambda r: np.ones(7))),
    r"conditional .* returned shape \(\) for z": run_with(Gibbs("z", lambda rng: rng.normal())),
    r"must return a tuple \(mu, tau\)": run_with(Gibbs(["mu", "tau"], lambda rng: 1.0)),
    r"must return a tuple \(mu, log q": run_with(Metropolis("mu", proposal=lambda rng, mu: mu + rng.normal())),
    r"drew a value outside tau: Real\(lower=0.0\)": run_with(Gibbs("tau", lambda rng: rng.normal())),
    "two results from one generator state": run_with(Gibbs("mu", lambda rng: np.random.default_rng().normal())),
    "Every conditional must agree": lambda: short(
        scalar(lambda x: 0.0 if x < 3 else -math.inf), Gibbs("x", lambda rng: 4.0)
    ),
    r"returned shape \(7,\) for z": lambda: short(wrong_gradient(lambda lp, m, t, z: (lp, (m, t, z[1:])))),
    r"tuple \(gradient in mu, gradient in tau, gradient in z\)": lambda: short(
        wrong_gradient(lambda lp, m, t, z: (lp, (m, t)))
    ),
    "gradient in tau is wrong": lambda: short(wrong_gradient(lambda lp, m, t, z: (lp, (m, t * 1.01, z)))),
    r"gradient in z\[5\] is wrong": lambda: short(
        wrong_gradient(lambda lp, m, t, z: (lp, (m, t, np.where(np.arange(8) == 5, -z, z))))
    ),
    "They must agree, constants included": lambda: short(wrong_gradient(lambda lp, *slopes: (lp + 1, slopes))),
    r"log_prior .* one number, not shape \(8,\)": lambda: short(eight_schools(log_prior=lambda mu, z: -mu - z)),
    "must return real numbers, not None": lambda: short(scalar(lambda x: None)),
    "must not be random": lambda: short(scalar(lambda x: np.random.default_rng().normal())),
    "Unknown parameter in Slice: 'm'": run_with(Slice("m")),
    "NUTS needs a gradient": run_with(NUTS("mu")),
    "NUTS cannot move the Integer 'x'": lambda: short(
        Model({"x": Integer()}, value_and_gradient=lambda x: (0, (0,))), NUTS("x")
    ),
    "would leave the simplex": lambda: short(scalar(declaration=Simplex(shape=3)), Metropolis("x", scale=1)),
    "scale does not fit mu": run_with(Metropolis(["mu", "z"], scale=[1, 2])),
    "scale must be positive": lambda: Metropolis("x", scale=0),
    "steps must be like": run_with("nuts"),
    "no density with which to update x": lambda: short(Model({"x": Real()})),
    "Unknown parameter in init: 'y'": lambda: short(scalar(), init={"y": 1}),
    r"start tau=-1. lies outside Real\(lower=0.0\)": lambda: short(eight_schools(), init={"tau": -1}),
    "start tau=0. is on the edge": lambda: short(eight_schools(), init={"tau": 0}),
    r"z has shape \(8,\), but its value has shape \(2,\)": lambda: short(eight_schools(), init={"z": [1, 2]}),
    "3 starts for 2 chains": lambda: short(scalar(), init=[{"x": 0}] * 3),
    "needs its parameters named by init": lambda: short(lambda x: 0),
    "draws must be a whole number": lambda: short(scalar(), draws=0),
    "Give target_ess too": lambda: short(scalar(), max_draws=100),
    "lower must be less than upper": lambda: Real(lower=1, upper=1),
    "must be whole numbers": lambda: scalar(declaration=Integer(lower=0.5)),
    "needs a last axis": lambda: scalar(declaration=Ordered()),
    "dimension 'g' is unknown": lambda: scalar(declaration=Real(dims="g")),
    "length 2 elsewhere": lambda: scalar(declaration=Real(dims="g", shape=3), coords={"g": [1, 2]}),
    "'draw' is reserved": lambda: Model({"draw": Real()}),
    "'variant' is reserved": lambda: Model({"variant": Real()}),
    "'parent_chain' is reserved": lambda: Model({"x": Real(dims="parent_chain", shape=2)}),
    "'half_chain' is reserved": lambda: scalar(data={"y": [1, 2]}, dims={"y": "half_chain"}),
    "Unknown name in dims .* 'x'": lambda: scalar(dims={"x": "g"}),
    "one dimension for each axis": lambda: scalar(data={"y": [1, 2]}, dims={"y": ["g", "h"]}),
    "y has 2 along 'g'": lambda: scalar(data={"y": [1, 2]}, dims={"y": "g"}, coords={"g": [1, 2, 3]}),
    "y is a DataArray along g": lambda: scalar(data={"y": xr.DataArray([1, 2], dims="g")}, dims={"y": "h"}),
    "log_lik has 8 along 'g'": lambda: short(
        eight_schools(coords={"school": range(8), "g": [1]}, dims={"log_lik": "g"})
    ),
    "both a parameter and a datum": lambda: scalar(data={"x": 1}),
    "labels of 'g' differ": lambda: scalar(coords={"g": [1, 2]}, data={"y": xr.DataArray([5, 6], {"g": [2, 1]})}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_mistake_is_named(message):
    with pytest.raises((ValueError, TypeError), match=message):
        REFUSALS[message]()


def test_a_function_that_numba_cannot_compile_gets_a_short_error():
    from scipy import stats

    def uses_scipy(x):
        return stats.norm.logpdf(x)

    with pytest.raises(TypeError, match=r"(?s)compile log_density \(uses_scipy\).*logpdf.*Leave out jit") as caught:
        short(scalar(uses_scipy, jit=True))
    assert len(str(caught.value)) < 600


@both_paths
def test_changing_a_parameter_in_place_harms_nothing(jit):
    def careless(x):
        x *= 2
        return -(x[0] ** 2 + x[1] ** 2) / 8

    def likelihood(x):
        return -((x[0] - 1) ** 2)

    run = short(Model({"x": Real(shape=2)}, log_prior=careless, log_likelihood=likelihood, jit=jit))
    np.testing.assert_allclose(run["lp__"], -(run["x"] ** 2).sum("x_dim_0") / 2 - (run["x"][..., 0] - 1) ** 2)


@both_paths
def test_changing_data_in_place_is_refused(jit):
    def subtracts(x, y):
        y -= x
        return -(y[0] ** 2)

    def fills(x, y):
        if x > 1:
            y.fill(0)
        return -((y[0] - x) ** 2)

    y = np.array([2.0, 1.0])
    for function in (subtracts, fills):
        with pytest.raises((ValueError, TypeError), match=r"read-only|changed the model's data"):
            short(scalar(function, data={"y": y}, jit=jit), init={"x": 0.0})
    assert y.tolist() == [2, 1]


def test_changing_other_data_in_place_is_refused():
    def drifts(x, store):
        store["y"] -= x
        return -(store["y"] ** 2)

    with pytest.raises(ValueError, match="nor change its data in place"):
        short(scalar(drifts, data={"store": {"y": 1.0}}))


@numba.njit
def looks_up(x, table):
    return -table[x]


@pytest.mark.parametrize("function", [looks_up, lambda x, table: looks_up(x, table)], ids=["itself", "helper"])
def test_an_index_out_of_range_is_caught_in_compiled_code(function):
    model = scalar(function, Integer(lower=0, upper=3), data={"table": [0.0, 0.1, 0.2]}, jit=True)
    with pytest.raises(IndexError, match="out of bounds") as caught:
        short(model, init={"x": 0})
    assert "at x=3" in caught.value.__notes__[0]


@pytest.mark.parametrize("step", [Metropolis("x"), Slice("x"), NUTS("x", max_depth=4)], ids=repr)
@pytest.mark.parametrize("declaration", [Real(), Real(lower=0), Integer()], ids=repr)
def test_an_improper_posterior_ends_and_fails_check(declaration, step):
    step = Metropolis("x", scale=3) if isinstance(declaration, Integer) and isinstance(step, NUTS) else step
    model = Model({"x": declaration}, log_density=lambda x: 0.0, value_and_gradient=lambda x: (0.0, (0.0,)))
    with pytest.warns(MCMCWarning, match="has not converged"):
        run = xrmcmc.sample(model, step, chains=2, seed=1)
    assert not run.mcmc.check().ok


def test_a_request_larger_than_memory_is_refused_at_once():
    def never_called(x):
        raise AssertionError

    with pytest.raises(MemoryError, match=r"32,064.00 GB.*thin=.*to="):
        xrmcmc.sample(scalar(never_called, Real(shape=1000)), draws=10**9)
    model = Model({"x": Real()}, log_likelihood=lambda x, y: -((y - x) ** 2), data={"y": np.zeros(10**6)})
    with pytest.raises(MemoryError, match=r"32,000.\d+ GB.*log_lik=False"):
        xrmcmc.sample(model, draws=10**6)

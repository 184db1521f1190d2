"""Correlation and covariance matrices as parameters, with all that takes a model."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from tests.sampling.models import quietly, short
from xrmcmc import Correlation, Covariance, Gibbs, Metropolis, Model, Real

TRUE = np.array([[1, 1.2, -0.1], [1.2, 4, 0.2], [-0.1, 0.2, 0.25]])
Y = np.random.default_rng(2).multivariate_normal(np.zeros(3), TRUE, 40)
PAIR = ("effect", "effect2")


def normal_model(xp=np, **options):
    """With Jeffreys's prior, the posterior is inverse Wishart with 40 degrees of freedom."""

    def log_likelihood(root, log_sds, y):
        first = y[:, 0] / root[0, 0]
        second = (y[:, 1] - root[1, 0] * first) / root[1, 1]
        third = (y[:, 2] - root[2, 0] * first - root[2, 1] * second) / root[2, 2]
        return -log_sds - (first**2 + second**2 + third**2) / 2

    derived = {
        "root": lambda sigma: xp.linalg.cholesky(sigma),
        "log_sds": lambda root: xp.log(root[0, 0] * root[1, 1] * root[2, 2]),
        "sd": lambda sigma: xp.sqrt(xp.diag(sigma)),
    }

    return Model(
        {"sigma": Covariance(dims=PAIR)},
        log_prior=lambda log_sds: -4 * log_sds,
        log_likelihood=log_likelihood,
        derived=derived,
        data={"y": Y},
        coords={"effect": list("abc")},
        dims={"sd": "effect"},
        **options,
    )


def assert_inverse_wishart(run):
    errors = (run.mcmc.mean()["sigma"] - Y.T @ Y / 36) / run.mcmc.mcse()["sigma"]
    assert np.abs(errors).max() < 4 and run.mcmc.check().ok
    np.testing.assert_allclose(run["sd"] ** 2, np.diagonal(run["sigma"], axis1=2, axis2=3))
    assert run["root"].dims == ("chain", "draw", *PAIR) and list(run["effect2"].values) == list("abc")


def test_a_covariance_with_predictions_dic_and_maximum_likelihood():
    model = normal_model()
    run = xrmcmc.sample(model, chains=2, warmup=400, draws=600, seed=1, init={"sigma": np.cov(Y.T)})
    assert_inverse_wishart(run)
    assert float(run.mcmc.dic(model)["p_d"]) == pytest.approx(6, abs=1)
    new = run.mcmc.predict(lambda rng, sigma: np.linalg.cholesky(sigma) @ rng.normal(size=3), seed=1, dims="effect")
    np.testing.assert_allclose(new.std(["chain", "draw"]), np.sqrt(np.diag(Y.T @ Y / 36)), rtol=0.1)
    table, best = model.maximum_likelihood(run), Y.T @ Y / 40
    np.testing.assert_allclose(table["estimate"], best.ravel(), atol=1e-5)
    np.testing.assert_allclose(table["se"] ** 2, (best**2 + np.outer(*[np.diag(best)] * 2)).ravel() / 40, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["jit", "jax", "pytensor"])
def test_a_covariance_and_derived_quantities_compile(way):
    library = pytest.importorskip({"jit": "numba", "jax": "jax.numpy", "pytensor": "pytensor"}[way])
    model = normal_model(library if way == "jax" else np, **({"jit": True} if way == "jit" else {"autodiff": way}))
    assert_inverse_wishart(xrmcmc.sample(model, chains=2, seed=1))


@pytest.mark.parametrize("size", [2, 5, 12])
def test_a_flat_prior_is_lkj_1_and_passes_check(size):
    model = Model({"rho": Correlation(shape=size)}, value_and_gradient=lambda rho: (0.0, (0 * rho,)))
    run = xrmcmc.sample(model, chains=2, warmup=300, draws=600, seed=1)
    draws, exact = run["rho"].values[:, ::3].reshape(-1, size, size), stats.beta(size / 2, size / 2, -1, 2)
    rows, columns = np.tril_indices(size, -1)
    assert min(stats.kstest(each, exact.cdf).pvalue for each in draws[:, rows, columns].T) > 0.005 / rows.size
    assert (draws == draws.swapaxes(1, 2)).all() and (np.diagonal(draws, axis1=1, axis2=2) == 1).all()
    assert run.mcmc.check().ok


def test_a_function_never_meets_a_matrix_that_it_cannot_factor():
    def towards_singular(rho):
        return -2.6 * np.log(np.diag(np.linalg.cholesky(rho))).sum()

    run = short(Model({"rho": Correlation(shape=4)}, log_density=towards_singular), warmup=200)
    assert 1e-13 < np.linalg.eigvalsh(run["rho"]).min() < 1e-9


def test_a_large_matrix_starts_at_random():
    model = Model({"sigma": Covariance(shape=60)}, value_and_gradient=lambda sigma: (-sigma.trace(), (-np.eye(60),)))
    assert np.isfinite(short(model, warmup=0, draws=1)["lp__"]).all()


@pytest.mark.parametrize(
    ("declaration", "value", "message"),
    [
        (Correlation(shape=2), [[1, 0.5], [0.4, 1]], "outside"),
        (Correlation(shape=2), [[2, 0], [0, 2]], "outside"),
        (Correlation(shape=3), 1.9 * np.eye(3) - 0.9, "outside"),
        (Correlation(shape=2), np.ones((2, 2)), "edge"),
        (Covariance(shape=2), [[1, 0], [0, -1]], "outside"),
        (Covariance(shape=2), [[1, np.nan], [np.nan, 1]], "outside"),
    ],
)
def test_a_start_or_a_draw_must_be_such_a_matrix(declaration, value, message):
    model = Model({"m": declaration}, log_density=lambda m: -m.trace())
    with pytest.raises(ValueError, match=message):
        short(model, init={"m": value})
    if message == "outside":
        with pytest.raises(ValueError, match="drew a value outside"):
            short(model, Gibbs("m", lambda rng: np.array(value)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Correlation(dims="effect"), "two names"),
        (lambda: Covariance(dims=("effect", "effect")), "two names"),
        (lambda: Model({"m": Covariance()}), "square"),
        (lambda: Model({"m": Covariance(shape=(2, 3))}), "square"),
        (lambda: Model({"m": Correlation(shape=1)}), "nothing to sample"),
        (lambda: short(normal_model(), Metropolis("sigma", scale=1)), "leave the covariance"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_parameter_of_length_0_is_passed_recorded_and_stored(tmp_path):
    def log_likelihood(mu, beta, rho, k, x):
        assert (beta.shape, rho.shape, k.shape) == ((0,), (0, 0), (0, 2))
        return -((1 - mu - x @ beta) ** 2) / 2

    params = {
        "beta": Real(dims="predictor"),
        "mu": Real(),
        "rho": Correlation(shape=0),
        "k": xrmcmc.Integer(shape=(0, 2)),
    }
    model = Model(params, log_likelihood=log_likelihood, data={"x": np.empty((4, 0))}, coords={"predictor": []})
    options = {"chains": 2, "warmup": 200, "draws": 400, "seed": 1, "init": {"beta": [], "k": np.empty((0, 2))}}
    run = xrmcmc.sample(model, xrmcmc.Slice("beta"), to=tmp_path / "run.nc", **options)
    assert run.attrs["steps"] == "Metropolis(['mu'])" and run["k"].shape == (2, 400, 0, 2)
    assert list(run.mcmc.summary().index[:2]) == ["mu", "lp__"] and run.mcmc.check().ok
    assert model.maximum_likelihood(run)["se"].to_dict() == {"mu": pytest.approx(0.5, rel=1e-4)}
    assert float(run.mcmc.dic(model)["p_d"]) == pytest.approx(1, abs=0.2)
    assert run.mcmc.predict(lambda rng, mu, beta: mu + beta.sum()).shape == (2, 400)
    longer = quietly(xrmcmc.extend, xrmcmc.load(tmp_path / "run.nc"), model, draws=5)
    xr.testing.assert_equal(longer.isel(draw=slice(400)), run)
    with pytest.raises(ValueError, match="nothing to sample"):
        Model({"beta": Real(shape=0)})

"""NumPyro models, against exact posteriors and NumPyro's own densities."""

import pickle
from functools import cache

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from tests.sampling.models import quietly, short
from xrmcmc import Model

numpyro = pytest.importorskip("numpyro")

import jax  # noqa: E402
import numpyro.distributions as dist  # noqa: E402
from jax import numpy as jnp  # noqa: E402
from numpyro.infer.util import log_density, log_likelihood  # noqa: E402

from xrmcmc.models.jax import in_64_bits  # noqa: E402

Y = np.array([[0.3, 1.9, -0.4], [1.1, 2.5, 0.2]])
COUNTS = np.array([3, 0, 5])


def mixed(y, counts, sd=1.0):
    """Every posterior is known. `part` has bounds that depend on `whole`."""
    with numpyro.plate("group", 3):
        mu = numpyro.sample("mu", dist.Normal(0, 1))
        numpyro.deterministic("twice", 2 * mu)
        with numpyro.plate("visit", 2):
            numpyro.sample("y", dist.Normal(mu, sd), obs=y)
    shares = numpyro.sample("shares", dist.Dirichlet(np.ones(3)))
    numpyro.sample("seen", dist.Multinomial(8, shares), obs=counts)
    whole = numpyro.sample("whole", dist.ImproperUniform(dist.constraints.positive, (), ()))
    numpyro.factor("gamma", 2 * jnp.log(whole) - whole)
    numpyro.sample("part", dist.Uniform(0, whole))


@cache
def model():
    return Model.from_numpyro(mixed, Y, counts=COUNTS)


@cache
def full_run():
    return quietly(xrmcmc.sample, model(), chains=2, warmup=300, draws=1500, seed=1)


def test_the_draws_follow_the_exact_posterior():
    table = full_run().mcmc.summary()
    exact = {f"mu[{i}]": stats.norm(Y[:, i].sum() / 3, 3**-0.5) for i in range(3)}
    exact |= {f"shares[{i}]": stats.beta(1 + count, 10 - count) for i, count in enumerate(COUNTS)}
    exact = {name: (d.mean(), d.std()) for name, d in exact.items()} | {"whole": (3, 3**0.5), "part": (1.5, 1.75**0.5)}
    for name, (mean, sd) in exact.items():
        assert abs(table.loc[name, "mean"] - mean) < 4 * table.loc[name, "mcse_mean"], name
        assert table.loc[name, "sd"] == pytest.approx(sd, rel=0.1), name


def test_the_run_has_the_sites_plates_and_data():
    run = full_run()
    assert run["mu"].dims == run["twice"].dims == run["log_prior__mu__"].dims == ("chain", "draw", "group")
    assert run["log_lik_y"].dims == ("chain", "draw", "visit", "group") and run["y"].dims == ("visit", "group")
    assert run["log_lik_seen"].attrs["arviz_source"] == "log_likelihood/seen" and "log_lik_gamma" not in run
    np.testing.assert_array_equal(run["twice"], 2 * run["mu"])
    np.testing.assert_array_equal(run["y"], Y)
    np.testing.assert_array_equal(run["counts"], COUNTS)
    assert jnp.zeros(1).dtype == np.float32


def test_the_densities_are_numpyros():
    draw = full_run().isel(chain=1, draw=-1)
    values = {name: draw[name].values for name in model().parameter_names}
    with in_64_bits():
        terms = jax.jit(lambda v: log_likelihood(mixed, v, Y, COUNTS, batch_ndims=0))(values)
        total = float(jax.jit(lambda v: log_density(mixed, (Y, COUNTS), {}, v)[0])(values))
    for name in ("y", "seen"):
        np.testing.assert_allclose(draw[f"log_lik_{name}"], terms[name], rtol=1e-12)
    ours = sum(float(draw[name].sum()) for name in draw if name.startswith(("log_lik", "log_prior")))
    assert ours + 2 * np.log(values["whole"]) - values["whole"] == pytest.approx(total, rel=1e-12)


def test_it_extends_streams_and_reaches_a_target(tmp_path):
    options = {"warmup": 300, "draws": 100}
    short(model(), **options, to=tmp_path / "run.nc")
    longer = quietly(xrmcmc.extend, xrmcmc.load(tmp_path / "run.nc"), model(), draws=300)
    xr.testing.assert_equal(longer, full_run().isel(draw=slice(400)))
    assert (
        short(model(), xrmcmc.NUTS(model().parameter_names, target_accept=0.98), **options, target_ess=300).attrs[
            "status"
        ]
        == "target_ess reached"
    )
    assert pickle.loads(pickle.dumps(model())).data_checksum() == model().data_checksum()
    with pytest.raises(ValueError, match="other data"):
        xrmcmc.extend(longer, Model.from_numpyro(mixed, Y, counts=COUNTS, sd=2.0))


def test_a_start_is_given_in_the_sites_own_values():
    steps = xrmcmc.Metropolis(model().parameter_names, scale=1e-9)
    run = short(model(), steps, warmup=0, draws=1, init={"shares": [0.2, 0.7, 0.1], "part": 0.25})
    np.testing.assert_allclose(run["shares"][:, 0], [[0.2, 0.7, 0.1]] * 2, rtol=1e-6)
    np.testing.assert_allclose(run["part"], 0.25, rtol=1e-6)
    for init in ({"whole": -1.0}, {"part": 3.0, "whole": 2.0}, {"shares": [0.5, 0.3, 0.1]}):
        with pytest.raises(ValueError, match="outside its support"):
            short(model(), init=init)


def test_discrete_sites_get_steps_and_keep_to_bounds_that_move():
    def nested(y):
        trials = numpyro.sample("trials", dist.DiscreteUniform(1, 4))
        hits = numpyro.sample("hits", dist.DiscreteUniform(0, trials))
        numpyro.sample("y", dist.Normal(hits + numpyro.sample("shift", dist.Normal()), 1), obs=y[1:])

    run = short(Model.from_numpyro(nested, jnp.array([0.0, 3.0])), warmup=200, draws=2000)
    trials, hits = np.meshgrid(np.arange(1, 5), np.arange(5))
    weights = (hits <= trials) / (trials + 1) * stats.norm.pdf(3, hits, 2**0.5)
    table = run.mcmc.summary()
    for name, grid in {"trials": trials, "hits": hits}.items():
        assert abs(table.loc[name, "mean"] - np.average(grid, weights=weights)) < 4 * table.loc[name, "mcse_mean"]
    assert run["hits"].dtype == np.int64 and (run["hits"] <= run["trials"]).all()
    assert run["log_lik"].shape == (2, 2000, 1) and run["y"].values.tolist() == [3]


def test_maximum_likelihood_and_deviance_are_those_of_the_observed_sites():
    def coin(heads):
        numpyro.sample("heads", dist.Binomial(10, numpyro.sample("p", dist.Beta(5, 5))), obs=heads)

    target = Model.from_numpyro(coin, 8)
    assert target.maximum_likelihood().loc["p"].tolist() == pytest.approx([0.8, 0.016**0.5], rel=1e-4)
    assert target.deviance({"p": 0.3}) == pytest.approx(-2 * stats.binom.logpmf(8, 10, 0.3))
    assert (target.outside_support({"p": 1.2}), target.outside_support({"p": 0.2})) == (["p"], [])


def subsampled():
    with numpyro.plate("rows", 10, subsample_size=5):
        numpyro.sample("x", dist.Normal())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (subsampled, "subsample_size"),
        (lambda: numpyro.sample("x", dist.Multinomial(3, np.ones(2) / 2)), "tied together"),
        (lambda: numpyro.sample("x", dist.Normal(), obs=1.0), "no latent"),
        (lambda: numpyro.sample("draw", dist.Normal()), "reserved"),
    ],
)
def test_what_cannot_be_sampled_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        Model.from_numpyro(function)


@pytest.mark.slow
def test_predictions_follow_the_observed_sites_distributions():
    run = full_run().isel(draw=slice(500))
    drawn = run.mcmc.predict(model(), seed=1)
    assert drawn["y"].dims == ("chain", "draw", "visit", "group") and (drawn["seen"].sum("seen_dim_0") == 8).all()
    assert stats.kstest((drawn["y"] - run["mu"]).values.ravel(), "norm").pvalue > 0.001
    np.testing.assert_allclose(drawn["seen"].mean(["chain", "draw"]), 8 * (COUNTS + 1) / 11, atol=0.25)
    xr.testing.assert_identical(run.mcmc.predict(model(), seed=1, name="y"), drawn["y"])


def test_predictions_without_a_plate_are_independent_and_take_new_inputs():
    def line(x, y):
        numpyro.sample("y", dist.Normal(numpyro.sample("slope", dist.Normal()) * x, 1), obs=y)

    run = xr.Dataset({"slope": (("chain", "draw"), np.random.default_rng(1).normal(size=(1, 1000)))})
    errors = (run.mcmc.predict(Model.from_numpyro(line, 10.0, np.zeros(3)), seed=1) - 10 * run["slope"]).values[0]
    np.testing.assert_allclose(np.cov(errors.T), np.eye(3), atol=0.15)


@pytest.mark.slow
def test_dic_takes_the_deviance_at_the_posterior_mean():
    run = full_run()
    mean = run.mean(["chain", "draw"])
    at_mean = stats.norm.logpdf(Y, mean["mu"]).sum() + stats.multinomial.logpmf(COUNTS, 8, mean["shares"])
    assert float(run.mcmc.dic(model())["d_at_mean"]) == pytest.approx(-2 * at_mean)

"""Priors, tempering and refits of models that JAX differentiates."""

import pytest

import xrmcmc
from tests.refitting.libraries import DATA, assert_parts_are_right
from tests.sampling.models import short
from tests.sampling.modes import regression

numpyro = pytest.importorskip("numpyro")
jnp, dist = pytest.importorskip("jax.numpy"), numpyro.distributions
pytestmark = pytest.mark.slow


def test_a_model_written_in_jax():
    def prior(beta, variance):
        return -beta @ beta / (50 * variance) - 5 * jnp.log(variance) - 2 / variance

    def likelihood(beta, variance, x, y):
        return -((y - x @ beta) ** 2) / (2 * variance) - jnp.log(2 * jnp.pi * variance) / 2

    assert_parts_are_right(regression(DATA, log_prior=prior, log_likelihood=likelihood, autodiff="jax"))


def test_a_numpyro_model_with_two_observed_sites():
    def model(x, y):
        sd = jnp.sqrt(numpyro.sample("variance", dist.InverseGamma(3, 2)))
        beta = numpyro.sample("beta", dist.Normal(0, 5 * sd).expand([2]))
        numpyro.sample("first", dist.Normal(x[:4] @ beta, sd), obs=y[:4])
        with numpyro.plate("row", 16):
            numpyro.sample("rest", dist.Normal(x[4:] @ beta, sd), obs=y[4:])

    assert_parts_are_right(xrmcmc.Model.from_numpyro(model, **DATA))


def test_the_prior_leaves_out_factors_and_must_be_proper():
    def model(prior):
        numpyro.factor("pull", -((numpyro.sample("x", prior) - 9) ** 2))

    with pytest.warns(xrmcmc.MCMCWarning, match="leaves out the density added as pull"):
        assert abs(short(xrmcmc.Model.from_numpyro(model, dist.Normal()), prior_only=True, draws=300)["x"].mean()) < 0.3
    flat = dist.ImproperUniform(dist.constraints.positive, (), ())
    with pytest.raises(ValueError, match="improper in x"), pytest.warns(xrmcmc.MCMCWarning, match="leaves out"):
        short(xrmcmc.Model.from_numpyro(model, flat), prior_only=True)


def test_a_centred_hierarchy_gets_independent_prior_draws():
    def model():
        theta = numpyro.sample("theta", dist.Normal(0, numpyro.sample("tau", dist.LogNormal(0, 3))).expand([5]))
        numpyro.sample("y", dist.Normal(theta), obs=jnp.zeros(5))

    run = short(xrmcmc.Model.from_numpyro(model), prior_only=True, draws=500)
    assert run.mcmc.check().ok and float(jnp.log(run["tau"].values).std()) == pytest.approx(3, rel=0.1)

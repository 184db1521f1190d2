"""Priors, tempering and refits of models that PyTensor compiles."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import xrmcmc
from tests.refitting.libraries import DATA, assert_parts_are_right
from tests.sampling.models import quietly, short
from tests.sampling.modes import regression

pytestmark = pytest.mark.slow


def test_a_traced_model():
    assert_parts_are_right(regression(DATA, autodiff="pytensor"))


def test_a_pymc_model_with_two_observed_variables():
    with pm.Model() as model:
        sd = pm.math.sqrt(pm.InverseGamma("variance", 3, 2))
        mean = DATA["x"] @ pm.Normal("beta", 0, 5 * sd, shape=2)
        pm.Normal("first", mean[:4], sd, observed=DATA["y"][:4])
        pm.Normal("rest", mean[4:], sd, observed=DATA["y"][4:])
    assert_parts_are_right(model)


def test_a_potential_is_tempered_with_the_likelihood_and_is_no_part_of_the_prior():
    with pm.Model() as model:
        pm.Potential("pull", -((pm.Normal("x") - 4) ** 2) / 2)
    found = short(model, temperatures="auto", warmup=200, draws=500).mcmc.evidence()
    assert abs(found["log_evidence"] - (-4 - np.log(2) / 2)) < 4 * found["mcse"] < 0.4
    with pytest.warns(xrmcmc.MCMCWarning, match="leaves out the density added as pull"):
        assert abs(short(model, prior_only=True, draws=300)["x"].mean()) < 0.3


def test_a_flat_prior_is_refused():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma") + pm.HalfCauchy("proper", 1), observed=[1.0, 2.0, 4.0])
    with pytest.raises(ValueError, match="improper in mu, sigma, so"):
        short(model, prior_only=True)


def test_a_centred_hierarchy_and_an_ordered_vector_get_independent_prior_draws():
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.LogNormal("tau", 0, 3), shape=5)
        pm.Normal("pair", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        pm.Normal("y", theta, observed=np.zeros(5))
    run = short(model, prior_only=True, draws=1000)
    assert run.attrs["steps"].startswith("FromPrior") and run.mcmc.check().ok
    assert float(np.log(run["tau"]).std()) == pytest.approx(3, rel=0.1)
    np.testing.assert_allclose(run["pair"].mean(["chain", "draw"]), np.array([-1, 1]) / np.pi**0.5, atol=0.1)
    assert quietly(xrmcmc.extend, short(model, prior_only=True, draws=20), model, draws=5).equals(
        short(model, prior_only=True, draws=25)
    )


def test_latent_integers_are_tempered_and_left_out_by_the_density_and_not_by_their_terms():
    y = np.array([-1.0, 0.5, 2.0])
    with pm.Model() as model:
        pm.Normal("y", 2 * pm.Bernoulli("z", 0.5, shape=3), observed=y)
    exact = np.log(stats.norm.pdf(y, [[0], [2]]).mean(axis=0))
    found = short(model, temperatures=3, warmup=100, draws=1000).mcmc.evidence()
    assert abs(found["log_evidence"] - exact.sum()) < 4 * found["mcse"] < 0.15
    np.testing.assert_allclose(xrmcmc.kfold(model, 3, warmup=10, seed=1)["elpd_i"], exact, atol=0.08)

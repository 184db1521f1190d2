"""Effective draws per evaluation of the density, which needs no clock, and hard posteriors by default."""

import numpy as np
import pytest

import xrmcmc
from tests.sampling import models
from tests.sampling.models import compiled_schools, quietly
from xrmcmc import Model, Real


def smallest_ess(run):
    return run.mcmc.summary().drop("lp__")["ess_bulk"].min()


def exact_schools():
    """The means of mu and tau by quadrature, with the schools' effects integrated out."""
    mu, tau = np.meshgrid(np.linspace(-25, 35, 241), np.arange(0.025, 100, 0.05))
    variance = models.ERRORS**2 + tau[..., None] ** 2
    lp = -0.5 * ((models.EFFECTS - mu[..., None]) ** 2 / variance + np.log(variance)).sum(axis=-1)
    weights = np.exp(lp - mu**2 / 50) / (25 + tau**2)
    return {"mu": np.average(mu, weights=weights), "tau": np.average(tau, weights=weights)}


@pytest.mark.parametrize("seed", range(10))
def test_the_default_call_passes_check_on_eight_schools(seed):
    assert xrmcmc.sample(compiled_schools(False), seed=seed).mcmc.check().ok


@pytest.mark.parametrize(("gradient", "least"), [(False, 0.07), (True, 0.05)])
def test_eight_schools_is_sampled_exactly_and_cheaply(gradient, least):
    exact, efficiencies = exact_schools(), []
    for seed in range(1, 9):  # One run's smallest ESS varies by a tenth.
        run = quietly(xrmcmc.sample, compiled_schools(gradient), draws=20_000, seed=seed)
        table = run.mcmc.summary()
        for name, mean in exact.items():
            assert abs(table.loc[name, "mean"] - mean) < 4 * table.loc[name, "mcse_mean"]
        efficiencies.append(smallest_ess(run) / run["evaluations__"].sum().item())
    assert np.mean(efficiencies) > least


@pytest.mark.parametrize("role", ["log_density", "value_and_gradient"])
def test_correlations_are_learned(role):
    data = models.gaussian_data(40)
    function = models.gaussian_density if role == "log_density" else models.gaussian_gradient
    run = xrmcmc.sample(Model({"theta": Real(shape=40)}, data=data, **{role: function}), chains=2, draws=2000, seed=1)
    assert smallest_ess(run) / run["evaluations__"].sum() > 0.08
    white = run["theta"].values.reshape(-1, 40) @ np.linalg.cholesky(data["precision"])
    assert np.abs(np.cov(white.T) - np.eye(40)).max() < 0.15


@pytest.mark.parametrize("step", [xrmcmc.Metropolis, xrmcmc.Slice, xrmcmc.NUTS])
def test_scales_far_from_one_and_from_each_other(step):
    centre, sd = np.array([3e-6, 1e6, -50]), np.array([1e-7, 1e4, 1])

    def value_and_gradient(x):
        z = (x - centre) / sd
        return -z @ z / 2, (-z / sd,)

    run = xrmcmc.sample(Model({"x": Real(shape=3)}, value_and_gradient=value_and_gradient), step("x"), chains=2, seed=1)
    z = (run["x"].values.reshape(-1, 3) - centre) / sd
    assert np.abs(z.mean(axis=0)).max() < 0.15
    assert np.abs(z.std(axis=0) - 1).max() < 0.1


def test_nothing_adapts_after_warmup():
    run = quietly(xrmcmc.sample, compiled_schools(True), keep_warmup=True, draws=200, seed=1)
    sizes = run["stepsize__"]
    assert (sizes.sel(draw=slice(0, None)).diff("draw") == 0).all()
    assert (sizes.sel(draw=slice(-100, -1, 2)).diff("draw") != 0).all()  # Every other one is a single step.
    unadapted = quietly(xrmcmc.sample, compiled_schools(True), warmup=0, draws=200, seed=1)
    assert (unadapted["stepsize__"].diff("draw") == 0).all()


def test_divergences_reveal_a_funnel():
    def funnel(v, x):
        precision = np.exp(-v)
        return -(v**2) / 18 - 2.5 * v - x @ x * precision / 2, (-v / 9 - 2.5 + x @ x * precision / 2, -x * precision)

    model = Model({"v": Real(), "x": Real(shape=5)}, value_and_gradient=funnel)
    with pytest.warns(xrmcmc.MCMCWarning, match="divergent"):
        run = xrmcmc.sample(model, xrmcmc.NUTS(["v", "x"], target_accept=0.6), warmup=200, draws=300, seed=1)
    assert run["divergent__"].dtype == bool
    assert (run["energy__"] > -run["lp__"]).all()  # The difference is the kinetic energy.

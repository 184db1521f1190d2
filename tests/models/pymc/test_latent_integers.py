"""Terms that `Enumerate` takes from the graphs of PyMC's models and of traced functions."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

from tests.sampling.integers import models
from tests.sampling.integers.test_enumerate import assert_occupancy
from tests.sampling.models import short
from xrmcmc import Integer, Model, Real
from xrmcmc.models.pytensor.graphs import Inputs, interpreted
from xrmcmc.models.pytensor.summands import split_sum
from xrmcmc.models.tracing.functions import trace

AUTOMATIC = "Enumerate(['z'], terms=automatic)"


@pytest.mark.slow
def test_occupancy_needs_no_init_and_no_terms():
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Beta("psi", 1, 1), shape=300)
        pm.Binomial("seen", 4, z * pm.Beta("p", 1, 1), observed=models.sightings(300)["seen"])
    run = short(model, warmup=300, draws=2000)
    assert AUTOMATIC in run.attrs["steps"] and run["evaluations__"].mean() < 20
    assert_occupancy(run, 300)


@pytest.mark.slow
def test_counts_behind_repeated_surveys_get_terms_and_a_chain_of_states_does_not():
    counts = np.random.default_rng(1).binomial(np.arange(5, 35)[:, None], 0.5, (30, 3))
    with pm.Model() as model:
        z = pm.DiscreteUniform("z", 0, 60, shape=30)
        pm.Binomial("counts", z[:, None], 0.5, observed=counts)
        state = pm.Bernoulli("state", 0.5, shape=2)
        pm.Potential("sticky", 2.0 * pm.math.eq(state[1:], state[:-1]).sum())
    run = short(model, warmup=10, draws=2000)
    assert run.attrs["steps"] == f"{AUTOMATIC}; Enumerate(['state'])" and run["evaluations__"].mean() < 66
    chances = special.softmax(stats.binom.logpmf(counts[..., None], np.arange(61), 0.5).sum(axis=1), axis=1)
    assert np.abs((run.mcmc.mean()["z"] - chances @ np.arange(61)) / run.mcmc.mcse()["z"]).max() < 4
    assert float((run["state"].std("state_dim_0") == 0).mean()) == pytest.approx(special.expit(2), abs=0.025)


@pytest.mark.slow
def test_a_traced_model_gets_terms():
    def log_prior(z, psi):
        return z.sum() * np.log(psi) + (z.size - z.sum()) * np.log1p(-psi)

    def log_likelihood(z, p, seen, visits):
        return special.xlogy(seen, z * p) + (visits - seen) * np.log1p(-z * p)

    model = models.occupancy(300, log_prior=log_prior, log_likelihood=log_likelihood, autodiff="pytensor")
    run = short(model, warmup=300, draws=2000)
    assert AUTOMATIC in run.attrs["steps"] and run["evaluations__"].mean() < 20
    assert_occupancy(run, 300)


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda z, x: -np.sum(z * x) / 2 + x, 4),
        (lambda z, x: x * (3 - z.sum()) - np.sum(z > 0) * x, 7),
        (lambda z, x: (z - x) @ (z - x), 3),
        (lambda z, x: z.sum() * (z + x).sum(), 3),
        (lambda z, x: x / z.sum(), 1),
    ],
)
def test_the_split_of_a_sum_adds_up(function, count):
    model = Model({"z": Integer(shape=3), "x": Real()}, log_density=function)
    inputs, values = Inputs(model.parameters), {"z": np.array([2, 0, 5]), "x": np.array(0.7)}
    parts = list(split_sum(trace(model.terms[0], inputs, values)))
    found = np.concatenate([each.ravel() for each in interpreted([*inputs.symbols.values()], parts)(*values.values())])
    assert found.size == count and found.sum() == pytest.approx(function(**values))

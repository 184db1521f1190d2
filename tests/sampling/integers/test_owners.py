"""Automatic terms, for a target that lists the summands of its density."""

import numpy as np
import pytest
from scipy import special

import xrmcmc
from tests.sampling.integers import models
from tests.sampling.integers.test_enumerate import assert_occupancy
from tests.sampling.models import short
from xrmcmc import Integer, Model, Real
from xrmcmc.sampling.steps.integers.owners import owners_of


class Summed(Model):
    summands = None

    def __init__(self, params, function):
        super().__init__(params, log_likelihood=function)
        self.summands = self.likelihood


GROUP = np.array([4, 0, 0, 3, 1, 4])
PARAMS = {"z": Integer(lower=0, upper=2, shape=5), "w": Integer(lower=0, upper=1, shape=5), "x": Real()}


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda z, x: np.append(x * z[GROUP], x), [*GROUP, -1]),
        (lambda z, w: z[::-1] * w, [4, 3, 2, 1, 0]),
        (lambda z: z == 1, [0, 1, 2, 3, 4]),
        (lambda z: np.log(z), [0, 1, 2, 3, 4]),
        (lambda z: z[1:] * z[:-1], None),
        (lambda z: np.append(z, z.sum()), None),
        (lambda z: np.append(z, z[0] - z[4]), None),
        (lambda z: np.append(z, z.max()), None),
    ],
)
def test_each_summand_is_traced_to_its_one_element(function, expected):
    model = Summed(PARAMS, function)
    owners = owners_of(model, model.parameters["z"])
    assert (None if owners is None else owners.tolist()) == expected


def test_a_dependence_that_the_search_missed_makes_chains_give_up_the_terms():
    def summands(z, x):
        return np.array([0.5 * z[0], -0.5 * z[1], -((x - 20) ** 2) / 2, 3.0 * (x > 10) * (z[0] == z[1])])

    run = short(Summed({"z": Integer(lower=0, upper=1, shape=2), "x": Real()}, summands), warmup=200, draws=1500)
    assert "terms=automatic" in run.attrs["steps"]
    both_one = special.softmax([3, -0.5, 0.5, 3])[3]
    assert float(run["z"].prod("z_dim_0").mean()) == pytest.approx(both_one, abs=0.1)
    assert float((run["z"].std("z_dim_0") == 0).mean()) == pytest.approx(2 * both_one, abs=0.02)


@pytest.mark.slow
def test_numpyro_sites_get_terms():
    numpyro = pytest.importorskip("numpyro")
    dist = numpyro.distributions

    def occupancy(seen):
        psi, p = numpyro.sample("psi", dist.Beta(1, 1)), numpyro.sample("p", dist.Beta(1, 1))
        with numpyro.plate("site", len(seen)):
            numpyro.sample("seen", dist.Binomial(4, p * numpyro.sample("z", dist.Bernoulli(psi))), obs=seen)

    run = short(xrmcmc.Model.from_numpyro(occupancy, models.sightings(300)["seen"]), warmup=200, draws=600)
    assert "Enumerate(['z'], terms=automatic)" in run.attrs["steps"] and run["evaluations__"].mean() < 20
    assert_occupancy(run, 300)

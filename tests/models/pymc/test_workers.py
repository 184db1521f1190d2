"""Compiled graphs with `workers=`, and in studies."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr

from tests.sampling.models import short
from tests.sampling.test_workers import client  # noqa: F401
from xrmcmc import Model, Real

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:In .* The run has not converged:xrmcmc.MCMCWarning")]


def test_graphs_give_the_same_draws_wherever_they_run(client):  # noqa: F811
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=[1.0, 2.0])
    run = short(model)
    for workers in (2, client):
        xr.testing.assert_identical(short(model, workers=workers), run)
    traced = Model({"mu": Real()}, log_density=lambda mu: -np.square(mu - 1), autodiff="pytensor")
    models = {"pymc": model, "traced": traced}
    xr.testing.assert_identical(short(models, workers=client), short(models))

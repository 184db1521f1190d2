"""One trial of all that takes a model's likelihood apart, for each library that can write the conjugate regression."""

import numpy as np
import pytest

import xrmcmc
from tests.sampling.models import quietly
from tests.sampling.modes import left_out_density, regression_data, regression_evidence

DATA = regression_data(outlier=12.0)


def assert_parts_are_right(model):
    options = {"chains": 2, "warmup": 300, "draws": 600, "seed": 1}
    prior = quietly(xrmcmc.sample, model, prior_only=True, **options)
    assert float((1 / prior["variance"]).mean()) == pytest.approx(1.5, rel=0.15)
    assert not [name for name in prior if name.startswith("log_lik")]
    assert quietly(xrmcmc.extend, prior, model, draws=5).sizes["draw"] == 605

    run = quietly(xrmcmc.sample, model, temperatures="auto", **options)
    found = run.mcmc.evidence()
    assert abs(found["log_evidence"] - regression_evidence(DATA)) < 4 * found["mcse"] < 0.6

    result = run.mcmc.loo(refit=model, temperatures=None, draws=1500)
    assert result["refitted"][0] and (result["refitted"] == (result["pareto_k"] > result["k_limit"])).all()
    for i in np.flatnonzero(result["refitted"]):
        assert abs(result["elpd_i"][i] - left_out_density(DATA, [i])[0]) < 4 * result["mcse_i"][i] < 1

    with pytest.warns(xrmcmc.MCMCWarning, match="A few draws carry"):
        result = xrmcmc.kfold(model, np.arange(20) // 10, **options | {"draws": 1500})
    exact = np.concatenate([left_out_density(DATA, fold) for fold in np.arange(20).reshape(2, 10)])
    assert (abs(result["elpd_i"] - exact) < 4 * result["mcse_i"])[1:].all()

"""What `predict` makes, and how observations pair with it."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from xrmcmc import progress

COUNTS = np.array([3, 1, 4, 2, 5, 3])


@pytest.fixture
def run():
    rate = xr.DataArray(np.random.default_rng(1).gamma(19, 1 / 7, (2, 300)), dims=("chain", "draw"))
    return xr.Dataset(
        {"rate": rate, "log_lik": (("chain", "draw", "obs"), stats.poisson.logpmf(COUNTS, rate.values[..., None]))}
    )


def replicates(run, **options):
    return run.mcmc.predict(lambda rng, rate: rng.poisson(rate, COUNTS.size), dims="obs", seed=1, **options)


def test_simulated_counts_are_no_latent_states(run, tmp_path):
    run = run.assign(y_rep=replicates(run))
    run.mcmc.save(tmp_path / "run.nc")
    for each in (run, xrmcmc.load(tmp_path / "run.nc")):
        assert each.mcmc.loo()["elpd"] == run.drop_vars("y_rep").mcmc.loo()["elpd"]
    with pytest.warns(xrmcmc.MCMCWarning, match="z has a whole number"):
        run.assign(z=(run["y_rep"].dims, run["y_rep"].values)).mcmc.loo()


@pytest.mark.parametrize("labels", [None, range(6), range(1, 7), list("abcdef")])
@pytest.mark.parametrize("first", [0, 1, 50])
def test_a_shuffled_series_that_no_labels_pair_is_refused(run, labels, first):
    run = run if labels is None else run.assign_coords(obs=labels)
    simulated, observed = replicates(run), pd.Series(COUNTS, first + np.arange(6))
    with pytest.raises(ValueError, match="in order or by the Series's index"):
        run.mcmc.loo_pit(simulated, observed.sort_values())
    xr.testing.assert_identical(run.mcmc.loo_pit(simulated, observed), run.mcmc.loo_pit(simulated, COUNTS))


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_predict_shows_progress_on_terminals_only(run, monkeypatch, terminal, wanted):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    replicates(xrmcmc.combine({"a": run, "b": run}), progress=wanted)
    assert "1200/1200" in stream.getvalue() if terminal and wanted else not stream.getvalue()

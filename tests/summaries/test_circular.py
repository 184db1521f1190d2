"""Circular summaries, against SciPy and the von Mises distribution."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import xrmcmc
from tests.simulate import ar1, run_of

RNG = np.random.default_rng(3)
NEAR_THE_SEAM = stats.vonmises(4, 3.0)
RUN = run_of(
    x=RNG.normal(size=(4, 1000)), phi=RNG.vonmises(3.0, 4, (4, 1000)), hour=RNG.normal(23, 2, (4, 1000, 2)) % 24
)
PERIODS = {"phi": 2 * np.pi, "hour": 24}


def test_means_and_spreads_equal_scipys():
    table = RUN.mcmc.summary(circular=PERIODS)
    for label, draws, ends in (("phi", RUN.phi, (np.pi, -np.pi)), ("hour[1]", RUN.hour[..., 1], (24, 0))):
        expected = stats.circmean(draws, *ends), stats.circstd(draws, *ends)
        assert table.loc[label, ["mean", "sd"]].tolist() == pytest.approx(expected)
    pd.testing.assert_series_equal(table.loc["x"], RUN.mcmc.summary().loc["x"])
    assert list(table.index) == ["x", "phi", "hour[0]", "hour[1]"]
    assert repr(table).endswith("Circular: phi (period 6.283), hour (period 24).")
    for name, column in (("mean", "mean"), ("sd", "sd"), ("median", "q50")):
        assert getattr(RUN.chunk().mcmc, name)(circular="phi").phi.values == pytest.approx(table.loc["phi", column])


@pytest.mark.parametrize("kind", ["equal_tailed", "hdi"])
def test_an_interval_crosses_the_seam(kind):
    interval = RUN.phi.mcmc.interval(0.9, kind=kind, circular=True)
    np.testing.assert_allclose(interval, NEAR_THE_SEAM.interval(0.9), atol=0.08)


def test_the_errors_are_those_of_repeated_runs():
    angles = (3 + 1.2 * ar1(0, (2, 400, 400), 0.6) + np.pi) % (2 * np.pi) - np.pi
    table = run_of(phi=angles).mcmc.summary(circular=True)
    misses = (table["mean"] - 3 + np.pi) % (2 * np.pi) - np.pi, table["sd"] - 1.2  # Exact for a wrapped normal.
    for miss, error in zip(misses, ("mcse_mean", "mcse_sd")):
        assert (miss / table[error]).std() == pytest.approx(1, abs=0.15)


def test_weights_variants_chains_and_faults():
    weighted = RUN.mcmc.reweight(lambda run: np.sin(run.phi))
    expected = np.angle((np.exp(weighted.data.log_weight__) * np.exp(1j * RUN.phi)).sum().item())
    assert weighted.mean(circular=["phi"]).phi.item() == pytest.approx(expected)
    runs = xrmcmc.combine({"all": RUN, "some": RUN.isel(chain=[1], draw=slice(300)).drop_vars("hour")})
    table = runs.mcmc.summary(circular=PERIODS, per_chain=True)
    assert table.loc[("some", "phi", 0), "mean"] == pytest.approx(stats.circmean(RUN.phi[1, :300], np.pi, -np.pi))
    with pytest.warns(xrmcmc.MCMCWarning, match="too short"):
        RUN.phi[:, :5].mcmc.summary(circular=True)
    with pytest.warns(xrmcmc.MCMCWarning, match="NaN or infinite"):
        assert RUN.phi.where(RUN.x < 3).mcmc.summary(circular=True).isna().all(axis=None)
    tight = (1 + 1e-10 * RUN.x).mcmc.sd(circular=True)
    assert tight.item() == pytest.approx(1e-10 * RUN.x.std().item(), rel=1e-4, abs=0)
    assert (0 * RUN.x + 2).mcmc.summary(circular=True).iloc[0, :2].tolist() == [2, 0]


@pytest.mark.parametrize(("circular", "message"), [("psi", "Unknown variable"), ({"phi": 0}, "positive number")])
def test_refusals(circular, message):
    with pytest.raises(ValueError, match=message):
        RUN.mcmc.mean(circular=circular)

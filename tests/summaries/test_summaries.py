"""Expectations, predictions, transitions and frames, against exact answers."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from tests.simulate import labelled_run, run_of

POSTERIOR = stats.beta(56, 37)
BETA = run_of(p=POSTERIOR.rvs((1, 5000), random_state=42))


def test_monte_carlo_summaries_of_a_beta_posterior():
    row = BETA.mcmc.summary().loc["p"]
    assert abs(row["mean"] - 56 / 93) < 3 * row["mcse_mean"]
    for prob, bound in ((0.025, "lower"), (0.975, "upper")):
        error = BETA.mcmc.mcse("quantile", prob=prob).p
        assert abs(BETA.mcmc.interval().p.sel(bound=bound) - POSTERIOR.ppf(prob)) < 3 * error


def test_expect_gives_probabilities_with_their_error():
    table = BETA.mcmc.expect(lambda d: d.p > 0.55, odds=lambda d: d.p / (1 - d.p))
    exact = POSTERIOR.sf(0.55)
    assert list(table.index) == ["expectation", "odds"]
    assert (abs(table["estimate"] - [exact, 56 / 36]) < 3 * table["mcse"]).all()
    assert table["mcse"].iloc[0] == pytest.approx(np.sqrt(exact * (1 - exact) / 5000), rel=0.1)


@pytest.mark.parametrize("lazy", [False, True])
def test_expect_does_not_let_a_comparison_hide_a_nan(lazy):
    run = labelled_run()
    run.theta[1, 7, 0] = np.nan
    functions = {"up": lambda d: d.theta > 0, "total": lambda d: d.theta.sum("school"), "mu": lambda d: d.mu > 3}
    with pytest.warns(xrmcmc.MCMCWarning, match=r"up\[Choate\], total,"):
        table = (run.chunk() if lazy else run).mcmc.expect(**functions)
    assert table["estimate"].isna().tolist() == [True, False, False, True, False]


def test_expect_refuses_a_function_that_reduces_the_draws():
    with pytest.raises(ValueError, match="a value for every draw"):
        BETA.mcmc.expect(lambda d: d.p.mean())


def test_predictions_follow_the_beta_binomial():
    predicted = BETA.mcmc.predict(lambda rng, p: rng.binomial(91, p), seed=1)
    xr.testing.assert_identical(predicted, BETA.mcmc.predict(lambda rng, p: rng.binomial(91, p), seed=1))
    row, exact = predicted.mcmc.summary().loc["predicted"], stats.betabinom(91, 56, 37)
    assert abs(row["mean"] - exact.mean()) < 3 * row["mcse_mean"] and abs(row["sd"] - exact.std()) < 3 * row["mcse_sd"]


def test_predictions_are_labelled_and_skip_warmup_and_padding():
    def replicate(rng, theta, sigma):
        return rng.normal(theta, sigma)

    short = labelled_run(1, 2, 50).assign(sigma=("school", [1.0, 2, 3])).assign_coords(draw=np.arange(-10, 40))
    alone = short.mcmc.predict(replicate, seed=0)
    assert alone.sizes == {"chain": 2, "draw": 40, "school": 3} and alone.school[0] == "Choate"
    runs = xrmcmc.combine({"long": labelled_run().assign(sigma=short.sigma), "short": short})
    together = runs.mcmc.predict(replicate, seed=0)
    np.testing.assert_array_equal(together.mcmc.mean().sel(variant="short"), alone.mcmc.mean())
    with pytest.raises(ValueError, match=r"'sd'.*'mu'"):
        short.mcmc.predict(lambda rng, mu, sd: rng.normal(mu, sd))


def test_the_weather_chain_is_dry_five_days_in_six():
    uniforms, dry = np.random.default_rng(7).random((4, 10_000)), np.zeros((4, 10_000), bool)
    for day in range(1, 10_000):
        dry[:, day] = uniforms[:, day] < np.where(dry[:, day - 1], 0.9, 0.5)
    table = run_of(sky=np.where(dry, "dry", "wet")).mcmc.transitions("sky")
    np.testing.assert_allclose(table, [[0.9, 0.1, 5 / 6], [0.5, 0.5, 1 / 6]], atol=0.015)
    assert list(table.columns) == ["dry", "wet", "stationary"]
    np.testing.assert_allclose(run_of(dry=dry).mcmc.transitions("dry").loc[True, "stationary"], table.iloc[0, 2])


def test_transitions_never_cross_from_chain_to_chain():
    run = run_of(z=np.array([[0, 0, 0, 0], [1, 2, 1, 2]])[..., None])
    with pytest.warns(xrmcmc.MCMCWarning, match="do not settle"):
        table = run.mcmc.transitions("z[0]")
    np.testing.assert_array_equal(table[[0, 1, 2]], [[1, 0, 0], [0, 0, 1], [0, 1, 0]])
    with pytest.raises(ValueError, match="not discrete"):
        BETA.mcmc.transitions("p")


def test_transitions_of_variants():
    runs = {"a": run_of(z=np.array([[0, 1, 1, 0, 1, 2]])), "b": run_of(z=np.array([[1, 1, 0, 1], [0, 0, 1, 0]]))}
    table = xrmcmc.combine(runs).mcmc.transitions("z")
    np.testing.assert_allclose(table.loc["a", "stationary"], [1 / 3, 2 / 3, 0])
    np.testing.assert_allclose(table.loc["b"].drop(columns=2), runs["b"].mcmc.transitions("z"))


@pytest.mark.parametrize("form", ["wide", "long"])
def test_frames_hold_the_draws_and_come_back(form):
    run = labelled_run().mcmc.warmup()
    frame = run.to_dataframe(form=form)
    wide = frame if form == "wide" else frame.pivot(index=["chain", "draw"], columns="parameter", values="value")
    assert wide.loc[(2, 150), "theta[Deerfield]"] == run.data.theta.sel(chain=2, draw=150, school="Deerfield")
    pd.testing.assert_frame_equal(frame.mcmc.warmup().summary(), run.summary())
    runs = xrmcmc.combine({"b": labelled_run(1, 2, 50).drop_vars("tau"), "a": run}).mcmc
    again = runs.to_dataframe(form=form).mcmc.warmup().summary()
    pd.testing.assert_frame_equal(again, runs.warmup().summary(), check_like=True)

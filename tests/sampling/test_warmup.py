"""NUTS's warm-up: where the climb leaves a chain, and how few gradients adaptation takes."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling.models import quietly, short
from xrmcmc import NUTS, Model, Real

YEARS = np.arange(3950.0, 4010)
DESIGN = np.column_stack([np.ones(YEARS.size), YEARS])
HEIGHTS = 5e4 + 30 * YEARS + np.random.default_rng(1).normal(0, 200, YEARS.size)


def flat(function, size):
    return Model({"x": Real(shape=size)}, value_and_gradient=function)


def uncentred(x):
    """A regression under the reference prior, with its last element the log of the residual sd."""
    residuals, precision = HEIGHTS - DESIGN @ x[:2], np.exp(-2 * x[2])
    squares = precision * residuals @ residuals
    return -squares / 2 - YEARS.size * x[2], (np.append(precision * residuals @ DESIGN, squares - YEARS.size),)


def gaussian(x):
    return -x @ x / 2, (-x,)


def first_draws(model, chains, **options):
    """Where chains are after the climb and one short step."""
    run = short(model, NUTS("x", max_depth=1), chains=chains, warmup=1, draws=1, keep_warmup=True, **options)
    return run["x"].values[:, 0]


def test_an_uncentred_regression_is_sampled_exactly_for_few_gradients():
    run = xrmcmc.sample(flat(uncentred, 3), chains=2, seed=1, keep_warmup=True)
    estimate, (squares,), *_ = np.linalg.lstsq(DESIGN, HEIGHTS, rcond=None)
    sd = np.sqrt(np.diag(np.linalg.inv(DESIGN.T @ DESIGN)) * squares / (YEARS.size - 4))  # Of a multivariate t.
    z = (run["x"].values[:, 1000:, :2].reshape(-1, 2) - estimate) / sd
    assert np.abs(z.mean(axis=0)).max() < 0.1 and np.abs(z.std(axis=0) - 1).max() < 0.08
    assert list(run["draw"].values) == list(range(-1000, 1000))
    assert run["evaluations__"].values[:, :1000].mean() < 3
    assert run["evaluations__"].values[:, 1000:].mean() < 4.5


def test_the_climb_reaches_the_bulk_but_chains_stay_apart():
    starts = first_draws(flat(uncentred, 3), 12)
    assert np.abs(starts[:, 2] - np.log(200)).max() < 1
    assert starts[:, 1].std() > 0.5  # The posterior's sd is 1.5.


def test_a_given_start_is_not_moved_nor_any_without_warmup():
    model = flat(uncentred, 3)
    assert np.abs(first_draws(model, 4, init={"x": [0, 0, 12]}) - [0, 0, 12]).max() < 5
    assert np.abs(short(model, NUTS("x", max_depth=1), warmup=0, draws=1)["x"]).max() < 10


@pytest.mark.parametrize("size", [10, 100])
def test_the_climb_stays_out_of_a_funnels_neck(size):
    def funnel(x):
        """The density is highest where x[0] is -4.5 (size - 1). Its posterior is N(0, 3)."""
        slopes = -x * np.exp(-x[0])
        half = -slopes[1:] @ x[1:] / 2
        slopes[0] = -x[0] / 9 - (size - 1) / 2 + half
        return -(x[0] ** 2) / 18 - (size - 1) / 2 * x[0] - half, (slopes,)

    assert first_draws(flat(funnel, size), 20)[:, 0].min() > -6


@pytest.mark.parametrize(("log_odds", "least", "most"), [(0, 0.35, 0.65), (3, 0.35, 0.65), (60, 0.65, 0.9)])
def test_chains_find_each_mode_that_matters_and_fewer_stay_in_one_that_does_not(log_odds, least, most):
    def modes(x):
        sides = -((np.abs(x) - 30) ** 2) * 2 + np.where(x > 0, log_odds, 0)
        return sides.sum(), (-4 * (np.abs(x) - 30) * np.sign(x),)

    assert least < (first_draws(flat(modes, 1), 150) > 0).mean() < most


def test_a_gaussian_of_any_size_takes_three_steps_a_draw():
    run = short(flat(gaussian, 500), chains=1, warmup=100, draws=200)
    assert (run["n_leapfrog__"] == 3).all() and run["accept_stat__"].min() > 0.999
    assert float(run["x"].var()) == pytest.approx(1, abs=0.03)


def test_a_run_stopped_in_a_thinned_window_goes_on_exactly():
    calls = []

    def interrupted(x):
        calls.append(1)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return gaussian(x)

    stop, model, options = 0, flat(interrupted, 2), {"chains": 1, "warmup": 1000, "keep_warmup": True}
    whole = short(model, **options)
    assert (whole["n_leapfrog__"].values[0, 300:800] == 1).mean() > 0.8
    stop = len(calls) + int(whole["evaluations__"][0, :500].sum())
    with pytest.warns(xrmcmc.MCMCWarning, match="nterrupted"):
        part = short(model, **options)
    assert 300 < part.sizes["draw"] < 800
    xr.testing.assert_equal(quietly(xrmcmc.extend, part, model, draws=40), whole)


@pytest.mark.parametrize(("mean", "sd"), [(50_000, 100), (-5_000_000, 5)])
def test_a_distant_integer_is_reached(mean, sd):
    model = xrmcmc.Model({"k": xrmcmc.Integer()}, log_density=lambda k: -0.5 * ((k - mean) / sd) ** 2)
    run = xrmcmc.sample(model, seed=1)
    row = run.mcmc.summary().loc["k"]
    assert run.mcmc.check().ok and abs(row["mean"] - mean) < 4 * row["mcse_mean"]

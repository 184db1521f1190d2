"""Importance weights: against exact answers, NumPy's weighted statistics, and R's loo."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import xrmcmc
from tests import calibration
from tests.simulate import ar1, labelled_run, reference_run, reference_values, run_of
from tests.statistics import ARRAYS, STEPS, TABLES

quiet = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
X = ar1(0, (4, 20_000, 2), 0.3)
# Standard normal draws, weighted toward a normal with these means, sds and correlation.
TARGET = stats.multivariate_normal([0.5, -0.2], [[0.64, 0.36], [0.36, 0.81]])
WEIGHTED = run_of(x=X, log_weight__=TARGET.logpdf(X) + 0.5 * (X**2).sum(axis=-1))
REFUSING = ("heidelberger_welch", "raftery_lewis")


def weighted(seed=0, **options):
    run = xrmcmc.combine(labelled_run(seed, **options), along="chain")
    return run.mcmc.derive(log_weight__=lambda d: 0.4 * d.mu).data


def test_estimates_are_those_of_the_target():
    table = WEIGHTED.mcmc.summary(hdi=0.9)
    mean, sd = np.array([0.5, -0.2]), np.array([0.8, 0.9])
    assert (abs(table["mean"] - mean) < 3 * table["mcse_mean"]).all() and (
        abs(table["sd"] - sd) < 3 * table["mcse_sd"]
    ).all()
    for column, q in (("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)):
        assert (
            abs(table[column] - stats.norm.ppf(q, mean, sd)) < 3 * WEIGHTED.mcmc.mcse("quantile", prob=q).x.values
        ).all()
    np.testing.assert_allclose(table["hdi_upper"] - table["hdi_lower"], 2 * 1.644854 * sd, rtol=0.01)
    np.testing.assert_allclose(WEIGHTED.mcmc.cov(), TARGET.cov, atol=0.015)
    assert WEIGHTED.mcmc.corr().iloc[0, 1] == pytest.approx(0.5, abs=0.01)
    chance = WEIGHTED.mcmc.expect(up=lambda d: d.x[..., 0] > 0).loc["up"]
    assert abs(chance["estimate"] - stats.norm.sf(0, 0.5, 0.8)) < 3 * chance["mcse"]
    predicted = WEIGHTED.isel(draw=slice(3000)).mcmc.predict(lambda rng, x: rng.normal(x[0]), seed=1)
    assert predicted.mcmc.thin(2).mean() == pytest.approx(0.5, abs=0.07)
    assert "weighted" in repr(table) and WEIGHTED.mcmc.check().ok


@given(st.integers(0, 999), st.integers(20, 200), st.floats(0, 3))
def test_estimates_equal_numpys(seed, draws, spread):
    rng = np.random.default_rng(seed)
    x, log_weight = rng.normal(size=(2, draws, 2)), spread * rng.normal(size=(2, draws))
    log_weight[0, 3] = -np.inf
    run, flat, weights = run_of(x=x, log_weight__=log_weight + 700).mcmc, x.reshape(-1, 2), np.exp(log_weight).ravel()
    weights /= weights.sum()
    np.testing.assert_allclose(run.mean().x, np.average(flat, 0, weights))
    np.testing.assert_allclose(run.cov(), np.cov(flat.T, aweights=weights))
    np.testing.assert_allclose(run.sd().x ** 2, np.diag(run.cov()))
    # A quantile is the mean of the inverse ECDF over one effective draw's share.
    width = weights @ weights
    window = 0.3 * (1 - width) + width * (np.arange(4000) + 0.5) / 4000
    expected = np.quantile(flat[:, 0], window, weights=weights, method="inverted_cdf").mean()
    assert run.quantile(0.3).x[0] == pytest.approx(expected, abs=2e-3)
    low, high = run.interval(0.8, kind="hdi").x[0].values
    inside = (flat[:, :1] <= flat[:, 0]) & (flat[:, 0] < flat[:, :1] + (high - low) * (1 - 1e-9))
    assert weights[(low <= flat[:, 0]) & (flat[:, 0] <= high)].sum() >= 0.8
    assert high == low or (inside @ weights).max() < 0.8 + 0.5 / len(flat)


@quiet
@pytest.mark.parametrize("jitter", [0, 1e-11])
def test_equal_weights_give_the_unweighted_numbers(jitter):
    run = labelled_run(draws=201)
    equal = run.assign(log_weight__=3 + jitter * run.tau)
    for call in ARRAYS.values():
        xr.testing.assert_allclose(call(equal.mcmc), call(run.mcmc), rtol=1e-7)
    for label in TABLES.keys() - {*REFUSING, "check"}:
        pd.testing.assert_frame_equal(TABLES[label](equal.mcmc), TABLES[label](run.mcmc), rtol=1e-7, obj=label)


def test_errors_cover_the_truth():
    assert 0.93 <= calibration.weighted_coverage(0.7, batches=4, draws=1000)["mean"] <= 0.97


def test_ess_of_independent_draws_is_that_of_importance_sampling():
    rng = np.random.default_rng(0)
    run = run_of(x=rng.normal(size=(4, 5000)), log_weight__=rng.uniform(0, 6, size=(4, 5000)))
    for method in ("bulk", "tail", "mean", "sd", "bda3", "multichain", "spectral", "batch"):
        assert run.mcmc.ess(method=method).x == pytest.approx(20_000 * np.tanh(3) / 3, rel=0.15), method
    assert run.mcmc.rhat().x == run[["x"]].mcmc.rhat().x


@quiet
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("lazy", [False, True])
def test_variants_threads_and_dask(step, lazy):
    runs = {"a": weighted(), "b": weighted(1, chains=3, draws=151), "plain": labelled_run(2)}
    together = xrmcmc.combine(runs)
    together = STEPS[step]((together.chunk(variant=2, draw=70) if lazy else together).mcmc)
    for label in ("summary", "summary per chain", "cov", "expect", "check"):
        table = TABLES[label](together)
        for name, run in runs.items():
            with xrmcmc.set_threads(1):
                pd.testing.assert_frame_equal(table.loc[name], TABLES[label](STEPS[step](run.mcmc)), obj=label)


def test_a_running_mean_weighs_each_stretch():
    run = weighted()
    assert run.mcmc.running("mean", at=[50]).mu.item() == pytest.approx(run.isel(draw=slice(50)).mcmc.mean().mu.item())


@pytest.mark.parametrize("name", [*REFUSING, "loo", "waic", "dic", "ess_multivariate", "transitions", "measure"])
def test_what_cannot_honour_weights_refuses(name):
    run = weighted().assign(log_lik=lambda d: -(d.theta**2), k=lambda d: d.mu > 3)
    arguments = {"transitions": ["k"], "measure": [xrmcmc.Estimator(lambda block: block.pooled.mean)]}.get(name, [])
    with pytest.raises(ValueError, match=r"log_weight__.*resample\(\)"):
        getattr(run.mcmc, name)(*arguments)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: run.mu, "select"),
        (lambda run: run[["mu"]], "select"),
        (lambda run: xrmcmc.combine({"a": labelled_run(), "b": run}).mu, "select"),
        (lambda run: run * 2, "derive"),
        (lambda run: run.assign(log_weight__=run.log_weight__.where(run.draw != 7)), "NaN or \\+inf"),
        (lambda run: run.assign(log_weight__=run.log_weight__ - np.inf), "-inf at all"),
    ],
)
def test_weights_are_never_lost_or_spoilt_unsaid(change, message):
    with pytest.raises(ValueError, match=message):
        change(weighted()).mcmc.mean()


def test_weights_survive_frames_and_files(tmp_path):
    run = labelled_run().mcmc.reweight(lambda d: 0.4 * d.mu)
    for layout in ("flat", "arviz"):
        run.save(tmp_path / "run.nc", layout=layout)
        xr.testing.assert_allclose(xrmcmc.load(tmp_path / "run.nc").mcmc.mean(), run.mean())
    for back in (run.to_dataframe(), run.to_dataframe(form="long"), run.data.to_dataframe()):
        assert back.mcmc.mean().mu == pytest.approx(run.mean().mu.item())
    assert labelled_run().mu.mcmc.reweight(0.4 * labelled_run().mu).split().mean() == pytest.approx(
        run.mean().mu.item()
    )


@quiet
@pytest.mark.parametrize("row", reference_values("weights").to_dict("records"), ids=lambda row: row["variable"])
def test_reweight_equals_r(row):
    log_lik = reference_run("log_lik")[row["variable"]]
    run = log_lik.to_dataset(name="x").mcmc.reweight(-log_lik)
    weights = np.exp(run.data.log_weight__ - run.data.log_weight__.max())
    weights /= weights.sum()
    ours = [run.data.pareto_k__, weights.max(), (weights**2).sum(), run.mean().x, run.sd().x]
    np.testing.assert_allclose(ours, [row[key] for key in ("pareto_k", "largest", "squares", "mean", "sd")], rtol=1e-7)


def test_reweighting_twice_multiplies_and_leaves_warmup_out():
    run = xrmcmc.from_arrays({"x": np.concatenate([np.full((4, 50), 99.0), X[..., 0]], axis=1)}, warmup=50).mcmc
    twice = run.reweight(lambda d: 0.2 * d.x).reweight(lambda d: 0.3 * d.x)
    assert twice.mean().x == pytest.approx(0.5, abs=0.02) and twice.check().ok
    truncated = run.reweight(lambda d: xr.where(d.x > 0, 0, -np.inf))
    assert truncated.mean().x == pytest.approx((2 / np.pi) ** 0.5, abs=0.02) and truncated.check().ok
    with pytest.raises(ValueError, match="Sum it over"):
        labelled_run().mcmc.reweight(lambda d: d.theta)


def test_heavy_tailed_weights_fail_the_check_whatever_follows():
    run = run_of(x=X[:, :2000, 0], y=X[:, :2000, 1])
    with pytest.warns(xrmcmc.MCMCWarning, match="Pareto k is too high"):
        smoothed = run.mcmc.reweight(0.55 * run.x**2).select("y")
    for draws in (smoothed, smoothed.resample(seed=1), run.assign(log_weight__=0.55 * run.x**2).mcmc):
        assert "unreliable weights" in draws.check(min_ess=0).headline


def test_resampling_gives_each_draw_its_share():
    run = WEIGHTED.isel(draw=slice(500)).assign(number=(("chain", "draw"), np.arange(2000).reshape(4, -1)), y=1.0)
    drawn = run.mcmc.resample(5000, seed=1).data
    weights = np.exp(run.log_weight__).values.ravel()
    assert abs(np.bincount(drawn.number[0], minlength=2000) - 5000 * weights / weights.sum()).max() < 1
    np.testing.assert_array_equal(drawn.x[0], X[:, :500].reshape(-1, 2)[drawn.number[0]])
    assert "log_weight__" not in drawn and drawn.y == 1
    xr.testing.assert_identical(run.chunk(draw=99).mcmc.resample(5000, seed=1).data.compute(), drawn)
    # Repeats add no information, and ESS knows it.
    assert drawn.mcmc.ess(method="mean").x[0] < 1.3 * run.mcmc.ess(method="mean").x[0]
    with pytest.raises(ValueError, match=r"warmup\(\).resample\(\)"):
        drawn.mcmc.warmup()
    assert run.mcmc.warmup().resample(300, seed=1).warmup().data.sizes["draw"] == 300


def test_variants_are_resampled_each_on_its_own():
    runs = {"a": weighted(), "b": labelled_run(1, 2, 90)}
    together = xrmcmc.combine(runs).mcmc.resample(100, seed=3).mean()
    np.testing.assert_allclose(together.mu, [run.mcmc.resample(100, seed=3).mean().mu for run in runs.values()])


def test_nested_samples_are_not_judged_as_chains():
    run = WEIGHTED.isel(chain=[0]).assign(nested__=np.int8(1))
    table, report = run.mcmc.summary(), run.mcmc.check()
    assert table[["mcse_mean", "ess_bulk", "rhat"]].isna().all(axis=None) and "not chains" in repr(table)
    np.testing.assert_allclose(table["mean"], WEIGHTED.isel(chain=[0]).mcmc.mean().x)
    assert report.headline.startswith("Failed: nested samples are not chains") and not report.advice


def test_a_chain_without_weight_has_no_estimates():
    run = weighted().assign(log_weight__=lambda d: d.log_weight__.where(d.chain != 1, -np.inf))
    table = run.mcmc.summary(per_chain=True, hdi=0.9).drop(columns="rhat")
    assert table.xs(1, level="chain").isna().all(axis=None) and table.xs(0, level="chain").notna().all(axis=None)


@quiet
def test_an_unmarked_variant_beside_a_weighted_one_is_not_taken_for_a_piece_of_it():
    runs = {"dead": labelled_run().where(lambda d: d.chain != 1), "weighted": weighted()}
    table = xrmcmc.combine(runs).mcmc.expect(x=lambda d: d.mu)
    np.testing.assert_allclose(table["estimate"], [run.mcmc.mean().mu for run in runs.values()])

"""DIC, WAIC, LOO and `compare`, against exact answers."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from tests.simulate import run_of
from xrmcmc.numerics.estimators.psis import stacking_weights

SUCCESSES = np.arange(91) < 55
BERNOULLI = xrmcmc.Model(
    {"p": xrmcmc.Real(lower=0, upper=1)},
    log_prior=lambda p: 0.0,
    log_likelihood=lambda p, y: np.where(y, np.log(p), np.log1p(-p)),
    data={"y": SUCCESSES},
)
P = stats.beta(56, 37).rvs((4, 2500), random_state=4)
BETA = run_of(p=P, log_lik=np.where(SUCCESSES, np.log(P[..., None]), np.log1p(-P[..., None])))
Y = np.random.default_rng(0).normal(0.8, 1, 24)


def normal_fit(prior_sd, seed=0, shape=(4, 1000), y=Y):
    """Exact draws of a normal mean, with labelled observations."""
    variance = 1 / (len(y) + prior_sd**-2)
    mu = np.random.default_rng(seed).normal(variance * y.sum(), np.sqrt(variance), shape)
    run = run_of(mu=mu, log_lik=stats.norm.logpdf(y, mu[..., None])).rename(log_lik_0="plot")
    return run.assign(y=("plot", y)).assign_coords(plot=[f"p{i}" for i in range(len(y))])


@pytest.mark.parametrize("run", [BETA, BETA[["p"]]], ids=["stored", "evaluated"])
def test_dic_of_the_bernoulli_model(run):
    result = run.mcmc.dic(BERNOULLI)
    assert result.attrs["penalty"] == "deviance_at_mean"
    np.testing.assert_allclose([result.d_bar, result.p_d], [123.141, 0.982], atol=0.04)
    assert result.dic == pytest.approx(124.123, abs=0.08)


def test_dic_without_the_model_uses_the_variance():
    deviance = -2 * BETA.log_lik.sum("log_lik_0")
    for run in (BETA, BETA[["p"]].assign(deviance=deviance)):
        result = run.mcmc.dic()
        assert result.attrs["penalty"] == "variance"
        assert result.dic == pytest.approx(float(deviance.mean() + deviance.var(ddof=1) / 2))


def test_dic_reports_a_negative_penalty_and_a_mean_outside_the_support():
    two_modes = xrmcmc.Model(
        {"a": xrmcmc.Real()}, log_prior=lambda a: 0.0, log_likelihood=lambda a: -((a * a - 4) ** 2)
    )
    with pytest.warns(xrmcmc.MCMCWarning, match="p_D is negative"):
        assert run_of(a=np.tile([-2.0, 2.0], (2, 50))).mcmc.dic(two_modes).p_d < 0
    whole = xrmcmc.Model({"k": xrmcmc.Integer(lower=0, upper=3)}, log_prior=lambda k: 0.0, log_likelihood=lambda k: -k)
    with pytest.warns(xrmcmc.MCMCWarning, match=r"outside the support \(k\)"):
        assert np.isnan(run_of(k=np.tile([0, 1], (2, 50))).mcmc.dic(whole).dic)


def test_dic_refuses_another_runs_model():
    with pytest.raises(ValueError, match="by its log_lik"):
        BETA.assign(log_lik=BETA.log_lik * 2).mcmc.dic(BERNOULLI)


def test_loo_and_waic_approach_exact_leave_one_out():
    variance = 1 / (len(Y) - 1 + 10.0**-2)
    exact = stats.norm.logpdf(Y, variance * (Y.sum() - Y), np.sqrt(1 + variance))
    for result in (normal_fit(10).mcmc.loo(), normal_fit(10).mcmc.waic()):
        np.testing.assert_allclose(result.elpd_i, exact, atol=0.03)
        assert result.elpd_i.dims == ("plot",) and result.elpd == pytest.approx(exact.sum(), abs=0.1)


def test_observations_may_have_any_dimensions_and_several_names():
    run = normal_fit(10)
    expected = run.mcmc.loo()
    grid = run_of(log_lik=run.log_lik.values.reshape(4, 1000, 4, 6)).transpose(
        "log_lik_0", "draw", "log_lik_1", "chain"
    )
    np.testing.assert_allclose(grid.mcmc.loo().pareto_k, expected.pareto_k.values.reshape(4, 6))
    parts = run_of(log_lik_a=run.log_lik.values[..., :23], log_lik_b=run.log_lik.values[..., 23]).mcmc
    for both in (parts.loo(["a", "log_lik_b"]), parts.select("log_lik_a", "log_lik_b").loo()):
        assert both.elpd_i.sel(observation="log_lik_b") == pytest.approx(float(expected.elpd_i[23]))
        assert both.se == pytest.approx(float(expected.se)) and both.attrs["covers"] == "log_lik_a, log_lik_b"
    assert parts.select("log_lik_b").loo().elpd == pytest.approx(float(expected.elpd_i[23]))


def test_a_summed_log_likelihood_serves_dic_only():
    total = BETA.assign(log_lik=BETA.log_lik.sum("log_lik_0"))
    xr.testing.assert_allclose(total.mcmc.dic(), BETA.mcmc.dic())
    with pytest.raises(ValueError, match="is a total"):
        total.mcmc.loo()


def test_loo_survives_constant_and_huge_log_likelihoods():
    run = normal_fit(10)
    run.log_lik[..., 0] = -1.5
    run.log_lik[..., 1] *= 1e5
    with pytest.warns(xrmcmc.MCMCWarning, match=r"too high for log_lik\[p1\]\."):
        result = run.mcmc.loo()
    assert result.elpd_i[0] == pytest.approx(-1.5) and np.isfinite(result.elpd)


FITS = {"tight": normal_fit(0.1, 1, (2, 700)), "wide": normal_fit(10), "brief": normal_fit(0.3, 2, (2, 100))}


@pytest.mark.parametrize("criterion", ["loo", "waic", "dic"])
def test_criteria_over_variants_equal_each_run_alone(criterion):
    runs = {**FITS, "fewer": normal_fit(1, y=Y[:20])}
    together, tree = (getattr(each.mcmc, criterion)() for each in (xrmcmc.combine(runs), xr.DataTree.from_dict(runs)))
    for name, run in runs.items():
        alone = getattr(run.mcmc, criterion)()
        xr.testing.assert_allclose(together.sel(variant=name, drop=True).reindex_like(alone), alone)
        xr.testing.assert_identical(tree[name].to_dataset(), alone)


@pytest.mark.parametrize("join", [dict, xrmcmc.combine, xr.DataTree.from_dict])
def test_compare(join):
    table = xrmcmc.compare(join(FITS))
    assert list(table.index) == ["wide", "brief", "tight"]
    gaps = FITS["tight"].mcmc.loo().elpd_i - FITS["wide"].mcmc.loo().elpd_i
    np.testing.assert_allclose(
        table.loc["tight", ["elpd_diff", "se_diff"]].tolist(), [gaps.sum(), gaps.std(ddof=1) * 24**0.5]
    )
    assert table["weight"].sum() == pytest.approx(1) and table["flag"].tolist() == ["", "failed check", ""]
    assert xrmcmc.compare(join(FITS), criterion="dic").index[-1] == "tight"


def test_compare_takes_results_too():
    results = {name: run.mcmc.waic() for name, run in FITS.items()}
    table = xrmcmc.compare(results, criterion="waic")
    np.testing.assert_array_equal(table.iloc[:, :6], xrmcmc.compare(FITS, criterion="waic").iloc[:, :6])
    assert set(table["flag"]) == {"not checked"}
    with pytest.raises(ValueError, match=r"waic\(\), not of loo"):
        xrmcmc.compare(results)


def test_compare_pairs_observations_by_label_and_flags_high_k():
    shuffled = {**FITS, "tight": FITS["tight"].isel(plot=slice(None, None, -1))}
    np.testing.assert_allclose(xrmcmc.compare(shuffled)["se_diff"], xrmcmc.compare(FITS)["se_diff"])
    wild = FITS["wide"].assign(log_lik=lambda d: d.log_lik * np.where(np.arange(24) == 3, 300, 1))
    assert xrmcmc.compare({"wide": FITS["wide"], "wild": wild}).loc["wild", "flag"] == "high Pareto k at 1 observation"


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (normal_fit(1, y=Y[:20]), "24 against 20"),
        (normal_fit(1).assign_coords(plot=[f"p{i + 1}" for i in range(24)]), "differ in p(0|24), p(0|24)"),
        (normal_fit(1, y=Y * 2), "their 'y' differ"),
    ],
)
def test_compare_refuses_different_observations(other, message):
    with pytest.raises(ValueError, match=message):
        xrmcmc.compare({"a": FITS["wide"], "b": other})
    with pytest.raises(ValueError, match="different observations"):
        xrmcmc.compare(xrmcmc.combine({"a": FITS["wide"], "b": other}))


def test_compare_refuses_different_penalties():
    runs = {"a": BETA, "b": BETA.isel(chain=[0, 1])}
    with pytest.raises(ValueError, match="different penalt"):
        xrmcmc.compare(runs, criterion="dic", models={"a": BERNOULLI})
    with pytest.raises(ValueError, match="deviance_at_mean in 'a' and variance in 'b'"):
        xrmcmc.compare({"a": BETA.mcmc.dic(BERNOULLI), "b": BETA.mcmc.dic()}, criterion="dic")
    models = dict.fromkeys(runs, BERNOULLI)
    table = xrmcmc.compare(runs, criterion="dic", models=models).sort_index()
    np.testing.assert_allclose(table["p_d"], xrmcmc.combine(runs).mcmc.dic(models).p_d)
    assert table.loc["b", "p_d"] == xr.DataTree.from_dict(runs).mcmc.dic(models)["b"].p_d


@pytest.mark.parametrize("seed", range(5))
def test_stacking_finds_the_fixed_point(seed):
    elpd = np.random.default_rng(seed).normal(size=(4, 60)) - np.array([[0], [0.1], [0.2], [2]])
    density, weights = np.exp(elpd), np.full(4, 0.25)
    for _ in range(3000):
        weights = weights * (density / (weights @ density)).mean(axis=1)
    np.testing.assert_allclose(stacking_weights(elpd), weights, atol=1e-6)


@pytest.mark.parametrize("other", ["log_lik_total", "log_lik_test"])
def test_log_lik_is_used_alone(other):
    run = FITS["wide"]
    for criterion in ("loo", "waic", "dic"):
        xr.testing.assert_identical(*(getattr(r.mcmc, criterion)() for r in (run.assign({other: run.log_lik}), run)))
    assert run.assign({other: run.log_lik / 2}).mcmc.waic(other).attrs["covers"] == other


def test_several_log_likelihoods_are_summed_only_if_they_are_one_arviz_group():
    run = FITS["wide"]
    parts = xr.Dataset({"y": run.log_lik[..., :10], "z": run.log_lik[..., 10:].rename(plot="other")})
    tree = xr.DataTree.from_dict({"posterior": run[["mu"]], "log_likelihood": parts})
    assert tree.mcmc.loo().elpd == pytest.approx(float(run.mcmc.loo().elpd))
    assert tree.mcmc.loo("y").elpd == pytest.approx(float(run.mcmc.loo().elpd_i[:10].sum()))
    mixed = xrmcmc.combine({"parts": tree, "whole": run}).mcmc.loo()
    np.testing.assert_allclose(mixed.elpd, float(run.mcmc.loo().elpd))
    unmarked = xrmcmc.from_arviz(tree).drop_attrs()
    for draws in (unmarked.mcmc, tree.mcmc.derive(log_lik_copy=lambda d: d.log_lik_y)):
        with pytest.raises(ValueError, match=r"several log-likelihoods: 'log_lik_y', 'log_lik_z'.*name="):
            draws.loo()
    assert xrmcmc.compare({"a": unmarked, "b": unmarked}, name="z")["elpd"].tolist() == [tree.mcmc.loo("z").elpd] * 2
    with pytest.raises(ValueError, match="no log-likelihood 'w'"):
        tree.mcmc.loo("w")


def test_a_tied_tail_is_reported_as_tied():
    run = FITS["wide"].copy(deep=True)
    run.log_lik[..., 2] = np.where(run.mu > run.mu.median(), -1.0, -2.0)
    with pytest.warns(xrmcmc.MCMCWarning, match=r"tied for log_lik\[p2\]") as caught:
        result = run.mcmc.loo()
    assert len(caught) == 1 and np.isnan(result.pareto_k[2])
    assert result.elpd_i[2] == pytest.approx(-np.log((np.e + np.e**2) / 2))
    assert xrmcmc.compare({"a": run, "b": FITS["wide"]}).loc["a", "flag"] == "tied weights at 1 observation"


def test_latent_states_make_every_criterion_warn():
    y = np.array([0.1, 2.9, 3.2, -0.3])
    model = xrmcmc.Model(
        {"z": xrmcmc.Integer(lower=0, upper=1, shape=4)},
        log_likelihood=lambda z, y: -((y - 3 * z) ** 2) / 20,
        data={"y": y},
    )
    z = np.random.default_rng(0).integers(2, size=(2, 200, 4))
    run = run_of(z=z, log_lik=-((y - 3 * z) ** 2) / 20)
    for call in (lambda d: d.dic(model), lambda d: d.loo(), lambda d: d.waic()):
        with pytest.warns(xrmcmc.MCMCWarning) as caught:
            call(run.mcmc)
        said = " ".join(str(warning.message) for warning in caught)
        assert "conditional on such latent states" in said and "Use loo()" not in said


def test_an_observation_that_is_always_nan_is_left_out_with_a_warning():
    run = FITS["wide"]
    with pytest.warns(xrmcmc.MCMCWarning, match=r"NaN in every draw for log_lik\[p0\]"):
        result = run.assign(log_lik=run.log_lik.where(run["plot"] != "p0")).mcmc.loo()
    assert result.elpd == pytest.approx(float(run.mcmc.loo().elpd_i[1:].sum()))

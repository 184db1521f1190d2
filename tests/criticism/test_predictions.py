import json
import tracemalloc

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from tests.criticism.models import CELLS, EACH, binary, counts, regression
from tests.reference.criticism import tree
from tests.simulate import REFERENCE

pytestmark = pytest.mark.filterwarnings("ignore:.*LOO is unreliable")
ARVIZ = json.loads((REFERENCE / "criticism.expected.json").read_text())
R = pd.read_csv(REFERENCE / "criticism.expected.csv")
CALLS = {
    "loo_pit": lambda draws, *given: draws.loo_pit(*given).to_dataset().reset_coords(["p_value", "pareto_k"]),
    "loo_predict": lambda draws, *given: draws.loo_predict(*given),
    "r2": lambda draws, *given: draws.r2(*given),
    "bayes": lambda draws, *given: draws.r2(*given, kind="bayes"),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def small(seed=0, size=12, shape=(2, 150)):
    return regression(seed, size, shape)


def assert_same(actual, expected):
    for name in expected.data_vars:
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-9, atol=1e-12, err_msg=name)


def test_agreement_with_r():
    draws = tree().mcmc
    found = xr.merge([draws.loo_predict(), draws.loo()[["mcse_i", "ess_i"]]])
    found["pit"] = draws.loo_pit().variable
    for column in R:
        np.testing.assert_allclose(found[column], R[column], rtol=1e-9, err_msg=column)


def test_agreement_with_arviz():
    draws = tree().mcmc
    # ArviZ smooths tails of another length.
    np.testing.assert_allclose(draws.loo_pit("y"), ARVIZ["loo_pit"], atol=5e-4)
    reliable = R["pareto_k"].to_numpy() < 0.7
    np.testing.assert_allclose(draws.loo_predict()["mean"][reliable], np.array(ARVIZ["loo_mean"])[reliable], atol=2e-3)
    for kind, variance in {"residual": None, "model": lambda d: d.sigma**2}.items():
        found = draws.r2("mu", "y", kind="bayes", variance=variance)
        assert [found["r2"].item(), found["sd"].item()] == pytest.approx(ARVIZ["r2"][kind], rel=1e-10)
    # ArviZ gives the mean and sd of a Bayesian bootstrap of these ten observations.
    assert [draws.r2()["r2"].item(), draws.r2()["sd"].item()] == pytest.approx(ARVIZ["r2"]["loo"], abs=0.03)


def test_the_exact_leave_one_out_distribution_of_a_normal_mean():
    rng = np.random.default_rng(0)
    y, mu = rng.normal(size=8), rng.normal(0, 8**-0.5, (4, 10_000, 1))
    mu += y.mean()
    run = xr.Dataset({"y_rep": (EACH, rng.normal(mu + 0 * y)), "log_lik": (EACH, -0.5 * (y - mu) ** 2)})
    exact = stats.norm((y.sum() - y) / 7, np.sqrt(1 + 1 / 7))
    np.testing.assert_allclose(run.mcmc.loo_pit("y_rep", y), exact.cdf(y), atol=0.008)
    found = run.mcmc.loo_predict("y_rep", y, quantiles=[0.9, 0.5])
    for name, values in {"sd": exact.std(), "q90": exact.ppf(0.9), "residual": y - exact.mean()}.items():
        np.testing.assert_allclose(found[name], values, atol=0.035)


def test_ties_are_drawn_from_evenly_and_by_the_seed():
    run = counts(0)
    low, high = (run.mcmc.loo_pit("y_rep", run.y + shift) for shift in (-0.5, 0.5))
    values = run.mcmc.loo_pit("y_rep", "y")
    assert stats.kstest(((values - low) / (high - low))[high > low], "uniform").pvalue > 0.01
    assert values.identical(run.mcmc.loo_pit("y_rep", "y")) and not values.equals(
        run.mcmc.loo_pit("y_rep", "y", seed=1)
    )


@pytest.mark.slow
def test_false_alarms_and_power():
    def alarms(model, **options):
        return np.mean([model(seed, **options).mcmc.loo_pit("y_rep", "y")["p_value"] < 0.05 for seed in range(200)])

    assert max(alarms(regression), alarms(counts)) <= 0.07 and alarms(regression, df=3) >= 0.8


def test_few_draws_raise_no_alarm_among_many_observations():
    rng = np.random.default_rng(0)
    replicated = rng.normal(size=(1, 30, 20_000))
    run = xr.Dataset({"y_rep": (EACH, replicated), "log_lik": (EACH, 0 * replicated)})
    assert run.mcmc.loo_pit("y_rep", rng.normal(size=20_000))["p_value"] > 0.05


def test_r2_of_replicates_and_of_means_and_its_interval():
    run = regression(0, 1000)  # Signal and noise have the same variance.
    results = [run.mcmc.r2("y_rep", "y"), run.mcmc.r2("mu", "y"), run.mcmc.r2("mu", "y", kind="bayes")]
    assert all(each["lower"] < 0.5 < each["upper"] and 0.01 < each["sd"] < 0.03 for each in results)
    overfitted = regression(0, 40, predictors=15)
    assert overfitted.mcmc.r2("mu", "y")["r2"] < overfitted.mcmc.r2("mu", "y", kind="bayes")["r2"]
    shifted = run.assign(mu=run.mu + 1e9, y=run.y + 1e9).mcmc.r2("mu", "y", kind="bayes")
    assert shifted["r2"] == pytest.approx(results[2]["r2"].item(), rel=1e-6)


def test_r2_with_a_variance_for_each_observation_and_with_weights():
    run = binary(0, 30)
    explained = run.mu.var("case", ddof=1)
    each = explained / (explained + (run.mu * (1 - run.mu)).mean("case"))
    options = {"kind": "bayes", "variance": lambda d: d.mu * (1 - d.mu)}
    assert run.mcmc.r2("mu", **options)["r2"] == pytest.approx(each.mean().item())
    weighted = run.assign(log_weight__=run.slope).mcmc.r2("mu", **options)
    assert weighted["r2"] == pytest.approx(each.weighted(np.exp(run.slope)).mean().item())


@every_call
@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict])
def test_each_variant_gives_what_it_gives_alone(call, join):
    runs = {"a": small(), "b": small(1, 9, (3, 80)).rename(log_lik="log_lik_y")}
    draws = join(runs).mcmc
    found = (
        draws.loo_pit("mu", "y") if call is CALLS["loo_pit"] and join is not xrmcmc.combine else call(draws, "mu", "y")
    )
    for name, run in runs.items():
        own = found.sel(variant=name) if join is xrmcmc.combine else found[name].to_dataset()
        assert_same(own.isel(case=slice(run.sizes["case"]), missing_dims="ignore"), call(run.mcmc, "mu", "y"))


@every_call
def test_warm_up_the_order_of_dimensions_and_replicates_from_outside(call):
    run = small()
    expected = call(run.mcmc, "mu", "y")
    early = xr.concat([run.assign_coords(draw=run.draw - 150), run], "draw", data_vars="minimal")
    early["log_lik"] = early.log_lik.where(early.draw >= 0)
    assert_same(call(early.mcmc, run.mu, run.y.values), expected)
    assert_same(call(run.transpose("case", "draw", "chain").mcmc, "mu", "y"), expected)
    assert_same(call(run.mcmc, run.mu.isel(chain=[1, 0]), run.y[::-1]), expected)
    assert_same(call(run.mcmc.thin(2), run.mu, "y"), call(run.mcmc.thin(2), "mu", "y"))


def test_observations_in_two_dimensions():
    run = counts(0, 12)
    grid = run.assign_coords(
        xr.Coordinates.from_pandas_multiindex(
            pd.MultiIndex.from_product([[0, 1, 2], list("abcd")], names=["i", "j"]), "case"
        )
    ).unstack("case")
    found = grid.mcmc.loo_pit("y_rep", "y")
    np.testing.assert_allclose(found.values.ravel(), run.mcmc.loo_pit("y_rep", "y"))
    turned = grid.assign(y_rep=grid.y_rep.transpose("j", ..., "i").copy()).mcmc.loo_pit("y_rep", "y")
    xr.testing.assert_allclose(turned.transpose("i", "j"), found)
    flat = grid.assign(log_lik=((*CELLS, "term"), run.log_lik.values))
    xr.testing.assert_allclose(flat.mcmc.loo_pit("y_rep", run.y.values), found)


@pytest.mark.slow
def test_stans_own_dimensions_and_a_tree_that_was_saved(tmp_path):
    run = small()
    columns = {f"{name}.{i + 1}": run[name][..., i].values.ravel() for name in ("y_rep", "log_lik") for i in range(12)}
    for chain in range(2):
        table = pd.DataFrame({"lp__": 0.0, "accept_stat__": 0.9, **columns})[150 * chain : 150 * (chain + 1)]
        table.to_csv(tmp_path / f"fit_{chain}.csv", index=False)
    loaded = xrmcmc.load(tmp_path / "fit_*.csv")
    np.testing.assert_allclose(loaded.mcmc.loo_pit("y_rep", run.y.to_series()), run.mcmc.loo_pit("y_rep", "y"))
    tree().to_netcdf(tmp_path / "tree.nc")
    np.testing.assert_allclose(xrmcmc.load(tmp_path / "tree.nc", chunks={}).mcmc.loo_pit("y"), R["pit"])


def test_one_name_finds_its_own_log_likelihood_and_labels_that_are_in_another_order():
    groups = {name: node.to_dataset() for name, node in tree().children.items()}
    groups = {
        name: data.assign_coords(case=list("abcdefghij")) if "case" in data.dims else data
        for name, data in groups.items()
    }
    for name in ("posterior_predictive", "observed_data"):
        groups[name] = groups[name].assign(z=groups[name]["y"] + 1)
    groups["observed_data"] = groups["observed_data"].isel(case=slice(None, None, -1))
    with pytest.raises(ValueError, match="is that of 'y', not of 'z'"):
        xr.DataTree.from_dict(groups).mcmc.loo_pit("z")
    groups["log_likelihood"] = groups["log_likelihood"].assign(z=0 * groups["log_likelihood"]["y"])
    draws = xr.DataTree.from_dict(groups).mcmc
    np.testing.assert_allclose(draws.loo_pit("y"), R["pit"])
    assert (draws.loo_pit("z")["pareto_k"] == -np.inf).all()
    with pytest.raises(ValueError, match="Say which replicated data to use: 'y', 'z'"):
        draws.loo_pit()


@every_call
@pytest.mark.parametrize("chunked", [["mu", "log_lik", "y"], ["mu"], ["log_lik"]])
def test_dask(call, chunked):
    runs = xrmcmc.combine({"a": small(), "b": small(1, 9, (3, 80))})
    chunks = {"mu": {"case": 5}, "log_lik": {"case": 4, "draw": 100}, "y": {"case": 7}}
    lazy = runs.assign({name: runs[name].chunk(chunks[name]) for name in chunked})
    if call is CALLS["bayes"]:
        found = call(lazy.mcmc, "mu", "y")
    else:
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed early")):
            found = call(lazy.mcmc, "mu", "y")
        assert all(variable.chunks is not None for variable in found.values())
    assert_same(found.compute(scheduler="synchronous"), call(runs.mcmc, "mu", "y"))


def test_missing_observations_are_left_out_and_other_nan_is_reported():
    run = small()
    holed = run.assign(y=run.y.where(run.case != 3), log_lik=run.log_lik.where(run.case != 3))
    for call in CALLS.values():
        found, expected = call(holed.mcmc, "mu", "y"), call(run.drop_sel(case=3).mcmc, "mu", "y")
        assert_same(
            found.drop_sel(case=3) if "case" in found.dims else found, expected.drop_vars("p_value", errors="ignore")
        )
    for name, text in {"log_lik": "log-likelihood is NaN or infinite for", "y_rep": "NaN or infinite draws in"}.items():
        broken = run.copy(deep=True)
        broken[name][0, 5, 2] = -np.inf
        with pytest.warns(xrmcmc.MCMCWarning, match=rf"{text} y_rep\[2\]"):
            assert np.flatnonzero(broken.mcmc.loo_pit("y_rep", "y").isnull()).tolist() == [2]
            assert broken.mcmc.r2("y_rep", "y")["r2"].isnull()


def test_a_fitted_mean_that_is_not_finite_is_reported():
    run = small()
    run["mu"][0, 5, 2] = np.nan
    with pytest.warns(xrmcmc.MCMCWarning, match="'mu' is not finite"):
        assert run.mcmc.r2("mu", "y", kind="bayes")["r2"].isnull()


def test_an_observation_without_a_log_likelihood_is_reported():
    run = small()
    with pytest.warns(xrmcmc.MCMCWarning, match=r"log-likelihood is NaN or infinite for y_rep\[3\]"):
        run.assign(log_lik=run.log_lik.where(run.case != 3)).mcmc.r2("y_rep", "y")


def test_a_high_k_is_warned_of():
    with pytest.warns(xrmcmc.MCMCWarning, match=r"Pareto k is too high for y\[5\]\."):
        tree().mcmc.loo_pit()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.mcmc.loo_pit("y_rep"), "no observations named 'y_rep'"),
        (lambda run: run.mcmc.loo_pit(), "no group 'posterior_predictive'"),
        (lambda run: run.mcmc.loo_pit("y", "y_rep"), "Unknown replicated variable 'y'"),
        (lambda run: run.mcmc.loo_pit("y_rep", run.mu), "have chains or draws"),
        (lambda run: run.mcmc.loo_pit(run.y_rep.values, "y"), "not ndarray"),
        (lambda run: run.mcmc.loo_pit("y_rep", [1, 2]), r"shaped \(2,\) and \(12,\)"),
        (lambda run: run.mcmc.loo_pit("y_rep", ["a"] * 12), "must be numbers"),
        (lambda run: run.mcmc.loo_pit("y_rep", run.y.assign_coords(case=run.case + 1)), "labels along 'case': 0"),
        (lambda run: run.mcmc.loo_pit("y_rep", run.y.to_series().sort_values()), "in order or by the Series's index"),
        (lambda run: run.isel(chain=[0], draw=[0]).mcmc.loo_pit("y_rep", "y"), "at least 2 draws"),
        (lambda run: run.mcmc.r2("mu", run.y + np.inf), "infinite"),
        (lambda run: run.mcmc.loo_pit(run.y_rep[:, ::2], "y"), "on this very run"),
        (lambda run: run.mcmc.split().loo_pit(run.y_rep, "y"), "on this very run"),
        (lambda run: run.mcmc.loo_pit(xr.concat([run.y_rep] * 2, "variant"), "y"), "several runs"),
        (lambda run: run.drop_vars("log_lik").mcmc.r2("mu", "y"), "no pointwise log-likelihood"),
        (lambda run: run.assign(log_lik=run.a).mcmc.loo_pit("y_rep", "y"), "'log_lik' and the replicates do not pair"),
        (lambda run: run.assign(log_weight__=run.a).mcmc.loo_pit("y_rep", "y"), "resample"),
        (lambda run: run.mcmc.r2("mu", "y", variance=1), "goes with kind='bayes'"),
        (lambda run: run.mcmc.r2("mu", kind="bayes", variance=-1), "negative"),
        (lambda run: run.mcmc.r2("a", 1.0), "at least two observations"),
        (lambda run: tree().mcmc.r2("y", kind="bayes"), "needs fitted means"),
    ],
)
def test_what_does_not_fit_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(small())


@pytest.mark.slow
def test_memory_does_not_grow_with_the_observations():
    def peak(size):
        run = regression(0, size, (4, 500)).assign(log_prior=lambda d: -(d.a**2))
        tracemalloc.start()
        with xrmcmc.set_threads(1):
            run.mcmc.loo_pit("y_rep", "y"), run.mcmc.sensitivity("mu"), run.mcmc.r2("mu", "y", kind="bayes")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)
    # The extra observations take 48 MB in each variable.
    assert peak(4000) - peak(1000) < 4e6

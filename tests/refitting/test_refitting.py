"""Refits and folds against the exact leave-out densities of a conjugate regression with an outlier."""

from functools import cache

import numpy as np
import pytest
import xarray as xr
from numba.core import event

import xrmcmc
from tests.sampling.models import SCHOOLS, eight_schools, short
from tests.sampling.modes import left_out_density, regression, regression_data
from xrmcmc import Gibbs, MCMCWarning, Model, Real

DATA = regression_data(outlier=12.0)
QUICK = {"chains": 2, "warmup": 30, "draws": 30, "seed": 1}
ignoring = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")


@cache
def fitted():
    model = regression(DATA, jit=True)
    return model, xrmcmc.sample(model, seed=1)


def assert_exact(result, folds):
    for fold in folds:
        errors = result["elpd_i"].values[fold] - left_out_density(DATA, fold)
        assert (np.abs(errors) < 4 * result["mcse_i"].values[fold]).all(), (fold, errors)


def test_a_refit_gives_the_outliers_exact_density_and_leaves_the_rest():
    model, run = fitted()
    with pytest.warns(MCMCWarning, match="Pareto k is too high"):
        plain = run.mcmc.loo()
    result = run.mcmc.loo(refit=model)
    high = (plain["pareto_k"] > 0.7).values  # The outlier, and by chance another.
    assert high[0] and high.sum() <= 2 and (result["refitted"] == high).all()
    assert result["converged"] and result["k_refitted"] == high.sum()
    assert_exact(result, np.argwhere(high))
    assert result["mcse_i"][0] < 0.25 and abs(plain["elpd_i"][0] - left_out_density(DATA, [0])[0]) > 1
    xr.testing.assert_equal(result["elpd_i"][~high], plain["elpd_i"][~high])
    assert result["elpd"] == pytest.approx(result["elpd_i"].sum().item())
    assert result["elpd"] + result["p"] == pytest.approx((plain["elpd"] + plain["p"]).item())
    xr.testing.assert_identical(run.chunk(draw=500).mcmc.loo(refit=model), result)


def test_folds_give_the_exact_densities_and_compile_nothing_anew():
    model, run = fitted()
    labels = np.array(list("abcd") * 5)
    with pytest.warns(MCMCWarning, match=r"A few draws carry the predictive density of log_lik\[0\],"):
        result = xrmcmc.kfold(model, labels, seed=1)
    others = np.arange(1, 20)
    exact = np.empty(20)
    for label in "abcd":
        exact[labels == label] = left_out_density(DATA, np.flatnonzero(labels == label))
    assert (np.abs(result["elpd_i"][others] - exact[others]) < 4 * result["mcse_i"][others]).all()
    assert result["mcse_i"][others].max() < 0.05 and result["converged"] and list(result["fold"]) == list(labels)
    with event.install_recorder("numba:compile") as compiled:
        refitted = run.mcmc.loo(refit=model)
    assert not compiled.buffer
    with pytest.warns(MCMCWarning, match="mix"):
        assert list(xrmcmc.compare({"folds": result, "loo": refitted})["flag"]) == ["", ""]


@pytest.mark.slow
@ignoring
def test_variants_are_refitted_each_with_its_model():
    model, run = fitted()
    calm = regression(regression_data(), jit=True)
    runs = {"outlier": run, "calm": short(calm, warmup=300, draws=500)}
    models = {"outlier": model, "calm": calm}
    combined = xrmcmc.combine(runs).mcmc.loo(refit=models)
    tree = xr.DataTree.from_dict(runs).mcmc.loo(refit=models)
    for name in runs:
        alone = runs[name].mcmc.loo(refit=models[name])
        xr.testing.assert_allclose(combined.sel(variant=name).reset_coords(drop=True), alone)
        xr.testing.assert_allclose(tree[name].to_dataset(), alone)
    with pytest.raises(ValueError, match="a model each"):
        xrmcmc.combine(runs).mcmc.loo(refit=model)


@ignoring
def test_folds_come_from_a_count_labels_or_the_data():
    def likelihood(mu, y, site):
        return -((y - mu) ** 2) / 2

    data = {"y": xr.DataArray(np.arange(6.0).reshape(2, 3), {"day": ["mon", "tue"], "plot": list("xyz")})}
    data["site"] = xr.DataArray([7, 7, 9], {"plot": list("xyz")})
    model = Model({"mu": Real()}, log_likelihood=likelihood, data=data)
    by_name = xrmcmc.kfold(model, "site", **QUICK)
    assert by_name["fold"].dims == ("day", "plot") and by_name["fold"].values.tolist() == [[7, 7, 9]] * 2
    xr.testing.assert_identical(xrmcmc.kfold(model, xr.DataArray([9, 7, 7], {"plot": list("zyx")}), **QUICK), by_name)
    assert not by_name["converged"]
    first, second = (xrmcmc.kfold(model, 3, **QUICK | {"seed": seed}) for seed in (1, 2))
    assert first["fold"].equals(second["fold"]) and np.bincount(first["fold"].values.ravel()).tolist() == [2, 2, 2]
    with pytest.warns(MCMCWarning, match="different folds"):
        xrmcmc.compare({"a": first, "b": by_name})
    for wrong in (1, 7, "nothing", [1, 2], np.ones((2, 3)), [[1, 2, np.nan]] * 2):
        with pytest.raises(ValueError, match=r"folds|labels"):
            xrmcmc.kfold(model, wrong, **QUICK)


def test_a_refit_that_fails_check_is_named():
    with pytest.warns(MCMCWarning, match="In 'fold a': The run has not converged") as caught:
        result = xrmcmc.kfold(eight_schools(gradient=True), list("aabbccdd"), **QUICK)
    assert "Likewise in 'fold b'" in str(caught[0].message) and list(result["school"]) == SCHOOLS


@ignoring
def test_what_cannot_be_refitted_is_refused():
    model, run = fitted()
    for other in (regression(regression_data()), regression(DATA, log_prior=lambda variance: -variance)):
        with pytest.raises(ValueError, match="does not give the run's"):
            run.mcmc.loo(refit=other)
    with pytest.raises(ValueError, match="does not give the run's"):
        run.isel(observation=slice(None, None, -1)).mcmc.loo(refit=model)
    with pytest.raises(ValueError, match="no draws of beta"):
        run["log_lik"].mcmc.loo(refit=model)
    with pytest.raises(TypeError, match="only for refits"):
        run.mcmc.loo(draws=5)
    with pytest.raises(ValueError, match="prior and the likelihood apart"):
        xrmcmc.kfold(lambda x: -x * x)
    with pytest.raises(ValueError, match="log_lik=False"):
        xrmcmc.kfold(regression(DATA, log_lik=False))
    with pytest.raises(ValueError, match="one number"):
        xrmcmc.kfold(Model({"x": Real()}, log_likelihood=lambda x: -x * x))
    mean = Model({"mu": Real()}, log_likelihood=lambda mu, y: -((y - mu) ** 2) / 2, data={"y": [0.0, 9.0]})
    by_gibbs = short(mean, Gibbs("mu", lambda rng: rng.normal(4.5, 0.5**0.5)), draws=500)
    with pytest.raises(ValueError, match="Gibbs steps"):
        by_gibbs.mcmc.loo(refit=mean)
    np.testing.assert_allclose(by_gibbs.mcmc.loo(refit=mean, steps=[])["elpd_i"], -81 / 4 - np.log(2) / 2, atol=0.5)


@pytest.mark.slow
@ignoring
def test_workers_give_the_same_folds():
    model = eight_schools()
    xr.testing.assert_identical(xrmcmc.kfold(model, 4, workers=2, **QUICK), xrmcmc.kfold(model, 4, **QUICK))


@ignoring
@pytest.mark.parametrize("dims", [{}, {"y": "obs", "site": "obs"}])
def test_folds_may_name_data_that_no_function_takes(dims):
    data = {"y": [0.5, 1.5, 1.0, 2.0], "site": ["a", "b", "b", "a"]}
    model = Model({"mu": Real()}, log_likelihood=lambda mu, y: -0.5 * (y - mu) ** 2, data=data, dims=dims)
    xr.testing.assert_identical(xrmcmc.kfold(model, "site", **QUICK), xrmcmc.kfold(model, data["site"], **QUICK))

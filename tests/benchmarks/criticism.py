"""Model criticism beside ArviZ 1.x."""

import logging

import xarray as xr

from tests.benchmarks import rivals
from tests.benchmarks.harness import Row
from tests.criticism.models import regression


def _tree(size):
    run = regression(0, size, (4, 1000))[["a", "sigma", "mu", "y", "y_rep", "log_lik"]]
    run = run.drop_vars([name for name in run.coords if name not in run.dims])
    groups = {
        "posterior": run[["a", "sigma"]],
        "posterior_predictive": run[["y_rep"]].rename(y_rep="y"),
        "log_likelihood": run[["log_lik"]].rename(log_lik="y"),
        "log_prior": -0.5 * run[["a"]] ** 2,
        "observed_data": run[["y"]],
    }
    return xr.DataTree.from_dict(groups), xr.DataTree.from_dict(groups | {"posterior": run[["mu"]]})


def rows(folder):
    logging.disable(logging.WARNING)
    tiny, narrow = _tree(30)
    yield Row("loo_pit", "4 x 1,000 x 30", tiny.mcmc.loo_pit, rivals.arviz(lambda az: az.loo_pit(tiny)))
    yield Row(
        "sensitivity", "4 x 1,000 x 30", narrow.mcmc.sensitivity, rivals.arviz(lambda az: az.psense_summary(narrow))
    )
    small, wide = _tree(2000)
    size = "4 x 1,000 x 2,000"
    yield Row("loo_pit", size, small.mcmc.loo_pit, rivals.arviz(lambda az: az.loo_pit(small)), 20)
    yield Row("sensitivity", size, wide.mcmc.sensitivity, rivals.arviz(lambda az: az.psense_summary(wide)), 20)
    few, _ = _tree(200)  # ArviZ takes ten seconds or more for each of these at the full size.
    means = rivals.arviz(lambda az: az.loo_expectations(few, var_name="y"))
    yield Row("loo_predict, means", "4 x 1,000 x 200", lambda: few.mcmc.loo_predict(quantiles=[]), means)
    yield Row("r2", "4 x 1,000 x 200", few.mcmc.r2, rivals.arviz(lambda az: az.loo_r2(few, var_name="y")))
    residual = rivals.arviz(lambda az: az.residual_r2(wide, pred_mean="mu", obs_name="y"))
    yield Row("r2, Bayesian", size, lambda: wide.mcmc.r2("mu", "y", kind="bayes"), residual)

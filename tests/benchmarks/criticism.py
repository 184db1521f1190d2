"""Model criticism beside ArviZ 1.x: python -m tests.benchmarks.criticism"""

import logging
import time
import warnings

import xarray as xr

from tests.benchmarks import rivals
from tests.benchmarks.harness import Row, best_cost, peak_megabytes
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


def rows(folder=None):
    logging.disable(logging.WARNING)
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


def _processor_time(call):
    start = time.process_time()
    call()
    return time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Call | Input | Ours | Peak MB | ArviZ | Ratio | Ratio of CPU times | Floor |")
    for row in rows():
        (peer,) = row.peers.values()
        ours, theirs, megabytes = best_cost(row.ours), best_cost(peer), peak_megabytes(row.ours)
        by_processor = _processor_time(peer) / _processor_time(row.ours)
        cells = f"{ours:.3f} s | {megabytes:.0f} | {theirs:.2f} s | {theirs / ours:.1f}x | {by_processor:.1f}x"
        print(f"| {row.call} | {row.input} | {cells} | {row.floor:g} |")

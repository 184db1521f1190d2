"""Steps, weights and exports, beside a peer or a baseline, and beside themselves on a tenth of the input."""

from functools import partial

import numpy as np
import xarray as xr

import xrmcmc
from tests.benchmarks import inputs, rivals
from tests.benchmarks.harness import Row


def _run(draws, elements):
    run = inputs.simulated(4, draws, elements, seed=3)
    return run.assign(mu=run.x.isel(x_0=0, drop=True), log_lik=-0.5 * run.x**2, log_prior=-0.01 * run.x[..., 0] ** 2)


def _weighted(run):
    return run.mcmc.select("x").reweight(0.3 * run.mu)


def _jobs(run):
    """Each call of ours, and its peers."""
    x, tree = run[["x"]], xr.DataTree.from_dict({"posterior": run[["x"]]})
    table, weighted, half = x.mcmc.summary(), _weighted(run), slice(run.sizes["x_0"] // 2)
    plain, stacked, replicated = table.round(3), x.stack(sample=("chain", "draw")), run.x.rename("y_rep")
    y = run.x.values[0, 0]
    return {
        "sel": (lambda: x.mcmc.sel(x_0=half), {}),
        "thin": (lambda: x.mcmc.thin(5), {}),
        "select(exclude=)": (lambda: run.mcmc.select(exclude="x[0]"), {}),
        "extract(100)": (lambda: x.mcmc.extract(100), rivals.arviz(lambda az: az.extract(tree, num_samples=100))),
        "summary of stacked draws": (stacked.mcmc.summary, rivals.arviz(lambda az: az.summary(tree))),
        "relabel": (lambda: x.mcmc.relabel(by="x"), {}),
        "summary(circular=)": (lambda: x.mcmc.summary(circular="x"), rivals.arviz(lambda az: az.summary(tree))),
        "reweight": (partial(_weighted, run), {}),
        "weighted summary": (weighted.summary, {}),
        "resample(1000)": (lambda: weighted.resample(1000, seed=1), {}),
        'to_dataframe(form="long")': (lambda: x.mcmc.to_dataframe(form="long"), {"xarray": x.to_dataframe}),
        "to_latex": (table.to_latex, {"pandas": plain.to_latex}),
        "to_html": (table.to_html, {"pandas": plain.to_html}),
        "to_markdown": (table.to_markdown, {}),
        "loo_pit": (lambda: run.mcmc.loo_pit(replicated, y), {}),
        "loo_predict": (lambda: run.mcmc.loo_predict(replicated, y), {}),
        "r2": (lambda: run.mcmc.r2(replicated, y), {}),
        "sensitivity": (lambda: run.mcmc.sensitivity("x"), {}),
    }


def _study(count):
    study = xrmcmc.combine({(n % 3, n): inputs.simulated(4, 250, 3, seed=n) for n in range(count)}, factors=["a", "b"])
    return partial(study.mcmc.groupby("a").calibration, {"x": np.zeros(3)})


def rows(folder):
    small, middle = _jobs(_run(1000, 10)), _jobs(_run(1000, 150))
    for title, jobs in (("4 x 1,000 x 10", small), ("4 x 1,000 x 150", middle)):
        yield from (Row(call, title, ours, peers) for call, (ours, peers) in jobs.items() if peers)
    for title, larger in (
        ("4 x 1,000 x 1,500", _jobs(_run(1000, 1500))),
        ("4 x 10,000 x 150", _jobs(_run(10_000, 150))),
    ):
        for call, (ours, _) in larger.items():
            yield Row(call, title, ours, {"a tenth of it": middle[call][0]}, 1 / 13)
    yield Row("calibration", "600 variants", _study(600), {"a tenth of it": _study(60)}, 1 / 13)

"""The pictures of a posterior that are meant for a paper, against ArviZ. Each is drawn and saved as a PNG."""

from functools import partial
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
import xarray as xr

import xrmcmc
from tests.benchmarks.harness import Row
from tests.benchmarks.pictures import fitted, png
from tests.simulate import ar1, run_of

FOUR = ["x0", "x1", "x2", "x3"]


def tree_of(draws):
    posterior = run_of(**{name: ar1(n, (4, draws)) for n, name in enumerate(FOUR)}, theta=ar1(4, (4, draws, 40)))
    posterior = posterior.assign_coords(chain=range(4), draw=range(draws), theta_0=range(40))
    return xr.DataTree.from_dict({"posterior": posterior, "prior": 3 * posterior[FOUR].isel(chain=[0])})


def posterior_rows(az, draws):
    tree = tree_of(draws)
    plot, four = tree.mcmc.plot, {"var_names": FOUR}
    contours = {"visuals": {"contourf": True, "contour": True, "scatter": False}, "levels": [0.68, 0.95]}
    jobs = [
        (
            'forest(kind="hdi") of 40',
            partial(plot.forest, "theta", kind="hdi"),
            "plot_forest",
            {"var_names": ["theta"], "combined": True, "ci_kind": "hdi", "ci_probs": [0.5, 0.95]},
        ),
        ("density(prob=0.95) of 4", partial(plot.density, *FOUR, prob=0.95), "plot_dist", {**four, "ci_prob": 0.95}),
        ("density(prior=True) of 4", partial(plot.density, *FOUR, prior=True), "plot_prior_posterior", four),
        ("pair(contours=True) of 4", partial(plot.pair, *FOUR, contours=True), "plot_pair", {**four, **contours}),
    ]
    for call, ours, theirs, options in jobs:
        peers = {f"ArviZ {theirs}": partial(png, getattr(az, theirs), tree, **options)} if az else {}
        yield Row(f"plot.{call}", f"4 x {draws:,}", partial(png, ours), peers)


def ribbon_row(az, observations):
    run = fitted(observations).assign(x=("row", np.linspace(0, 1, observations)))
    groups = {"posterior": run[["mu"]], "observed_data": run[["y"]], "constant_data": run[["x"]]}
    tree = xr.DataTree.from_dict({**groups, "posterior_predictive": run["y_rep"].to_dataset(name="y")})
    peers = {"ArviZ plot_lm": partial(png, az.plot_lm, tree, ci_prob=[0.5, 0.95], smooth=False)} if az else {}
    size = f"{observations:,} observations, 4 x 1,000"
    return Row("plot.ribbon()", size, partial(png, tree.mcmc.plot.ribbon, "y", x="x"), peers)


def study_rows(folder):
    keys = product("abc", [10, 30, 100, 300], range(20))
    runs = {key: run_of(mu=ar1(n, (4, 500)), sigma=np.exp(ar1(n + 1, (4, 500)))) for n, key in enumerate(keys)}
    study, size = xrmcmc.combine(runs, factors=["prior", "n", "replicate"]).mcmc, "240 variants, 4 x 500"
    yield Row("plot.forest(by=)", size, partial(png, study.plot.forest, by=["prior", "n"]), floor=None)
    yield Row("report()", size, partial(study.report, folder / "study.html"), floor=None)


def rows(folder: Path):
    matplotlib.use("agg")
    try:
        import arviz as az
    except ImportError:
        az = None
    az = az if hasattr(az, "plot_trace_dist") else None  # Before 1.0, ArviZ is not the peer.
    for draws in (1000, 50_000):
        yield from posterior_rows(az, draws)
    for observations in (100, 2000):
        yield ribbon_row(az, observations)
    yield from study_rows(folder)
    run = fitted(2000).assign(log_prior=lambda run: -0.5 * run["mu"] ** 2).set_coords("y")
    report = partial(run.mcmc.select("mu", "log_lik", "log_prior").report, folder / "fit.html")
    yield Row(
        "report() with fit",
        "2,000 observations, 4 x 1,000",
        partial(report, replicated=run["y_rep"], observed=run["y"].values),
        floor=None,
    )

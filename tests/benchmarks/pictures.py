"""Plots, the report and the command, against ArviZ. Every plot is drawn and saved as a PNG."""

import io
import os
import shutil
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
import xarray as xr

import xrmcmc
from tests.benchmarks.harness import Row
from tests.simulate import DATA, ar1, run_of

ONLY_BULK = dict.fromkeys(["ess_tail", "ess_tail_line"], False)
ARVIZ_SUMMARY = "import sys, arviz as az; print(az.summary(az.from_netcdf(sys.argv[1])).to_string())"


def png(draw, *arguments, **options):
    from matplotlib import pyplot

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = draw(*arguments, **options)
    figure = result.viz["figure"].item() if hasattr(result, "viz") else result
    figure.savefig(io.BytesIO(), format="png", dpi=100)
    pyplot.close(figure)


def hamiltonian(draws):
    """Ten scalars, so that ArviZ too gives each a panel."""
    run = run_of(**{f"x{n}": ar1(n, (4, draws)) for n in range(10)}, energy__=ar1(10, (4, draws)))
    run["divergent__"] = run["x0"] > 3
    return run.assign_coords(chain=range(4), draw=range(draws))


def fitted(observations, seed=0):
    y = np.random.default_rng(0).normal(size=observations)
    mu = ar1(seed, (4, 1000, 1)) / np.sqrt(observations) + y.mean() + 0.01 * seed
    dims = ("chain", "draw", "row")
    replicated = np.random.default_rng(1).normal(mu, size=(4, 1000, observations))
    variables = {"mu": (dims[:2], mu[..., 0]), "log_lik": (dims, -0.5 * (y - mu) ** 2), "y_rep": (dims, replicated)}
    return xr.Dataset({**variables, "y": ("row", y)})


def chain_rows(az, draws):
    run = hamiltonian(draws)
    tree, plot, size = run.mcmc.to_datatree(), run.mcmc.plot, f"10 elements, 4 x {draws:,}"
    four = ["x0", "x1", "x2", "x3"]
    jobs = [
        ("trace()", plot.trace, "plot_trace_dist", {"compact": False}),
        ("rank()", plot.rank, "plot_rank", {}),
        ("autocorr()", plot.autocorr, "plot_autocorr", {"max_lag": 50}),
        ("density()", plot.density, "plot_dist", {}),
        ("pair() of 4", partial(plot.pair, *four), "plot_pair", {"var_names": four, "visuals": {"divergence": True}}),
        ("forest()", plot.forest, "plot_forest", {"combined": True}),
        ('running(stat="ess")', partial(plot.running, stat="ess"), "plot_ess_evolution", {"visuals": ONLY_BULK}),
        ("energy()", plot.energy, "plot_energy", {}),
    ]
    for call, ours, theirs, options in jobs:
        peers = {f"ArviZ {theirs}": partial(png, getattr(az, theirs), tree, **options)} if az else {}
        yield Row(f"plot.{call}", size, partial(png, ours), peers)


def fit_rows(az, observations):
    run, size = fitted(observations), f"{observations:,} observations, 4 x 1,000"
    groups = {"posterior": run[["mu"]], "observed_data": run[["y"]]}
    groups |= {
        "posterior_predictive": run["y_rep"].to_dataset(name="y"),
        "log_likelihood": run["log_lik"].to_dataset(name="y"),
    }
    tree = xr.DataTree.from_dict(groups)
    peers = {"ArviZ plot_ppc_dist": partial(png, az.plot_ppc_dist, tree, num_samples=40)} if az else {}
    yield Row("plot.predictive()", size, partial(png, run.mcmc.plot.predictive, "y_rep", "y"), peers)
    peers = {"ArviZ loo, plot_khat": partial(png, lambda: az.plot_khat(az.loo(tree, pointwise=True)))} if az else {}
    yield Row("plot.pareto_k()", size, partial(png, run.mcmc.plot.pareto_k), peers)


def compare_row(az, variants):
    runs = {f"model {n}": fitted(50, n).drop_vars("y_rep") for n in range(variants)}
    peers = {}
    if az:
        with warnings.catch_warnings(action="ignore"):
            table = az.compare({name: run.mcmc.to_datatree() for name, run in runs.items()})
        peers["ArviZ plot_compare"] = partial(png, az.plot_compare, table)
    return Row("plot_compare()", f"{variants} variants", partial(png, xrmcmc.plot_compare, xrmcmc.compare(runs)), peers)


def process(*words):
    return partial(subprocess.run, list(map(str, words)), check=True, capture_output=True)


def command_rows(az, folder):
    ours = partial(process, sys.executable, "-m", "xrmcmc", "summary")
    chains = sorted((DATA / "eight_schools").glob("noncentred_*.csv"))
    runs = {"eight schools": xrmcmc.load(chains), "2,000 elements, 4 x 1,000": run_of(x=ar1(0, (4, 1000, 2000)))}
    for number, (size, run) in enumerate(runs.items()):
        run.mcmc.warmup(0).save(path := folder / f"command_{number}.nc", layout="arviz")
        peers = {"a fresh ArviZ process": process(sys.executable, "-c", ARVIZ_SUMMARY, path)} if az else {}
        yield Row("xrmcmc summary", f"netCDF, {size}", ours(path), peers)
    places = os.pathsep.join([str(Path(os.environ.get("CMDSTAN", "."), "bin")), os.environ.get("PATH", "")])
    if stansummary := shutil.which("stansummary", path=places):
        # On a small file, starting Python costs more than all of a compiled program's work.
        yield Row(
            "xrmcmc summary",
            "Stan CSV, eight schools",
            ours(*chains),
            {"stansummary": process(stansummary, *chains)},
            None,
        )


def rows(folder: Path):
    matplotlib.use("agg")
    try:
        import arviz as az
    except ImportError:
        az = None
    az = az if hasattr(az, "plot_trace_dist") else None  # Before 1.0, ArviZ is not the peer.
    for draws in (1000, 100_000):
        yield from chain_rows(az, draws)
    for observations in (100, 2000):
        yield from fit_rows(az, observations)
    for variants in (3, 20):
        yield compare_row(az, variants)
    wide = run_of(x=ar1(0, (4, 1000, 10_000)))
    yield Row("report()", "10,000 elements, 4 x 1,000", partial(wide.mcmc.report, folder / "wide.html"), floor=None)
    yield from command_rows(az, folder)

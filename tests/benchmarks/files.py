"""Each reader, `save` and `load`, beside the fastest bare way to move the same numbers."""

import importlib.util
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.signal
import xarray as xr

import xrmcmc
from tests.benchmarks.harness import Row, warm
from xrmcmc.io.netcdf.write import save

BASELINE = 1 / 1.3
DATA = Path(__file__).parents[2] / "data"
STATISTICS = ["lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"]


def normal(*shape):
    return np.random.default_rng(1).normal(size=shape)


def installed(module):
    return importlib.util.find_spec(module) is not None


def bare_parsers(paths, *, separator=",", skip=1):
    """Parsers that are told where the numbers start, and that label nothing."""
    parsers = {
        "np.loadtxt": lambda: [np.loadtxt(path, delimiter=separator, skiprows=skip) for path in paths],
        "pandas": lambda: [pd.read_csv(path, sep=separator, skiprows=skip, header=None) for path in paths],
    }
    if installed("pyarrow"):
        from pyarrow import csv

        options = csv.ReadOptions(skip_rows=skip, autogenerate_column_names=True), csv.ParseOptions(delimiter=separator)
        parsers["pyarrow"] = lambda: [csv.read_csv(path, *options) for path in paths]
    return {name: warm(parser) for name, parser in parsers.items()}


def write_stan(path, draws, elements):
    """Real CmdStan comments above simulated draws, with none below so that bare parsers can read them."""
    lines = (DATA / "eight_schools/centred_1.csv").read_text().splitlines()
    comments = lines[: next(i for i, line in enumerate(lines) if not line.startswith("#"))]
    names = STATISTICS + [f"x.{i}" for i in range(1, elements + 1)]
    header = "\n".join([*comments, ",".join(names)]).replace("num_samples = 1000", f"num_samples = {draws}")
    values = normal(draws, len(names))
    values[:, 1:6] = 0.9, 0.3, 3, 7, 0
    np.savetxt(path, values, "%.6g", ",", header=header, comments="")
    return len(comments) + 1


def stansummary():
    return shutil.which("stansummary") or shutil.which(Path(os.environ.get("CMDSTAN", ""), "bin/stansummary"))


def stan_rows(folder):
    for draws, elements in ((1000, 100), (400, 20_000), (1_000_000, 3)):
        path, shape = folder / f"stan_{draws}.csv", f"{draws:,} rows x {elements + 7:,} columns"
        skip = write_stan(path, draws, elements)
        yield Row("load Stan CSV", shape, partial(xrmcmc.load, path), bare_parsers([path], skip=skip), BASELINE)
        if elements > 100 and (program := stansummary()):
            theirs = warm(partial(subprocess.run, [program, path], check=True, capture_output=True))
            yield Row("load + summary", shape, partial(summarise, path), {"stansummary": theirs}, 4)


def summarise(path):
    return xrmcmc.load(path).mcmc.summary()


def text_rows(folder):
    for draws in (1000, 100_000):
        names = [f"x[{i}]" for i in range(1, 21)]
        values, iterations = normal(4, draws, 20), np.arange(1, draws + 1)
        shape = f"4 x {draws:,} x 20"

        table = folder / f"table_{draws}.csv"
        keys = np.repeat(np.arange(1, 5), draws), np.tile(iterations, 4)
        rows = np.column_stack([*keys, values.reshape(-1, 20)])
        np.savetxt(table, rows, "%.7g", ",", header=",".join(["chain", "draw", *names]), comments="")
        yield Row("load table", shape, partial(xrmcmc.load, table), bare_parsers([table]), None)

        logs = [folder / f"beast_{draws}_{chain}.log" for chain in range(4)]
        for path, chain in zip(logs, values):
            header = "\t".join(["state", *names])
            np.savetxt(path, np.column_stack([iterations, chain]), "%.7g", "\t", header=header, comments="")
        yield Row("load BEAST logs", shape, partial(xrmcmc.load, logs), bare_parsers(logs, separator="\t"), None)

        index = folder / f"coda_{draws}_index.txt"
        index.write_text("".join(f"{n} {i * draws + 1} {(i + 1) * draws}\n" for i, n in enumerate(names[:5])))
        chains = [folder / f"coda_{draws}_chain{chain}.txt" for chain in range(1, 5)]
        for path, chain in zip(chains, values):
            np.savetxt(path, np.column_stack([np.tile(iterations, 5), chain[:, :5].T.ravel()]), "%.7g")
        peers = bare_parsers(chains, separator=" ", skip=0)
        yield Row("load CODA", f"4 x {draws:,} x 5", partial(xrmcmc.load, index), peers, None)


def emcee_rows(folder):
    if not (installed("emcee") and installed("h5py")):
        return
    import emcee

    for steps in (200, 20_000):
        backend = emcee.backends.HDFBackend(folder / f"emcee_{steps}.h5")
        backend.reset(32, 10)
        backend.grow(steps, None)
        with backend.open("a") as file:
            file["mcmc/chain"][:], file["mcmc/log_prob"][:] = normal(steps, 32, 10), normal(steps, 32)
            file["mcmc"].attrs["iteration"] = steps
        peers = {"emcee": lambda backend=backend: (backend.get_chain(), backend.get_log_prob())}
        yield Row("load emcee", f"32 x {steps:,} x 10", partial(xrmcmc.load, backend.filename), peers, None)


def write_cobaya(root, rows, parameters):
    """Four autocorrelated chains that accept three proposals in ten, in Cobaya's layout."""
    rng, names = np.random.default_rng(1), [f"p{i}" for i in range(parameters)]
    header = " ".join(["weight", "minuslogpost", *names, "minuslogprior", "minuslogprior__0", "chi2", "chi2__like"])
    for chain in range(1, 5):
        draws = scipy.signal.lfilter([0.44], [1, -0.9], rng.normal(size=(rows // 4, parameters)), axis=0)
        weights, chi2, prior = rng.geometric(0.3, len(draws)), (draws**2).sum(axis=1), np.full(len(draws), 2.0)
        table = np.column_stack([weights, prior + chi2 / 2, draws, prior, prior, chi2, chi2])
        np.savetxt(f"{root}.{chain}.txt", table, "%15.8g", header=header)
    priors = "".join(f"  {name}:\n    prior: {{min: -9, max: 9}}\n" for name in names)
    Path(f"{root}.updated.yaml").write_text(f"likelihood:\n  like: null\nparams:\n{priors}sampler:\n  mcmc: {{}}\n")


def cobaya_rows(folder):
    if not installed("getdist"):
        return
    import getdist

    getdist.chains.print_load_details = False
    write_cobaya(root := str(folder / "cobaya"), 1_000_000, 6)
    levels = np.array([0.025, 0.5, 0.975])

    def ours():
        draws = xrmcmc.load(root).mcmc
        return draws.mean(), draws.sd(), draws.quantile(levels)

    def theirs():
        samples = getdist.loadMCSamples(root, no_cache=True)
        return samples.getMeans(), samples.getVars(), [samples.confidence(i, levels) for i in range(6)]

    def marginals():
        return getdist.loadMCSamples(root, no_cache=True).getMargeStats()

    shape = "1,000,000 rows x 6 parameters"
    yield Row("load Cobaya + means, sds, limits", shape, ours, {"GetDist": warm(theirs)})
    # Not the same work: ours adds R-hat, ESS and MCSE, and theirs smooths each density.
    yield Row(
        "load Cobaya + summary", shape, partial(summarise, root), {"GetDist getMargeStats": warm(marginals)}, None
    )


def flushed_to_netcdf(run, path):
    """Plain xarray and then a flush to disk, since `save` makes one."""
    run.to_netcdf(path, engine="netcdf4")
    with open(path, "r+b") as file:
        os.fsync(file.fileno())


def archive_rows(folder):
    dims, coords = ("chain", "draw", "element"), {"chain": np.arange(4), "draw": np.arange(1000)}
    runs = {
        "4 x 1000 x 10": xr.Dataset({"x": (dims, normal(4, 1000, 10))}, coords),
        "4 x 1000 x 10,000": xr.Dataset({"x": (dims, normal(4, 1000, 10_000))}, coords),
        "4 x 250,000 x 16": xr.Dataset({"x": (dims, normal(4, 250_000, 16))}),
        "4 x 1000, 1000 scalars": xr.Dataset(
            {f"x{i}": (dims[:2], values) for i, values in enumerate(normal(1000, 4, 1000))}, coords
        ),
    }
    ours, theirs = folder / "archive.nc", folder / "plain.nc"
    for shape, run in runs.items():
        save(run, ours)
        flushed_to_netcdf(run, theirs)
        yield Row(
            "save", shape, partial(save, run, ours), {"xarray": partial(flushed_to_netcdf, run, theirs)}, BASELINE
        )
        plain = partial(xr.load_dataset, theirs, engine="netcdf4")
        yield Row("load archive", shape, partial(xrmcmc.load, ours), {"xarray": plain}, BASELINE)


def rows(folder: Path):
    for area in (stan_rows, text_rows, emcee_rows, cobaya_rows, archive_rows):
        yield from area(folder)

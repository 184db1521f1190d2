"""Peers of the statistics. One that is not installed is left out."""

import shutil
import subprocess
from functools import cache
from importlib.util import find_spec

import arviz as az
import numpy as np

from tests.benchmarks.harness import Seconds, warm

if int(az.__version__.split(".")[0]) < 1:
    raise SystemExit("The benchmarks compare with ArviZ 1.x, which needs Python 3.12 or newer.")

_R = """
suppressMessages({{library(posterior); library(coda); library(loo)}}); options(warn = -1)
a <- array(readBin("{path}", "double", {size}), c({draws}, {chains}, {elements}))
d <- as_draws_array(a)
m <- mcmc.list(lapply(seq_len({chains}), function(j) mcmc(matrix(a[, j, ], {draws}))))
best <- Inf; spent <- 0
while (spent < 0.5) {{
  start <- Sys.time(); invisible({expression}); took <- as.numeric(Sys.time() - start, units = "secs")
  best <- min(best, took); spent <- spent + took
}}
cat(best)
"""


def arviz(call):
    return {"ArviZ": warm(lambda: call(az))}


def numpyro(call):
    if not find_spec("numpyro"):
        return {}
    from numpyro import diagnostics

    return {"NumPyro": lambda: call(diagnostics)}


def r(package, expression, values, folder):
    """R's own time for an expression on (chain, draw, element): `a` as an array, `d` as draws, `m` for coda."""
    if not shutil.which("Rscript"):
        return {}

    @cache
    def timed():
        path = folder / "draws.bin"
        np.ascontiguousarray(values.transpose(2, 0, 1), dtype=float).tofile(path)
        sizes = dict(zip(("chains", "draws", "elements"), values.shape), size=values.size)
        script = _R.format(path=path, expression=expression, **sizes)
        return Seconds(
            subprocess.run(["Rscript", "-"], input=script, text=True, capture_output=True, check=True).stdout
        )

    return {package: timed}

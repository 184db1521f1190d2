"""The wait before a first answer, in fresh processes."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec

from tests.benchmarks.harness import Row, Seconds, warm
from tests.simulate import DATA

CHAINS = sorted((DATA / "eight_schools").glob("noncentred_*.csv"))
_SMALL = """
import numpy as np, xarray as xr
run = xr.Dataset({"x": (("chain", "draw", "i"), np.random.default_rng(0).normal(size=(4, 1000, 10)))})
"""


def python(*arguments, **environment):
    """As after an install, Python keeps its compiled bytecode."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}
    return subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True, capture_output=True)


def _after_an_install(folder):
    """What the three commands take with an empty cache, beyond what they take with a full one."""
    commands = (["summary"], ["check"], ["report", "-o", folder / "report.html"])
    with tempfile.TemporaryDirectory() as cache:
        seconds, notices = [], 0
        for _ in range(2):
            start = time.perf_counter()
            for command in commands:
                notices += python("-m", "xrmcmc", *command, *CHAINS, NUMBA_CACHE_DIR=cache).stderr.count(b"compiling")
            seconds.append(time.perf_counter() - start)
    assert notices == 1
    return Seconds(seconds[0] - seconds[1])


def rows(folder):
    ours, baseline = partial(python, "-m", "xrmcmc", "summary", *CHAINS), partial(python, "-c", "import xarray")
    title = f"eight schools, {'with' if find_spec('dask') else 'without'} dask installed"
    yield Row("xrmcmc summary", title, ours, {"baseline: import xarray": baseline}, 1 / 2)
    cold, limit = warm(partial(_after_an_install, folder)), {"the limit": lambda: Seconds(4)}
    yield Row("compiling for summary, check and report", title, cold, limit, 1)
    ours = partial(python, "-c", _SMALL + "import xrmcmc; run.mcmc.summary()")
    peers = {"ArviZ": partial(python, "-c", _SMALL + "import arviz; arviz.summary(run)")} if find_spec("arviz") else {}
    yield Row("import and summary", "a fresh process, 4 x 1,000 x 10", ours, peers, 1)

"""Seconds per 1000 effective draws: the whole warm call, four chains, by the smallest bulk ESS.

Every sampler's draws are judged by the same estimator. No sampler records pointwise log-likelihood.
`sampling_peers` says what is timed for each peer.
"""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import xarray as xr

import xrmcmc
from tests.benchmarks import sampling_peers as peers
from tests.benchmarks.harness import Row, Seconds, warm
from tests.sampling import models


def schools_loop(mu, tau, z, y, sigma):
    """The same posterior as a loop, which is how one writes for Numba."""
    lp = -0.5 * (mu / 5) ** 2 - math.log1p((tau / 5) ** 2)
    for j in range(len(y)):
        lp -= 0.5 * (z[j] ** 2 + ((y[j] - mu - tau * z[j]) / sigma[j]) ** 2)
    return lp


def schools_gradient_loop(mu, tau, z, y, sigma):
    lp = -0.5 * (mu / 5) ** 2 - math.log1p((tau / 5) ** 2)
    d_mu, d_tau, d_z = -mu / 25, -2 * tau / (25 + tau**2), np.empty(len(y))
    for j in range(len(y)):
        error = y[j] - mu - tau * z[j]
        pull = error / sigma[j] ** 2
        lp -= 0.5 * (z[j] ** 2 + error * pull)
        d_mu += pull
        d_tau += pull * z[j]
        d_z[j] = tau * pull - z[j]
    return lp, (d_mu, d_tau, d_z)


def schools_plain(mu, tau, z, y, sigma):
    error = (y - mu - tau * z) / sigma
    return -0.5 * ((mu / 5) ** 2 + z @ z + error @ error) - math.log1p((tau / 5) ** 2)


def schools_flat(v, y, sigma):
    """For emcee, on the scale that our sampler uses."""
    return schools_plain(v[0], math.exp(v[1]), v[2:], y, sigma) + v[1]


# Name, title, parameters, data, then the functions: compiled gradient, compiled, plain, and plain for emcee.
PROBLEMS = [
    (
        "schools",
        "eight schools, non-centred",
        {"mu": xrmcmc.Real(), "tau": xrmcmc.Real(lower=0), "z": xrmcmc.Real(shape=8)},
        {"y": models.EFFECTS, "sigma": models.ERRORS},
        (schools_gradient_loop, schools_loop, schools_plain, schools_flat),
    ),
    (
        "logistic",
        "logistic regression, 25 x 1000",
        {"beta": xrmcmc.Real(shape=25)},
        models.logistic_data(),
        (models.logistic_gradient, *[models.logistic_density] * 3),
    ),
    (
        "gaussian",
        "correlated Gaussian, 100 dimensions",
        {"theta": xrmcmc.Real(shape=100)},
        models.gaussian_data(),
        (models.gaussian_gradient, *[models.gaussian_density] * 3),
    ),
]


def cost(run, seeds):
    """`run(seed)` gives seconds and draws. One seed's smallest ESS is erratic, so quick jobs pool several."""
    seconds = effective = 0
    for seed in range(1, seeds + 1):
        took, draws = run(seed)
        with warnings.catch_warnings(action="ignore"):
            effective += xr.DataArray(draws, dims=("chain", "draw", "element")).mcmc.ess().min().item()
        seconds += took
    return Seconds(1000 * seconds / effective)


def run_ours(model, draws, seed):
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        run = xrmcmc.sample(model, draws=draws, seed=seed, progress=False)
        seconds = time.perf_counter() - start
    return seconds, np.concatenate([np.atleast_3d(run[name].values) for name in model.parameter_names], axis=2)


def _nutpie_costs(name, compiled, names, draws, seeds):
    def call(**options):
        return cost(partial(peers.run_nutpie, compiled(), names, draws, **options), seeds)

    costs = {"nutpie": call}
    if name == "gaussian":  # Not its default, but its answer to correlation.
        costs["nutpie, low rank"] = partial(call, adaptation="low_rank")
    return costs if find_spec("nutpie") and find_spec("pymc") else {}


def _problem_rows(folder, name, title, params, data, functions):
    gradient, compiled, plain, flat = functions
    names, (floor, seeds) = list(params), (2.0, 8) if name == "schools" else (None, 1)
    with_gradient = xrmcmc.Model(params, value_and_gradient=gradient, data=data, jit=True)
    without = xrmcmc.Model(params, log_density=compiled, data=data, jit=True)
    for_nutpie = cache(partial(peers.compile_nutpie, name, data))
    for draws in (1000, 10_000) if name == "schools" else (1000,):
        case = f"{title}, 4 x {draws:,} draws"
        ours = partial(cost, partial(run_ours, with_gradient, draws), seeds)
        yield Row(
            "sample, jit with a gradient", case, ours, _nutpie_costs(name, for_nutpie, names, draws, seeds), floor
        )
        jags = warm(partial(cost, partial(peers.run_jags, folder / name, name, data, names, draws), seeds))
        ours = partial(cost, partial(run_ours, without, draws), seeds)
        yield Row("sample, jit without one", case, ours, {"JAGS": jags} if shutil.which("jags") else {}, floor)
    model = xrmcmc.Model(params, log_density=plain, data=data)
    start = np.random.default_rng(1).uniform(-2, 2, (max(32, 2 * model.size + 2), model.size))
    emcee = warm(partial(cost, partial(peers.run_emcee, partial(flat, **data), start, 5000), 1))
    rivals = {"emcee": emcee} if find_spec("emcee") else {}
    yield Row(
        "sample, plain Python",
        f"{title}, 4 x 1,000 draws",
        partial(cost, partial(run_ours, model, 1000), 1),
        rivals,
        floor and 3.0,
    )


_FIRST_OURS = """
from tests.sampling.models import eight_schools, xrmcmc
xrmcmc.sample(eight_schools(gradient=True, jit=True), seed=1)
"""
_FIRST_NUTPIE = """
from tests.benchmarks.sampling_peers import *
data = {"y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), "sigma": np.array([15.0, 10, 16, 11, 9, 11, 10, 18])}
run_nutpie(compile_nutpie("schools", data), ["mu"], 1000, 1)
"""


def _fresh_process(code):
    """Each library keeps its own disk caches, which the harness's first run fills."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True, capture_output=True)


def rows(folder: Path):
    for problem in PROBLEMS:
        yield from _problem_rows(folder, *problem)
    has_nutpie = find_spec("nutpie") and find_spec("pymc")
    rivals = {"nutpie": partial(_fresh_process, _FIRST_NUTPIE)} if has_nutpie else {}
    ours = partial(_fresh_process, _FIRST_OURS)
    yield Row("first jit result in a fresh process", "eight schools, non-centred", ours, rivals, floor=1.0)

"""Latent integers beside JAGS, and the change-point over many seeds.

    python -m tests.benchmarks.integers          # Effective draws a second.
    python -m tests.benchmarks.integers cpu      # The same by CPU time, for a busy machine.
    python -m tests.benchmarks.integers seeds    # The change-point against its exact posterior.

Each run has four chains of 1000 iterations of warm-up and 1000 draws, and counts by the smallest bulk ESS of its
continuous parameters. Our time is the whole warm call; `sampling_peers` says what is timed for JAGS.
It fails if a compiled loop or a PyMC model gives less than twice what JAGS does at its best.
"""

import math
import os
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import xarray as xr

import xrmcmc
from tests.benchmarks import sampling_peers as peers
from tests.sampling.integers import models

SIZE, SEEDS = 300, (1, 2, 3)


def occupancy_sum(z, p, seen, visits):
    """The likelihood as a loop, which is how one writes for Numba."""
    found = tried = 0
    for i in range(len(z)):
        if seen[i] > visits * z[i]:
            return -np.inf
        found, tried = found + seen[i], tried + visits * z[i]
    return found * math.log(p) + (tried - found) * math.log1p(-p)


def class_sum(z, mu, sigma, y):
    squares = 0.0
    for i in range(len(z)):
        squares += (y[i] - mu[z[i]]) ** 2
    return -len(y) * math.log(sigma) - squares / sigma**2 / 2


def pymc_model(name):
    import pymc as pm

    with pm.Model() as model:
        if name == "occupancy":
            z = pm.Bernoulli("z", pm.Beta("psi", 1, 1), shape=SIZE)
            pm.Binomial("seen", 4, z * pm.Beta("p", 1, 1), observed=models.sightings(SIZE)["seen"])
        else:
            data = models.measurements(SIZE)
            z = pm.Categorical("z", pm.Dirichlet("share", np.ones(3)), shape=SIZE)
            sigma = pm.Deterministic("sigma", pm.Exponential("precision", 1) ** -0.5)
            pm.Normal("y", pm.Normal("mu", data["centres"], 1)[z], sigma, observed=data["y"])
    return xrmcmc.Model.from_pymc(model, log_lik=False)


def run_ours(model, steps, names, init, clock, seed):
    start = clock()
    run = xrmcmc.sample(model, steps, init=init, seed=seed, progress=False)
    return clock() - start, np.concatenate([np.atleast_3d(run[name].values) for name in names], axis=2)


def run_jags(name, data, names, init, by_cpu, seed):
    with tempfile.TemporaryDirectory() as folder:
        before = sum(os.times()[2:4])
        seconds, draws = peers.run_jags(Path(folder), name, data, names, 1000, seed, init)
    return (sum(os.times()[2:4]) - before) / 2 if by_cpu else seconds, draws  # It runs twice.


def rate(label, run, seeds):
    results = [run(seed) for seed in seeds]
    ess = sum(xr.DataArray(x, dims=("chain", "draw", "element")).mcmc.ess().min().item() for _, x in results)
    seconds, means = sum(each for each, _ in results), results[0][1].mean(axis=(0, 1)).round(2)
    print(f"  {label:24}{ess / seconds:7.0f} a second: {ess / len(seeds):.0f} in {seconds / len(seeds):.2f} s. {means}")
    return ess / seconds


def speed(by_cpu):
    clock = time.process_time if by_cpu else time.perf_counter
    seen, classes = models.sightings(SIZE)["seen"], models.measurements(SIZE)
    split = {"some": seen[seen > 0], "one": np.ones(np.sum(seen > 0)), "none": seen[seen == 0]}
    # Both samplers start the classes' means in order, since chains that swap them have no useful ESS.
    ordered = {"mu": classes["centres"]}
    nearest = {"z": 1 + np.abs(classes["y"][:, None] - classes["centres"]).argmin(axis=1), **ordered}
    problems = {
        "occupancy": (models.occupancy, occupancy_sum, models.OCCUPANCY_STEP, ["psi", "p"], None),
        "classes": (models.latent_classes, class_sum, models.CLASS_STEP, ["share", "mu", "sigma"], ordered),
    }
    rivals = {
        "occupancy": {"occupancy": ({"seen": seen}, {"z": np.ones(SIZE)}), "occupancy, split": (split, None)},
        "classes": {"classes": (classes, nearest)},
    }
    ratios = []
    for name, (make, loop, step, names, init) in problems.items():
        print(f"{name}, {SIZE} latent states: effective draws")
        best = max(
            rate(f"JAGS, {form}", partial(run_jags, form, data, names, start, by_cpu), SEEDS[:2])
            for form, (data, start) in rivals[name].items()
        )
        forms = {"jit, a loop": {"jit": True, "log_likelihood": loop}, "jit, arrays": {"jit": True}, "plain": {}}
        ours = {form: (make(SIZE, log_lik=False, **options), step) for form, options in forms.items()}
        ours |= {"PyMC": (pymc_model(name), None)} if find_spec("pymc") else {}
        for form, (model, steps) in ours.items():
            xrmcmc.sample(model, steps, init=init, warmup=10, draws=10, progress=False)  # Compiles.
            run = partial(run_ours, model, steps, names, init, clock)
            ratio = rate(f"xrmcmc, {form}", run, SEEDS[:1] if form == "plain" else SEEDS) / best
            print(f"{'':26}{ratio:7.1f} times JAGS at its best")
            ratios += [ratio] * (form in ("jit, a loop", "PyMC"))
    return min(ratios) >= 2


def seeds():
    model, exact, right = models.change_point(jit=True), models.exact_change_point() @ models.YEARS, 0
    for seed in range(40):
        run = xrmcmc.sample(model, seed=seed, progress=False)
        mean, error = run.mcmc.summary().loc["last", ["mean", "mcse_mean"]]
        right += run.mcmc.check().ok and abs(mean - exact) < 4 * error < 0.5
    print(f"{right} of 40 default runs pass check, within 4 MCSE of the exact mean {exact:.2f}")
    return right == 40


if __name__ == "__main__":
    warnings.simplefilter("ignore", xrmcmc.MCMCWarning)
    sys.exit(not (seeds() if "seeds" in sys.argv else speed("cpu" in sys.argv)))

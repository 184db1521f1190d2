"""How far the gradient-free steps reach in warm-up, and what they achieve on badly scaled posteriors.

    python -m tests.benchmarks.warmup_reach [seeds]

It counts calls of the density, so it needs no quiet machine.
"""

import math
import sys
import warnings

import numpy as np

import xrmcmc
from xrmcmc import Metropolis, Model, Real, Slice

TIMES = np.linspace(0.1, 3, 20)
OBSERVED = np.exp(-1.5 * TIMES) - np.exp(-2.5 * TIMES) + np.random.default_rng(0).normal(0, 0.005, 20)


def largest_rate(step, seed, *, as_logs):
    """The largest rate tried for a two-compartment model, whose rates are near 1.5 and 2.5."""
    largest = 0.0

    def log_density(x):
        nonlocal largest
        rates = np.exp(x) if as_logs else x
        largest = max(largest, rates.max())
        errors = (OBSERVED - np.exp(-rates[0] * TIMES) + np.exp(-rates[1] * TIMES)) / 0.005
        return -errors @ errors / 2 - np.log(rates) @ np.log(rates) / 8 - (0 if as_logs else np.log(rates).sum())

    model = Model({"x": Real(shape=2, lower=None if as_logs else 0)}, log_density=log_density)
    xrmcmc.sample(model, step("x"), chains=2, warmup=300, draws=10, seed=seed)
    return largest


def normal(x, centre, root):
    total = 0.0
    for i in range(len(x)):
        z = 0.0
        for j in range(len(x)):
            z += root[i, j] * (x[j] - centre[j])
        total -= z * z / 2
    return total


def gaussian(centre, sd, correlation=0.0, lower=None):
    index = np.arange(len(sd))
    root = np.linalg.inv(np.linalg.cholesky(correlation ** np.abs(index[:, None] - index))) / sd
    data = {"centre": np.array(centre, float), "root": root}
    return Model({"x": Real(shape=len(sd), lower=lower)}, log_density=normal, data=data, jit=True)


def tiny_shape(x):
    return -0.98 * math.log(x) - x


def cauchy(x):
    return -np.log1p((x / 1e3) ** 2).sum()


def hard_models():
    return {
        "unit scales": gaussian([0] * 5, [1] * 5, 0.5),
        "1e-7 to 1e4": gaussian([3e-6, 1e6, -50], [1e-7, 1e4, 1]),
        "sd 1e12": gaussian([0, 0], [1e12, 1e-3]),
        "1e9 sds away": gaussian([1e9, -1e5], [1, 1]),
        "positive, 1e8": gaussian([1e8, 1e-8], [1e7, 1e-9], lower=0),
        "ridge, far": gaussian([500, -3e4, 20, 0.1], [10, 1e3, 1, 1e-3], 0.99),
        "20 scales": gaussian(np.geomspace(1e-2, 1e5, 20), np.geomspace(1e-3, 1e4, 20), 0.7),
        "gamma(0.02)": Model({"x": Real(lower=0)}, log_density=tiny_shape, jit=True),
        "Cauchy(1000)": Model({"x": Real(shape=2)}, log_density=cauchy, jit=True),
    }


def main(seeds):
    warnings.simplefilter("ignore", xrmcmc.MCMCWarning)
    for step in (Metropolis, Slice):
        for as_logs in (False, True):
            rates = [largest_rate(step, seed, as_logs=as_logs) for seed in range(seeds)]
            written = "as logs" if as_logs else "with lower=0"
            print(f"{step.__name__}, rates {written}: largest tried, median {np.median(rates):.3g}, {max(rates):.3g}")
    print("Runs that pass check, and the median of the least bulk ESS per 1000 calls, with warm-ups of 1000 and 200")
    for name, model in hard_models().items():
        cells = []
        for step, warmup in ((Metropolis, 1000), (Metropolis, 200), (Slice, 1000), (Slice, 200)):
            options = {"warmup": warmup, "keep_warmup": True, "progress": False}
            runs = [xrmcmc.sample(model, step("x"), seed=seed, **options) for seed in range(seeds)]
            calls = [int(run["evaluations__"].sum()) for run in runs]
            runs = [run.sel(draw=slice(0, None)) for run in runs]
            ess = [run.mcmc.summary()["ess_bulk"].drop("lp__").min() for run in runs]
            passed = sum(run.mcmc.check().ok for run in runs)
            cells.append(f"{step.__name__} {passed:2}/{seeds} {1000 * np.median(np.divide(ess, calls)):6.1f}")
        print(f"{name:14}", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)

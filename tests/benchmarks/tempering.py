"""Tempering and refits against exact answers, over many seeds: python -m tests.benchmarks.tempering [seeds]

Each z is an error divided by its reported Monte Carlo error, so its root mean square should be near 1.
"""

import sys
import time
import warnings

import numpy as np

import xrmcmc
from tests.sampling import modes

MIXTURES = [(1, 30, "density"), (1, 10, "gradient"), (3, 30, "prior"), (10, 30, "density"), (10, 30, "gradient")]


def summary(errors, reported):
    z = np.divide(errors, reported)
    return (
        f"mean error {np.mean(errors):+.4f}, mcse {np.mean(reported):.4f}, rms z {np.mean(z**2) ** 0.5:.2f}, "
        f"within 2 mcse {np.mean(abs(z) < 2):.0%}, largest |z| {abs(z).max():.1f}"
    )


def weights(size, distance, form, seeds):
    model, rows = modes.bimodal(size, distance, form, jit=True), []
    for seed in range(seeds):
        run = xrmcmc.sample(model, temperatures="auto", seed=seed, find_modes=False)
        rows.append([*modes.light_share(run), run.mcmc.check().ok, run.attrs["temperatures"]])
    shares, errors, passed, rungs = np.transpose(rows)
    print(
        f"{size} dimensions, {distance} sd apart, {form}, {seeds} seeds: "
        f"{rungs.mean():.0f} rungs, {passed.mean():.0%} pass"
    )
    print("  weight:", summary(shares - modes.LIGHT, errors), flush=True)


def evidence(label, model, exact, seeds):
    runs = (xrmcmc.sample(model, temperatures="auto", seed=seed, find_modes=False) for seed in range(seeds))
    found = np.array([run.mcmc.evidence().to_dataarray().values for run in runs])
    print(f"Evidence of {label}, {seeds} seeds:", summary(found[:, 0] - exact, found[:, 1]), flush=True)


def refits(outlier, seeds):
    data = modes.regression_data(outlier=outlier)
    model, exact, rows = modes.regression(data, jit=True), modes.left_out_density(data, [0])[0], []
    for seed in range(seeds):
        run = xrmcmc.sample(model, seed=seed, find_modes=False)
        result = run.mcmc.loo(refit=model)
        folds = xrmcmc.kfold(model, np.arange(20) == 0, seed=seed, find_modes=False)
        rows.append([result["mcse_i"][0], *(each["elpd_i"][0] - exact for each in (result, run.mcmc.loo(), folds))])
    reported, errors, by_psis, by_mean = np.transpose(rows)
    print(f"Refit of an outlier of {outlier} sd, whose elpd is {exact:.2f}, {seeds} seeds:", summary(errors, reported))
    print(f"  mean error of PSIS {by_psis.mean():+.2f}, and of a plain mean over the refit {by_mean.mean():+.2f}")


def main(seeds):
    warnings.simplefilter("ignore", xrmcmc.MCMCWarning)
    for size, distance, form in MIXTURES:
        weights(size, distance, form, max(2, int(seeds / size**0.7)))
    data = modes.regression_data()
    evidence("a regression", modes.regression(data, jit=True), modes.regression_evidence(data), seeds)
    evidence("two modes", modes.bimodal(2, 30, "prior", jit=True), modes.bimodal_evidence(2, 30), seeds)
    for outlier in (6, 12):
        refits(outlier, seeds // 2)
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)

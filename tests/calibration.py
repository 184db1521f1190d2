"""Error rates on simulated chains whose truth is known. `python -m tests.calibration` prints the documented table."""

import warnings

import numpy as np

import xrmcmc
from tests.simulate import ar1, run_of

METHODS = ("mean", "bda3", "multichain", "spectral", "batch")


def shift(x):
    x[1] += 0.5


def widen(x):
    x[1] *= 1.6


def drift(x):
    x += np.linspace(0, 1, x.shape[1])


def freeze(x):
    x[1, 350:650] = x[1, 350]


FAULTS = {
    "one chain shifted by 0.5 sd": shift,
    "one chain 1.6 times as wide": widen,
    "a shared drift of 1 sd": drift,
    "a chain frozen for 300 draws": freeze,
}


def check_rates(elements, runs):
    """How often `check` fails a healthy 4 x 1000 AR(0.6) run, and how often it fails the element with each fault."""
    counts = dict.fromkeys(["healthy", *FAULTS], 0)
    for seed in range(runs):
        x = ar1(seed, (4, 1000, elements), 0.6)
        counts["healthy"] += not run_of(x=x).mcmc.check().ok
        # The faults go in different elements of one run: each element's limit depends only on their number.
        for element, plant in enumerate(FAULTS.values()):
            plant(x[:, :, element])
        status = run_of(x=x).mcmc.check().table["status"]
        for element, name in enumerate(FAULTS):
            counts[name] += status[f"x[{element}]"] == "failed"
    return {name: count / runs for name, count in counts.items()}


def coverage(phi, batches, draws=10_000):
    """How often the mean plus or minus 1.96 MCSE covers zero, per method, over 250 elements a batch."""
    covered = {method: [] for method in METHODS}
    for seed in range(batches):
        run = run_of(x=ar1(seed, (4, draws, 250), phi)).mcmc
        for method in METHODS:
            with warnings.catch_warnings(action="ignore", category=xrmcmc.MCMCWarning):
                covered[method].append(abs(run.mean().x) < 1.96 * run.mcse(method=method).x)
    return {method: float(np.mean(hits)) for method, hits in covered.items()}


def geweke_sd(phi, draws=5000, elements=500):
    return run_of(x=ar1(0, (4, draws, elements), phi)).mcmc.geweke()["z"].std()


def draws_needed_ratios(phi, runs, elements=1):
    """`draws_needed` from 4 x 1000 draws, over the length that gives a true ESS of 400."""
    truth = 100 * (1 + phi) / (1 - phi)
    needed = [run_of(x=ar1(seed, (4, 1000, elements), phi)).mcmc.check().draws_needed for seed in range(runs)]
    return np.array(needed, dtype=float) / truth


if __name__ == "__main__":
    for elements, runs in ((10, 1000), (1000, 300)):
        print(f"check, {elements} elements, {runs} runs:", check_rates(elements, runs))
    for phi in (0.0, 0.5, 0.9):
        print(f"AR({phi}): Geweke sd {geweke_sd(phi):.3f}, coverage", coverage(phi, 16))
    for elements in (1, 10):
        for phi in (0.8, 0.9, 0.95, 0.98, 0.99):
            ratios = draws_needed_ratios(phi, 200, elements)
            within = np.mean((ratios > 0.5) & (ratios < 2))
            print(f"draws_needed, {elements} elements, AR({phi}): median {np.nanmedian(ratios):.2f}, {within:.1%}")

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


def _with(plant):
    def draw(seed):
        x = ar1(seed, (4, 4000, 10), 0.6)
        plant(x[:, :, 0], np.random.default_rng(seed))
        return x

    return draw


def _two_modes(x, rng):
    x += 4 * (np.cumsum(rng.random(x.shape) < 10 ** rng.uniform(-4, -1.5), axis=1) % 2)


def _one_stall(x, rng):
    start = rng.integers(500)
    x[1, start : start + rng.integers(30, 500)] = x[1, start]


def _shifted(x, rng):
    x[1] += rng.uniform(0.1, 0.8)


def _wider(x, rng):
    x[1] *= rng.uniform(1.1, 2)


LONG_RUNS = {
    "healthy": lambda seed: ar1(seed, (4, 4000, 10), (0.6, 0.8, 0.9, 0.97)[seed % 4]),
    "healthy and short": lambda seed: ar1(seed, (4, 1000, 10), (0.3, 0.6, 0.8)[seed % 3]),
    "one chain shifted by 0.1 to 0.8 sd": _with(_shifted),
    "one chain 1.1 to 2 times as wide": _with(_wider),
    "two modes, with a switch every 30 to 10,000 draws": _with(_two_modes),
    "one freeze of 30 to 500 draws": _with(_one_stall),
    "a shift and a freeze": _with(lambda x, rng: (_shifted(x, rng), _one_stall(x, rng))),
}
HOPELESS = {"look_for_modes", "mend_frozen", "mend_copies", "mend_nan", "mend_steps"}


def hopeless_rates(runs):
    """How often a run's first quarter is told that more draws will not help, and how often the whole then fails."""
    counts = {}
    for name, draw in LONG_RUNS.items():
        said = failed = 0
        for x in map(draw, range(runs)):
            findings = run_of(x=x[:, : x.shape[1] // 4]).mcmc.check().findings
            if HOPELESS & {finding.kind for finding in findings}:
                said, failed = said + 1, failed + (not run_of(x=x).mcmc.check().ok)
        counts[name] = said, failed
    return {**counts, "all": tuple(map(sum, zip(*counts.values())))}


def coverage(phi, batches, draws=10_000):
    """How often the mean plus or minus 1.96 MCSE covers zero, per method, over 250 elements a batch."""
    covered = {method: [] for method in METHODS}
    for seed in range(batches):
        run = run_of(x=ar1(seed, (4, draws, 250), phi)).mcmc
        for method in METHODS:
            with warnings.catch_warnings(action="ignore", category=xrmcmc.MCMCWarning):
                covered[method].append(abs(run.mean().x) < 1.96 * run.mcse(method=method).x)
    return {method: float(np.mean(hits)) for method, hits in covered.items()}


def weighted_coverage(phi, batches, draws=4000, shift=0.5, spread=0.9):
    """The same for standard normal chains weighted toward N(shift, spread**2): the mean, the sd and a quantile."""
    hits = {"mean": [], "sd": [], "quantile": []}
    for seed in range(250 * batches):
        x = ar1(seed, (4, draws), phi)
        run = run_of(x=x, log_weight__=0.5 * x**2 - 0.5 * ((x - shift) / spread) ** 2).mcmc
        row = run.summary(quantiles=0.9).loc["x"]
        hits["mean"].append(abs(row["mean"] - shift) < 1.96 * row["mcse_mean"])
        hits["sd"].append(abs(row["sd"] - spread) < 1.96 * row["mcse_sd"])
        hits["quantile"].append(abs(row["q90"] - shift - 1.281552 * spread) < 1.96 * run.mcse("quantile", prob=0.9).x)
    return {name: float(np.mean(own)) for name, own in hits.items()}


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
    print("told that more draws will not help, and failed when four times as long:", hopeless_rates(1000))
    for phi in (0.0, 0.5, 0.9):
        print(f"AR({phi}): Geweke sd {geweke_sd(phi):.3f}, coverage", coverage(phi, 16))
        print(f"AR({phi}), weighted: coverage", weighted_coverage(phi, 16))
    for elements in (1, 10):
        for phi in (0.8, 0.9, 0.95, 0.98, 0.99):
            ratios = draws_needed_ratios(phi, 200, elements)
            within = np.mean((ratios > 0.5) & (ratios < 2))
            print(f"draws_needed, {elements} elements, AR({phi}): median {np.nanmedian(ratios):.2f}, {within:.1%}")

"""Two workers against one on a likelihood of 5 ms: `python -m tests.benchmarks.workers [iterations]`.

The run is a fifth of the default length, to be quick, so starting the workers weighs five times as much.
Each time is of the whole call, with the start of the workers and the search for modes. The target is 1.7 times as fast.
The peer is emcee, in turn and with a pool of two forked processes, for the gain that a pool gives it.
"""

import multiprocessing
import sys
import time
import warnings

import numpy as np

import xrmcmc

SECONDS = 0.005


def log_density(x):
    """Burns CPU time under the interpreter lock, as a solver written in Python does."""
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        pass
    return -0.5 * np.sum((x - 2) ** 2)


def timed(call, *arguments, **options):
    began = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - began


def by_emcee(pool):
    import emcee

    walkers = np.random.default_rng(1).normal(size=(16, 3))
    emcee.EnsembleSampler(16, 3, log_density, pool=pool).run_mcmc(walkers, 40)


def main(iterations=200):
    warnings.simplefilter("ignore", xrmcmc.MCMCWarning)
    options = {"init": {"x": np.zeros(3)}, "seed": 1, "progress": False}
    xrmcmc.sample(lambda x: -x @ x, **options)  # Compiles the kernels, if they are not in the cache.
    options |= {"warmup": iterations, "draws": iterations}
    (one, alone), (two, together) = (timed(xrmcmc.sample, log_density, workers=n, **options) for n in (1, 2))
    assert one.identical(two)
    print(f"xrmcmc: one worker {alone:.1f} s, two {together:.1f} s, {alone / together:.2f} times as fast")
    with multiprocessing.Pool(2) as pool:
        alone, together = (timed(by_emcee, each)[1] for each in (None, pool))
    print(f"emcee, its pool started: one {alone:.1f} s, two {together:.1f} s, {alone / together:.2f} times as fast")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

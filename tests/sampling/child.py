"""A sampler for the tests to kill or interrupt: `python -m tests.sampling.child <job> [path]`."""

import os
import signal
import sys
import time
import warnings

import numpy as np

import xrmcmc
from tests.sampling import models
from xrmcmc.sampling import driver
from xrmcmc.sampling.storage import stream

CALLS = [0, None]  # Calls of the conditional so far, and the call at which to hang.


def draw_mu(rng, tau, z, y, sigma):
    CALLS[0] += 1
    if CALLS[0] == CALLS[1]:
        print("waiting", flush=True)
        time.sleep(60)
    variance = 1 / (1 / 25 + np.sum(sigma**-2))
    return rng.normal(variance * np.sum((y - tau * z) / sigma**2), variance**0.5)


def streamed(path, model=None, **options):
    steps = [xrmcmc.Gibbs("mu", draw_mu), xrmcmc.NUTS("z"), xrmcmc.Metropolis("tau")]
    model = model or models.eight_schools(gradient=True)
    return models.short(model, steps, **{"warmup": 120, "draws": 100, "to": path, **options})


def slow_in_numba(x, terms):
    total = 0.0
    for i in range(terms):
        total += np.sin(x + i)
    return -x * x / 2 + 1e-9 * total


def slow_in_python(x):
    CALLS[0] += 1
    time.sleep(60 * (CALLS[0] > 300))
    return -x * x / 2


def interrupt_each():
    """Say when each endless run is under way, and what it returned."""
    params = {"x": xrmcmc.Real()}
    show = driver.Progress.show

    def announce(self, done, *rest):
        if done > 5 and not getattr(self, "announced", False):
            self.announced = True
            print("sampling", flush=True)
        show(self, done, *rest)

    driver.Progress.show = announce
    for model in (
        xrmcmc.Model(params, log_density=lambda x: -x * x / 2),
        xrmcmc.Model(params, log_density=slow_in_python),
        xrmcmc.Model(params, log_density=slow_in_numba, data={"terms": 100_000}, jit=True),
    ):
        with warnings.catch_warnings(record=True) as caught:
            run = xrmcmc.sample(model, chains=2, warmup=0, draws=10**6, seed=1)
        print(run.attrs["status"], run.sizes["draw"], len(caught), flush=True)


def fall_asleep_in_workers():
    parent, calls = os.getpid(), []

    def log_density(x):
        calls.append(x)
        if os.getpid() != parent and len(calls) > 500:
            os.write(1, b"asleep\n")
            time.sleep(600)
        return -x * x / 2

    run = xrmcmc.sample(log_density, init={"x": 0.0}, warmup=0, draws=10**6, seed=1, workers=2)
    print(run.attrs["status"], run.sizes["draw"], flush=True)


def study(folder, *, hang_after=None, **options):
    """Six variants. Chains of the fourth can be made to hang, at a point that earlier checkpoints cover."""
    calls = []

    def log_likelihood(mu, y):
        calls.append(y[0])
        if hang_after and y[0] == 3 and calls.count(3) == hang_after:
            os.write(1, b"waiting\n")
            time.sleep(600)
        return -0.5 * (y - mu) ** 2

    variants = {
        ("ab"[i % 2], i // 2): xrmcmc.Model({"mu": xrmcmc.Real()}, log_likelihood=log_likelihood, data={"y": [i, 1.0]})
        for i in range(6)
    }
    return models.short(variants, factors=["prior", "replicate"], draws=200, to=folder, **options), calls


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
    if sys.argv[1] == "interrupt":
        interrupt_each()
    elif sys.argv[1] == "workers":
        fall_asleep_in_workers()
    elif sys.argv[1] == "study":
        stream.CHECKPOINT_SECONDS, driver.ROUND_SECONDS = 0, 0.001
        study(sys.argv[2], hang_after=1000, workers=int(sys.argv[3]))
    else:
        CALLS[1] = int(sys.argv[1])
        stream.CHECKPOINT_SECONDS, driver.ROUND_SECONDS = 0, 0.005
        streamed(os.fspath(sys.argv[2]), seed=None)

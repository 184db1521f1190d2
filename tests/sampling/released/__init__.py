"""Runs that xrmcmc 0.1.0 stored, and the calls that made them. Later releases must go on from them.

`python -m tests.sampling.released` writes such files with whichever release it imports. The runs hold a checksum
of these functions' code, so leave them as they are.
"""

import os
import warnings

import numpy as np

import xrmcmc

CALLS = [0, None]  # Calls of the conditional so far, and the call at which the process dies.
DATA = {"y": [1.2, -0.4, 2.9, 1.6], "patient_id": [90210, 10001, 60601, 73301]}


def log_prior(mu, sigma):
    return -mu @ mu / 8 - sigma


def log_likelihood(mu, sigma, y):
    return -np.log(sigma) - ((y - mu[0]) / sigma) ** 2 / 2


def value_and_gradient(mu, sigma, y):
    z, slope = (y - mu[0]) / sigma, -mu / 4
    slope[0] += z.sum() / sigma
    return -mu @ mu / 8 - sigma - 4 * np.log(sigma) - z @ z / 2, (slope, (z @ z - 4) / sigma - 1)


def draw_mu(rng, sigma, y):
    CALLS[0] += 1
    if CALLS[0] == CALLS[1]:
        os._exit(0)
    variance = 1 / np.array([1 / 4 + 4 / sigma**2, 1 / 4, 1 / 4, 1 / 4])
    return rng.normal(variance * [y.sum() / sigma**2, 0, 0, 0], variance**0.5)


def model(**options):
    """Four observations beside four months, by which 0.1.0 labelled them."""
    return xrmcmc.Model(
        {"mu": xrmcmc.Real(dims="month"), "sigma": xrmcmc.Real(lower=0)},
        **{
            "log_prior": log_prior,
            "log_likelihood": log_likelihood,
            "data": DATA,
            "coords": {"month": ["Jan", "Feb", "Mar", "Apr"]},
            **options,
        },
    )


MODELS = {
    "nuts": lambda: model(value_and_gradient=value_and_gradient),
    "metropolis": model,
    "streamed": model,
    "killed": model,
    "killed_in_warmup": model,
    "killed_in_kept_warmup": model,
}
STEPS = {name: xrmcmc.Gibbs("mu", draw_mu) for name in MODELS if name.startswith("killed")}
OPTIONS = {"metropolis": {"thin": 2, "keep_warmup": True}, "killed_in_kept_warmup": {"keep_warmup": True}}


def sample(name, to=None, target=None):
    options = {"chains": 2, "warmup": 60, "draws": 60, "seed": 1, **OPTIONS.get(name, {})}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The run has not converged", xrmcmc.MCMCWarning)
        return xrmcmc.sample(target or MODELS[name](), STEPS.get(name), to=to, **options)

"""Models that several tests and the benchmark share."""

import math
import warnings
from functools import cache

import numpy as np

import xrmcmc

SCHOOLS = [
    "Choate",
    "Deerfield",
    "Andover",
    "Exeter",
    "Hotchkiss",
    "Lawrenceville",
    "St. Paul's",
    "Mt. Hermon",
]
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def schools_prior(mu, tau, z):
    """mu ~ N(0, 5), tau ~ half-Cauchy(5), z ~ N(0, 1)."""
    return -0.5 * (mu / 5) ** 2 - math.log1p((tau / 5) ** 2) - 0.5 * np.sum(z * z)


def schools_likelihood(mu, tau, z, y, sigma):
    return -0.5 * ((y - mu - tau * z) / sigma) ** 2


def schools_gradient(mu, tau, z, y, sigma):
    error = (y - mu - tau * z) / sigma
    pull = error / sigma
    lp = -0.5 * (mu / 5) ** 2 - math.log1p((tau / 5) ** 2) - 0.5 * np.sum(z * z + error * error)
    return lp, (pull.sum() - mu / 25, np.sum(pull * z) - 2 * tau / (25 + tau * tau), tau * pull - z)


def eight_schools(*, gradient=False, **options):
    return xrmcmc.Model(
        {"mu": xrmcmc.Real(), "tau": xrmcmc.Real(lower=0), "z": xrmcmc.Real(dims="school")},
        **{
            "log_prior": schools_prior,
            "log_likelihood": schools_likelihood,
            "value_and_gradient": schools_gradient if gradient else None,
            "data": {"y": EFFECTS, "sigma": ERRORS},
            "coords": {"school": SCHOOLS},
            "dims": {"y": "school", "sigma": "school"},
            **options,
        },
    )


def logistic_data(rows=1000, coefficients=25):
    rng = np.random.default_rng(11)
    x = rng.normal(size=(rows, coefficients))
    x[:, 0] = 1
    y = rng.random(rows) < 1 / (1 + np.exp(-x @ rng.normal(0, 0.5, coefficients)))
    return {"x": x, "y": y.astype(float)}


def logistic_density(beta, x, y):
    """beta ~ N(0, 2.5)."""
    eta = x @ beta
    return y @ eta - np.sum(np.maximum(eta, 0) + np.log(1 + np.exp(-np.abs(eta)))) - beta @ beta / 12.5


def logistic_gradient(beta, x, y):
    eta = x @ beta
    odds = np.exp(-np.abs(eta))
    lp = y @ eta - np.sum(np.maximum(eta, 0) + np.log(1 + odds)) - beta @ beta / 12.5
    return lp, ((y - np.where(eta > 0, 1.0, odds) / (1 + odds)) @ x - beta / 6.25,)


def gaussian_data(size=100):
    """Neighbours correlate at 0.9, and sds run from 0.3 to 3."""
    index, sds = np.arange(size), np.geomspace(0.3, 3, size)
    precision = np.linalg.inv(0.9 ** np.abs(index[:, None] - index) * np.outer(sds, sds))
    return {"precision": (precision + precision.T) / 2}


def gaussian_density(theta, precision):
    return -0.5 * (theta @ (precision @ theta))


def gaussian_gradient(theta, precision):
    slope = -(precision @ theta)
    return 0.5 * (theta @ slope), (slope,)


def quietly(call, *arguments, **options):
    """For runs that are too short to converge, on purpose."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The run has not converged", xrmcmc.MCMCWarning)
        return call(*arguments, **options)


def short(model, steps=None, **options):
    return quietly(xrmcmc.sample, model, steps, **{"chains": 2, "warmup": 50, "draws": 40, "seed": 1, **options})


@cache
def compiled_schools(gradient):
    """Shared, so that the tests compile it once."""
    return eight_schools(gradient=gradient, jit=True)

"""Models that several tests and the benchmark share."""

import math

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
            **options,
        },
    )

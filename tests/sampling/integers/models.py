"""Models with latent integers, and their exact posteriors."""

import math

import numpy as np
from scipy.special import gammaln, softmax

from xrmcmc import Enumerate, Integer, Model, Real, Simplex

YEARS = np.arange(1851, 1962)
# Explosions in British coal mines, by year: Jarrett (1979), Biometrika 66(1).
DISASTERS = np.array(
    list(
        "454014340633402633545314415534252234213221111300"
        "101100310322011101010002100011023311211112420014"
        "000100000100101"
    ),
    int,
)


def change_point_likelihood(last, early, late, years, disasters):
    rate = np.where(years <= last, early, late)
    return disasters * np.log(rate) - rate


def change_point(**options):
    """`last` is the last year at the early rate. Both rates have unit exponential priors."""
    return Model(
        {"last": Integer(lower=1851, upper=1961), "early": Real(lower=0), "late": Real(lower=0)},
        log_prior=lambda early, late: -early - late,
        log_likelihood=change_point_likelihood,
        data={"years": YEARS, "disasters": DISASTERS},
        **options,
    )


def exact_change_point():
    """The probability of each year, with the rates integrated out."""
    before, years = np.cumsum(DISASTERS), np.arange(1, 112)
    sides = (before, years), (before[-1] - before, 111 - years)
    return softmax(sum(gammaln(count + 1) - (count + 1) * np.log(span + 1) for count, span in sides))


def sightings(sites, visits=4):
    rng = np.random.default_rng(3)
    return {"seen": rng.binomial(visits, 0.35 * (rng.random(sites) < 0.6)), "visits": visits}


def occupancy_prior(z, psi):
    occupied = z.sum()
    return occupied * math.log(psi) + (z.size - occupied) * math.log1p(-psi)


def occupancy_likelihood(z, p, seen, visits):
    return np.where(z == 1, seen * math.log(p) + (visits - seen) * math.log1p(-p), np.where(seen > 0, -np.inf, 0.0))


def occupancy_terms(z, psi, p, seen, visits):
    present = seen * math.log(p) + (visits - seen) * math.log1p(-p) + math.log(psi)
    return np.where(z == 1, present, np.where(seen > 0, -np.inf, math.log1p(-psi)))


def occupancy(sites, **options):
    """A site is occupied with probability psi, and each visit to it then finds the species with probability p."""
    share = Real(lower=0, upper=1)
    return Model(
        {"z": Integer(lower=0, upper=1, shape=sites), "psi": share, "p": share},
        **{"log_prior": occupancy_prior, "log_likelihood": occupancy_likelihood, "data": sightings(sites), **options},
    )


OCCUPANCY_STEP = Enumerate("z", occupancy_terms)


def exact_occupancy(seen, visits):
    """The means of psi, of p and of the share of occupied sites, by quadrature with the states summed out."""
    psi, p = np.meshgrid(*[np.arange(0.001, 1, 0.002)] * 2)
    missed, empty = psi * (1 - p) ** visits, np.sum(seen == 0)
    found = seen.size - empty
    lp = found * np.log(psi) + seen.sum() * np.log(p) + (found * visits - seen.sum()) * np.log1p(-p)
    weights = softmax(lp + empty * np.log(missed + 1 - psi))
    share = (found + empty * missed / (missed + 1 - psi)) / seen.size
    return {name: np.sum(weights * value) for name, value in (("psi", psi), ("p", p), ("z", share))}


def measurements(count):
    rng = np.random.default_rng(4)
    return {"y": rng.normal(rng.choice([-3.0, 0, 3], count, p=[0.3, 0.45, 0.25])), "centres": np.array([-3.0, 0, 3])}


def class_terms(z, share, mu, sigma, y):
    return np.log(share)[z] - ((y - mu[z]) / sigma) ** 2 / 2


def class_prior(z, share, mu, sigma, centres):
    return np.log(share)[z].sum() - np.sum((mu - centres) ** 2) / 2 - 3 * math.log(sigma) - sigma**-2


def class_likelihood(z, mu, sigma, y):
    return -math.log(sigma) - ((y - mu[z]) / sigma) ** 2 / 2


def latent_classes(count, **options):
    """Three normal classes, whose one precision has a unit exponential prior."""
    params = {"z": Integer(lower=0, upper=2, shape=count), "share": Simplex(shape=3), "mu": Real(shape=3)}
    return Model(
        {**params, "sigma": Real(lower=0)},
        **{"log_prior": class_prior, "log_likelihood": class_likelihood, "data": measurements(count), **options},
    )


CLASS_STEP = Enumerate("z", class_terms)

"""Posteriors whose modes' weights, or whose evidence, are known exactly."""

import math

import numpy as np
from scipy import stats

import xrmcmc

LIGHT = 0.3  # The weight of the mode at the origin, where chains start.


def two_modes(x, far):
    """Unit normals at the origin and at `far`."""
    near, other = math.log(LIGHT) - (x * x).sum() / 2, math.log(1 - LIGHT) - ((x - far) * (x - far)).sum() / 2
    return max(near, other) + math.log1p(math.exp(-abs(near - other)))


def two_modes_gradient(x, far):
    near, other = math.log(LIGHT) - (x * x).sum() / 2, math.log(1 - LIGHT) - ((x - far) * (x - far)).sum() / 2
    total = max(near, other) + math.log1p(math.exp(-abs(near - other)))
    return total, (math.exp(other - total) * far - x,)


def wide_prior(x, far):
    """It lies midway, so it leaves the weights as they are."""
    return -((x - far / 2) * (x - far / 2)).sum() / (2 * 20**2)


def bimodal(size, distance, form="density", **options):
    functions = {
        "density": {"log_density": two_modes},
        "gradient": {"value_and_gradient": two_modes_gradient},
        "prior": {"log_prior": wide_prior, "log_likelihood": two_modes},
    }
    data = {"far": np.full(size, distance / size**0.5)}
    return xrmcmc.Model({"x": xrmcmc.Real(shape=size)}, **functions[form], data=data, **options)


def bimodal_evidence(size, distance):
    return -size / 2 * math.log(1 + 20**2) - (distance / 2) ** 2 / (2 * (1 + 20**2))


def light_share(run):
    """The estimate of the light mode's weight, and its Monte Carlo error."""
    is_near = run.mcmc.derive(near=lambda d: 1.0 * (d["x"].sum("x_dim_0") < d["far"].sum() / 2)).select("near")
    return is_near.mean()["near"].item(), is_near.mcse()["near"].item()


def regression_data(count=20, outlier=0.0):
    rng = np.random.default_rng(3)
    x = np.column_stack([np.ones(count), rng.normal(size=count)])
    x[0, 1] = 3.0
    y = x @ [1.0, 2.0] + rng.normal(size=count)
    y[0] += outlier
    return {"x": x, "y": y}


def regression_prior(beta, variance):
    """beta ~ N(0, 25 variance) and variance ~ inverse gamma(3, 2), without their constants."""
    return -(beta * beta).sum() / (50 * variance) - 5 * np.log(variance) - 2 / variance


def regression_likelihood(beta, variance, x, y):
    return -((y - x @ beta) ** 2) / (2 * variance) - np.log(2 * np.pi * variance) / 2


def regression(data, **options):
    params = {"beta": xrmcmc.Real(shape=2), "variance": xrmcmc.Real(lower=0)}
    functions = {"log_prior": regression_prior, "log_likelihood": regression_likelihood}
    return xrmcmc.Model(params, **functions | options, data=data)


def regression_evidence(data, rows=slice(None)):
    """The exact log density of some of the observations, which is a multivariate t."""
    x, y = data["x"][rows], data["y"][rows]
    return stats.multivariate_t(np.zeros(len(y)), 2 / 3 * (np.eye(len(y)) + 25 * x @ x.T), df=6).logpdf(y)


def left_out_density(data, fold):
    """The exact log density of each observation in a fold, given those outside it."""
    others = np.setdiff1d(np.arange(len(data["y"])), fold)
    return np.array([regression_evidence(data, [*others, i]) for i in fold]) - regression_evidence(data, others)

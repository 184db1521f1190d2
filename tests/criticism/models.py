"""Exact draws from small models, with their data, replicates and log densities."""

import numpy as np
import xarray as xr
from scipy import special

import xrmcmc

CELLS = ("chain", "draw")
EACH = (*CELLS, "case")


def fitted(y, replicated, log_lik, **parameters):
    variables = {name: (EACH[: values.ndim], values) for name, values in parameters.items()}
    variables |= {"y_rep": (EACH, replicated), "log_lik": (EACH, log_lik), "y": ("case", y)}
    labels = {"chain": np.arange(log_lik.shape[0]), "draw": np.arange(log_lik.shape[1]), "case": np.arange(len(y))}
    return xrmcmc.combine(xr.Dataset(variables, labels), along="chain")


def regression(seed, size=200, shape=(2, 250), df=None, predictors=1):
    """A normal regression under the usual flat prior. With `df`, the data's noise is in truth Student's t."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(size), rng.normal(size=(size, predictors))])
    y = x.sum(axis=1) + (rng.normal(size=size) if df is None else rng.standard_t(df, size))
    estimate, (squares,), *_ = np.linalg.lstsq(x, y)
    sigma = np.sqrt(squares / rng.chisquare(size - x.shape[1], (*shape, 1)))
    beta = estimate + sigma * rng.multivariate_normal(np.zeros(x.shape[1]), np.linalg.inv(x.T @ x), shape)
    mu = beta @ x.T
    log_lik = -0.5 * ((y - mu) / sigma) ** 2 - np.log(sigma) - 0.5 * np.log(2 * np.pi)
    return fitted(y, rng.normal(mu, sigma), log_lik, a=beta[..., 0], sigma=sigma[..., 0], mu=mu)


def counts(seed, size=200, shape=(2, 250), rate=2.0, dispersion=None):
    """Poisson counts with known exposures. With `dispersion`, the data are in truth negative binomial."""
    rng = np.random.default_rng(seed)
    exposure = rng.uniform(0.5, 1.5, size)
    y = rng.poisson(rate * exposure * (1 if dispersion is None else rng.gamma(dispersion, 1 / dispersion, size)))
    rates = rng.gamma(1 + y.sum(), 1 / (0.1 + exposure.sum()), shape)
    mu = rates[..., None] * exposure
    return fitted(y, rng.poisson(mu), y * np.log(mu) - mu - special.gammaln(y + 1), rate=rates, mu=mu)


def binary(seed, size=200, shape=(2, 250), bend=0.0):
    """A logistic regression through the origin, drawn from a fine grid. With `bend`, the truth is not linear."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    y = 1.0 * (rng.random(size) < special.expit(1.5 * x + bend * (x**2 - 1)))
    slopes = np.linspace(-2, 6, 1500)
    chances = special.softmax(special.log_expit((2 * y - 1) * slopes[:, None] * x).sum(axis=1))
    slope = rng.choice(slopes, shape, p=chances) + rng.uniform(-0.0027, 0.0027, shape)
    mu = special.expit(slope[..., None] * x)
    return fitted(y, rng.random(mu.shape) < mu, np.log(np.where(y, mu, 1 - mu)), slope=slope, mu=mu)


def shifted_mean(prior_sd, observed, seed=0, shape=(4, 500)):
    """A mean with the prior N(0, prior_sd), and one observation whose sd is 1; and a parameter apart from both."""
    rng = np.random.default_rng(seed)
    precision = 1 + prior_sd**-2
    mu = rng.normal(observed / precision, precision**-0.5, shape)
    draws = {"mu": mu, "other": rng.normal(size=shape), "log_prior": -0.5 * (mu / prior_sd) ** 2}
    return xrmcmc.from_arrays(draws | {"log_lik": -0.5 * (observed - mu[..., None]) ** 2})


def study(seed, runs=200, shape=(2, 100), jacobian=True):
    """Rates drawn from the prior Gamma(3, 1), and their posteriors from two counts each.

    Sampling the log rate without its Jacobian divides the density by the rate, which takes 1 from the gamma's shape.
    """
    rng = np.random.default_rng(seed)
    truth = rng.gamma(3, size=runs)
    draws = rng.gamma((2 + jacobian + rng.poisson(2 * truth))[:, None, None], 1 / 3, (runs, *shape))
    return xr.Dataset({"rate": (("variant", *CELLS), draws)}, {"variant": [f"s{n}" for n in range(runs)]}), truth

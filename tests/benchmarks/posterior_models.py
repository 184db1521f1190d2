"""Posteriors as their users would write them: in PyMC, and some in plain NumPy too.

A function that takes `d` is one of posteriordb's, and `d` is its data. The others simulate their own.
"""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import special

import xrmcmc
from xrmcmc import Ordered, Real


def earnings(d):
    with pm.Model() as model:
        beta, sigma = pm.Flat("beta", shape=2), pm.HalfFlat("sigma")
        pm.Normal("earn", beta[0] + beta[1] * d["height"], sigma, observed=d["earn"])
    return model


def kilpisjarvi(d):
    with pm.Model() as model:
        alpha, beta = pm.Normal("alpha", d["pmualpha"], d["psalpha"]), pm.Normal("beta", d["pmubeta"], d["psbeta"])
        pm.Normal("y", alpha + beta * d["x"], pm.HalfFlat("sigma"), observed=d["y"])
    return model


def _lags(d):
    return np.column_stack([d["y"][d["K"] - lag : -lag] for lag in range(1, d["K"] + 1)])


def arK(d):
    with pm.Model() as model:
        alpha, beta = pm.Normal("alpha", 0, 10), pm.Normal("beta", 0, 10, shape=d["K"])
        pm.Normal("y", alpha + _lags(d) @ beta, pm.HalfCauchy("sigma", 2.5), observed=d["y"][d["K"] :])
    return model


def garch(d):
    with pm.Model() as model:
        mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1", 0, 1)
        beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
        pm.Potential("flat", pt.log(1 - alpha1))  # The reference's prior is flat on the triangle.
        first = pt.constant(d["sigma1"] ** 2, dtype="float64")
        later = pytensor.scan(
            lambda y, last, mu, alpha0, alpha1, beta1: alpha0 + alpha1 * (y - mu) ** 2 + beta1 * last,
            sequences=pt.as_tensor(d["y"][:-1]),
            outputs_info=first,
            non_sequences=[mu, alpha0, alpha1, beta1],
            return_updates=False,
        )
        pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=d["y"])
    return model


def gauss_mix(d):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
        pm.NormalMixture("y", w=pt.stack([theta, 1 - theta]), mu=mu, sigma=sigma, observed=d["y"])
    return model


def gp_pois(d):
    with pm.Model() as model:
        rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
        f_tilde = pm.Normal("f_tilde", shape=d["N"])
        cov = alpha**2 * pm.gp.cov.ExpQuad(1, rho)(d["x"][:, None].astype(float)) + 1e-10 * np.eye(d["N"])
        f = pm.Deterministic("f", pt.linalg.cholesky(cov) @ f_tilde)
        pm.Poisson("k", pt.exp(f), observed=d["k"])
    return model


def radon_mn(d):
    with pm.Model(coords={"county": np.arange(d["J"])}) as model:
        alpha_raw = pm.Normal("alpha_raw", dims="county")
        beta, mu_alpha = pm.Normal("beta", 0, 10), pm.Normal("mu_alpha", 0, 10)
        sigma_alpha, sigma_y = pm.HalfNormal("sigma_alpha", 1), pm.HalfNormal("sigma_y", 1)
        alpha = pm.Deterministic("alpha", mu_alpha + sigma_alpha * alpha_raw, dims="county")
        mu = alpha[d["county_idx"] - 1] + beta * d["floor_measure"]
        pm.Normal("log_radon", mu, sigma_y, observed=d["log_radon"])
    return model


SCHOOLS = {"y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), "se": np.array([15.0, 10, 16, 11, 9, 11, 10, 18])}


def schools():
    with pm.Model() as model:
        mu, tau, z = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), pm.Normal("z", shape=8)
        pm.Normal("y", mu + tau * z, SCHOOLS["se"], observed=SCHOOLS["y"])
    return model


def _binary():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1000, 12)) + 0.7 * rng.normal(size=(1000, 1))
    return {"x": x, "y": (rng.random(1000) < special.expit(x @ rng.normal(0, 0.5, 12) - 0.5)).astype(int)}


def logistic():
    d = _binary()
    with pm.Model() as model:
        alpha, beta = pm.Normal("alpha", 0, 5), pm.Normal("beta", 0, 2.5, shape=12)
        pm.Bernoulli("y", logit_p=alpha + pm.Data("x", d["x"]) @ beta, observed=d["y"])
    return model


def items():
    rng = np.random.default_rng(4)
    person, item = np.repeat(np.arange(60), 15), np.tile(np.arange(15), 60)
    y = rng.random(900) < special.expit(rng.normal(0, 1.2, 60)[person] - rng.normal(size=15)[item])
    with pm.Model() as model:
        ability = pm.HalfNormal("spread", 2) * pm.Normal("z", shape=60)
        pm.Bernoulli("y", logit_p=ability[person] - pm.Normal("difficulty", 0, 2, shape=15)[item], observed=y)
    return model


def counts():
    rng = np.random.default_rng(2)
    site, x = rng.integers(30, size=400), rng.normal(size=400)
    y = rng.negative_binomial(4, 4 / (4 + np.exp(1 + rng.normal(0, 0.5, 30)[site] + 0.3 * x)))
    with pm.Model() as model:
        effect = pm.ZeroSumNormal("effect", pm.HalfNormal("scale", 1), shape=30)
        rate = pt.exp(pm.Normal("alpha", 0, 3) + effect[site] + pm.Normal("beta", 0, 1) * x)
        pm.NegativeBinomial("y", mu=rate, alpha=pm.Gamma("shape", 2, 0.2), observed=y)
    return model


def slopes():
    rng = np.random.default_rng(3)
    subject, day = np.repeat(np.arange(18), 10), np.tile(np.arange(10.0), 18)
    own = rng.multivariate_normal([2.5, 0.1], [[0.06, 0.003], [0.003, 0.004]], 18)
    y = own[subject, 0] + own[subject, 1] * day + 0.25 * rng.standard_t(6, 180)
    with pm.Model() as model:
        root, _, _ = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
        own = pm.Normal("mean", 0, 5, shape=2) + pm.Normal("z", shape=(18, 2)) @ root.T
        mu = own[subject, 0] + own[subject, 1] * day
        pm.StudentT("y", nu=6, mu=mu, sigma=pm.Exponential("sigma", 1), observed=y)
    return model


def _normal(x, mu, sigma):
    return -0.5 * ((x - mu) / sigma) ** 2 - np.log(sigma) - 0.5 * np.log(2 * np.pi)


def _traced(params, log_prior, log_likelihood, data):
    return xrmcmc.Model(params, log_prior=log_prior, log_likelihood=log_likelihood, data=data, autodiff="pytensor")


def earnings_twin(d):
    def log_likelihood(beta, sigma, earn, height):
        return _normal(earn, beta[0] + beta[1] * height, sigma)

    return _traced({"beta": Real(shape=2), "sigma": Real(lower=0)}, None, log_likelihood, d)


def arK_twin(d):
    def log_prior(alpha, beta, sigma):
        return _normal(alpha, 0, 10) + _normal(beta, 0, 10).sum() - np.log1p((sigma / 2.5) ** 2)

    def log_likelihood(alpha, beta, sigma, y, lags):
        return _normal(y, alpha + lags @ beta, sigma)

    params = {"alpha": Real(), "beta": Real(shape=d["K"]), "sigma": Real(lower=0)}
    return _traced(params, log_prior, log_likelihood, {"y": d["y"][d["K"] :], "lags": _lags(d)})


def gauss_mix_twin(d):
    def log_prior(mu, sigma, theta):
        return np.sum(_normal(mu, 0, 2) + _normal(sigma, 0, 2)) + 4 * np.log(theta) + 4 * np.log1p(-theta)

    def log_likelihood(mu, sigma, theta, y):
        return np.logaddexp(np.log(theta) + _normal(y, mu[0], sigma[0]), np.log1p(-theta) + _normal(y, mu[1], sigma[1]))

    params = {"mu": Ordered(shape=2), "sigma": Real(lower=0, shape=2), "theta": Real(lower=0, upper=1)}
    return _traced(params, log_prior, log_likelihood, d)


def radon_mn_twin(d):
    def log_prior(alpha_raw, beta, mu_alpha, sigma_alpha, sigma_y):
        return -0.5 * (np.sum(alpha_raw**2) + (beta / 10) ** 2 + (mu_alpha / 10) ** 2 + sigma_alpha**2 + sigma_y**2)

    def log_likelihood(alpha_raw, beta, mu_alpha, sigma_alpha, sigma_y, county_idx, floor_measure, log_radon):
        alpha = mu_alpha + sigma_alpha * alpha_raw
        return _normal(log_radon, alpha[county_idx - 1] + beta * floor_measure, sigma_y)

    params = {"alpha_raw": Real(shape=d["J"]), "beta": Real(), "mu_alpha": Real()}
    return _traced(params | {"sigma_alpha": Real(lower=0), "sigma_y": Real(lower=0)}, log_prior, log_likelihood, d)


def schools_twin():
    def log_prior(mu, tau, z):
        return _normal(mu, 0, 5) - np.log1p((tau / 5) ** 2) - 0.5 * np.sum(z**2)

    def log_likelihood(mu, tau, z, y, se):
        return _normal(y, mu + tau * z, se)

    return _traced({"mu": Real(), "tau": Real(lower=0), "z": Real(shape=8)}, log_prior, log_likelihood, SCHOOLS)


def logistic_twin():
    def log_prior(alpha, beta):
        return _normal(alpha, 0, 5) + np.sum(_normal(beta, 0, 2.5))

    def log_likelihood(alpha, beta, x, y):
        return special.log_expit((2 * y - 1) * (alpha + x @ beta))

    return _traced({"alpha": Real(), "beta": Real(shape=12)}, log_prior, log_likelihood, _binary())


FROM_POSTERIORDB = [earnings, kilpisjarvi, arK, garch, gauss_mix, gp_pois, radon_mn]
SIMULATED = [schools, logistic, items, counts, slopes]
TWINS = {
    earnings: earnings_twin,
    arK: arK_twin,
    gauss_mix: gauss_mix_twin,
    radon_mn: radon_mn_twin,
    schools: schools_twin,
    logistic: logistic_twin,
}

import itertools

import numpy as np

import xrmcmc


def log_prior(mu, scale):
    return -0.5 * (mu / scale) ** 2


def log_likelihood(mu, y):
    return -0.5 * (y - mu) ** 2


models = {}
for scale, n, replicate in itertools.product([0.1, 0.5, 10.0], [5, 10, 20, 40], range(20)):
    data = {"scale": scale, "y": np.random.default_rng([n, replicate]).normal(1, 1, n)}
    models[scale, n, replicate] = xrmcmc.Model(
        {"mu": xrmcmc.Real()}, log_prior=log_prior, log_likelihood=log_likelihood, data=data, jit=True, log_lik=False
    )

study = xrmcmc.sample(models, factors=["scale", "n", "replicate"], to="study", target_ess=400, seed=1)
print(study.mcmc.check().ok)
table = study.mcmc.groupby(["scale", "n"]).calibration({"mu": 1.0})
print(table["bias"].unstack("n").round(1))

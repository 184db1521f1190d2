"""Pooled, unpooled and hierarchical eight schools: sampled, archived, reloaded, checked and compared."""

import tempfile
from pathlib import Path

import numpy as np

import xrmcmc

# Rubin (1981): the estimated effect of coaching in each school, and its standard error.
DATA = {"y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), "sigma": np.array([15.0, 10, 16, 11, 9, 11, 10, 18])}
SCHOOLS = {"school": list("ABCDEFGH")}


def normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def model(parameters, log_prior, log_likelihood):
    return xrmcmc.Model(
        parameters,
        log_prior=log_prior,
        log_likelihood=log_likelihood,
        data=DATA,
        coords=SCHOOLS,
        dims={"y": "school", "sigma": "school"},
    )


models = {
    "pooled": model(
        {"mu": xrmcmc.Real()},
        lambda mu: normal(mu, 0, 20),
        lambda mu, y, sigma: normal(y, mu, sigma),
    ),
    "unpooled": model(
        {"theta": xrmcmc.Real(dims="school")},
        lambda theta: normal(theta, 0, 20).sum(),
        lambda theta, y, sigma: normal(y, theta, sigma),
    ),
    "hierarchical": model(
        {"mu": xrmcmc.Real(), "tau": xrmcmc.Real(lower=0), "z": xrmcmc.Real(dims="school")},
        lambda mu, tau, z: normal(mu, 0, 20) + normal(tau, 0, 10) + normal(z, 0, 1).sum(),
        lambda mu, tau, z, y, sigma: normal(y, mu + tau * z, sigma),
    ),
}
lengths = {"pooled": 500, "unpooled": 1000, "hierarchical": 1500}

with tempfile.TemporaryDirectory() as folder:
    paths = {name: Path(folder) / f"{name}.nc" for name in models}
    for name, path in paths.items():
        xrmcmc.sample(models[name], draws=lengths[name], seed=1).mcmc.save(path)
    runs = xrmcmc.combine(paths)

rhat = runs.groupby("variant").map(lambda group: group.mcmc.warmup().split().rhat())
report = runs.mcmc.groupby("variant").check()
by_loo = xrmcmc.compare(runs)
by_dic = xrmcmc.compare(runs, criterion="dic", models=models)

print(rhat.max("school").to_pandas(), report, by_loo.to_string(), by_dic.to_string(), sep="\n\n")

"""Seven posteriors of posteriordb in NumPyro, sampled by us and by NumPyro's own NUTS.

    python -m tests.benchmarks.numpyro_models FOLDER [NAME ...]

The folder holds each posterior's data as `<name>.json`. The measure is the least bulk ESS per second of a whole warm
call: four chains of 1000 draws, with default settings, in 64 bits. NumPyro runs its chains in parallel,
or by the best of several `--methods`. Its second `MCMC.run` compiles its loop again, and that time counts.
The method "pmap" avoids that, by compiling a whole run of one chain once.
"""

import argparse
import json
import time
import warnings
from functools import partial
from pathlib import Path

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import numpy as jnp
from numpyro import sample
from numpyro.distributions import constraints
from numpyro.infer import MCMC, NUTS

import xrmcmc

METHODS = ("parallel", "sequential", "vectorized", "pmap")


def _flat(name, support=constraints.real, shape=()):
    return sample(name, dist.ImproperUniform(support, (), shape))


def earnings(d):
    beta, sigma = _flat("beta", shape=(2,)), _flat("sigma", constraints.positive)
    sample("earn", dist.Normal(beta[0] + beta[1] * d["height"], sigma), obs=d["earn"])


def kilpisjarvi(d):
    alpha = sample("alpha", dist.Normal(d["pmualpha"], d["psalpha"]))
    beta = sample("beta", dist.Normal(d["pmubeta"], d["psbeta"]))
    sample("y", dist.Normal(alpha + beta * d["x"], _flat("sigma", constraints.positive)), obs=d["y"])


def arK(d):
    lags = np.column_stack([d["y"][d["K"] - lag : -lag] for lag in range(1, d["K"] + 1)])
    alpha, beta = sample("alpha", dist.Normal(0, 10)), sample("beta", dist.Normal(0, 10).expand([d["K"]]))
    sample("y", dist.Normal(alpha + lags @ beta, sample("sigma", dist.HalfCauchy(2.5))), obs=d["y"][d["K"] :])


def garch(d):
    mu, alpha0 = _flat("mu"), _flat("alpha0", constraints.positive)
    alpha1 = _flat("alpha1", constraints.unit_interval)
    beta1 = sample("beta1", dist.Uniform(0, 1 - alpha1))
    numpyro.factor("flat", jnp.log(1 - alpha1))  # The reference's prior is flat on the triangle.

    def advance(variance, y):
        return alpha0 + alpha1 * (y - mu) ** 2 + beta1 * variance, variance

    sample("y", dist.Normal(mu, jnp.sqrt(jax.lax.scan(advance, d["sigma1"] ** 2, d["y"])[1])), obs=d["y"])


def gauss_mix(d):
    mu = _flat("mu", constraints.ordered_vector, (2,))
    numpyro.factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma, theta = sample("sigma", dist.HalfNormal(2).expand([2])), sample("theta", dist.Beta(5, 5))
    mixture = dist.MixtureSameFamily(dist.Categorical(jnp.stack([theta, 1 - theta])), dist.Normal(mu, sigma))
    sample("y", mixture, obs=d["y"])


def gp_pois(d):
    rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
    covariance = alpha**2 * jnp.exp(-0.5 * ((d["x"][:, None] - d["x"]) / rho) ** 2) + 1e-10 * np.eye(d["N"])
    f = numpyro.deterministic("f", jnp.linalg.cholesky(covariance) @ sample("f_tilde", dist.Normal().expand([d["N"]])))
    sample("k", dist.Poisson(jnp.exp(f)), obs=d["k"])


def radon_mn(d):
    beta, mu_alpha = sample("beta", dist.Normal(0, 10)), sample("mu_alpha", dist.Normal(0, 10))
    sigma_alpha, sigma_y = sample("sigma_alpha", dist.HalfNormal()), sample("sigma_y", dist.HalfNormal())
    with numpyro.plate("county", d["J"]):
        alpha = numpyro.deterministic("alpha", mu_alpha + sigma_alpha * sample("alpha_raw", dist.Normal()))
    mu = alpha[d["county_idx"] - 1] + beta * d["floor_measure"]
    sample("log_radon", dist.Normal(mu, sigma_y), obs=d["log_radon"])


MODELS = {model.__name__: model for model in (earnings, kilpisjarvi, arK, garch, gauss_mix, gp_pois, radon_mn)}


def read(folder, name):
    data = json.loads((folder / f"{name}.json").read_text())
    return {key: np.array(value) if isinstance(value, list) else value for key, value in data.items()}


def speed(call, names, seeds, clock):
    """The least bulk ESS per second over some seeds, after one call that compiles."""
    call(0)
    effective = seconds = 0.0
    for seed in range(1, seeds + 1):
        start = clock()
        draws = call(seed)
        seconds += clock() - start
        ess = xrmcmc.from_arrays({name: np.asarray(draws[name]) for name in names}).mcmc.ess()
        effective += min(float(ess[name].min()) for name in names)
    return effective / seconds


def compare(function, data, methods, seeds, clock):
    model = xrmcmc.Model.from_numpyro(function, data)
    calls = {"xrmcmc": lambda seed: xrmcmc.sample(model, seed=seed, progress=False)}

    def sampler(method):
        return MCMC(
            NUTS(function), num_warmup=1000, num_samples=1000, num_chains=4, chain_method=method, progress_bar=False
        )

    def call(kept, seed):
        mcmc = sampler("vectorized") if kept.chain_method == "vectorized" else kept  # That kind can run only once.
        mcmc.run(jax.random.key(seed), data)
        return jax.block_until_ready(mcmc.get_samples(group_by_chain=True))

    @jax.pmap
    def whole(key):
        mcmc = MCMC(NUTS(function), num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(key, data)
        return mcmc.get_samples()

    def at_once(seed):
        return jax.block_until_ready(whole(jax.random.split(jax.random.key(seed), 4)))

    calls |= {method: at_once if method == "pmap" else partial(call, sampler(method)) for method in methods}
    return {name: speed(call, model.parameter_names, seeds, clock) for name, call in calls.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS[:1], help="NumPyro's chain methods")
    parser.add_argument("--cpu", action="store_true", help="count CPU seconds, for a machine that is busy")
    options = parser.parse_args()
    numpyro.set_host_device_count(4)
    numpyro.enable_x64()
    warnings.simplefilter("ignore", xrmcmc.MCMCWarning)
    clock, rows = time.process_time if options.cpu else time.perf_counter, {}
    for name in options.names:
        rows[name] = compare(MODELS[name], read(options.folder, name), options.methods, options.seeds, clock)
        print(name, *(f"{sampler} {value:.0f}" for sampler, value in rows[name].items()), sep=", ", flush=True)
    table = pd.DataFrame(rows).T
    table["ratio"] = table["xrmcmc"] / table[list(options.methods)].max(axis=1)
    print(table.round(2).to_string(), f"\nGeometric mean: {np.exp(np.log(table['ratio']).mean()):.2f}")


if __name__ == "__main__":
    main()

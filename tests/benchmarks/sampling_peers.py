"""The benchmark's three posteriors for nutpie, JAGS and emcee. Each call returns its seconds and draws."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np

CHAINS, WARMUP = 4, 1000
CORES = min(CHAINS, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())


def pymc_model(name, data):
    import pymc as pm

    with pm.Model() as model:
        if name == "schools":
            mu, tau, z = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), pm.Normal("z", shape=8)
            pm.Normal("y", mu + tau * z, data["sigma"], observed=data["y"])
        elif name == "logistic":
            beta = pm.Normal("beta", 0, 2.5, shape=data["x"].shape[1])
            pm.Bernoulli("y", logit_p=data["x"] @ beta, observed=data["y"])
        else:
            theta = pm.Flat("theta", shape=len(data["precision"]))
            pm.Potential("density", -0.5 * pm.math.dot(theta, data["precision"] @ theta))
    return model


def compile_nutpie(name, data):
    import nutpie

    return nutpie.compile_pymc_model(pymc_model(name, data))


def run_nutpie(compiled, names, draws, seed, **options):
    """Timed: `nutpie.sample` on a model compiled beforehand."""
    import nutpie

    start = time.perf_counter()
    trace = nutpie.sample(
        compiled, chains=CHAINS, cores=CORES, tune=WARMUP, draws=draws, seed=seed,
        progress_bar=False, save_warmup=False, **options,
    )  # fmt: skip
    seconds = time.perf_counter() - start
    return seconds, np.concatenate([np.atleast_3d(trace.posterior[name].values) for name in names], axis=2)


JAGS_MODELS = {
    "schools": """mu ~ dnorm(0, 1 / 25)
        tau ~ dt(0, 1 / 25, 1) T(0, )
        for (j in 1:8) { z[j] ~ dnorm(0, 1)
                         y[j] ~ dnorm(mu + tau * z[j], 1 / sigma[j]^2) }""",
    "logistic": """for (k in 1:25) { beta[k] ~ dnorm(0, 1 / 6.25) }
        for (i in 1:length(y)) { y[i] ~ dbern(ilogit(inprod(x[i, ], beta))) }""",
    # With no data JAGS would not use MCMC at all. Even so it finds the conjugacy, and draws independently.
    "gaussian": """theta ~ dmnorm(zero, vague)
        observed ~ dmnorm(theta, precision)""",
    "occupancy": """psi ~ dbeta(1, 1)
        p ~ dbeta(1, 1)
        for (i in 1:length(seen)) { z[i] ~ dbern(psi)
                                    seen[i] ~ dbin(z[i] * p, 4) }""",
    # Sites with a sighting are known to be occupied. Saying so spares JAGS their states.
    "occupancy, split": """psi ~ dbeta(1, 1)
        p ~ dbeta(1, 1)
        for (i in 1:length(some)) { one[i] ~ dbern(psi)
                                    some[i] ~ dbin(p, 4) }
        for (i in 1:length(none)) { z[i] ~ dbern(psi)
                                    none[i] ~ dbin(ifelse(z[i], p, 0), 4) }""",
    "classes": """share ~ ddirch(c(1, 1, 1))
        precision ~ dgamma(1, 1)
        sigma <- 1 / sqrt(precision)
        for (k in 1:3) { mu[k] ~ dnorm(centres[k], 1) }
        for (i in 1:length(y)) { z[i] ~ dcat(share)
                                 y[i] ~ dnorm(mu[z[i]], precision) }""",
}


def _r_dump(values):
    return "".join(
        f'"{name}" <- structure(c({",".join(map(repr, array.ravel("F").tolist()))}), '
        f".Dim=c({','.join(map(str, array.shape))}))\n"
        for name, array in values.items()
    )


def run_jags(folder: Path, name, data, names, draws, seed, init=None):
    """Timed: the `jags` processes, one per core, from start to exit, with the draws monitored in memory.

    Writing the draws as text is not timed: a second run with the same seeds does that.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if name == "gaussian":
        zero = np.zeros(len(data["precision"]))
        data = {**data, "zero": zero, "observed": zero, "vague": 1e-8 * np.eye(zero.size)}
    (folder / "model.bug").write_text(f"model {{ {JAGS_MODELS[name]} }}")
    (folder / "data.R").write_text(_r_dump(data))
    groups = [range(first, CHAINS, CORES) for first in range(CORES)]
    for chain in range(CHAINS):
        (folder / f"init{chain}.R").write_text(
            f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {1 + CHAINS * seed + chain}\n'
            + _r_dump(init or {})
        )

    def run(write):
        for index, group in enumerate(groups):
            lines = ["load glm"] * (name == "logistic")
            lines += ['model in "model.bug"', 'data in "data.R"', f"compile, nchains({len(group)})"]
            lines += [f'parameters in "init{chain}.R", chain({k + 1})' for k, chain in enumerate(group)]
            lines += ["initialize", f"update {WARMUP}", *(f"monitor {each}" for each in names), f"update {draws}"]
            lines += [f"coda *, stem(out{index})"] * write
            (folder / f"script{index}").write_text("\n".join([*lines, "exit\n"]))
        start = time.perf_counter()
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        processes = [
            subprocess.Popen(["jags", f"script{index}"], cwd=folder, stdout=subprocess.DEVNULL, env=environment)
            for index in range(len(groups))
        ]
        if any([process.wait() for process in processes]):  # noqa: C419
            raise RuntimeError("JAGS failed")
        return time.perf_counter() - start

    seconds = run(write=False)
    run(write=True)
    files = [folder / f"out{i}chain{k + 1}.txt" for i, group in enumerate(groups) for k in range(len(group))]
    return seconds, np.array([np.loadtxt(file, usecols=1).reshape(-1, draws).T for file in files])


def run_emcee(log_density, start, steps, seed):
    """Timed: `run_mcmc`. The first fifth is warm-up, and walkers count as chains, which flatters emcee."""
    import emcee

    sampler = emcee.EnsembleSampler(*start.shape, log_density)
    sampler.random_state = np.random.RandomState(seed).get_state()
    began = time.perf_counter()
    sampler.run_mcmc(start, steps)
    return time.perf_counter() - began, sampler.get_chain(discard=steps // 5).swapaxes(0, 1)

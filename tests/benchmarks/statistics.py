"""Every statistic, small and large, beside the peers that do the same job or a stated baseline."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

import xrmcmc
from tests.benchmarks import inputs, rivals
from tests.benchmarks.harness import Row
from tests.benchmarks.rivals import arviz, numpyro

SAMPLE = ("chain", "draw")


def _per_element(run, folder):
    """Each call with its peers. A peer named "baseline" does less than the call, so it sets no floor."""
    d, x = run.mcmc, run.x.values
    pooled, r = x.reshape(-1, x.shape[2]), partial(rivals.r, values=x, folder=folder)
    half, ends = run.isel(draw=slice(500, None)), range(100, 1001, 100)
    discrete, energy = run.assign(z=(run.x[..., 0] > 0).astype(int)), run.assign(energy__=run.x[..., 0])
    states = discrete.z.values
    return {
        "summary": (d.summary, arviz(lambda az: az.summary(run)) | r("posterior", "summarise_draws(d)")),
        "summary(per_chain=True)": (
            partial(d.summary, per_chain=True),
            arviz(lambda az: [az.summary(run.isel(chain=[c])) for c in range(4)]),
        ),
        "check": (
            d.check,
            arviz(lambda az: az.diagnose(xr.DataTree.from_dict({"posterior": run}), show_diagnostics=False)),
        ),
        "warmup().split().rhat()": (lambda: d.warmup().split().rhat(), arviz(lambda az: az.rhat(half))),
        "rhat classic": (
            partial(d.rhat, method="classic"),
            arviz(lambda az: az.rhat(run, method="split")) | numpyro(lambda n: n.split_gelman_rubin(x)),
        ),
        "rhat coda": (
            partial(d.rhat, method="coda_upper"),
            r("coda", "gelman.diag(m, autoburnin=FALSE, multivariate=FALSE)"),
        ),
        "rhat_nested": (
            partial(d.rhat_nested, 2),
            arviz(lambda az: az.rhat_nested(run, method="identity", superchain_ids=[0, 0, 1, 1]))
            | r("posterior", "apply(a, 3, rhat_nested, c(1, 1, 2, 2))"),
        ),
        "rhat_multivariate": (d.rhat_multivariate, r("coda", "gelman.diag(m, autoburnin=FALSE)")),
        "variances": (
            d.variances,
            {"NumPy": lambda: (x.var(axis=1, ddof=1).mean(axis=0), x.mean(axis=1).var(axis=0, ddof=1))},
        ),
        "ess tail": (partial(d.ess, method="tail"), arviz(lambda az: az.ess(run, method="tail", prob=0.05))),
        "ess mean": (
            partial(d.ess, method="mean"),
            arviz(lambda az: az.ess(run, method="mean")) | numpyro(lambda n: n.effective_sample_size(x)),
        ),
        "ess sd": (partial(d.ess, method="sd"), arviz(lambda az: az.ess(run, method="sd"))),
        "ess quantile": (
            partial(d.ess, method="quantile", prob=0.1),
            arviz(lambda az: az.ess(run, method="quantile", prob=0.1)),
        ),
        "ess bda3": (partial(d.ess, method="bda3"), numpyro(lambda n: n.effective_sample_size(x))),
        "ess multichain, autocorr_time": (
            partial(d.ess, method="multichain"),
            numpyro(lambda n: n.autocorrelation(x, axis=1)),
        ),
        "ess spectral": (partial(d.ess, method="spectral"), r("coda", "effectiveSize(m)")),
        "mcse batch": (partial(d.mcse, method="batch"), r("coda", "batchSE(m, 31)")),
        "ess_multivariate": (d.select("x").ess_multivariate, {"baseline: np.cov": lambda: np.cov(pooled.T)}),
        "mcse sd": (partial(d.mcse, "sd"), arviz(lambda az: az.mcse(run, method="sd"))),
        "mcse quantile": (
            partial(d.mcse, "quantile", prob=0.1),
            arviz(lambda az: az.mcse(run, method="quantile", prob=0.1)),
        ),
        "autocorr": (
            d.autocorr,
            arviz(lambda az: run.azstats.autocorr(dim="draw")) | numpyro(lambda n: n.autocorrelation(x, axis=1)),
        ),
        "running": (
            partial(d.running, "rhat", at=ends),
            arviz(lambda az: [az.rhat(run.isel(draw=slice(end))) for end in ends]),
        ),
        "bfmi": (energy.mcmc.bfmi, arviz(lambda az: az.bfmi(energy[["energy__"]], var_names="energy__"))),
        "mean": (d.mean, arviz(lambda az: az.mean(run, round_to="none"))),
        "sd": (d.sd, arviz(lambda az: az.std(run, round_to="none"))),
        "median": (d.median, arviz(lambda az: az.median(run, round_to="none"))),
        "quantile": (
            partial(d.quantile, [0.1, 0.9]),
            {"xarray": lambda: run.quantile([0.1, 0.9], SAMPLE, skipna=False)},
        ),
        "interval": (d.interval, arviz(lambda az: az.eti(run, prob=0.95))),
        "interval hdi": (
            partial(d.interval, kind="hdi"),
            arviz(lambda az: az.hdi(run, prob=0.95)) | numpyro(lambda n: n.hpdi(pooled, 0.95)),
        ),
        "cov": (d.cov, r("R", "cov(as.matrix(m))") | {"pandas": pd.DataFrame(pooled).cov}),
        "corr": (d.corr, r("coda", "crosscorr(m)") | {"pandas": pd.DataFrame(pooled).corr}),
        "expect": (partial(d.expect, lambda d: d.x > 0), arviz(lambda az: ((run > 0).mean(SAMPLE), az.mcse(run > 0)))),
        "predict": (
            partial(d.predict, lambda rng, x: rng.normal(x)),
            {"baseline: a bare loop": lambda: [rng.normal(row) for rng in [np.random.default_rng()] for row in pooled]},
        ),
        "transitions": (
            partial(discrete.mcmc.transitions, "z"),
            {"pandas": lambda: pd.crosstab(states[:, :-1].ravel(), states[:, 1:].ravel(), normalize="index")},
        ),
        "to_dataframe": (d.to_dataframe, arviz(lambda az: az.dataset_to_dataframe(run))),
    }


def rows(folder):
    for elements in (10, 500):
        for name, (ours, peers) in _per_element(inputs.simulated(4, 1000, elements), folder).items():
            floor = None if any(peer.startswith("baseline") for peer in peers) else 2
            yield Row(name, f"4 x 1,000 x {elements}", ours, peers, floor)
    for elements in (3, 100):
        run = inputs.simulated(4, 5000, elements)
        for name, test in {"geweke": "geweke", "heidelberger_welch": "heidel", "raftery_lewis": "raftery"}.items():
            peer = rivals.r("coda", f"{test}.diag(m)", run.x.values, folder)
            yield Row(name, f"4 x 5,000 x {elements}", getattr(run.mcmc, name), peer, 20 if elements == 100 else 2)
    for observations in (20, 5000):
        yield from _criteria(observations, folder)


def _criteria(observations, folder):
    runs = {name: inputs.with_log_likelihood(observations, seed) for seed, name in enumerate("ab")}
    trees = {
        name: xr.DataTree.from_dict({"posterior": run[["mu"]], "log_likelihood": run[["log_lik"]]})
        for name, run in runs.items()
    }
    run, title = runs["a"], f"4 x 1,000 x {observations:,}"
    r = partial(rivals.r, values=run.log_lik.values, folder=folder)
    peers = arviz(lambda az: az.loo(trees["a"], pointwise=True)) | r("loo", "loo(a)")
    yield Row("loo", title, run.mcmc.loo, peers, 5 if observations > 20 else 2)
    yield Row("waic", title, run.mcmc.waic, r("loo", "waic(a)"))
    baseline = {"baseline: xarray's sum": lambda: run.log_lik.sum("log_lik_0").var()}
    yield Row("dic", title, run.mcmc.dic, baseline, None)
    yield Row("compare", f"2 runs of {title}", partial(xrmcmc.compare, runs), arviz(lambda az: az.compare(trees)))

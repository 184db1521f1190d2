"""Centring a predictor leaves a regression's conclusions alone, and frees a one-at-a-time sampler.

The default step learns the correlation in warm-up, so it copes either way.
"""

import warnings

import numpy as np
import pandas as pd

import xrmcmc


def log_likelihood(intercept, slope, x, y):
    return -0.5 * (y - intercept - slope * x) ** 2


def main():
    rng = np.random.default_rng(1)
    age = rng.uniform(40, 60, 50)
    y = 2 + 0.3 * age + rng.normal(size=50)
    rows = {}
    for form, x in {"raw": age, "centred": age - age.mean()}.items():
        params = {"intercept": xrmcmc.Real(), "slope": xrmcmc.Real()}
        model = xrmcmc.Model(params, log_likelihood=log_likelihood, data={"x": x, "y": y})
        for name, steps in {"one at a time": xrmcmc.Slice(list(params)), "default": None}.items():
            with warnings.catch_warnings(action="ignore", category=xrmcmc.MCMCWarning):  # One of them fails.
                run = xrmcmc.sample(model, steps, warmup=500, seed=1)
            slope = run.mcmc.summary().loc["slope"]
            correlation = run.mcmc.corr().loc["intercept", "slope"]
            rows[form, name] = {"slope": slope["mean"], "correlation": correlation, "ess": slope["ess_bulk"]}
    table = pd.DataFrame(rows).T.rename_axis(["predictor", "steps"])
    print(table.round(3))
    return table


if __name__ == "__main__":
    main()

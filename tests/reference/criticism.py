"""A small regression with an outlier, and ArviZ 1.x's LOO-PIT, sensitivity and R-squared for it.

Run from the project's root, with ArviZ 1.x: python -m tests.reference.criticism. Then run criticism.R in this folder.
"""

import json

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from tests.simulate import REFERENCE, ar1

X = np.linspace(-1.5, 1.5, 10)
Y = np.array([-2.1, -1.2, -1.5, 0.3, -0.2, 2.9, 0.4, 1.6, 1.1, 2.4])
CELLS = ("chain", "draw")


def write_draws():
    noise = ar1(1, (4, 250, 3), 0.3)
    a, b, sigma = 0.37 + 0.3 * noise[..., 0], 1.3 + 0.3 * noise[..., 1], np.exp(0.2 * noise[..., 2])
    replicated = np.random.default_rng(2).normal(a[..., None] + b[..., None] * X, sigma[..., None])
    columns = {"a": a, "b": b, "sigma": sigma, **{f"y{i}": replicated[..., i] for i in range(len(X))}}
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    table.to_csv(REFERENCE / "criticism.csv.gz", index=False, float_format="%.5g")


def tree():
    """The stored draws in ArviZ's groups."""
    table = pd.read_csv(REFERENCE / "criticism.csv.gz").to_numpy().reshape(4, 250, -1)
    a, b, sigma, replicated = *np.moveaxis(table[..., :3], -1, 0), table[..., 3:]
    mu, each = a[..., None] + b[..., None] * X, (*CELLS, "case")
    groups = {
        "posterior": {"a": (CELLS, a), "b": (CELLS, b), "sigma": (CELLS, sigma), "mu": (each, mu)},
        "posterior_predictive": {"y": (each, replicated)},
        "log_likelihood": {"y": (each, stats.norm.logpdf(Y, mu, sigma[..., None]))},
        "log_prior": {"a": (CELLS, stats.norm.logpdf(a, 0, 5)), "b": (CELLS, stats.norm.logpdf(b, 0, 0.7))},
        "observed_data": {"y": ("case", Y)},
    }
    labels = {"chain": np.arange(4), "draw": np.arange(250), "case": np.arange(len(X))}
    datasets = {name: xr.Dataset(variables) for name, variables in groups.items()}
    return xr.DataTree.from_dict(
        {n: d.assign_coords({dim: labels[dim] for dim in d.dims}) for n, d in datasets.items()}
    )


def write_expected():
    import arviz as az

    data = tree()
    sensitivity = az.psense_summary(data, round_to=10)
    per_draw = {
        "residual": az.residual_r2(data, pred_mean="mu", obs_name="y", summary=False),
        "model": az.bayesian_r2(data, pred_mean="mu", scale="sigma", summary=False),
        "loo": az.loo_r2(data, var_name="y", summary=False),
    }
    expected = {
        "arviz": az.__version__,
        "loo_pit": az.loo_pit(data)["y"].values.tolist(),
        "loo_mean": az.loo_expectations(data, var_name="y")[0].values.tolist(),
        "sensitivity": sensitivity[["prior", "likelihood"]].to_dict(),
        "sensitivity_to_a": az.psense_summary(data, prior_var_names=["a"], round_to=10)["prior"].to_dict(),
        "r2": {kind: [float(np.mean(each)), float(np.std(each, ddof=1))] for kind, each in per_draw.items()},
    }
    (REFERENCE / "criticism.expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    write_draws()
    write_expected()

"""Five overdispersed chains take small steps on a standard bivariate normal, and R-hat falls as they run.

At each length the first half is dropped and the rest split. The true 95% interval is -1.96 to 1.96.
"""

import warnings

import pandas as pd

import xrmcmc

STARTS = [[-2.5, -2.5], [-2.5, 2.5], [2.5, -2.5], [2.5, 2.5], [0.0, 0.0]]


def log_density(theta):
    return -0.5 * theta @ theta


def main():
    with warnings.catch_warnings(action="ignore", category=xrmcmc.MCMCWarning):  # Slow on purpose.
        run = xrmcmc.sample(
            log_density,
            xrmcmc.Metropolis("theta", scale=0.2),
            init=[{"theta": start} for start in STARTS],
            chains=5,
            warmup=0,
            draws=40_000,
            seed=4,
        )
    rows = {}
    for iterations in (50, 500, 2000, 5000, 40_000):
        kept = run.isel(draw=slice(iterations)).mcmc.warmup()
        rhat, interval = kept.split().rhat(method="classic")["theta"], kept.interval(0.95)["theta"]
        for index in (0, 1):
            lower, upper = interval.sel(theta_dim_0=index).values
            rows[iterations, f"theta[{index}]"] = {"lower": lower, "upper": upper, "rhat": float(rhat[index])}
    table = pd.DataFrame(rows).T.rename_axis(["iterations", "parameter"])
    print(table.round(2))
    return table


if __name__ == "__main__":
    main()

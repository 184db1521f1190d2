"""A random walk on the posterior of 55 successes in 91 trials, which is exactly Beta(56, 37).

Shows the acceptance rate, burn-in from extreme starts, and the posterior beside maximum likelihood.
"""

import math
import warnings

import xrmcmc


def log_likelihood(p, successes, trials):
    return successes * math.log(p) + (trials - successes) * math.log(1 - p)


def main():
    # With no log_prior, the prior is flat between the bounds.
    model = xrmcmc.Model(
        {"p": xrmcmc.Real(lower=0, upper=1)}, log_likelihood=log_likelihood, data={"successes": 55, "trials": 91}
    )
    walk = xrmcmc.Metropolis("p", scale=0.05)

    one = xrmcmc.sample(model, walk, chains=1, warmup=0, draws=5000, init={"p": 0.5}, seed=1)
    acceptance, mean = float(one["accepted__"].mean()), float(one["p"].mean())
    print(f"Acceptance rate {acceptance:.3f}; mean {mean:.3f}, exactly {56 / 93:.3f}")

    with warnings.catch_warnings(action="ignore", category=xrmcmc.MCMCWarning):  # Burn-in is left in on purpose.
        two = xrmcmc.sample(model, walk, chains=2, warmup=0, draws=5000, init=[{"p": 0.05}, {"p": 0.95}], seed=3)
    early = float(two.isel(draw=slice(50)).mcmc.rhat(method="classic", split=False)["p"])
    late = float(two.mcmc.warmup(500).rhat(method="classic", split=False)["p"])
    print(f"R-hat {early:.3f} on the first 50 draws, {late:.3f} after a burn-in of 500")

    table = model.maximum_likelihood(two.mcmc.warmup(500).data)
    print(table.round(4))
    return {"acceptance": acceptance, "mean": mean, "early_rhat": early, "late_rhat": late, "table": table}


if __name__ == "__main__":
    main()

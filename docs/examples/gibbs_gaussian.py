"""Two samplers that need no density, only a way to draw the next value.

An autoregression forgets its start and settles on N(0, 1). A Gibbs sampler of a bivariate Gaussian
mixes at once when the correlation is 0, and crawls when it is 0.99.
"""

import warnings

import xrmcmc


def next_theta(rng, theta):
    return rng.normal(0.5 * theta, 0.75**0.5)


def first_given_second(rng, second, rho):
    return rng.normal(rho * second, (1 - rho**2) ** 0.5)


def second_given_first(rng, first, rho):
    return rng.normal(rho * first, (1 - rho**2) ** 0.5)


def forgetting():
    """The mean and variance over 400 chains that all start at 10, draw by draw."""
    model = xrmcmc.Model({"theta": xrmcmc.Real()})
    step = xrmcmc.Gibbs("theta", next_theta)
    theta = xrmcmc.sample(model, step, chains=400, warmup=0, draws=12, init={"theta": 10.0}, seed=1)["theta"]
    return theta.mean("chain").to_dataset(name="mean").assign(variance=theta.var("chain")).to_dataframe()


def lag_one_autocorrelation(rho):
    model = xrmcmc.Model({"first": xrmcmc.Real(), "second": xrmcmc.Real()}, data={"rho": rho})
    steps = [xrmcmc.Gibbs("first", first_given_second), xrmcmc.Gibbs("second", second_given_first)]
    run = xrmcmc.sample(model, steps, chains=1, warmup=0, draws=2000, init={"first": 0, "second": 0}, seed=3)
    return float(run.mcmc.autocorr(max_lag=1)["first"].sel(lag=1))


def main():
    with warnings.catch_warnings(action="ignore", category=xrmcmc.MCMCWarning):  # Too short on purpose.
        moments = forgetting()
        autocorrelations = {rho: lag_one_autocorrelation(rho) for rho in (0.0, 0.99)}
    print(moments.round(2))
    for rho, value in autocorrelations.items():
        print(f"Correlation {rho}: lag-1 autocorrelation {value:.3f}, in theory {rho**2:.3f}")
    return moments, autocorrelations


if __name__ == "__main__":
    main()

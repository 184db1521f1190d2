"""Every step and every kind of parameter, plain and compiled, against exact posteriors.

Errors are judged by the spread between independent chains, so none of our own estimators is involved.
"""

import math
from functools import cache

import numpy as np
import pytest
from scipy import stats

import xrmcmc
from tests.sampling.models import quietly
from xrmcmc import (
    NUTS,
    Correlation,
    Covariance,
    Enumerate,
    Gibbs,
    Integer,
    Metropolis,
    Model,
    Ordered,
    Real,
    Simplex,
    Slice,
)

CHAINS = 16
PARAMS = {
    "free": Real(),
    "above": Real(lower=1),
    "below": Real(upper=2),
    "between": Real(lower=1, upper=3),
    "shares": Simplex(shape=3),
    "rising": Ordered(shape=3),
    "count": Integer(lower=0),
}
CONTINUOUS = list(PARAMS)[:-1]


class OrderStatistic(stats.rv_continuous):
    """The k-th smallest of three standard normals."""

    def _stats(self, k):
        mean = (k - 2) * 1.5 / math.pi**0.5
        return mean, 1 + np.where(k == 2, -1, 0.5) * 3**0.5 / math.pi - mean**2, None, None

    def _ppf(self, q, k):
        return stats.norm.ppf(stats.beta.ppf(q, k, 4 - k))

    def _cdf(self, x, k):
        return stats.beta.cdf(stats.norm.cdf(x), k, 4 - k)


# Each element as a function of the run, with its exact distribution.
EXACT = {
    "free": (lambda run: run["free"], stats.norm(1, 2)),
    "above": (lambda run: run["above"] - 1, stats.gamma(3)),
    "below": (lambda run: 2 - run["below"], stats.gamma(2, scale=0.5)),
    "between": (lambda run: (run["between"] - 1) / 2, stats.beta(2, 5)),
    **{f"shares{i}": (lambda run, i=i: run["shares"][..., i], stats.beta(2 + i, 7 - i)) for i in range(3)},
    **{f"rising{i}": (lambda run, i=i: run["rising"][..., i], OrderStatistic(a=-9, b=9)(i + 1)) for i in range(3)},
    "count": (lambda run: run["count"], stats.poisson(4)),
}


def log_density(free, above, below, between, shares, rising, count):
    lp = -((free - 1) ** 2) / 8 + 2 * math.log(above - 1) - above + math.log(2 - below) + 2 * below
    lp += math.log(between - 1) + 4 * math.log(3 - between) + count * math.log(4) - math.lgamma(count + 1)
    for i in range(3):
        lp += (1 + i) * math.log(shares[i]) - rising[i] ** 2 / 2
    return lp


def gradients(free, above, below, between, shares, rising):
    slope = 1 / (between - 1) - 4 / (3 - between)
    return (1 - free) / 4, 2 / (above - 1) - 1, 2 - 1 / (2 - below), slope, np.arange(1, 4) / shares, -rising, 0.0


def draw_scalars(rng):
    return rng.normal(1, 2), 1 + rng.gamma(3), 2 - rng.gamma(2, 0.5), 1 + 2 * rng.beta(2, 5), rng.poisson(4)


def draw_shares(rng):
    sizes = np.array([rng.gamma(2), rng.gamma(3), rng.gamma(4)])
    return sizes / sizes.sum()


def draw_rising(rng, rising):
    """One element at a time between its neighbours, by rejection. It writes to its own copy."""
    for i in range(3):
        for _ in range(20):
            new = rng.normal(0, 1)
            if (i == 0 or rising[i - 1] < new) and (i == 2 or new < rising[i + 1]):
                rising[i] = new
                break
    return rising


def propose_lopsided(rng, above, count):
    factor, up = math.exp(rng.normal(0, 0.8)), rng.random() < 0.7
    return 1 + (above - 1) * factor, count + (1 if up else -1), math.log(factor * (3 / 7 if up else 7 / 3))


def propose_shares(rng, shares):
    """Independently of the present value, from Dirichlet(2, 2, 2)."""
    new = np.array([rng.gamma(2), rng.gamma(2), rng.gamma(2)])
    new /= new.sum()
    return new, math.log(shares.prod() / new.prod())


SCALARS = ["free", "above", "below", "between", "count"]
SWEEPS = {
    "adapted": [Metropolis(list(PARAMS))],
    "slice": [Slice(list(PARAMS))],
    "nuts": [NUTS(CONTINUOUS)],
    "dense nuts": [NUTS(CONTINUOUS, metric="dense")],
    "gibbs": [Gibbs(SCALARS, draw_scalars), Gibbs("shares", draw_shares), Gibbs("rising", draw_rising)],
    "textbook": [
        *(Metropolis(name, scale) for name, scale in zip(SCALARS, (4, 3, 1.2, 0.7, 4))),
        *[Metropolis("rising", scale=0.7)] * 3,
    ],
    "hastings": [
        *[Metropolis(["above", "count"], proposal=propose_lopsided)] * 4,
        Metropolis("shares", proposal=propose_shares),
    ],
    "overlapping": [
        NUTS(CONTINUOUS),
        Gibbs("shares", draw_shares),
        Slice(["above", "shares", "count"]),
        Metropolis(["between", "rising"], scale=0.3),
        Metropolis(["rising", "below", "count"]),
    ],
}


@cache
def model(jit):
    density, slopes = log_density, gradients
    if jit:
        import numba

        density, slopes = numba.njit(density), numba.njit(slopes)

    def value_and_gradient(free, above, below, between, shares, rising, count):
        lp = density(free, above, below, between, shares, rising, count)
        return lp, slopes(free, above, below, between, shares, rising)

    return Model(PARAMS, log_density=log_density, value_and_gradient=value_and_gradient, jit=jit)


@cache
def truths(exact):
    return exact.mean(), exact.var(), [(q, exact.cdf(q)) for q in exact.ppf([0.05, 0.95])]


def wrong_elements(run, elements=EXACT):
    """The elements whose mean, variance or tail probabilities lie beyond Monte Carlo error."""
    limit = stats.t.isf(0.005 / (4 * len(EXACT) * 2 * len(SWEEPS)), CHAINS - 1)
    wrong = set()
    for name, (pick, exact) in elements.items():
        x, (mean, variance, tails) = pick(run).values, truths(exact)
        z = (x - mean) / variance**0.5
        for errors in (
            z,
            z**2 - 1,
            *((x <= quantile) - probability for quantile, probability in tails if probability < 1),
        ):
            if abs(stats.ttest_1samp(errors.mean(axis=1), 0).statistic) > limit:
                wrong.add(name)
        assert z.mean(axis=1).std() / CHAINS**0.5 < 0.08, f"{name} mixes too slowly for the test to see an error"
    return wrong


def draw(target, steps, draws):
    warmup = 1000 if target.jit else 150  # Only a long warm-up fits skews and correlations.
    return quietly(xrmcmc.sample, target, steps, chains=CHAINS, warmup=warmup, draws=draws, seed=1)


@pytest.mark.parametrize("jit", [False, True], ids=["plain", "compiled"])
@pytest.mark.parametrize("sweep", SWEEPS)
def test_draws_follow_the_exact_posterior(sweep, jit):
    run = draw(model(jit), SWEEPS[sweep], 6000 if jit else 300)
    assert not wrong_elements(run)
    assert run["count"].dtype == np.int64
    last = {name: run[name].values[0, -1] for name in PARAMS}
    assert run["lp__"].values[0, -1] == pytest.approx(log_density(**last), rel=1e-12)


# Matrices and bounded integers, in a model of their own so that the one above stays quick. `tied` is LKJ(2), and
# `spread` is Wishart with 6 degrees of freedom. `level` is binomial and moves `shift`, which moves `states`.
SCALE = np.array([[4.0, 1.2, -0.2], [1.2, 1, 0.1], [-0.2, 0.1, 0.25]])
FURTHER_PARAMS = {
    "tied": Correlation(shape=3),
    "spread": Covariance(shape=3),
    "level": Integer(lower=0, upper=8),
    "shift": Real(),
    "states": Integer(lower=0, upper=1, shape=4),
}
SMOOTH = ["tied", "spread", "shift"]


def along(run, direction):
    """A Wishart matrix's quadratic form in any direction is a multiple of chi-square."""
    form = (run["spread"] * np.outer(direction, direction)).sum(run["spread"].dims[2:])
    return form / (direction @ SCALE @ direction)


def residual_states(run):
    """Uniform if each state is 1 with probability logistic(shift - 3), by a randomised probability transform."""
    chance = 1 / (1 + np.exp(3 - run["shift"]))
    count = run["states"].sum("states_dim_0")
    below, at = stats.binom.cdf(count - 1, 4, chance), stats.binom.pmf(count, 4, chance)
    return count.copy(data=below + at * np.random.default_rng(0).random(count.shape))


FURTHER_EXACT = {
    **{
        f"tied{i}{j}": (lambda run, i=i, j=j: (run["tied"][..., i, j] + 1) / 2, stats.beta(2.5, 2.5))
        for i, j in ((0, 1), (2, 0), (2, 1))
    },
    **{
        f"spread{index}": (lambda run, direction=direction: along(run, np.array(direction)), stats.chi2(6))
        for index, direction in enumerate([(1, 0, 0), (0, 0, 1), (1, -2, 0), (1, 1, 4)])
    },
    "level": (lambda run: run["level"], stats.binom(8, 0.4)),
    "shift": (lambda run: run["shift"] - run["level"], stats.norm(0, 2)),
    "states": (residual_states, stats.uniform()),
}


def state_terms(states, shift):
    return states * (shift - 3) - math.log1p(math.exp(shift - 3))


def further_density(tied, spread, level, shift, states, inverse):
    lp = -(inverse * spread).sum() / 2
    for m in (tied, spread):  # Each has its determinant to the power of 1.
        lp += np.log(
            m[0, 0] * (m[1, 1] * m[2, 2] - m[1, 2] ** 2)
            - m[0, 1] * (m[1, 0] * m[2, 2] - 2 * m[1, 2] * m[2, 0])
            - m[1, 1] * m[0, 2] ** 2
        )
    lp += level * math.log(0.4 / 0.6) - math.lgamma(level + 1) - math.lgamma(9 - level) - (shift - level) ** 2 / 8
    return lp + states.sum() * (shift - 3) - 4 * math.log1p(math.exp(shift - 3))


def draw_spread(rng):
    return stats.wishart.rvs(6, SCALE, random_state=rng)


FURTHER_SWEEPS = {
    "adapted": [Enumerate(["level", "states"]), Metropolis(SMOOTH)],
    "slice": [Slice(SMOOTH), Enumerate("states", state_terms)],
    "nuts": [NUTS(SMOOTH), Enumerate("states", state_terms)],
    "overlapping": [
        Gibbs("spread", draw_spread),
        NUTS(SMOOTH),
        Metropolis(["tied", "spread", "level"]),
        Enumerate("level"),
    ],
}


@cache
def further_model(jit):
    density = further_density
    if jit:
        import numba

        density = numba.njit(density)

    def value_and_gradient(tied, spread, level, shift, states, inverse):
        in_shift = (level - shift) / 4 + states.sum() - 4 / (1 + math.exp(3 - shift))
        slopes = np.linalg.inv(tied), np.linalg.inv(spread) - inverse / 2, 0.0, in_shift, 0.0
        return density(tied, spread, level, shift, states, inverse), slopes

    functions = {"log_density": further_density, "value_and_gradient": value_and_gradient}
    return Model(FURTHER_PARAMS, **functions, data={"inverse": np.linalg.inv(SCALE)}, jit=jit)


@pytest.mark.parametrize(
    ("sweep", "jit"),
    [
        ("adapted", False),
        pytest.param("overlapping", False, marks=pytest.mark.slow),
        *(pytest.param(sweep, True, marks=pytest.mark.slow) for sweep in ("adapted", "slice", "nuts")),
    ],
)
def test_matrices_and_enumerated_integers_follow_the_exact_posterior(sweep, jit):
    assert not wrong_elements(draw(further_model(jit), FURTHER_SWEEPS[sweep], 1000 if jit else 150), FURTHER_EXACT)


def test_the_contract_notices_a_missing_jacobian():
    def without_jacobians(free, above, below, between, shares, rising, count):
        jacobian = (above - 1) * (2 - below) * (between - 1) * (3 - between) * shares.prod()
        jacobian *= (rising[1] - rising[0]) * (rising[2] - rising[1])
        return log_density(free, above, below, between, shares, rising, count) - math.log(jacobian) / 2

    wrong = wrong_elements(draw(Model(PARAMS, log_density=without_jacobians), None, 400))
    assert wrong >= {"above", "below", "between", "shares0", "rising0", "rising2"}
    assert not wrong & {"free", "count"}


def test_the_contract_notices_a_missing_hastings_term():
    def forgetful(rng, above, count):
        return *propose_lopsided(rng, above, count)[:2], 0.0

    steps = [Metropolis(["above", "count"], proposal=forgetful)] * 10
    assert wrong_elements(draw(model(False), steps, 600)) == {"above", "count"}


def test_metropolis_within_gibbs_is_calibrated():
    """Simulation-based calibration (Talts et al. 2018): the truth ranks uniformly among posterior draws."""

    def prior(mu, tau, theta):
        spread = theta - mu
        return -(mu**2) / 2 - 2 * math.log(tau) ** 2 - 5 * math.log(tau) - spread @ spread / (2 * tau**2)

    def draw_theta(rng, mu, tau, y):
        variance = 1 / (1 + tau**-2)
        return rng.normal(variance * (y + mu / tau**2), variance**0.5)

    def draw_mu(rng, tau, theta):
        variance = 1 / (1 + 4 / tau**2)
        return rng.normal(variance * theta.sum() / tau**2, variance**0.5)

    rng, ranks = np.random.default_rng(5), []
    for seed in range(150):
        mu, tau = rng.normal(), rng.lognormal(0, 0.5)
        theta = rng.normal(mu, tau, 4)
        hierarchy = Model(
            {"mu": Real(), "tau": Real(lower=0), "theta": Real(shape=4)},
            log_prior=prior,
            log_likelihood=lambda theta, y: -((y - theta) @ (y - theta)) / 2,
            data={"y": rng.normal(theta)},
        )
        steps = [Gibbs("theta", draw_theta), Gibbs("mu", draw_mu), Metropolis("tau")]
        run = quietly(xrmcmc.sample, hierarchy, steps, chains=1, warmup=40, draws=19, thin=6, seed=seed)
        draws = np.column_stack([run["mu"][0], run["tau"][0], run["theta"][0, :, 0]])
        ranks.append((draws < [mu, tau, theta[0]]).sum(axis=0))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 4, minlength=5)).pvalue > 0.003

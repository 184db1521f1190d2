"""Estimators for which R gives no value, against their formulas written out plainly."""

import numpy as np
import pytest
from scipy import linalg, stats

import xrmcmc
from tests.simulate import ar1, run_of
from xrmcmc.numerics.block import Sample
from xrmcmc.numerics.estimators.single_chain import cramer_von_mises_tail
from xrmcmc.numerics.scratch import Scratch

pytestmark = pytest.mark.filterwarnings("ignore:The autocorrelation of")


def halves(x):
    half = x.shape[1] // 2
    return np.concatenate([x[:, :half], x[:, -half:]])


def autocovariance(chain):
    centred = chain - chain.mean()
    return np.fft.irfft(abs(np.fft.rfft(centred, 2 * len(chain))) ** 2)[: len(chain)] / len(chain)


def var_plus(x):
    return x.var(axis=1).mean() + x.mean(axis=1).var(ddof=1)


SERIES = {
    "mixed": ar1(0, (4, 601), 0.6),
    "sticky": ar1(1, (3, 1000), 0.99),
    "unmixed": ar1(2, (4, 300), 0.5) + 5 * np.arange(4)[:, None],
    "short": ar1(3, (50, 26), 0.8),
}
LONG = {
    "several segments": ar1(4, (2, 20_011), 0.98),
    "long and quick": ar1(7, (3, 100_001), 0.2),
    "long, direct lags": ar1(8, (1, 1_200_000), 0.85),
    "many short": ar1(9, (1400, 200), 0.9),
    "second round": ar1(5, (2, 150_000), 0.9995),
    "never stops": ar1(6, (2, 10_000), 0.5) + 5 * np.arange(2)[:, None],
}


def geyer_ess(x):
    n = x.shape[1]
    rho = 1 - (x.var(axis=1, ddof=1).mean() - np.mean([autocovariance(chain) for chain in x], axis=0)) / var_plus(x)
    rho[0] = 1
    pairs = rho[: n // 2 * 2].reshape(-1, 2).sum(axis=1)
    k = next(k for k, pair in enumerate(pairs) if pair <= 0 or 2 * k >= n - 5)
    tau = 2 * np.minimum.accumulate(pairs[:k]).sum() - 1 + (rho[2 * k] if pairs[k] >= 0 else max(rho[2 * k], 0))
    return x.size / max(tau, 1 / np.log10(x.size))


@pytest.mark.parametrize("name", [*SERIES, *LONG])
def test_geyer_ess_on_every_route_to_the_lags(name):
    x = {**SERIES, **LONG}[name]
    assert run_of(x=x).mcmc.ess(method="mean").x == pytest.approx(geyer_ess(halves(x)), rel=1e-9)
    expected = geyer_ess(1.0 * (halves(x) <= np.quantile(halves(x), 0.3)))
    assert run_of(x=x).mcmc.ess(method="quantile", prob=0.3).x == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("half", [63, 64, 65, 127, 128, 129])
def test_indicators_of_chains_that_end_near_a_whole_word(half):
    x = ar1(half, (3, 2 * half), 0.9) + np.arange(3)[:, None]
    expected = geyer_ess(1.0 * (halves(x) <= np.quantile(x, 0.4)))
    assert run_of(x=x).mcmc.ess(method="quantile", prob=0.4).x == pytest.approx(expected, rel=1e-9)


SHAPES = {
    "normal": lambda z: z,
    "heavy tails": lambda z: np.sinh(10 * z),
    "crowded at zero": lambda z: np.exp(-np.exp(z + 2.5).clip(max=700)),
    "one far outlier": lambda z: np.where(np.arange(z.size) == z.size // 2, 1e300, z),
    "huge": lambda z: 3e307 * z,
    "subnormal": lambda z: 1e-320 * z,
    "last digits": lambda z: 1 + 1e-14 * z,
    "ties": lambda z: np.round(20 * z),
    "a few ties": lambda z: np.round(z, 4),
    "signed zeros": lambda z: z * (abs(z) > 1),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [1, 2, 7, 129, 4000, 2**14, 2**14 + 1])
def test_the_sort_and_the_normal_scores(shape, size):
    x = SHAPES[shape](np.random.default_rng(size).normal(size=size))
    sample = Sample(x[None], Scratch())
    expected = stats.norm.ppf((stats.rankdata(x) - 3 / 8) / (size + 1 / 4))
    np.testing.assert_allclose(sample.scores[0], expected, atol=1e-10)
    np.testing.assert_array_equal(sample.ordered[0], np.sort(x))
    if shape in ("ties", "signed zeros"):  # Their distances from the median are exact.
        expected = stats.norm.ppf((stats.rankdata(abs(x - np.median(x))) - 3 / 8) / (size + 1 / 4))
        np.testing.assert_allclose(sample.folded_scores[0], expected, atol=1e-10)


@pytest.mark.parametrize("name", SERIES)
def test_bda3_ess(name):
    x = halves(SERIES[name])
    n = x.shape[1]
    rho = [1, *(1 - np.mean((x[:, t:] - x[:, :-t]) ** 2) / (2 * var_plus(x)) for t in range(1, n))]
    last = next((t for t in range(1, n - 2, 2) if rho[t + 1] + rho[t + 2] < 0), max(range(1, n, 2)))
    expected = x.size / (1 + 2 * sum(rho[1 : last + 1]))
    assert run_of(x=SERIES[name]).mcmc.ess(method="bda3").x == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", SERIES)
def test_multichain_statistics(name):
    x, times, correlations = SERIES[name], [], []
    n = x.shape[1]
    for chain in x:
        rho = autocovariance(chain) * n / (n - np.arange(n)) / chain.var()
        limit = min(500, n // 4)
        small = (
            k for k in range(1, limit + 1) if abs(rho[k]) < min(0.01, 2 * np.sqrt((1 + 2 * sum(rho[1:k] ** 2)) / n))
        )
        times.append(1 + 2 * rho[1 : next(small, limit + 1)].sum())
        correlations.append(rho[: n // 2])
    draws = run_of(x=x).mcmc
    np.testing.assert_allclose(draws.autocorr(max_lag=n // 2 - 1, per_chain=True).x, correlations, atol=1e-10)
    np.testing.assert_allclose(draws.autocorr(max_lag=9).x, np.mean(correlations, axis=0)[:10], atol=1e-10)
    np.testing.assert_allclose(draws.autocorr_time(per_chain=True).x, np.where(np.greater(times, 0), times, np.nan))
    assert draws.ess(method="multichain").x == pytest.approx(x.size / np.mean(times))
    assert draws.mcse(method="multichain").x == pytest.approx(np.sqrt(x.var(ddof=1) * np.mean(times) / x.size))


def test_multichain_ess_warns_without_a_cutoff():
    with pytest.warns(xrmcmc.MCMCWarning, match="x is still above the cut-off"):
        run_of(x=SERIES["sticky"]).mcmc.ess(method="multichain", max_lag=10)


def test_variances():
    x = halves(SERIES["unmixed"])
    result = run_of(x=SERIES["unmixed"]).mcmc.variances().x
    expected = [x.var(axis=1, ddof=1).mean(), x.shape[1] * x.mean(axis=1).var(ddof=1), var_plus(x)]
    np.testing.assert_allclose(result.sel(component=["W", "B", "var+"]), expected)


MIXED = ar1(7, (4, 900, 3), 0.7) @ np.array([[1, 0.5, 0], [0, 1e3, 0.3], [0, 0, 1e-3]])


def test_batch_means_and_multivariate_ess():
    batches = MIXED.reshape(4 * 30, 30, 3).mean(axis=1)
    sigma, posterior = 30 * np.cov(batches.T), np.cov(MIXED.reshape(-1, 3).T)
    draws = run_of(x=MIXED).mcmc
    np.testing.assert_allclose(draws.mcse(method="batch").x, np.sqrt(np.diag(sigma) / 3600))
    assert draws.ess_multivariate() == pytest.approx(3600 * (linalg.det(posterior) / linalg.det(sigma)) ** (1 / 3))


def test_multivariate_rhat_sees_what_single_elements_hide():
    x = ar1(8, (4, 900, 2), 0.3) @ np.array([[1, 1], [0.05, -0.05]])
    x[0] += [0.1, -0.1]
    within = np.mean([np.cov(chain.T) for chain in x], axis=0)
    largest = linalg.eigh(np.cov(x.mean(axis=1).T), within)[0][-1]
    assert run_of(x=x).mcmc.rhat_multivariate() == pytest.approx(np.sqrt(899 / 900 + 1.25 * largest))
    assert run_of(x=x).mcmc.rhat_multivariate() > 1.3 > 1.01 > run_of(x=x).mcmc.rhat().x.max()


def test_covariance_and_correlation():
    draws, pooled = run_of(x=MIXED).mcmc, MIXED.reshape(-1, 3).T
    np.testing.assert_allclose(draws.cov(), np.cov(pooled))
    np.testing.assert_allclose(draws.corr(), np.corrcoef(pooled))
    assert list(draws.corr().columns) == list(draws.corr().index) == ["x[0]", "x[1]", "x[2]"]


def test_bfmi():
    energy = ar1(9, (3, 500), 0.9)
    expected = (np.diff(energy) ** 2).sum(axis=1) / (500 * energy.var(axis=1))
    np.testing.assert_allclose(run_of(x=energy, energy__=energy).mcmc.bfmi(), expected)


@pytest.mark.parametrize("stat", ["rhat", "ess", "mean"])
def test_running_is_the_statistic_of_each_prefix(stat):
    run = run_of(x=SERIES["mixed"])
    curve = run.mcmc.running(stat).x
    assert curve.draws[-1] == 601
    for end in curve.draws.values[::6]:
        assert curve.sel(draws=end) == getattr(run.isel(draw=slice(end)).mcmc, stat)().x


def test_cramer_von_mises_tail():
    assert cramer_von_mises_tail(np.array(0.461)) == pytest.approx(0.050107, abs=1e-6)
    for seed in range(5):
        test = stats.cramervonmises(np.random.default_rng(seed).random(50_000), "uniform")
        assert cramer_von_mises_tail(np.array(test.statistic)) == pytest.approx(test.pvalue, abs=1e-4)


def test_heidelberger_welch_fails_a_chain_with_a_huge_step():
    x = ar1(10, (2, 1000), 0.3) + 50
    x[0, :450] += 20
    table = run_of(x=x).mcmc.heidelberger_welch()
    assert list(table["stationary"]) == [False, True]
    assert table["p_value"].iloc[0] == 0
    assert not table["all_passed"].any()


def test_raftery_lewis_gives_short_chains_only_the_minimum():
    with pytest.warns(xrmcmc.MCMCWarning, match="too short"):
        table = run_of(x=SERIES["mixed"]).mcmc.raftery_lewis()
    assert (table["minimum"] == 3746).all() and table["total"].isna().all() and not table["passed"].any()


def test_nested_rhat_takes_labels_a_coordinate_or_a_count_and_single_draws():
    run = run_of(x=ar1(11, (8, 1))).assign_coords(group=("chain", list("aabbccdd")))
    x = run.x.values.reshape(4, 2)
    expected = np.sqrt(1 + x.mean(axis=1).var(ddof=1) / x.var(axis=1, ddof=1).mean())
    for superchains in (4, "group", list("aabbccdd")):
        assert run.mcmc.rhat_nested(superchains).x == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"equal size.*\[3, 5\]"):
        run.mcmc.rhat_nested(list("aaabbbbb"))

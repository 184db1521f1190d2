"""Every estimator against the values of R's posterior, coda and loo."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.simulate import reference_run, reference_values

CASES = ["usual", "odd", "single_long", "many_short"]
PER_ELEMENT = {
    "rhat": lambda d: d.rhat(),
    "rhat_classic": lambda d: d.rhat(method="classic"),
    "rhat_classic_unsplit": lambda d: d.rhat(method="classic", split=False),
    "rhat_coda": lambda d: d.rhat(method="coda"),
    "rhat_coda_upper": lambda d: d.rhat(method="coda_upper"),
    "rhat_nested": lambda d: d.rhat_nested(4),
    "ess_bulk": lambda d: d.ess(),
    "ess_tail": lambda d: d.ess(method="tail"),
    "ess_mean": lambda d: d.ess(method="mean"),
    "ess_sd": lambda d: d.ess(method="sd"),
    "ess_spectral": lambda d: d.ess(method="spectral"),
    "mean": lambda d: d.mean(),
    "sd": lambda d: d.sd(),
    "q2.5": lambda d: d.quantile(0.025),
    "q50": lambda d: d.median(),
    "q97.5": lambda d: d.quantile(0.975),
    "mcse_mean": lambda d: d.mcse(),
    "mcse_sd": lambda d: d.mcse("sd"),
    "mcse_q10": lambda d: d.mcse("quantile", prob=0.1),
    "hdi_lower": lambda d: d.interval(kind="hdi").sel(bound="lower"),
    "hdi_upper": lambda d: d.interval(kind="hdi").sel(bound="upper"),
}
PER_CHAIN = {
    "geweke_z": lambda d: d.geweke()["z"],
    "hw_stationary": lambda d: d.heidelberger_welch()["stationary"].astype(float),
    "hw_first_kept": lambda d: d.heidelberger_welch()["discarded"] + 1,
    "hw_p_value": lambda d: d.heidelberger_welch()["p_value"],
    "hw_halfwidth": lambda d: d.heidelberger_welch()["halfwidth"],
    "rl_burn_in": lambda d: d.raftery_lewis()["burn_in"],
    "rl_total": lambda d: d.raftery_lewis()["total"],
    "rl_minimum": lambda d: d.raftery_lewis()["minimum"],
}


def tolerance(statistic):
    # The two middle draws tie when folded; R's rounding sometimes parts them.
    return {"rtol": 1e-4} if statistic == "rhat" else {"atol": 1e-4} if statistic == "hw_p_value" else {"rtol": 1e-6}


@pytest.mark.parametrize(
    ("case", "statistic"), [(case, name) for case in CASES for name in reference_values(case)["statistic"].unique()]
)
def test_statistic_equals_r(case, statistic):
    draws, expected = reference_run(case).mcmc, reference_values(case).query("statistic == @statistic")
    if statistic in PER_ELEMENT:
        result = PER_ELEMENT[statistic](draws)
        ours = [float(result[name]) for name in expected["variable"]]
    else:
        ours = PER_CHAIN[statistic](draws).loc[list(zip(expected["variable"], expected["chain"].astype(int)))]
    np.testing.assert_allclose(ours, expected["value"], **tolerance(statistic))


@pytest.mark.parametrize("case", CASES)
def test_summary_equals_r(case):
    table = reference_run(case).mcmc.summary(hdi=0.95)
    expected = reference_values(case).query("statistic in @table.columns")
    assert expected["statistic"].nunique() >= 10
    for statistic, rows in expected.groupby("statistic"):
        np.testing.assert_allclose(table.loc[rows["variable"], statistic], rows["value"], **tolerance(statistic))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("statistic", ["rhat", "rhat_classic", "ess_bulk", "ess_tail", "ess_mean", "ess_sd"])
def test_splitting_first_changes_nothing(case, statistic):
    draws = reference_run(case).mcmc
    xr.testing.assert_identical(PER_ELEMENT[statistic](draws.split()), PER_ELEMENT[statistic](draws))


def test_criteria_equal_r():
    log_lik = reference_run("log_lik").to_dataarray("observation").to_dataset(name="log_lik")
    expected = reference_values("log_lik")
    with pytest.warns(xrmcmc.MCMCWarning, match=r"Pareto k is too high for log_lik\[log_lik\[5\]\], .*\[10\]"):
        loo = log_lik.mcmc.loo()
    with pytest.warns(xrmcmc.MCMCWarning, match="WAIC is unreliable"):
        waic = log_lik.mcmc.waic()
    ours = [loo.elpd, loo.se, loo.p, waic.elpd, waic.p, *loo.pareto_k]
    np.testing.assert_allclose(ours, expected["value"], rtol=1e-6)

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from tests.criticism.models import CELLS, study
from tests.simulate import ar1
from xrmcmc.numerics.criticism import uniformity

STUDY = ("variant", *CELLS)


@pytest.mark.parametrize("count", [1, 7, 60, 1000])
def test_the_p_value_is_small_just_where_a_curve_leaves_the_band(count):
    low, high = uniformity.band(count)
    for values in np.random.default_rng(0).beta(1, 1 + 1.5 / np.sqrt(count), (40, count)):
        found = uniformity.counts(values)
        assert ((found < low) | (found > high)).any() == (uniformity.p_value(values) < 0.05)


def test_the_band_holds_uniform_values_as_often_as_it_says():
    values, (low, high) = np.random.default_rng(0).random((6000, 150)), uniformity.band(150)
    found = np.array([uniformity.counts(each) for each in values])
    assert ((found < low) | (found > high)).any(axis=2).mean(axis=0) == pytest.approx([0.025] * 2, abs=0.006)


def test_bias_error_and_coverage_follow_their_definitions():
    runs, truth = study(0)
    row = runs.mcmc.calibration({"rate": truth}, prob=0.8).loc["rate"]
    errors, (low, high) = runs.rate.values.mean(axis=(1, 2)) - truth, np.quantile(runs.rate, [0.1, 0.9], axis=(1, 2))
    expected = [errors.mean(), stats.sem(errors), np.sqrt(np.mean(errors**2)), np.mean((low < truth) & (truth < high))]
    assert row[["bias", "bias_se", "rmse", "coverage"]].tolist() == pytest.approx(expected)
    assert row["runs"] == 200 and row["p_value"] > 0.05


def test_a_missing_jacobian_is_caught():
    runs, truth = study(0, jacobian=False)
    row = runs.mcmc.calibration({"rate": truth}).loc["rate"]
    assert row["p_value"] < 0.001 and row["bias"] == pytest.approx(-1 / 3, abs=3 * row["bias_se"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The run has not converged")
def test_a_missing_jacobian_is_caught_in_sampled_runs():
    rng = np.random.default_rng(0)
    truth = rng.gamma(3, size=150)
    totals = rng.poisson(2 * truth)

    def p_value(jacobian):
        def log_density(log_rate, total):
            return (2 + jacobian + total) * log_rate - 3 * np.exp(log_rate)

        runs = {}
        for number, total in enumerate(totals):
            model = xrmcmc.Model({"log_rate": xrmcmc.Real()}, log_density=log_density, data={"total": total})
            runs[f"s{number}"] = xrmcmc.sample(model, draws=100, warmup=60, chains=1, seed=number, progress=False)
        return xrmcmc.combine(runs).mcmc.calibration({"log_rate": np.log(truth)})["p_value"].item()

    assert p_value(0) < 0.01 and p_value(1) > 0.05


@pytest.mark.slow
def test_sticky_chains_ties_and_weights_raise_no_alarm():
    rng = np.random.default_rng(1)
    sticky, wide = ar1(0, (800, 150), 0.95).reshape(400, 2, 150), rng.normal(0, 2, (400, 2, 150))
    runs = xr.Dataset({"sticky": (STUDY, sticky), "whole": (STUDY, rng.poisson(0.7, sticky.shape))})
    table = runs.mcmc.calibration({"sticky": rng.normal(size=400), "whole": rng.poisson(0.7, 400)})
    assert (table["p_value"] > 0.05).all()
    runs, truth = (
        xr.Dataset({"x": (STUDY, wide), "log_weight__": (STUDY, -3 / 8 * wide**2)}),
        {"x": rng.normal(size=400)},
    )
    assert runs.mcmc.calibration(truth)["p_value"].item() > 0.05
    assert runs[["x"]].mcmc.calibration(truth)["p_value"].item() < 1e-6


def test_every_form_of_the_truth_gives_the_same():
    runs, truth = study(0, 8)
    expected, names = runs.mcmc.calibration({"rate": truth}), runs.variant.values
    labelled = xr.DataArray(truth, {"variant": names}, name="rate")[::-1]
    by_variant = {name: {"rate": value} for name, value in zip(names[::-1], truth[::-1])}
    series = labelled.to_series()
    for form in (
        labelled,
        labelled.to_dataset(),
        series.to_frame(),
        {"rate": series},
        pd.DataFrame({"rate": truth}),
        by_variant,
    ):
        pd.testing.assert_frame_equal(runs.mcmc.calibration(form), expected)
    pd.testing.assert_frame_equal(
        runs.assign(true=labelled).chunk(variant=3).mcmc.calibration({"rate": "true"}), expected
    )
    children = xr.DataTree.from_dict({name: runs.sel(variant=name, drop=True) for name in names})
    pd.testing.assert_frame_equal(children.mcmc.calibration(by_variant), expected)


def test_elements_groups_and_what_is_absent():
    draws = np.random.default_rng(0).normal(size=(6, 2, 50, 2)) / 1000 + [1, 5]
    draws[0, ..., 1] = np.nan
    runs = xrmcmc.combine(
        {f"s{n}": xr.Dataset({"b": ((*CELLS, "k"), own)}, {"k": ["u", "v"]}) for n, own in enumerate(draws)},
        n=[10, 20] * 3,
    )
    for truth in ([1, 3], xr.DataArray([3, 1], {"k": ["v", "u"]}), [[1, 3]] * 6):
        table = runs.mcmc.groupby("n").calibration({"b": truth})
        assert table.index.tolist() == [(10, "b[u]"), (10, "b[v]"), (20, "b[u]"), (20, "b[v]")]
        assert table["runs"].tolist() == [3, 2, 3, 3] and table["bias"].tolist() == pytest.approx(
            [0, 2, 0, 2], abs=1e-3
        )
    assert runs.mcmc.calibration({"b": [[1, 3]] * 5 + [[np.nan, 3]]})["runs"].tolist() == [5, 5]


def test_a_run_that_broke_down_is_not_skipped():
    runs, truth = study(0, 8)
    runs["rate"][3, 0, 7] = np.nan
    with pytest.warns(xrmcmc.MCMCWarning, match="rate in s3"):
        assert runs.mcmc.calibration({"rate": truth}).drop(columns="runs").isna().all(axis=None)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ([1.0] * 8, "true values by name"),
        ({"mu": 1}, "Unknown variable 'mu'"),
        ({"rate": [1, 2]}, "differ in size along 'variant': 2 and 8"),
        ({"rate": xr.DataArray([1.0], {"variant": ["s0"]})}, "labels along 'variant': s1"),
        ({"s0": {"rate": 1}}, "no truth for 's1'"),
        ({"rate": np.nan}, "truth is NaN"),
    ],
)
def test_a_truth_that_does_not_fit_is_refused(truth, message):
    with pytest.raises(ValueError, match=message):
        study(0, 8)[0].mcmc.calibration(truth)


def test_one_run_is_no_study():
    with pytest.raises(ValueError, match="needs many runs"):
        study(0, 8)[0].isel(variant=0).mcmc.calibration({"rate": 1})

"""The predictive pictures beyond densities and intervals, and those of sensitivity and calibration."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.criticism.models import binary, counts, regression, shifted_mean, study
from tests.plots.drawn import assert_legible, caption, legend, lines, parts, titles
from tests.reference.criticism import tree

KINDS = ("density", "ecdf", "intervals", "pit", "loo_pit", "rootogram")


def test_the_ecdf_is_that_of_the_observations():
    run = regression(0, 50, (2, 50))
    figure = run.mcmc.plot.predictive("y_rep", "y", kind="ecdf")
    (observed,) = lines(figure, "observed")
    np.testing.assert_allclose(observed[2:-1:2], np.column_stack([np.sort(run.y), np.arange(1, 51) / 50]))
    assert len(lines(figure, "replicated")) == 40


def test_loo_pit_draws_the_values_and_the_p_value_of_the_method():
    run = counts(3, dispersion=6)
    figure, values = run.mcmc.plot.predictive("y_rep", "y", kind="loo_pit"), run.mcmc.loo_pit("y_rep", "y")
    assert titles(figure, "right") == [f"p = {values['p_value'].item():.2g}"]
    for curve, own in zip(lines(figure, "ecdf"), (values.values, abs(2 * values.values - 1))):
        # The picture spreads each value over one draw's share, which the second curve doubles.
        least, most = ((own <= curve[:, :1] + shift).mean(axis=1) for shift in (-2 / 500, 2 / 500))
        assert (least - 1e-12 <= curve.sum(axis=1)).all() and (curve.sum(axis=1) <= most + 1e-12).all()
    assert_legible(figure)
    assert titles(tree().mcmc.plot.predictive(kind="loo_pit"), "right")[0].endswith(", 1 with high k")


def test_pit_honours_weights():
    rng = np.random.default_rng(0)
    centre = rng.normal(0, 1, (2, 500, 1))
    run = xr.Dataset({"y_rep": (("chain", "draw", "case"), rng.normal(centre, 1, (2, 500, 300)))})
    y, weights = rng.normal(1, 1, 300), (("chain", "draw"), -50 * (centre[..., 0] - 1) ** 2)
    assert titles(run.mcmc.plot.predictive("y_rep", y, kind="pit"), "right") == ["p < 0.001"]
    figure = run.assign(log_weight__=weights).mcmc.plot.predictive("y_rep", y, kind="pit")
    assert float(titles(figure, "right")[0][4:]) > 0.05 and "weighted" in caption(figure)


def test_counts_get_a_rootogram_or_if_large_an_ecdf():
    run = counts(0)
    figure = run.mcmc.plot.predictive("y_rep", "y")
    found = parts(figure, "observed")[0].get_ydata()
    assert found.tolist() == np.bincount(run.y, minlength=len(found)).tolist()
    heights = [bar[1, 1] for bar in lines(figure, "replicated")]
    assert sum(heights) == pytest.approx(200) and heights[0] == pytest.approx((run.y_rep == 0).mean().item() * 200)
    assert_legible(figure)
    plot = counts(0, 50, rate=1e6).mcmc.plot
    assert plot.predictive("y_rep", "y").axes[0].get_ylabel() == "share at or below"
    wide = parts(plot.predictive("y_rep", "y", kind="rootogram"), "observed")[0].get_ydata()
    assert len(wide) <= 51 and wide.sum() == 50


@pytest.mark.parametrize("replicated", ["y_rep", "mu"])
def test_binary_outcomes_get_a_reliability_diagram(replicated):
    def gap(bend):
        (curve,) = lines(binary(0, 800, (2, 100), bend).mcmc.plot.predictive(replicated, "y"), "observed")
        assert (np.diff(curve[:, 1]) >= 0).all()
        return abs(curve[:, 1] - curve[:, 0]).mean()

    assert gap(0) < 0.05 < 0.08 < gap(1)


def test_statistics_by_name_quantile_and_function():
    run = regression(1, df=3)
    y = run.y.where(run.case != 0)
    figure = run.mcmc.plot.predictive("y_rep", y, stat=["sd", 0.75, np.ptp])
    assert titles(figure) == ["sd", "q75", "ptp"]
    expected = [y.std(ddof=1), y.quantile(0.75), y.max() - y.min()]
    np.testing.assert_allclose([line[0, 0] for line in lines(figure, "observed")], expected)
    above = (run.y_rep[..., 1:].std("case", ddof=1) > expected[0]).mean().item()
    assert titles(figure, "right")[::2] == [f"p = {above:.2f}", "p < 0.01"]
    assert_legible(figure)


@pytest.mark.parametrize("stat", ["min", "median", "zeros", "sd"])
def test_a_statistic_of_counts_has_every_replicate_in_a_bar_and_no_comb(stat):
    (bars,) = parts(counts(0, 60).mcmc.plot.predictive("y_rep", "y", stat=stat), "replicated")
    heights = bars.get_data().values
    assert heights.sum() == 500 and heights[len(heights) // 4 : -len(heights) // 3].all()


def test_one_name_finds_the_posteriors_or_the_priors_replicates_and_the_data():
    whole = tree()
    whole["prior_predictive"] = xr.Dataset({"y": (("chain", "draw", "case"), np.full((1, 30, 10), 7.0))})
    early = xr.DataTree.from_dict({name: whole[name].to_dataset() for name in ("prior_predictive", "observed_data")})
    for holder, prior in [(whole, False), (whole, True), (xrmcmc.from_arviz(whole), True), (early, True)]:
        figure = holder.mcmc.plot.predictive("y", prior=prior)
        assert parts(figure, "observed")[0].get_xdata().tolist() == whole["observed_data/y"].values.tolist()
        assert (parts(figure, "centre")[0].get_xdata() == 7).all() == prior
    both = xrmcmc.combine({"a": whole, "b": whole})
    assert legend(both.mcmc.plot.predictive(prior=True, kind="ecdf")) == ["replicated from the prior", "observed"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("join", [lambda runs: xrmcmc.combine(runs, n=[1, 2]).chunk(case=7), xr.DataTree.from_dict])
def test_each_variant_is_drawn_as_it_is_alone(kind, join):
    runs = {"a": counts(0, 12, (2, 60)), "b": counts(1, 9, (3, 50))}
    together = join(runs).mcmc
    figure, alone = (
        together.plot.predictive("y_rep", "y", kind=kind),
        runs["b"].mcmc.plot.predictive("y_rep", "y", kind=kind),
    )
    if kind == "intervals":
        assert np.isfinite(parts(figure, "observed")[0].get_xdata()).sum() == 21
    else:
        gid = "ecdf" if "pit" in kind else "replicated"
        np.testing.assert_allclose(np.vstack(lines(figure.axes[1], gid)), np.vstack(lines(alone, gid)))


def test_replicates_from_predict_find_their_own_variant():
    runs = xrmcmc.combine({"a": counts(0, 12, (2, 30)), "b": counts(1, 12, (2, 30))}, n=[1, 2])
    predicted = runs.mcmc.predict(lambda rng, mu: rng.poisson(mu), seed=0)
    figure = runs.mcmc.plot.predictive(predicted.sel(variant="b"), "y")
    assert parts(figure, "observed")[0].get_xdata().tolist() == runs.y[1].values.tolist()
    assert len(runs.mcmc.plot.predictive(predicted, runs.y, kind="loo_pit").axes) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "rootogram"}, "needs counts"),
        ({"kind": "reliability"}, "observations of 0 or 1"),
        ({"kind": "pit", "observed": None}, "no observations named"),
        ({"prior": True}, "no prior draws of 'y_rep'"),
        ({"stat": "mode"}, "Unknown statistic"),
        ({"stat": np.sort}, "one number"),
        ({"stat": "sd", "kind": "ecdf"}, "Leave out kind="),
        ({"stat": "sd", "replicated": "a"}, "whole data set"),
    ],
)
def test_a_picture_that_does_not_fit_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        regression(0, 10, (2, 30)).mcmc.plot.predictive(**{"replicated": "y_rep", "observed": "y", **options})


def test_sensitivity_shows_the_posteriors_under_each_power():
    figure = shifted_mean(1, 5, shape=(4, 2500)).mcmc.plot.sensitivity(max_elements=1)
    for part, exact in {"prior": [5 / 1.8, 5 / 2.25, 2.5], "likelihood": [4 / 1.8, 6.25 / 2.25, 2.5]}.items():
        assert [np.average(line[:, 0], weights=line[:, 1]) for line in lines(figure, part)] == pytest.approx(
            exact, abs=0.03
        )
    assert titles(figure) == ["mu"] and titles(figure, "right")[1].endswith("prior-data conflict")
    assert "of 2 most sensitive" in caption(figure)
    assert_legible(figure)
    runs = xrmcmc.combine({"a": shifted_mean(1, 5), "b": shifted_mean(1, 5).drop_vars("log_prior")})
    assert titles(runs.mcmc.plot.sensitivity("mu")) == ["mu in a"]


def test_calibration_shows_the_least_uniform_first():
    (good, truth), (bad, other) = study(1), study(0, jacobian=False)
    figure = good.assign(bad=bad.rate).mcmc.plot.calibration({"rate": truth, "bad": other}, max_elements=1)
    assert titles(figure) == ["bad"] and titles(figure, "right") == ["p < 0.001"] and "1 left out" in caption(figure)
    assert lines(figure, "ecdf")[0][50, 1] < -0.1  # Posteriors that are too low have few truths below their medians.
    assert_legible(figure)

"""The verdict: what it catches, what it lets pass, and what it says."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests import calibration
from tests.simulate import ar1, run_of


@pytest.mark.slow
def test_false_alarms_are_rare_and_faults_are_caught():
    few, many = calibration.check_rates(10, 200), calibration.check_rates(1000, 20)
    assert few.pop("healthy") <= 0.05 and min(few.values()) >= 0.95
    assert many.pop("healthy") <= 0.05 and min(many.values()) >= 0.8


@pytest.mark.parametrize(("shape", "phi"), [((512, 100, 50), 0.5), ((4096, 24, 10), 0.3), ((32, 200, 100), 0.6)])
def test_many_short_healthy_chains_pass(shape, phi):
    assert sum(run_of(x=ar1(seed, shape, phi)).mcmc.check().ok for seed in range(5)) == 5


def test_errors_cover_the_truth():
    for method, rate in calibration.coverage(0.5, batches=6, draws=4000).items():
        assert 0.93 <= rate <= 0.97, method


def test_gewekes_z_has_unit_spread():
    assert calibration.geweke_sd(0.5) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("phi", [0.5, 0.9, 0.95, 0.98])
def test_draws_needed_is_within_a_factor_of_two(phi):
    ratios = calibration.draws_needed_ratios(phi, 40, elements=3)
    assert np.mean((ratios > 0.5) & (ratios < 2)) >= 0.9


@pytest.mark.parametrize(
    ("fault", "reason", "advice"),
    [
        (calibration.shift, "chain 1 sits apart", "unlikely to help"),
        (calibration.widen, "chain 1 is wider", "unlikely to help"),
        (calibration.drift, "drift", "longer warm-up"),
        (calibration.freeze, "chain 1 is frozen for 300", "will not help"),
    ],
)
def test_the_report_names_the_fault_and_the_cure(fault, reason, advice):
    x = ar1(3, (4, 1000, 10), 0.6)
    fault(x[:, :, 7])
    report = run_of(x=x).mcmc.check()
    assert not report and report.draws_needed is None
    assert report.table.index[0] == "x[7]" and reason in report.table["reason"].iloc[0]
    assert reason in str(report) and advice in str(report)


def metropolis_like(seed, shape, acceptance):
    """Independent draws, each held until the next acceptance."""
    rng = np.random.default_rng(seed)
    moved = np.where(rng.random(shape) < acceptance, np.arange(shape[1])[:, None], 0)
    return np.take_along_axis(rng.standard_normal(shape), np.maximum.accumulate(moved, axis=1), axis=1)


@pytest.mark.parametrize(
    "values",
    [
        metropolis_like(0, (4, 1000, 500), 0.23),
        metropolis_like(1, (4, 1000, 500), 0.03),
        ar1(2, (4, 1000, 500), 0.5) > 2.2,
        ar1(3, (4, 1000, 500), 0.95) > 0,
        np.maximum(ar1(4, (4, 1000, 500), 0.9), 1),
    ],
    ids=["metropolis", "poor metropolis", "rare", "sticky indicator", "spike and slab"],
)
def test_rejections_and_discrete_draws_are_not_frozen_chains(values):
    assert not run_of(x=values).mcmc.check().table["reason"].str.contains("frozen|identical").any()


def test_a_freeze_stands_out_among_rejections_and_counts():
    for x in (metropolis_like(0, (4, 1000, 1), 0.23), np.round(3 * ar1(0, (4, 1000, 1)))):
        calibration.freeze(x)
        assert "chain 1 is frozen" in str(run_of(x=x).mcmc.check())


def test_slow_correlated_pairs_are_named():
    x = ar1(3, (4, 1000, 3), 0.97)
    report = run_of(a=x[..., 0], other=x[..., 2], b=0.1 * x[..., 1] - x[..., 0]).mcmc.check()
    assert "centring" in str(report) and "a with b (about -0.99)." in str(report)
    assert f"{report.draws_needed - 1000:,} more" in str(report)
    assert "centring" not in str(run_of(x=ar1(4, (4, 1000, 200), 0.999)).mcmc.check())


def test_divergences_and_low_energy_fail_the_run():
    x, divergent = ar1(0, (4, 1000), 0.3), np.zeros((4, 1000), bool)
    divergent[2, [5, 900]] = True
    run = run_of(x=x, divergent__=divergent)
    assert "2 divergent transitions, in chain 2" in str(run.mcmc.select("x").check())
    assert not run.mcmc.check().ok and run.mcmc.check(max_divergences=2).ok
    assert run.assign_coords(draw=np.arange(-901, 99)).mcmc.check(min_ess=50).problems == []
    energy = np.vstack([x[:3], ar1(1, (1, 1000), 0.95)])
    assert "E-BFMI is under 0.3 in chain 3" in str(run_of(x=x, energy__=energy).mcmc.check())


def test_statuses_follow_the_thresholds():
    run = run_of(x=ar1(1, (64, 100), 0.5))
    assert 1.01 < run.mcmc.rhat().x < 1.05
    assert run.mcmc.check().table["status"].tolist() == ["acceptable"]
    assert run.mcmc.check(excellent_rhat=1.04).table["status"].tolist() == ["excellent"]
    assert not run.mcmc.check(max_rhat=1.01).ok and not run.mcmc.check(min_ess=10_000).ok


def test_the_report_stays_short():
    x = np.random.default_rng(0).standard_normal((2, 16, 100_000))
    report = run_of(x=x).mcmc.check()
    assert len(report.table) == 100_000 and len(str(report)) < 2000 and len(report._repr_html_()) < 3000


def test_variants_are_judged_one_by_one():
    runs = xrmcmc.combine({"good": run_of(x=ar1(0, (4, 1000))), "slow": run_of(x=ar1(0, (2, 900), 0.9))})
    report = runs.mcmc.check()
    assert report.variants == {"good": True, "slow": False} and "slow: Draw more" in str(report)
    assert report.draws_needed == runs.sel(variant="slow").mcmc.check().draws_needed


def test_a_borderline_rhat_asks_for_more_draws():
    reports = (run_of(x=ar1(seed, (4, 1000, 3), 0.75)).mcmc.check() for seed in range(400))
    borderline = [r for r in reports if not r.ok and 1.01 < r.table["rhat"].max() < 1.02]
    assert borderline and all(r.findings[0].kind == "draw_more" and r.draws_needed > 1000 for r in borderline)


def test_when_more_draws_are_said_not_to_help_they_do_not():
    said, still_failed = calibration.hopeless_rates(20)["all"]
    assert said >= 40 and still_failed >= 0.95 * said


@pytest.mark.parametrize("rate", [0, 0.002, 0.01])
def test_a_label_that_seldom_flips_needs_more_draws(rate):
    flips = np.random.default_rng(1).random((4, 1000)) < rate
    label = 1.0 + (np.cumsum(flips, axis=1) + np.arange(4)[:, None]) % 2
    report = run_of(z=label, x=ar1(0, (4, 1000), 0.1)).mcmc.check()
    assert not report.ok and report.table.loc["z", "reason"].startswith("too few switches to judge")
    assert "frozen" not in str(report) and "smaller steps" not in str(report)
    # The ESS of such a label is about its number of switches.
    assert 1 <= flips.sum() * report.draws_needed / 1000 / 400 < 1.5 if rate else report.draws_needed > 10_000


@pytest.mark.parametrize(
    ("attrs", "depth", "is_noted"),
    [({}, 10, True), ({"max_treedepth": 5}, 5, True), ({"max_treedepth": 12}, 10, False), ({}, 3, False)],
)
def test_saturated_trees_get_a_note(attrs, depth, is_noted):
    depths = np.where(np.arange(1000) % 20, depth, depth - 1) * np.ones((4, 1))
    run = run_of(x=ar1(0, (4, 1000), 0.1), treedepth__=depths).assign_attrs(attrs)
    for report in (run.mcmc.check(), xrmcmc.combine({"a": run, "b": run[["x"]].drop_attrs()}).mcmc.check()):
        assert report.ok and (f"95% of the draws reached the greatest tree depth, {depth}" in str(report)) == is_noted


def test_a_posterior_alone_says_that_it_saw_no_statistics():
    posterior, statistics = run_of(x=ar1(0, (4, 1000), 0.1)), run_of(diverging=np.ones((4, 1000), bool))
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics})
    assert tree.mcmc.check().headline == "Failed: divergences. Elements: 1 excellent."
    for alone, where in ((tree.posterior, "sample_stats"), (xrmcmc.from_arviz(tree).x, "Dataset that this came from")):
        report = alone.mcmc.warmup().check()
        assert report.headline.startswith("Passed, without the sampler's statistics") and where in report.notes[0]


def test_sentences_are_written_from_findings():
    run = run_of(x=ar1(0, (4, 1000), 0.1), divergent__=np.arange(4000).reshape(4, -1) == 2500)
    report = xr.DataTree.from_dict({"one": run}).mcmc.check()
    assert report.findings[0] == xrmcmc.Finding("divergences", {"transitions": 1, "chains": ["2"]}, "one")
    assert report.problems == [str(report.findings[0])] and report.advice == [str(report.findings[1])]

"""Runs with absent elements, dead chains and padding."""

import warnings

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.plots.drawn import ELEMENT_PLOTS, assert_legible, lines, parts, runs_with_gaps, titles

RUNS = runs_with_gaps()


@pytest.mark.parametrize("name", ELEMENT_PLOTS)
@pytest.mark.parametrize("case", RUNS)
def test_every_picture_is_drawn(name, case):
    assert_legible(getattr(RUNS[case].mcmc.plot, name)("mu", "tau"))


@pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
@pytest.mark.parametrize("case", ["dead chain", "unequal", "other labels"])
@pytest.mark.parametrize("weighted", [False, True])
def test_padding_is_no_part_of_a_picture(case, weighted):
    run = (RUNS[case].assign(log_weight__=RUNS[case].mu) if weighted else RUNS[case]).mcmc
    np.testing.assert_allclose(parts(run.plot.forest("mu"), "centre")[0].get_xdata(), run.median().mu)
    np.testing.assert_allclose(lines(run.plot.running("mu", stat="mean"), "running")[0][:, 1], run.running("mean").mu)
    figure = run.plot.trace("mu")
    assert titles(figure, "right") == ["empty draws left out"] * (case == "dead chain")
    assert not parts(figure, "non-finite")
    assert sum(np.isfinite(line).all(axis=1).sum() for line in lines(figure, "trace")) == run.data.mu.count()
    assert np.isfinite(np.concatenate(lines(run.plot.predictive("theta", kind="density"), "replicated"))).all()


def test_a_trace_is_unbroken_where_only_other_chains_have_draws():
    path = lines(RUNS["other labels"].mcmc.plot.trace("mu"), "trace")[2]
    np.testing.assert_array_equal(path, np.column_stack([np.arange(120) * 2 + 61, RUNS["arviz"].mu[2]]))


def test_an_absent_element_says_so():
    assert titles(RUNS["absent"].mcmc.plot.density("mu", "tau"), "right") == ["absent"]


def test_replicates_from_arviz_groups_meet_their_observations():
    run = RUNS["arviz"]
    figure = run.mcmc.plot.predictive("posterior_predictive__y__", "y")
    assert parts(figure, "observed")[0].get_xdata().tolist() == [1, 2, 3]
    medians = run["posterior_predictive__y__"].median(["chain", "draw"])
    np.testing.assert_allclose(parts(figure, "centre")[0].get_xdata(), medians)


def test_an_unknown_element_of_a_name_with_brackets_lists_its_own():
    run = xr.Dataset({"a": ("draw", np.arange(9.0)), "a[m]": (("draw", "k"), np.ones((9, 2)))})
    with pytest.raises(ValueError, match=r"Choose from a\[m\]\[0\], a\[m\]\[1\]"):
        xrmcmc.Draws(run).plot.trace("a[m][2]")


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in RUNS if case != "all absent"])
def test_the_options_for_a_paper_give_the_runs_own_numbers(case):
    draws = RUNS[case].mcmc
    with warnings.catch_warnings(action="ignore", category=xrmcmc.MCMCWarning):
        expected = draws.interval(0.8, kind="hdi")
    figure = draws.plot.density("mu", "tau", prob=0.8, kind="hdi", reference=3, prior=draws)
    np.testing.assert_allclose(lines(figure, "outer")[0][:, 0], expected.mu)
    outline = lines(draws.plot.ribbon("theta", prob=0.8, kind="hdi"), "bands")[0]
    np.testing.assert_allclose(outline[:3, 1], expected.theta.sel(bound="lower"))
    assert lines(draws.plot.pair("mu", "tau", "theta[Choate]", contours=True), "contours")

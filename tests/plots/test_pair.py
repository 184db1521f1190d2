import numpy as np
import pytest
from scipy import stats

import xrmcmc
from tests.plots.drawn import broken_run, caption, lines, parts, schools
from tests.simulate import ar1, labelled_run, run_of


def test_divergences_are_marked_where_they_happened():
    run = schools()
    diverged = run["divergent__"].values > 0
    (rug,) = parts(run.mcmc.plot.trace("tau"), "divergence")
    np.testing.assert_array_equal(rug.get_xdata(), run.draw[diverged.any(axis=0)])
    (marks,) = parts(run.mcmc.plot.pair("mu", "tau"), "divergence")
    np.testing.assert_array_equal(marks.get_data(), [run.mu.values[diverged], run.tau.values[diverged]])


def test_pair_plots_the_draws_against_each_other():
    run = labelled_run(chains=1)
    figure = run.mcmc.plot.pair("mu", "tau")
    np.testing.assert_array_equal(parts(figure, "draws")[0].get_data(), [run.mu[0], run.tau[0]])
    assert (figure.axes[1].get_xlabel(), figure.axes[1].get_ylabel()) == ("mu", "tau")


def test_only_divergences_after_warmup_are_marked():
    x, y = ar1(0, (2, 2, 100))
    diverged = np.zeros((2, 100), bool)
    diverged[0, 10] = diverged[1, 70] = True
    run = run_of(x=x, y=y, divergent__=diverged).assign_coords(draw=np.arange(-40, 60))
    (marks,) = parts(run.mcmc.plot.pair(), "divergence")
    assert marks.get_xydata().tolist() == [[x[1, 70], y[1, 70]]]


def test_contours_replace_the_points_for_each_variant():
    x, y = np.random.default_rng(0).normal(size=(2, 4, 2000))
    runs = xrmcmc.combine({"a": run_of(x=x, y=y), "b": run_of(x=2 * x[:2] + 9, y=2 * y[:2])})
    figure = runs.mcmc.plot.pair(contours=True, reference={"y": 30})
    radii = [np.hypot(*(loop - loop.mean(axis=0)).T).mean() for loop in lines(figure, "contours")]
    np.testing.assert_allclose(radii, np.outer([1, 2], stats.chi(2).ppf([0.95, 0.68])).ravel(), rtol=0.05)
    assert not parts(figure, "draws") and "68% and 95%" in caption(figure) and figure.axes[1].get_ylim()[1] > 30
    figure = runs.mcmc.plot.pair(contours=0.5, points=True)
    assert len(lines(figure, "contours")) == len(parts(figure, "draws")) == 2


@pytest.mark.slow
def test_faulty_elements_get_points_in_place_of_contours():
    figure = broken_run().mcmc.plot.pair(contours=True, max_elements=10)
    assert parts(figure, "draws") and lines(figure, "contours") and "shown as points" in caption(figure)

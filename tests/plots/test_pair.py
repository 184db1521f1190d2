import numpy as np

from tests.plots.drawn import parts, schools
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

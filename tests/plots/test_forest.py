import numpy as np

import xrmcmc
from tests.plots.drawn import legend, lines, parts
from tests.simulate import labelled_run


def test_forest_has_each_variants_own_quantiles():
    runs = {"short": labelled_run(1, 2, 50), "long": labelled_run(2).drop_vars("tau")}
    figure = xrmcmc.combine(runs).mcmc.plot.forest("mu", "tau")
    assert legend(figure) == ["short", "long"]
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["mu", "tau"]
    draws = [runs["short"].mu, runs["long"].mu, runs["short"].tau]
    for gid, ends in {"outer": [0.025, 0.975], "inner": [0.25, 0.75]}.items():
        np.testing.assert_allclose(np.array(lines(figure, gid))[..., 0], [np.quantile(each, ends) for each in draws])
    assert len(set(parts(figure, "centre")[0].get_ydata())) == 3


def test_forest_per_chain():
    run = labelled_run()
    (centres,) = parts(run.mcmc.plot.forest("mu", per_chain=True), "centre")
    np.testing.assert_allclose(centres.get_xdata(), run.mu.median("draw"))

import numpy as np
import pytest

import xrmcmc
from tests.plots.drawn import assert_legible, parts, rendered_texts, titles
from tests.simulate import ar1, run_of


def test_pareto_k_names_the_unreliable_observation():
    y = np.random.default_rng(0).normal(size=300)
    y[217] = 25
    run = run_of(log_lik=-0.5 * (y - 0.2 * ar1(0, (4, 1000, 1))) ** 2)
    with pytest.warns(xrmcmc.MCMCWarning, match="unreliable"):
        k = run.mcmc.loo().pareto_k.values
    figure = run.mcmc.plot.pareto_k()
    assert parts(figure, "unreliable")[0].get_xydata().tolist() == [[217, k[217]]]
    np.testing.assert_array_equal(parts(figure, "reliable")[0].get_ydata(), np.delete(k, 217))
    assert "217" in [text for text, _ in rendered_texts(figure)] and titles(figure, "right") == ["1 of 300 above 0.7"]
    assert titles(run.mcmc.plot.pareto_k("log_lik[3]", "log_lik[4]"), "right") == ["0 of 2 above 0.7"]
    assert_legible(figure)


def test_observations_without_a_k_are_tied_or_absent_and_a_name_may_hold_brackets():
    values = -0.01 * ar1(0, (4, 500, 3)) ** 2
    values[..., 1], values[..., 2] = np.where(values[..., 1] < -0.01, -1.0, -0.5), np.nan
    figure = run_of(**{"log_lik_y[a]": values}).mcmc.plot.pareto_k()
    assert titles(figure, "right") == ["0 of 3 above 0.7, 1 tied, 1 absent"]
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["0", "1", "2"]


@pytest.mark.parametrize("sizes", [(3, 2, 3), (200, 60, 40)])
def test_several_likelihoods_are_each_named_once(sizes):
    names = ["counts", "detections", "body_mass"]
    terms = {f"log_lik_{name}": -0.01 * ar1(size, (2, 200, size)) ** 2 for name, size in zip(names, sizes)}
    figure = run_of(**terms).mcmc.plot.pareto_k()
    assert [label.get_text().strip() for label in figure.axes[0].get_xticklabels()] == names
    assert_legible(figure)

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.plots.drawn import assert_legible, caption, lines, parts, spread, titles
from tests.simulate import ar1, labelled_run, run_of


def test_few_observations_get_intervals_matched_by_label():
    run = labelled_run().assign(y=("school", [1.0, 2, 3]))
    predicted = run.mcmc.predict(lambda rng, theta: rng.normal(theta), seed=0)
    for observed in ("y", [1, 2, 3], run.y[::-1], run.y.to_series()[::-1]):
        figure = run.mcmc.plot.predictive(predicted, observed)
        assert parts(figure, "observed")[0].get_xdata().tolist() == [1, 2, 3]
    np.testing.assert_allclose(parts(figure, "centre")[0].get_xdata(), predicted.median(["chain", "draw"]))
    assert_legible(figure)


def test_many_observations_get_densities_or_the_most_surprising():
    y = np.random.default_rng(0).normal(size=500) / 2
    y[123] = 9
    plot = run_of(y_rep=ar1(0, (2, 100, 500))).mcmc.plot
    figure = plot.predictive("y_rep", y)
    assert len(lines(figure, "replicated")) == 40
    assert spread(lines(figure, "observed")[0]) == pytest.approx(0.5, abs=0.06)
    figure = plot.predictive("y_rep", y, kind="intervals", max_elements=3)
    assert figure.axes[0].get_yticklabels()[0].get_text() == "y_rep[123]" and "497 left out" in caption(figure)


def test_one_new_observation_is_set_against_all_the_observed():
    run = labelled_run()
    figure = run.mcmc.plot.predictive(run.mcmc.predict(lambda rng, mu: rng.normal(mu), seed=0), [2.2, 3.1, 4.5])
    assert spread(lines(figure, "replicated")[0]) == pytest.approx(np.sqrt(2), rel=0.1)


@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict])
def test_each_variant_is_set_against_its_own_observations(join):
    runs = join(
        {
            "a": labelled_run().assign(y=("school", [1.0, 2, 3])),
            "b": labelled_run(1, 2, 50, schools="XY").assign(y=("school", [4.0, 5])),
        }
    )
    predicted = runs.mcmc.predict(lambda rng, theta: rng.normal(theta), seed=0)
    for replicated in (predicted, "theta"):
        assert sorted(parts(runs.mcmc.plot.predictive(replicated, "y"), "observed")[0].get_xdata()) == [1, 2, 3, 4, 5]
        assert len(lines(runs.mcmc.plot.predictive(replicated, "y", kind="density"), "observed")) == 2


def test_observations_that_do_not_fit_are_refused():
    plot = labelled_run().mcmc.plot
    with pytest.raises(ValueError, match=r"shaped \(2,\)"):
        plot.predictive("theta", [1, 2])
    with pytest.raises(ValueError, match="differ in their labels"):
        plot.predictive("theta", xr.DataArray([1, 2, 3], {"school": list("abc")}))
    with pytest.raises(ValueError, match="Unknown observed variable 'y'"):
        plot.predictive("theta", "y")


def test_observations_in_either_tail_are_surprising_and_the_farthest_come_first():
    plot = run_of(y_rep=ar1(0, (2, 500, 6))).mcmc.plot
    figure = plot.predictive("y_rep", [0, 2, -20, np.nan, 10, -1], kind="intervals", max_elements=4)
    assert parts(figure, "observed")[0].get_xdata().tolist() == [-20, 10, 2, -1]


def test_a_lazy_posterior_is_not_taken_for_the_prior_beside_it():
    run = run_of(y_rep=ar1(0, (2, 50, 40)))
    runs = xrmcmc.combine({"prior": run.assign(prior_only__=1), "posterior": run})
    runs["prior_only__"] = runs["prior_only__"].chunk()
    assert titles(runs.mcmc.plot.predictive("y_rep", prior=True)) == ["y_rep in prior"]
